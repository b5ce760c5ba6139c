"""Making new files."""

import contextlib
import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from ...errors import InputError
from ...replacing import replacing

JSON_LINES, CSV, PARQUET, PAGE = ".jsonl", ".csv", ".parquet", ".html"
_OTHER_SUFFIXES = {".ndjson": JSON_LINES, ".pq": PARQUET, ".htm": PAGE}


def format_of(path: Path, formats: Sequence[str] = (JSON_LINES, CSV, PARQUET)) -> str:
    """Which of the formats a name asks for. One with no suffix, such as /dev/stdout, gets the first."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix or formats[0]
    suffix = _OTHER_SUFFIXES.get(suffix, suffix)
    if suffix not in formats or (suffix == PARQUET and name.endswith(".gz")):
        endings = [end for each in formats for end in [each, f"{each}.gz"][: 1 + (each in (JSON_LINES, CSV))]]
        raise InputError(f"{path}: that format cannot be written here; end the name with {' or '.join(endings)}")
    return suffix


def refuse_to_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise InputError(f"{path} exists; give --force to overwrite it")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: {'it is a folder' if path.is_dir() else 'no such folder'}")


@contextlib.contextmanager
def new_file(path: Path, force: bool) -> Iterator[IO[bytes]]:
    """A file that appears, or replaces the old one, only once it is whole. A name that ends in .gz is packed."""
    refuse_to_overwrite(path, force)
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as device:
            yield device
        return
    with replacing(path) as file:
        if path.suffix.lower() != ".gz":
            yield file
            return
        packed: Any = gzip.GzipFile(path.name, "wb", 3, file)
        with packed:
            yield packed


def refuse_as_output(path: Path, inputs: Iterable[Path]) -> None:
    if path.is_file() and any(one.exists() and path.samefile(one) for one in inputs):
        raise InputError(f"{path} is being read, so it cannot be written too; give the output another name")
