import functools

import numpy as np
import other_sensors
import pytest
from rig import DATA

from keelwatch.app.evaluation.trial import Trial, run_trial
from keelwatch.broker.events import CONDITIONS, LABEL, READINGS, Block
from keelwatch.classifier import Engine, make_model
from keelwatch.classifier.storage import archive
from keelwatch.simulator import bundled_scenarios, load_scenario, simulate


@functools.cache
def trial(scenario, seed=100):
    return run_trial(Trial.of(scenario, ["conditional", "naive-bayes"], seed))


def scores_on(block, model="conditional", conditions=None):
    engine = Engine(make_model(model, conditions))
    engine.process(block)
    return engine.scores()


def rows(x, y):
    block = Block.blank(len(y), tuple(f"f{j:02}" for j in range(x.shape[1])))
    block.values[:], block.label[:] = x, y.astype(str)
    return block


@pytest.mark.parametrize("scenario", [name for name in bundled_scenarios() if name not in ("article", "few-labels")])
def test_it_is_close_to_the_oracle_and_calibrated(scenario):
    result = trial(scenario)
    ours, oracle = (result.traces[name].right for name in ("conditional", "oracle"))
    half = len(ours) // 2
    assert 0.85 < oracle[half:].mean() < 0.99
    # These two have readings that depend on what no detection reports, but their oracles know.
    gap = 0.06 if scenario in ("open-water", "own-sensors") else 0.03
    assert -0.01 < oracle[half:].mean() - ours[half:].mean() < gap
    # Scores are against labels, so where some are wrong even the oracle's true chances look too sure.
    error, oracles = (result.scores[name]["by_contact"]["calibration_error"] for name in ("conditional", "oracle"))
    assert error - oracles * bool(load_scenario(scenario).labels.wrong) < 0.03
    assert result.scores["conditional"]["by_contact"]["unknown"] < 0.02


@pytest.mark.parametrize("scenario", ["harbour", "storm", "fouling", "outage", "rush-hour"])
def test_the_oracle_means_what_it_says(scenario):
    """A Bayes classifier with the true model is calibrated; one with a wrong model is not."""
    assert trial(scenario).scores["oracle"]["by_detection"]["calibration_error"] < 0.015


@pytest.mark.parametrize("scenario", ["fouling", "recalibration"])
def test_drift_hurts_a_model_that_does_not_adapt_and_is_announced(scenario):
    frozen, length = Engine(make_model("conditional"), frozen=True), load_scenario("harbour").duration
    frozen.train(simulate(load_scenario("harbour"), 7, 30_000))
    truth, answers = {}, {}
    for block in simulate(load_scenario(scenario), 100):
        late = block.take(np.flatnonzero((block.kind != LABEL) & (block.elapsed > 0.8 * length)))
        answers |= zip(late.contact, frozen.process(late).verdicts.contact_label, strict=True)
        truth |= {note.body["contact"]: note.body["class"] for note in block.notes if note.kind == "truth"}
    assert np.mean([truth[contact] == answer for contact, answer in answers.items()]) < 0.6

    result = trial(scenario)
    assert result.traces["conditional"].alarms[0] > result.changes[0]
    assert len(trial("harbour").traces["conditional"].alarms) <= 1


def test_it_recovers_from_a_recalibration_within_forty_contacts():
    results = [trial("recalibration", seed) for seed in range(100, 104)]
    after = [
        [r.traces[name].right[r.changes[0] + 40 : r.changes[0] + 140].mean() for name in ("oracle", "conditional")]
        for r in results
    ]
    assert np.subtract(*np.mean(after, axis=0)) < 0.05
    assert all(any(0 < alarm - r.changes[0] < 30 for alarm in r.traces["conditional"].alarms) for r in results)


