"""What mosquitto_sub prints: with -F %j or %J, with -v, or bare payloads, and with %U or %I in front."""

import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...errors import InputError
from .. import messages
from ..delivery.sequencer import Sequencer
from ..events import DETECTION, FIX, LABEL, Block
from ..messages import Message, parse
from ..wire import topics
from ..wire.decoding import Gatherer
from ..wire.explanations import Question
from ..wire.features import RESERVED
from ..wire.roles import CLASS, Roles
from ..wire.times import LATEST, parse_time
from .recording import LINES_AT_ONCE, NOTE_KINDS
from .text import read_lines

log = logging.getLogger(__name__)
_WITH_TOPIC = re.compile(r"([^{\[\"\t,;]*?\S) +(\{\s*[\"}].*)|(keelwatch/\S+) ?(.*)")
_STAMP = re.compile(r"(\d{10}(?:\.\d+)?|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[-+:.\dZ]*)[ \t,;|]+")
_TOPIC_THEN_MARK = re.compile(r"^([^\s{\",;|]+)[\t,;|](?=\{)")
_OUR_TOPIC = re.compile(rf"(?:^|/){topics.ROOT}/([^/]+)/(.+)")
_NOTES = (topics.LAYOUT, topics.TRUTH, topics.VERDICT)
_MOST_WARNINGS = 5

# A bare payload is known by the fields that its type has always had.
_SIGNATURES = {
    topics.VERDICT: {"class", "probability", "contact_class", "contact_probability"},
    topics.TRUTH: {"stream", "elapsed", "until", "contact", "class", "vx", "vy"},
    topics.LAYOUT: {"stream", "time", "nodes", "range", "interval"},
    topics.METRICS: {"name", "model", "detections", "labels", "rate", "behind"},
    topics.MODEL: {"time", "model", "classes", "features"},
    topics.STATUS: {"name", "online", "status", "since", "instance"},
    topics.POSITION: {"name", "stream", "seq", "window", "missing"},
    topics.SOURCE: {"stream", "seq", "ended"},
    topics.REJECTED: {"time", "topic", "reason", "payload"},
    topics.CONTACT: {"name", "contact", "state", "class", "probability", "looks"},
    topics.ALERT: {"name", "id", "class", "probability", "threshold"},
    topics.RECEIPT: {"time", "name", "id", "outcome"},
    topics.REPLY: {"time", "stream", "done", "text"},
    topics.EXPLANATION: {"time", "name", "id", "classes"},
}
# These have so few, and such common ones, that a device's message may have them too, among others.
_SMALL_TYPES: dict[str, type[Message]] = {
    topics.HEALTH: messages.HealthMessage,
    topics.CONTROL: messages.Control,
    topics.QUESTION: Question,
}


class _Envelope(Message):
    topic: str
    payload: msgspec.Raw
    qos: int | None = None
    reason: str | None = None  # a bare message of `rejected` has a topic and a payload too
    tst: str | float | None = None
    time: Any = None  # as other loggers name it
    timestamp: Any = None
    retain: int | bool = False


class _Line(NamedTuple):
    array: str | None
    topic: str  # below the array
    payload: bytes
    time: float | None  # of receipt
    retained: bool


def is_capture(opening_lines: list[str]) -> bool:
    """Devices' other topics may fill the first lines, as in `tele/pump/LWT Online`."""
    lines = [_without_stamp(line)[0] for line in opening_lines]
    others = next((n for n, line in enumerate(lines) if not re.match(r"[^\s,;]+/[^\s,;]+ [^{]", line)), 0)
    return any(line.startswith("{") or _WITH_TOPIC.fullmatch(line) for line in lines[: others + 2])


