"""When each node sees each vessel, and from how far."""

from typing import NamedTuple

import numpy as np

from ..broker.events import Floats, Ints
from .scenario import Array

_BELOW_KEEL = 60.0  # metres from a track down to the seabed, so a range is never less


class Looks(NamedTuple):
    """In order of time. `vessel` indexes the passes that were given."""

    elapsed: Floats
    vessel: Ints
    node: Ints
    range: Floats


def looks_between(array: Array, passes: Floats, begin: float, end: float) -> Looks:
    """The looks from `begin` up to `end`, at passes given as rows of the fields of Pass.

    Nodes take turns, evenly spaced within the interval, so a turn's number gives both its time and its node.
    """
    places = array.places()
    nodes, turn_time = len(places), array.interval / len(places)
    _, _, start, _, x, y, east, north, speed = passes.T[:, :, None]

    # Each track is a chord of each node's circle of range.
    dx, dy = places[:, 0] - x, places[:, 1] - y
    closest, miss_squared = start + (dx * east + dy * north) / speed, (dx * north - dy * east) ** 2
    half = np.sqrt(np.maximum(array.range**2 - _BELOW_KEEL**2 - miss_squared, 0)) / speed
    enters, leaves = np.clip([closest - half, closest + half], begin, end) / array.interval
    first, last = np.ceil([enters, leaves] - np.arange(nodes) / nodes).astype(np.int64).reshape(2, -1)

    counts = last - first
    chord = np.repeat(np.arange(len(counts)), counts)
    rounds = np.arange(len(chord)) + np.repeat(first - np.cumsum(counts) + counts, counts)
    # Sorting one integer that holds both turn and chord is several times faster than an argsort.
    bits, first_turn = len(counts).bit_length(), (int(begin / array.interval) - 1) * nodes
    order = np.sort((rounds * nodes + chord % nodes - first_turn) << bits | chord)
    chord, elapsed = order & (1 << bits) - 1, ((order >> bits) + first_turn) * turn_time

    vessel = chord // nodes
    along = (elapsed - closest.reshape(-1)[chord]) * speed[vessel, 0]
    distance = np.sqrt(along**2 + miss_squared.reshape(-1)[chord] + _BELOW_KEEL**2)
    return Looks(elapsed, vessel, chord - vessel * nodes, distance)
