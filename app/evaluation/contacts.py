"""A row for each contact: its last verdict, and its label if one came."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import limits
from ...broker.contacts import Contact
from ...broker.events import DETECTION, ContactNews
from ...classifier.engine import Engine, Outcome
from .entrant import Step

Columns = dict[str, Any]  # lists or arrays, all of one length
TYPES: dict[str, type] = {
    "stream": str,
    "contact": str,
    "number": int,
    "first": float,
    "last": float,
    "looks": int,
    "label": str,
    "class": str,
    "probability": float,
}


class Closed(NamedTuple):
    news: ContactNews
    label: str | None


class ContactLog:
    """Holds each closed contact until its label has come, or no longer can. The engine must announce."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._contacts: dict[int, Contact] = {}
        self._closings: dict[int, ContactNews] = {}

    def add(self, outcome: Outcome) -> list[Closed]:
        """Contacts are let go only once there are many, so that they come out in order."""
        present = {contact.number: contact for contact in set(outcome.contacts) if contact}
        for news in outcome.news:
            if news.state == "open":
                self._contacts[news.number] = present[news.number]
            elif news.state == "closed":
                self._closings[news.number] = news
        waiting = self._engine.contacts.waiting
        if len(self._closings) < len(waiting) + limits.LABELLED_CONTACTS:
            return []
        return self._let_go([number for number in self._closings if self._contacts[number] not in waiting])

    def finish(self) -> list[Closed]:
        self._closings |= {news.number: news for news in self._engine.finish()}
        return self._let_go(list(self._closings))

    def _let_go(self, numbers: list[int]) -> list[Closed]:
        return [Closed(self._closings.pop(number), self._contacts.pop(number).label) for number in sorted(numbers)]


def contact_columns(contacts: Sequence[Closed], classes: Sequence[str]) -> Columns:
    fields = {name: "label" if name == "class" else name for name in TYPES}
    return {
        **{name: [getattr(news, field) for news, _ in contacts] for name, field in fields.items()},
        "label": [label for _, label in contacts],
        **{f"probability/{name}": [news.probabilities.get(name, 0.0) for news, _ in contacts] for name in classes},
    }


def lone_columns(outcome: Outcome, engine: Engine) -> Columns:
    """A detection that names no contact, such as a plain table's row, is a contact of its own."""
    block, verdicts = outcome.block, outcome.verdicts
    lone = np.flatnonzero(np.equal(verdicts.contact, np.array(None)))
    rows = np.flatnonzero(block.kind == DETECTION)[lone]
    return {
        "stream": [verdicts.stream] * len(lone),
        "contact": [None] * len(lone),
        "number": [None] * len(lone),
        "first": block.seconds[rows],
        "last": block.seconds[rows],
        "looks": np.ones(len(lone), np.int64),
        "label": block.label[rows].tolist(),
        "class": verdicts.label[lone].tolist(),
        "probability": verdicts.probability[lone],
        **{f"probability/{name}": outcome.answers.alone[lone, engine.classes[name]] for name in engine.labels},
    }


class ContactRows:
    """A listener that gathers every model's contacts. Subclasses say where the rows go."""

    needs_news = True

    def __init__(self) -> None:
        self._logs: dict[str, ContactLog] = {}

    def write(self, model: str, columns: Columns) -> None:
        raise NotImplementedError

    def hear(self, model: str, engine: Engine, step: Step) -> None:
        if closed := self._logs.setdefault(model, ContactLog(engine)).add(step.outcome):
            self.write(model, contact_columns(closed, engine.labels))
        if (lone := lone_columns(step.outcome, engine))["contact"]:
            self.write(model, lone)

    def finish(self, model: str, engine: Engine) -> None:
        self.write(model, contact_columns(self._logs.pop(model, ContactLog(engine)).finish(), engine.labels))
