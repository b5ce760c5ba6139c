"""A classifier's contacts, alerts and receipts, as JSON."""

import hashlib
from typing import NamedTuple

import msgspec

from ..events import Alert, ContactNews, Receipt
from ..messages import AlertMessage, ContactMessage, Id, Message, ReceiptMessage, encode, flatten, now, parse
from . import topics

_MOTION = ("x", "y", "vx", "vy", "xx", "xy", "yy")


class _HasId(Message):
    id: Id


class Announcement(NamedTuple):
    topic: str
    payload: bytes


def contact_message(news: ContactNews, name: str) -> Announcement:
    head = ContactMessage(
        time=now(),
        name=name,
        stream=news.stream,
        contact=news.contact,
        number=news.number,
        state=news.state,
        label=news.label,
        probability=round(news.probability, 6),
        group=news.group,
        looks=news.looks,
        first=news.first,
        last=news.last,
        **{key: round(value, 3) for key, value in zip(_MOTION, news.motion or (), strict=False)},
    )
    by_class = flatten({label: round(p, 6) for label, p in news.probabilities.items()}, "probability/")
    return Announcement(topics.CONTACT, encode(msgspec.to_builtins(head) | by_class))


def alert_message(alert: Alert, name: str) -> Announcement:
    message = AlertMessage(
        time=now(),
        name=name,
        id=hashlib.sha256(encode([name, alert._replace(probability=0)])).hexdigest()[:16],
        stream=alert.stream,
        contact=alert.contact,
        label=alert.label,
        probability=round(alert.probability, 6),
        threshold=alert.threshold,
    )
    return Announcement(topics.ALERT, encode(message))


def receipt_message(receipt: Receipt, name: str, frozen: bool) -> Announcement:
    fields = {key: value for key, value in receipt._asdict().items() if key != "row"}
    return Announcement(topics.RECEIPT, encode(ReceiptMessage(time=now(), name=name, frozen=frozen, **fields)))


def rejected_label_receipt(payload: bytes, reason: str, name: str) -> Announcement | None:
    """For a label that could not be read, if its `id` can."""
    label = parse(payload, _HasId)
    receipt = label and Receipt(0, label.id, None, None, None, None, "rejected", reason)
    return receipt_message(receipt, name, frozen=False) if receipt else None
