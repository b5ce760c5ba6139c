import numpy as np
import pytest
from sklearn import metrics

from keelwatch.classifier import MultiLabel, multilabel_scores
from keelwatch.errors import InputError

LABELS = ["east", "band"]


def table(rows=400):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 2))
    y = np.array(
        [[a > 0, "low" if b < -0.5 else "high" if b > 0.5 else "mid"] for a, b in x.tolist()], object
    )
    y[random.random(y.shape) < 0.2] = None
    y[:3, 1] = None
    return x, y


def test_each_label_is_learned_from_the_rows_that_have_it():
    x, y = table()
    scores = multilabel_scores(y[200:], MultiLabel("knn").test_then_train(x, y, LABELS)[200:], LABELS)
    assert min(scores["label_accuracy"].values()) > 0.9


def test_a_block_equals_single_calls():
    x, y = table()
    model, singly = MultiLabel("logistic"), []
    for row, truths in zip(x, y, strict=True):
        answer = model.predict_one(dict(enumerate(row)))
        singly.append([answer.get(label, "unknown") for label in LABELS])
        model.learn_one(dict(enumerate(row)), dict(zip(LABELS, truths, strict=True)))
    block = MultiLabel("logistic")
    assert block.test_then_train(x, y, LABELS).tolist() == singly
    assert block.predict_proba_one({0: 1, 1: 0}) == model.predict_proba_one({0: 1, 1: 0})
    assert set(block.predict_proba_one({0: 1, 1: 0})["band"]) == {"low", "mid", "high"}


def test_a_label_that_never_comes_is_unknown():
    assert MultiLabel("knn").test_then_train([[1], [2]], [[None], [np.nan]]).tolist() == [["unknown"]] * 2


@pytest.mark.parametrize("no_yes", [(0, 1), (False, True), ("0", "1"), ("no", "Yes")])
def test_binary_scores_agree_with_scikit_learn(no_yes):
    truth, predicted = (np.random.default_rng(0).random((2, 200, 3)) < [0.1, 0.5, 0.8]).astype(int)
    scores = multilabel_scores(np.array(no_yes)[truth], np.array(no_yes)[predicted])
    assert scores["exact_match"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert scores["hamming_accuracy"] == pytest.approx(1 - metrics.hamming_loss(truth, predicted))
    for average in ("micro", "macro"):
        assert scores[f"{average}_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average=average))


def test_missing_truths_are_not_scored_and_f1_covers_only_binary_labels():
    truth = [[1, "a"], [None, "b"], [0, None], [None, None], [1, "c"]]
    predicted = [[1, "a"], [1, "b"], [1, "a"], [1, "a"], ["unknown", "c"]]
    assert multilabel_scores(truth, predicted, ["flag", "kind"]) == {
        "exact_match": 2 / 4,
        "hamming_accuracy": 4 / 6,
        "micro_f1": 0.5,
        "macro_f1": 0.5,
        "label_accuracy": {"flag": 1 / 3, "kind": 1.0},
    }


def test_scores_with_nothing_to_go_on_are_none():
    assert multilabel_scores([["a"]], [["a"]])["micro_f1"] is None
    assert multilabel_scores([[None]], [["a"]])["exact_match"] is None


@pytest.mark.parametrize(
    ("y", "labels"), [([0, 1], []), ([[0, 1]], []), ([[0, 1]] * 2, ["a"]), ([[0, 1]] * 2, ["a", "a"])]
)
def test_labels_of_the_wrong_shape_are_refused(y, labels):
    with pytest.raises(InputError):
        MultiLabel("knn").test_then_train([[1], [2]], y, labels)
