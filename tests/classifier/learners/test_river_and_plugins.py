import subprocess
import sys

import numpy as np
import pytest
from river import datasets, ensemble, evaluate, linear_model, metrics, multiclass, preprocessing, tree

from keelwatch.classifier import load_model, make_model, save_model
from keelwatch.classifier.learners.contract import NO_LESSONS, POOLED, Plan
from keelwatch.classifier.learners.passes import Passes
from keelwatch.classifier.storage import archive
from keelwatch.errors import InputError, RunError

OWN_MODELS = """
from river import linear_model, preprocessing

class Threshold:
    def __init__(self, at=0.0):
        self.at, self.learned = at, []
    def learn_one(self, x, y):
        self.learned.append((x, y))
    def predict_one(self, x):
        return None if "length" not in x else "long" if x["length"] > self.at else "short"

class Broken(Threshold):
    def predict_one(self, x):
        return 1 / 0

class Mute:
    def learn_one(self, x, y): ...

def pipeline():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()
"""


@pytest.fixture
def own(tmp_path):
    path = tmp_path / "own_models.py"
    path.write_text(OWN_MODELS)
    return path


def phishing():
    pairs = list(datasets.Phishing())
    return np.array([list(x.values()) for x, _ in pairs]), np.array([y for _, y in pairs])


def test_rivers_evaluation_gives_the_accuracy_that_we_do():
    x, y = phishing()
    right = (make_model("knn").test_then_train(x, y).argmax(axis=1) == y)[1:].sum()
    score = evaluate.progressive_val_score(datasets.Phishing(), make_model("knn"), metrics.Accuracy())
    assert score.get() == pytest.approx(right / len(y))


@pytest.mark.parametrize("delay", [None, 20])
def test_rivers_evaluation_takes_probabilities_and_delays(delay):
    score = evaluate.progressive_val_score(
        datasets.Phishing(), make_model("logistic"), metrics.LogLoss() + metrics.ROCAUC(), delay=delay
    )
    assert score[0].get() < 0.4
    assert score[1].get() > 0.9


def test_a_learner_can_end_a_river_pipeline_and_report_its_memory():
    model = preprocessing.MinMaxScaler() | make_model("logistic")
    assert evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85
    steps = evaluate.iter_progressive_val_score(
        datasets.Phishing(), make_model("knn"), metrics.Accuracy(), step=100, measure_memory=True
    )
    assert next(steps)["Memory"] > 10_000


def test_river_is_neither_imported_nor_needed():
    script = """
import inspect, sys
from keelwatch.classifier import make_model
inspect.getmembers(make_model("majority"))
assert "river" not in sys.modules
sys.modules["river"] = None
make_model("river.tree.HoeffdingTreeClassifier")
"""
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "InputError: river.tree needs River: pip install '.[river]'" in stderr


