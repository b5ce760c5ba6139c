"""A classifier's answers to questions about its contacts. It only reads the engine, so asking changes no result."""

import heapq
import math
import time
from collections import OrderedDict
from collections.abc import Sequence
from itertools import islice
from typing import Any, Protocol

import numpy as np

from ...broker.contacts import Contact
from ...broker.events import UNKNOWN, Ints
from ...broker.messages import Id, encode, now, parse
from ...broker.wire.explanations import ContactFacts, Explanation, Question, explanation_message
from ...broker.wire.verdicts import DEFAULT_NAME
from ...classifier import Learner
from ...classifier.engine import Engine, Outcome
from .evidence import Looks, evidence_tables
from .recent_looks import RecentLooks

_LISTED, _MOST_PASSING, _MOST_SEARCHED = 9, 120, 5_000  # contacts
_MOST_LOOKS, _LOOKS_FOR_NODES = 120, 400
_MOST_KEPT = 16  # contacts that were asked about, whose looks outlast the ring
_SHARE_OF_TIME, _BURST_SECONDS = 0.03, 0.2  # of the processor, for answering
_MOTION = ("x", "y", "vx", "vy", "xx", "xy", "yy")


class HasEngine(Protocol):
    @property
    def engine(self) -> Engine: ...

    @property
    def model(self) -> Learner: ...


