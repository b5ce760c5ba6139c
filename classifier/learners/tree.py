"""One Hoeffding tree."""

import math
from collections.abc import Hashable, Sequence
from typing import Annotated

from msgspec import Meta

from ...broker.events import Floats, Ints
from .arithmetic import smooth
from .base import Learner, Options
from .contract import implements, learn, predict
from .hoeffding import Grove, Growth, grow, prepare, take_up, vote

_DOUBT = 0.01


class TreeOptions(Options, frozen=True):
    grace: Annotated[float, Meta(ge=1, le=1e9)] = 200.0
    delta: Annotated[float, Meta(gt=0, lt=1)] = 1e-4
    tie: Annotated[float, Meta(ge=0, le=1)] = 0.1
    leaves: Annotated[int, Meta(ge=1, le=4_096)] = 512


class Tree(Learner):
    """A decision tree that splits a leaf once the best feature is very likely ahead of the next.

    The method is from Domingos and Hulten, "Mining high-speed data streams", 2000.
    """

    name = "tree"
    options_type = TreeOptions

    def allocate(self, classes: int, features: Sequence[Hashable]) -> Grove:
        options, width = self.options, len(features)
        growth = Growth(options.grace, options.delta, options.tie, unit=1.0, watched=width)
        return Grove.blank(1, options.leaves, classes, width, growth, seed=0)


@implements(predict, Grove)
def _predict(state: Grove, row: Floats, node: int, out: Floats) -> bool:
    take_up(state, row)
    vote(state, 0, row, out)
    smooth(out, _DOUBT)
    return True


@implements(learn, Grove)
def _learn(state: Grove, rows: Floats, nodes: Ints, label: int) -> None:
    prepare(state, rows)
    weight = 1 / math.sqrt(len(rows))  # looks at one vessel are far from independent
    for i in range(len(rows)):
        take_up(state, rows[i])
        grow(state, 0, rows[i], label, weight, i == 0)
