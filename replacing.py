"""Writing a file so that it is never seen half written."""

import contextlib
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """The new file is never more open than the old one, and a link to the old one leads to it."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    try:
        draft.touch(0o666 if mode is None else 0o600, exist_ok=False)
        with draft.open("wb") as file:
            if mode is not None:
                draft.chmod(mode)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
