"""Topic names."""

from collections.abc import Mapping
from itertools import zip_longest
from urllib.parse import quote

from ...errors import InputError

DETECTION, LABEL, VERDICT = "detection", "label", "verdict"
BATCH_EVENTS, BATCH_VERDICTS = "batch/events", "batch/verdicts"
METRICS, MODEL, REJECTED = "metrics", "model", "rejected"
LAYOUT, TRUTH = "layout", "truth"
STATUS, SOURCE, POSITION, RESEND = "status", "source", "position", "resend"
CONTACT, ALERT, RECEIPT, HEALTH = "contact", "alert", "receipt", "health"
CONTROL, REPLY = "control", "reply"
QUESTION, EXPLANATION = "question", "explanation"
ROOT = "keelwatch"
ESSENTIAL = (DETECTION, LABEL, VERDICT, "batch", RESEND, ALERT, CONTROL)  # a broker that refuses these stops a command
_OWN = {*ESSENTIAL, METRICS, MODEL, REJECTED, LAYOUT, TRUTH, STATUS, SOURCE, POSITION}
_OWN |= {CONTACT, RECEIPT, HEALTH, REPLY, QUESTION, EXPLANATION}
BROKER_DROPS = "$SYS/broker/publish/messages/dropped"  # Mosquitto's own count


def level(name: str) -> str:
    """A user's name as one level of a topic, where `/`, `+` and `#` would otherwise have meanings."""
    return quote(name, safe="")


def prefix(array: str) -> str:
    return f"{ROOT}/{level(array)}/"


def status(name: str) -> str:
    return f"{STATUS}/{level(name)}"


def source(stream: str) -> str:
    return f"{SOURCE}/{level(stream)}"


def position(name: str, stream: str) -> str:
    return f"{POSITION}/{level(name)}/{level(stream)}"


def resend(name: str) -> str:
    return f"{RESEND}/{level(name)}"


def metrics(name: str) -> str:
    return f"{METRICS}/{level(name)}"


def model(name: str) -> str:
    return f"{MODEL}/{level(name)}"


def health(node: str) -> str:
    return f"{HEALTH}/{level(node)}"


def check_filter(text: str) -> None:
    levels = text.split("/")
    if not text or "#" in levels[:-1] or any(len(one) > 1 and ("+" in one or "#" in one) for one in levels):
        raise InputError(f"--topic {text!r}: + must stand for a whole level, and # for all the last ones")


def wildcard_part(pattern: str, topic: str) -> str | None:
    """What a filter's wildcards matched, or None if it does not fit the topic."""
    wanted, levels = pattern.split("/"), topic.split("/")
    matched: list[str] = []
    for depth, one in enumerate(wanted):
        if one == "#":
            return "/".join(matched + levels[depth:])
        if depth == len(levels) or one not in ("+", levels[depth]):
            return None
        if one == "+":
            matched.append(levels[depth])
    return "/".join(matched) if len(wanted) == len(levels) else None


def without_overlap(filters: Mapping[str, int]) -> dict[str, int]:
    """Filters, with their QoS, of which no two fit one topic, because a broker may send a copy for each that does.

    >>> without_overlap({"a/+/c": 0, "a/b/+": 1, "d/#": 0, "d/e": 0})
    {'a/+/+': 1, 'd/#': 0}
    """
    apart: dict[str, int] = {}
    for name, qos in filters.items():
        while met := next(((other, both) for other in apart if (both := _covering(name, other))), None):
            name, qos = met[1], max(qos, apart.pop(met[0]))
        apart[name] = qos
    return apart


def _covering(one: str, other: str) -> str | None:
    """The narrowest filter that fits all that either does, or None if they have no topic in common."""
    if one.startswith("$") != other.startswith("$"):  # no wildcard fits a leading $
        return None
    levels: list[str] = []
    for ours, theirs in zip_longest(one.split("/"), other.split("/")):
        if "#" in (ours, theirs):
            return "/".join([*levels, "#"])
        if ours is None or theirs is None or (ours != theirs and "+" not in (ours, theirs)):
            return None
        levels.append(ours if ours == theirs else "+")
    return "/".join(levels)


def is_own(topic: str) -> bool:
    """Whether it is one of Keelwatch's, in any array, which a wide --topic must not take for a device's."""
    levels = topic.split("/")
    return len(levels) > 2 and levels[0] == ROOT and levels[2] in _OWN
