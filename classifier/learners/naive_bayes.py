"""Gaussian naive Bayes."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...broker.events import Floats, Ints
from ..compiled import bind, inlined, kernel
from .arithmetic import softmax
from .base import Learner, Row
from .contract import implements, learn, predict
from .moments import Moments, observe, variance

_LEAST_SHARE = 1e-9  # of a feature's overall variance: the guard against a class whose values are all equal
_LEAST_VARIANCE = 1e-100


class Gaussians(NamedTuple):
    rows: Floats
    by_class: Moments
    overall: Moments


class NaiveBayes(Learner):
    """A Gaussian per class and feature, with the sample variance, and the likeliest class a posteriori.

    >>> model = NaiveBayes()
    >>> for length, name in [(70, "Yuan"), (75, "Yuan"), (110, "Xia"), (120, "Xia")]:
    ...     model.learn_one({"length": length}, name)
    >>> model.predict_one({"length": 80, "beam": None})
    'Yuan'
    """

    name = "naive-bayes"
    uses_conditions = False

    def allocate(self, classes: int, features: Sequence[Hashable]) -> Gaussians:
        width = len(features)
        return Gaussians(np.zeros(classes), Moments.zeros(classes, width), Moments.zeros(1, width))

    def explain(self, x: Row) -> dict[Any, dict[str, Any]]:
        self._load(x)
        arguments = self.state, self._row[0], np.zeros(len(self.labels))
        bind(_log_likelihoods, *arguments, name="naive-bayes's working")(*arguments)
        seen, mean, squares = self.state.by_class
        return {
            label: {
                "log_likelihood": float(arguments[2][c]),
                "mean": dict(zip(self.features, mean[c].tolist(), strict=True)),
                "variance": dict(
                    zip(self.features, (squares[c] / np.fmax(seen[c] - 1, 1)).tolist(), strict=True)
                ),
            }
            for c, label in enumerate(self.labels)
        }


@inlined
def _log_likelihood(state: Gaussians, c: int, row: Floats) -> float:
    distance, logs, product = 0.0, 0.0, 1.0
    for j in range(len(row)):
        overall = variance(state.overall, 0, j)
        if math.isnan(row[j]) or overall < _LEAST_VARIANCE:
            continue
        # Until a class has values of its own, it borrows those of all classes together.
        seen = state.by_class.seen[c, j]
        mean = state.by_class.mean[c, j] if seen > 0 else state.overall.mean[0, j]
        spread = max(variance(state.by_class, c, j), overall * _LEAST_SHARE) if seen > 1 else overall
        distance += (row[j] - mean) ** 2 / spread
        # One logarithm of a product is much cheaper than one per feature.
        product *= 2 * math.pi * spread
        if not 1e-150 < product < 1e150:
            logs, product = logs + math.log(product), 1.0
    return -0.5 * (distance + logs + math.log(product))


@kernel
def _log_likelihoods(state: Gaussians, row: Floats, out: Floats) -> None:
    for c in range(len(out)):
        out[c] = _log_likelihood(state, c, row)


@implements(predict, Gaussians)
def _predict(state: Gaussians, row: Floats, node: int, out: Floats) -> bool:
    for c in range(len(out)):
        out[c] = _log_likelihood(state, c, row) + math.log(state.rows[c])
    softmax(out)
    return True


@implements(learn, Gaussians)
def _learn(state: Gaussians, rows: Floats, nodes: Ints, label: int) -> None:
    state.rows[label] += len(rows)
    for i in range(len(rows)):
        observe(state.by_class, label, rows[i])
        observe(state.overall, 0, rows[i])
