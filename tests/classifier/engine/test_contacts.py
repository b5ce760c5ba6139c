from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from events import fed, label_of, look

from keelwatch.broker.events import DETECTION, LABEL
from keelwatch.classifier import MODELS, Engine, load_model, make_model, save_model
from keelwatch.classifier.engine.announcer import AlertRule
from keelwatch.errors import InputError
from keelwatch.simulator import load_scenario, simulate

DAY = 86_400
EXAMPLES = [look(None, name, x=x) for _ in range(20) for name, x in [("A", 0), ("A", 1), ("B", 9), ("B", 10)]]


def means(engine):
    return {label: working["mean"]["x"] for label, working in engine.model.explain({"x": 0}).items()}


def all_of(kind, outcomes):
    return [one for outcome in outcomes for one in getattr(outcome, kind)]


def test_names_that_are_used_again_the_next_day_are_new_contacts():
    rng, blocks = np.random.default_rng(0), []
    for day in range(3):
        for n, c in enumerate(rng.integers(3, size=60).tolist()):
            at = day * DAY + 100 * n
            blocks += [look(n, at=at + k, x=rng.normal(5 * c)) for k in range(3)] + [label_of(n, "ABC"[c], at=at + 9)]
    scores = fed(*blocks)[0].scores()
    assert (scores["by_contact"]["scored"], scores["conflicts"], scores["repeated"]) == (180, 0, 0)
    assert scores["contact_accuracy"] > 0.95


def test_a_late_label_finds_the_closed_contact_and_its_time_tells_which():
    engine, _ = fed(look("c", at=0, x=1), look("d", at=DAY, x=5), label_of("c", "A"))
    assert means(engine) == {"A": 1}
    engine, _ = fed(look("c", at=0, x=1), look("c", at=DAY, x=5), label_of("c", "A", at=60), label_of("c", "B"))
    assert means(engine) == {"A": 1, "B": 5}


def test_a_label_that_found_nothing_does_not_wait_for_tomorrows_contact():
    engine, _ = fed(look("a", at=0, x=0), label_of("c", "A"), look("c", at=DAY, x=1), label_of("c", "B"))
    assert means(engine) == {"B": 1}


@pytest.mark.parametrize("stray", [-1e9, 1e12])
def test_one_wrong_clock_does_not_stop_contacts_from_closing(stray):
    blocks = [look("a", at=1e6, x=0), look("z", at=stray, x=0), *(look("b", at=1e6 + n, x=0) for n in range(200))]
    news = all_of("news", fed(*blocks, *[look("c", at=1e6 + DAY, x=0)] * 2)[1])
    assert sorted(one.contact for one in news if one.state == "closed") == ["a", "b", "z"]


def test_a_label_with_no_stream_is_applied_where_only_one_contact_fits():
    engine, outcomes = fed(look("c", stream="n1", x=1), look("d", stream="n2", x=2), label_of("d", "A", stream=None))
    assert (means(engine), outcomes[-1].receipts[0].stream) == ({"A": 2}, "n2")


def test_a_label_that_fits_several_is_rejected_unless_the_streams_share_contacts():
    blocks = [look("c", stream="n1", x=1), look("c", stream="n2", x=3), label_of("c", "A", stream=None)]
    engine, outcomes = fed(*blocks)
    assert "'n1', 'n2'" in outcomes[-1].refused[0][1]
    assert "--share-contacts" in outcomes[-1].refused[0][1]
    assert not engine.labels
    engine, outcomes = fed(*blocks, share_contacts=True)
    assert (means(engine), outcomes[1].verdicts.stream) == ({"A": 2}, "n2")


def test_each_label_is_told_what_became_of_it():
    labels = [label_of("c", "A"), label_of("c", "A"), label_of("c", "B"), label_of("d", "B"), label_of(None, "B")]
    outcomes = [one.outcome for one in all_of("receipts", fed(look("c", x=1), *labels)[1])]
    assert outcomes == ["learned", "repeated", "conflict", "unmatched", "unmatched"]


def test_a_pass_is_still_pooled_after_its_label():
    _, outcomes = fed(*EXAMPLES, *(look("c", x=0.5) for _ in range(9)), label_of("c", "A"), look("c", x=6))
    assert (outcomes[-1].verdicts.label[0], outcomes[-1].verdicts.contact_label[0]) == ("B", "A")


def test_every_contact_opens_once_and_closes_once_with_its_last_verdict():
    engine = Engine(make_model("naive-bayes"), alerts=(AlertRule("Xia", 0.7),))
    outcomes = [engine.process(block) for block in simulate(load_scenario("harbour"), 1, 20_000)]
    news, last, looks = all_of("news", outcomes) + engine.finish(), {}, Counter()
    for verdicts in (outcome.verdicts for outcome in outcomes):
        last.update(
            zip(verdicts.contact, zip(verdicts.contact_label, verdicts.contact_probability, strict=True), strict=True)
        )
        looks.update(verdicts.contact)
    closed = [one for one in news if one.state == "closed"]
    assert Counter(one.contact for one in closed) == Counter(one.contact for one in news if one.state == "open")
    assert sorted(one.contact for one in closed) == sorted(last)
    for one in closed:
        assert ((one.label, pytest.approx(one.probability)), one.looks) == (last[one.contact], looks[one.contact])
    assert engine.finish() == []

    sure = {
        contact
        for outcome in outcomes
        for contact, p in zip(outcome.verdicts.contact, outcome.answers.pooled[:, engine.classes["Xia"]], strict=True)
        if p >= 0.7
    }
    assert sorted(alert.contact for alert in all_of("alerts", outcomes)) == sorted(sure) != []


