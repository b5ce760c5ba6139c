"""The receiving end of the delivery promise: ordered events in; positions and acknowledgements out."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from ... import limits
from ..events import DETECTION, LABEL, Block, first_detections
from ..messages import Position, Progress, encode, now, parse
from ..mqtt.connection import Received
from ..mqtt.handshake import allows_subscription
from ..mqtt.member import Member, Network, Session
from ..mqtt.names import Identity
from ..wire import topics
from ..wire.decoding import Gatherer
from ..wire.roles import FieldOptions
from ..wire.times import MessageDates
from .drops import BrokerDrops
from .sequencer import Sequencer
from .session import SessionState

# A default Mosquitto drops what is past 1,000 queued messages, and a recorder gets two for each detection.
WINDOW = 400
BATCH_WINDOW = 16_000
_ANNOUNCE_SECONDS = 10  # how long after its last message a stream's position is still repeated
_HEARTBEAT_SECONDS = 1.5  # within which a source that can repair has said so
_IDLE_SECONDS = 0.005
_KINDS = {topics.DETECTION: DETECTION, topics.LABEL: LABEL}


def window(network: Network) -> int:
    return BATCH_WINDOW if network.batch else WINDOW


@dataclass(frozen=True)
class Intake:
    """Where detections come from besides the array's own topics, and what their fields mean."""

    filters: Sequence[str] = ()
    fields: FieldOptions = field(default_factory=FieldOptions)

    def __post_init__(self) -> None:
        for text in self.filters:
            topics.check_filter(text)


class Refusal(NamedTuple):
    topic: str  # in full
    payload: bytes
    reason: str


class Delivery(NamedTuple):
    blocks: list[Block]
    refusals: list[Refusal]
    others: list[Received]
    keys: list[int]  # of the messages that are saved once this is
    repeated: list[int]  # the keys of messages that came again, though they were saved


class ConsumerState:
    """What a consumer must save with its events, so that after a restart it takes each of them once."""

    def __init__(self) -> None:
        self.sequencer, self.session, self.drops, self.dates = (
            Sequencer(),
            SessionState(),
            BrokerDrops(),
            MessageDates(),
        )

    def export(self) -> dict[str, Any]:
        return self.sequencer.export() | self.besides_places(self.session.saved.keys)

    def changes(self, keys: list[int]) -> dict[str, Any]:
        return self.sequencer.export(only_moved=True) | self.besides_places(keys)

    def besides_places(self, keys: Iterable[int]) -> dict[str, Any]:
        drops = self.drops.count, self.drops.latest
        return self.session.export(keys) | {"drops": drops, "dates": self.dates.export()}

    def restore(self, saved: dict[str, Any], blocks: Iterable[Block] = ()) -> None:
        """From an export, or from the changes that came with `blocks`."""
        if "places" in saved:
            self.sequencer.restore(saved)
        self.session.restore(saved)
        self.dates = MessageDates(*saved.get("dates", ()))
        self.drops = BrokerDrops(*saved.get("drops", ()))
        for block in blocks:
            self.sequencer.remember(block)