def read_capture(path: Path, roles: Roles) -> Iterator[Block]:
    """Its events, treated as a classifier would have treated them: in order, once each, and bad ones skipped."""
    gatherer, sequencer = Gatherer(roles, path), Sequencer()
    arrays: set[str | None] = {None}
    skipped = retained = events = number = 0
    first_reason = ""
    for number, text in enumerate(read_lines(path), 1):
        if text := text.strip():
            line = _unwrap(text)
            arrays.add(line.array)
            sequencer.own_times = line.time is None
            if line.retained and line.topic not in _NOTES:
                retained += line.topic in (topics.DETECTION, topics.LABEL)
            else:
                _gather(gatherer, line.topic, line.payload, line.time)
        for _, reason in gatherer.refused:
            skipped, first_reason = skipped + 1, first_reason or f"line {number}: {reason}"
            if skipped <= _MOST_WARNINGS:
                log.warning("%s, line %d was skipped: %s", path, number, reason)
        gatherer.refused.clear()
        if len(arrays) > 2:
            names = " and ".join(sorted(filter(None, arrays)))
            raise InputError(f"{path}, line {number}: it mixes the arrays {names}; keep the lines of one")
        if number % LINES_AT_ONCE == 0:
            for block in _in_order(gatherer, sequencer, number // LINES_AT_ONCE):
                events += len(block)
                yield block
    last = _in_order(gatherer, sequencer, number // LINES_AT_ONCE)
    sequencer.stop_waiting()
    last += sequencer.take()
    if skipped and not events + sum(block.detections for block in last):
        raise InputError(f"{path} has no readable detection, one JSON message to a line: {first_reason}")
    if skipped > _MOST_WARNINGS:
        log.warning("%s: %d messages were skipped in all.", path, skipped)
    if retained:
        log.info("%s: %d retained messages were left out, as a classifier leaves them out.", path, retained)
    yield from last


def _in_order(gatherer: Gatherer, sequencer: Sequencer, tick: int) -> list[Block]:
    sequencer.advance(tick)  # a gap is waited for until the end of the next lines
    for block in gatherer.take():
        if not sequencer.offer(block):
            sequencer.ready.append(block)  # too many streams to keep in order, so taken as it comes
    return sequencer.take()


def _without_stamp(line: str) -> tuple[str, str | None]:
    if stamp := _STAMP.match(line):
        return _TOPIC_THEN_MARK.sub(r"\1 ", line[stamp.end() :]), stamp[1]
    return line, None


def _unwrap(payload: bytes) -> _Line:
    topic, time, retained = "", None, False
    if not payload.startswith(b"{"):
        line, stamp = _without_stamp(payload.decode())
        if match := _WITH_TOPIC.fullmatch(line):
            topic, line = match[1] or match[3], match[2] or match[4]
        payload, time = line.encode(), _milliseconds(stamp)
    elif b'"payload"' in payload and (envelope := parse(payload, _Envelope)) and envelope.reason is None:
        quoted = parse(bytes(envelope.payload), str)
        topic, time, retained = (
            envelope.topic,
            _milliseconds(envelope.tst or envelope.timestamp or envelope.time),
            bool(envelope.retain),
        )
        payload = bytes(envelope.payload) if quoted is None else quoted.encode()
    if ours := _OUR_TOPIC.search(topic):
        return _Line(ours[1], ours[2], payload, time, retained)
    return _Line(None, _topic_by_shape(payload), payload, time, retained)


def _topic_by_shape(payload: bytes) -> str:
    fields = parse(payload, dict[str, msgspec.Raw]) or {}
    if (kind := parse(bytes(fields.get("kind", b"")), str)) in (topics.LABEL, "header", "void", *NOTE_KINDS):
        return kind  # a line from a recording
    if bytes(fields.get("kind", b"")).startswith(b"["):
        return topics.BATCH_VERDICTS if "contact_class" in fields else topics.BATCH_EVENTS
    for topic, required in _SIGNATURES.items():
        if fields.keys() >= required:
            return topic
    for topic, message_type in _SMALL_TYPES.items():
        if fields.keys() <= {*message_type.__struct_encode_fields__} and parse(payload, message_type) is not None:
            return topic
    others = fields.keys() - {*RESERVED, "label", "id", "replace"}
    # With only `x` and `y`, a sighting cannot be told from an example of two features, unless it has `fix_error`.
    about_a_vessel = others == {*FIX} or ("contact" in fields and not others)
    is_label = about_a_vessel and "node" not in fields and not fields.keys().isdisjoint((CLASS, "label"))
    return topics.LABEL if is_label else topics.DETECTION


def _gather(gatherer: Gatherer, topic: str, payload: bytes, time: float | None) -> None:
    if topic in (topics.DETECTION, topics.LABEL):
        gatherer.add(LABEL if topic == topics.LABEL else DETECTION, payload, time)
    elif topic == topics.BATCH_EVENTS or topic.startswith(f"{topics.RESEND}/"):
        gatherer.add_batch(payload)
    elif topic in _NOTES and (body := parse(payload, dict[str, Any])):
        gatherer.add_note(topic, body)


def _milliseconds(stamp: str | float | None) -> float | None:
    try:
        time = float(math.nan if stamp is None else stamp)
    except (TypeError, ValueError, OverflowError):
        time = parse_time(str(stamp))
    return time if 0 < time < LATEST else None
