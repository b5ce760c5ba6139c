"""One model's part in a trial."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ...broker.events import Block, Names
from ...classifier import Learner
from ...classifier.engine import Engine, Outcome
from .given import Scorer
from .trace import Trace
from .truth import TrueScore

if TYPE_CHECKING:
    from .oracle import ScoredOracle


class Step(NamedTuple):
    """What came of one block."""

    outcome: Outcome
    scored: Outcome  # the same, unless contacts were hidden: then the same answers, by true contact
    truth: Names | None  # each detection's true class, in a scenario


class Listener(Protocol):
    """Follows each model's steps, to write them to a file or to keep them."""

    needs_news: bool  # of contacts, which costs the engine time

    def hear(self, model: str, engine: Engine, step: Step) -> None: ...

    def finish(self, model: str, engine: Engine) -> None: ...


class Entrant:
    def __init__(
        self, name: str, model: "Engine | ScoredOracle", knows_truth: bool, listeners: Sequence[Listener]
    ) -> None:
        self.name, self.trace = name, Trace()
        self.engine = model if isinstance(model, Engine) else model.engine
        self._model, self._listeners, self._seconds = model, listeners, 0.0
        self._truth = TrueScore() if knows_truth else None
        self._by_true_contact: Scorer | None = None

    def process(self, given: Block, named: Block, hidden: bool) -> Outcome:
        """`given` is what the model may see. If its contacts are `hidden`, those of `named` are used to score."""
        began = time.perf_counter()
        scored = outcome = self._model.process(given)
        self._seconds += time.perf_counter() - began
        scoring = self.engine
        if hidden:
            self._by_true_contact = self._by_true_contact or Scorer(self.engine.settings.silence)
            scored = self._by_true_contact.score(named, outcome.answers, self.engine.classes.names)
            scoring = self._by_true_contact.engine
        for graded in scored.graded:
            self.trace.add(graded, scoring.columns.features)
        step = Step(outcome, scored, self._truth.add(named, outcome.verdicts) if self._truth else None)
        for listener in self._listeners:
            listener.hear(self.name, self.engine, step)
        return outcome

    def finish(self) -> dict[str, Any]:
        """Returns its scores."""
        for listener in self._listeners:
            listener.finish(self.name, self.engine)
        if isinstance(self.engine.model, Learner):
            self.trace.alarms = self.engine.model.drifts()
        scores = self.engine.scores() | {"seconds": self._seconds, "drifts": self.trace.alarms}
        if self._by_true_contact:
            scores |= self._by_true_contact.engine.scorebook.summary(self._by_true_contact.engine.classes)
        if self._truth:
            scores["truth"] = self._truth.summary()
        if not isinstance(self._model, Engine):
            scores["upper_bound"] = self._model.is_upper_bound
        return scores
