"""How well each of a few components explains a summary. They share one covariance, and have Student's tails:

    summary ~ t(mean of the component + Σ slope · response,  width · (variation + noise))

`variation` is the covariance between vessels, and `noise` that of this summary. A response is the pass's mean of a
condition, or its square. After the components comes the background, which stands for any other vessel.
"""

import math
from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints
from ...kernels.compiled import inlined, outlined
from ..arithmetic import clip, softmax
from ..state import Shapes
from .curves import GROUP, MOST_PAIRED, NOISE, VALUE

MOST_CLUSTERS, FARTHEST_RESPONSE = 24, 3.0
_SPARE_COMPONENTS = 32  # beyond one for each class
_IMPLAUSIBLE = 4.5**2
_STRANGE = 4.0  # the normal quantile of the distance beyond which a vessel is unlike a component

DIMENSIONS, COMPONENTS, RESPONSES = range(3)
# A component's log share of the traffic, its factor on the covariance, its labels, and its group's number.
LOG_SHARE, WIDTH, LABELS, NUMBER = range(4)
FREEDOM, TOLERANCE = range(2)  # Student's, and the factor on the distance at which a vessel is a stranger
CHANCE, DISTANCE, _DEVIATION, _USED = range(4)  # the rows of Mixture.scratch


class Mixture(NamedTuple):
    sizes: Ints  # how many DIMENSIONS, COMPONENTS and RESPONSES are in use
    tuning: Floats
    source: Ints  # each dimension's column of a summary
    responses: Ints  # each one's column of a summary, and its power
    components: Floats
    means: Floats  # by dimension and component
    breadth: Floats  # by dimension: the background's variance
    slopes: Floats  # by response, dimension and component
    variation: Floats  # entry [d, k] pairs dimension d with the kth of its group
    noise_factors: Floats  # the same, to be multiplied by two deviations of a summary
    scratch: Floats
    scratch_errors: Floats  # by dimension and component, and last its variance, or 0 if it was left out
    scratch_matrix: Floats

    @classmethod
    def blank(cls, classes: int, features: int, conditions: int) -> "Mixture":
        size, count, responses = 2 * features, classes + _SPARE_COMPONENTS + 1, 2 * min(conditions, MOST_PAIRED)
        group = min(size, GROUP)
        shapes = (4, count), (size, count), (size,), (responses, size, count), (size, group), (size, group)
        scratch = (4, max(count, group)), (size, count + 1), (group, group + count)
        numbers = np.zeros(size, np.int64), np.zeros((responses, 2), np.int64)
        return cls._make(
            [np.zeros(3, np.int64), np.ones(2), *numbers, *(np.zeros(shape) for shape in shapes + scratch)]
        )

    def filled(self) -> Shapes:
        size, count, responses = self.sizes
        return {
            **dict.fromkeys(["source", "breadth"], (size,)),
            **dict.fromkeys(["variation", "noise_factors"], (size, size)),
            **{"responses": (responses,), "slopes": (responses, size, count)},
            **{"components": (4, count + 1), "means": (size, count + 1)},
        }


@outlined
def judge(mixture: Mixture, summary: Floats) -> float:
    """Find each component's CHANCE and squared DISTANCE. Returns the least distance, over that of a stranger."""
    sizes, tuning, source, _, components, means, breadth, _, _, _, scratch, errors, _ = mixture
    count, freedom, used, background, nearest = sizes[COMPONENTS], tuning[FREEDOM], 0, 0.0, math.inf
    _compare(mixture, summary)
    for m in range(count):
        scratch[DISTANCE, m] = 0.0
    for first in range(0, sizes[DIMENSIONS], GROUP):
        size, volume = 0, 1.0
        for d in range(first, min(first + GROUP, sizes[DIMENSIONS])):
            if errors[d, -1]:
                noise = summary[NOISE, source[d]]
                scratch[_USED, size], scratch[_DEVIATION, size] = d, math.sqrt(noise)
                background += (summary[VALUE, source[d]] - means[d, count]) ** 2 / (breadth[d] + noise)
                size, volume = size + 1, volume * (breadth[d] + noise)
        used, background = used + size, background + math.log(volume / _add_distances(mixture, first, size))
    for m in range(count):
        width = components[WIDTH, m]
        distance = scratch[DISTANCE, m] = scratch[DISTANCE, m] / width
        misfit = (freedom + used) * math.log(1 + distance / freedom) + used * math.log(width)
        scratch[CHANCE, m], nearest = components[LOG_SHARE, m] - misfit / 2, min(nearest, distance)
    scratch[CHANCE, count] = components[LOG_SHARE, count] - background / 2
    softmax(scratch[CHANCE, : count + 1])
    share = 2 / (9 * max(used, 1))  # a chi-squared quantile, by Wilson and Hilferty's formula
    return float(nearest / (tuning[TOLERANCE] * max(used, 1) * (1 - share + _STRANGE * math.sqrt(share)) ** 3))


