"""What the errors of a regression show of the instruments: their nodes, their floors, and noise that carries on.

Arrays are by reading, pass and look.
"""

import numpy as np

from ....broker.events import Floats, Ints, Mask
from .curves import MOST_NODES
from .regression import Fit
from .statistics import OUTLIER, TINY, beyond_chance, quantiles
from .summary import faintness

_ROUGH = 1.6  # times the usual squared error, which chance alone would often show of a node
_FLOORS, _SOFTNESSES = (0.0, 0.01, 0.03, 0.1, 0.2), (0.0, 1.0, 4.0)  # tried: quantiles, and times the usual noise
_MOST_CARRY = 0.9


def standard_errors(fit: Fit) -> Floats:
    return np.asarray(np.clip(fit.errors / np.sqrt(fit.noise + fit.doubt), -OUTLIER, OUTLIER))


def _by_node(nodes: Ints, values: Floats) -> Floats:
    return np.array([np.bincount(nodes.ravel(), own.ravel(), MOST_NODES + 1) for own in values])


def node_offsets(fit: Fit, nodes: Ints) -> Floats:
    """What is left of each node's offset, by reading and node, shrunk by how much the nodes differ."""
    weights = fit.weights / (1 + fit.weights * fit.doubt) * (nodes < MOST_NODES)
    pull, information = _by_node(nodes, weights * fit.errors), _by_node(nodes, weights) + TINY
    excess = beyond_chance((pull**2 / information).sum(axis=1), len(np.unique(nodes)))
    variance = (2 * excess / information.sum(axis=1))[:, None]
    return np.asarray(pull * variance / (1 + information * variance))


def node_noise(fit: Fit, nodes: Ints) -> Floats:
    """How many times more than the usual noise each node has."""
    squares, looks = _by_node(nodes, standard_errors(fit) ** 2), _by_node(nodes, (fit.errors != 0) * 1.0)
    return np.asarray(np.maximum(2 * (squares / (looks + 20) - _ROUGH), 0) * (np.arange(MOST_NODES + 1) < MOST_NODES))


def find_floor(values: Floats, levels: Floats, effects: Floats, noise: Floats, usable: Mask) -> tuple[float, ...]:
    """One reading's FLOOR, SOFTNESS and DROPOUT. It has a floor if, in like conditions, faint vessels lose it more."""
    lost = np.isnan(values[usable])
    if min(lost.sum(), (~lost).sum()) < 30:
        return 0.0, 0.0, 0.0
    level, effect = np.broadcast_to(levels[:, None], usable.shape)[usable], effects[usable]
    bins = np.searchsorted(quantiles(effect[None], tuple(np.arange(1, 8) / 8))[:, 0], effect)
    excess = np.bincount(usable.nonzero()[0], lost - (np.bincount(bins, lost) / (np.bincount(bins) + TINY))[bins])
    pulls = excess * (levels[: len(excess)] - level.mean())
    if pulls.sum() >= -3 * np.sqrt(pulls @ pulls):
        return 0.0, 0.0, 0.0
    expected, variance = level + effect, np.broadcast_to(noise, usable.shape)[usable]
    dropout = float(np.clip(lost[expected >= np.quantile(expected, 0.9)].mean(), 0.002, 0.9))

    def likelihood(tried: tuple[float, float]) -> float:
        chances = faintness(expected - tried[0], variance + tried[1], dropout)[0]
        return float(np.log(np.where(lost, chances, 1 - chances) + 1e-3).sum())

    floors, usual = quantiles(values[usable][None], _FLOORS)[:, 0], variance.mean()
    return *max(((floor, soft * usual) for floor in floors for soft in _SOFTNESSES), key=likelihood), dropout


def find_carry(fit: Fit, values: Floats, whole: Mask) -> tuple[Floats, Floats]:
    """The correlation of each look's noise with the last's, in `whole` passes, and the factor that it hides."""
    heard = (fit.weights > 0) & whole[:, None] & ~np.isnan(values)
    errors = np.clip((values - fit.effects - fit.levels[..., None]) / np.sqrt(fit.noise), -OUTLIER, OUTLIER)
    errors, pairs = np.where(heard, errors, 0), heard[..., 1:] & heard[..., :-1]
    errors -= heard * errors.sum(axis=2, keepdims=True) / np.maximum(heard.sum(axis=2, keepdims=True), 1)
    later, earlier, count = errors[..., 1:] * pairs, errors[..., :-1] * pairs, pairs.sum(axis=(1, 2)) + TINY
    seen = (later * earlier).sum(axis=(1, 2)) / (((later**2 + earlier**2) / 2).sum(axis=(1, 2)) + TINY)
    bias = np.minimum(pairs.any(axis=2).sum(axis=1) / count, 0.9)  # from taking out each pass's mean (Nickell, 1981)
    carry = np.minimum((seen + bias) / (1 - bias), _MOST_CARRY)
    carry *= (carry > 0.1) & (seen + bias > 4 / np.sqrt(count))
    return carry, np.where(carry, ((later - earlier) ** 2).sum(axis=(1, 2)) / count / (2 - 2 * carry) + TINY, 1)
