"""The engine, between a consumer and the topics of its answers."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Iterator, Sequence

from ...broker.delivery.consumer import Consumer, Delivery, Refusal
from ...broker.delivery.outbox import publish_announcements, publish_verdicts
from ...broker.events import KINDS
from ...broker.messages import Rejected, encode, now
from ...broker.mqtt.connection import Received
from ...broker.mqtt.member import Network, Session
from ...broker.mqtt.names import Identity, NameClaim
from ...broker.wire import topics
from ...broker.wire.announcements import rejected_label_receipt
from ...broker.wire.encoding import event_messages
from ...classifier.engine import Engine, Outcome
from ...classifier.kernels.progress import watching
from ...notices import Notices
from ..console import Stop, print_json, printable
from ..training import introduce
from ..tuning import hand_back_large_blocks, run_steadily
from .classifier_settings import ClassifierSettings, claim_names
from .classifier_state import ClassifierState, StepResult, open_state
from .explainer import Explainer
from .telemetry import Telemetry
from .ticker import Ticker, describe_result

log = logging.getLogger(__name__)
_SHARED_WAIT = 0.002  # for each of several classifiers, whose messages wait meanwhile
_GLANCED = (topics.METRICS, topics.QUESTION)
_CLIP = 256  # bytes of a rejected payload


def serve(settings: ClassifierSettings, network: Network, detections: int | None, json: bool) -> None:
    stop = Stop()
    with contextlib.ExitStack() as stack:
        with stop.at_once():
            claims = claim_names([settings], network, stack)
        (classifier,) = stack.enter_context(
            start_classifiers([settings], claims, network, stop, show_verdicts=not json)
        )
        classifier.consumer.quota = detections
        log.info("Classifying keelwatch/%s on %s with %s.", network.array, network.address, classifier.state.model.spec)
        while not stop.is_set() and classifier.consumer.quota != 0:
            classifier.step(0.1)
    if json:
        print_json(classifier.telemetry.summary())
    log.info(describe_result(classifier.telemetry.this_run()))


@contextlib.contextmanager
def start_classifiers(
    classifying: Sequence[ClassifierSettings],
    claims: Sequence[NameClaim],
    network: Network,
    stop: Stop,
    show_verdicts: bool,
) -> Iterator[list["Classifier"]]:
    """Only the first shows its verdicts. None connects until all are compiled, as it could not keep its word."""

    def say(activity: str) -> None:
        for claim in claims:
            claim.say(activity)

    with contextlib.ExitStack() as stack:
        with stop.at_once(), watching(say):
            states = [stack.enter_context(open_state(settings, network)) for settings in classifying]
        classifiers: list[Classifier] = []
        for state, claim in zip(states, claims, strict=True):
            classifiers.append(Classifier(state, network, claim.identity, show_verdicts and not classifiers))
            claim.close()
            stack.enter_context(classifiers[-1].connection)
        # A tracker is compiled when its first stream comes, which must not hold up a stop.
        with watching(lambda _: sys.exit(0) if stop.is_set() else None):
            yield classifiers
        for classifier in classifiers:
            classifier.finish()


def step_all(classifiers: Sequence["Classifier"], seconds: float) -> None:
    for classifier in classifiers:
        classifier.step(seconds if len(classifiers) == 1 else min(seconds, _SHARED_WAIT))


class Classifier:
    """Each step journals a group of events, applies them, publishes the answers, and only then acknowledges."""

    def __init__(self, state: ClassifierState, network: Network, identity: Identity, show_verdicts: bool) -> None:
        had_one = state.durable.resumed and (state.consumer.session.filters or state.engine.detections)
        session: Session = "resumed" if had_one and not network.broker_is_new else "new" if state.folder else "none"
        intake, save = state.settings.intake, state.note_progress
        self.consumer = Consumer(network, identity, state.consumer, session, intake, save, glance=_GLANCED)
        self.name, self.state, self.connection = identity.name, state, self.consumer.connection
        self.telemetry = Telemetry(state, self.connection)
        self._explainer = Explainer(state, self.name)
        self.first_at = self.last_at = 0.0  # when the first detection came, and the latest verdict went
        self._network, self._ticker, self._notices = network, Ticker(state, show_verdicts), Notices(log)
        self._connections = self._tick = 0
        introduce(self.consumer.gatherer.roles, state.engine)
        run_steadily()
        hand_back_large_blocks()

    def step(self, timeout: float, last: bool = False) -> None:
        consumer, state = self.consumer, self.state
        delivery = consumer.receive(timeout, last)
        self._repeat_if_reconnected()
        publish_verdicts(self.connection, self._network, state.outbox.answering(delivery.repeated))
        if delivery.blocks or delivery.refusals or delivery.keys:
            self._classify(delivery)
        consumer.acknowledge()
        for message in delivery.others:
            self._hear(message)
        ticked, self._tick = self.connection.ticks != self._tick, self.connection.ticks
        if ticked or consumer.stream_ended:
            self._close_silent_contacts()
        if self.connection.delivered:
            state.outbox.note_delivery()
        if consumer.confirmation_due:
            state.durable.settle(to_disk=consumer.stream_ended)
            self._repeat_if_reconnected()
            consumer.confirm()
        if ticked:
            state.note_progress()
            self.telemetry.publish()
            self._ticker.score(self.telemetry.rate)

    def move_to(self, engine: Engine, outcomes: list[Outcome], stream: str, seq: int) -> None:
        """Become an engine that has had a stream up to `seq`, and tell how its latest outcomes left the contacts."""
        publish_announcements(self.connection, self.state.replace_engine(engine, outcomes))
        self._explainer = Explainer(self.state, self.name)
        for outcome in outcomes:
            self._explainer.see(outcome)
        self.consumer.sequencer.resume(stream, seq, repairable=True)
        self.telemetry.start_afresh()
        self.telemetry.publish()
        self.connection.round_trip()

    def take_the_rest(self) -> None:
        """Answer what is on its way, such as a source's last word."""
        if self.consumer.quota != 0:
            self.connection.round_trip(1)
            self.step(0, last=True)
        self._close_silent_contacts()

    def finish(self) -> None:
        """Leave the last scores retained, and a snapshot that needs no journal."""
        connection = self.connection
        self.take_the_rest()
        self.telemetry.publish(last=True)
        if connection.wait_until(lambda: connection.delivered or not connection.connected, 5) and connection.delivered:
            self.state.outbox.clear()
        self.state.durable.save(stopped_cleanly=True)
        self.consumer.confirm("away")

    def _hear(self, message: Received) -> None:
        if message.topic == topics.METRICS:
            self.telemetry.hear(message)
        elif answer := not message.retained and self._explainer.answer(message.payload):
            self.connection.publish(topics.EXPLANATION, answer)

    def _classify(self, delivery: Delivery) -> None:
        arrived, answers = time.monotonic(), self.state.apply(delivery)
        self._publish(answers)
        refusals = list(delivery.refusals)
        for outcome in answers.outcomes:
            self._explainer.see(outcome)
            if len(outcome.verdicts):
                self.first_at, self.last_at = self.first_at or arrived, time.monotonic()
                self.telemetry.saw(outcome.given)
            for change in outcome.health:
                self.telemetry.publish_health(outcome.verdicts.stream, change)
            refusals += self._refusals(outcome)
            for receipt in outcome.receipts:
                if receipt.outcome in ("unmatched", "conflict"):
                    label, reason = printable(repr(receipt.label)), printable(receipt.reason)
                    self._notices.warn("The label %s was not learned (%s): %s.", label, receipt.outcome, reason)
        labels = (refusal for refusal in delivery.refusals if refusal.topic == self.consumer.prefix + topics.LABEL)
        receipts = (rejected_label_receipt(payload, reason, self.connection.name) for _, payload, reason in labels)
        publish_announcements(self.connection, filter(None, receipts))
        for topic, payload, reason in refusals:
            self._notices.warn("Rejected a message on %s: %s", printable(topic), printable(reason))
            message = Rejected(time=now(), topic=topic, reason=reason, payload=payload[:_CLIP].decode(errors="replace"))
            self.connection.publish(topics.REJECTED, encode(message), self._network.qos)

    def _refusals(self, outcome: Outcome) -> Iterator[Refusal]:
        for row, reason in outcome.refused:
            event = outcome.given.cut(row, row + 1)
            yield Refusal(self.consumer.prefix + KINDS[event.kind[0]], encode(event_messages(event)[0]), reason)

    def _publish(self, answers: StepResult) -> None:
        publish_verdicts(self.connection, self._network, (outcome.verdicts for outcome in answers.outcomes))
        publish_announcements(self.connection, answers.announcements)
        self.connection.flush()
        self._ticker.show(answers)

    def _close_silent_contacts(self) -> None:
        """A stream's own clock stops with it, so the last of its contacts would otherwise never close."""
        engine, idle = self.state.engine, self.consumer.idle_seconds
        silences = [(stream, idle(stream)) for stream in engine.contacts.streams]
        if engine.settings.share_contacts:
            silences = [(None, min(map(idle, engine.scorebook.streams), default=math.inf))]
        self._publish(self.state.conclude([(stream, seconds) for stream, seconds in silences if seconds >= 1]))

    def _repeat_if_reconnected(self) -> None:
        if self._connections != self.connection.connections:
            self._connections = self.connection.connections
            self.telemetry.start_afresh()
            publish_verdicts(self.connection, self._network, self.state.outbox.verdicts)
            publish_announcements(self.connection, self.state.outbox.announcements)
