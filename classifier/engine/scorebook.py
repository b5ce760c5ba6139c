"""An engine's scores: for the run in full, and in outline for each stream and for its whole life."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import limits
from ...broker.events import Floats, Ints
from ..learners.contract import ALONE, CLASS, CONTACT, KIND, NO_CONTACT, POOLED, RETRACTED, START
from ..storage.archive import Tree
from .classes import Classes
from .lessons import BLIND
from .scores import Marks, Scores

Looks = Mapping[str, NDArray[Any]]  # the columns that lessons index
_RECENT_DETECTIONS, _RECENT_CONTACTS = 2000, 100


class Graded(NamedTuple):
    """Detections whose label has just come, contact after contact. `last` indexes each contact's last."""

    truth: Ints
    choice: Ints
    x: Floats
    last: Ints


@dataclass(slots=True)
class Outline:
    verdicts: int = 0
    labels: int = 0
    scored: int = 0
    right: int = 0
    contacts: int = 0
    contacts_right: int = 0
    learned_before: int = 0  # labelled contacts that were not scored, because an earlier stream had taught them

    def add(self, counts: Mapping[str, int], sign: int = 1) -> None:
        for name, count in counts.items():
            setattr(self, name, getattr(self, name) + sign * count)

    def summary(self) -> dict[str, Any]:
        return {
            "verdicts": self.verdicts,
            "labels": self.labels,
            "accuracy": self.right / self.scored if self.scored else None,
            "contact_accuracy": self.contacts_right / self.contacts if self.contacts else None,
            "learned_before": self.learned_before,
        }


class Scorebook:
    def __init__(self) -> None:
        self.lifetime, self.runs = Outline(), 0
        self._graded: OrderedDict[int, tuple[int, str | None]] = OrderedDict()  # each contact's run and stream
        self.start_run()

    def start_run(self) -> None:
        self.runs += 1
        self.run = Outline()
        self.by_detection, self.by_contact = Scores(_RECENT_DETECTIONS), Scores(_RECENT_CONTACTS)
        self.streams: OrderedDict[str | None, Outline] = OrderedDict()

    def count(self, stream: str | None, **counts: int) -> None:
        if stream not in self.streams:
            self.streams[stream] = Outline()
            if len(self.streams) > limits.STREAMS:
                self.streams.popitem(last=False)
        self.streams.move_to_end(stream)
        for outline in (self.streams[stream], self.run, self.lifetime):
            outline.add(counts)

    def grade(self, stream: str | None, looks: Looks, lessons: Ints, classes: int) -> list[Graded]:
        """Score the answers to the BLIND looks of lessons that give a label, and unscore those that take one back."""
        graded, retractions = [], (lessons[:, KIND] == RETRACTED).nonzero()[0].tolist()
        for before, after in pairwise([-1, *retractions, len(lessons)]):
            if len(given := lessons[before + 1 : after]):
                graded.append(self._add(stream, looks, given, classes))
            if after < len(lessons):
                self._take_back(looks, lessons[after : after + 1], classes)
        return graded

    def _add(self, stream: str | None, looks: Looks, lessons: Ints, classes: int) -> Graded:
        rows, last, by_detection, by_contact = _marked(looks, lessons)
        self.by_detection.add(by_detection, classes)
        self.by_contact.add(by_contact, classes)
        self.count(stream, **_counts(by_detection, by_contact))
        for contact in lessons[lessons[:, CONTACT] != NO_CONTACT, CONTACT].tolist():
            self._graded[contact] = self.runs, stream
            if len(self._graded) > limits.LABELLED_DETECTIONS:
                self._graded.popitem(last=False)
        return Graded(by_detection.truth, looks["choice"].take(rows, axis=0), looks["x"].take(rows, axis=0), last)

    def _take_back(self, looks: Looks, lesson: Ints, classes: int) -> None:
        if (where := self._graded.pop(int(lesson[0, CONTACT]), None)) is None:
            return
        (run, stream), (_, _, by_detection, by_contact) = where, _marked(looks, lesson)
        outlines = [self.lifetime]
        if run == self.runs:
            self.by_detection.add(by_detection, classes, -1)
            self.by_contact.add(by_contact, classes, -1)
            outlines += self.run, self.streams.get(stream, Outline())
        for outline in outlines:
            outline.add(_counts(by_detection, by_contact), -1)

    def summary(self, classes: Classes) -> dict[str, Any]:
        named = classes.names, np.flatnonzero(classes.labels == 0)
        by_detection, by_contact = self.by_detection.summary(*named), self.by_contact.summary(*named)
        return {
            "accuracy": by_detection["accuracy"],
            "contact_accuracy": by_contact["accuracy"],
            "by_detection": by_detection,
            "by_contact": by_contact,
        }

    def export(self) -> Tree:
        return {
            "runs": self.runs,
            "run": astuple(self.run),
            "lifetime": astuple(self.lifetime),
            "by_detection": self.by_detection.export(),
            "by_contact": self.by_contact.export(),
            "streams": [(stream, *astuple(outline)) for stream, outline in self.streams.items()],
            "graded": list(self._graded.items()),
        }

    def restore(self, saved: Tree) -> None:
        self.runs, self.run, self.lifetime = saved["runs"], Outline(*saved["run"]), Outline(*saved["lifetime"])
        self.by_detection.restore(saved["by_detection"])
        self.by_contact.restore(saved["by_contact"])
        self.streams.update((stream, Outline(*counts)) for stream, *counts in saved["streams"])
        self._graded.update((contact, (run, stream)) for contact, (run, stream) in saved["graded"])


def _marked(looks: Looks, lessons: Ints) -> tuple[Ints, Ints, Marks, Marks]:
    """The rows of the lessons' blind looks, where each lesson's last is among them, and the marks of both."""
    sizes = lessons[:, BLIND]
    last, columns = sizes.cumsum() - 1, (lessons[:, START], lessons[:, CLASS], lessons[:, CONTACT])
    rows, truth, contact = columns
    if last[-1] >= len(lessons):
        rows, truth, contact = (column.repeat(sizes) for column in (rows - (last + 1 - sizes), truth, contact))
        rows += np.arange(len(rows))

    def marks(rows: Ints, truth: Ints, contact: Ints, column: int, chances: str) -> Marks:
        choice, confidence = (looks[name].take(2 * rows + column) for name in ("choice", "confidence"))
        return Marks(truth, choice, contact, confidence, looks[chances].take(rows * looks[chances].shape[1] + truth))

    return rows, last, marks(rows, truth, contact, ALONE, "alone"), marks(rows[last], *columns[1:], POOLED, "pooled")


def _counts(by_detection: Marks, by_contact: Marks) -> dict[str, int]:
    detections = {"scored": len(by_detection.truth), "right": by_detection.right}
    return detections | {"contacts": len(by_contact.truth), "contacts_right": by_contact.right}
