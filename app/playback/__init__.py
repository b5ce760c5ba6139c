"""`run FILE`: a recording played to classifiers that can be moved to any moment of it."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...broker.delivery.broadcast import Broadcast, DeliveryTerms, SendReport
from ...broker.delivery.publisher import Publisher, join_as_source
from ...broker.delivery.steering import Steered, Steering
from ...broker.mqtt.member import Network
from ...broker.wire.times import is_epoch
from ..console import Stop
from ..services.classifier import Classifier, step_all
from ..services.replay import Excerpt
from ..services.steering import moment
from .checkpoints import Checkpoints
from .indexed_events import IndexedEvents

log = logging.getLogger(__name__)
_LONGEST_WAIT = 0.01  # for the classifiers' messages, after which the source must look for commands


def play(
    excerpt: Excerpt,
    speed: float,
    terms: DeliveryTerms,
    classifiers: Sequence[Classifier],
    network: Network,
    stop: Stop,
) -> SendReport:
    assert terms.stream is not None
    with tempfile.TemporaryDirectory(prefix="keelwatch-") as folder, tempfile.TemporaryFile() as file:
        with stop.at_once():
            events = IndexedEvents(file, excerpt.events(), terms.stream)
        log.info(
            "Playing %s: %s events over %s s.", excerpt, f"{events.count:,}", f"{events.ended - events.began:,.0f}"
        )
        steering = _Playback(events, excerpt.digest, classifiers, Path(folder))
        with join_as_source(network, "replay", numbered=True) as connection:
            broadcast = Broadcast(events.blocks, terms.stream, speed, terms, steering)
            return Publisher(connection, network, broadcast, stop, steering.meanwhile).run()


class _Playback(Steering):
    def __init__(self, events: IndexedEvents, digest: str, classifiers: Sequence[Classifier], folder: Path) -> None:
        super().__init__()
        self.began, self.commands["seek"] = events.began, self._seek
        self._events, self._classifiers, self._seeks = events, classifiers, 0
        self._checkpoints = [
            Checkpoints(one.state, events, digest, folder / str(n)) for n, one in enumerate(classifiers)
        ]

    def facts(self) -> dict[str, Any]:
        began = self._events.began * 1000
        return {
            "span": self._events.ended - self.began,
            "began": began if is_epoch(began) else None,
            "seeks": self._seeks,
        }

    def meanwhile(self, seconds: float) -> None:
        """While the stream is ahead of its time, get ready for seeks."""
        caught_up = all(one.consumer.is_idle for one in self._classifiers)
        busy = bool(seconds and caught_up and self.allowed) and any(each.advance() for each in self._checkpoints)
        step_all(self._classifiers, 0 if busy else min(seconds, _LONGEST_WAIT))

    def _seek(self, source: Steered, words: list[str]) -> str:
        events = self._events
        seconds = min(moment(words, self.began), events.ended)
        seq = events.count_by(seconds)
        states = [checkpoints.at(seq) for checkpoints in self._checkpoints]
        source.settle()
        source.pace.move_to(seconds)
        self._seeks += 1
        source.jump(seq, events.blocks(seq), events.notes_in_force(seq))
        for classifier, (engine, outcomes) in zip(self._classifiers, states, strict=True):
            classifier.move_to(engine, outcomes, events.stream, seq)
        return f"At {seconds - self.began:,.1f} s, after {states[0][0].detections:,} detections."
