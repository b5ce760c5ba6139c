"""A classifier as it is at any place in a stream: a second engine runs ahead, and leaves snapshots."""

import time
from bisect import bisect_right
from collections import deque
from pathlib import Path

from ...classifier import Learner
from ...classifier.engine import Engine, Outcome
from ...classifier.storage import archive
from ...classifier.storage.snapshot import export_engine, restore_engine
from ..services.classifier_state import ClassifierState
from .indexed_events import IndexedEvents

_SECONDS_APART = 0.3  # of the engine's work, which is what a seek has to do again
_MOST_BYTES = 2**30  # past this, every second snapshot goes
_LEAD_IN = 2_000  # events before the place, whose outcomes tell subscribers which contacts are about


class Checkpoints:
    """A plug-in cannot be saved, so it is taught again from the start at every seek."""

    def __init__(self, state: ClassifierState, events: IndexedEvents, digest: str, folder: Path) -> None:
        state.engine.sources.name(events.stream, digest)
        self._state, self._events, self._digest, self._folder = state, events, digest, folder
        self._seqs: list[int] = []
        self._seq, self._busy_seconds, self._seconds_apart = 0, 0.0, _SECONDS_APART
        self._blocks, self._ahead = events.blocks(), None
        if state.model.saveable:
            folder.mkdir()
            self._save(state.engine)
            self._ahead = self._load(0)

    def advance(self) -> bool:
        """Run ahead by a block. Returns False if there is no more to do."""
        block = next(self._blocks, None) if self._ahead else None
        if block is None or self._ahead is None:
            self._ahead = None
            return False
        began = time.process_time()
        self._ahead.process(block)
        self._seq, self._busy_seconds = self._seq + len(block), self._busy_seconds + time.process_time() - began
        if self._busy_seconds > self._seconds_apart:
            self._save(self._ahead)
        return True

    def at(self, seq: int) -> tuple[Engine, list[Outcome]]:
        """A new engine that has had the events before `seq`, and its latest outcomes."""
        while self._seq < seq - _LEAD_IN and self.advance():
            pass
        start = self._seqs[max(bisect_right(self._seqs, seq - _LEAD_IN) - 1, 0)] if self._seqs else 0
        engine = self._load(start) if self._seqs else self._state.engine_as_at_start()
        engine.sources.name(self._events.stream, self._digest)
        outcomes: deque[Outcome] = deque(maxlen=2)
        for block in self._events.blocks(start):
            if block.seq[0] >= seq:
                break
            outcomes.append(engine.process(block.cut(0, min(seq - int(block.seq[0]), len(block)))))
        return engine, list(outcomes)

    def _save(self, engine: Engine) -> None:
        assert isinstance(engine.model, Learner)
        with self._path(self._seq).open("wb") as file:
            archive.write(file, export_engine(engine, engine.model))
            size = file.tell()
        self._seqs.append(self._seq)
        self._busy_seconds = 0
        if size * len(self._seqs) > _MOST_BYTES:
            for seq in self._seqs[1::2]:
                self._path(seq).unlink()
            self._seqs, self._seconds_apart = self._seqs[::2], 2 * self._seconds_apart

    def _load(self, seq: int) -> Engine:
        with self._path(seq).open("rb") as file:
            return restore_engine(archive.read(file), self._state.model.clone())

    def _path(self, seq: int) -> Path:
        return self._folder / f"{seq}.npz"
