"""From the probability that a learner claims for a verdict, to the one that its record supports.

The record compares claims with labels near each of a few knots, over recent contacts:

    trust     = (right + 1) / (claimed + 2)                              over all knots
    supported = knot - (claimed - right + PRIOR · knot · (1 - trust)) / (contacts + PRIOR)
    stated    = supported, interpolated at the claim, · (1 - 1 / (tested + 2))

The last factor is the chance, by Laplace's rule, that the contact is of a class that has been seen.
"""

from typing import NamedTuple

import numpy as np

from ...broker.events import Floats, Ints, Mask
from ..kernels.compiled import bind, inlined
from .contract import AFTER, ALONE, CLASS, NO_CLASS, POOLED, START, STOP, Answers

_KNOTS = np.array([0.0, 0.4, 0.6, 0.8, 0.92, 0.98, 0.999, 0.999_999, 1.0])
_PRIOR = 5.0  # contacts
_MEMORY = 1_000.0  # contacts
_HASTE = 3.0  # a young learner improves quickly, so its record spans only the latest 1 / (1 + this) of its life
_HEAD_START = 18.0  # contacts credited to a learner that comes trained but untested, so that it states up to 90%
_SETTLED, _RARELY = 200, 8  # after so many contacts, the curve is worked out only at one in so many

CONTACTS, CLAIMED, RIGHT, STATED = range(4)
TESTED, CREDIT, TAUGHT = range(3)


class Calibration(NamedTuple):
    record: Floats  # by ALONE and POOLED, then CONTACTS to STATED, then knot
    counts: Floats  # TESTED to TAUGHT

    @classmethod
    def blank(cls) -> "Calibration":
        return cls(np.zeros((2, 4, len(_KNOTS))), np.zeros(3))


class Outcomes(NamedTuple):
    """A block's lessons, and the answers that their rows were given when they were questions.

    `lessons` are those that give a label, with a Plan's columns. START and STOP index `choice` and `claimed`, the
    learner's own Answers.choice and .confidence, and take in only the looks that were answered without that label.
    """

    lessons: Ints
    choice: Ints
    claimed: Floats


class Calibrator:
    def __init__(self) -> None:
        no_ints = np.zeros((0, 0), np.int64)
        example = Answers.blank(0, 0), np.zeros((0, 0), bool), Outcomes(no_ints, no_ints, np.zeros((0, 0))), 0
        self._kernel = bind(_calibrate, Calibration.blank(), *example, name="the calibration")

    def __call__(self, state: Calibration, answers: Answers, known: Mask, outcomes: Outcomes, classes: int) -> None:
        """Restate `answers` in place, and add the lessons to the record. The learner had `classes` before them."""
        self._kernel(state, answers, known, outcomes, classes)


def _calibrate(state: Calibration, answers: Answers, known: Mask, outcomes: Outcomes, classes: int) -> None:
    lessons, first = outcomes.lessons, 0
    for n in range(len(lessons) + 1):
        last = lessons[n, AFTER] if n < len(lessons) else len(answers.choice)
        for i in range(first, last):
            for kind in (ALONE, POOLED):
                if answers.choice[i, kind] != NO_CLASS:
                    row = answers.pooled[i] if kind == POOLED else answers.alone[i]
                    answers.confidence[i, kind] = _restate(state, kind, row, answers.choice[i, kind], known[i])
        first = last
        if n < len(lessons):
            _grade(state, outcomes, lessons[n], classes)
            classes = max(classes, 1)


@inlined
def _place(claim: float) -> tuple[int, float]:
    """The knot below a claim, and the claim's share of the way to the next."""
    k = 0
    for above in range(1, len(_KNOTS) - 1):
        k += claim > _KNOTS[above]
    return k, (claim - _KNOTS[k]) / (_KNOTS[k + 1] - _KNOTS[k])


@inlined
def _restate(state: Calibration, kind: int, row: Floats, choice: int, known: Mask) -> float:
    """Doubt that is added is shared among all classes. Doubt that is taken away comes from the others."""
    classes = 0
    for c in range(len(row)):
        classes += known[c]
    claim, even = row[choice], 1 / max(classes, 2)
    k, share = _place(claim)
    if state.counts[TAUGHT]:
        stated = state.record[kind, STATED, k] * (1 - share) + state.record[kind, STATED, k + 1] * share
    else:
        stated = claim * ((_HEAD_START + 1) / (_HEAD_START + 2)) ** 2 if classes > 1 else even
    stated = max(stated, min(even * 1.001, claim))  # so that the choice stays the likeliest
    kept = (1 - stated) / (1 - claim) if stated > claim else (stated - even) / max(claim - even, 1e-9)
    added = 0.0 if stated > claim else (1 - kept) * even
    for c in range(len(row)):
        row[c] = row[c] * kept + added * known[c]
    row[choice] = stated
    return float(stated)


@inlined
def _grade(state: Calibration, outcomes: Outcomes, lesson: Ints, classes: int) -> None:
    counts, rows = state.counts, lesson[STOP] - lesson[START]
    if not counts[TAUGHT] and classes > 1:
        counts[CREDIT] = _HEAD_START
    counts[TAUGHT] += 1
    for row in range(lesson[START], lesson[STOP]):
        for kind in (ALONE, POOLED):
            if outcomes.choice[row, kind] != NO_CLASS:
                right = outcomes.choice[row, kind] == lesson[CLASS]
                _add(state.record[kind], outcomes.claimed[row, kind], right, 1 / rows)
    counts[TESTED] += rows > 0 and classes > 0
    if counts[TAUGHT] < _SETTLED or int(counts[TAUGHT]) % _RARELY == 0:
        fading = max(_HASTE / (counts[TAUGHT] + _HASTE + 1), 1 / _MEMORY)
        keep = 1 - fading * (1 if counts[TAUGHT] < _SETTLED else _RARELY)
        for kind in (ALONE, POOLED):
            _work_out(state.record[kind], counts, keep)


@inlined
def _add(record: Floats, claim: float, right: bool, weight: float) -> None:
    below, share = _place(claim)
    for k, part in ((below, weight * (1 - share)), (below + 1, weight * share)):
        record[CONTACTS, k] += part
        record[CLAIMED, k] += part * claim
        record[RIGHT, k] += part * right


@inlined
def _work_out(record: Floats, counts: Floats, keep: float) -> None:
    right, claimed = counts[CREDIT] + 1, counts[CREDIT] + 2
    for k in range(len(_KNOTS)):
        for statistic in (CONTACTS, CLAIMED, RIGHT):
            record[statistic, k] *= keep
        right, claimed = right + record[RIGHT, k], claimed + record[CLAIMED, k]
    distrust, seen = max(1 - right / claimed, 0.0), 1 - 1 / (counts[TESTED] + counts[CREDIT] + 2)
    highest = 1.0
    for k in range(len(_KNOTS) - 1, -1, -1):  # a lower claim is never stated higher
        excess = record[CLAIMED, k] - record[RIGHT, k] + _PRIOR * _KNOTS[k] * distrust
        highest = min(highest, _KNOTS[k] - excess / (record[CONTACTS, k] + _PRIOR))
        record[STATED, k] = highest * seen
