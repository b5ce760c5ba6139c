import io
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from other_traffic import TimedTracker, association_errors, traffic

from keelwatch.broker.events import FIX, LABEL, Block
from keelwatch.classifier.engine.tracker import Tracker
from keelwatch.classifier.engine.tracker.tracks import MOST_TRACKS
from keelwatch.classifier.storage import archive


def errors(block, vessels):
    return association_errors(vessels.tolist(), TimedTracker().assign(block).block.contact)


def fixes(*rows):
    """Detections from rows of time, x and y, each good to 3 m."""
    block = Block.blank(len(rows), FIX)
    block.elapsed, block.values[:, :2], block.values[:, 2] = np.array(rows, float)[:, 0], np.array(rows)[:, 1:], 3
    return block


def sightings(*rows):
    block = fixes(*rows)
    block.kind[:], block.label[:] = LABEL, "Orca"
    return block


def two_lanes(looks=30):
    """One vessel going east along y = 0, and one going west along y = 400."""
    return fixes(*(row for t in range(0, 10 * looks, 10) for row in ((t, 5 * t, 0), (t, 1500 - 5 * t, 400))))


@pytest.mark.parametrize(("seconds", "metres"), [(10, 1), (10_000, 1), (1 / 360, 1), (10, 0.001), (0.01, 100)])
@pytest.mark.parametrize("error_given", [True, False])
def test_vessels_are_followed_in_any_units_with_or_without_a_fix_error(seconds, metres, error_given):
    block, vessels = traffic(1)
    block.elapsed = block.elapsed * seconds + 1.7e9
    block.values *= (metres, metres, metres if error_given else np.nan)
    assert errors(block, vessels) < 0.04


@pytest.mark.parametrize(
    "kind",
    [{"scans": True}, {"step": 2, "looks": 300, "vessels": 20, "turning": 0.03}, {"error": 0}, {"clutter": 1}],
    ids=["scans", "high rate", "exact fixes", "half clutter"],
)
def test_other_rates_and_errors_are_learned(kind):
    assert errors(*traffic(2, **kind)) < 0.05


def test_readings_tell_vessels_apart_and_shared_or_repeated_ones_do_no_harm():
    block, vessels = traffic(3, vessels=200, at_once=30, error=25, readings=4)
    with_readings = errors(block, vessels)
    assert with_readings < errors(replace(block, features=FIX, values=block.values[:, :3]), vessels) / 1.5
    weather = np.column_stack([np.sin(block.elapsed / 50), block.elapsed, np.ones(len(block))])
    values = np.hstack([block.values, weather, block.values[:, 3:] * 1e9, block.values[:, 3:]])
    features = (*FIX, *(f"r{j}" for j in range(values.shape[1] - 3)))
    assert errors(replace(block, features=features, values=values), vessels) < with_readings + 0.02


def test_clutter_is_seldom_confirmed_and_vessels_soon_are():
    block, vessels = traffic(4, clutter=0.3)
    confirmed = TimedTracker().assign(block).confirmed
    assert confirmed[vessels < 0].mean() < 0.05
    assert confirmed[vessels >= 0].mean() > 0.85


def test_late_fixes_join_their_tracks():
    block, vessels = traffic(5)
    order = np.argsort(block.elapsed + np.random.default_rng(0).exponential(1.5, len(block)))
    assert errors(replace(block, elapsed=block.elapsed[order], values=block.values[order]), vessels[order]) < 0.05


def test_the_estimate_is_as_good_as_its_covariance_says():
    random, times = np.random.default_rng(6), np.arange(2000.0)
    place = 600 * np.exp(1j * times / 120)
    found = TimedTracker().assign(fixes(*zip(times, *random.normal([place.real, place.imag], 3), strict=True)))
    x, y, vx, vy, xx, _, _ = found.motion[100:].T
    miss = np.abs(x + 1j * y - place[100:]) ** 2 / 2
    assert miss.mean() < 3**2 / 2
    assert 0.5 < (miss / xx).mean() < 1.5
    assert np.hypot(vx, vy).mean() == pytest.approx(5, rel=0.05)


