import io
from itertools import pairwise

import numpy as np
import pytest
from other_traffic import TimedTracker

from keelwatch.broker.events import Block
from keelwatch.classifier.engine.health import Health
from keelwatch.classifier.storage import archive
from keelwatch.simulator import bundled_scenarios, load_scenario, simulate


def later_changes(blocks, conditions=None):
    """Each node's changes after its first, which is always `sound`."""
    health, found = Health() if conditions is None else Health(conditions), {}
    for change in (change for block in blocks for change in health.watch(block)):
        found.setdefault(change.node, []).append(change)
    assert {changes[0].state for changes in found.values()} == {"sound"}
    assert health.states() == {node: changes[-1]._replace(row=0) for node, changes in found.items()}
    return {node: changes[1:] for node, changes in found.items() if changes[1:]}


def stream(name, *changes):
    scenario = load_scenario(name, changes)
    tracker = TimedTracker() if scenario.sensors.anonymous else None
    return (tracker.assign(block).block if tracker else block for block in simulate(scenario))


def devices(seed=0, rows=20_000):
    """Five unlike devices with no contacts, at unlike rates and idle at night, with readings of awkward kinds."""
    random = np.random.default_rng(seed)
    block = Block.blank(rows, ("load", "decibels", "temperature", "door", "bursts", "firmware", "level"))
    node = random.choice(5, rows, p=[0.5, 0.25, 0.15, 0.08, 0.02])
    block.node = np.array(list("abcde"), object)[node]
    block.time = 1.7e12 + 1000 * (np.cumsum(random.exponential(10, rows)) + 40_000 * (np.arange(rows) // 4000))
    load, day = random.lognormal(0, 0.5, rows), np.sin(np.arange(rows) / 640)
    readings = [
        load,
        -60 + 8 * node + 10 * np.log(load) + random.normal(0, 1, rows),
        np.round(20 + node + 3 * day + random.normal(0, 0.1, rows), 1),
        random.random(rows) < 0.15,
        random.standard_cauchy(rows),
        node % 2 + 1,
        100 * 1.5**node * random.lognormal(0, 0.1, rows),
    ]
    block.values = np.column_stack(readings).astype(float)
    return block


@pytest.mark.parametrize("name", [name for name in bundled_scenarios() if name != "outage"])
def test_sound_nodes_are_left_alone_through_storms_drift_and_clutter(name):
    assert later_changes(stream(name)) == {}


def test_each_of_outages_five_faults_is_named_with_when_it_began_and_ended():
    found, faults = later_changes(stream("outage")), load_scenario("outage").faults
    assert found.keys() == {fault.node for fault in faults}
    for fault in faults:
        expected = [(fault.kind.replace("dead", "silent"), fault.at), ("sound", fault.until)][: 1 + (fault.until < 1e9)]
        assert [(c.state, c.since) for c in found[fault.node]] == [(s, pytest.approx(t, abs=400)) for s, t in expected]


@pytest.mark.parametrize(("gain", "at"), [(1.3, 15_000), (0.03, 15_000), (1.5, 0)])
def test_a_bias_in_one_reading_is_named_and_its_neighbours_are_not(gain, at):
    fault = f'fault=[{{ node = "n3", kind = "biased", at = {at}, until = 25_000, gain = {{ beam = {gain} }} }}]'
    ((node, (began, ended)),) = later_changes(stream("harbour", fault, "duration=35_000")).items()
    assert (node, began.state, began.reading, ended.state) == ("n3", "biased", "beam", "sound")
    assert began.since == pytest.approx(at, abs=500)


@pytest.mark.parametrize("seed", range(4))
def test_a_strangers_sound_devices_are_left_alone(seed):
    assert later_changes([devices(seed)], ["load"]) == {}


@pytest.mark.parametrize(
    ("state", "reading"), [("silent", None), ("stuck", "decibels"), ("spiking", "level"), ("biased", "decibels")]
)
def test_a_strangers_faulty_device_is_found(state, reading):
    block = devices()
    rows = np.flatnonzero((block.node == "c") & (np.arange(len(block)) > 9000))
    began = block.seconds[rows[0]]
    if state == "silent":
        block = block.take(np.delete(np.arange(len(block)), rows))
    else:
        values = block.column(reading)[rows]
        spiked = np.where(np.arange(len(rows)) % 5, values, 50 * values)
        block.column(reading)[rows] = {"stuck": values[0], "spiking": spiked, "biased": values + 5}[state]
    ((node, (change,)),) = later_changes([block], ["load"]).items()
    assert (node, change.state, change.reading, change.since) == ("c", state, reading, pytest.approx(began, abs=3000))


def test_detections_with_no_node_are_passed_over_and_those_with_no_time_have_no_since():
    block = devices(rows=10)
    block.node[:], block.time[:] = None, np.nan
    assert Health().watch(block) == []
    block.node[4] = "a"
    assert Health().watch(block) == [(4, "a", "sound", None, None)]


def test_cuts_and_restarts_change_nothing():
    faults = [
        f'{{ node = "n{n}", kind = "{kind}", at = 4000 }}'
        for n, kind in enumerate(("dead", "stuck", "spiking", "biased"), 1)
    ]
    block = next(stream("harbour", f"fault=[{', '.join(faults)}]"))
    block.values[:700, 1], block.node[::50] = np.nan, None
    whole, health, changes = Health(), Health(), []
    expected = whole.watch(block)
    for start, stop in pairwise(
        [*range(20), *np.sort(np.random.default_rng(0).integers(20, len(block), 30)), len(block)]
    ):
        changes += [change._replace(row=change.row + start) for change in health.watch(block.cut(start, stop))]
        archive.write(file := io.BytesIO(), health.export())
        health = Health.restore(archive.read(io.BytesIO(file.getvalue())))
    assert changes == expected
    assert len({change.state for change in changes}) == 5
    np.testing.assert_equal(health.export(), whole.export())
