"""`conditional` learns from every pass, so that a handful of labels will do."""

import functools
import itertools
from dataclasses import replace

import instruments
import numpy as np
import pytest
from instruments import in_two, last_verdicts, with_few_labels
from rig import DATA

from keelwatch.broker.events import DETECTION, LABEL, Block
from keelwatch.classifier import Engine, load_model, make_model
from keelwatch.classifier.engine import MOST_ROWS
from keelwatch.classifier.engine.announcer import AlertRule
from keelwatch.simulator import load_scenario, simulate


@functools.cache
def scenario(name, seed, *changes):
    return instruments.whole(simulate(load_scenario(name, changes), seed))


def fed(*blocks, **settings):
    engine = Engine(make_model("conditional"), **settings)
    return engine, [engine.process(piece) for block in blocks for piece in block.pieces(MOST_ROWS)]


def label(contact, name, replaces=False):
    block = replace(Block.blank(1), replaces=np.array([replaces]))
    block.kind[0], block.contact[0], block.label[0] = LABEL, contact, name
    return block


def unlabelled(block):
    return block.take(np.flatnonzero(block.kind == DETECTION))


def closings(outcomes):
    return {news.contact: news for outcome in outcomes for news in outcome.news if news.state == "closed"}


def test_two_labels_a_class_are_enough():
    early, late = in_two(scenario("harbour", 100)[0], 800)
    truth, said, stated = last_verdicts(fed(with_few_labels(early, 2))[0].model, late)
    assert np.mean(truth == said) > 0.94
    assert stated.mean() == pytest.approx(np.mean(truth == said), abs=0.03)


def test_a_look_alike_that_nobody_labelled_is_unknown():
    early, late = in_two(scenario("harbour", 100)[0], 800)
    truth, said, _ = last_verdicts(fed(with_few_labels(early, 5, never=["Marlin"]))[0].model, late)
    assert np.mean(said[truth == "Marlin"] == "unknown") > 0.85
    assert np.mean((truth == said)[truth != "Marlin"]) > 0.93


@pytest.mark.parametrize("name", ["fouling", "recalibration", "outage"])
def test_it_follows_drift_and_faults_with_no_more_labels(name):
    block, truth = scenario(name, 100)
    early, late = in_two(block, 250)
    said = closings(fed(with_few_labels(early, 3), unlabelled(late))[1])
    assert np.mean([news.label == truth[contact] for contact, news in list(said.items())[-400:]]) > 0.92


def test_wrong_labels_leave_alerts_on_and_those_are_right_when_they_are_raised():
    block, truth = scenario("few-labels", 100)
    _, outcomes = fed(block, alerts=tuple(AlertRule(name, 0.95) for name in set(truth.values())))
    later = set(block.contact[block.elapsed > 86_400]) - set(block.contact[block.elapsed <= 86_400])
    first = {alert.contact: alert.label for outcome in outcomes[::-1] for alert in outcome.alerts[::-1]}
    right = [truth[contact] == first[contact] for contact in later & first.keys()]
    assert len(right) > 0.75 * len(later)
    assert np.mean(right) > 0.95


def test_it_is_close_to_the_bayes_classifier_over_instruments_troubles():
    gaps = []
    for trouble, seed in itertools.product(["faint", "fading", "carried", "heavy tails"], range(100, 103)):
        stream = instruments.stream(trouble, seed)
        early, late = in_two(stream.block, 800)
        Engine(model := make_model("conditional")).train([early])
        truth, said, _ = last_verdicts(model, late)
        gaps.append(np.mean(stream.bayes[800:] == stream.truth[800:]) - np.mean(truth == said))
    assert np.mean(gaps) < 0.015


def test_a_group_lasts_and_one_label_names_it_and_a_second_overrules_that():
    block, truth = scenario("newcomer", 100)
    engine, outcomes = fed(block.take(np.flatnonzero((block.label != "Manta") & (block.elapsed < 110_000))))
    strangers = [news for contact, news in closings(outcomes).items() if truth[contact] == "Manta"][-100:]
    groups = [news.group for news in strangers]
    assert groups[-1].startswith("group-")
    assert groups.count(groups[-1]) > 95

    late = in_two(block, np.count_nonzero((block.kind == LABEL) & (block.elapsed < 110_000)))[1]
    for news, name in zip(strangers[-2:], ["Xia", "Manta"], strict=True):
        engine.process(label(news.contact, name))
        actual, said, _ = last_verdicts(engine.model, late)
        assert np.mean(said[actual == "Manta"] == name) > 0.9


def test_clutter_forms_no_group():
    engine, outcomes = fed(scenario("harbour", 100, "sensors.clutter=0.1", "duration=60000")[0])
    groups = np.concatenate([one.answers.groups[np.equal(one.verdicts.contact, None)] for one in outcomes])
    assert len(groups) > 3000
    assert not groups[-2000:].any()
    assert engine.model.state.memory.sizes[0] < 1100


def test_ten_labels_that_are_worth_giving_are_enough():
    right = []
    for block, truth in (scenario("harbour", seed) for seed in range(100, 104)):
        early, late = in_two(block, 300)
        engine, _ = fed(unlabelled(early))
        for _ in range(10):
            waiting = list(engine.contacts.waiting)
            name = waiting[np.argmax(engine.worth_labelling(waiting))].name
            engine.process(label(name, truth[name]))
        actual, said, _ = last_verdicts(engine.model, late)
        right.append(np.mean(actual == said))
    assert np.mean(right) > 0.94


def test_a_replaced_label_leaves_no_trace():
    block, truth = scenario("harbour", 100)
    (early, rest), answers = in_two(block, 300), []
    between, late = in_two(rest, 200)
    name = next(contact for contact in early.contact[::-1] if truth[contact] == "Yuan")
    few = with_few_labels(early.take(np.flatnonzero((early.contact != name) | (early.kind != LABEL))), 1)
    for first in ("Orca", "Typo", "Yuan"):
        events = (
            few,
            label(name, first),
            unlabelled(between),
            label(name, "Yuan", True),
            unlabelled(in_two(late, 50)[0]),
        )
        answers.append(fed(*events)[1][-1].verdicts)
    one, other, never_wrong = (verdicts.contact_probability for verdicts in answers)
    assert one == pytest.approx(other, abs=1e-9)
    assert np.abs(one - never_wrong).mean() < 0.005  # its last fit was a little earlier


def test_training_uses_unlabelled_passes_and_a_frozen_engine_learns_nothing():
    early, late = in_two(scenario("harbour", 100)[0], 800)
    first, second = in_two(early, 700)
    model = make_model("conditional")
    for block in (unlabelled(first), with_few_labels(second, 1)):
        Engine(model).train([block])
    before = {name: array.tobytes() for name, array in model.export()["arrays"].items()}
    truth, said, _ = last_verdicts(model, late)
    assert np.mean(truth == said) > 0.94
    assert {name: array.tobytes() for name, array in model.export()["arrays"].items()} == before


def test_a_model_of_release_0_2_is_no_less_accurate():
    engine = Engine(load_model(DATA / "formats/2/harbour.npz"), frozen=True)
    for block in simulate(load_scenario("harbour"), 12, 8000):
        engine.process(block)
    assert engine.scores()["contact_accuracy"] >= 0.9456  # as under 0.2
