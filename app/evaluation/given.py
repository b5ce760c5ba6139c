"""Answers that were made elsewhere, in a learner's place, so that the engine scores them as it does any."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...broker.events import FIX, Block
from ...classifier.engine import Engine, Outcome
from ...classifier.learners.contract import NO_CLASS, Answers, Plan
from ...classifier.learners.passes import Passes


class Scorer:
    """Scores answers to a block's detections against the block's own contacts and labels."""

    def __init__(self, silence: float, announce: bool = False) -> None:
        self._given = _GivenAnswers()
        self.engine = Engine(self._given, silence=silence, announce=announce, health=False)

    def score(self, block: Block, answers: Answers, classes: Sequence[str]) -> Outcome:
        self._given.answers, self._given.classes = answers, classes
        kept = [j for j, name in enumerate(block.features) if name not in FIX]  # or the engine might track them
        features = tuple(block.features[j] for j in kept)
        return self.engine.process(replace(block, features=features, values=block.values.take(kept, axis=1)))


class _GivenAnswers:
    remembers_passes = False

    def __init__(self) -> None:
        self.labels: list[Any] = []
        self.present = np.ones(0, bool)
        self.answers = Answers.blank(0, 0)
        self.classes: Sequence[str] = ()  # as the answers number them

    def run(self, plan: Plan, features: Sequence[Hashable], labels: Sequence[Any], passes: Passes) -> Answers:
        self.labels = list(dict.fromkeys([*labels, *self.classes]))
        self.present = np.ones(len(self.labels), bool)
        numbers = np.array([*map(self.labels.index, self.classes), NO_CLASS])
        given, (alone, pooled, *_) = self.answers, Answers.blank(len(self.answers.alone), len(self.labels))
        columns = numbers[: given.alone.shape[1]]
        alone[:, columns], pooled[:, columns] = given.alone, given.pooled
        return Answers(alone, pooled, numbers[given.choice], given.confidence.copy(), given.groups)