def test_river_may_be_imported_after_the_learner_is_made():
    script = """
from keelwatch.classifier import make_model
model = make_model("majority")
from river import evaluate, metrics
print(evaluate.progressive_val_score([({"a": 1}, "x")] * 4, model, metrics.Accuracy()).get())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "0.75"


def test_a_river_classifier_answers_as_it_does_on_its_own():
    x, y = phishing()
    alone, expected = tree.HoeffdingTreeClassifier(grace_period=50, leaf_prediction="mc"), []
    for row, label in zip(x.tolist(), y.tolist(), strict=True):
        expected.append(alone.predict_proba_one(dict(enumerate(row))).get(True, 0.0))
        alone.learn_one(dict(enumerate(row)), label)
    spec = "river.tree.HoeffdingTreeClassifier:grace_period=50,leaf_prediction=mc"
    model = make_model(spec)
    assert model.test_then_train(x, y)[:, 1] == pytest.approx(expected)
    assert model.spec == spec


def test_a_binary_pipeline_learns_any_two_names_and_refuses_a_third(own):
    x, y = phishing()
    model = make_model(f"{own}:pipeline")
    answers = model.test_then_train(x, np.where(y, "scam", "honest"))
    assert np.mean(answers.argmax(axis=1) == y) > 0.85
    with pytest.raises(InputError, match="only two classes"):
        model.learn_one({0: 1.0}, "third")


def test_a_users_class_gets_names_and_labels_but_no_missing_values(own):
    model = make_model(f"{own}:Threshold:at=100")
    model.learn_one({"length": 70, "beam": 7}, "short")
    model.learn_one({"length": 120, "beam": None}, "long")
    assert model.model.learned == [({"length": 70, "beam": 7}, "short"), ({"length": 120}, "long")]
    assert [model.predict_one(x) for x in ({"length": 99}, {"length": 101}, {})] == [
        "short",
        "long",
        "unknown",
    ]


def test_a_plugins_looks_are_pooled(own, monkeypatch):
    monkeypatch.syspath_prepend(own.parent)
    model = make_model("own_models.Threshold")
    model.test_then_train([[-1], [1]], ["short", "long"], ["length"])
    passes = Passes()
    passes.reserve(1)
    plan = Plan(np.array([[1.0], [1.0], [-1.0]]), np.zeros(3, int), np.zeros(3, int), NO_LESSONS)
    assert model.run(plan, ["length"], model.labels, passes).choice[:, POOLED].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "wrap", [lambda model: ensemble.BaggingClassifier(model, 3, seed=0), multiclass.OneVsRestClassifier]
)
def test_rivers_wrappers_take_a_learner(wrap):
    model = wrap(make_model("knn:k=3"))
    assert evaluate.progressive_val_score(datasets.Phishing().take(400), model.clone(), metrics.Accuracy()).get() > 0.8


@pytest.mark.parametrize("make", [tree.HoeffdingTreeClassifier, linear_model.LogisticRegression])
def test_a_trained_model_answers_before_any_label_and_knows_its_classes_by_their_text(make):
    (x, y), own = phishing(), make()
    for row, label in zip(x[:900].tolist(), y[:900].tolist(), strict=True):
        own.learn_one(dict(enumerate(row)), label)
    expected = [str(own.predict_one(dict(enumerate(row)))).lower() for row in x[900:].tolist()]
    model, nobody = make_model(own), np.full(len(expected), -1)
    answers = model.run(Plan(x[900:], nobody, nobody, NO_LESSONS), range(9), [], Passes())
    assert [model.labels[c] for c in answers.choice[:, 0]] == expected
    model.learn_one({0: 1.0}, "true")
    assert model.classes == ["false", "true"]


def test_a_trained_model_that_only_names_a_class_answers_too(own):
    assert make_model(f"{own}:Threshold:at=100").predict_one({"length": 120}) == "long"


def test_a_plugins_own_failure_is_named(own):
    with pytest.raises(RunError, match="Broken failed to predict: ZeroDivisionError"):
        make_model(f"{own}:Broken").test_then_train([[1], [2]], ["a", "b"])


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("{own}", "name its class too"),
        ("{own}:Absent", "no class or function named 'Absent'"),
        ("{own}:Mute", "needs learn_one"),
        ("{own}:Threshold:height=1", "cannot be made"),
        ("{own}.gone.py:Model", "cannot be imported"),
        ("no_such_module.Model", "cannot be imported"),
        ("river.linear_model.LinearRegression", "not a classifier"),
    ],
)
def test_a_plugin_that_does_not_fit_is_refused(own, spec, reason):
    with pytest.raises(InputError, match=reason):
        make_model(spec.format(own=own))


def test_a_plugin_cannot_be_saved(own, tmp_path):
    model = make_model(f"{own}:Threshold")
    assert make_model("knn").saveable
    assert not model.saveable
    with pytest.raises(InputError, match="cannot be saved"):
        save_model(model, tmp_path / "model")


@pytest.mark.parametrize("file", ["mine.py", "knn:mine.py"])
def test_loading_a_saved_file_never_runs_a_plugin(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / file).write_text("open('ran', 'w').close()")
    with (tmp_path / "model").open("wb") as file:
        archive.write(file, {"format": 1, "spec": f"{file}:Model"})
    with pytest.raises(InputError, match="names no Keelwatch model"):
        load_model("model")
    assert not (tmp_path / "ran").exists()
