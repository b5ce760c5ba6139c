"""Two learners that ignore the readings. A model that cannot beat them has learned nothing."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ...broker.events import Floats, Ints
from .arithmetic import fill, normalise
from .base import Learner
from .contract import CLASS, KIND, LABELLED, RETRACTED, implements, learn, predict, review


class LabelCounts(NamedTuple):
    contacts: Floats
    forgets: bool


class Majority(Learner):
    """Answers with the class that has had the most labels."""

    name = "majority"

    def allocate(self, classes: int, features: Sequence[Hashable]) -> LabelCounts:
        return LabelCounts(np.zeros(classes), forgets=False)


class NoChange(Learner):
    """Answers with the latest label."""

    name = "no-change"

    def allocate(self, classes: int, features: Sequence[Hashable]) -> LabelCounts:
        return LabelCounts(np.zeros(classes), forgets=True)


@implements(predict, LabelCounts)
def _predict(state: LabelCounts, row: Floats, node: int, out: Floats) -> bool:
    for c in range(len(out)):
        out[c] = state.contacts[c]
    normalise(out)
    return True


@implements(review, LabelCounts)
def _review(state: LabelCounts, rows: Floats, nodes: Ints, lesson: Ints) -> bool:
    """A contact counts once, however many lessons its looks come in."""
    if lesson[KIND] == RETRACTED and not state.forgets:
        state.contacts[lesson[CLASS]] = max(state.contacts[lesson[CLASS]] - 1, 0.0)
    return bool(lesson[KIND] != LABELLED)


@implements(learn, LabelCounts)
def _learn(state: LabelCounts, rows: Floats, nodes: Ints, label: int) -> None:
    if state.forgets:
        fill(state.contacts, 0.0)
    state.contacts[label] += 1
