"""The default learner: it takes out what the conditions do to each reading, sums up the pass, and judges that.

| Part | Learned from | Answers, compiled | Is fitted, in numpy |
|---|---|---|---|
| The conditions | Every look | curves.py, summary.py | curve_fitting.py, regression.py, instruments.py |
| The clusters | Every pass | mixture.py | clustering.py, mixture_fitting.py, drift.py |
| The classes | The labels | mixture.py, others.py | naming.py |
| All together | memory.py | steps.py | survey.py, schedule.py |
"""

from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ....broker.events import Floats, Ints
from ...storage.archive import Tree
from .. import state
from ..base import Learner, Row
from ..contract import Plan
from ..passes import Passes
from . import earlier, steps, working
from .memory import HELD
from .mixture_fitting import judging
from .schedule import Schedule
from .steps import RENAME, TAUGHT, Knowledge
from .survey import Survey, summarising


class Conditional(Learner):
    """reading = class level + curve(conditions) + node offset + the vessel's own variation + noise(conditions)

    >>> model = Conditional()
    >>> for far in (100, 200, 400, 800):
    ...     model.learn_one({"range": far, "pressure": 1e6 / far**2}, "small")
    ...     model.learn_one({"range": far, "pressure": 9e6 / far**2}, "large")
    >>> model.predict_one({"range": 600, "pressure": 25}), model.predict_one({"range": 200, "pressure": 25})
    ('large', 'small')
    """

    name = "conditional"
    version = 3
    remembers_passes = True

    def _compile(self) -> Any:
        self._schedule, self._has_grown = Schedule(), False
        judging(), summarising()  # now, so that no stream waits for them
        return super()._compile()

    def allocate(self, classes: int, features: Sequence[Hashable]) -> Knowledge:
        return Knowledge.blank(classes, [name in self.conditions for name in features])

    def pass_width(self) -> int:
        return steps.pass_width(len(self.labels), len(self.features))

    def _alarms(self) -> Ints:
        alarms: Ints = self.state.alarms
        return alarms

    def _grow(self, labels: list[Any], features: Sequence[Hashable]) -> None:
        before = self.state
        super()._grow(labels, features)
        if features:
            self.state.memory.looks[: self.state.memory.sizes[HELD], :, -len(features) :] = np.nan
        if self.state is not before:
            self._has_grown, self.state.counts[RENAME] = self._has_grown or bool(features), steps.NEWS

    def refit(self) -> None:
        if self.state.counts[RENAME] == steps.RETRACTION and self.state.counts[TAUGHT]:
            # Trees and weights cannot give back one label, so they are taught again without it.
            taught = self._twin(self.labels, self.features, self.state.memory.lessons())
            self._adopt(self.labels, self.features, self.state._replace(others=taught.others))
            self.state.counts[TAUGHT] = taught.counts[TAUGHT]
        self._schedule.attend(self.state, at_once=self._has_grown)
        self._has_grown = False

    def settle(self) -> None:
        self._schedule.attend(self.state, at_once=True)

    def _twin(self, labels: list[Any], features: list[Any], plan: Plan) -> Knowledge:
        """What a learner like this one would know, if it had had only these lessons."""
        twin = type(self)(conditions=self.conditions)
        twin._adopt(labels, features, self.allocate(len(labels), features))
        twin.run(plan, features, labels, Passes())
        twin.settle()
        learned: Knowledge = twin.state
        return learned

    def migrate(self, version: int, saved: state.Arrays, labels: list[Any], features: list[Any]) -> state.Arrays:
        if not labels:
            return dict(state.arrays(self.allocate(0, features)))
        plan = earlier.drawn_lessons(saved, features) if version == 1 else earlier.remembered_lessons(saved)
        learned = self._twin(labels, features, plan)
        if version == 2:
            earlier.take_over_fit(saved, learned)
        return dict(state.arrays(learned)) | earlier.unchanged(version, saved)

    def export(self) -> Tree:
        coming = dict(state.arrays(self._schedule.coming.result())) if self._schedule.coming else {}
        return super().export() | {"coming": coming}

    def restore(self, saved: Tree) -> Self:
        super().restore(saved)
        self._schedule = Schedule()
        if coming := saved.get("coming"):
            blank = self.allocate(0, self.features)
            found = Survey(blank.curves, blank.clusters, *(np.array(coming[name]) for name in Survey._fields[2:]))
            state.fill_in(found, coming)
            self._schedule.coming = Future()
            self._schedule.coming.set_result(found)
        return self

    def predict_proba_one(self, x: Row) -> dict[Any, float]:
        """A verdict keeps some doubt even of the only class. These are the chances given that it is a known one."""
        chances = super().predict_proba_one(x)
        return dict.fromkeys(chances, 1.0) if len(chances) == 1 else chances

    def test_then_train(self, x: ArrayLike, y: ArrayLike, features: Sequence[Hashable] = ()) -> Floats:
        chances = super().test_then_train(x, y, features)
        return np.ceil(chances, out=chances, where=np.count_nonzero(chances, axis=1, keepdims=True) == 1)

    def explain(self, x: Row) -> dict[Any, dict[str, Any]]:
        """Per class: what it would show in these conditions, and each reading's log-likelihood on its own."""
        self.predict_one(x)
        return dict(zip(self.labels, working.working(self.state, self.features) if self.labels else (), strict=True))

    def worth_labelling(self, contacts: Sequence[int]) -> list[float]:
        return working.worth_labelling(self.state, contacts)
