"""Puts each stream's events in order of `seq`, once each.

A Keelwatch source can repair its stream, so its numbers are trusted and its gaps are waited for. Anyone else's
may start anywhere, restart, wrap or stray: every new event is used, and only a true repeat is dropped.
"""

import logging
import math
from bisect import bisect_right, insort
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ... import limits
from ...notices import Notices
from ..events import NO_SEQ, Block
from .repeats import SeenEvents

log = logging.getLogger(__name__)
GAP_SECONDS = 0.5  # the wait for a missing event of a stream that no source offers to repair
REPAIR_SECONDS = 60  # the wait for a silent source to come back
_IDLE_SECONDS = 60  # after which a stream may be forgotten to make room for another
_NEAR = 16  # a number this close to the expected one belongs to the same count
_FAR = 2**24  # and one this far ahead does not, so nothing was lost
_LATEST_GAPS = 32


class _Early(NamedTuple):
    seq: int
    since: float
    wanted: int  # the stream's next seq when it came
    block: Block
    messages: list[int]


class _Jump(NamedTuple):
    origin: int
    after: int  # the next seq once the block that jumped was taken
    lost: int


@dataclass(slots=True)
class Place:
    """How far one stream has got."""

    seq: int = 0  # the next one wanted
    lost: int = 0
    repairable: bool = False
    started: bool = False
    sent: int = 0  # how many its source says it has sent
    ended: bool = False
    digest: str | None = None  # of what its source is playing
    heard: float = -math.inf
    early: list[_Early] = field(default_factory=list)
    reorders: bool = True  # as far as is known; otherwise there is no point in waiting at a gap
    gaps: deque[range] = field(default_factory=lambda: deque(maxlen=_LATEST_GAPS))
    jump: _Jump | None = None

    @property
    def missing(self) -> bool:
        return bool(self.early) or self.sent > self.seq


