"""Labels from the page. Each is kept, and sent again, until its receipt comes."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...broker.events import UNKNOWN, class_key
from ...broker.messages import Id, Label, Message, Name, ReceiptMessage, Value, now, parse
from ...broker.wire.explanations import Key
from ...errors import InputError

_MOST_WAITING, _MOST_ANSWERED = 200, 20
_FIRST_WAIT, _LONGEST_WAIT = 3.0, 60.0  # for a receipt from a classifier that is online


class LabelRequest(Message, kw_only=True):
    """`key` is the contact's on the page. A class that nobody knows must be `confirmed`."""

    id: Name
    key: Key
    stream: Name | None = None
    contact: Id
    elapsed: Value | None = None
    label: Name
    confirmed: bool = False
    replace: bool = False


class NewClassError(InputError):
    """A slip of the finger must not make a class."""


@dataclass(slots=True)
class SentLabel:
    key: str
    message: Label
    awaited: set[str]  # classifiers
    wait: float  # for a receipt
    due_at: float | None = None  # to be sent again; None until it has been sent once
    delayed: bool = False
    receipts: dict[str, ReceiptMessage] = field(default_factory=dict)


class Labels:
    def __init__(self) -> None:
        self._by_id: dict[Id, SentLabel] = {}

    def add(self, request: LabelRequest, classes: Iterable[str], classifiers: Iterable[str]) -> None:
        if request.id in self._by_id:
            return
        waiting = [str(one.message.label) for one in self._by_id.values() if not one.receipts]
        if len(waiting) >= _MOST_WAITING:
            raise InputError(f"{_MOST_WAITING} labels are waiting for a classifier already.")
        removes = request.replace and class_key(request.label) == UNKNOWN
        label = UNKNOWN if removes else _spelling(request.label.strip(), [*classes, *waiting], request.confirmed)
        message = Label(
            stream=request.stream,
            time=now(),
            elapsed=request.elapsed,
            contact=request.contact,
            label=label,
            id=request.id,
            replace=request.replace,
        )
        self._by_id[request.id] = SentLabel(request.key, message, set(classifiers), _FIRST_WAIT)
        for answered in [name for name, one in self._by_id.items() if one.receipts][:-_MOST_ANSWERED]:
            del self._by_id[answered]

    def read_receipt(self, payload: bytes) -> None:
        receipt = parse(payload, ReceiptMessage)
        if receipt and (sent := self._by_id.get(receipt.id)) and (receipt.name in sent.awaited or not sent.receipts):
            sent.receipts.setdefault(receipt.name, receipt)  # any later one answers a repeat

    def due(self, online: set[str], connected: bool) -> Iterator[Label]:
        clock = time.monotonic()
        for sent in self._by_id.values():
            owing = connected and (online & sent.awaited - sent.receipts.keys() if sent.receipts else online)
            sent.delayed |= not (owing or sent.receipts)
            if connected if sent.due_at is None else owing and clock >= sent.due_at:
                sent.due_at, sent.wait = clock + sent.wait, min(2 * sent.wait, _LONGEST_WAIT)
                yield sent.message
            elif sent.due_at is not None and not owing:  # one that resumes has it from the broker, so give it time
                sent.due_at, sent.wait = clock + _FIRST_WAIT, _FIRST_WAIT

    def view(self, classifier: str | None) -> list[dict[str, Any]]:
        """The newest first, each with that classifier's receipt if it is to give one."""
        return [
            {
                "id": sent.message.id,
                "key": sent.key,
                "contact": sent.message.contact,
                "class": sent.message.label,
                "delayed": sent.delayed,
                "receipt": sent.receipts.get(
                    classifier if classifier in sent.awaited else next(iter(sent.receipts), "")
                ),
            }
            for sent in reversed(self._by_id.values())
        ]


def _spelling(typed: str, classes: list[str], confirmed: bool) -> str:
    if class_key(typed) in ("", UNKNOWN):
        raise InputError(f"A label names a class, and “{typed}” is not one.")
    alike = [name for name in classes if class_key(name) == class_key(typed)]
    if not (alike or confirmed):
        raise NewClassError(f"“{typed}” is a new class.")
    return typed if typed in alike or not alike else alike[0]
