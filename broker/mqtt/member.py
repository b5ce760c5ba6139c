"""A named client of an array: a connection that also says, every second, that it is online."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..messages import encode
from . import handshake
from .address import Address
from .connection import BrokerSession, Connection, Received
from .names import Identity, NameClaim

TICK_SECONDS = 1.0
Session = Literal["none", "new", "resumed"]


@dataclass(frozen=True)
class Network:
    """The settings that every command on one array shares."""

    address: Address
    array: str = "main"
    qos: int = 1
    batch: bool = False
    broker_named: bool = True  # by the user; otherwise `run` starts one of its own
    broker_is_new: bool = False  # it has, so no session can be waiting there


def claim_name(network: Network, name: str, numbered: bool = False) -> Identity:
    with NameClaim(network.address, network.array, name, numbered) as claim:
        return claim.identity


class Member(Connection):
    """Should two namesakes meet after all, the later must stop."""

    def __init__(
        self,
        network: Network,
        identity: Identity,
        subscriptions: Mapping[str, int],
        outside: Mapping[str, int] | None = None,
        session: Session = "none",
        old_filters: Sequence[str] = (),
        remember: Callable[[list[str]], None] = lambda _: None,
    ) -> None:
        self.name, self.identity = identity.name, identity
        self.ticks = 0  # seconds spent connected and polling, so a pause or an outage runs no timer down
        self._next_tick = 0.0
        address, will = network.address, (identity.topic, identity.status("offline"))
        session_id = f"keelwatch-{hashlib.sha256(encode([network.array, self.name])).hexdigest()[:12]}"
        if session == "new":
            with handshake.Visit(address, handshake.broker_limits(address).mqtt5, session_id):
                pass
        subscriptions = {identity.topic: 0, **subscriptions}
        kept = None if session == "none" else BrokerSession(session_id, session == "resumed", old_filters, remember)
        super().__init__(address, network.array, subscriptions, outside, will, kept)

    def poll(self, timeout: float) -> list[Received]:
        identity = self.identity
        if self.connected and time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_SECONDS
            self.ticks += 1
            self.publish(identity.topic, identity.status("online"), retain=True)
            timeout = 0
        received = super().poll(timeout)
        for message in received:
            other = identity.status_in(message) if message.topic == identity.topic and not message.retained else None
            if other and other.online and (other.since, other.instance) < (identity.since, identity.instance):
                raise identity.taken()
        return received

    def close(self, seconds: float = 2.0) -> None:
        if self.connected:
            self.publish(self.identity.topic, self.identity.status("offline"), qos=1, retain=True)
        super().close(seconds)
