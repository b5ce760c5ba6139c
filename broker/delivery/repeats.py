"""Telling a message that has come before from a new one that only looks like it."""

import math
import zlib
from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from ... import limits
from ..events import Block, Ints, Mask
from ..wire.encoding import label_extras


class SeenEvents:
    """What the latest events said, by stream and `seq`. A device that restarts uses its numbers again."""

    def __init__(self) -> None:
        self._events: OrderedDict[tuple[str | None, int], tuple[int, float]] = OrderedDict()

    def add(self, block: Block) -> None:
        for seq, event in zip(block.seq.tolist(), _contents(block), strict=True):
            self._events[block.stream, seq] = event
            self._events.move_to_end((block.stream, seq))
        while len(self._events) > limits.REMEMBERED_EVENTS:
            self._events.popitem(last=False)

    def has(self, block: Block, own_times: bool) -> Mask:
        """Whether each event says what the last of its number did, and at the same time if it gives one."""
        repeats = np.zeros(len(block), bool)
        times = block.seconds if own_times else block.elapsed
        for row, (seq, (content, _)) in enumerate(zip(block.seq.tolist(), _contents(block), strict=True)):
            if before := self._events.get((block.stream, seq)):
                repeats[row] = content == before[0] and (math.isnan(times[row]) or times[row] == before[1])
        return repeats

    def export(self) -> dict[str, Any]:
        contents, seconds = zip(*self._events.values(), strict=True) if self._events else ((), ())
        return {"keys": list(self._events), "contents": np.array(contents, np.int64), "seconds": np.array(seconds)}

    def restore(self, saved: dict[str, Any]) -> None:
        events = zip(saved["contents"].tolist(), saved["seconds"].tolist(), strict=True)
        self._events.update(zip(map(tuple, saved["keys"]), events, strict=True))


def _contents(block: Block) -> Iterable[tuple[int, float]]:
    names = zip(block.kind.tolist(), block.contact.tolist(), block.node.tolist(), block.label.tolist(), strict=True)
    checksums = np.array([zlib.crc32(ascii(each).encode()) for each in names], np.int64)
    for row, extras in label_extras(block).items():
        checksums[row] ^= zlib.crc32(ascii(extras).encode())
    return zip((_hashes(block) ^ checksums).tolist(), block.seconds.tolist(), strict=True)


def _hashes(block: Block) -> Ints:
    """Of each row's values, whatever the order of its columns, and without those that it lacks."""
    keys = np.array([zlib.crc32(name.encode()) for name in block.features], np.uint64)
    mixed = (block.values + 0.0).astype(np.float64, copy=False).view(np.uint64) ^ keys
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes: Ints = np.where(np.isnan(block.values), np.uint64(0), mixed).sum(axis=1, dtype=np.uint64).view(np.int64)
    return hashes


class SavedMessages:
    """The keys of as many saved messages as a broker may have had unacknowledged, and so may send again.

    That is fewer than there are packet ids, so the last message to have had a new one's id is forgotten by then.
    A key is negated if its message was held back. That one came before others here, so it does not age them.
    """

    def __init__(self) -> None:
        self.keys: deque[int] = deque()
        self._latest: dict[int, int] = {}  # for each key, how many had been saved in turn before it
        self._count = self._forgotten = 0

    def add(self, keys: Iterable[int]) -> None:
        for key in keys:
            self.keys.append(key)
            self._latest[abs(key)] = self._count
            self._count += key > 0
        most = limits.UNACKNOWLEDGED_MESSAGES
        while self._count - self._forgotten > most or len(self.keys) > 2 * most:
            if self._latest.get(abs(oldest := self.keys.popleft())) == self._forgotten:
                del self._latest[abs(oldest)]
            self._forgotten += oldest > 0

    def has(self, key: int, since: int) -> bool:
        """`since` new messages have come that are not saved yet."""
        return self._count + since - self._latest.get(key, -math.inf) <= limits.UNACKNOWLEDGED_MESSAGES
