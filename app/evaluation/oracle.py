"""The simulator's oracle, scored by the engine as a learner is."""

import numpy as np

from ...broker.events import Block
from ...classifier.engine import Outcome
from ...classifier.learners.contract import Answers
from ...simulator import Oracle, Scenario
from ...simulator.simulation import conceal
from .given import Scorer


class ScoredOracle:
    def __init__(self, scenario: Scenario, silence: float, announce: bool) -> None:
        self._oracle, self._scorer = Oracle(scenario), Scorer(silence, announce)
        self.engine, self.is_upper_bound = self._scorer.engine, bool(self._oracle.told)

    def process(self, revealed: Block) -> Outcome:
        both = np.stack(self._oracle.judge(revealed))
        answers = Answers(
            both[0], both[1], both.argmax(axis=2).T.copy(), both.max(axis=2).T.copy(), np.zeros(both.shape[1], int)
        )
        return self._scorer.score(conceal(revealed), answers, self._oracle.labels)