class Consumer:
    """Call `receive` and save all that it gives. Then call `acknowledge`, and `confirm` if `confirmation_due`."""

    def __init__(
        self,
        network: Network,
        identity: Identity,
        state: ConsumerState,
        session: Session,
        intake: Intake,
        save: Callable[[], None],
        also: Iterable[str] = (),
        glance: Iterable[str] = (),
    ) -> None:
        """`also` are other topics to deliver as they come. Those that it is to `glance` at are not kept for it.

        `save` is called when the state has changed before any event has come.
        """
        self.state, self.sequencer, self.window = state, state.sequencer, window(network)
        self.gatherer = Gatherer(intake.fields, dates=state.dates)
        self.quota: int | None = None  # how many more detections to deliver, if there is a limit
        self.stream_ended = False  # a source is waiting for its last confirmation
        self.prefix, self._filters = topics.prefix(network.array), intake.filters
        self._batches, self._also = {topics.BATCH_EVENTS, topics.resend(identity.name)}, set(also)
        self._unread: list[Received] = []
        self._owed: set[str] = set()
        self._heard: dict[str | None, float] = {}  # when each stream last had a detection
        self._urgent = False
        self._messages = self._events = self._tick = self._cuts = self._breaks = 0
        self._polled_at = time.monotonic()
        self.sequencer.sources_heard_by = _HEARTBEAT_SECONDS

        subscriptions = dict.fromkeys([*_KINDS, *self._batches, *self._also], network.qos)
        subscriptions |= dict.fromkeys([*glance, f"{topics.SOURCE}/+"], 0)  # these must not fill a session's queue
        self._also.update(glance)
        outside = dict.fromkeys(self._filters, network.qos)
        if allows_subscription(network.address, topics.BROKER_DROPS):
            outside[topics.BROKER_DROPS] = 0

        def remember(filters: list[str]) -> None:
            state.session.filters = filters
            save()

        self.connection = Member(network, identity, subscriptions, outside, session, state.session.filters, remember)

    def receive(self, timeout: float, last: bool = False) -> Delivery:
        """The `last` call waits no longer at the gaps that nobody can repair."""
        self.sequencer.moved.clear()
        delivery, received = Delivery([], [], [], [], []), self._poll(timeout)
        self._advance()
        new, again = self.state.session.sort(received)
        delivery.repeated.extend(again)
        self._read(new, delivery)
        if last:
            self.sequencer.stop_waiting()
        delivery.blocks.extend(self._within_quota(self.sequencer.take()))
        released, self.sequencer.released_messages = self.sequencer.released_messages, []
        delivery.keys.extend(self.state.session.save(new, released, self.sequencer.held_messages))
        for block in delivery.blocks:
            if block.detections:
                self._note_heard(block.stream)
            # Not a label, which would then mean the contact that had begun by our clock, and not by the device's.
            untimed = np.isnan(block.time) & np.isnan(block.elapsed) & (block.kind != LABEL)
            if untimed.any():
                block.time = np.where(untimed, now(), block.time)
        self._messages += len(received)
        self._events += sum(map(len, delivery.blocks))
        self._owed |= self.sequencer.moved
        if any(self.idle_seconds(stream) == math.inf for stream in self.sequencer.moved):
            self.stream_ended = self._urgent = True
        return delivery

    @property
    def is_idle(self) -> bool:
        """Whether it has had no detection for a moment."""
        return self.sequencer.now - max(self._heard.values(), default=-math.inf) > _IDLE_SECONDS

    def idle_seconds(self, stream: str | None) -> float:
        """For how long a stream has said nothing: for ever, once it has ended."""
        place = self.sequencer.places.get(stream or "")
        if place and place.ended and not place.missing:
            return math.inf
        return self.sequencer.now - max(self._heard.get(stream, 0.0), place.heard if place else 0.0)

    def acknowledge(self) -> None:
        """Let the broker forget the messages whose events have all been delivered."""
        if (keys := self.state.session.to_acknowledge()) and self._cuts == self.connection.cuts:
            self.connection.acknowledge(keys)

    @property
    def confirmation_due(self) -> bool:
        return self._urgent or self._messages >= WINDOW // 4 or self._events >= self.window // 4

    def confirm(self, state: Literal["reading", "away", "done"] = "reading") -> None:
        """Announce positions. They follow all that was published before, so the broker has that first."""
        if not self.connection.connected:
            return
        if state != "reading":
            self._owed.update(self._active_streams())
        for stream in self._owed & self.sequencer.places.keys():
            place = self.sequencer.places[stream]
            position = Position(
                name=self.connection.name,
                stream=stream,
                seq=min(place.seq, 2**53),
                window=self.window,
                missing=bool(place.early) or (place.missing and not place.started),  # a heartbeat may overtake
                lost=place.lost,
                state=state,
            )
            self.connection.publish(topics.position(self.connection.name, stream), encode(position))
        self._owed.clear()
        self._urgent = self.stream_ended = False
        self._messages = self._events = 0

    def _poll(self, timeout: float) -> list[Received]:
        """With a quota, no more messages than it allows, so that the rest stay with the broker."""
        received = self._unread if self._unread and self.quota != 0 else self._unread + self.connection.poll(timeout)
        events = (n for n, message in enumerate(received) if message.topic not in self._also)
        stop = len(received) if self.quota is None else next(islice(events, self.quota, None), len(received))
        # Those of one connection at a time, because only the latest can acknowledge.
        cuts = received[0].connection if received else self.connection.cuts
        if stop and received[stop - 1].connection != cuts:
            stop = next(n for n, message in enumerate(received) if message.connection != cuts)
        if self._cuts != cuts:
            self._cuts = cuts
            self.state.session.lose_connection()
        if self._breaks != self.connection.breaks and cuts == self.connection.cuts:
            self._breaks = self.connection.breaks
            self.state.session.lose_session()
        self._unread = received[stop:]
        return received[:stop]

    def _note_heard(self, stream: str | None) -> None:
        self._heard.pop(stream, None)
        self._heard[stream] = self.sequencer.now
        if len(self._heard) > limits.STREAMS:
            del self._heard[next(iter(self._heard))]

    def _advance(self) -> None:
        """Time counts only while it is connected and polling, so a pause or an outage runs no timer down."""
        waited, self._polled_at = time.monotonic() - self._polled_at, time.monotonic()
        if self.connection.connected:
            self.sequencer.advance(self.sequencer.now + min(waited, 0.2))
        else:
            self.sequencer.sources_heard_by = self.sequencer.now + _HEARTBEAT_SECONDS
        if self.connection.ticks != self._tick:
            self._tick, self._urgent = self.connection.ticks, True
            self._owed.update(self._active_streams())

    def _read(self, messages: list[Received], delivery: Delivery) -> None:
        gatherer = self.gatherer
        for message in messages:
            topic, payload, gatherer.message = message.topic, message.payload, message.key
            if message.outside and topic == topics.BROKER_DROPS:
                self.state.drops.hear(payload)
            elif topic in self._also and not message.outside:
                delivery.others.append(message)
            elif message.retained or not topic:
                continue  # old news, which would be learned again at every reconnection; or a copy
            elif message.outside:
                self._read_device(topic, payload)
            elif topic in _KINDS:
                gatherer.add(_KINDS[topic], payload)
            elif topic == topics.BATCH_EVENTS:
                gatherer.add_batch(payload)
            elif topic in self._batches:
                self._read_repair(payload, delivery)
            elif topic.startswith(f"{topics.SOURCE}/"):
                self._hear(parse(payload, Progress))
            else:
                self._read_device(self.prefix + topic, payload)
            if gatherer.refused:
                full = topic if message.outside else self.prefix + topic
                self._refuse(delivery, [Refusal(full, *refused) for refused in gatherer.refused])
                gatherer.refused.clear()
        for block in gatherer.take():
            self._offer(block, delivery)

    def _read_repair(self, payload: bytes, delivery: Delivery) -> None:
        """It may come before its source's first heartbeat, and must not then pass for a device that has rebooted."""
        for block in self.gatherer.take():
            self._offer(block, delivery)
        self.gatherer.add_batch(payload)
        for block in self.gatherer.take():
            if block.stream is not None and (place := self.sequencer.place(block.stream)):
                place.repairable = True
            self._offer(block, delivery)

    def _read_device(self, topic: str, payload: bytes) -> None:
        for pattern in self._filters:
            node = topics.wildcard_part(pattern, topic)
            if node is not None and not topics.is_own(topic):
                self.gatherer.add(DETECTION, payload, node=node[-limits.NAME_LENGTH :] or None)
                return

    def _hear(self, report: Progress | None) -> None:
        if report and (place := self.sequencer.place(report.stream)):
            place.repairable, place.sent, place.ended, place.digest = True, report.seq, report.ended, report.digest
            self.stream_ended |= report.ended
            self._owed.add(report.stream)
            self._urgent = True

    def _offer(self, block: Block, delivery: Delivery) -> None:
        stream = block.stream or ""
        had_gap = self._has_gap(stream)
        if not self.sequencer.offer(block):
            reason = f"{len(block)} events of a new stream, past the limit of {limits.STREAMS:,} under way"
            copy = encode({"stream": block.stream, "seq": int(block.seq[0])})
            self._refuse(delivery, [Refusal(self.prefix + topics.DETECTION, copy, reason)])
            self.sequencer.counts["rejected"] += len(block) - 1
        elif self._has_gap(stream) and not had_gap:
            self._owed.add(stream)
            self._urgent = True

    def _refuse(self, delivery: Delivery, refusals: list[Refusal]) -> None:
        delivery.refusals.extend(refusals)
        self.sequencer.counts["rejected"] += len(refusals)

    def _has_gap(self, stream: str) -> bool:
        return stream in self.sequencer.places and bool(self.sequencer.places[stream].early)

    def _within_quota(self, blocks: list[Block]) -> list[Block]:
        if self.quota is None:
            return blocks
        kept = list(first_detections(blocks, self.quota)) if self.quota else []
        self.quota -= sum(block.detections for block in kept)
        for block, used in reversed(list(zip(blocks, [*map(len, kept), *[0] * len(blocks)], strict=False))):
            self.sequencer.give_back(block, used)
            if block.message is not None:  # those of which nothing was delivered stay with the broker
                self.sequencer.held_messages.update({*block.message[used:].tolist()} - {*block.message[:used].tolist()})
        return kept

    def _active_streams(self) -> list[str]:
        places = self.sequencer.places.items()
        return [stream for stream, place in places if self.sequencer.now - place.heard <= _ANNOUNCE_SECONDS]
