"""How good the verdicts were, counted as their labels arrive."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...broker.events import UNKNOWN, Floats, Ints
from ..kernels.compiled import bind
from ..learners.contract import LEAST_PROBABILITY, NO_CLASS
from ..storage.archive import Tree

BINS = 10
# Sums are kept as whole millionths, because a sum of floats depends on where blocks were cut.
_UNIT = 1e6


class Marks(NamedTuple):
    """Verdicts beside their labels."""

    truth: Ints
    choice: Ints
    contact: Ints
    confidence: Floats
    of_truth: Floats  # the probability that each gave the truth

    @property
    def right(self) -> int:
        return int(np.count_nonzero(self.truth == self.choice))


class Scores:
    """Scores of one kind of verdict, overall and over the latest `window`."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.confusion: Ints = np.zeros((0, 1), np.int64)  # truth by verdict; column 0 is `unknown`
        self.recent: Ints = np.zeros((3, 0), np.int64)  # truths, verdicts and their contacts
        self.bins: Ints = np.zeros((3, BINS), np.int64)  # per bin of confidence: verdicts, right, confidence
        self.loss: Ints = np.zeros(2, np.int64)  # verdicts that gave the truth a probability, and their loss
        _counter()

    def add(self, marks: Marks, classes: int, sign: int = 1) -> None:
        """Count verdicts, or with a `sign` of -1 take back those of one contact."""
        truth, choice, contact, confidence, of_truth = marks
        if classes > len(self.confusion):
            self.confusion = np.pad(self.confusion, (0, classes - len(self.confusion)))
        if sign < 0:
            self.recent = self.recent[:, self.recent[2] != contact[0]]
        else:
            latest = np.array([column[-self.window :] for column in (truth, choice, contact)])
            self.recent = np.concatenate([self.recent, latest], axis=1)[:, -self.window :]

        # The kernel does not check types.
        truth, choice = (np.ascontiguousarray(column, np.int64) for column in (truth, choice))
        loss = -np.log(np.maximum(of_truth, LEAST_PROBABILITY, dtype=np.float64))
        confidence = np.ascontiguousarray(confidence, np.float64)
        _counter()(self.confusion, self.bins, self.loss, truth, choice, confidence, loss, sign)

    def summary(self, labels: Sequence[str], gone: Ints) -> dict[str, Any]:
        recent = np.zeros_like(self.confusion)
        np.add.at(recent, (self.recent[0], self.recent[1] + 1), 1)
        answered, right, confidence = self.bins
        return {
            **_from_confusion(self.confusion, labels, gone),
            "log_loss": _share(self.loss[1] / _UNIT, self.loss[0]),
            "calibration_error": _share(np.abs(right - confidence / _UNIT).sum(), answered.sum()),
            "calibration": [
                {"verdicts": int(n), "confidence": float(c / _UNIT / n), "accuracy": float(r / n)}
                for n, r, c in self.bins.T
                if n
            ],
            "recent": _from_confusion(recent, labels, gone),
        }

    def export(self) -> Tree:
        return {"confusion": self.confusion, "recent": self.recent, "bins": self.bins, "loss": self.loss}

    def restore(self, saved: Tree) -> None:
        self.confusion, self.recent = saved["confusion"], saved["recent"]
        self.bins, self.loss = saved["bins"], saved["loss"]


@functools.cache
def _counter() -> Callable[..., None]:
    table, ints, floats = np.zeros((0, 0), np.int64), np.zeros(0, np.int64), np.zeros(0)
    return bind(_count, table, table, ints, ints, ints, floats, floats, 1, name="the scores")


def _count(
    confusion: Ints, bins: Ints, total: Ints, truth: Ints, choice: Ints, confidence: Floats, loss: Floats, sign: int
) -> None:
    all_loss = 0
    for i in range(len(truth)):
        place = max(min(int(confidence[i] * BINS), BINS - 1), 0)
        confusion[truth[i], choice[i] + 1] += sign
        bins[0, place] += sign * (choice[i] != NO_CLASS)
        bins[1, place] += sign * (truth[i] == choice[i])
        bins[2, place] += sign * int(np.rint(confidence[i] * _UNIT))
        all_loss += int(np.rint(loss[i] * _UNIT))
    total[0] += sign * len(truth)
    total[1] += sign * all_loss


def _from_confusion(confusion: Ints, labels: Sequence[str], gone: Ints) -> dict[str, Any]:
    """Precision, recall and F1 are per class, and their plain means over the classes that occurred.

    A class that is `gone` is left only as the wrong verdicts that named it.
    """
    total = int(confusion.sum())
    right, actual, called = confusion[:, 1:].diagonal(), confusion.sum(axis=1), confusion[:, 1:].sum(axis=0)
    present = [c for c in np.flatnonzero(actual + called).tolist() if actual[c] or c not in gone]
    classes = {
        labels[c]: {
            "support": int(actual[c]),
            "precision": _share(right[c], called[c]) or 0.0,
            "recall": _share(right[c], actual[c]) or 0.0,
            "f1": _share(2 * right[c], actual[c] + called[c]) or 0.0,
        }
        for c in present
    }
    by_chance = float(actual.astype(float) @ called) / max(total, 1)
    verdicts = [UNKNOWN, *labels]
    return {
        "scored": total,
        "accuracy": _share(right.sum(), total),
        **{
            name: _share(sum(scores[name] for scores in classes.values()), len(classes))
            for name in ("precision", "recall", "f1")
        },
        "kappa": _share(right.sum() - by_chance, total - by_chance),
        "unknown": _share(confusion[:, 0].sum(), total),
        "classes": classes,
        "confusion": {
            labels[c]: {verdicts[v]: int(confusion[c, v]) for v in np.flatnonzero(confusion[c])} for c in present
        },
    }


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