def test_a_new_class_is_unknown_until_its_first_label():
    engine, truth, answers = Engine(make_model("conditional")), {}, {}
    for block in simulate(load_scenario("newcomer"), 100):
        truth |= {note.body["contact"]: note.body["class"] for note in block.notes if note.kind == "truth"}
        verdicts = engine.process(block.take(np.flatnonzero(block.label != "Manta"))).verdicts
        answers |= zip(verdicts.contact, verdicts.contact_label, strict=True)
    assert np.mean([answer == "unknown" for contact, answer in answers.items() if truth[contact] == "Manta"]) > 0.9
    assert trial("newcomer").scores["conditional"]["by_contact"]["classes"]["Manta"]["recall"] > 0.95


@pytest.mark.parametrize("trouble", [{}, {"heavy_tails": True}, {"node_bias": 0.7}, {"blurred": 0.1}], ids=str)
@pytest.mark.parametrize("sensor", ["additive", "offset_additive", "absorbing", "noise_floor"])
def test_it_learns_other_sensor_models(sensor, trouble):
    block, ceiling = other_sensors.stream(getattr(other_sensors, sensor), 20, contacts=900, looks=20, **trouble)
    accuracy = scores_on(block)["contact_accuracy"]
    assert accuracy > ceiling - 0.11
    assert accuracy > scores_on(block, "naive-bayes")["contact_accuracy"] + 0.05


@pytest.mark.parametrize("trouble", other_sensors.TROUBLES)
def test_it_stays_near_the_upper_bound_when_its_first_guesses_are_wrong(trouble):
    block, ceiling = other_sensors.troubled(trouble, 50)
    conditions = other_sensors.OTHER_NAMES if trouble == "renamed" else None
    assert scores_on(block, conditions=conditions)["contact_accuracy"] > ceiling - 0.13


def test_classes_that_differ_only_in_spread_are_told_apart_from_their_second_pass():
    rng, truth = np.random.default_rng(0), np.arange(40) % 4
    block = Block.blank(40 * 51, ("a", "b", "c"))
    block.values[:] = rng.normal(size=block.values.shape) * 3.0 ** truth.repeat(51)[:, None]
    block.contact[:] = np.arange(40).repeat(51).astype(str)
    block.kind[50::51], block.label[50::51] = LABEL, truth.astype(str)
    assert scores_on(block)["contact_accuracy"] >= 35 / 40


def harbour_after(blocks):
    engine = Engine(make_model("conditional"))
    engine.train(blocks)
    for block in simulate(load_scenario("harbour"), 100, 12_000):
        engine.process(block)
    return engine.scores()["contact_accuracy"]


@pytest.mark.parametrize("wild", [{"range": 1e6}, dict.fromkeys([*READINGS, *CONDITIONS], 9.969e36)], ids=len)
def test_a_wild_first_example_does_no_lasting_harm(wild):
    first = next(iter(simulate(load_scenario("harbour"), 100))).take(np.arange(1))
    first.contact[0], first.label[0] = None, "Yuan"
    first.values[0, [first.features.index(name) for name in wild]] = list(wild.values())
    assert harbour_after([first]) > harbour_after([]) - 0.03


