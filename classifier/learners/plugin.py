"""Any River classifier, or a user's own class with the same methods, as a learner."""

import ast
import copy
import importlib
import importlib.util
import math
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...broker.events import UNKNOWN, Floats, class_key
from ...errors import InputError, RunError
from ..storage.archive import Tree
from .base import Learner, Row
from .contract import (
    ALONE,
    CONTINUED,
    GONE,
    LABELLED,
    NO_PASS,
    POOLED,
    Answers,
    Plan,
    among,
    choose,
    follow,
    labelled,
    pool,
)
from .inputs import as_number, as_table, check_classes, check_size, class_name, number_classes, plain
from .passes import Passes
from .river_interface import is_other_estimator, takes_two_classes

_TRUTHS = {"0": "false", "false": "false", "1": "true", "true": "true"}


class Plugin(Learner):
    """Wraps a model with `learn_one(x, y)`, and `predict_proba_one(x)` or `predict_one(x)`.

    The model may be trained already, so its classes are found in its answers as well as in labels. They are
    matched by their text: the label "1" is the model's class 1.
    """

    name = "plug-in"
    saveable = False

    def __init__(self, model: Any, conditions: Sequence[Hashable] | None = None, spec: str | None = None) -> None:
        self.model, self._spec = model, spec or type(model).__name__
        if not (hasattr(model, "learn_one") and (hasattr(model, "predict_proba_one") or hasattr(model, "predict_one"))):
            raise InputError(f"model {self.spec} needs learn_one(x, y), and predict_proba_one(x) or predict_one(x)")
        if is_other_estimator(model):
            raise InputError(f"model {self.spec} is not a classifier")
        self._gives_probabilities = hasattr(model, "predict_proba_one")
        self._binary = takes_two_classes(model)
        self._classes: list[Any] = []  # the model's own name for each of `labels`
        self._numbers: dict[str, int] = {}  # each one's place, by its text
        self._make: Callable[[], Any] | None = None
        super().__init__(conditions=conditions)

    @classmethod
    def named(cls, target: str, settings: Mapping[str, str], conditions: Sequence[Hashable] | None) -> Self:
        """`target` is "module.Name" or "path/to/file.py:Name", where Name is a class or a function that returns
        the model. It is called with `settings`, whose text is read as Python literals where it can be.
        """
        listed = ",".join(f"{key}={value}" for key, value in settings.items())
        plugin = cls(_build(target, settings), conditions, f"{target}:{listed}" if listed else target)
        plugin._make = lambda: _build(target, settings)
        return plugin

    @property
    def spec(self) -> str:
        return self._spec

    def clone(self, new_params: Mapping[str, Any] | None = None, include_attributes: bool = False) -> Self:
        if include_attributes:
            return copy.deepcopy(self)
        if hasattr(self.model, "clone"):
            return type(self)(self.model.clone(new_params), self.conditions, self.spec)
        if self._make is None or new_params:
            raise InputError(f"model {self.spec} has no clone method")
        twin = type(self)(self._make(), self.conditions, self.spec)
        twin._make = self._make
        return twin

    # One dict at a time

    def learn_one(self, x: Row, y: Hashable) -> None:
        self._tell([_numbers_of(x)], y)

    def predict_proba_one(self, x: Row) -> dict[Any, float]:
        probabilities, _ = self._answer(_numbers_of(x), plain)
        return dict(compress(zip(self.labels, probabilities.tolist(), strict=True), self.present))

    def predict_one(self, x: Row) -> Any:
        probabilities, accepted = self._answer(_numbers_of(x), plain)
        return self.labels[probabilities.argmax()] if accepted else UNKNOWN

    # Blocks

    def test_then_train(self, x: ArrayLike, y: ArrayLike, features: Sequence[Hashable] = ()) -> Floats:
        labels, numbers = number_classes(y, self.labels)
        rows, names = as_table(x, len(numbers), features, self.features)
        steps, nobody = np.arange(len(rows)), np.full(len(rows), NO_PASS)
        plan = Plan(rows, nobody, nobody, labelled(steps + 1, steps, steps + 1, numbers))
        alone = self.run(plan, names, labels, Passes()).alone
        columns = self._columns(labels)
        return alone[:, [columns[_key(label)] for label in self.classes]]

    def run(self, plan: Plan, features: Sequence[Hashable], labels: Sequence[Any], passes: Passes) -> Answers:
        """`labels` may be in any order. The answers have a column for each, then for any others in `self.labels`."""
        check_size(plan.x)
        rows = [{k: v for k, v in zip(features, row, strict=True) if not math.isnan(v)} for row in plan.x.tolist()]
        name = class_name if all(isinstance(label, str) for label in labels) else plain
        found: list[list[tuple[Floats, bool]]] = []
        for after, start, stop, c, kind, _ in [*plan.lessons.tolist(), (len(plan.passes), 0, 0, 0, None, 0)]:
            for i in range(len(found), after):
                found.append([self._answer(rows[i], name)])
                alone, accepted = found[i][ALONE]
                if plan.passes[i] != NO_PASS and len(alone):
                    memory, pooled = passes.laid_out((len(alone), 0), self.pass_width()), np.zeros(len(alone))
                    accepted = pool(None, alone, accepted, memory[plan.passes[i]], pooled)
                    found[i].append((pooled, accepted & among(self.present, pooled)))
            if kind in (LABELLED, CONTINUED):
                self._tell(rows[start:stop], labels[c])
            elif kind == GONE and _key(labels[c]) in self._numbers:
                self.present[self._numbers[_key(labels[c])]] = False
        return self._in_columns(found, labels)

    def _columns(self, labels: Sequence[Any]) -> dict[str, int]:
        return {name: c for c, name in enumerate(dict.fromkeys(map(_key, [*labels, *self.labels])))}

    def _in_columns(self, found: list[list[tuple[Floats, bool]]], labels: Sequence[Any]) -> Answers:
        named = self._columns(labels)
        columns, answers = [named[_key(label)] for label in self.labels], Answers.blank(len(found), len(named))
        for i, both in enumerate(found):
            for kind, (probabilities, accepted) in zip((ALONE, POOLED), both, strict=False):
                row = (answers.pooled if kind == POOLED else answers.alone)[i]
                row[columns[: len(probabilities)]] = probabilities
                choose(answers, i, kind, row, accepted)
        return answers

    # The model

    def _answer(self, x: dict[Any, float], name: Callable[[Any], Any]) -> tuple[Floats, bool]:
        """A probability for each of `labels`, and whether the model had an answer. `name` names a new class."""
        answer = self._ask_model(x)
        # A binary classifier that has learned nothing still has an answer, in which neither class leads.
        if not self._binary or (not self.labels and len(set(answer.values())) > 1):
            for own in answer:
                if own is not None and own != UNKNOWN and _key(own) not in self._numbers:
                    self._add_class(name(own), own)
        out = np.array([answer.get(own, 0.0) for own in self._classes])
        out = out * self.present
        accepted = bool(0 < out.sum() < math.inf and out.min() >= 0)
        return (out / out.sum() if accepted else self.present / max(self.present.sum(), 1)), accepted

    def _ask_model(self, x: dict[Any, float]) -> dict[Any, float]:
        try:
            if self._gives_probabilities:
                with suppress(NotImplementedError):
                    return {label: float(p) for label, p in (self.model.predict_proba_one(x) or {}).items()}
                self._gives_probabilities = False
            return {self.model.predict_one(x): 1.0}
        except Exception as error:
            if not self.labels:  # many a model cannot answer before its first lesson
                return {}
            raise RunError(f"model {self.spec} failed to predict: {error!r}") from error

    def _tell(self, rows: list[dict[Any, float]], label: Any) -> None:
        c = self._numbers.get(_key(label))
        if c is None and self._binary:
            c = self._numbers.get(_TRUTHS.get(_key(label), ""))
        if c is None:
            if self._binary and len(self.labels) == 2:
                advice = "wrap it in river.multiclass.OneVsRestClassifier"
                raise InputError(f"model {self.spec} takes only two classes; {advice}")
            # River's binary classifiers know their classes only as False and True.
            c = self._add_class(label, bool(self.labels) if self._binary else label)
        self.labels[c], self._numbers[_key(label)], self.present[c] = label, c, True
        self.features += [name for name in dict.fromkeys(k for x in rows for k in x) if name not in self.features]
        try:
            for x in rows:
                self.model.learn_one(x, self._classes[c])
        except Exception as error:
            raise RunError(f"model {self.spec} failed to learn: {error!r}") from error

    def _add_class(self, label: Any, own: Any) -> int:
        check_classes([*self.labels, label])
        self._numbers[_key(label)] = len(self.labels)
        self.labels.append(label)
        self._classes.append(own)
        self.present = np.append(self.present, True)
        return len(self.labels) - 1

    # It has no arrays, and no kernel.

    def allocate(self, classes: int, features: Sequence[Hashable]) -> tuple[()]:
        return ()

    def _compile(self) -> Callable[..., int]:
        return follow

    def _prepare_single_calls(self) -> None:
        pass

    def export(self) -> Tree:
        raise InputError(f"model {self.spec} is a plug-in, whose state cannot be saved")

    def restore(self, saved: Tree) -> Self:
        raise InputError(f"model {self.spec} is a plug-in, whose state cannot be loaded")

    def __getstate__(self) -> Tree:
        return vars(self) | {"_make": None}

    def __setstate__(self, saved: Tree) -> None:
        vars(self).update(saved)


