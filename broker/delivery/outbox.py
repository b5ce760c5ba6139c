"""A classifier's answers that a crash or a lost connection may have kept from subscribers, to be sent again."""

import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from dataclasses import fields
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ... import limits
from ..events import NO_SEQ, Verdicts
from ..messages import now
from ..mqtt.member import Member, Network
from ..wire import topics
from ..wire.announcements import Announcement
from ..wire.verdicts import verdict_batch, verdict_messages
from .fitting import in_parts, shortened

_RECENT_STREAMS = 16
_SETTLED_SECONDS = 1.0  # after the broker has an announcement, by when its subscribers should have it too
_MOST_ANNOUNCEMENTS = 50_000
_COLUMN_TYPES = (np.int64, object, object, float, object, float)


class _Answers(NamedTuple):
    """To one step. Its verdicts go again only if its first message comes again, since a repeat may pass for new."""

    key: int
    messages: int
    verdicts: list[Verdicts]
    announcements: list[Announcement]


class Outbox:
    """Keeps each answer until it has settled, and the latest `keep` verdicts of each stream that has no packet ids."""

    def __init__(self, keep: int, repairable: Callable[[str | None], bool]) -> None:
        self.settled = 0  # how many of its steps' answers need never be sent again
        self._keep, self._repairable = keep, repairable
        self._streams: OrderedDict[str, deque[Verdicts]] = OrderedDict()
        self._counts: dict[str, int] = {}
        self._unsettled: deque[_Answers] = deque()
        self._messages = self._announcements = 0  # among those
        self._delivered: deque[tuple[float, int]] = deque()  # when the broker had the answers of so many steps

    @property
    def verdicts(self) -> list[Verdicts]:
        return list(chain.from_iterable(self._streams.values()))

    @property
    def announcements(self) -> list[Announcement]:
        return [one for answers in self._unsettled for one in answers.announcements]

    def add(self, group: Iterable[Verdicts], announcements: list[Announcement], keys: list[int]) -> None:
        """The latest group is always kept whole. `keys` are those of the messages that it answers."""
        self._trim()
        by_key = []
        for verdicts in filter(len, group):
            if keys and not self._repairable(verdicts.stream):
                by_key.append(verdicts)
            elif verdicts.stream is not None and verdicts.seq[0] != NO_SEQ:
                self._streams.setdefault(verdicts.stream, deque()).append(verdicts)
                self._streams.move_to_end(verdicts.stream)
                self._counts[verdicts.stream] = self._counts.get(verdicts.stream, 0) + len(verdicts)
        if by_key or announcements:
            self._hold(_Answers(keys[0] if keys else 0, len(keys) * bool(by_key), by_key, announcements))

    def answering(self, keys: list[int]) -> list[Verdicts]:
        again = set(keys)
        return [
            one for answers in (self._unsettled if again else ()) if answers.key in again for one in answers.verdicts
        ]

    def note_delivery(self) -> None:
        """Call when the broker has all that was published."""
        made = self.settled + len(self._unsettled)
        if made > (self._delivered[-1][1] if self._delivered else self.settled):
            self._delivered.append((time.monotonic(), made))
        while self._delivered and time.monotonic() - self._delivered[0][0] > _SETTLED_SECONDS:
            self.settle(self._delivered.popleft()[1])

    def settle(self, count: int) -> None:
        while self.settled < count and self._unsettled:
            _, messages, _, announcements = self._unsettled.popleft()
            self._messages, self._announcements = self._messages - messages, self._announcements - len(announcements)
            self.settled += 1

    def clear(self) -> None:
        self.settle(self.settled + len(self._unsettled))
        self._streams, self._counts = OrderedDict(), {}

    def export(self) -> dict[str, Any]:
        unsettled = [
            (key, messages, list(map(_packed, verdicts)), [(topic, payload.decode()) for topic, payload in said])
            for key, messages, verdicts, said in self._unsettled
        ]
        return {"verdicts": list(map(_packed, self.verdicts)), "unsettled": unsettled, "settled": self.settled}

    def restore(self, saved: dict[str, Any]) -> None:
        self.add(map(_unpacked, saved["verdicts"]), [], [])
        for key, messages, verdicts, said in saved["unsettled"]:
            announcements = [Announcement(topic, text.encode()) for topic, text in said]
            self._hold(_Answers(key, messages, list(map(_unpacked, verdicts)), announcements))
        self.settled = saved["settled"]

    def _hold(self, answers: _Answers) -> None:
        self._unsettled.append(answers)
        self._messages += answers.messages
        self._announcements += len(answers.announcements)

    def _trim(self) -> None:
        while len(self._streams) > _RECENT_STREAMS:
            del self._counts[self._streams.popitem(last=False)[0]]
        for stream, kept in self._streams.items():
            while self._counts[stream] - len(kept[0]) >= self._keep:
                self._counts[stream] -= len(kept.popleft())
        while self._messages > limits.UNACKNOWLEDGED_MESSAGES or self._announcements > _MOST_ANNOUNCEMENTS:
            self.settle(self.settled + 1)


def _packed(verdicts: Verdicts) -> list[Any]:
    return [verdicts.stream, *(getattr(verdicts, column.name).tolist() for column in fields(Verdicts)[1:])]


def _unpacked(cells: list[Any]) -> Verdicts:
    return Verdicts(cells[0], *map(np.array, cells[1:], _COLUMN_TYPES))


def publish_verdicts(connection: Member, network: Network, group: Iterable[Verdicts]) -> None:
    for verdicts in filter(len, group):
        if network.batch:
            room = connection.room(topics.BATCH_VERDICTS)
            parts = in_parts(verdicts, lambda part: verdict_batch(part, now(), connection.name), room)
            connection.publish_all(topics.BATCH_VERDICTS, parts, network.qos)
        else:
            connection.publish_all(topics.VERDICT, verdict_messages(verdicts, now(), connection.name), network.qos)


def publish_announcements(connection: Member, announcements: Iterable[Announcement]) -> None:
    """At QoS 1 whatever the verdicts' is, because they are few and nothing repairs them."""
    for topic, run in groupby(announcements, itemgetter(0)):
        room = connection.room(topic)
        connection.publish_all(topic, [shortened(payload, room) for _, payload in run], qos=1)
