"""A classifier's folder on disk: a snapshot, and a SQLite journal of the entries since.

There are two journal files, which take turns. One is written to while a thread saves the snapshot and empties the
other, so that no verdict waits for the disk.
"""

import contextlib
import heapq
import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from ...errors import InputError, RunError
from ...replacing import replacing
from . import archive
from .archive import Tree

FORMAT = 3
_FILES = ("journal.sqlite", "journal-2.sqlite")  # format 1 had only the first
_LEAST_BYTES = 2**24  # of journal, before a snapshot is worth taking
_PAGE_BYTES = 512  # roughly what a commit costs beyond its data
_DAMAGE = (
    sqlite3.DatabaseError,
    BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    NotImplementedError,
)

# A commit survives any kill at once, and a power cut from the next `sync`.
_SETTINGS = """
    PRAGMA page_size = 1024;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA secure_delete = OFF;
    CREATE TABLE IF NOT EXISTS journal (entry INTEGER PRIMARY KEY, checksum INTEGER, data BLOB);
    PRAGMA wal_checkpoint(PASSIVE);
"""
# The first write after a checkpoint waits for the disk, so it is made here.
_EMPTYING = "DELETE FROM journal; VACUUM; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA user_version = 2;"


class Journal:
    """Holds the folder's lock from creation to `close`. Nothing in the folder changes before `open`."""

    def __init__(self, folder: Path, model: str) -> None:
        self.folder, self.format, self._model = folder, FORMAT, model
        self._snapshot = folder / "snapshot.npz"
        self.entry = self._bytes = self._turn = 0
        self._databases: list[sqlite3.Connection] = []
        self._thread = ThreadPoolExecutor(1)
        self._jobs: list[Future[None]] = []
        self._lock = FileLock(folder / "lock")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise RunError(f"the state in {folder} is locked by another classifier") from None
        except OSError as error:
            raise InputError(f"{folder} cannot hold state: {error.strerror}") from None

    def load_snapshot(self) -> Tree | None:
        with self._reading():
            if not self._snapshot.exists():
                if any((self.folder / name).exists() and next(self._rows(name), None) for name in _FILES):
                    raise ValueError(f"{self._snapshot.name} is missing")
                return None
            with self._snapshot.open("rb") as file:
                saved = archive.read(file)
            self.format, self.entry, model = saved["format"], saved["entry"], saved["model"]
        if self.format > FORMAT:
            raise self.refusal(f"has format {self.format}, from a newer Keelwatch; this one reads {FORMAT}")
        if model != self._model:
            raise self.refusal(f"belongs to the model {model}, not {self._model}")
        state: Tree = saved["state"]
        return state

    def entries(self) -> Iterator[Any]:
        """What was appended since the snapshot."""
        with self._reading():
            for entry, checksum, data in heapq.merge(*map(self._rows, _FILES[: self.format])):
                if entry > self.entry:
                    if entry != self.entry + 1 or zlib.crc32(data) != checksum:
                        raise ValueError(f"entry {self.entry + 1} of its journal is not as it was written")
                    self.entry = entry
                    yield msgspec.msgpack.decode(data)

    def open(self, state: Tree) -> None:
        """Start from a snapshot of `state`, with both journals empty."""
        with self._writing():
            for name in _FILES:
                database = sqlite3.connect(self.folder / name, isolation_level=None, check_same_thread=False)
                self._databases.append(database)
                database.executescript(_SETTINGS)
            self._write_snapshot(self._flattened(state), self._databases)

    def append(self, entry: object) -> None:
        data = msgspec.msgpack.encode(entry)
        with self._writing():
            row = self.entry + 1, zlib.crc32(data), data
            self._databases[self._turn].execute("INSERT INTO journal VALUES (?, ?, ?)", row)
        self.entry, self._bytes = self.entry + 1, self._bytes + len(data) + _PAGE_BYTES

    def start_sync(self) -> None:
        """Force the journal to disk. As with every `start_`, a failure is raised by a later call."""
        self._start(_sync, self.folder / f"{_FILES[self._turn]}-wal")

    @property
    def long(self) -> bool:
        """Whether a snapshot is due. Waiting for a few times its size keeps the cost of snapshots small."""
        return self._bytes > _LEAST_BYTES and self._bytes > 3 * self._snapshot.stat().st_size

    def start_snapshot(self, state: Tree) -> None:
        self.wait()  # until the other journal is empty
        self.start_sync()
        self._start(self._write_snapshot, self._flattened(state), [self._databases[self._turn]])
        self._turn, self._bytes = 1 - self._turn, 0

    def wait(self) -> None:
        with self._writing():
            while self._jobs:
                self._jobs.pop(0).result()

    @property
    def busy(self) -> bool:
        return not all(job.done() for job in self._jobs)

    def close(self) -> None:
        self._thread.shutdown()
        for database in self._databases:
            database.close()
        self._lock.release()

    def _start(self, job: Callable[..., None], *arguments: object) -> None:
        if not self.busy:
            self.wait()
        self._jobs.append(self._thread.submit(job, *arguments))

    def _flattened(self, state: Tree) -> dict[str, Any]:
        return archive.flattened({"format": FORMAT, "model": self._model, "entry": self.entry, "state": state})

    def _write_snapshot(self, arrays: dict[str, Any], outdated: list[sqlite3.Connection]) -> None:
        for draft in self.folder.glob(f".{self._snapshot.name}.*.part"):  # left by a kill
            draft.unlink()
        with replacing(self._snapshot) as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        _sync(self.folder)  # the rename must reach the disk before a journal is emptied
        for database in outdated:
            database.executescript(_EMPTYING)

    def _rows(self, name: str) -> Iterator[tuple[int, int, bytes]]:
        """Read from a copy, because SQLite rewrites a database that it opens after a crash."""
        with tempfile.TemporaryDirectory(prefix="keelwatch-") as folder:
            for path in self.folder.glob(f"{name}*"):
                with self._writing():
                    shutil.copy(path, folder)
            with contextlib.closing(sqlite3.connect(Path(folder, name))) as copy:
                if (verdict := copy.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                    raise ValueError(f"{name}: {' '.join(verdict.split())}")
                if self._snapshot.exists() or copy.execute("SELECT * FROM sqlite_master").fetchone():
                    yield from copy.execute("SELECT entry, checksum, data FROM journal ORDER BY entry")

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Only what is wrong with the files themselves is damage. What passes their checksums is as we wrote it."""
        try:
            yield
        except _DAMAGE as error:
            raise self.refusal(f"is damaged ({error})") from None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise RunError(
                f"the state in {self.folder} cannot be saved ({error}); is the disk full? "
                "Nothing unsaved was confirmed, so make room and start again"
            ) from None

    def refusal(self, problem: str) -> InputError:
        return InputError(f"the state in {self.folder} {problem}. It is untouched; give another --state or --no-state")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