class Explainer:
    def __init__(self, state: HasEngine, name: str = DEFAULT_NAME) -> None:
        self._state, self._name, self._recent = state, name, RecentLooks()
        self._kept: OrderedDict[tuple[str, int], Looks] = OrderedDict()  # of those asked about, by key and looks
        self._allowance, self._asked_at = _BURST_SECONDS, time.monotonic()

    def see(self, outcome: Outcome) -> None:
        self._recent.add(outcome)

    def answer(self, payload: bytes) -> bytes | None:
        """None if it is no question for this classifier, or if questions have had their share of its time."""
        question, since, self._asked_at = parse(payload, Question), self._asked_at, time.monotonic()
        self._allowance = min(self._allowance + _SHARE_OF_TIME * (self._asked_at - since), _BURST_SECONDS)
        if question is None or question.name not in (None, self._name) or self._allowance <= 0:
            return None
        began, engine = time.thread_time(), self._state.engine
        self._recent.catch_up(engine)
        head = Explanation(time=now(), name=self._name, id=question.id, about=question.about, classes=engine.labels)
        answer = self._evidence(head, question.about) if question.about else self._overview(head, question.keys)
        self._allowance -= time.thread_time() - began
        return answer

    def _overview(self, head: Explanation, keys: Sequence[str]) -> bytes:
        engine, recent = self._state.engine, self._recent
        contacts, last, report = engine.contacts, recent.latest(1), engine.announcer.report
        head.stream = recent.stream if len(last) else next(reversed(contacts.streams), None)
        stream = contacts.streams.get(None if engine.settings.share_contacts else head.stream)
        heard = islice(reversed(stream.open), 4 * _MOST_PASSING) if stream else ()
        passing = [one for one in heard if report(one).verdict][:_MOST_PASSING]
        head.clock = (
            _finite(recent.get("seconds", last)[0]) if len(last) else report(passing[0]).last if passing else None
        )
        head.nodes = [node for node in engine.columns.node_numbers if node]

        waiting = list(islice(reversed(contacts.waiting), _MOST_SEARCHED))
        closed = [one for one in waiting if report(one).closed]
        uncertain = [
            closed[n] for n in np.argsort(np.negative(engine.worth_labelling(closed)), kind="stable")[:_LISTED]
        ]
        newest = {*passing, *waiting[:_MOST_PASSING], *islice(reversed(contacts.labelled), _MOST_PASSING)}
        announced = (one for one in newest if report(one).verdict)
        named = [self._facts(one) for one in heapq.nlargest(_LISTED, announced, key=lambda one: one.number)]
        rows = recent.latest(_LISTED)[::-1]
        lone = [
            self._lone_facts(row) for row, name in zip(rows, recent.get("contact", rows), strict=True) if name is None
        ]
        latest = (lone[: max(_LISTED - len(named), len(lone) // 2)] + named)[:_LISTED]

        lists = latest, list(map(self._facts, uncertain)), list(map(self._facts, passing))
        self._add_nodes(lists[2])
        head.latest, head.uncertain, head.passing = ([one.key for one in listed] for listed in lists)
        asked = [found[0] for found in map(self._find, keys) if found]
        facts = {one.key: one for listed in (asked, *lists) for one in listed}
        return explanation_message(head, list(facts.values()), {})

    def _evidence(self, head: Explanation, key: str) -> bytes:
        found = self._find(key)
        if found is None:
            return explanation_message(head, [], {})
        facts, source = found
        looks = self._looks(facts, source)
        tables = evidence_tables(head, looks, self._state.engine, self._state.model) if len(looks.x) else {}
        return explanation_message(head, [facts], tables)

    def _find(self, key: str) -> tuple[ContactFacts, Contact | int] | None:
        """A contact, or a lone detection and its row. A key is a stream, a name, and a first time or a number."""
        match parse(key.encode(), tuple[str | None, Id | None, float | None]):
            case (stream, None, number):
                rows = self._recent.latest()
                rows = rows[self._recent.get("number", rows) == number]
                if len(rows) and self._recent.get("contact", rows)[0] is None:
                    facts = self._lone_facts(rows[0])
                    return (facts, int(rows[0])) if facts.stream == stream else None
            case (stream, name, first):
                engine, began = self._state.engine, math.nan if first is None else first
                for one in engine.contacts.find(stream, str(name), began, began):
                    if one.stream == stream and engine.announcer.report(one).verdict:
                        return self._facts(one), one
        return None

    def _facts(self, contact: Contact) -> ContactFacts:
        report = self._state.engine.announcer.report(contact)
        motion: dict[str, Any] = {
            name: _finite(round(value, 2)) for name, value in zip(_MOTION, report.motion or (), strict=False)
        }
        return ContactFacts(
            key=encode([contact.stream, contact.name, contact.first]).decode(),
            number=contact.number,
            stream=contact.stream,
            name=contact.name,
            state="closed" if report.closed else "open",
            verdict=report.verdict or UNKNOWN,
            probability=None if report.verdict == UNKNOWN else round(report.probability, 4),
            group=report.group,
            looks=report.looks,
            label=contact.label,
            last=report.last,
            **motion,
        )

    def _lone_facts(self, row: int) -> ContactFacts:
        columns = "stream", "number", "class", "confidence", "label"
        stream, number, verdict, confidence, label = (
            self._recent.get(name, np.array([row])).item() for name in columns
        )
        key, probability = encode([stream, None, number]).decode(), None if verdict == UNKNOWN else round(confidence, 4)
        return ContactFacts(
            key=key, number=number, stream=stream, verdict=verdict, probability=probability, label=label
        )

    def _add_nodes(self, passing: list[ContactFacts]) -> None:
        """Give each the nearest node among its last few looks, by which a map can place one that has no track."""
        rows, heard = self._recent.latest(_LOOKS_FOR_NODES), dict[Any, list[tuple[float, str]]]()
        columns = (self._recent.get(name, rows).tolist() for name in ("stream", "contact", "node", "range"))
        for stream, name, node, distance in zip(*columns, strict=True):
            if node is not None:
                heard.setdefault((stream, name), []).append((math.inf if math.isnan(distance) else distance, node))
        for facts in passing:
            if looks := heard.get((facts.stream, facts.name)):
                distance, facts.node = min(looks[:-5:-1], key=lambda look: look[0])
                facts.range = _finite(round(distance, 1))

    def _looks(self, facts: ContactFacts, source: Contact | int) -> Looks:
        store: Any = self._recent
        if isinstance(source, int):
            rows = np.array([source])
        elif source.rows:
            store, rows = self._state.engine.held, np.array(source.rows[-_MOST_LOOKS:])
        else:
            rows = self._recent_rows(source, facts.looks)
        looks, key = Looks(store.get("x", rows), store.get("pooled", rows)), (facts.key, facts.looks)
        if len((kept := self._kept.pop(key, looks)).x) > len(looks.x):
            looks = kept
        self._kept[key] = looks
        if len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)
        return looks

    def _recent_rows(self, contact: Contact, looks: int) -> Ints:
        recent, rows = self._recent, self._recent.latest()
        rows = rows[recent.get("contact", rows) == contact.name]
        rows = rows[recent.get("stream", rows) == contact.stream]
        later = recent.get("seconds", rows) > contact.last + self._state.engine.contacts.silence  # and of the same name
        rows = rows[~later]
        return np.asarray(rows[-min(looks, _MOST_LOOKS) :])


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
