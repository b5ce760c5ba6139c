"""What a source publishes, and what it learns of the result."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field

from .resend_buffer import Events
from .steering import Steering


@dataclass(frozen=True)
class DeliveryTerms:
    stream: str | None = None
    wait_for: Collection[str] = ()
    patience: float = 60
    allow_control: bool = False  # even where the broker is not on loopback
    keep_time: bool = False
    loops: bool = False  # another stream will follow
    stays: bool = False  # after its last event, for a command to go back


@dataclass(frozen=True)
class Broadcast:
    """The `time` of the events is the source's own clock, which runs `speed` times faster than the real one."""

    events: Events
    origin: str  # the same text for the same events
    speed: float
    terms: DeliveryTerms = field(default_factory=DeliveryTerms)
    steering: Steering = field(default_factory=Steering)
    digest: str | None = None  # the same for any part of one scenario and seed, or of the same files


@dataclass
class SendReport:
    stream: str
    events: int = 0  # the next seq; this and `detections` include what was sent before a resumption
    detections: int = 0
    resent: int = 0
    confirmed_by: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def new_stream_id() -> str:
    return secrets.token_hex(5)
