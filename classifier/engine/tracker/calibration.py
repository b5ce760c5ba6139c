"""Finding a stream's scales from nothing: track its latest fixes from many first guesses, and keep the likeliest.

Learning as it goes only refines scales that are roughly right, so this is done often at a stream's start, and
again whenever the tracker has lost its hold.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..records import Records
from .scales import first_guess
from .state import ABSENT, Assignments, TrackerState

WINDOW = 1024  # fixes
_EARLY = (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)  # counts of detections
_LOST = 0.3  # the share of detections on confirmed tracks, below which the scales are in doubt
_MARGIN = 4.0  # of log-likelihood, by which a guess must beat the scales in use
_RHYTHM_KEPT = 0.9  # of its counts, from one window to the next
_SPEEDS_APART = 4.0
_ERRORS = (0.0005, 0.003, 0.015, 0.06)  # of the extent


def next_due(detections: int) -> int:
    return next((count for count in _EARLY if count > detections), (detections // WINDOW + 1) * WINDOW)


def calibrate(state: TrackerState, fixes: Records, associate: Callable[..., int]) -> None:
    totals, scales = state.totals[0], state.scales
    lost = totals["detections"] < WINDOW or totals["confirmed"] < _LOST * WINDOW
    totals["confirmed"] = 0
    if totals["detections"] >= WINDOW:
        state.cells.view(np.float64)[:] *= _RHYTHM_KEPT
    low, high = np.quantile([fixes["x"], fixes["y"], fixes["time"]], [0.1, 0.9], axis=1)
    width, height, duration = (high - low) / 0.8
    extent = np.hypot(width, height) / np.sqrt(2)
    if extent > 0:
        scales["extent"] = extent
    if not (lost and extent > 0 and duration > 0):
        return
    fixes = fixes.copy()
    fixes["row"] = 0
    trial, results = TrackerState.empty(scales.copy(), len(fixes) + 1), Assignments.empty(1, len(fixes))
    no_readings, reached = np.zeros((len(fixes), 0)), np.minimum(fixes["time"], np.roll(fixes["time"], 1))

    def likelihood(guess: Records) -> float:
        trial.totals[:], trial.cells[:], trial.scales[:] = 0, 0, guess
        associate(trial, fixes, reached, no_readings, results)
        return float(trial.totals["log_likelihood"][0])

    best = likelihood(scales) + _MARGIN
    for guess in _guesses(fixes, extent, duration):
        if (found := likelihood(guess)) > best:
            best, scales[:], state.cells[:] = found, trial.scales, trial.cells


def _guesses(fixes: Records, extent: float, duration: float) -> Iterator[Records]:
    """From vessels that hardly move in the whole time, to those that cross in a few detections."""
    given = fixes["error"][fixes["error"] != ABSENT]
    errors = [max(np.median(given), _ERRORS[0] * extent)] if len(given) == len(fixes) else np.multiply(_ERRORS, extent)
    for crossings in _SPEEDS_APART ** np.arange(-3, np.log(len(fixes)) / np.log(_SPEEDS_APART)):
        for error in errors:
            yield first_guess(crossings * extent / duration, error, extent)
