"""What a live classifier says in the terminal: a line for each closed contact, and a running score."""

import logging
from collections.abc import Iterator
from typing import Any

from ...broker.delivery.drops import possible_losses
from ...broker.events import UNKNOWN, ContactNews, Verdicts
from ...notices import RateLimit
from ..console import Every, percent, printable
from .classifier_state import ClassifierState, StepResult

log = logging.getLogger(__name__)


class Ticker:
    def __init__(self, state: ClassifierState, show_verdicts: bool) -> None:
        self._state, self._show_verdicts = state, show_verdicts
        self._changes, self._lone_looks = RateLimit(burst=3, per_second=0.5), RateLimit(burst=20, per_second=5)
        self._score_due, self._scored_at = Every(1.9), (state.engine.detections, state.engine.contacts.counts["labels"])
        self._said_waiting, self._faulty = False, set[str]()

    def show(self, answers: StepResult) -> None:
        if not self._show_verdicts or not (answers.outcomes or answers.news):
            return
        taught = bool(self._state.model.labels)
        if not (taught or self._said_waiting):
            self._said_waiting = True
            log.info("Waiting for labels: until the first comes, every verdict is unknown.")
        lines = [line for outcome in answers.outcomes if taught for line in self._lone_lines(outcome.verdicts)]
        for alert in (alert for outcome in answers.outcomes for alert in outcome.alerts):
            subject = "detection" if alert.contact is None else f"contact {printable(alert.contact)}"
            lines.append(f"{subject:<16} {'ALERT:':<12} {_answer(alert.label, alert.probability)}")
        for change in (change for outcome in answers.outcomes for change in outcome.health):
            if change.state != "sound" or change.node in self._faulty:
                self._faulty.discard(change.node) if change.state == "sound" else self._faulty.add(change.node)
                reading = f" ({printable(change.reading)})" if change.reading else ""
                lines.append(f"node {printable(change.node):<11} {change.state}{reading}")
        for news in answers.news:
            if news.state == "closed":
                lines.append(_line(news, "closed:"))
            elif news.label != UNKNOWN and self._changes.take():
                lines.append(_line(news, "pass so far:"))
        if lines:
            print("\n".join(lines), flush=True)

    def score(self, rate: float) -> None:
        engine = self._state.engine
        progress = engine.detections, engine.contacts.counts["labels"]
        if progress == self._scored_at or not self._score_due():
            return
        self._scored_at, scores, run = progress, engine.scores(), engine.scorebook.run
        log.info(
            "-- %s verdicts (%s/s), %s labels; right: %s of detections, %s of contacts, %s of recent contacts",
            f"{run.verdicts:,}",
            f"{rate:,.0f}",
            f"{run.labels:,}",
            percent(scores["accuracy"]),
            percent(scores["contact_accuracy"]),
            percent(scores["by_contact"]["recent"]["accuracy"]),
        )

    def _lone_lines(self, verdicts: Verdicts) -> Iterator[str]:
        for row, contact in enumerate(verdicts.contact.tolist()):
            if contact is None:
                if not self._lone_looks.take():
                    return
                yield f"{'detection':<16} {'this look:':<12} {_answer(verdicts.label[row], verdicts.probability[row])}"


def describe_result(run: dict[str, Any]) -> str:
    sentences = ["{verdicts:,} verdicts and {labels:,} labels; {lost:,} lost, {rejected:,} rejected.".format(**run)]
    sentences += possible_losses(run)
    sentences.append(
        f"Right: {percent(run['accuracy'])} of detections, {percent(run['contact_accuracy'])} of contacts."
    )
    if run["learned_before"]:
        sentences.append(f"{run['learned_before']:,} contacts had been learned before, and were not scored.")
    return " ".join(sentences)


def _line(news: ContactNews, state: str) -> str:
    looks = "1 look" if news.looks == 1 else f"{news.looks} looks"
    return f"contact {printable(news.contact):<8} {state:<12} {_answer(news.label, news.probability)}  after {looks}"


def _answer(label: str, probability: float) -> str:
    return f"{printable(label):<9} {'' if label == UNKNOWN else f'{probability:.0%}':>4}"
