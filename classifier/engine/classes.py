"""The classes that an engine has met. Each has one number however it is spelled, and lasts while it has a label."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ... import limits
from ...broker.events import UNKNOWN, Block, Ints, Mask, Receipt, class_key
from ..learners.contract import AFTER, CLASS, GONE, KIND, LABELLED, NO_CLASS, RETRACTED

_PAST_THE_LIMIT, _REMOVAL = -3, -2
_MOST_SPELLINGS = 16 * limits.CLASSES


class Classes(dict[Any, int]):
    """Numbers by spelling. Looking one up gives it a number."""

    def __init__(self, names: Iterable[str] = (), labels: Iterable[int] = ()) -> None:
        self.names, self.labels = list(names), np.fromiter(labels, np.int64)
        self._by_key = {class_key(name): c for c, name in reversed(list(enumerate(self.names)))}
        self._by_key[UNKNOWN] = _REMOVAL
        super().__init__({None: NO_CLASS} | {name: c for c, name in enumerate(self.names)})

    def __missing__(self, name: str) -> int:
        key = class_key(str(name))
        if key not in self._by_key:
            if len(self.names) >= limits.CLASSES:
                return _PAST_THE_LIMIT
            self[name] = self._by_key[key] = len(self.names)
            self.names, self.labels = [*self.names, name], np.append(self.labels, 0)
        if len(self) < _MOST_SPELLINGS:
            self[name] = self._by_key[key]
        return self._by_key[key]

    def find(self, name: str) -> int | None:
        return self.get(name, self._by_key.get(class_key(name)))

    @property
    def present(self) -> list[str]:
        return [name for name, labels in zip(self.names, self.labels.tolist(), strict=True) if labels]

    def admit(self, block: Block) -> tuple[Block, Ints, list[Receipt]]:
        """The block with each class in its first spelling, each row's class, and the labels that are refused."""
        numbers = np.fromiter(map(self.__getitem__, block.label.tolist()), np.int64, len(block))
        spelled = np.array([*self.names, None, None, None], object)[numbers]
        if block.replaces is not None:
            spelled[block.replaces & (numbers == _REMOVAL)] = UNKNOWN
        refused = []
        for row in (numbers == _PAST_THE_LIMIT).nonzero()[0].tolist():
            asked, label = None if block.label_id is None else block.label_id[row], block.label[row]
            reason = f"class {label!r} is past the limit of {limits.CLASSES} classes"
            refused.append(Receipt(row, asked, block.stream, block.contact[row], None, label, "rejected", reason))
        return replace(block, label=spelled), numbers, refused

    def count(self, lessons: Ints) -> Ints:
        """Count labels in and out. Returns the lessons, with a GONE after each that took a class's last."""
        kinds, classes, lasts = lessons[:, KIND], lessons[:, CLASS], []
        steps = (kinds == LABELLED).astype(np.int64) - (kinds == RETRACTED)
        for n in (steps < 0).nonzero()[0].tolist():
            if self.labels[classes[n]] + steps[: n + 1][classes[: n + 1] == classes[n]].sum() <= 0:
                lasts.append(n)
        self.labels += np.bincount(classes + 1, steps, len(self.labels) + 1)[1:].astype(np.int64)
        if not lasts:
            return lessons
        gone = lessons[lasts]
        gone[:, KIND] = GONE
        return np.insert(lessons, np.add(lasts, 1), gone, axis=0)


def known_at_each_question(before: Mask, lessons: Ints, questions: int) -> Mask:
    """Which classes a learner can answer with, as its lessons bring and take them."""
    known = before[None].repeat(questions, axis=0)
    if len(lessons):
        turns = lessons[(lessons[:, KIND] == LABELLED) | (lessons[:, KIND] == GONE)]
        for c in {*(~before).nonzero()[0].tolist(), *turns[turns[:, KIND] == GONE, CLASS].tolist()}:
            own = turns[turns[:, CLASS] == c]
            states = np.append(before[c], own[:, KIND] == LABELLED)
            known[:, c] = states[own[:, AFTER].searchsorted(np.arange(questions), "right")]
    return known
