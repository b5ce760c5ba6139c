"""The kernel: each detection in turn joins its likeliest track, or starts one.

weight of a track   = its odds by the stream's rhythm * the density of the fix * the odds of the readings
weight of a new one = 1 / area
"""

import math

from ....broker.events import Floats
from ...kernels.compiled import inlined, outlined
from ..records import Record, Records
from . import readings, rhythm, tracks
from .motion import STRAY, Measurement, forecast, load
from .scales import area, farness, fix_variance, learn_from_fix, patience, usual_gap
from .sightings import MOST_POINTS, leave_point, sighted_track
from .state import NODES_REMEMBERED, Assignments, TrackerState

_FAVOUR = 2.0  # for confirmed tracks: a stray fix harms one less than a rival track on its vessel does
_GATE = 6.0  # deviations of a vessel that may have turned: a track further off is not weighed


def associate(state: TrackerState, fixes: Records, reached: Floats, values: Floats, results: Assignments) -> int:
    """Returns how many fixes it took, which is fewer than all if the state needs more room.

    `reached` is how far time has surely got at each, so that one wild time ends no track.
    """
    totals = state.totals[0]
    for i in range(len(fixes)):
        if totals.tracks == len(state.tracks) < tracks.MOST_TRACKS or totals.points == len(state.points) < MOST_POINTS:
            return i
        fix = fixes[i]
        if math.isnan(fix.time):
            fix.time = totals.time if totals.timed else totals.detections
        elif not fix.is_sighting:
            totals.timed = 1
        if fix.is_sighting:
            results.number[fix.row] = results.number[fix.row] or sighted_track(state, fix)
        else:
            tracks.end_silent(state, reached[i] if totals.timed else totals.time, fix.row, results)
            totals.time = fix.time
            _report(_place(state, fix, values[i], results), fix.row, results)
    return len(fixes)


@outlined
def _place(state: TrackerState, fix: Record, values: Floats, results: Assignments) -> Record:
    totals = state.totals[0]
    readings.take_in(state, values, farness(state.scales[0], fix))
    k, belongs = _choose(state, fix, values)
    totals.detections += 1
    learn_from_fix(state.scales[0], fix)
    if k < 0:
        k = tracks.start(state, fix, results)
    else:
        rival = totals.detections % totals.tracks
        if rival != k and state.tracks[k].confirmed and state.tracks[rival].confirmed:
            readings.compare(state, state.tracks[k], state.tracks[rival], values)
        tracks.extend(state, k, fix, belongs)
    readings.add_to_level(state, state.tracks[k], values)
    track, slot = state.tracks[tracks.confirm_if_due(state, k, fix, results)], fix.node % NODES_REMEMBERED
    track.nodes[slot], track.node_times[slot], track.updated = fix.node, fix.time, totals.detections
    totals.confirmed += track.confirmed
    leave_point(state, track)
    return track


@inlined
def _choose(state: TrackerState, fix: Record, values: Floats) -> tuple[int, float]:
    """The likeliest track's index and the chance that the fix is its own; or -1, for a new track."""
    totals, scales = state.totals[0], state.scales[0]
    variance, gap, usual, new = fix_variance(scales, fix), usual_gap(scales), patience(scales), 1 / area(scales)
    chosen, best, best_claim, total, all_odds = -1, new, new, new, 1.0
    for k in range(totals.tracks):
        track, candidate = state.tracks[k], state.candidates[k]
        place = Measurement(fix.time - track.time, fix.x, fix.y, variance)
        candidate.cell = rhythm.cell_if_just_seen(rhythm.cell_of(track, place.ahead, usual), track, fix, gap)
        odds, candidate.weight = rhythm.odds(state.cells, candidate.cell), 0.0
        all_odds += odds
        if odds and _is_near(track, place, scales):
            stray_odds = rhythm.odds(state.cells, rhythm.cell_of(track, fix.time - track.time_before, usual))
            weight = _weigh(track, place, scales, odds, stray_odds, candidate.weights)
            factor = math.exp(readings.evidence(state, track, values))
            candidate.weight = (weight - candidate.weights[STRAY]) * factor
            total += weight * factor
            claim = weight * factor * (_FAVOUR if track.confirmed else 1.0)
            if claim > best_claim:
                chosen, best, best_claim = k, weight * factor, claim
    for candidate in state.candidates[: totals.tracks]:
        if candidate.cell != rhythm.NO_CELL:
            state.cells[candidate.cell].detections += candidate.weight / total
            state.cells[candidate.cell].chances += 1 / all_odds
    totals.log_likelihood += math.log(total / all_odds)
    return chosen, best / total


@inlined
def _is_near(track: Record, fix: Measurement, scales: Record) -> bool:
    e, ahead = load(track.estimate), fix.ahead
    variance = e.pp + fix.variance + ahead**2 * (e.vv + scales.speed**2 + (e.vx**2 + e.vy**2) / 6)
    return bool((fix.x - e.x - e.vx * ahead) ** 2 + (fix.y - e.y - e.vy * ahead) ** 2 < _GATE**2 * variance)


@inlined
def _weigh(track: Record, fix: Measurement, scales: Record, odds: float, stray_odds: float, weights: Floats) -> float:
    """If the track's latest fix was another's, it has been silent for longer, and that fix's node may yet see it."""
    total = 0.0
    for outcome in range(len(weights)):
        seen = forecast(load(track.outcomes[outcome]), fix, scales)
        weights[outcome] = track.chances[outcome] * (seen.steady_density + seen.turned_density)
        weights[outcome] *= stray_odds if outcome == STRAY else odds
        total += weights[outcome]
    return total


@inlined
def _report(track: Record, row: int, results: Assignments) -> None:
    results.number[row], results.confirmed[row], e = track.number, track.confirmed, load(track.estimate)
    for column, value in enumerate((e.x, e.y, e.vx, e.vy, e.pp, 0.0, e.pp)):
        results.motion[row, column] = value
