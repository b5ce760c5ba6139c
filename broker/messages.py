"""The payload of every topic. Each is one flat JSON object, and a missing value is left out.

Where a payload has a field per class, node or feature, the key is a path such as `x/n1`: see `flatten`.
"""

import time
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import unquote

import msgspec
from msgspec import Meta, field

from .. import limits

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Value = Annotated[float, Meta(ge=-limits.VALUE, le=limits.VALUE)]
Time = Annotated[float, Meta(ge=0, le=2**53)]
Share = Annotated[float, Meta(ge=0, le=1)]
Id = Name | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Message(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    pass


class Event(Message, kw_only=True):
    """The fields that are not features. `time` is epoch milliseconds; `elapsed` is simulated seconds."""

    kind: Literal["detection", "label", "void"] | None = None  # only in recordings and batches
    stream: Id | None = None
    seq: Count | None = None
    time: Time | None = None
    elapsed: Value | None = None
    contact: Id | None = None
    node: Id | None = None
    label: Id | bool | None = field(name="class", default=None)


class Detection(Event, kw_only=True):
    """One node's look at a contact. Any other numeric field is a feature too."""

    length: Value | None = None
    beam: Value | None = None
    draft: Value | None = None
    pressure: Value | None = None
    vortex: Value | None = None
    magnetic: Value | None = None
    refraction: Value | None = None
    range: Value | None = None
    speed: Value | None = None
    sea_state: Value | None = None
    turbidity: Value | None = None


class Label(Message, kw_only=True):
    """A contact's verified class. One from outside the stream has no `seq`. One with an `id` gets a receipt.

    A sighting has no `contact`: it says where the vessel was, in metres, at `elapsed` or else at `time`.
    With `replace`, it takes the place of the contact's label; or removes it, if its class is `unknown`.
    """

    stream: Id | None = None
    seq: Count | None = None
    time: Time | None = None
    elapsed: Value | None = None
    contact: Id | None = None
    label: Id | bool = field(name="class")
    id: Id | None = None
    replace: bool = False
    x: Value | None = None
    y: Value | None = None
    fix_error: Value | None = None


class Verdict(Message):
    """The answer to one detection: from it alone, and from its contact's pass so far. `name` is the classifier's."""

    time: Count
    label: Name = field(name="class")
    probability: Share
    contact_class: Name
    contact_probability: Share
    stream: Name | None = None
    seq: Count | None = None
    contact: Id | None = None
    name: Name | None = None


class ContactMessage(Message, kw_only=True):
    """A contact has opened, changed its class, or closed. `probability/CLASS` gives every class's.

    `number` tells it from others of its name. `first` and `last` are the times of its first and latest looks, in
    their own seconds. A tracked one has a position and a velocity, and the position's covariance, in metres.
    One that is `unknown` has a `group` if it resembles other passes.
    """

    time: Count
    name: Name
    stream: Name | None = None
    contact: Id
    number: Count
    state: Literal["open", "changed", "closed"]
    label: Name = field(name="class")
    probability: Share
    group: Name | None = None
    looks: Count
    first: float | None = None
    last: float | None = None
    x: float | None = None
    y: float | None = None
    vx: float | None = None
    vy: float | None = None
    xx: float | None = None
    xy: float | None = None
    yy: float | None = None


class AlertMessage(Message, kw_only=True):
    """A contact has reached a `threshold` given by --alert. Its `id` is the same if it is published again."""

    time: Count
    name: Name
    id: Name
    stream: Name | None = None
    contact: Id | None = None
    label: Name = field(name="class")
    probability: Share
    threshold: Share


class ReceiptMessage(Message, kw_only=True):
    """What became of a label that carried an `id`. A classifier that is `frozen` only scores what it would learn."""

    time: Count
    name: Name
    id: Id
    outcome: Literal["learned", "replaced", "repeated", "conflict", "unmatched", "rejected"]
    reason: str | None = None
    stream: Name | None = None
    contact: Id | None = None
    number: Count | None = None
    label: Name | None = field(name="class", default=None)
    frozen: bool = False


class HealthMessage(Message, kw_only=True):
    """How a node is, and which `reading` shows it. `since` is in the detections' own seconds."""

    time: Count
    name: Name
    stream: Name | None = None
    node: Name
    state: Literal["sound", "silent", "stuck", "spiking", "biased"]
    reading: Name | None = None
    since: float | None = None


class Metrics(Message, kw_only=True):
    """The classifier's scores and health. A score is left out until there is a label to score against.

    Scores are this run's, on data that the state had not learned before. Counts cover the state's whole life.
    `rate` is detections per second. `lag` is milliseconds from publication to verdict, and `behind` is the
    number of events published but not yet applied. Each score also has a `recent_`, a `contact_` and a
    `recent_contact_` form, as do the paths `confusion/TRUTH/VERDICT` and `class/CLASS/precision` (and
    `recall`, `f1` and `support`). Scores per stream are under `stream/STREAM/`.
    """

    time: Count
    name: Name
    model: str
    detections: Count
    labels: Count
    rate: float
    lag: float | None = None
    behind: Count
    lost: Count
    duplicate: Count
    rejected: Count
    broker_dropped: Count  # by the broker's own count, for all its subscribers
    session_breaks: Count = 0  # times that the broker had kept nothing for it, so that messages may be lost
    unmatched: Count
    replaced: Count = 0
    repeated: Count
    conflicts: Count
    expired: Count
    waiting: Count
    drifts: Count
    last_drift: Count | None = None  # how many contacts had been learned when drift was last noticed
    frozen: bool
    earlier_run: bool  # nothing has come since it started, so the scores are those of its last run
    run_detections: Count
    learned_before: Count  # labelled contacts of this run that were not scored
    lifetime_accuracy: Share | None = None
    lifetime_contact_accuracy: Share | None = None
    scored: Count
    accuracy: Share | None = None
    precision: Share | None = None
    recall: Share | None = None
    f1: Share | None = None
    recent_accuracy: Share | None = None
    contact_scored: Count
    contact_accuracy: Share | None = None
    recent_contact_accuracy: Share | None = None
    baseline_contact_accuracy: Share | None = None  # of always naming the commonest class, with hindsight
    recent_baseline_contact_accuracy: Share | None = None


class Model(Message, kw_only=True):
    """What each class has shown: `count/CLASS/FEATURE`, `mean/CLASS/FEATURE` and `sd/CLASS/FEATURE`."""

    time: Count
    name: Name | None = None
    model: str
    classes: Count
    features: Count


class Status(Message, kw_only=True):
    """Whether a client is online. It repeats this every second, and the broker says when it has died."""

    name: Name
    online: bool
    status: Literal["starting", "online", "offline"]
    activity: str | None = None  # what its start is waiting for
    since: Count  # when this client started, in epoch milliseconds
    instance: Name


class Progress(Message, kw_only=True):
    """A source's word, every second, that it can repair its stream. `seq` is the next that it will send.

    `commands` are those that it obeys on `control`, with spaces between. `speed` is left out at full speed. `at` is
    the seconds into its scenario or recording, of `span` if that is known. `seeks` counts its jumps in time.
    A scenario that can be steered lists `class/CLASS` and `reading/READING`.
    """

    stream: Name
    seq: Count
    ended: bool
    name: Name | None = None  # the source's
    digest: str | None = None  # of its scenario and seed, or of each of its files
    loops: bool = False  # another stream will follow this one
    commands: str = ""
    paused: bool = False
    speed: float | None = None
    at: float | None = None
    span: float | None = None
    began: Time | None = None  # when a recording did, in epoch milliseconds
    seeks: Count = 0


class Control(Message, kw_only=True):
    """A command as `keelwatch control` takes it, such as `speed 10` or `inject Yuan`, to one stream or to all."""

    command: Annotated[str, Meta(min_length=1, max_length=4_096)]
    stream: Name | None = None
    id: Id | None = None


class Reply(Message, kw_only=True):
    """A source's answer to a command. `text` says what it did or why it did not; for `save`, it is the scenario."""

    time: Count
    id: Id | None = None
    stream: Name
    done: bool
    text: str


class Position(Message, kw_only=True):
    """The next `seq` that a consumer wants, and how far ahead of it the source may go."""

    name: Name
    stream: Name
    seq: Count
    window: Annotated[int, Meta(ge=1)]
    missing: bool  # it knows that `seq` was sent and did not arrive
    lost: Count  # events of this stream that it has given up on
    state: Literal["reading", "away", "done"]


class Layout(Message, kw_only=True):
    """The array: `x/NODE` and `y/NODE` in metres, the greatest range, and the seconds between looks.

    Nodes that are placed by name also have `range/NODE` and `depth/NODE`.
    """

    stream: Name
    time: Count
    nodes: Count
    range: float
    interval: float


class Truth(Message, kw_only=True):
    """One leg of a true track, for maps: at (`x`, `y`) at `elapsed`, moving at (`vx`, `vy`) until `until`."""

    stream: Name
    time: Count
    elapsed: float
    until: float
    contact: Id
    label: Name = field(name="class")
    x: float
    y: float
    vx: float
    vy: float
    depth: float | None = None
    type: Name | None = None


class Rejected(Message, kw_only=True):
    """A message that the classifier refused, with the start of its payload."""

    time: Count
    topic: str
    reason: str
    payload: str


Payload = TypeVar("Payload")
encode = msgspec.json.Encoder().encode


def parse(payload: bytes, message_type: type[Payload]) -> Payload | None:
    """The message, or None if the payload is not one. For topics where a stray payload can be ignored."""
    try:
        return msgspec.json.decode(payload, type=message_type)
    except (ValueError, RecursionError):
        return None


def now() -> int:
    return time.time_ns() // 1_000_000


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Join nested keys with `/`, writing any `/` or `%` in a name as in a URL, and leave out None."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        key = prefix + name.replace("%", "%25").replace("/", "%2F")
        if isinstance(value, Mapping):
            flat |= flatten(value, key + "/")
        elif value is not None:
            flat[key] = value
    return flat


def key_path(key: str) -> list[str]:
    """The names that `flatten` joined."""
    return [unquote(name) for name in key.split("/")]
