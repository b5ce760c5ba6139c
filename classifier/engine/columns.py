"""The features and nodes that an engine has met, numbered in the order that it met them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ... import limits
from ...broker.events import DETECTION, VOID, Block, Floats, Ints, Mask
from ..learners.contract import NO_NODE

log = logging.getLogger(__name__)


class NodeNumbers(dict[Any, int]):
    def __missing__(self, node: str | None) -> int:
        """Past the limit, a node's detections are taken as if they named none."""
        if node is None or len(self) >= limits.NODES:
            return NO_NODE
        number = self[node] = len(self)
        return number


class Columns:
    def __init__(self, nodes: Sequence[str]) -> None:
        self.features: list[str] = []
        self.candidates: dict[str, None] = {}  # the latest fields that have come only once
        self.node_numbers = NodeNumbers({node: number for number, node in enumerate(nodes)})
        self._layout: tuple[tuple[str, ...], int] | None = None
        self._sources: Ints = np.zeros(0, np.int64)
        self._strangers: list[int] = []

    def admit(self, block: Block, trusted: bool = False) -> tuple[Block, list[tuple[int, str]]]:
        """Take on the block's new features. Detections that would pass the limit are voided, with a reason.

        Once there are many, a field must come twice to count, so that stray ones cannot crowd out real ones.
        """
        self._match(block.features)
        if not self._strangers:
            return block, []
        strangers = np.array(self._strangers)
        names = np.array(block.features, object)[strangers]
        brings = ~np.isnan(block.values[:, strangers]) & (block.kind == DETECTION)[:, None]
        rows = np.flatnonzero(brings.any(axis=1)).tolist()
        if rows:
            block = replace(block, kind=block.kind.copy(), values=block.values.astype(np.float64))
        refused, total = [], len(self.features) + brings.any(axis=0).sum()
        for row in rows:
            new = np.flatnonzero(brings[row])
            if len(new) and not trusted and len(self.features) + len(new) > limits.FEATURES_AT_FIRST_SIGHT:
                again = self._seen_before(names[new].tolist())
                block.values[row, strangers[new[~again]]] = np.nan
                new = new[again]
            if len(self.features) + len(new) > limits.FEATURES:
                refused.append((row, f"{names[new[0]]!r} is past the limit of {limits.FEATURES:,} features"))
                block.kind[row] = VOID
            elif len(new):
                # Sorted, because a table, a message and a batch may list the same fields in any order.
                self.features = self.features + sorted(names[new])
                brings[:, new] = False
                if len(self.features) == total:
                    break
        self._match(block.features)
        return block, refused

    def _seen_before(self, names: list[str]) -> Mask:
        if not self.candidates:
            log.info("Past %d features, a field counts from its second detection.", limits.FEATURES_AT_FIRST_SIGHT)
        again = np.array([name in self.candidates for name in names])
        self.candidates = dict.fromkeys([*(self.candidates | dict.fromkeys(sorted(names)))][-2 * limits.FEATURES :])
        return again

    def values(self, block: Block, rows: Ints) -> Floats:
        """The given rows of an admitted block, with a column for each of `features`."""
        self._match(block.features)
        values = block.values if len(rows) == len(block) else block.values.take(rows, axis=0)
        values = values.astype(np.float64, copy=False)  # a kernel does not check
        if len(block.features) - len(self._strangers) < len(self.features):
            values = np.column_stack([values, np.full(len(rows), np.nan)])
        return values.take(self._sources, axis=1)

    def marked(self, cells: dict[str, Ints], rows: Ints) -> Mask:
        """Like `values`, with True at each named feature's rows."""
        marks = np.zeros((len(rows), len(self.features)), bool)
        for name in cells.keys() & self.features:
            marks[rows.searchsorted(cells[name]), self.features.index(name)] = True
        return marks

    def nodes(self, block: Block, rows: Ints) -> Ints:
        names = block.node[rows].tolist()
        if not any(names):
            return np.full(len(rows), NO_NODE)
        return np.fromiter(map(self.node_numbers.__getitem__, names), np.int64, len(rows))

    def _match(self, theirs: tuple[str, ...]) -> None:
        if self._layout != (theirs, len(self.features)):
            self._layout = theirs, len(self.features)
            place, ours = {name: j for j, name in enumerate(theirs)}, set(self.features)
            self._sources = np.array([place.get(name, -1) for name in self.features], np.int64)
            self._strangers = [j for j, name in enumerate(theirs) if name not in ours]
