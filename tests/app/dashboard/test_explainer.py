"""What a classifier says of its contacts when it is asked."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from keelwatch.app.services import explainer
from keelwatch.broker.events import Block
from keelwatch.broker.wire.explanations import read_explanation
from keelwatch.classifier import make_model
from keelwatch.classifier.engine import Engine
from keelwatch.simulator import load_scenario, simulate


class Asked:
    def __init__(self, model="naive-bayes"):
        model = make_model(model)
        self.state = SimpleNamespace(model=model, engine=Engine(model))
        self.explainer, self.outcomes = explainer.Explainer(self.state), []

    def hear(self, blocks, asking=False):
        for block in blocks:
            self.outcomes.append(self.state.engine.process(block))
            self.explainer.see(self.outcomes[-1])
            for key in self.ask().head.latest[::4] if asking else ():
                self.ask(about=key)
        return self

    def ask(self, **question):
        return read_explanation(self.explainer.answer(json.dumps(question).encode()))

    def pooled(self, name):
        """Each look's highest probability, as the verdicts gave it."""
        rows = (one.answers.pooled[one.verdicts.contact == name] for one in self.outcomes)
        return np.concatenate([some.max(axis=1, initial=0) for some in rows])


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(explainer, "_BURST_SECONDS", 1e9)


def blocks(scenario="harbour", detections=3_000):
    return [piece for block in simulate(load_scenario(scenario), 1, detections, "s") for piece in block.pieces(97)]


@pytest.mark.parametrize("model", ["naive-bayes", "conditional"])
def test_asking_changes_no_result(model):
    asked, left_alone = Asked(model).hear(blocks(), asking=True), Asked(model).hear(blocks())
    for one, other in zip(asked.outcomes, left_alone.outcomes, strict=True):
        np.testing.assert_array_equal(one.answers.pooled, other.answers.pooled)
    tables = asked.ask(about=asked.ask().head.latest[0]).tables
    assert len(tables["expected"]["length"]) == 5
    assert bool(tables["evidence"]) == (model == "conditional") != bool(tables["sd"])


def test_a_contact_has_the_probabilities_of_its_verdicts_before_its_label_and_after():
    asked = Asked().hear(blocks())
    contacts = asked.state.engine.contacts
    for contact in (next(reversed(contacts.waiting)), next(reversed(contacts.labelled))):
        about = asked.ask(about=json.dumps(["s", contact.name, contact.first]))
        [facts] = about.contacts.values()
        assert (facts.name, facts.label) == (contact.name, contact.label)
        highest = np.max(list(about.tables["probability"].values()), axis=0)
        assert highest == pytest.approx(asked.pooled(contact.name), abs=1e-3)


def test_closed_unlabelled_contacts_come_the_least_sure_first():
    asked = Asked().hear(blocks(detections=8_000))
    overview = asked.ask()
    listed = [overview.contacts[key] for key in overview.head.uncertain]
    assert {(one.state, one.label) for one in listed} == {("closed", None)}
    reports = map(asked.state.engine.announcer.report, asked.state.engine.contacts.waiting)
    least = sorted(one.probability for one in reports if one.closed)[:9]
    assert [one.probability or 0 for one in listed] == pytest.approx(least, abs=1e-4)


def test_tracked_contacts_have_a_position_and_its_covariance():
    overview = Asked().hear(blocks("open-water", 1_500)).ask()
    assert overview.head.passing
    assert all(overview.contacts[key].xx > 0 and overview.contacts[key].x for key in overview.head.passing)


def test_lone_detections_are_numbered_and_forgotten_when_the_engine_goes_back():
    table = Block.blank(20_000, ("petal",))
    table.values[:, 0], table.label[:] = np.arange(20_000), "setosa"
    asked = Asked().hear(table.pieces(5_000))
    key = asked.ask().head.latest[0]
    assert asked.ask(about=key).tables["reading"] == {"petal": [19_999]}
    asked.state.engine = Engine(asked.state.model)
    assert (asked.ask().head.latest, asked.ask(about=key).contacts) == ([], {})


@pytest.mark.parametrize("key", ["x", "[]", '["s","nobody",null]', "[null,null,null]", '["s",null,1e300]'])
def test_a_key_that_means_nothing_finds_nothing(key):
    assert Asked().ask(about=key).contacts == Asked().hear(blocks(detections=200)).ask(about=key).contacts == {}


def test_a_flood_of_questions_is_not_all_answered(monkeypatch):
    monkeypatch.setattr(explainer, "_BURST_SECONDS", 1e-6)
    asked = Asked().hear(blocks(detections=500))
    assert asked.explainer.answer(b'{"name": "another"}') is None
    answers = [asked.explainer.answer(b"{}") for _ in range(50)]
    assert answers[0]
    assert answers.count(None) > 25