class Sequencer:
    """The caller advances its time. Blocks that are in order gather in `ready`."""

    def __init__(self) -> None:
        self.places: OrderedDict[str, Place] = OrderedDict()
        self.counts = Counter({"lost": 0, "duplicate": 0, "rejected": 0})
        self.moved: set[str] = set()
        self.ready: list[Block] = []
        self.held_messages = Counter[int]()  # with events that wait at a gap, and that no source could send again
        self.released_messages: list[int] = []
        self.now = 0.0
        self.sources_heard_by = 0.0  # before then, a stream joined midway may yet prove to be repairable
        self.own_times = True  # False where `time` is that of arrival, and so cannot show that an event is new
        self._notices = Notices(log)
        self._seen, self._held = SeenEvents(), SeenEvents()
        self._gapped: dict[str, Place] = {}
        self._early_events = 0

    def place(self, stream: str) -> Place | None:
        """None if the stream is new and too many others are under way."""
        if stream not in self.places:
            if len(self.places) >= limits.STREAMS and not self._forget_one():
                return None
            self.places[stream] = Place()
        self.places.move_to_end(stream)
        self.places[stream].heard = self.now
        return self.places[stream]

    def offer(self, block: Block) -> bool:
        """Returns False if the block is refused because its stream is past the limit."""
        if not is_numbered(block):
            self.ready.append(block)
            return True
        assert block.stream is not None
        place = self.place(block.stream)
        if place is None:
            return False
        if not place.repairable and (_wraps(place, block) or _restarts_at_once(place, block)):
            self._pass_all_gaps(block.stream, place)
            self._sort_new(block.stream, place, block)
        else:
            self._sort(block.stream, place, block)
        self._catch_up(block.stream, place)
        while self._full and place.early and not place.repairable:
            self._pass_gap(block.stream, place)
        return True

    def advance(self, now: float) -> None:
        """Give up on the gaps that have waited long enough."""
        self.now = now
        for stream, place in list(self._gapped.items()):
            while place.early and now > self._deadline(place):
                place.reorders = not place.started
                self._pass_gap(stream, place)
            if not place.early:
                del self._gapped[stream]

    def stop_waiting(self) -> None:
        """Pass every gap that nobody can repair."""
        for stream, place in self._gapped.items():
            if not place.repairable:
                self._pass_all_gaps(stream, place)

    def take(self) -> list[Block]:
        ready, self.ready = self.ready, []
        return ready

    def give_back(self, block: Block, used: int) -> None:
        """Want again the events of a taken block from row `used` on."""
        if used < len(block) and block.stream and block.stream in self.places and block.seq[used] != NO_SEQ:
            self.places[block.stream].seq = int(block.seq[used])

    def is_repairable(self, stream: str | None) -> bool:
        return stream is not None and stream in self.places and self.places[stream].repairable

    def remember(self, block: Block) -> None:
        """Know the repeats of a block that was taken before a restart."""
        if is_numbered(block) and not self.is_repairable(block.stream):
            self._seen.add(block)

    def export(self, only_moved: bool = False) -> dict[str, Any]:
        places = [(stream, self.places.get(stream)) for stream in (self.moved if only_moved else self.places)]
        saved = [
            (stream, place.seq, place.lost, place.repairable) for stream, place in places if place and place.started
        ]
        return {"places": saved, "counts": dict(self.counts)} | ({} if only_moved else {"seen": self._seen.export()})

    def restore(self, saved: dict[str, Any]) -> None:
        """Lay an export over what is known already."""
        for stream, seq, lost, repairable in saved["places"]:
            self.resume(stream, seq, lost, repairable)
        self.counts = Counter(saved["counts"])
        if "seen" in saved:
            self._seen.restore(saved["seen"])

    def resume(self, stream: str, seq: int, lost: int = 0, repairable: bool = False) -> None:
        self.places.pop(stream, None)
        self.places[stream] = Place(seq, lost, repairable, started=True)
        if len(self.places) > limits.STREAMS:
            self.places.popitem(last=False)

    def _sort(self, stream: str, place: Place, block: Block) -> None:
        ahead = int(block.seq[0]) - place.seq
        if place.repairable and ahead <= 0:
            seen = min(-ahead, len(block))
            self.counts["duplicate"] += seen
            if seen < len(block):
                self._accept(stream, place, block.cut(seen, len(block)) if seen else block)
        elif place.repairable:
            if not self._full:  # what its source can send again need not be kept
                self._hold(stream, place, block)
        elif 0 <= ahead < _NEAR:
            self._sort_new(stream, place, block)
        else:
            repeats = self._seen.has(block, self.own_times)
            repeats &= (block.seq < place.seq) | (ahead > 0)
            self.counts["duplicate"] += int(repeats.sum())
            edges = np.flatnonzero(np.diff(~repeats, prepend=False, append=False)).tolist()
            for start, stop in zip(edges[::2], edges[1::2], strict=True):
                self._sort_new(stream, place, block.cut(start, stop))

    def _sort_new(self, stream: str, place: Place, block: Block) -> None:
        """For events that are no repeats, of a stream that cannot be repaired."""
        seq, jump = int(block.seq[0]), place.jump
        if (
            jump
            and jump.origin != NO_SEQ
            and place.seq == jump.after
            and 0 <= seq - jump.origin < _NEAR < abs(jump.after - jump.origin)
        ):
            self._count_lost(place, -jump.lost)  # that number was a stray, and the count goes on where it was
            place.seq, place.jump = jump.origin, None
            place.gaps.clear()
        if seq == place.seq:
            self._accept(stream, place, block)
        elif seq > place.seq and (not place.started or (place.reorders and seq - place.seq < _FAR)):
            self._hold_new(stream, place, block)
        elif seq > place.seq:
            self._jump(stream, place, block)
        elif _is_late(place, block):
            self._count_lost(place, -len(block))
            place.reorders = True
            self._use(stream, place, block)
        else:
            self._pass_all_gaps(stream, place)
            place.gaps.clear()
            self._jump(stream, place, block)

    def _hold_new(self, stream: str, place: Place, block: Block) -> None:
        before = bisect_right(place.early, block.seq[0], key=attrgetter("seq")) - 1
        if before >= 0 and place.early[before].block.seq[-1] >= block.seq[0]:
            if self._held.has(block, self.own_times).all():
                self.counts["duplicate"] += len(block)
                return
            if not self._held.has(block.cut(0, 1), self.own_times)[0]:  # it has restarted meanwhile
                self._pass_all_gaps(stream, place)
                self._sort(stream, place, block)
                return
        self._held.add(block)
        self._hold(stream, place, block)

    def _hold(self, stream: str, place: Place, block: Block) -> None:
        messages = [] if place.repairable or block.message is None else list(dict.fromkeys(block.message.tolist()))
        insort(place.early, _Early(int(block.seq[0]), self.now, place.seq, block, messages), key=attrgetter("seq"))
        self.held_messages.update(messages)
        self._early_events += _weight(block)
        self._gapped[stream] = place

    def _next_early(self, place: Place) -> _Early:
        early = place.early.pop(0)
        self._early_events -= _weight(early.block)
        self.released_messages += early.messages
        for key in early.messages:
            self.held_messages[key] -= 1
            if not self.held_messages[key]:
                del self.held_messages[key]
        return early

    def _catch_up(self, stream: str, place: Place) -> None:
        while place.early and place.early[0].seq <= place.seq:
            self._sort(stream, place, self._next_early(place).block)

    def _deadline(self, place: Place) -> float:
        if place.repairable:
            return place.heard + REPAIR_SECONDS
        return max(place.early[0].since + GAP_SECONDS * place.reorders, self.sources_heard_by)

    def _pass_all_gaps(self, stream: str, place: Place) -> None:
        while place.early:
            self._pass_gap(stream, place)

    def _pass_gap(self, stream: str, place: Place) -> None:
        seq, _, wanted, block, _ = self._next_early(place)
        overtaken = wanted < place.seq < seq - _NEAR
        if overtaken and len(block) == 1 and not (place.early and place.early[0].seq < seq + _NEAR):
            self._use(stream, place, block)  # a stray number
        else:
            self._jump(stream, place, block)
        self._catch_up(stream, place)

    def _jump(self, stream: str, place: Place, block: Block) -> None:
        seq, origin = int(block.seq[0]), place.seq
        began_astray = place.jump == (NO_SEQ, origin, 0) and seq - origin > _NEAR
        counting = place.repairable or (place.started and not began_astray)
        lost = seq - origin if counting and 0 < seq - origin < _FAR else 0
        if lost:
            self._notices.warn("Lost seq %d to %d of stream %r: a gap that nobody repaired.", origin, seq - 1, stream)
            self._count_lost(place, lost)
            place.gaps.append(range(origin, seq))
        place.jump = _Jump(origin if place.started else NO_SEQ, seq + 1, lost)
        self._accept(stream, place, block)

    def _accept(self, stream: str, place: Place, block: Block) -> None:
        place.seq, place.started = int(block.seq[-1]) + 1, True
        self._use(stream, place, block)

    def _use(self, stream: str, place: Place, block: Block) -> None:
        self.ready.append(block)
        self.moved.add(stream)
        if not place.repairable:
            self._seen.add(block)

    def _count_lost(self, place: Place, events: int) -> None:
        self.counts["lost"] += events
        place.lost += events

    @property
    def _full(self) -> bool:
        return self._early_events > limits.OUT_OF_ORDER_EVENTS

    def _forget_one(self) -> bool:
        for stream, place in self.places.items():
            if not place.missing and (place.ended or self.now - place.heard >= _IDLE_SECONDS):
                del self.places[stream]
                return True
        return False


