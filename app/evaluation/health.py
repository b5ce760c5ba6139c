"""The spells in which a trial's nodes were not sound."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...classifier.engine import Outcome
from ...classifier.engine.per_stream import Healths


@dataclass
class Spell:
    """Times are in the detections' own seconds."""

    stream: str | None
    node: str
    state: str
    reading: str | None
    since: float | None
    until: float | None = None
    recovered: bool = False


class HealthLog:
    """Apart from the engines, because health is the same for all, and should cost no learner's `seconds`."""

    def __init__(self, conditions: Sequence[str]) -> None:
        self._healths, self._conditions = Healths(), conditions
        self.spells: list[Spell] = []
        self.nodes: set[str] = set()
        self._lasting: dict[tuple[str | None, str], Spell] = {}

    def add(self, outcome: Outcome) -> None:
        stream = outcome.block.stream
        for _, node, state, reading, since in self._healths.watch(outcome.block, outcome.at, self._conditions)[0]:
            self.nodes.add(node)
            if ended := self._lasting.pop((stream, node), None):
                ended.until, ended.recovered = since, state == "sound"
            if state != "sound":
                self.spells.append(Spell(stream, node, state, reading, since))
                self._lasting[stream, node] = self.spells[-1]
