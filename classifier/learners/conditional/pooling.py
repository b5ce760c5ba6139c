"""The running summary of a pass: per feature, a weighted mean of its sound looks and one of its suspect ones."""

import math

from ....broker.events import Floats
from ...compiled import inlined
from .evidence import ABSENT, SOUND, SUSPECT, Evidence

LOOKS, WEIGHT, MEAN = range(3)
_SUSPECTS, _CHANNEL = 3, 6  # where the second mean starts, and where the channel is noted
WIDTH = 7
_HUBER = 2.5
_AGREE = 4.0**2


@inlined
def add_look(memory: Floats, evidence: Evidence, j: int, chosen_channel: int) -> None:
    channel = evidence.channel[j]
    if memory[_CHANNEL] != channel:
        if channel != chosen_channel and memory[LOOKS] + memory[_SUSPECTS + LOOKS]:
            return
        for k in range(WIDTH):
            memory[k] = 0.0
        memory[_CHANNEL] = channel
    at = 0 if evidence.standing[j] == SOUND else _SUSPECTS
    weight, step = 1 / evidence.noise[j], evidence.value[j] - memory[at + MEAN]
    if memory[at + LOOKS] > 1:
        surprise = step * step / (evidence.noise[j] + 1 / memory[at + WEIGHT])
        if surprise > _HUBER**2:
            weight *= _HUBER / math.sqrt(surprise)
    memory[at + LOOKS] += 1
    memory[at + WEIGHT] += weight
    memory[at + MEAN] += step * weight / memory[at + WEIGHT]


@inlined
def sum_up(memory: Floats, evidence: Evidence, j: int) -> None:
    """Suspect looks count if they agree with the sound ones, or outnumber them. Otherwise they are faults."""
    looks, weight, mean = memory[LOOKS], memory[WEIGHT], memory[MEAN]
    odd_looks, odd_weight, odd_mean = memory[_SUSPECTS + LOOKS], memory[_SUSPECTS + WEIGHT], memory[_SUSPECTS + MEAN]
    if odd_looks and looks and (odd_mean - mean) ** 2 < _AGREE * (1 / weight + 1 / odd_weight):
        weight += odd_weight
        mean += (odd_mean - mean) * odd_weight / weight
    elif odd_looks > looks:
        weight, mean = odd_weight, odd_mean
    evidence.standing[j] = SOUND if looks or odd_looks > 1 else SUSPECT if odd_looks else ABSENT
    evidence.channel[j], evidence.value[j], evidence.noise[j] = int(memory[_CHANNEL]), mean, 1 / weight