def _key(label: Any) -> str:
    return class_key(class_name(label))


def _numbers_of(x: Row) -> dict[Any, float]:
    numbers = {name: as_number(name, value) for name, value in x.items()}
    check_size(np.array(list(numbers.values())))
    return {name: value for name, value in numbers.items() if not math.isnan(value)}


def _build(target: str, settings: Mapping[str, str]) -> Any:
    source, _, name = target.rpartition(":" if ".py:" in target else ".")
    maker = getattr(_load(source), name, None)
    if not callable(maker):
        raise InputError(f"model {target}: {source} has no class or function named {name!r}")
    try:
        return maker(**{key: _literal(text) for key, text in settings.items()})
    except Exception as error:
        raise InputError(f"model {target} cannot be made: {error!r}") from error


def _load(source: str) -> ModuleType:
    try:
        return _run_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and str(error.name).partition(".")[0] == "river":
            raise InputError(f"{source} needs River: pip install '.[river]'") from None
        raise InputError(f"{source} cannot be imported: {error}") from error


def _run_file(path: Path) -> ModuleType:
    found = importlib.util.spec_from_file_location(f"keelwatch_plugin_{path.stem}", path)
    assert found and found.loader  # Python has a loader for every name that ends in .py
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)  # dataclasses look it up there
    found.loader.exec_module(module)
    return module


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text
