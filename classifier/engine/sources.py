"""Which parts of which files have been learned, so that one that is played twice does not flatter the score."""

from collections import OrderedDict
from dataclasses import astuple, dataclass

import numpy as np

from ... import limits
from ...broker.events import Block, Ints, Mask
from ..storage.archive import Tree


@dataclass(slots=True)
class _Part:
    digest: str
    first: float | None = None  # the places of the labels that were learned
    last: float | None = None


class Sources:
    """A digest names a scenario and its seed, or a file. Several files have theirs with spaces between."""

    def __init__(self) -> None:
        self.trained_on: list[str] = []
        self._parts: OrderedDict[str | None, _Part] = OrderedDict()  # by stream

    def name(self, stream: str, digest: str) -> None:
        if stream not in self._parts:
            self._parts[stream] = _Part(digest)
            if len(self._parts) > limits.STREAMS:
                self._parts.popitem(last=False)

    def repeats(self, block: Block, rows: Ints, learning: bool) -> Mask:
        """Whether each of these labels was learned from another stream. Its place is its time, or else its number."""
        part, repeats = self._parts.get(block.stream), np.zeros(len(rows), bool)
        if part is None or not len(rows):
            return repeats
        places = np.where(np.isnan(block.elapsed[rows]), block.seq[rows], block.elapsed[rows])
        others = (one for one in self._parts.values() if one.digest == part.digest and one is not part)
        for first, last in {(one.first, one.last) for one in others if one.first is not None}:
            repeats |= (first <= places) & (places <= last)
        if learning:
            ends = [float(end) for end in (places.min(), places.max(), part.first, part.last) if end is not None]
            part.first, part.last = min(ends), max(ends)
        return repeats | {*part.digest.split()}.issubset(self.trained_on)

    def export(self) -> Tree:
        return {"trained_on": self.trained_on, "parts": [(name, *astuple(part)) for name, part in self._parts.items()]}

    def restore(self, saved: Tree) -> None:
        self.trained_on = list(saved["trained_on"])
        self._parts.update((stream, _Part(*part)) for stream, *part in saved["parts"])