def test_a_sighting_finds_its_track_long_after_it_ended_or_finds_none():
    tracker = TimedTracker()
    east, west = tracker.assign(two_lanes()).block.contact[:2]
    later = tracker.assign(fixes((9000, 500, 0), (9010, 550, 0), (9020, 600, 0)))
    assert sorted(later.ended) == [(1, east, True), (1, west, True)]
    newcomer = later.block.contact[0]
    assert newcomer not in (east, west)
    seen = sightings((104, 525, 4), (104, 980, 400), (9005, 525, 0), (104, 525, 200), (5000, 525, 0))
    assert tracker.assign(seen).block.contact.tolist() == [east, west, newcomer, None, None]


def test_no_sighting_is_given_to_a_name_that_ended_unconfirmed():
    tracker, (block, _) = TimedTracker(), traffic(10, turning=0.4, clutter=0.3)
    dropped = {ending.name for ending in tracker.assign(block).ended if not ending.confirmed}
    block.kind[:] = LABEL
    sighted = set(tracker.assign(block).block.contact)
    assert len(dropped) > 100 and len(sighted) > 50
    assert not sighted & dropped


def test_the_sources_names_and_the_fix_are_hidden_and_its_block_is_left_alone():
    block = two_lanes()
    block.contact[:], block.values[6, 0], block.kind[-1] = "given", np.nan, LABEL
    found = TimedTracker().assign(block).block
    assert np.isnan(found.values[:-1]).all()
    assert found.contact[4:9].tolist() == ["t1", "t2", None, "t2", "t1"]
    assert set(block.contact) == {found.contact[-1]} == {"given"}


def test_one_wild_row_harms_no_track():
    block = two_lanes(60)
    block.elapsed[40], block.values[50, 0], block.values[60, 2], block.elapsed[70] = 1e15, 1e30, np.inf, np.nan
    assert set(TimedTracker().assign(block).block.contact[80:]) == {"t1", "t2"}


def test_rows_with_no_time_are_taken_as_evenly_spaced():
    block = two_lanes()
    block.elapsed[:] = np.nan
    assert len(set(TimedTracker().assign(block).block.contact[20:])) == 2


def test_a_stream_that_changes_its_units_is_picked_up_again():
    tracker, (block, vessels) = TimedTracker(), traffic(7, vessels=120)
    tracker.assign(traffic(8)[0])
    block.elapsed = 1e4 + block.elapsed * 1e5
    assert association_errors(vessels[2500:].tolist(), tracker.assign(block).block.contact[2500:]) < 0.06


def test_cuts_and_restarts_change_nothing():
    block, _ = traffic(9, vessels=70, readings=3)
    block.values[:700, 3] = np.nan  # a reading that starts late
    block.kind[::40], block.label[::40] = LABEL, "Orca"
    whole, tracker, parts, endings = TimedTracker(), TimedTracker(), [], []
    expected = whole.assign(block)
    cuts = [0, *range(1, 30), *np.sort(np.random.default_rng(0).integers(30, len(block), 40)).tolist(), len(block)]
    for start, stop in pairwise(cuts):
        parts.append(tracker.assign(block.cut(start, stop)))
        endings += [ending._replace(row=ending.row + start) for ending in parts[-1].ended]
        archive.write(file := io.BytesIO(), tracker.tracker.export())
        tracker.tracker = Tracker.restore(archive.read(io.BytesIO(file.getvalue())))
    assert endings == expected.ended != []
    np.testing.assert_array_equal(np.concatenate([part.block.contact for part in parts]), expected.block.contact)
    np.testing.assert_array_equal(np.concatenate([part.motion for part in parts]), expected.motion)
    np.testing.assert_equal(tracker.tracker.export(), whole.tracker.export())


def test_tracks_past_the_limit_end_the_stalest():
    block, tracker = Block.blank(MOST_TRACKS + 50, FIX), TimedTracker()
    block.elapsed[:], block.values[:, 2] = 0, 0
    block.values[:, 0], block.values[:, 1] = np.divmod(np.random.default_rng(0).permutation(len(block)), 64)
    assert [ending.name for ending in tracker.assign(block).ended] == [f"t{n}" for n in range(1, 51)]
    assert len(tracker.tracker.export()["tracks"]) == MOST_TRACKS