@inlined
def _compare(mixture: Mixture, summary: Floats) -> None:
    """A few values that no component comes near are faults, and are left out. If half are, the vessel is strange."""
    sizes, _, source, responses, components, means, _, slopes, variation, factors, _, errors, _ = mixture
    count, balance = sizes[COMPONENTS], 0
    for d in range(sizes[DIMENSIONS]):
        value, errors[d, -1] = summary[VALUE, source[d]], 0.0
        for m in range(count):
            errors[d, m] = value - means[d, m]
        for r in range(sizes[RESPONSES]):
            if not math.isnan(summary[VALUE, responses[r, 0]]):
                response = clip(summary[VALUE, responses[r, 0]], FARTHEST_RESPONSE)
                response *= response if responses[r, 1] == 2 else 1.0
                for m in range(count):
                    errors[d, m] -= response * slopes[r, d, m]
        if not math.isnan(value):
            own, plausible = variation[d, d % GROUP] + factors[d, d % GROUP] * summary[NOISE, source[d]], False
            for m in range(count):
                plausible |= errors[d, m] ** 2 < _IMPLAUSIBLE * own * components[WIDTH, m]
            errors[d, -1], balance = (own, balance + 1) if plausible else (-own, balance - 1)
    for d in range(sizes[DIMENSIONS]):
        errors[d, -1] = max(errors[d, -1], 0.0) if balance > 0 else abs(errors[d, -1])


@inlined
def _add_distances(mixture: Mixture, first: int, size: int) -> float:
    """Mahalanobis distances over one group, by elimination of [covariance | errors]. Returns the determinant."""
    sizes, _, _, _, _, _, _, _, variation, factors, scratch, errors, matrix = mixture
    # Unsigned indices spare numba its test for negative ones, which would stop these loops being vectorised.
    width, count, determinant = np.uint64(size), np.uint64(sizes[COMPONENTS]), 1.0
    for a in range(width):
        d = np.uint64(scratch[_USED, a])
        for b in range(a, width):
            k = np.uint64(scratch[_USED, b] - first)
            matrix[a, b] = variation[d, k] + factors[d, k] * scratch[_DEVIATION, a] * scratch[_DEVIATION, b]
        for m in range(count):
            matrix[a, width + m] = errors[d, m]
    for a in range(width):
        precision, determinant = 1 / matrix[a, a], determinant * matrix[a, a]
        for m in range(count):
            scratch[DISTANCE, m] += matrix[a, width + m] ** 2 * precision
        for b in range(a + np.uint64(1), width):
            factor = matrix[a, b] * precision
            for column in range(b, width + count):
                matrix[b, column] -= factor * matrix[a, column]
    return determinant


@inlined
def draw_towards(mixture: Mixture, own: int, trust: float, one_pass: float, shared: float) -> None:
    """Move a component towards the summary just judged, which is the share `one_pass` of all that it was fitted to.

    All of them move by a `shared` part of the error, since young curves are often wrong for every class alike.
    """
    sizes, _, _, _, components, means, _, _, _, _, _, errors, _ = mixture
    gain = min(one_pass / math.exp(components[LOG_SHARE, own]), 0.5)
    for d in range(sizes[DIMENSIONS]):
        if errors[d, -1]:
            step = clip(errors[d, own], 3.5 * math.sqrt(errors[d, -1])) * trust
            for m in range(sizes[COMPONENTS]):
                means[d, m] += step * (shared + (1 - shared) * gain * (m == own))
