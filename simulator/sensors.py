"""How range, speed and the sea turn a vessel's true values into readings.

    reading = nominal * the vessel's own variation * gain * exp(spread * noise)

The forms are textbook ones and the constants are invented: nothing here is calibrated to real equipment.
Arrays have a row per reading and a column per look.
"""

from typing import NamedTuple

import numpy as np

from ..broker.events import READINGS, Floats
from .changes import Changes

LENGTH, BEAM, DRAFT, PRESSURE, VORTEX, MAGNETIC, REFRACTION = range(len(READINGS))
ARTICLE_FACTORS = np.array([1, 0.95, 0.9, 0.8, 0.75, 0.48])
ARTICLE_ODDS = np.array([11, 9, 12, 16, 9, 13]) / 70

# A vessel's own variation, in units of its class's `variation`: one factor for overall size, and one each.
_BY_SIZE = np.array([0.7, 0.7, 0.7, 1.0, 0.7, 1.0, 0.5])
_OWN = np.array([0.7, 0.7, 0.7, 1.3, 1.3, 1.7, 1.5])
VARIATION = np.column_stack([_BY_SIZE, np.diag(_OWN)])

_NEAR, _CRUISE = 200.0, 5.0  # the range and speed at which a calm, clear sea gives the nominal values
_FAINT = np.array([0.0, 0.0, 0.0, 0.06, 0.15, 0.04, 0.10])  # the gain at which half the readings go missing


class Conditions(NamedTuple):
    elapsed: Floats
    range: Floats
    speed: Floats
    sea_state: Floats
    turbidity: Floats


class Response(NamedTuple):
    log_gain: Floats
    spread: Floats
    missing: Floats  # the chance of each reading going missing


def response(conditions: Conditions, changes: Changes, noise: float) -> Response:
    # Single precision is ample for readings of four digits, and twice as fast.
    far, fast, sea, murk, current = np.array(
        [
            conditions.range / _NEAR,
            conditions.speed / _CRUISE,
            conditions.sea_state,
            conditions.turbidity,
            changes.current(conditions.elapsed),
        ],
        np.float32,
    )
    log_far, log_fast = np.log(far), np.log(fast)
    log_gain, spread = np.empty((2, len(READINGS), len(far)), np.float32)

    blur = far * (1 + sea / 3)
    log_gain[LENGTH], spread[LENGTH] = -0.02 * blur, 0.04 + 0.030 * blur
    log_gain[BEAM], spread[BEAM] = 0.03 * blur, 0.05 + 0.040 * blur
    log_gain[DRAFT], spread[DRAFT] = 0.02 * sea, 0.05 + 0.020 * blur + 0.02 * sea
    log_gain[PRESSURE], spread[PRESSURE] = 2 * log_fast - 2 * log_far, 0.10 + 0.03 * blur + 0.03 * sea
    log_gain[VORTEX] = log_fast - 0.5 * log_far - 0.3 * current
    spread[VORTEX] = 0.10 + 0.06 * far + 0.05 / fast + 0.15 * current
    log_gain[MAGNETIC], spread[MAGNETIC] = -3 * log_far, 0.08 + 0.07 * far * far
    log_gain[REFRACTION] = 0.3 * log_fast - 0.15 * murk * far
    spread[REFRACTION] = 0.12 + 0.03 * murk * far

    faintness = _FAINT.astype(np.float32)[:, None] * np.exp(np.minimum(-log_gain, 20))
    faintness[:PRESSURE] = blur / 16
    faintness *= faintness * faintness
    for j, gain in changes.gains.items():
        log_gain[j] += np.log(gain.at(conditions.elapsed))
    return Response(np.maximum(log_gain, -20), np.minimum(spread * noise, 3), faintness / (1 + faintness))


def read(truth: Floats, sensed: Response, rng: np.random.Generator) -> Floats:
    """Readings of vessels whose true values have the logarithms `truth`."""
    noise = rng.standard_normal(truth.shape, np.float32)
    readings: Floats = np.exp(truth + sensed.log_gain + sensed.spread * noise)
    readings[rng.random(truth.shape, np.float32) < sensed.missing] = np.nan
    return readings


def read_as_in_article(truth: Floats, rng: np.random.Generator) -> Floats:
    """Each reading is its true value times one of six factors, whatever the conditions."""
    return np.asarray(np.exp(truth) * rng.choice(ARTICLE_FACTORS, truth.shape, p=ARTICLE_ODDS))


def four_digits(values: Floats) -> Floats:
    """Rounded so that they print short, as an instrument's do, and read back as the same numbers."""
    digits = np.clip(3 - np.floor(np.log10(np.fmax(values, 1e-30))), 0, 22).astype(np.int8)
    scale = (10.0 ** np.arange(23)).take(digits)
    return np.asarray(np.rint(values * scale) / scale)