def test_a_stream_that_goes_on_after_its_end_has_the_same_scores_and_no_second_closing():
    (block,) = simulate(load_scenario("harbour"), 1, 3000)
    whole, resumed = Engine(make_model("naive-bayes")), Engine(make_model("naive-bayes"))
    whole.process(block)
    news = (
        resumed.process(block.cut(0, 1500)).news + resumed.finish() + resumed.process(block.cut(1500, len(block))).news
    )
    assert resumed.scores() == whole.scores()
    assert set(Counter(one.contact for one in news + resumed.finish() if one.state == "closed").values()) == {1}


def test_an_unknown_contact_raises_an_alert_but_not_while_nothing_is_learned():
    rows = [("A", (1, 2, 9)), ("A", (1, 3, 9)), ("A", (1, 2.5, 9))]
    examples = [look(None, name, a=a, b=b, c=c) for name, (a, b, c) in rows]
    strange = [look("odd", a=9, b=5, c=1) for _ in range(3)]
    _, outcomes = fed(
        look("early", a=9, b=5, c=1), *examples, *strange, model="euclidean", alerts=(AlertRule("unknown", 0.9),)
    )
    assert [(alert.contact, alert.label) for alert in all_of("alerts", outcomes) if alert.contact] == [
        ("odd", "unknown")
    ]


@pytest.mark.parametrize("text", ["Xia", "Xia:95", "Xia:0", ":0.5", "Xia:high"])
def test_a_bad_alert_is_refused(text):
    with pytest.raises(InputError, match="CLASS:PROBABILITY"):
        AlertRule.parse(text)


def at_node(block, node):
    block.node[:] = node
    return block


def replacing(contact, label):
    return replace(label_of(contact, label), replaces=np.array([True]))


def hourly(start):
    return [look("v", at=start + 3600 * hour + 10 * n, x=9.5) for hour in range(10) for n in range(3)]


@pytest.mark.parametrize(
    "before",
    [
        [look("w", at=100, x=0), look("w", at=110, x=0), look("z", at=365 * DAY, x=0), look("w", at=120, x=0)],
        [look("z", at=365 * DAY, x=0)],
        [look("v", at=50_000 + n, x=0) for n in range(9)],
    ],
    ids=["a stray", "a stray first", "a reboot"],
)
def test_ten_hourly_passes_of_one_name_alert_ten_times_after_a_wrong_clock(before, caplog, monkeypatch):
    monkeypatch.setattr("keelwatch.notices.RateLimit.take", lambda _: True)
    _, outcomes = fed(*EXAMPLES, *before, *hourly(130), alerts=(AlertRule("B", 0.8),))
    assert sum(alert.contact == "v" for alert in all_of("alerts", outcomes)) == 10
    assert "A clock is wrong" in caplog.text


@pytest.mark.parametrize("stray", ["v", "z", None])
def test_a_detection_dated_a_year_ahead_closes_nothing(stray):
    looks = [look("v", at=n, x=9.5) for n in range(6)]
    engine, outcomes = fed(
        *EXAMPLES, *looks[:3], look(stray, at=365 * DAY, x=9), *looks[3:], alerts=(AlertRule("B", 0.8),)
    )
    assert [one.state for one in all_of("news", outcomes) + engine.finish() if one.contact == "v"] == ["open", "closed"]
    assert sum(alert.contact == "v" for alert in all_of("alerts", outcomes)) == 1