def is_numbered(block: Block) -> bool:
    return block.stream is not None and len(block) > 0 and block.seq[0] != NO_SEQ


def _wraps(place: Place, block: Block) -> bool:
    """Whether a counter of whole bytes has just run over, so that even equal readings are new."""
    if block.seq[0] >= _NEAR // 2:
        return False
    top = max([place.seq, *(early.seq + len(early.block) for early in place.early[-2:] if early.seq < _FAR)])
    return any(0 <= size - top < _NEAR // 2 for size in (2**8, 2**16, 2**32))


def _restarts_at_once(place: Place, block: Block) -> bool:
    """Whether a stream whose first events are still held has gone back too far for them to have overtaken this."""
    return not place.started and bool(place.early) and place.early[0].seq - int(block.seq[-1]) > 4 * _NEAR


def _is_late(place: Place, block: Block) -> bool:
    """Whether it fills a gap. A number near 0, long after, is more likely a restart."""
    first, last = int(block.seq[0]), int(block.seq[-1])
    return any(first in gap and last in gap for gap in place.gaps) and (first >= _NEAR or place.seq < 4 * _NEAR)


def _weight(block: Block) -> int:
    """Its size in ordinary events: each block has an overhead, and wide rows count for more."""
    return 8 + len(block) * (1 + len(block.features) // 32)
