"""What a learner implements, and the one kernel that drives every learner.

A learner keeps all it knows in a NamedTuple of arrays, and registers its steps for that type:

    @implements(predict, Counts)
    def _predict(state, row, node, out): ...

A kernel that calls `predict(state, ...)` then gets the step for that state's type, so learners nest.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ... import limits
from ...broker.contacts import CONTINUED as CONTINUED
from ...broker.contacts import LABELLED as LABELLED
from ...broker.contacts import NO_PASS as NO_PASS
from ...broker.contacts import RETRACTED as RETRACTED
from ...broker.contacts import WHOLE as WHOLE
from ...broker.events import Floats, Ints, Mask
from ..kernels.compiled import INLINED, Function, inlined
from .arithmetic import softmax

NO_NODE = NO_CLASS = -1
NO_CONTACT = NO_GROUP = 0
FORMS_NONE = -1  # in place of a group
AFTER, START, STOP, CLASS, KIND, CONTACT, WIDTH = range(7)  # the columns of Plan.lessons, and their number
GONE = 4  # a kind of lesson, after those of a contact's life: its class has no label left
ALONE, POOLED = range(2)  # a verdict from one detection, and from its pass so far
FINISHED, REFUSED = 0, -1
LEAST_PROBABILITY = 1e-15


class Plan(NamedTuple):
    """Questions and lessons, interleaved.

    The first `len(passes)` rows of `x` are questions, each with the slot of its pass. A lesson says: once
    AFTER questions are answered, rows START to STOP are looks of a CONTACT of CLASS. Its KIND is as in
    `broker.contacts.Lesson`.
    """

    x: Floats
    nodes: Ints
    passes: Ints
    lessons: Ints


class Answers(NamedTuple):
    """A row per question. `choice` and `confidence` have the columns ALONE and POOLED."""

    alone: Floats
    pooled: Floats
    choice: Ints
    confidence: Floats
    groups: Ints  # for a pass that is `unknown`, its group's number, or NO_GROUP

    @classmethod
    def blank(cls, questions: int, classes: int) -> "Answers":
        alone, pooled = np.zeros((2, questions, classes))
        return cls(alone, pooled, np.full((questions, 2), NO_CLASS), np.zeros((questions, 2)), np.zeros(questions, int))


def ints(values: list[int]) -> Ints:
    return np.fromiter(values, np.int64, len(values))  # a third quicker than np.array


def labelled(after: Ints, start: Ints, stop: Ints, classes: Ints) -> Ints:
    """Lessons that are each a whole contact with its label."""
    lessons = np.zeros((len(classes), WIDTH), np.int64)  # LABELLED, and NO_CONTACT
    lessons[:, AFTER], lessons[:, START], lessons[:, STOP], lessons[:, CLASS] = after, start, stop, classes
    return lessons


NO_LESSONS = np.zeros((0, WIDTH), np.int64)


def predict(state: Any, row: Floats, node: int, out: Floats) -> bool:
    """Fill `out` with each class's probability, and return False if no class accepts the row."""
    raise NotImplementedError(f"{type(state).__name__} has no step for predict")


def learn(state: Any, rows: Floats, nodes: Ints, label: int) -> None:
    """Learn the looks of one contact. A learner whose `review` takes every lesson needs none."""


def review(state: Any, rows: Floats, nodes: Ints, lesson: Ints) -> bool:
    """Deal with a lesson of any kind, and return True; or leave it to `learn`, which gets each labelled look once."""
    return False


def group_of(state: Any) -> int:
    """The group of the pass just answered, or NO_GROUP. A learner that forms groups is asked before any label too."""
    return FORMS_NONE


def is_due(state: Any) -> bool:
    """Whether the learner's `refit`, which is Python, must run before its next step."""
    return False


def pool(state: Any, alone: Floats, accepted: bool, memory: Floats, out: Floats) -> bool:
    """Add the look just predicted to its pass's `memory`, then answer like `predict` for the whole pass.

    Unless a learner has a better rule, this is the mean log-probability of the looks that were accepted.
    """
    classes = len(out)
    if accepted:
        memory[classes] += 1
        for c in range(classes):
            memory[c] += math.log(max(alone[c], LEAST_PROBABILITY))
    looks = memory[classes]
    for c in range(classes):
        out[c] = memory[c] / max(looks, 1.0)
    softmax(out)
    return bool(looks > 0)


_steps: dict[tuple[object, type], Callable[..., Any]] = {}


def implements(step: Callable[..., Any], state_type: type) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _steps[step, state_type] = function
        return function

    return register


def _dispatch_on_state(step: Callable[..., Any]) -> None:
    @overload(step, jit_options=INLINED, strict=False)  # type: ignore[untyped-decorator]
    def choose(state: Any, *_: Any) -> Callable[..., Any]:
        return _steps.get((step, state.instance_class), step)


for _step in (predict, learn, review, group_of, is_due, pool):
    _dispatch_on_state(_step)


@inlined
def choose(answers: Answers, row: int, column: int, probabilities: Floats, accepted: bool) -> None:
    best, highest = NO_CLASS, 0.0
    if accepted:
        for c in range(len(probabilities)):
            best = c if probabilities[c] > highest else best
            highest = max(highest, probabilities[c])
    answers.choice[row, column] = best
    answers.confidence[row, column] = highest


@inlined
def among(present: Mask, probabilities: Floats) -> bool:
    """Share out the probability of the classes that are gone. Returns whether the others had any."""
    kept, gone = 0.0, 0.0
    for c in range(len(present)):
        kept, gone = (kept + probabilities[c], gone) if present[c] else (kept, gone + probabilities[c])
    for c in range(len(present) if gone else 0):
        probabilities[c] = probabilities[c] / kept * (kept + gone) if present[c] and kept > 0 else 0.0
    return kept > 0


def follow(state: Any, plan: Plan, memory: Floats, answers: Answers, first: int, present: Mask) -> int:
    """Follow a plan from question `first` on, and keep `present` to the classes that have a label.

    Returns FINISHED; or REFUSED, with nothing done, if a value is too large; or the number of lessons after
    which it stopped because a refit is due.
    """
    too_large = False
    for i in range(plan.x.shape[0]):
        for j in range(plan.x.shape[1]):
            too_large |= abs(plan.x[i, j]) > limits.VALUE
    if too_large:
        return REFUSED

    lessons, classes = plan.lessons, len(present)
    for n in range(len(lessons) + 1):
        last = lessons[n, AFTER] if n < len(lessons) else len(plan.passes)
        for i in range(first, last if classes or group_of(state) != FORMS_NONE else 0):
            alone, pooled = answers.alone[i, :classes], answers.pooled[i, :classes]
            accepted = predict(state, plan.x[i], plan.nodes[i], alone) & among(present, alone)
            choose(answers, i, ALONE, alone, accepted)
            if plan.passes[i] != NO_PASS:
                accepted = pool(state, alone, accepted, memory[plan.passes[i]], pooled) & among(present, pooled)
                choose(answers, i, POOLED, pooled, accepted)
            answers.groups[i] = max(group_of(state), NO_GROUP)
        first = last
        if n < len(lessons):
            start, stop, kind = lessons[n, START], lessons[n, STOP], lessons[n, KIND]
            rows, nodes = plan.x[start:stop], plan.nodes[start:stop]
            if kind in (LABELLED, GONE):
                present[lessons[n, CLASS]] = kind == LABELLED
            if not review(state, rows, nodes, lessons[n]) and kind in (LABELLED, CONTINUED):
                learn(state, rows, nodes, lessons[n, CLASS])
            if is_due(state):
                return n + 1
    return FINISHED
