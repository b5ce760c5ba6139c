import numpy as np
import pytest

from keelwatch.broker.events import Block
from keelwatch.classifier import Engine, load_model, make_model, save_model
from keelwatch.simulator import load_scenario, simulate


def table(rows, apart, seed=0):
    """Each feature comes five times, which makes naive Bayes far too sure."""
    rng = np.random.default_rng(seed)
    y, block = rng.integers(2, size=rows), Block.blank(rows, tuple("abcde"))
    block.values[:], block.label[:] = rng.normal(apart * y)[:, None], y.astype(str)
    return block


@pytest.mark.parametrize("spec", ["conditional", "naive-bayes", "knn", "no-change", "river.naive_bayes.GaussianNB"])
def test_one_label_makes_no_learner_sure(spec):
    assert Engine(make_model(spec)).process(table(2, 1)).verdicts.probability[1] <= 0.51


@pytest.mark.parametrize("spec", ["conditional", "naive-bayes", "tree", "river.naive_bayes.GaussianNB"])
def test_sure_verdicts_come_and_are_right(spec):
    block = table(3_000, 3.5 if spec == "tree" else 2.5)  # its young leaves are sure and wrong too often for 2.5
    verdicts = Engine(make_model(spec)).process(block).verdicts
    right, sure = verdicts.label == block.label, verdicts.probability >= 0.95
    assert sure.mean() > 0.1
    assert right[sure].mean() > 0.93
    assert verdicts.probability.mean() == pytest.approx(right.mean(), abs=0.03)


def test_a_pass_is_not_called_surely_before_the_record_supports_it():
    engine, truth, said = Engine(make_model("conditional")), {}, []
    for block in simulate(load_scenario("harbour"), 100, 10_000):
        truth |= {note.body["contact"]: note.body["class"] for note in block.notes if note.kind == "truth"}
        verdicts = engine.process(block).verdicts
        said += zip(map(truth.get, verdicts.contact), verdicts.contact_label, verdicts.contact_probability, strict=True)
    sure = [(number, actual == answer) for number, (actual, answer, stated) in enumerate(said) if stated >= 0.95]
    assert len(sure) > 1_000
    assert sure[0][0] > 500
    assert np.mean([right for _, right in sure[:500]]) > 0.9


def test_a_saved_model_keeps_its_record_and_an_untested_one_states_at_most_nine_in_ten():
    block, tested, untested = table(300, 10), make_model("naive-bayes"), make_model("naive-bayes")
    Engine(tested).train([block])
    save_model(tested, "model.npz")
    untested.test_then_train(block.values, block.label, block.features)
    stated = [
        Engine(model, frozen=True).process(table(50, 10, seed=1)).verdicts.probability
        for model in (load_model("model.npz"), untested)
    ]
    assert stated[0].min() > 0.98
    assert stated[1] == pytest.approx(0.9, abs=0.01)
