"""Other opinions than the mixture's, for tables and for streams with no conditions, which Gaussians may not describe.

Extra trees and naive Bayes judge single looks. Over a pass, their log-probabilities are averaged. The latest label is
an opinion too. Single looks and passes each have their own stack of weights.
"""

import math
from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints
from ...kernels.compiled import inlined, outlined
from ...kernels.stacking import FLOOR, Stack, mix, reweigh
from ..contract import POOLED, learn, predict
from ..extra_trees import ExtraTrees
from ..naive_bayes import Gaussians

MIXTURE, TREES, BAYES, LATEST, VOTE = range(5)
_FIRST_WEIGHTS = (0.3, 0.8, 0.1, 0.0), (0.7, 0.7, 0.4, 0.0)  # ALONE and POOLED
_FIRST_VARIANCES = (0.03, 0.03, 0.02, 0.1)
_TREES, _WINDOW = 12, 4_096


class Others(NamedTuple):
    trees: ExtraTrees
    bayes: Gaussians
    alone: Stack
    pooled: Stack
    latest: Ints  # one entry: the latest label
    scratch: Floats  # by MIXTURE to VOTE, and class

    @classmethod
    def blank(cls, classes: int, features: int) -> "Others":
        trees, bayes = ExtraTrees.blank(_TREES, _WINDOW, classes, features, seed=0), Gaussians.blank(classes, features)
        alone, pooled = (Stack.blank(weights, _FIRST_VARIANCES) for weights in _FIRST_WEIGHTS)
        return cls(trees, bayes, alone, pooled, np.zeros(1, np.int64), np.zeros((5, classes)))


@outlined
def ask(others: Others, row: Floats) -> None:
    opinions = others.scratch
    predict(others.trees, row, 0, opinions[TREES])
    predict(others.bayes, row, 0, opinions[BAYES])
    for member in range(TREES, LATEST):
        for c in range(opinions.shape[1]):
            opinions[member, c] = math.log(opinions[member, c] + FLOOR)


@inlined
def average(opinions: Floats, sums: Floats, count: float) -> None:
    """Replace the opinions of a look with their means over its pass, of which it is the `count`th."""
    for member in range(TREES, LATEST):
        for c in range(opinions.shape[1]):
            at = (member - TREES) * opinions.shape[1] + c
            sums[at] = opinions[member, c] + (sums[at] if count > 1 else 0.0)
            opinions[member, c] = sums[at] / count


@outlined
def vote(others: Others, kind: int, by_mixture: Floats, label: int, share: float) -> None:
    """Weigh the mixture's probabilities with the opinions in hand. Then learn from a label, as `share` of a contact."""
    _, _, alone, pooled, latest, opinions = others
    for c in range(len(by_mixture)):
        opinions[MIXTURE, c], opinions[LATEST, c] = math.log(by_mixture[c] + FLOOR), c == latest[0]
    mix(pooled if kind == POOLED else alone, opinions[:VOTE], opinions[VOTE])
    if share:
        reweigh(pooled if kind == POOLED else alone, opinions[:VOTE], opinions[VOTE], label, share)


@inlined
def teach(others: Others, rows: Floats, nodes: Ints, label: int) -> None:
    learn(others.trees, rows, nodes, label)
    learn(others.bayes, rows, nodes, label)
    others.latest[0] = label
