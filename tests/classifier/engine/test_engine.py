import io
from dataclasses import replace
from itertools import pairwise
from operator import add

import numpy as np
import pytest
from events import fed, label_of, look
from sklearn import metrics

from keelwatch import limits
from keelwatch.broker.events import LABEL, Block
from keelwatch.broker.wire.verdicts import verdict_messages
from keelwatch.classifier import MODELS, Engine, make_model, save_model
from keelwatch.classifier.engine.announcer import AlertRule
from keelwatch.classifier.storage import archive
from keelwatch.classifier.storage.snapshot import export_engine, restore_engine
from keelwatch.simulator import load_scenario, simulate


def said(engine, blocks):
    """Each kind of answer, in order."""
    outcomes = list(map(engine.process, blocks))
    verdicts = [line for outcome in outcomes for line in verdict_messages(outcome.verdicts, 0)]
    return verdicts, *([one for outcome in outcomes for one in getattr(outcome, kind)] for kind in ("news", "alerts"))


def saved(engine):
    file = io.BytesIO()
    archive.write(file, export_engine(engine, engine.model))
    return archive.read(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("name", MODELS)
def test_results_depend_neither_on_block_cuts_nor_on_a_snapshot(name, monkeypatch):
    monkeypatch.setattr(limits, "HELD_DETECTIONS", 300)
    (block,) = simulate(load_scenario("outage"), 1, 2500)
    block.values[:900, 2] = np.nan  # a feature that appears mid-stream
    alerts = AlertRule("Xia", 0.6), AlertRule("unknown", 0.5)
    whole, cut = (Engine(make_model(name), alerts=alerts) for _ in range(2))
    expected = said(whole, [block])

    edges = np.unique([0, len(block), *np.random.default_rng(0).integers(len(block), size=300)])
    pieces = [block.cut(start, stop) for start, stop in pairwise(edges)]
    verdicts = said(cut, pieces[:150])
    cut = restore_engine(saved(cut), make_model(name))
    assert tuple(map(add, verdicts, said(cut, pieces[150:]))) == expected
    np.testing.assert_equal(saved(cut), saved(whole))
    assert whole.scores()["expired"] > 0


def test_a_table_gives_the_same_whole_or_in_pieces():
    rng = np.random.default_rng(0)
    block = Block.blank(600, ("x", "y"))
    block.label[:], block.values[:] = rng.choice(["A", "B", "C"], 600), rng.normal(size=(600, 2))
    block.label[333] = None
    whole, cut = Engine(make_model("conditional")), Engine(make_model("conditional"))
    assert said(whole, [block]) == said(cut, block.pieces(50))
    np.testing.assert_equal(saved(cut), saved(whole))


def test_a_verdict_never_depends_on_a_later_label():
    (block,) = simulate(load_scenario("harbour"), 2, 3000)
    altered = block.take(np.arange(len(block)))
    altered.label[1500:][altered.kind[1500:] == LABEL] = "Other"
    before = block.cut(0, 1500).detections
    honest, misled = (said(Engine(make_model("conditional")), [events])[0] for events in (block, altered))
    assert honest[:before] == misled[:before]
    assert honest[before:] != misled[before:]


def test_a_pass_is_pooled_by_mean_log_probability():
    lessons = [look(None, name, x=x) for name, xs in {"A": (0, 1, 2), "B": (2, 3, 5)}.items() for x in xs]
    engine, _ = fed(*lessons, *(look("c", x=x) for x in (1.5, 2.0, 3.0)))
    logs = np.log([list(engine.model.predict_proba_one({"x": x}).values()) for x in (1.5, 2.0, 3.0)]).mean(axis=0)
    (contact,) = engine.contacts.waiting
    assert engine.held.columns["claimed"][contact.rows[-1], 1] == pytest.approx(np.exp(logs).max() / np.exp(logs).sum())


def test_nothing_learned_means_unknown_which_counts_as_wrong():
    engine, (first, _) = fed(look("c", x=1), label_of("c", "A"))
    assert (first.verdicts.label[0], first.verdicts.contact_label[0]) == ("unknown", "unknown")
    assert engine.scores()["accuracy"] == engine.scores()["contact_accuracy"] == 0


def test_the_first_label_wins_and_the_rest_are_counted():
    engine, _ = fed(look("c", x=1), label_of("c", "A"), label_of("c", "A"), label_of("c", "B"), label_of("d", "B"))
    scores = engine.scores()
    assert [scores[key] for key in ("labels", "repeated", "conflicts", "unmatched")] == [4, 1, 1, 1]
    assert engine.model.labels == ["A"]


def test_a_detection_that_follows_its_label_is_learned_but_not_scored():
    engine, _ = fed(label_of(7, "A"), look("7", x=1), look(7, x=3))
    assert engine.model.explain({"x": 2})["A"]["mean"] == {"x": 2}
    assert engine.scores()["accuracy"] is None


def test_streams_keep_their_contacts_and_scores_apart():
    engine, _ = fed(look("c", x=1), look("c", stream="t", x=100), label_of("c", "A"))
    assert engine.model.explain({"x": 2})["A"]["mean"] == {"x": 1}
    assert (engine.scorebook.streams["s"].scored, engine.scorebook.streams["t"].scored) == (1, 0)


def test_waiting_contacts_are_bounded_oldest_out_first(monkeypatch):
    monkeypatch.setattr(limits, "OPEN_CONTACTS", 10)
    engine, _ = fed(*(look(n, x=n) for n in range(500)), label_of(489, "A"), label_of(490, "B"))
    assert [engine.scores()[key] for key in ("waiting", "expired", "unmatched")] == [9, 490, 1]
    assert engine.model.labels == ["B"]
    assert len(engine.held.columns["x"]) < 20


def test_classes_and_features_past_their_limits_are_refused_and_counted(monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 2)
    monkeypatch.setattr(limits, "FEATURES", 2)
    engine, outcomes = fed(*(look(None, name, x=1, y=2) for name in "ABC"), look(None, x=1, z=3), look(None, x=1))
    assert [[reason for _, reason in outcome.refused] for outcome in outcomes[2:]] == [
        ["class 'C' is past the limit of 2 classes"],
        ["'z' is past the limit of 2 features"],
        [],
    ]
    assert [len(outcome.verdicts) for outcome in outcomes] == [1, 1, 1, 0, 1]
    assert (engine.scores()["refused"], engine.model.labels) == (2, ["A", "B"])


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(4)
    truth = rng.choice(["A", "B", "C"], 3000, p=[0.6, 0.3, 0.1])
    block = Block.blank(len(truth), ("x", "y"))
    block.label[:], block.values[:] = (
        truth,
        rng.normal((truth == "A")[:, None] - 1.0 * (truth == "C")[:, None], 1, (3000, 2)),
    )
    engine = Engine(make_model("naive-bayes"))
    engine.train([block.cut(0, 100)])
    outcome, truth = engine.process(block.cut(100, 3000)), truth[100:]
    verdicts = outcome.verdicts
    answers, scores = verdicts.label.astype(str), engine.scores()["by_detection"]

    expected = metrics.precision_recall_fscore_support(truth, answers, average="macro")[:3]
    assert [scores["precision"], scores["recall"], scores["f1"]] == pytest.approx(expected)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, answers))
    assert scores["recent"]["accuracy"] == pytest.approx(metrics.accuracy_score(truth[-2000:], answers[-2000:]))
    assert scores["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, answers))
    assert scores["confusion"]["B"]["A"] == metrics.confusion_matrix(truth, answers)[1, 0]
    of_truth = outcome.answers.pooled[np.arange(len(truth)), list(map(engine.classes.get, truth))]
    assert scores["log_loss"] == pytest.approx(-np.log(of_truth).mean(), abs=1e-5)
    bins = (verdicts.probability * 10).astype(int)
    gaps = np.bincount(bins, verdicts.probability - (answers == truth))
    assert scores["calibration_error"] == pytest.approx(np.abs(gaps).sum() / len(truth), abs=1e-5)


def test_whole_numbers_in_a_block_are_read_as_numbers():
    block = Block.blank(2, ("x",))
    block.label[:], block.values = "A", np.array([[10], [12]])
    for engine, _ in (fed(block), fed(look(None, "A", x=11), block)):
        assert engine.model.explain({"x": 11})["A"]["mean"] == {"x": 11}
        assert engine.profiles.summary(["A"], ["A"], ["x"])["mean"] == {"A": {"x": 11}}


def test_stray_fields_cannot_crowd_out_real_ones():
    strays = [look(None, "A", **{f"junk{n}-{j}": 1 for j in range(1023)}) for n in range(3)]
    engine, outcomes = fed(*strays, look(None, "A", length=1), look(None, "A", length=1, beam=2))
    assert (engine.model.features, [outcome.refused for outcome in outcomes]) == (["length", "beam"], [[]] * 5)


def test_a_stream_that_really_is_wide_has_all_its_features_from_its_second_detection():
    block = Block.blank(3, tuple(f"f{j}" for j in range(limits.FEATURES)))
    block.label[:], block.values[:] = "A", [[100], [1], [3]]
    for blocks in ([block], block.pieces(1)):
        assert set(fed(*blocks)[0].model.explain({})["A"]["mean"].values()) <= {2}
        assert len(fed(block)[0].model.features) == limits.FEATURES


def test_a_frozen_engine_scores_labels_and_learns_nothing():
    model = fed(*(look(None, name, x=x) for name, x in [("A", 0), ("A", 1), ("B", 9), ("B", 10)]))[0].model
    before, engine = model.export(), Engine(model, frozen=True)
    for name, x in [("A", 0), ("A", 9), ("C", 5), ("B", 11)]:
        engine.process(look(None, name, x=x, y=1))
    assert engine.scores()["accuracy"] == 0.5
    np.testing.assert_equal(model.export(), before)


def test_what_an_earlier_stream_of_the_same_file_taught_is_not_scored_again():
    (block,) = simulate(load_scenario("harbour"), 3, 3000)
    engine, part = Engine(make_model("knn")), block.cut(0, 2000)
    for stream, digest in {"part": "file", "whole": "file", "another": "another file"}.items():
        engine.sources.name(stream, digest)
        engine.process(replace(part if stream == "part" else block, stream=stream))
    first, second, third = engine.scorebook.streams.values()
    assert (first.learned_before, second.learned_before, third.learned_before) == (0, first.labels, 0)
    assert second.contacts == second.labels - first.labels > 20
    scores = engine.scores()["by_contact"]
    engine.sources.name("again", "file")
    engine.process(replace(block, stream="again"))
    assert engine.scores()["by_contact"] == scores
    assert engine.scorebook.streams["again"].learned_before == second.labels > 50


def test_new_contacts_with_old_readings_are_scored_after_a_restart():
    def passes(names):
        return [event for n in names for event in (look(n, x=n % 3), label_of(n, "ABC"[n % 3]))]

    engine = restore_engine(saved(fed(*passes(range(100)))[0]), make_model("naive-bayes"))
    engine.scorebook.start_run()
    said(engine, passes(range(100, 200)))
    assert (engine.scorebook.run.contacts, engine.scorebook.run.learned_before) == (100, 0)


def test_a_saved_model_knows_its_nodes_by_name_whichever_reports_first():
    (block,) = simulate(load_scenario("harbour"), 1, 3000)
    block.values[block.node == "n2", :7] *= 1.5
    trained = Engine(make_model("conditional"))
    trained.train([block.cut(0, 2000)])
    save_model(trained.model, "model.npz")
    rest = block.cut(2003, len(block))
    assert said(Engine(make_model("model.npz")), [rest]) == said(trained, [rest])


def test_an_earlier_blocks_values_can_be_had_after_one_of_other_fields():
    engine, (first, _) = fed(look(None, "A", y=2), look(None, "A", z=3, y=4, x=5))
    np.testing.assert_equal(engine.columns.values(first.block, np.arange(1)), [[2, np.nan, np.nan]])
