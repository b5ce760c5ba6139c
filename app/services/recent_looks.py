"""A classifier's latest detections with their answers, which its engine forgets once they are labelled."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...broker.events import DETECTION, Ints
from ...classifier.engine import Engine, Outcome
from ...classifier.engine.held import Held
from ...classifier.learners.contract import POOLED

_SIZE = 8_192
_MOST_UNREAD = 1_000  # outcomes, each of which has a few kilobytes of overhead


class RecentLooks:
    """Outcomes are only queued, until somebody asks. Then they go into a ring of columns."""

    def __init__(self) -> None:
        self.stream: str | None = None  # of the latest detection
        self.detections = 0  # the engine's count after it
        self._unread: deque[Outcome] = deque()
        self._unread_looks = self._written = 0
        self._ring = Held()

    def add(self, outcome: Outcome) -> None:
        if looks := len(outcome.verdicts):
            self._unread.append(outcome)
            self._unread_looks += looks
            while len(self._unread) > _MOST_UNREAD or self._unread_looks - len(self._unread[0].verdicts) >= _SIZE:
                self._unread_looks -= len(self._unread.popleft().verdicts)

    def catch_up(self, engine: Engine) -> None:
        """Call when `add` has had all of the engine's outcomes."""
        number = engine.detections - self._unread_looks
        if number < self.detections:  # the engine has been taken back in time
            self._written = 0
        for outcome in self._unread:
            number += len(outcome.verdicts)
            self._write(outcome, engine, number)
        self._unread.clear()
        self._unread_looks, self.detections = 0, engine.detections

    def latest(self, most: int = _SIZE) -> Ints:
        """Rows, oldest first."""
        return np.arange(max(self._written - min(most, _SIZE), 0), self._written) % _SIZE

    def get(self, column: str, rows: Ints) -> NDArray[Any]:
        return self._ring.get(column, rows) if len(rows) else np.zeros(0)

    def _write(self, outcome: Outcome, engine: Engine, last_number: int) -> None:
        block, answers = outcome.block, outcome.answers
        asked = np.flatnonzero(block.kind == DETECTION)[-_SIZE:]
        count, self.stream = len(asked), outcome.verdicts.stream
        rows = np.arange(self._written, self._written + count) % _SIZE
        self._written += count
        self._ring.put("x", rows, engine.columns.values(block, asked), _SIZE)
        columns: dict[str, NDArray[Any]] = {
            "number": np.arange(last_number - count, last_number) + 1,
            "stream": np.full(count, block.stream, object),
            "contact": block.contact[asked],
            "node": block.node[asked],
            "label": block.label[asked],
            "seconds": block.seconds[asked],
            "range": block.column("range")[asked].astype(float),
            "class": outcome.verdicts.contact_label[-count:],
            "confidence": answers.confidence[-count:, POOLED],
            "pooled": answers.pooled[-count:].astype(np.float32),
        }
        for name, values in columns.items():
            self._ring.put(name, rows, values, _SIZE)
