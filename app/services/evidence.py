"""One contact's looks as the tables of an explanation: probabilities, readings, and what each class would show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...broker.events import Floats
from ...broker.wire.explanations import Explanation, Table
from ...classifier import Learner
from ...classifier.engine import Engine
from ...classifier.learners.inputs import class_name

_MOST_READINGS, _MOST_CLASSES, _LOOKS_WITH_READINGS = 64, 12, 20
_EXPECTING = "conditional"  # the learner whose `explain` has `expected`; another's may compile, or be the user's code


class Looks(NamedTuple):
    x: Floats
    pooled: Floats


def evidence_tables(head: Explanation, looks: Looks, engine: Engine, model: Learner) -> dict[str, Table]:
    """Also fills in what `head` says of them."""
    features, labels = engine.columns.features, engine.classes.names
    present = np.flatnonzero(~np.isnan(looks.x).all(axis=0)).tolist()
    present.sort(key=lambda j: (features[j] not in model.conditions, features[j]))
    shown = {features[j]: j for j in present[:_MOST_READINGS]}
    readings = {name: j for name, j in shown.items() if name not in model.conditions}
    ranked = np.argsort(-looks.pooled.max(axis=0), kind="stable").tolist()
    likeliest = sorted([c for c in ranked if engine.classes.labels[c]][:_MOST_CLASSES])
    head.classes = [labels[c] for c in likeliest]
    head.conditions, head.omitted_readings = [name for name in shown if name not in readings], len(present) - len(shown)

    probabilities = looks.pooled[:, likeliest].T.astype(float).round(3).tolist()
    tables = {
        "probability": dict(zip(head.classes, probabilities, strict=True)),
        "reading": {name: looks.x[-_LOOKS_WITH_READINGS:, j].tolist() for name, j in shown.items()},
    }
    if model.name == _EXPECTING and model.labels:
        last_look = dict(zip(features, looks.x[-1].tolist(), strict=False))
        return tables | _expected(model, last_look, head.classes, list(readings))
    return tables | _means(engine, likeliest, readings)


def _expected(model: Learner, look: dict[str, float], classes: list[str], readings: Sequence[str]) -> dict[str, Table]:
    working = {class_name(label): figures for label, figures in model.explain(look).items()}
    by_class = [working.get(name, {}) for name in classes]
    return {
        table: {name: [one.get(table, {}).get(name) for one in by_class] for name in readings}
        for table in ("expected", "evidence")
    }


def _means(engine: Engine, classes: list[int], readings: dict[str, int]) -> dict[str, Table]:
    seen, mean, squares = engine.profiles.moments
    known = [c for c in classes if c < len(seen)]
    return {
        table: {
            name: np.where(seen[known, j] > 0, values[known, j], np.nan).tolist()
            for name, j in readings.items()
            if j < seen.shape[1]
        }
        for table, values in {"expected": mean, "sd": np.sqrt(squares / np.fmax(seen - 1, 1))}.items()
    }
