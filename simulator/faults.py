"""Nodes that die, stick or spike."""

import numpy as np

from ..broker.events import Floats, Ints, Mask
from .scenario import Fault, Scenario

SPIKE_CHANCE = 0.25
LEAST_SPIKE, _MOST_SPIKE = 20.0, 200.0


class Faults:
    def __init__(self, scenario: Scenario) -> None:
        names = scenario.array.names()
        self._faults = [(fault, names.index(fault.node)) for fault in scenario.faults]
        self._stuck_at: dict[Fault, Floats] = {}

    def afflicted(self, kind: str, node: Ints, elapsed: Floats) -> Mask:
        """Which looks come from a node that has this kind of fault at the time."""
        looks = np.zeros(len(node), bool)
        for fault, number in self._faults:
            if fault.kind == kind:
                looks |= _during(fault, number, node, elapsed)
        return looks

    def corrupt(self, readings: Floats, node: Ints, elapsed: Floats, rng: np.random.Generator) -> None:
        """A spiking node multiplies some readings. A stuck one repeats those of its first look."""
        for fault, number in self._faults:
            looks = np.flatnonzero(_during(fault, number, node, elapsed))
            if fault.kind == "spiking":
                shape = len(readings), len(looks)
                spikes = np.exp(rng.uniform(np.log(LEAST_SPIKE), np.log(_MOST_SPIKE), shape))
                readings[:, looks] *= np.where(rng.random(shape) < SPIKE_CHANCE, spikes, 1)
            elif fault.kind == "stuck" and len(looks):
                readings[:, looks] = self._stuck_at.setdefault(fault, readings[:, looks[:1]])


def _during(fault: Fault, number: int, node: Ints, elapsed: Floats) -> Mask:
    return np.asarray((node == number) & (elapsed >= fault.at) & (elapsed < fault.until))
