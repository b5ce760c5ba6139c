"""A pass, summed up look by look as each feature's robust mean and its spread.

    weight of a look = (tails + 1) / (tails + z²) · min(1, GROSS² / z²) / noise,  with z its error in deviations
    spread           = the mean of log(z² + QUIET), less what noise alone would give

More looks shrink the noise of both, but not the vessel's own variation, which the mixture adds. So a long pass
cannot count one vessel's quirks many times over. Noise that a look carries on from the last is taken out first.
"""

import math
from typing import Any

import numpy as np

from ....broker.events import Floats, Ints
from ...kernels.compiled import inlined, outlined
from .curves import BOUND, BREADTH, CARRY, DROPOUT, LEVEL, NOISE, SOFTNESS, TAILS, VALUE, Curves, adjust

MOST_LOOKS = 32  # that are summed up afresh
GROSS = 4.5  # deviations, beyond which an error is probably a fault
_QUIET = 0.01
_USUAL_SPREAD, _SPREAD_NOISE = -1.03, 2.85  # the mean and variance of log(z² + _QUIET), for a standard Gaussian z
_PROBIT = 1.7  # the logistic function of so many deviations is close to the normal distribution's

# A pass's sums are these for each feature in turn. LINK is the share of the LAST look's noise that the next one has.
_LOOKS, _WEIGHT, _MEAN, _LOG_SQUARES, _LAST, _LAST_SCALE, _LINK, SUMS = range(8)
# A summary has a row for VALUE and one for NOISE. Column 2j is feature j's mean, and 2j + 1 its spread.


@inlined
def faintness(margin: Any, variance: Any, dropout: Any) -> tuple[Any, Any, Any]:
    """For a value that is expected `margin` above its floor: the chance that it goes missing; and if it has, the
    step and the precision of a look that would say as much."""
    faint = 1 / (1 + np.exp(np.minimum(np.maximum(_PROBIT * margin / np.sqrt(variance), -30.0), 30.0)))
    missing, bend = dropout + (1 - dropout) * faint, np.maximum(faint, 0.3)
    precision = _PROBIT**2 * (1 - faint) * bend * (faint / missing) * (1 - dropout) / variance
    return missing, -np.sqrt(variance) / (_PROBIT * bend), precision


@outlined
def add(scales: Floats, j: int, look: Floats, carry: float, sums: Floats) -> bool:
    """Add one feature of an adjusted look to its pass's sums. Returns whether it is grossly at odds with them."""
    at, value, noise = SUMS * j, look[VALUE, j], look[NOISE, j]
    mean, weight, link = sums[at + _MEAN], sums[at + _WEIGHT], sums[at + _LINK]
    if math.isnan(value):
        sums[at + _LINK] *= carry
        if scales[DROPOUT, j]:
            doubt = 1 / (weight + 1 / scales[BREADTH, j])
            likely = (mean * weight + scales[LEVEL, j] / scales[BREADTH, j]) * doubt
            variance = noise + scales[SOFTNESS, j] + doubt
            _, step, precision = faintness(likely - look[BOUND, j], variance, scales[DROPOUT, j])
            precision /= 1 - precision * doubt
            sums[at + _WEIGHT] += precision + 1e-12
            sums[at + _MEAN] += (likely + step - mean) * precision / sums[at + _WEIGHT]
        return False
    scale, fresh, tails = 1 / math.sqrt(noise), 1 - link * link, scales[TAILS, j]
    reach = scale - link * sums[at + _LAST_SCALE]  # of the vessel's level on this error
    error = (value - mean) * scale - link * (sums[at + _LAST] - mean) * sums[at + _LAST_SCALE]
    square = error * error * weight / (fresh * weight + reach * reach + 1e-300)
    belief = (tails + 1) * GROSS**2 / ((tails + square) * max(square, GROSS**2) * fresh)
    sums[at + _WEIGHT] += belief * reach * reach
    sums[at + _MEAN] += belief * reach * error / sums[at + _WEIGHT]
    sums[at + _LOG_SQUARES] += math.log(square + _QUIET) if sums[at + _LOOKS] else 0.0
    sums[at + _LOOKS] += 1
    sums[at + _LAST], sums[at + _LAST_SCALE], sums[at + _LINK] = value, scale, carry * (square < GROSS**2)
    return bool(square > GROSS**2)


@outlined
def summarise(curves: Curves, rows: Floats, nodes: Ints, stride: int, looks: Floats, sums: Floats) -> None:
    """Work out the sums afresh, from looks that were `stride` apart. `looks` is working space."""
    count = len(rows)
    for i in range(count):
        adjust(curves, nodes[i], rows[i], looks[i])
    for j in range(rows.shape[1]):
        first, carry = _consensus(looks, count, j), curves.scales[CARRY, j] ** stride
        for at in range(SUMS * j, SUMS * j + SUMS):
            sums[at] = 0.0
        for i in range(first, first + count):
            sums[SUMS * j + _LINK] *= i != count
            add(curves.scales, j, looks[i if i < count else i - count], carry, sums)


@inlined
def _consensus(looks: Floats, count: int, j: int) -> int:
    """Of a few looks, the one that the others agree with most: a start that faults cannot pull."""
    best, least, skip = 0, math.inf, 0
    for i in range(count):
        value = looks[i, VALUE, j]
        if i >= skip and not math.isnan(value):
            skip, discord = i + count // 3, abs(value) * 1e-3  # in a tie, the more ordinary value wins
            for k in range(0, count, 1 + count // 12):
                square = (looks[k, VALUE, j] - value) ** 2 / (looks[k, NOISE, j] + looks[i, NOISE, j])
                discord += square if square < 7.0 else 7.0
            if discord < least:
                best, least = i, discord
    return best


@inlined
def conclude(scales: Floats, sums: Floats, summary: Floats) -> None:
    for j in range(scales.shape[1]):
        at, tails = SUMS * j, scales[TAILS, j]
        weight, steps = sums[at + _WEIGHT], sums[at + _LOOKS] - 1
        summary[VALUE, 2 * j] = sums[at + _MEAN] if weight > 1e-6 else math.nan
        # A lone look lies on its own mean, and so has the greatest weight.
        summary[NOISE, 2 * j] = (tails + 1) / (tails * weight + 1e-9)
        summary[VALUE, 2 * j + 1] = sums[at + _LOG_SQUARES] / steps - _USUAL_SPREAD if steps > 1 else math.nan
        summary[NOISE, 2 * j + 1] = _SPREAD_NOISE / max(steps, 1.0)
