import json
import zlib
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from msgspec.structs import replace
from rig import ROOT
from streams import columns, text

from keelwatch.broker.events import DETECTION, LABEL, READINGS
from keelwatch.errors import InputError
from keelwatch.simulator import bundled_scenarios, load_scenario, simulate, traffic
from keelwatch.simulator.sections import Change, Fault, ScriptedPass
from keelwatch.simulator.sensors import ARTICLE_FACTORS, ARTICLE_ODDS

HARBOUR = replace(load_scenario("harbour"), duration=40_000)
RELEASED = json.loads((ROOT / "tests/data/streams-0.1.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_scenario_keeps_its_stream(name):
    """The figures are those of release 0.1. A reading's last digit may be one off."""
    table, expected = columns(load_scenario(ROOT / name if "/" in name else name)), RELEASED[name]
    exact = [table[key].tolist() for key in ("kind", "elapsed", "contact", "node", "label")]
    assert zlib.crc32(json.dumps(exact).encode()) == expected["events"]
    assert np.nansum(np.log(table["values"] + 1), axis=0) == pytest.approx(expected["sums"], abs=0.05)
    last = table["values"][table["kind"] == DETECTION][-1]
    assert last == pytest.approx(np.array(expected["last"], float), rel=1.1e-3, nan_ok=True)


def test_a_seed_gives_one_stream_wherever_it_is_ended():
    whole = text(simulate(HARBOUR, 5, 20_000))
    assert whole.startswith(text(simulate(HARBOUR, 5, 13_001)))
    assert text(simulate(HARBOUR, 6, 20_000)) != whole


@pytest.mark.parametrize("name", ["storm", "open-water"])
def test_making_a_stream_in_smaller_blocks_changes_nothing_but_the_sensors_noise(name, monkeypatch):
    silent = [f"readings.{each}.{part}=0" for each in load_scenario(name).fitted() for part in ("spread", "missing")]
    scenario = load_scenario(name, [*silent, "duration=35_000"])
    usual = list(simulate(scenario))
    monkeypatch.setattr(traffic, "_LOOKS_PER_PERIOD", 170)
    smaller = list(simulate(scenario))
    assert len(smaller) > 30 * len(usual)
    assert text(smaller) == text(usual)


@pytest.mark.parametrize("name", bundled_scenarios())
def test_events_are_numbered_in_time_order_and_labels_follow_their_pass(name):
    changes = ["link.delay=0", "sensors.clutter=0", *["labels.missing=0.5"] * (name == "few-labels")]
    table = columns(load_scenario(name, changes), detections=30_000, reveal=True)
    asked = table["kind"] == DETECTION
    assert asked.sum() == 30_000
    assert (table["seq"] == np.arange(len(asked))).all()
    assert (np.diff(table["time"]) >= 0).all()
    assert set(table["label"][asked]) == {None}
    last_look = dict(zip(table["contact"][asked], table["seq"][asked], strict=True))
    labels = list(zip(table["contact"][~asked], table["seq"][~asked], strict=True))
    assert len(dict(labels)) == len(labels) > 100
    assert all(last_look.get(contact, -1) < seq for contact, seq in labels)


def test_ranges_are_those_of_the_true_tracks():
    table, places = (
        columns(HARBOUR, detections=2000),
        dict(zip(HARBOUR.site().names, HARBOUR.site().places, strict=True)),
    )
    for row in np.flatnonzero(table["kind"] == DETECTION):
        track = table["truth"][table["contact"][row]]
        under_way = table["elapsed"][row] - track["elapsed"]
        place = np.array([track["x"] + track["vx"] * under_way, track["y"] + track["vy"] * under_way])
        distance = np.hypot(np.hypot(*(place - places[table["node"][row]])), 60)
        assert table["values"][row, 7] == pytest.approx(distance, abs=0.1)
        assert distance <= HARBOUR.array.range


def test_labels_are_late_missing_and_wrong_as_the_scenario_says():
    table = columns(load_scenario("late-labels"))
    rows = np.flatnonzero(table["kind"] == LABEL)
    truths = [table["truth"][contact] for contact in table["contact"][rows]]
    assert len(rows) / len(table["truth"]) == pytest.approx(0.67, abs=0.03)
    assert np.mean(table["label"][rows] != [truth["class"] for truth in truths]) == pytest.approx(0.05, abs=0.015)
    assert np.mean(table["elapsed"][rows] - [truth["until"] for truth in truths]) == pytest.approx(1800, rel=0.07)


def test_classes_come_in_their_shares_and_not_before_they_appear():
    counts = Counter(truth["class"] for truth in columns(load_scenario("rush-hour"))["truth"].values())
    assert counts["Yuan"] / counts.total() == pytest.approx(0.5, abs=0.03)
    assert counts["Orca"] / counts.total() == pytest.approx(0.03, abs=0.012)
    scenario = load_scenario("newcomer")
    starts = [truth["elapsed"] for truth in columns(scenario)["truth"].values() if truth["class"] == "Manta"]
    assert 0 <= min(starts) - scenario.classes["Manta"].appears < 3000


def test_article_readings_are_nominal_values_times_its_six_factors():
    scenario = load_scenario("article")
    table = columns(scenario)
    rows = np.flatnonzero(table["kind"] == DETECTION)
    nominal = [
        [*scenario.classes[table["truth"][contact]["class"]].nominal.values()] for contact in table["contact"][rows]
    ]
    matches = np.isclose((table["values"][rows, :7] / nominal)[..., None], ARTICLE_FACTORS, rtol=1e-3)
    assert matches.any(axis=2).all()
    assert matches.mean(axis=(0, 1)) == pytest.approx(ARTICLE_ODDS, abs=0.01)


def test_a_change_scales_its_readings_from_its_time_and_nothing_else():
    plain = columns(HARBOUR)
    changed = columns(replace(HARBOUR, changes=[Change(at=10_000, over=20_000, gain={"pressure": 3})]))
    ratio, j = changed["values"] / plain["values"], READINGS.index("pressure")
    seen = ~np.isnan(ratio[:, j])
    assert ratio[seen, j] == pytest.approx(np.interp(plain["elapsed"][seen], [10_000, 30_000], [1, 3]), rel=2e-3)
    np.testing.assert_array_equal(np.delete(changed["values"], j, 1), np.delete(plain["values"], j, 1))


def test_nodes_die_stick_and_spike_only_while_their_faults_last():
    kinds = {"n2": "dead", "n3": "stuck", "n6": "spiking"}
    faults = [Fault(node=node, kind=kind, at=10_000, until=30_000) for node, kind in kinds.items()]
    table = columns(replace(HARBOUR, faults=faults))
    during, length = (table["elapsed"] >= 10_000) & (table["elapsed"] < 30_000), table["values"][:, 0]
    assert not (table["node"][during] == "n2").any()
    assert (table["node"][table["elapsed"] > 30_000] == "n2").any()
    assert len(np.unique(length[during & (table["node"] == "n3")])) == 1
    assert np.mean(length[during & (table["node"] == "n6")] > 500) == pytest.approx(0.25, abs=0.04)
    assert np.nanmax(length[~during]) < 500


def test_a_scripted_pass_goes_where_it_is_told():
    nobody = {name: replace(vessel, share=0) for name, vessel in HARBOUR.classes.items()}
    crossing = ScriptedPass(at=500, vessel_class="Xia", speed=4, heading=0, offset=200)
    scenario = replace(HARBOUR, classes=nobody, passes=[crossing])
    table = columns(scenario, detections=10**6)
    (track,) = table["truth"].values()
    assert (track["class"], track["elapsed"], track["x"], track["vx"], track["vy"]) == ("Xia", 500, 200, 0, 4)
    assert set(table["values"][table["kind"] == DETECTION, 8]) == {4}


def test_a_scenario_that_can_give_no_detections_is_not_waited_for():
    dead = [Fault(node=node, kind="dead") for node in HARBOUR.site().names]
    with pytest.raises(InputError, match="stopped giving detections"):
        list(simulate(replace(HARBOUR, faults=dead), detections=1))


def test_blocks_stay_small_however_long_the_stream():
    assert max(map(len, islice(simulate(HARBOUR, detections=10**12), 60))) < 40_000
