"""What is worth telling of each contact: that it has opened, changed class or closed, and its alerts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ...broker.contacts import Contact, Walk
from ...broker.events import UNKNOWN, Alert, ContactNews, ContactState, Floats, Mask, class_key
from ...errors import InputError
from ..learners.contract import NO_CLASS, POOLED, Answers
from .classes import Classes


class AlertRule(NamedTuple):
    """For `unknown`, which has no probability, the share of the contact's looks after which it was `unknown`."""

    label: str
    probability: float

    @classmethod
    def parse(cls, text: str) -> "AlertRule":
        label, _, threshold = text.rpartition(":")
        try:
            probability = float(threshold[:-1]) / 100 if threshold.endswith("%") else float(threshold)
        except ValueError:
            probability = math.nan
        if not (label.strip() and 0 < probability <= 1):
            raise InputError(f"--alert {text}: expected CLASS:PROBABILITY, above 0 and at most 1, such as Xia:0.95")
        return cls(UNKNOWN if class_key(label) == UNKNOWN else label, probability)


class AnsweredLooks(NamedTuple):
    """A block's detections, once they are answered."""

    stream: str | None
    first_number: int  # how many detections the engine had before these
    seconds: Floats
    answers: Answers
    known: Mask  # the classes that the learner had at each
    confirmed: Mask | None  # these two come from the tracker
    motion: Floats | None


@dataclass(slots=True)
class Report:
    """What has been said of one contact."""

    looks: int = 0
    unknown_looks: int = 0
    verdict: str | None = None  # until it is announced
    probabilities: dict[str, float] = field(default_factory=dict)
    last: float | None = None
    motion: list[float] | None = None
    alerts: list[str] = field(default_factory=list)
    closed: bool = False
    group: str | None = None

    @property
    def probability(self) -> float:
        return self.probabilities.get(self.verdict or UNKNOWN, 0.0)


class Announcer:
    def __init__(self) -> None:
        self.reports: dict[Contact, Report] = {}

    def report(self, contact: Contact) -> Report:
        return self.reports.get(contact) or Report()

    def announce(
        self, walk: Walk, looks: AnsweredLooks, classes: Classes, rules: Sequence[AlertRule]
    ) -> tuple[list[ContactNews], list[Alert]]:
        for contact in set(walk.contacts).difference(self.reports):
            if contact is not None:
                self.reports[contact] = Report()
        alerts = self._alerts(rules, walk.contacts or [None] * len(looks.known), looks, classes) if rules else []
        news = self._changes(walk.contacts, looks, classes.names)
        news += [(after - 0.5, one) for after, contact in walk.closings for one in self.close([contact])]
        for contact in walk.forgotten:
            self.reports.pop(contact, None)
        return [one for _, one in sorted(news, key=itemgetter(0))], alerts

    def close(self, contacts: Iterable[Contact]) -> list[ContactNews]:
        """A contact that was never announced, or has been called closed already, goes without a word."""
        closing = self.under_way(contacts)
        for contact in closing:
            self.reports[contact].closed = True
        return [self.describe(contact, "closed") for contact in closing]

    def under_way(self, contacts: Iterable[Contact]) -> list[Contact]:
        """As far as subscribers have been told."""
        return [one for one in contacts if (report := self.reports.get(one)) and report.verdict and not report.closed]

    def describe(self, contact: Contact, state: ContactState) -> ContactNews:
        report = self.reports[contact]
        return ContactNews(
            stream=contact.stream,
            contact=contact.name,
            number=contact.number,
            state=state,
            label=report.verdict or UNKNOWN,
            probability=report.probability,
            probabilities=report.probabilities,
            looks=report.looks,
            first=or_none(contact.first),
            last=report.last,
            motion=report.motion,
            group=report.group,
        )

    def _changes(
        self, contacts: Sequence[Contact | None], looks: AnsweredLooks, names: Sequence[str]
    ) -> list[tuple[float, ContactNews]]:
        """Bring each report up to date with its contact's looks."""
        news: list[tuple[float, ContactNews]] = []
        latest: dict[Contact, int] = {}
        verdicts = np.array([*names, UNKNOWN], object)[looks.answers.choice[:, POOLED]]
        if looks.confirmed is not None:
            verdicts[~looks.confirmed] = None
        for i, (contact, verdict) in enumerate(zip(contacts, verdicts.tolist(), strict=False)):
            if contact is not None:
                report, latest[contact] = self.reports[contact], i
                report.looks += 1
                if verdict != report.verdict and verdict is not None:
                    state: ContactState = "changed" if report.verdict else "open"
                    report.verdict = verdict
                    if not report.closed:
                        _copy_look(report, looks, i, names)
                        news.append((i, self.describe(contact, state)))
        for contact, i in latest.items():
            _copy_look(self.reports[contact], looks, i, names)
        return news

    def _alerts(
        self, rules: Sequence[AlertRule], contacts: Sequence[Contact | None], looks: AnsweredLooks, classes: Classes
    ) -> list[Alert]:
        """A detection with no contact is a contact of its own."""
        raised, unknown = [], looks.answers.choice[:, POOLED] == NO_CLASS
        shares = self._unknown_shares(contacts, unknown & looks.known.any(axis=1))
        spelled = {(classes.find(rule.label), rule.probability): None for rule in rules}
        for c, threshold in spelled:
            if c is None:
                continue
            label, chances = (UNKNOWN, shares) if c < 0 else (classes.names[c], looks.answers.pooled[:, c] * ~unknown)
            reached = (chances >= threshold) & (True if looks.confirmed is None else looks.confirmed)
            key = f"{label}:{threshold}"
            for i in np.flatnonzero(reached).tolist():
                contact = contacts[i]
                said = [] if contact is None else self.reports[contact].alerts
                if key not in said:
                    said.append(key)
                    name, seconds = contact.name if contact else None, or_none(looks.seconds.item(i))
                    number = looks.first_number + i
                    raised.append(Alert(number, looks.stream, name, label, threshold, chances.item(i), seconds))
        return sorted(raised, key=itemgetter(0))

    def _unknown_shares(self, contacts: Sequence[Contact | None], unknown: Mask) -> Floats:
        """At each look after which its pass is `unknown`, the share of the pass's looks after which it was."""
        shares = unknown.astype(float)
        seen = {one: self.reports[one].looks for one in compress(contacts, unknown.tolist()) if one}
        for i, contact in enumerate(contacts if seen else ()):
            if contact is not None and contact in seen:
                seen[contact] += 1
                if unknown[i]:
                    self.reports[contact].unknown_looks += 1
                    shares[i] = self.reports[contact].unknown_looks / seen[contact]
        return shares


def _copy_look(report: Report, looks: AnsweredLooks, i: int, names: Sequence[str]) -> None:
    chances = zip(names, looks.answers.pooled[i].tolist(), strict=True)
    report.probabilities = dict(compress(chances, looks.known[i].tolist()))
    report.group = f"group-{number}" if (number := looks.answers.groups.item(i)) else None
    report.last = or_none(looks.seconds.item(i))
    report.motion = None if looks.motion is None else looks.motion[i].tolist()


def or_none(seconds: float) -> float | None:
    return None if math.isnan(seconds) else seconds
