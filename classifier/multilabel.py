"""Several labels per row, by binary relevance: one learner for each label, which may have any classes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..broker.events import UNKNOWN, Mask, Names
from ..errors import InputError
from .learners import contract, make_model
from .learners.base import Learner, Row
from .learners.contract import ALONE, NO_PASS, Plan
from .learners.inputs import as_table, is_missing, number_classes
from .learners.passes import Passes

_YES = {"1", "1.0", "true", "yes"}
_NO = {"0", "0.0", "false", "no"}


class MultiLabel:
    """A learner made from `spec` for each label. A label that is None or NaN is missing, and is not learned.

    >>> model = MultiLabel("knn:k=1")
    >>> model.learn_one({"length": 70}, {"large": False, "fuel": "diesel"})
    >>> model.learn_one({"length": 120}, {"large": True, "fuel": "nuclear"})
    >>> model.predict_one({"length": 110})
    {'large': True, 'fuel': 'nuclear'}
    """

    def __init__(self, spec: str, conditions: Sequence[Hashable] | None = None) -> None:
        self.spec, self.conditions = make_model(spec).spec, conditions
        self.models: dict[Hashable, Learner] = {}

    def learn_one(self, x: Row, y: Mapping[Any, Any]) -> None:
        for label, value in y.items():
            if not is_missing(value):
                self._model(label).learn_one(x, value)

    def predict_one(self, x: Row) -> dict[Any, Any]:
        return {label: model.predict_one(x) for label, model in self.models.items()}

    def predict_proba_one(self, x: Row) -> dict[Any, dict[Any, float]]:
        return {label: model.predict_proba_one(x) for label, model in self.models.items()}

    def test_then_train(
        self, x: ArrayLike, y: ArrayLike, labels: Sequence[Hashable] = (), features: Sequence[Hashable] = ()
    ) -> Names:
        """Each row's predictions from before that row was learned, shaped like `y`.

        `labels` names the columns of `y`, as `features` names those of `x`.
        """
        truth = _as_columns(y)
        labels = list(labels) or list(getattr(y, "columns", ())) or list(self.models)
        labels = _name_columns(truth, labels)
        predicted = np.empty(truth.shape, object)
        for column, label in enumerate(labels):
            predicted[:, column] = _test_then_train(self._model(label), x, truth[:, column], features)
        return predicted

    def _model(self, label: Hashable) -> Learner:
        if label not in self.models:
            self.models[label] = make_model(self.spec, self.conditions)
        return self.models[label]


def _test_then_train(model: Learner, x: ArrayLike, truth: Names, features: Sequence[Hashable]) -> Names:
    rows, names = as_table(x, len(truth), features, model.features)
    labelled = np.flatnonzero(_known(truth))
    classes, numbers = number_classes(truth[labelled], model.labels)
    lessons = contract.labelled(labelled + 1, labelled, labelled + 1, numbers)
    nobody = np.full(len(rows), NO_PASS)
    choices = model.run(Plan(rows, nobody, nobody, lessons), names, classes, Passes()).choice[:, ALONE]
    return np.fromiter([*classes, UNKNOWN], object)[choices]


def multilabel_scores(truth: ArrayLike, predicted: ArrayLike, labels: Sequence[Any] = ()) -> dict[str, Any]:
    """Scores over the truths that are known, from two tables with a column per label. None if undefined.

    `exact_match` is the share of rows with every known label right, and `hamming_accuracy` the share of known
    labels that are right. The F1 scores cover the labels whose truths are all 0/1, false/true or no/yes.
    """
    actual, answers = _as_columns(truth), _as_columns(predicted)
    if actual.shape != answers.shape:
        raise InputError(f"the truths have shape {actual.shape} but the predictions {answers.shape}")
    labels = _name_columns(actual, labels)
    known = _known(actual)
    right = known & (actual == answers)
    scored = known.any(axis=1)

    binary = (_among(actual, _YES | _NO) | ~known).all(axis=0)
    is_yes, said_yes = _among(actual, _YES)[:, binary], (known & _among(answers, _YES))[:, binary]
    hits, claims = 2 * (is_yes & said_yes).sum(axis=0), is_yes.sum(axis=0) + said_yes.sum(axis=0)
    each_f1 = hits[claims > 0] / claims[claims > 0]
    return {
        "exact_match": _share((scored & (right == known).all(axis=1)).sum(), scored.sum()),
        "hamming_accuracy": _share(right.sum(), known.sum()),
        "micro_f1": _share(hits.sum(), claims.sum()),
        "macro_f1": _share(each_f1.sum(), len(each_f1)),
        "label_accuracy": dict(zip(labels, map(_share, right.sum(axis=0), known.sum(axis=0)), strict=True)),
    }


def _as_columns(values: ArrayLike) -> Names:
    table = np.asarray(values, object)
    if table.ndim != 2:
        raise InputError(f"expected labels of shape (n, labels), got {table.shape}")
    return table


def _name_columns(table: Names, labels: Sequence[Any]) -> list[Any]:
    names = list(labels) or list(range(table.shape[1]))
    if not len(set(names)) == len(names) == table.shape[1]:
        raise InputError(f"{table.shape[1]} columns of labels need as many different names, got {names}")
    return names


def _known(values: Names) -> Mask:
    return ~np.asarray(np.frompyfunc(is_missing, 1, 1)(values), bool)


def _among(values: Names, words: set[str]) -> Mask:
    return np.asarray(np.frompyfunc(lambda value: str(value).lower() in words, 1, 1)(values), bool)


def _share(part: float | np.integer, whole: float | np.integer) -> float | None:
    return float(part / whole) if whole else None