def test_it_starts_again_when_the_readings_follow_other_laws():
    assert harbour_after(simulate(load_scenario("article"), 1, 6_000)) > harbour_after([]) - 0.06


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_any_numbers_leave_it_with_sound_probabilities(seed):
    rng = np.random.default_rng(seed)
    block, _ = other_sensors.stream(other_sensors.absorbing, seed, contacts=60, looks=rng.choice([1, 2, 9, 40]))
    harms = [np.nan, 0.0, 1.0, -1.0, 1e38, -1e38, 1e-300]
    for column in block.values.T:
        column[rng.random(len(column)) < rng.choice([0, 0.02, 0.5, 1])] = rng.choice(harms)
        column[: rng.choice([0, len(column) // 3])] = rng.choice(harms)
    engine = Engine(make_model("conditional"))
    answers = engine.process(block).answers
    assert np.isfinite(answers.pooled).all()
    assert answers.alone[-1].sum() == pytest.approx(1)
    assert len(engine.model.explain(dict(zip(block.features, block.values[-2], strict=True)))) == 4


def test_a_long_pass_does_not_count_one_vessels_quirks_many_times():
    block, ceiling = other_sensors.stream(other_sensors.additive, 0, contacts=1500, looks=100)
    scores = scores_on(block)["by_contact"]
    stated = sum(entry["verdicts"] * entry["confidence"] for entry in scores["calibration"]) / scores["scored"]
    assert stated == pytest.approx(scores["accuracy"], abs=0.03)
    assert stated < ceiling + 0.02 < 0.99


def test_repeating_each_feature_three_times_leaves_it_calibrated():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=6000)
    x = np.tile(rng.normal(size=(6000, 7)) + 0.5 * rng.normal(size=(3, 7))[y], 3)

    def overconfidence(name):
        answers = make_model(name).test_then_train(x, y)
        return answers.max(axis=1).mean() - np.mean(answers.argmax(axis=1) == y)

    assert abs(overconfidence("conditional")) < 0.03
    assert overconfidence("naive-bayes") > 0.15


@pytest.mark.parametrize("shape", ["signed", "spreads", "zeros"])
def test_without_conditions_it_is_a_sound_gaussian_classifier(shape):
    rng = np.random.default_rng(1)
    y, x = rng.integers(3, size=4000), rng.normal(size=(4000, 4))
    x = {"signed": x - y[:, None], "spreads": x * (1 + y[:, None]), "zeros": np.maximum(x + y[:, None], 0)}[shape]
    assert scores_on(rows(x, y))["accuracy"] > scores_on(rows(x, y), "naive-bayes")["accuracy"] - 0.02


def test_it_follows_classes_that_swap():
    rng = np.random.default_rng(2)
    y = rng.integers(2, size=2000)
    x = rng.normal(size=(2000, 3)) + 3 * (y ^ (np.arange(2000) >= 1000))[:, None]
    right = make_model("conditional").test_then_train(x, y).argmax(axis=1) == y
    assert right[1060:1300].mean() > 0.95


def test_wild_values_and_conditions_do_no_lasting_harm():
    block, _ = other_sensors.stream(other_sensors.absorbing, 5)
    clean = scores_on(block)["by_contact"]["recent"]["accuracy"]
    rng = np.random.default_rng(0)
    block.values[rng.integers(500, 5000, 60), rng.integers(10, size=60)] = rng.choice([1e30, -1e30, 0, 1e-30], 60)
    assert scores_on(block)["by_contact"]["recent"]["accuracy"] > clean - 0.04


def test_the_working_names_the_reading_that_decided():
    rng, model = np.random.default_rng(0), make_model("conditional")
    for far, size in zip(rng.uniform(100, 900, 300), rng.choice([1, 3], 300), strict=True):
        noise = np.exp(0.1 * rng.normal(size=2))
        model.learn_one(
            {"range": far, "pressure": 1e6 * size / far**2 * noise[0], "beam": 8 * noise[1]}, f"size {size}"
        )
    small, large = (model.explain({"range": 500, "pressure": 12, "beam": 8})[f"size {size}"] for size in (1, 3))
    assert [small["expected"]["pressure"], large["expected"]["pressure"]] == pytest.approx([4, 12], rel=0.06)
    assert large["evidence"]["pressure"] - small["evidence"]["pressure"] > 20
    assert abs(large["evidence"]["beam"] - small["evidence"]["beam"]) < 0.5
    without = model.explain({"range": 250, "beam": 8})["size 1"]
    assert (without["expected"]["pressure"], list(without["evidence"])) == (pytest.approx(16, rel=0.06), ["beam"])


def test_the_state_of_release_0_1_gives_its_classes_and_goes_on_learning():
    with (DATA / "formats/1/state/snapshot.npz").open("rb") as file:
        saved = archive.read(file)["state"]["engine"]
    model, rows = make_model("conditional").restore(saved["model"]), saved["held"]["x"]
    answers = [model.predict_one(dict(zip(saved["features"], row, strict=True))) for row in rows.tolist()]
    assert answers == [model.labels[c] for c in saved["held"]["choice"][:, 0]]
    engine = Engine(model)
    for block in simulate(load_scenario("harbour"), 100, 12_000):
        engine.process(block)
    assert engine.scores()["by_contact"]["recent"]["accuracy"] > 0.88
