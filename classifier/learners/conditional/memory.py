"""The passes that everything is fitted to: the latest, in a ring, and after them an archive of older labelled ones.

Their looks are kept as they came, so no early guess does lasting harm.
"""

from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints
from ...kernels.compiled import inlined
from ..contract import KIND, NO_CLASS, NO_CONTACT, WHOLE, Plan, labelled
from ..state import Shapes
from .summary import MOST_LOOKS

RECENT, ARCHIVED = 1_024, 512
_MOST_CELLS = 8_192  # of one pass

# The rows of Memory.facts. A pass has COUNT of its LOOKS here. NUMBER is its place among passes, from 1, and ORDER
# that of its label among labels.
NUMBER, CONTACT, LOOKS, COUNT, LABEL, ORDER = range(6)
PASSES, HELD, OUTDATED = range(3)  # how many there have been, slots in use, and how many were of other sensors


class Memory(NamedTuple):
    sizes: Ints
    facts: Ints
    looks: Floats  # by slot, look and feature
    nodes: Ints
    summaries: Floats
    shifts: Floats  # the drift that has been taken out of each summary
    scratch_tally: Ints

    @classmethod
    def blank(cls, classes: int, features: int) -> "Memory":
        slots, looks = RECENT + ARCHIVED, min(_MOST_CELLS // max(features, 1), MOST_LOOKS)
        return cls(
            sizes=np.zeros(3, np.int64),
            facts=np.zeros((6, slots), np.int64),
            looks=np.zeros((slots, looks, features)),
            nodes=np.zeros((slots, looks), np.int64),
            summaries=np.zeros((slots, 2, 2 * features)),
            shifts=np.zeros((slots, features)),
            scratch_tally=np.zeros(classes + 1, np.int64),
        )

    def filled(self) -> Shapes:
        held = self.sizes[HELD]
        by_look = dict.fromkeys(["looks", "nodes"], (held, self.facts[COUNT].max()))
        return {"facts": (6, held), "summaries": (held,), "shifts": (held,), **by_look}

    def copy(self, with_looks: bool) -> "Memory":
        held = self.sizes[HELD]
        parts = (
            self.looks[: held * with_looks],
            self.nodes[: held * with_looks],
            self.summaries[:held],
            self.shifts[:held],
        )
        return Memory._make(part.copy() for part in (self.sizes, self.facts, *parts, self.scratch_tally))

    def lessons(self) -> Plan:
        """The passes again, in their order."""
        slots = np.argsort(self.facts[NUMBER, : self.sizes[HELD]])
        counts, labels = self.facts[COUNT, slots], self.facts[LABEL, slots]
        lessons = labelled(0 * counts, counts.cumsum() - counts, counts.cumsum(), labels)
        lessons[labels == NO_CLASS, KIND], kept = WHOLE, np.arange(self.looks.shape[1]) < counts[:, None]
        return Plan(self.looks[slots][kept], self.nodes[slots][kept], counts[:0], lessons)

    def latest(self, count: int = RECENT) -> Ints:
        """Their slots, oldest first."""
        return np.arange(max(self.sizes[PASSES] - count, self.sizes[OUTDATED]), self.sizes[PASSES]) % RECENT


@inlined
def find(memory: Memory, contact: int) -> int:
    found = -1
    for slot in range(memory.sizes[HELD] if contact != NO_CONTACT else 0):
        found = slot if memory.facts[CONTACT, slot] == contact else found
    return found


@inlined
def make_room(memory: Memory, contact: int) -> int:
    """The ring's next slot, whose pass goes to the archive if it has a label."""
    sizes, facts, looks, nodes, summaries, shifts, tally = memory
    slot = sizes[PASSES] % RECENT
    sizes[PASSES] += 1
    sizes[HELD] = max(sizes[HELD], slot + 1)
    if facts[ORDER, slot]:
        spare = _least_needed(facts, tally) if sizes[HELD] == RECENT + ARCHIVED else sizes[HELD]
        sizes[HELD] = max(sizes[HELD], spare + 1)
        for fact in range(len(facts)):
            facts[fact, spare] = facts[fact, slot]
        for j in range(looks.shape[2]):
            shifts[spare, j] = shifts[slot, j]
            for part in range(4):
                summaries[spare, part // 2, 2 * j + part % 2] = summaries[slot, part // 2, 2 * j + part % 2]
            for i in range(facts[COUNT, slot]):
                looks[spare, i, j], nodes[spare, i] = looks[slot, i, j], nodes[slot, i]
    facts[NUMBER, slot], facts[CONTACT, slot], facts[LABEL, slot] = sizes[PASSES], contact, NO_CLASS
    facts[LOOKS, slot] = facts[ORDER, slot] = 0
    return int(slot)


@inlined
def _least_needed(facts: Ints, tally: Ints) -> int:
    """The oldest of the commonest class in the archive, so that rare classes are not lost."""
    commonest, oldest = NO_CLASS, RECENT
    for c in range(len(tally)):
        tally[c] = 0
    for slot in range(RECENT, RECENT + ARCHIVED):
        tally[facts[LABEL, slot] + 1] += 1 if facts[LABEL, slot] != NO_CLASS else ARCHIVED
    for c in range(len(tally) - 1):
        commonest = c if tally[c + 1] > tally[commonest + 1] else commonest
    for slot in range(RECENT, RECENT + ARCHIVED):
        if facts[LABEL, slot] == commonest and (
            facts[LABEL, oldest] != commonest or facts[NUMBER, slot] < facts[NUMBER, oldest]
        ):
            oldest = slot
    return oldest


@inlined
def keep(memory: Memory, slot: int, rows: Floats, nodes: Ints) -> None:
    """Keep an even sample of a pass's looks."""
    stride = -(-len(rows) // memory.looks.shape[1])
    memory.facts[LOOKS, slot], memory.facts[COUNT, slot] = len(rows), -(-len(rows) // stride)
    for i in range(memory.facts[COUNT, slot]):
        memory.nodes[slot, i] = nodes[i * stride]
        for j in range(rows.shape[1]):
            memory.looks[slot, i, j] = rows[i * stride, j]
