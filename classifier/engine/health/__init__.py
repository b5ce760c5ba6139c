"""Which of a stream's nodes are silent, stuck, spiking or biased, from their detections alone."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....broker.events import CONDITIONS, DETECTION, FIX, Block, Ints
from ...kernels.compiled import bind
from ...storage.archive import Tree
from ..columns import NodeNumbers
from ..watched import WatchedFeatures
from .kernel import NumberedLooks, watch
from .state import CHANGE, MOST_CONDITIONS, MOST_READINGS, NO_CONTACT, NO_READING, STATES, HealthState

_MOST_KEYS = 4096


class HealthChange(NamedTuple):
    row: int  # of the detection that showed it
    node: str
    state: str  # one of STATES
    reading: str | None  # that showed it first
    since: float | None  # in the stream's own seconds, if it has any


class Health:
    """Watches one stream. No result depends on how it was cut into blocks, or on the clock."""

    def __init__(self, conditions: Sequence[str] = CONDITIONS) -> None:
        self._conditions, followed = list(conditions), conditions[:MOST_CONDITIONS]
        self._features = WatchedFeatures(followed, len(followed) + MOST_READINGS, (*conditions, *FIX))
        self._nodes, self._keys, self._state = NodeNumbers(), _ContactKeys(), HealthState.empty()
        self.useless: dict[str, Ints] = {}  # by reading, the rows of the last block in which it was stuck or biased
        self._scratch = np.zeros((2, 2 * len(followed)))
        numbers, changes = np.zeros(0, np.int64), np.zeros(0, CHANGE)
        looks = NumberedLooks(numbers, np.zeros(0), numbers, numbers, np.zeros((0, 0)), numbers)
        self._watch = bind(watch, self._state, looks, self._scratch, changes, name="the nodes' health")

    def watch(self, block: Block) -> list[HealthChange]:
        """A node's first detection reports it `sound`. Detections that name no node are passed over."""
        self.useless = {}
        rows = np.flatnonzero(block.kind == DETECTION)
        names = block.node[rows].tolist()
        if names.count(None) == len(names):
            return []
        nodes = np.fromiter(map(self._nodes.__getitem__, names), np.int64, len(rows))
        if None in names:
            rows, nodes = rows[nodes >= 0], nodes[nodes >= 0]
        contacts = np.fromiter(map(self._keys.__getitem__, block.contact[rows].tolist()), np.int64, len(rows))
        values = self._features.values(block, rows)
        if self._state.channels.shape != (len(self._nodes), values.shape[1]):
            self._state = self._state.resized(len(self._nodes), values.shape[1])
        changes = np.empty(2 * len(rows), CHANGE)
        seconds, faults = block.seconds[rows].astype(np.float64, copy=False), np.zeros(len(rows), np.int64)
        count = self._watch(
            self._state, NumberedLooks(rows, seconds, nodes, contacts, values, faults), self._scratch, changes
        )
        if np.count_nonzero(faults):
            self.useless = {name: rows[faults >> j & 1 > 0] for j, name in enumerate(self._features.names)}
        return [self._described(*change) for change in changes[:count].tolist()] if count else []

    def states(self) -> dict[str, HealthChange]:
        """Each node's latest change, with a row of 0."""
        latest = self._state.nodes[["since", "state", "reading", "timed"]].tolist()
        changes = (self._described(since, 0, n, *rest) for n, (since, *rest) in enumerate(latest))
        return {change.node: change for change in changes}

    def export(self) -> Tree:
        arrays = {name: array.copy() for name, array in self._state._asdict().items()}
        names = {"conditions": self._conditions, "features": self._features.names, "nodes": self._nodes}
        return {**arrays, "names": {kind: list(each) for kind, each in names.items()}}

    @classmethod
    def restore(cls, saved: Tree) -> "Health":
        health = cls(saved["names"]["conditions"])
        blank = health._state._asdict()
        health._state = HealthState(
            **{name: saved[name].astype(array.dtype, order="C") for name, array in blank.items()}
        )
        health._features.names = list(saved["names"]["features"])
        health._nodes.update((name, n) for n, name in enumerate(saved["names"]["nodes"]))
        return health

    def _described(self, since: float, row: int, node: int, state: int, reading: int, timed: int) -> HealthChange:
        name = None if reading == NO_READING else self._features.names[reading]
        return HealthChange(row, str(list(self._nodes)[node]), STATES[state], name, since if timed else None)


class _ContactKeys(dict[str | int | None, int]):
    """A number for each name, which is the same whenever it is worked out."""

    def __missing__(self, contact: str | int | None) -> int:
        if len(self) >= _MOST_KEYS:
            self.clear()
        key = self[contact] = NO_CONTACT if contact is None else 1 + zlib.crc32(ascii(str(contact)).encode())
        return key
