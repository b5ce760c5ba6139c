"""The classifier's retained messages: `metrics`, `model` and `health`, and its figures at the end."""

import math
import time
from typing import Any

from ... import limits
from ...broker.delivery.fitting import shortened
from ...broker.events import Block
from ...broker.messages import HealthMessage, encode, flatten, now, parse
from ...broker.mqtt.connection import Received
from ...broker.mqtt.member import Member
from ...broker.wire import topics
from ...broker.wire.times import is_epoch
from ...broker.wire.verdicts import DEFAULT_NAME
from ...classifier.engine.health import HealthChange
from ...classifier.engine.scorebook import Outline
from .classifier_state import ClassifierState

_SCORES = ("scored", "accuracy", "precision", "recall", "f1")
_COUNTS = ("detections", "labels", "unmatched", "repeated", "conflicts", "replaced", "expired", "waiting")
_MOST_STREAMS = 16
_MOST_FEATURES = 32
_YIELD_SECONDS = 2.5


class Telemetry:
    """Each classifier has its own topics. The plain ones are for `classifier`, or else the first by name."""

    def __init__(self, state: ClassifierState, connection: Member) -> None:
        self.rate, self._lag = 0.0, math.nan
        self._state, self._connection, self._name = state, connection, connection.name
        self._since, self._detections = time.monotonic() - 1, state.engine.detections
        self._counts_before = self.counts()
        self._model_published: object = None
        self._outranked_until = 0.0 if self._name == DEFAULT_NAME else time.monotonic() + 1.2  # it listens first
        self._has_rival = False
        self._nodes_told: set[str] = set()

    def saw(self, block: Block) -> None:
        if len(block) and is_epoch(block.time[0]):
            self._lag = now() - float(block.time[0])

    def hear(self, message: Received) -> None:
        other = None if message.retained else (parse(message.payload, dict[str, Any]) or {}).get("name")
        if isinstance(other, str) and (other != DEFAULT_NAME, other) < (self._name != DEFAULT_NAME, self._name):
            self._outranked_until, self._has_rival = time.monotonic() + _YIELD_SECONDS, True

    def start_afresh(self) -> None:
        """For a broker that may have forgotten what was retained, or another engine."""
        self._model_published, self._detections = None, self._state.engine.detections
        states = self._state.engine.healths.states()
        for node in self._nodes_told - states.keys():
            self._connection.publish(topics.health(node), b"", qos=1, retain=True)
        self._nodes_told = set()
        for stream, change in states.values():
            self.publish_health(stream, change)

    def publish_health(self, stream: str | None, change: HealthChange) -> None:
        fields = {name: value for name, value in change._asdict().items() if name != "row"}
        message = HealthMessage(time=now(), name=self._name, stream=stream, **fields)
        self._connection.publish(topics.health(change.node), encode(message), qos=1, retain=True)
        if len(self._nodes_told) < limits.NODES:
            self._nodes_told.add(change.node)

    def publish(self, last: bool = False) -> None:
        """Call once a second: the rate is that since the last call."""
        engine = self._state.engine
        plain_too = time.monotonic() > self._outranked_until or (last and not self._has_rival)
        if last:
            self._connection.wait_until(lambda: time.monotonic() - self._since >= 1, 1)
        self._publish(topics.METRICS, topics.metrics(self._name), self._metrics(), plain_too)
        learned = int(engine.profiles.moments.seen.sum()), engine.contacts.counts["replaced"], engine.labels, plain_too
        if learned != self._model_published:
            self._model_published = learned
            self._publish(topics.MODEL, topics.model(self._name), self._model(), plain_too)

    def counts(self) -> dict[str, int]:
        counts = dict(self._state.consumer.sequencer.counts, broker_dropped=self._state.consumer.drops.count)
        counts["session_breaks"] = self._state.consumer.session.breaks
        counts["rejected"] += self._state.engine.contacts.counts["refused"]
        return counts

    def this_run(self, stream: str | None = None) -> dict[str, Any]:
        """The figures of one stream, or of all."""
        book = self._state.engine.scorebook
        run = book.streams.get(stream, Outline()) if stream else Outline() if self._state.in_earlier_run else book.run
        return run.summary() | {name: count - self._counts_before[name] for name, count in self.counts().items()}

    def summary(self) -> dict[str, Any]:
        """The scores are the latest run's, and the counts are for the state's whole life."""
        engine = self._state.engine
        parts = {"this_run": self.this_run(), "lifetime": engine.scorebook.lifetime.summary()}
        return {**engine.scores(), "verdicts": engine.detections, **self.counts(), **parts}

    def _publish(self, plain: str, own: str, body: dict[str, Any], plain_too: bool) -> None:
        payload = encode(flatten({"time": now(), "name": self._name, "model": self._state.model.spec, **body}))
        for topic in (own, plain) if plain_too else (own,):
            self._connection.publish(topic, shortened(payload, self._connection.room(topic)), retain=True)

    def _metrics(self) -> dict[str, Any]:
        engine, model = self._state.engine, self._state.model
        self.rate = (engine.detections - self._detections) / max(time.monotonic() - self._since, 1e-3)
        self._since, self._detections = time.monotonic(), engine.detections
        scores, book, places = engine.scores(), engine.scorebook, self._state.consumer.sequencer.places.values()
        streams = [(name, outline) for name, outline in book.streams.items() if name is not None]
        lifetime = book.lifetime.summary()
        body = {
            "rate": round(self.rate, 1),
            "lag": None if math.isnan(self._lag) else max(self._lag, 0.0),
            "behind": sum(max(place.sent - place.seq, 0) for place in places),
            **self.counts(),
            **{name: scores[name] for name in _COUNTS},
            "drifts": model.drift_count,
            "last_drift": max(model.drifts(), default=None),
            "frozen": engine.settings.frozen,
            "earlier_run": self._state.in_earlier_run,
            "run_detections": book.run.verdicts,
            "learned_before": book.run.learned_before,
            **{f"lifetime_{name}": lifetime[name] for name in ("accuracy", "contact_accuracy")},
            "stream": {name: outline.summary() for name, outline in streams[-_MOST_STREAMS:]},
        }
        for prefix, summary in (("", scores["by_detection"]), ("contact_", scores["by_contact"])):
            for window, part in (("", summary), ("recent_", summary["recent"])):
                body |= {window + prefix + name: part[name] for name in (*_SCORES, "confusion")}
                body[f"{window}{prefix}class"] = part["classes"]
                commonest = max((figures["support"] for figures in part["classes"].values()), default=0)
                body[f"{window}baseline_{prefix}accuracy"] = commonest / part["scored"] if commonest else None
        return body

    def _model(self) -> dict[str, Any]:
        engine = self._state.engine
        features = engine.columns.features
        sizes = {"classes": len(engine.labels), "features": len(features)}
        return sizes | engine.profiles.summary(engine.classes.names, engine.labels, features[:_MOST_FEATURES])
