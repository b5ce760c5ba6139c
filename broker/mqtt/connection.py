"""One client's connection to a broker. It has no thread: things happen only inside `poll`."""

import contextlib
import logging
import math
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from ... import limits
from ...errors import RunError
from ..wire import topics
from . import handshake
from .address import Address
from .handshake import CONNECT_SECONDS, BrokerLimits
from .outgoing import Destination, Outgoing

log = logging.getLogger(__name__)
SESSION_DAYS = 7
_RETRY_SECONDS = 0.25
_SETTLE_SECONDS = 1.5  # after a broker restarts, time for ordinary subscribers to come back too
_MOST_QUEUED = 60_000
_FILTERS_AT_ONCE = 8  # AWS IoT's limit
_BRIEF_SECONDS, _MOST_BRIEF = 3, 5  # so many connections in a row, each cut so soon, are not chance
_FINAL_REASONS = ("Packet too large", "Not authorized", "Destination name invalid", "Session taken over")


class Received(NamedTuple):
    topic: str  # below the array's prefix, or in full if it is `outside`
    payload: bytes
    retained: bool
    outside: bool = False
    key: int = 0  # with a session, its packet id and a checksum; 0 if it needs no acknowledgement
    resent: bool = False
    connection: int = 0  # how many cuts there had been; only the latest connection can acknowledge


class BrokerSession(NamedTuple):
    name: str
    resumed: bool  # so that the broker should have it
    old_filters: Sequence[str]  # that it may still be subscribed to
    remember: Callable[[list[str]], None]  # is given the same for the next time, before and after they change


