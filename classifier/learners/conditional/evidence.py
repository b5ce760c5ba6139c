"""The likelihood of each class, from one look or from a whole pass.

A pass is summed up as each feature's weighted mean. More looks shrink the noise of that mean but not the
vessel's own variation, so a long pass cannot count one vessel's quirks many times over.
"""

import math
from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints
from ...compiled import inlined
from .classes import Classes, deviation
from .correlation import GROUP, Correlation

ABSENT, SOUND, SUSPECT = range(3)
_IMPLAUSIBLE = 4.5**2


class Evidence(NamedTuple):
    """Per feature: its channel, its value with the conditions taken out, and the noise variance of that."""

    standing: Ints
    channel: Ints
    value: Floats
    noise: Floats

    @classmethod
    def zeros(cls, features: int) -> "Evidence":
        return cls(*(np.zeros(features, kind) for kind in (np.int64, np.int64, float, float)))


class Fit(NamedTuple):
    """Per class: the squared Mahalanobis distance and the log-likelihood. The rest is working space."""

    distance: Floats
    log_likelihood: Floats
    volume: Floats
    used: Ints
    shares: Floats
    factor: Floats
    errors: Floats

    @classmethod
    def zeros(cls, classes: int) -> "Fit":
        working = np.zeros((2, GROUP)), np.zeros((GROUP, GROUP)), np.zeros((GROUP, classes))
        return cls(np.zeros(classes), np.zeros(classes), np.zeros(classes), np.zeros(GROUP, np.int64), *working)


@inlined
def standing(classes: Classes, h: int, value: float, noise: float) -> int:
    """A value that no class comes near is suspect."""
    plausible = False
    for c in range(classes.level.shape[1]):
        variance = classes.variation[h, c] + classes.noise_share[h, c] * noise
        plausible |= (value - classes.level[h, c]) ** 2 < _IMPLAUSIBLE * variance
    return SOUND if plausible else SUSPECT


@inlined
def settle_suspects(evidence: Evidence) -> None:
    """A few suspect values are faults, and are left out. If half are suspect, the vessel is what is strange."""
    sound = suspect = 0
    for j in range(len(evidence.standing)):
        sound += evidence.standing[j] == SOUND
        suspect += evidence.standing[j] == SUSPECT
    if suspect >= sound:
        for j in range(len(evidence.standing)):
            evidence.standing[j] = min(evidence.standing[j], SOUND)


@inlined
def weigh(evidence: Evidence, classes: Classes, of_vessels: Correlation, of_noise: Correlation, fit: Fit) -> int:
    """Fill in `fit`, and return how many features were used. Classes share correlations but not variances."""
    count = len(fit.distance)
    for c in range(count):
        fit.distance[c], fit.log_likelihood[c], fit.volume[c] = 0.0, 0.0, 1.0
    used = 0
    for first in range(0, len(evidence.value), GROUP):
        size = 0
        for j in range(first, min(first + GROUP, len(evidence.value))):
            if evidence.standing[j] == SOUND:
                _add_feature(evidence, j, size, classes, of_vessels, of_noise, fit)
                size += 1
        used += size
        for c in range(count):
            fit.log_likelihood[c] += math.log(fit.volume[c])
            fit.volume[c] = 1.0
    for c in range(count):
        fit.log_likelihood[c] -= fit.distance[c] / 2
    return used


@inlined
def _add_feature(
    evidence: Evidence, j: int, a: int, classes: Classes, of_vessels: Correlation, of_noise: Correlation, fit: Fit
) -> None:
    """Row `a` of a Cholesky factor, and each class's error in feature j that earlier features do not explain."""
    h, noise = evidence.channel[j], evidence.noise[j]
    usual = math.sqrt(classes.usual_variation[h] + noise)
    fit.used[a] = j % GROUP
    fit.shares[0, a], fit.shares[1, a] = math.sqrt(classes.usual_variation[h]) / usual, math.sqrt(noise) / usual
    unexplained = 1.0
    for b in range(a):
        rest = fit.shares[0, a] * fit.shares[0, b] * of_vessels.matrix[j, fit.used[b]]
        rest += fit.shares[1, a] * fit.shares[1, b] * of_noise.matrix[j, fit.used[b]]
        for k in range(b):
            rest -= fit.factor[a, k] * fit.factor[b, k]
        fit.factor[a, b] = rest * fit.factor[b, b]
        unexplained -= fit.factor[a, b] ** 2
    fit.factor[a, a] = 1 / math.sqrt(max(unexplained, 1e-3))

    for c in range(len(fit.distance)):
        sharpness = 1 / deviation(classes, h, c, noise)
        error = min(max((evidence.value[j] - classes.level[h, c]) * sharpness, -1e6), 1e6)
        for b in range(a):
            error -= fit.factor[a, b] * fit.errors[b, c]
        fit.errors[a, c] = error * fit.factor[a, a]
        fit.distance[c] += fit.errors[a, c] ** 2
        fit.volume[c] *= usual * sharpness
