"""Opening users' files, and making new ones."""

import contextlib
import gzip
import hashlib
import io
import logging
import math
import secrets
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from ... import limits
from ...errors import InputError

log = logging.getLogger(__name__)
_SAMPLE_BYTES = 2**18
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # what spreadsheets and shells write


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    """The lines of a plain or gzipped file, with their endings."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    opener: Any = gzip.open if is_gzip(path) else open
    try:
        with opener(path, "rb") as file:
            encoding = _encoding(path, file)
            file.seek(0)
            yield _lines(path, io.TextIOWrapper(file, encoding, "surrogateescape", newline=""))
    except (gzip.BadGzipFile, zlib.error, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _encoding(path: Path, file: IO[bytes]) -> str:
    sample = bytearray()
    with contextlib.suppress(EOFError):
        while len(sample) < _SAMPLE_BYTES and (line := file.readline(_SAMPLE_BYTES)):
            sample += line
    if sample.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive; save the table as CSV")
    # Whole lines only, padded to whole characters, so that where the sample ends cannot sway the answer.
    whole = bytes(sample[: sample.rfind(b"\n") + 1] or sample)
    whole += b"\0" * (-len(whole) % 4 if b"\0" in whole else 0)
    match = charset_normalizer.from_bytes(whole, cp_isolation=_ENCODINGS, threshold=math.inf, enable_fallback=False)
    found = [candidate.encoding for candidate in match]
    if not found:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8")
    return "utf-8-sig" if "utf_8" in found else found[0]


def _lines(path: Path, file: IO[str]) -> Iterator[str]:
    try:
        for number, line in enumerate(iter(partial(file.readline, limits.BATCH_BYTES), ""), 1):
            if len(line) >= limits.BATCH_BYTES:
                raise InputError(f"{path}, line {number}: longer than {limits.BATCH_BYTES:,} characters")
            if not line.isascii():
                _check_characters(path, number, line)
            yield line
    except EOFError:
        log.warning("%s stops short. What came before its torn last line has been read.", path)


def _check_characters(path: Path, number: int, line: str) -> None:
    try:
        line.encode()
    except UnicodeEncodeError:
        if line.endswith(("\n", "\r")):
            raise InputError(f"{path}, line {number}: the encoding changes; save the file as UTF-8") from None
        log.warning("%s: line %d is torn in the middle of a character.", path, number)
        raise EOFError from None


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
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        file: Any = gzip.open(draft, "wb", 3) if path.suffix == ".gz" else draft.open("wb")  # noqa: SIM115
        with file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_csv_name(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".csv")


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