@pytest.mark.parametrize("apart", [3600, -3600])
@pytest.mark.parametrize("turn", [1, 7, 120])
def test_two_devices_clocks_may_be_an_hour_apart(apart, turn):
    late = [n // turn % 2 for n in range(1500)]
    blocks = [
        at_node(look("ab"[n % 3 % 2], at=9000 + 2 * n + apart * is_late, x=0), f"n{is_late}")
        for n, is_late in enumerate(late)
    ]
    assert fed(*blocks)[0].contacts.made == 2


@pytest.mark.parametrize("wrong", [["point"], ["wreck", "channel", "bank", "outer"]])
def test_tracking_is_as_good_when_some_clocks_are_an_hour_ahead(wrong):
    def accuracy(hours):
        engine = Engine(make_model("naive-bayes"))
        for block in simulate(load_scenario("open-water"), 1, 8000):
            block.elapsed[np.isin(block.node.astype(str), wrong)] += 3600 * hours
            engine.process(block)
        return engine.scores()

    right, ahead = accuracy(0), accuracy(1)
    assert ahead["by_detection"]["scored"] > 0.97 * right["by_detection"]["scored"]
    assert ahead["accuracy"] > right["accuracy"] - 0.02


def test_a_stream_is_tracked_though_its_first_detection_has_no_fix():
    track = [look(at=10 * n, x=50 * n, y=0, fix_error=3, size=9.5) for n in range(1, 32)]
    examples = [
        look(None, name, stream="e", size=x) for _ in range(20) for name, x in zip("AABB", (0, 1, 9, 10), strict=True)
    ]
    engine, outcomes = fed(*examples, look(at=0, size=0), *track, alerts=(AlertRule("B", 0.8),))
    assert engine.columns.features == ["size"]
    assert [alert.contact for alert in all_of("alerts", outcomes[len(examples) :])] == ["t1"]


def test_named_contacts_keep_their_names_beside_clutter_that_is_tracked():
    _, outcomes = fed(*(look(name, at=n, x=n, y=0, fix_error=3) for n, name in enumerate([None, "a", "a"])))
    assert [outcome.verdicts.contact[0] for outcome in outcomes] == ["t1", "a", "a"]


def labelled_at_the_third_look(block):
    labels, looks, order = {block.contact[row]: row for row in np.flatnonzero(block.kind == LABEL)}, Counter(), []
    for row in np.flatnonzero(block.kind == DETECTION):
        looks[name := block.contact[row]] += 1
        order += [row, labels[name]] if looks[name] == 3 and name in labels else [row]
    return replace(
        block._select(np.array(order), []),
        elapsed=np.maximum.accumulate(block.elapsed[order] * (block.kind[order] == DETECTION)),
    )


@pytest.mark.parametrize("name", ["conditional", "naive-bayes", "logistic", "forest", "ensemble"])
def test_early_labels_teach_as_well_as_late_ones(name):
    def accuracy(move):
        model = make_model(name)
        Engine(model).train(
            move(block)
            for seed in range(1, 5)
            for block in simulate(load_scenario("harbour"), seed, 3000, stream=str(seed))
        )
        frozen = Engine(model, frozen=True)
        for block in simulate(load_scenario("harbour"), 9, 20_000):
            frozen.process(block)
        return frozen.scores()["contact_accuracy"]

    assert accuracy(labelled_at_the_third_look) > accuracy(lambda block: block) - (
        0.015 if name == "conditional" else 0.04
    )


def test_a_contact_counts_once_wherever_its_label_comes():
    engine, _ = fed(look("a", x=0), label_of("a", "A"), *[look("a", x=0)] * 40, look("b", "B", x=0), model="majority")
    assert engine.model.predict_proba_one({}) == {"A": 0.5, "B": 0.5}


@pytest.mark.parametrize("name", [*MODELS, "river.naive_bayes.GaussianNB"])
@pytest.mark.parametrize("right", ["B", "unknown"])
def test_a_replaced_label_takes_its_scores_and_its_class_with_it(name, right):
    looks = [*EXAMPLES, look("c", x=9.4), look("c", x=9.6)]
    engine, outcomes = fed(*looks, label_of("c", "Typo"), replacing("c", right), look("d", x=9.5), model=name)
    clean, _ = fed(*looks, label_of("c", right), model=name)
    assert outcomes[-2].receipts[0].outcome == "replaced"
    assert [engine.scores()[key] for key in ("by_detection", "by_contact")] == [
        clean.scores()[key] for key in ("by_detection", "by_contact")
    ]
    assert engine.labels == engine.model.classes == list(outcomes[-1].news[0].probabilities) == ["A", "B"]
    if engine.model.saveable:
        save_model(engine.model, "model.npz")
        assert list(load_model("model.npz").predict_proba_one({"x": 9.5})) == ["A", "B"]


def test_a_state_that_met_a_class_while_frozen_can_learn_again():
    engine, _ = fed(*EXAMPLES)
    thawed = engine.settings
    engine.change_settings(replace(thawed, frozen=True))
    engine.process(look(None, "Xai", x=5))
    engine.change_settings(thawed)
    outcomes = [engine.process(look(None, "C", x=x)) for x in (30, 31, 30.5)]
    assert (engine.model.classes, outcomes[-1].verdicts.label[0]) == (["A", "B", "C"], "C")


@pytest.mark.parametrize(("rule", "typed"), [("xia", "Xia"), ("Trawler", "trawler"), ("fishing  BOAT", "Fishing boat")])
def test_a_class_is_one_however_it_is_spelled(rule, typed):
    examples = [look(None, name, x=x) for _ in range(20) for name, x in [("A", 0), ("A", 1), (typed, 9), (rule, 10)]]
    engine, outcomes = fed(*examples, look("v", x=9.5), alerts=(AlertRule.parse(f"{rule}:0.8"), AlertRule(typed, 0.8)))
    assert (engine.labels, [alert.label for alert in outcomes[-1].alerts]) == (["A", typed], [typed])


def test_a_long_pass_outlasts_those_that_closed_with_no_label(monkeypatch):
    monkeypatch.setattr("keelwatch.limits.OPEN_CONTACTS", 10)
    _, outcomes = fed(*(look(name, at=n, x=0) for n in range(50) for name in ("moored", n)))
    assert [one.state for one in all_of("news", outcomes) if one.contact == "moored"] == ["open"]
