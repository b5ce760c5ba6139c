"""Keelwatch's own recordings: JSON Lines, each a message with its `kind`, after a line that gives the version."""

import gzip
import logging
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from ...errors import InputError, RunError
from ..events import KINDS, Block
from ..messages import Message, encode, parse
from ..wire import topics
from ..wire.decoding import Gatherer
from ..wire.roles import Roles
from .output import JSON_LINES, format_of, refuse_to_overwrite
from .text import is_gzip, read_lines

log = logging.getLogger(__name__)
FORMAT, VERSION = "keelwatch-recording", 1
HEADER = encode({"kind": "header", "format": FORMAT, "version": VERSION}) + b"\n"
END = b'{"kind":"end"}\n'  # marks a recorder that was stopped, rather than one that crashed
LINES_AT_ONCE = 4096
NOTE_KINDS = (topics.LAYOUT, topics.TRUTH, topics.VERDICT, "end")
_EVENT_KINDS = {name: number for number, name in enumerate(KINDS)}


class _Header(Message):
    format: str
    version: int | float | str


class _Line(Message):
    kind: str


_line = msgspec.json.Decoder(_Line).decode
_body = msgspec.json.Decoder(dict[str, Any]).decode


def is_recording(first_line: bytes) -> bool:
    header = parse(first_line, _Header)
    return header is not None and header.format == FORMAT


def read_recording(path: Path, roles: Roles | None = None) -> Iterator[Block]:
    """Its events, with every other message as a note."""
    gatherer = Gatherer(roles, path)
    gatherer.recorded = True
    for number, line in enumerate(read_lines(path), 1):
        try:
            _read_line(line, gatherer)
        except (ValueError, RecursionError) as error:
            if line.endswith(b"\n") or isinstance(error, InputError):
                raise InputError(f"{path}, line {number}: {error}") from None
            log.warning("%s: its last line, %d, is torn and was skipped.", path, number)
        if number % LINES_AT_ONCE == 0:
            yield from gatherer.take()
    yield from gatherer.take()


def _read_line(line: bytes, gatherer: Gatherer) -> None:
    if line.isspace():
        return
    kind = "detection" if line.startswith(b'{"kind":"detection"') else _line(line).kind
    if kind in _EVENT_KINDS:
        gatherer.add(_EVENT_KINDS[kind], line)
        if gatherer.refused:
            raise ValueError(gatherer.refused.pop()[1])
    elif kind == "header":
        if float(version := msgspec.json.decode(line, type=_Header).version) > VERSION:
            raise InputError(f"format version {version} is from a newer Keelwatch; this one reads {VERSION}")
    elif kind not in NOTE_KINDS:
        raise ValueError(f"{kind[:40]!r} is not a kind of line that a recording has")
    else:
        body = _body(line)
        del body["kind"]
        gatherer.add_note(kind, body)


class RecordingFile:
    """A recording that is being written. It can be read, and resumed, wherever the writing stops.

    A .gz file is a series of whole gzip members, one for each `flush`.
    """

    def __init__(self, path: Path, force: bool = False, append: bool = False) -> None:
        self.path = path
        self.resumed = path.is_file() and path.stat().st_size > 0 and not force
        refuse_to_overwrite(path, force or path.is_file())
        if not self.resumed:
            format_of(path, [JSON_LINES])
        self._lock = FileLock(path.with_name(f".{path.name}.lock"))
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise RunError(f"{path} is being written by another recorder") from None
        try:
            self.packed = is_gzip(path) if self.resumed else path.suffix == ".gz"
            if self.resumed:
                check_resumable(path, append)
                os.truncate(path, _whole_members(path) if self.packed else _whole_lines(path))
            self._file = path.open("ab" if self.resumed else "wb", buffering=0)
        except BaseException:
            self._unlock()
            raise
        self._pending = [] if self._file.tell() else [HEADER]
        self.flush()

    def write(self, lines: bytes) -> None:
        self._pending.append(lines)

    def cut(self, length: int) -> None:
        self._file.truncate(length)
        self._file.seek(length)

    def flush(self, to_disk: bool = False, before: Callable[[int, int], None] | None = None) -> None:
        """`before` is told the file's length, and what it is about to be."""
        data, self._pending = b"".join(self._pending), []
        try:
            rest = memoryview(gzip.compress(data, 3) if self.packed and data else data)
            if before:
                before(self._file.tell(), self._file.tell() + len(rest))
            while rest:
                rest = rest[self._file.write(rest) :]
            if to_disk:
                os.fsync(self._file.fileno())
        except OSError as error:
            raise RunError(f"{self.path} cannot be written ({error.strerror}); run again to resume") from None

    def finish(self) -> None:
        self.write(END)
        self.flush(to_disk=True)

    def close(self) -> None:
        self._file.close()
        self._unlock()

    def _unlock(self) -> None:
        Path(self._lock.lock_file).unlink(missing_ok=True)
        self._lock.release()


def check_resumable(path: Path, append: bool) -> None:
    """A recording that a crash cut short is resumed. One that was finished needs `append`."""
    lines = read_lines(path)
    first = last = next(lines, b"")
    if not is_recording(first):
        raise InputError(f"{path} exists and is not a recording; give --force to overwrite it")
    _read_line(first, Gatherer())
    for last in lines:  # noqa: B007
        pass
    if last.strip() == END.strip() and not append:
        raise InputError(f"{path} is a finished recording; give --append to add to it or --force to overwrite it")


def _whole_lines(path: Path) -> int:
    """The length of the file without a torn last line."""
    with path.open("rb") as file:
        whole = sum(len(line) for line in file if line.endswith(b"\n"))
    if whole < path.stat().st_size:
        log.warning("%s: its last line is torn and was dropped.", path)
    return whole


def _whole_members(path: Path) -> int:
    """The length of the file without a torn last member, which holds nothing that was confirmed."""
    whole, member = 0, zlib.decompressobj(wbits=31)
    with path.open("rb") as file:
        while data := file.read(4096):
            member.decompress(data)
            if member.eof:
                whole, member = file.seek(-len(member.unused_data), os.SEEK_CUR), zlib.decompressobj(wbits=31)
    if not whole:
        raise InputError(f"{path} was packed by another program and is cut short; unpack it to resume it")
    return whole
