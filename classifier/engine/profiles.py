"""Each class's mean and spread of every feature, whichever learner is in use."""

import math
from collections.abc import Sequence

import numpy as np

from ..kernels.compiled import bind
from ..learners.contract import CLASS, CONTINUED, KIND, LABELLED, RETRACTED, START, STOP, Plan
from ..learners.moments import Moments, observe, observe_value
from ..learners.state import carry_over


class Profiles:
    def __init__(self) -> None:
        self.moments = Moments.zeros(0, 0)
        numbers = np.zeros(0, np.int64)
        example = Plan(np.zeros((0, 0)), numbers, numbers, np.zeros((0, 0), np.int64))
        self._observe = bind(_observe_lessons, self.moments, example, name="the class statistics")

    def add(self, plan: Plan, classes: int) -> None:
        if self.moments.seen.shape != (classes, plan.x.shape[1]):
            old, self.moments = self.moments, Moments.zeros(classes, plan.x.shape[1])
            carry_over(old, self.moments)
        self._observe(self.moments, plan)

    def summary(
        self, labels: Sequence[str], present: Sequence[str], features: Sequence[str]
    ) -> dict[str, dict[str, dict[str, float]]]:
        """Count, mean and sample deviation, by class and then by feature."""
        seen, mean, squares = (array[:, : len(features)] for array in self.moments)
        statistics = {"count": seen.astype(int), "mean": mean, "sd": np.sqrt(squares / np.fmax(seen - 1, 1))}
        return {
            name: {
                labels[c]: {features[j]: table[c, j].item() for j in np.flatnonzero(seen[c]).tolist()}
                for c in range(len(seen))
                if labels[c] in present
            }
            for name, table in statistics.items()
        }


def _observe_lessons(moments: Moments, plan: Plan) -> None:
    for n in range(len(plan.lessons)):
        c, kind = plan.lessons[n, CLASS], plan.lessons[n, KIND]
        for i in range(plan.lessons[n, START], plan.lessons[n, STOP]):
            if kind in (LABELLED, CONTINUED):
                observe(moments, c, plan.x[i])
            for j in range(plan.x.shape[1] if kind == RETRACTED else 0):
                if moments.seen[c, j] > 1 and not math.isnan(plan.x[i, j]):
                    observe_value(moments, c, j, plan.x[i, j], -1.0)
                    moments.squares[c, j] = max(moments.squares[c, j], 0.0)
                elif not math.isnan(plan.x[i, j]):
                    moments.seen[c, j] = moments.mean[c, j] = moments.squares[c, j] = 0.0
