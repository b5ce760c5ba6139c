"""A recorder's session, kept beside its recording, so that after a crash no message is written twice or not at all."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..messages import Message, encode, parse

_MOST_BYTES = 2**22


class _Entry(Message, kw_only=True):
    """It holds once the recording has grown from `start` to `end` bytes."""

    start: int = 0
    end: int = 0
    changes: dict[str, Any]


class SessionFile:
    """`whole` gives all that there is to keep."""

    def __init__(self, recording: Path, whole: Callable[[], dict[str, Any]]) -> None:
        self._recording, self._whole = recording, whole
        self._path = recording.with_name(f".{recording.name}.latest")

    def load(self) -> tuple[list[dict[str, Any]], int]:
        """The changes that hold, and the recording's length without a write that was cut short."""
        lines, size = (
            self._path.read_bytes().splitlines() if self._path.is_file() else [],
            self._recording.stat().st_size,
        )
        entries = [entry for line in lines if (entry := parse(line, _Entry))]
        torn = entries and entries[-1].start < size < entries[-1].end
        return [entry.changes for entry in entries if entry.end <= size], entries[-1].start if torn else size

    def add(self, start: int, end: int, changes: dict[str, Any]) -> None:
        """Call before the recording is written to."""
        with self._path.open("ab") as file:
            file.write(encode(_Entry(start=start, end=end, changes=changes)) + b"\n")

    def tidy(self) -> None:
        """Call when all that was added has been written."""
        if self._path.stat().st_size > _MOST_BYTES:
            self.rewrite()

    def rewrite(self) -> None:
        draft = self._path.with_suffix(".new")
        draft.write_bytes(encode(_Entry(changes=self._whole())) + b"\n")
        draft.replace(self._path)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