class Connection:
    """Topics are given and reported without `keelwatch/<array>/`. A lost connection is made again.

    `outside` are filters in full. With a `session`, the broker keeps messages until they are acknowledged, even
    while no client is connected.
    """

    def __init__(
        self,
        address: Address,
        array: str,
        subscriptions: Mapping[str, int],
        outside: Mapping[str, int] | None = None,
        will: tuple[str, bytes] | None = None,
        session: BrokerSession | None = None,
    ) -> None:
        self.address, self.connected = address, False
        self.connections = 0  # how many times it has connected and subscribed
        self.cuts = 0  # how many times it has been cut off, after which earlier ids cannot be acknowledged
        self.breaks = 0  # how many times the broker has kept nothing for it while it was away
        self._array = array
        self._prefix = self._spelled(topics.prefix(array))
        wanted = {self._full(name): qos for name, qos in subscriptions.items()} | {**(outside or {})}
        self._filters = topics.without_overlap(wanted)
        self._stale = [*session.old_filters, *wanted] if session and session.resumed else []
        self._stale = [name for name in dict.fromkeys(self._stale) if name not in self._filters]
        self._previous: tuple[str, bytes] | None = None
        if session:
            session.remember([*self._stale, *self._filters])
        self._inbox: list[Received] = []
        self._awaited: dict[int, list[str]] = {}  # the filters of each subscription that has no answer yet
        self._failure: RunError | None = None
        self._next_chores, self._ready_at, self._began_at, self._brief = 0.0, math.inf, 0.0, 0
        self._session, self._has_session = session, session is not None

        allowed = handshake.broker_limits(address)
        client = self._client = handshake.make_client(
            address, allowed.mqtt5, session and session.name, self._has_session
        )
        self._outgoing = Outgoing(client, address, allowed)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        if will:
            client.will_set(self._full(will[0]), will[1], allowed.qos, allowed.retain)
        handshake.connect(client, address, **(_mqtt5_options(self._has_session) if allowed.mqtt5 else {}))
        self.wait_until(lambda: self.connected or client.socket() is None, CONNECT_SECONDS)
        if not self.connected:
            raise RunError(f"{address} hung up at the start; it may deny this user the topics under {self._prefix}")
        self._leave_old_filters()

    @property
    def allowed(self) -> BrokerLimits:
        return self._outgoing.allowed

    @property
    def unacknowledged(self) -> int:
        return len(self._outgoing)

    @property
    def unsent_bytes(self) -> int:
        return len(self._client.wire.outgoing)

    @property
    def delivered(self) -> bool:
        """Whether the broker has all that was published."""
        return self.connected and not (self.unacknowledged or self.unsent_bytes)

    def room(self, topic: str) -> int:
        """The largest payload that the broker takes on a topic."""
        return self._outgoing.room(self._topic(topic))

    def publish(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> None:
        """Queue a message. At QoS 1 it is kept, over reconnections, until the broker has acknowledged it."""
        self.publish_all(topic, [payload], qos, retain)

    def publish_all(self, topic: str, payloads: list[bytes], qos: int, retain: bool = False) -> None:
        while self.unacknowledged > _MOST_QUEUED:
            self._exchange(_RETRY_SECONDS)
        if qos or self.connected:
            self._outgoing.add(self._topic(topic), payloads, qos, retain)
        self._raise_failure()

    def acknowledge(self, keys: list[int]) -> None:
        self._outgoing.acknowledge([key >> 32 for key in keys])

    def subscribe(self, names: Iterable[str], qos: int) -> None:
        """Add topics until the connection is next lost."""
        self._subscribe([(self._full(name), qos) for name in names])

    def unsubscribe(self, names: Iterable[str]) -> None:
        self._client.unsubscribe(list(map(self._full, names)))

    def round_trip(self, seconds: float = CONNECT_SECONDS) -> None:
        """Wait for the broker to answer a request. It has by then sent what it had for us, retained or not."""
        self._leave(self._full("nothing"), seconds)

    def flush(self) -> None:
        if self.connected:
            self._outgoing.send()
            self._client.loop_write()
            self._client.wire.flush()

    def poll(self, timeout: float) -> list[Received]:
        """Send what is queued and return what has come, waiting up to `timeout` seconds for something."""
        self._exchange(0 if self._inbox else timeout)
        received, self._inbox = self._inbox, []
        return received

    def wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Keep the connection going, and keep what arrives for the next `poll`."""
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._exchange(0.05)
        return condition()

    def close(self, seconds: float = 2.0) -> None:
        try:
            self.wait_until(lambda: self.delivered or not self.connected, seconds)
        finally:
            self.connected = False
            self._client.disconnect()

    def end_session(self) -> None:
        """Once closed. A session that nobody will resume fills up, and the broker then reports drops to everyone."""
        if self._session:
            with contextlib.suppress(RunError), handshake.Visit(self.address, self.allowed.mqtt5, self._session.name):
                pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with contextlib.suppress(RunError) if failure else contextlib.nullcontext():
            self.close()

    def _leave(self, name: str, seconds: float = CONNECT_SECONDS) -> bool:
        """Unsubscribe. Returns whether the broker has answered."""
        answers: list[object] = []
        self._client.on_unsubscribe = lambda *answer: answers.append(answer)
        self.flush()
        self._client.unsubscribe(name)
        self.wait_until(lambda: bool(answers) or not self.connected, seconds)
        return bool(answers)

    def _leave_old_filters(self) -> None:
        """Only after the new ones are in force, so that no message falls between."""
        left, self._stale = all(map(self._leave, self._stale)), []
        if self._session and left:
            self._session.remember(list(self._filters))

    def _topic(self, name: str) -> Destination:
        return Destination(self._full(name), name.partition("/")[0] in topics.ESSENTIAL)

    def _full(self, name: str) -> str:
        return self._prefix + self._spelled(name)

    def _spelled(self, name: str) -> str:
        """With its dots escaped, for a broker that cannot carry them."""
        if "." not in name:
            return name
        mangled = handshake.mangles_dots(self.address, topics.prefix(self._array).replace(".", "%2E") + topics.STATUS)
        return name.replace(".", "%2E") if mangled else name

    def _exchange(self, timeout: float) -> None:
        self._do_chores()
        if self._client.socket() is None:
            time.sleep(min(timeout, _RETRY_SECONDS))
        else:
            if self.connected:
                self._outgoing.send()
            handshake.exchange(self._client, timeout)
        self._raise_failure()

    def _raise_failure(self) -> None:
        if failure := self._failure or self._outgoing.refusal:
            self._failure = self._outgoing.refusal = None
            raise failure

    def _do_chores(self) -> None:
        if time.monotonic() < self._next_chores:
            return
        if self._client.socket() is None:
            try:
                self._client.reconnect()
            except (OSError, ValueError):
                self._brief = 0  # the broker itself is away
        elif time.monotonic() >= self._ready_at:
            self._become_ready()
        self._client.loop_misc()
        self._next_chores = time.monotonic() + _RETRY_SECONDS

    def _subscribe(self, filters: list[tuple[str, int]]) -> None:
        for start in range(0, len(filters), _FILTERS_AT_ONCE):
            some = filters[start : start + _FILTERS_AT_ONCE]
            self._awaited[self._client.subscribe(some)[1] or 0] = [name for name, _ in some]

    def _on_connect(self, _: Any, __: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            if not self.connections or str(reason) not in ("Server unavailable", "Server busy"):
                self._failure = handshake.refusal(self.address, reason)
            return
        if self.allowed.mqtt5:
            self._outgoing.allowed = BrokerLimits.stated_in(properties)
        if not flags.session_present:
            self.breaks += bool(self.connections or (self._session and self._session.resumed))
        self._began_at, self._awaited = time.monotonic(), {}
        self._subscribe(list(self._filters.items()))
        self._on_subscribe(None, None, 0, [], None)

    def _on_subscribe(self, _: Any, __: Any, number: int, reasons: list[Any], ___: Any) -> None:
        for name, reason in zip(self._awaited.pop(number, ()), reasons, strict=False):
            if reason.is_failure:
                self._failure = RunError(f"{self.address} refused a subscription to {name} ({reason})")
        if self.connected or self._awaited:
            return
        if self.connections:
            log.info("Connected to %s again.", self.address)
            self._ready_at = time.monotonic() + _SETTLE_SECONDS
        else:
            self._become_ready()

    def _become_ready(self) -> None:
        self.connected, self._ready_at = True, math.inf
        self.connections += 1

    def _on_message(self, _: Any, __: Any, message: MQTTMessage) -> None:
        topic, payload = message.topic, bytes(message.payload)
        key = message.mid << 32 | zlib.crc32(payload) if self._has_session and message.mid else 0
        outside = not topic.startswith(self._prefix)
        name = topic if outside else topic[len(self._prefix) :].replace("%2E", ".")
        if self._stale and not self._awaited:  # an old filter and a new one may each be bringing a copy
            is_copy = self._previous == (topic, payload)
            name, self._previous = ("", None) if is_copy else (name, (topic, payload))
        self._inbox.append(Received(name, payload, message.retain, outside, key, message.dup, self.cuts))

    def _on_disconnect(self, _: Any, __: Any, flags: Any, reason: Any, ___: Any) -> None:
        if self.connected:
            log.warning("Lost the connection to %s. Trying again.", self.address)
        if self._began_at:
            self._brief = self._brief + 1 if time.monotonic() - self._began_at < _BRIEF_SECONDS else 0
        size, topic = self._outgoing.largest
        sent = f" The largest message was {size:,} bytes, on {topic}" if size else ""
        if flags.is_disconnect_packet_from_server and str(reason) in _FINAL_REASONS:
            self._failure = RunError(f"{self.address} ended the connection: {reason}.{sent}")
        elif self._brief >= _MOST_BRIEF:
            cause = "as brokers do at a message that is too large, or on a topic that they deny"
            self._failure = RunError(f"{self.address} keeps ending the connection, {cause}.{sent}")
        self.connected, self._ready_at, self._began_at, self.cuts = False, math.inf, 0.0, self.cuts + 1
        self._outgoing.drop_what_is_stale()


def _mqtt5_options(has_session: bool) -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.ReceiveMaximum = limits.UNACKNOWLEDGED_MESSAGES  # or Mosquitto sends 20, and drops a burst's rest
    properties.SessionExpiryInterval = SESSION_DAYS * 86_400 * has_session
    return {"clean_start": not has_session, "properties": properties}
