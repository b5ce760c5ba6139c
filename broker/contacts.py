"""A contact's life, for the engine and for tables alike.

It opens at its first look, gathers more, and closes once, after a silence. Its label may come at any point or never,
and may be replaced. `Contacts.walk` applies these rules to a block, and says what there is to learn from it.
"""

import logging
import math
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import limits
from .clock import Clock, Device, Times
from .events import DETECTION, LABEL, UNKNOWN, Block, Receipt, ReceiptOutcome

log = logging.getLogger(__name__)
NO_PASS = -1
LABELLED, CONTINUED, WHOLE, RETRACTED = range(4)  # the kinds of lesson
_SEVERAL = ""  # in place of a device's name
_LONGEST_SILENCE = 100 * 86_400  # one look that is later than this has a wrong date
_MOST_NAMESAKES = 100
_TAUGHT_TOGETHER = 64  # looks after a label, at most
LULL = 256  # events without a look, after which a pass is learned: one with no times would never close
_COUNTS = ("labels", "unmatched", "repeated", "conflicts", "replaced", "expired", "refused")
_COUNTED_AS = {"repeated": "repeated", "conflict": "conflicts", "unmatched": "unmatched", "replaced": "replaced"}


@dataclass(slots=True, eq=False)
class Contact:
    """One pass. Its name may be used again; its number never is."""

    number: int
    stream: str | None
    name: str | int
    device: Device  # that has heard it, or _SEVERAL
    first: float  # its first and latest looks, by their own times
    last: float
    began: float  # the same, by the stream's clock
    heard: float
    slot: int = NO_PASS  # a number that no other open contact has
    label: str | None = None
    rows: list[int] | None = field(default_factory=list)  # where its looks are held; None once they are let go
    taught: int = 0  # how many of them went with its label, or since
    whole: int = 0  # how many there were when it was last given whole
    lulls: int = 2  # that have begun since its latest look
    blind: int | None = None  # how many were answered before any label


class Lesson(NamedTuple):
    """LABELLED gives a contact's label with its looks so far, and CONTINUED gives later ones. RETRACTED takes all
    of that back. WHOLE gives a whole pass, labelled or not, and comes again if the pass goes on."""

    place: int  # twice its row in the block, and one more if it follows that row
    kind: int
    contact: Contact
    label: str | None
    rows: Sequence[int]


class Ending(NamedTuple):
    row: int  # a track ended before this row of the block
    name: str
    confirmed: bool  # or else it was clutter


_Turn = tuple[int, Ending | Literal["set back", "lull"]]  # what is due before a row


@dataclass(slots=True)
class Walk:
    """What a block did. Its rows and slots are not used again before the next."""

    contacts: list[Contact | None] = field(default_factory=list)  # each detection's; empty if there was nothing to do
    slots: list[int] = field(default_factory=list)  # each detection's
    rows: list[int] = field(default_factory=list)  # where to hold each detection that has a contact
    lessons: list[Lesson] = field(default_factory=list)
    closings: list[tuple[int, Contact]] = field(default_factory=list)  # each after so many detections
    forgotten: list[Contact] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    freed_rows: list[int] = field(default_factory=list)
    freed_slots: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Stream:
    clock: Clock
    open: OrderedDict[Contact, None] = field(default_factory=OrderedDict)  # the longest silent first
    by_name: dict[str, list[Contact]] = field(default_factory=dict)  # those that are open, oldest first


class Contacts:
    """With `shared`, a name means the same in every stream. Without `holding`, no look is kept for its label."""

    def __init__(self, silence: float, shared: bool = False, holding: bool = True, quiet: bool = False) -> None:
        self.silence, self.shared, self._holding, self._quiet = silence, shared, holding, quiet
        self.streams: OrderedDict[str | None, Stream] = OrderedDict()
        self.waiting: OrderedDict[Contact, None] = OrderedDict()  # for a label, the longest silent first
        self.labelled: OrderedDict[Contact, None] = OrderedDict()  # in the order of their labels
        self.counts = Counter(dict.fromkeys(_COUNTS, 0))
        self.made = self.slots = self.rows = 0  # how many numbers, slots and rows have ever been given out
        self.events = 0
        self._lively: set[Contact] = set()  # heard since the last lull but one began
        self._correctable: OrderedDict[Contact, None] = OrderedDict()  # labelled, with their looks still held
        self._waiting_looks = self._labelled_looks = 0
        self._free_slots: list[int] = []
        self._free_rows: list[int] = []
        self._namesakes: dict[str, dict[str | None, list[Contact]]] = {}  # by name and stream, oldest first
        self._said_reused, self._walk, self._place = quiet, Walk(), 0
        self._before: tuple[set[Device], float] = set(), math.nan  # the block in hand: its devices, and their time

    def times(self, block: Block) -> Times:
        """Call once for each block, before `walk`."""
        self._walk, self._place = Walk(), 0
        clock, seconds = self._stream(self._key(block)).clock, block.seconds
        self._before = {*islice(clock.skews, 2)}, clock.latest - clock.skews.get(clock.speaker, 0.0)
        if np.isnan(seconds).all():
            return Times(seconds.tolist(), [clock.now] * len(block), set(), [], {})
        return clock.read(block.kind.tolist(), self._devices(block), seconds.tolist(), self.silence)

    def walk(self, block: Block, times: Times, endings: Iterable[Ending] = ()) -> Walk:
        """A detection that names no contact has no life, and is passed over."""
        walk, names, stream = self._walk, block.contact.tolist(), self.streams[self._key(block)]
        named = len(names) - names.count(None)
        if named or stream.open or self._lively or block.detections < len(block):
            self._lend_rows(named)
            turns: list[_Turn] = [(row, "set back") for row in times.set_back]
            turns += [(ending.row, ending) for ending in endings]
            turns += [(row, "lull") for row in range(-self.events % LULL, len(block), LULL)]
            self._go_through(block, names, times, stream, sorted(turns, key=lambda turn: turn[0])[::-1])
        self.events += len(block)
        self._free_rows += walk.freed_rows
        self._free_slots += walk.freed_slots
        return walk

    def _go_through(self, block: Block, names: list[Any], times: Times, stream: Stream, turns: list[_Turn]) -> None:
        walk, silence, waiting, by_name = self._walk, self.silence, self.waiting, stream.by_name
        add_contact, add_slot, add_row = walk.contacts.append, walk.slots.append, walk.rows.append
        free_row, to_end = self._free_rows.pop, stream.open.move_to_end
        next_turn, next_closing, oldest = 0.0, -math.inf, None
        columns = block.kind.tolist(), names, block.label.tolist(), self._devices(block), block.seconds.tolist()
        for row, (kind, name, label, device, own, at, now) in enumerate(zip(*columns, *times[:2], strict=True)):
            if now > next_closing or row >= next_turn:
                oldest = self._pass_time(stream, row, at, now, turns)
                next_turn = turns[-1][0] if turns else math.inf
                next_closing = (oldest.heard if oldest else now) + silence
            if kind == DETECTION and name is None:
                add_contact(None)
                add_slot(NO_PASS)
            elif kind == DETECTION:
                # A look joins the latest contact of its name that has not been silent, by the clock that heard it.
                for contact in reversed(by_name.get(str(name), ())):
                    gap = abs(own - contact.last) if device == contact.device else at - contact.heard
                    if not gap > silence or self._excused(contact, device, own, row in times.in_doubt):
                        break
                else:
                    namesakes = by_name.get(str(name))
                    if namesakes and _is_misdated(namesakes[-1], device, own, at):
                        contact, own, at = namesakes[-1], math.nan, math.nan
                    else:
                        self._place = 2 * row
                        contact = self._open(stream, self._key(block), name, device, own, at if at > now else now)
                contact.heard = at if at > now else now
                if own == own:
                    contact.last = own
                    if device != contact.device:
                        contact.device = _SEVERAL
                if contact is oldest:
                    next_closing = -math.inf
                if contact.lulls:
                    contact.lulls = 0
                    self._lively.add(contact)
                to_end(contact)
                add_contact(contact)
                add_slot(contact.slot)
                add_row(held := free_row())
                if contact.label is not None or contact.rows is None:
                    self._place = 2 * row + 1
                    self._go_on(contact, held, device, own)
                else:
                    contact.rows.append(held)
                    waiting.move_to_end(contact)
                    self._waiting_looks += 1
                if self._waiting_looks > limits.HELD_DETECTIONS or len(waiting) > limits.OPEN_CONTACTS:
                    self._place, next_closing = 2 * row + 1, -math.inf
                    self._make_room()
            if label is not None and (kind == LABEL or (kind == DETECTION and name is not None)):
                self._place, next_closing = 2 * row + 1, -math.inf
                self._label(block, row, stream, own, at, now)
        self._pass_time(stream, len(names), math.nan, math.nan, turns)

    # Opening and closing

    def _stream(self, name: str | None) -> Stream:
        if name not in self.streams:
            self.streams[name] = Stream(Clock(quiet=self._quiet))
            if len(self.streams) > limits.STREAMS:
                for contact in list(next(iter(self.streams.values())).open):
                    self._close(contact)
                self.streams.popitem(last=False)
        self.streams.move_to_end(name)
        return self.streams[name]

    def _key(self, block: Block) -> str | None:
        return None if self.shared else block.stream

    def _devices(self, block: Block) -> list[Device]:
        nodes: list[Device] = block.node.tolist()
        if self.shared and block.stream is not None:
            return [block.stream if node is None else f"{block.stream}/{node}" for node in nodes]
        return nodes

    def _excused(self, contact: Contact, device: Device, own: float, in_doubt: bool) -> bool:
        """Whether a silence may be only the difference between two clocks: another device's, or a label's."""
        only_labelled = math.isnan(contact.first) and abs(own - contact.last) <= self.silence
        return only_labelled or (in_doubt and device != contact.device)

    def _open(self, stream: Stream, key: str | None, name: Any, device: Device, own: float, at: float) -> Contact:
        if not self._said_reused and key in self._namesakes.get(str(name), ()):
            self._said_reused = True
            log.info("Contact %r came again after a silence, so it is a new one (--silence %g).", name, self.silence)
        if not self._free_slots:
            self._free_slots.append(self.slots)
            self.slots += 1
        self.made += 1
        contact = Contact(self.made, key, name, device, own, own, at, at, self._free_slots.pop())
        contact.rows = [] if self._holding else None
        stream.open[contact] = self.waiting[contact] = None
        stream.by_name.setdefault(str(name), []).append(contact)
        self._namesakes.setdefault(str(name), {}).setdefault(key, []).append(contact)
        return contact

    def _pass_time(self, stream: Stream, row: int, at: float, now: float, turns: list[_Turn]) -> Contact | None:
        """Do what is due before a row. Returns the contact that will close next."""
        self._place = 2 * row
        while turns and turns[-1][0] <= row:
            if (turn := turns.pop()[1]) == "lull":
                self._begin_lull()
            elif turn == "set back":
                for contact in stream.open:
                    contact.began, contact.heard = min(at, contact.began), min(at, contact.heard)
            else:
                for contact in list(stream.by_name.get(turn.name, ())):
                    self._close(contact) if turn.confirmed else self._forget(contact, as_clutter=True)
        while stream.open and now > (oldest := next(iter(stream.open))).heard + self.silence:
            self._close(oldest)
        return next(iter(stream.open), None)

    def _begin_lull(self) -> None:
        for contact in sorted(self._lively, key=attrgetter("number")):
            contact.lulls += 1
            if contact.lulls > 1:
                self._lively.remove(contact)
                if len(contact.rows or ()) >= 2 * contact.whole:
                    self._give_whole(contact)

    def end(self) -> Walk:
        """Close every contact, because nothing more will come."""
        self._walk, self._place = Walk(), 0
        for contact in self.open():
            self._close(contact)
        self._free_slots += self._walk.freed_slots
        return self._walk

    def open(self) -> list[Contact]:
        return [contact for stream in self.streams.values() for contact in stream.open]

    def silent(self, name: str | None, idle: float) -> list[Contact]:
        """A stream's open contacts that would close if its clock had run on for `idle` seconds."""
        stream = self.streams.get(name) or Stream(Clock())
        return [one for one in stream.open if idle + max(0.0, stream.clock.now - one.heard) > self.silence]

    def _close(self, contact: Contact, as_clutter: bool = False) -> None:
        stream, walk = self.streams[contact.stream], self._walk
        del stream.open[contact]
        _remove(stream.by_name, str(contact.name), contact)
        walk.closings.append((len(walk.contacts), contact))
        walk.freed_slots.append(contact.slot)
        contact.slot, contact.lulls = NO_PASS, 2
        self._lively.discard(contact)
        if not as_clutter:
            self._give_whole(contact)

    def _give_whole(self, contact: Contact) -> None:
        self._teach(contact)
        if contact.rows and len(contact.rows) > contact.whole:
            self._walk.lessons.append(Lesson(self._place, WHOLE, contact, contact.label, contact.rows[:]))
            contact.whole = len(contact.rows)

    # Labels

    def find(self, stream: str | None, name: str, own: float, at: float, replacing: bool = False) -> list[Contact]:
        """The contacts that a label may mean, at most one from each stream.

        A label that names no stream fits them all. It means one that awaits a label, or has one if it is `replacing`.
        """
        namesakes = self._namesakes.get(name, {})
        fitting = namesakes if stream is None else namesakes.keys() & {stream}
        found = sorted(
            (_at_that_time(namesakes[each], own, at, self.silence / 2) for each in fitting), key=attrgetter("number")
        )
        apt = [contact for contact in found if (contact.label is not None) == replacing]
        return [contact for contact in apt if contact.stream == stream] or apt or found[-1:]

    def _label(self, block: Block, row: int, stream: Stream, own: float, at: float, now: float) -> None:
        name, label, key = block.contact[row], block.label[row], self._key(block)
        replacing = block.replaces is not None and bool(block.replaces[row])
        heard = self._walk.contacts[-1] if block.kind[row] == DETECTION else None
        if heard and heard.slot != NO_PASS:
            found = [heard]
        else:
            found = [] if name is None else self.find(key, str(name), own, at, replacing)
        contact, reason = found[0] if len(found) == 1 else None, None
        outcome: ReceiptOutcome
        if len(found) > 1:
            streams = ", ".join(repr(one.stream) for one in found[:5])
            advice = "give the label a `stream`, or the classifier --share-contacts if they see the same vessels"
            outcome, reason = "rejected", f"contact {name!r} is in the streams {streams}: {advice}"
        elif contact is None:
            outcome, reason = "unmatched", f"no contact {name!r} is known"
            if name is None:
                reason = "no track was at that place and time; a sighting needs a stream that is tracked"
            elif label != UNKNOWN:  # its detections may follow
                device, last = (_SEVERAL, own) if own == own else self._look_before(block, row)
                contact = self._open(stream, key, name, device, math.nan, now)
                contact.last = last
                self._set_label(contact, label)
        elif label == (contact.label or UNKNOWN):
            outcome = "repeated"
        elif contact.label is None:
            outcome = "learned"
            self._set_label(contact, label)
        elif not replacing:
            outcome, reason = "conflict", f'contact {name!r} is labelled {contact.label!r}; add "replace": true'
        else:
            outcome = "replaced"
            reason = "its looks are no longer held, so no score has changed" if contact.rows is None else None
            self._retract(contact)
            if label != UNKNOWN:
                self._set_label(contact, label)
            self._make_room()
        self.counts["refused" if outcome == "rejected" else "labels"] += 1
        if outcome in _COUNTED_AS:
            self.counts[_COUNTED_AS[outcome]] += 1
        asked = None if block.label_id is None else block.label_id[row]
        where, number = (contact.stream, contact.number) if contact else (key, None)
        self._walk.receipts.append(Receipt(row, asked, where, name, number, label, outcome, reason))

    def _look_before(self, block: Block, row: int) -> tuple[Device, float]:
        """With one device, a label that has no time waits by its clock, so that it does not outlast a reboot."""
        seconds, (devices, last) = block.seconds, self._before
        earlier = ((block.kind[:row] == DETECTION) & ~np.isnan(seconds[:row])).nonzero()[0]
        devices = devices.union(np.array(self._devices(block), object)[earlier])
        last = seconds.item(earlier[-1]) if len(earlier) else last
        return (devices.pop(), last) if len(devices) == 1 else (_SEVERAL, math.nan)

    def _set_label(self, contact: Contact, label: str) -> None:
        del self.waiting[contact]
        self.labelled[contact], contact.label = None, label
        if contact.rows is None:
            self._walk.lessons.append(Lesson(self._place, LABELLED, contact, label, ()))
        else:
            self._correctable[contact] = None
            self._waiting_looks -= len(contact.rows)
            self._labelled_looks += len(contact.rows)
            contact.blind = len(contact.rows) if contact.blind is None else contact.blind
            self._teach(contact)
        self._make_room()

    def _retract(self, contact: Contact) -> None:
        if contact.taught or contact.rows is None:
            rows = (contact.rows or [])[: contact.taught]
            self._walk.lessons.append(Lesson(self._place, RETRACTED, contact, contact.label, rows))
        del self.labelled[contact]
        self.waiting[contact], contact.label, contact.taught = None, None, 0
        if contact.rows is not None:
            del self._correctable[contact]
            self._waiting_looks += len(contact.rows)
            self._labelled_looks -= len(contact.rows)

    def _go_on(self, contact: Contact, row: int, device: Device, own: float) -> None:
        """A look after the label. Once two show a spread they are taught in lots, so as not to outweigh others."""
        if contact.label is None:
            self.waiting.move_to_end(contact)
        elif math.isnan(contact.first):
            contact.first, contact.device = own, device
        if contact.rows is None:
            self._walk.freed_rows.append(row)
            return
        contact.rows.append(row)
        self._labelled_looks += 1
        if contact.taught < 2 or len(contact.rows) >= contact.taught + _TAUGHT_TOGETHER:
            self._give_whole(contact) if len(contact.rows) >= 2 * contact.whole else self._teach(contact)
        if self._labelled_looks > limits.LABELLED_DETECTIONS:
            self._make_room()

    def _teach(self, contact: Contact) -> None:
        if contact.label is not None and contact.rows and len(contact.rows) > contact.taught:
            kind, rows = CONTINUED if contact.taught else LABELLED, contact.rows[contact.taught :]
            self._walk.lessons.append(Lesson(self._place, kind, contact, contact.label, rows))
            contact.taught = len(contact.rows)
            contact.whole = contact.taught if kind == LABELLED else contact.whole

    # Memory

    def _lend_rows(self, count: int) -> None:
        if (more := count - len(self._free_rows)) > 0:
            self._free_rows[:0] = range(self.rows + more - 1, self.rows - 1, -1)
            self.rows += more

    def _make_room(self) -> None:
        while self._waiting_looks > limits.HELD_DETECTIONS or len(self.waiting) > limits.OPEN_CONTACTS:
            self._forget(next(iter(self.waiting)))
            self.counts["expired"] += 1
        while len(self.labelled) > limits.LABELLED_CONTACTS:
            self._forget(next(iter(self.labelled)))
        while self._labelled_looks > limits.LABELLED_DETECTIONS:
            self._teach(oldest := next(iter(self._correctable)))
            self._let_go(oldest)

    def _forget(self, contact: Contact, as_clutter: bool = False) -> None:
        if contact.slot != NO_PASS:
            self._close(contact, as_clutter)
        self._let_go(contact)
        del (self.waiting if contact.label is None else self.labelled)[contact]
        _remove(self._namesakes[str(contact.name)], contact.stream, contact)
        if not self._namesakes[str(contact.name)]:
            del self._namesakes[str(contact.name)]
        self._walk.forgotten.append(contact)

    def _let_go(self, contact: Contact) -> None:
        if contact.rows is not None:
            self._walk.freed_rows += contact.rows
            if contact.label is None:
                self._waiting_looks -= len(contact.rows)
            else:
                self._labelled_looks -= len(contact.rows)
                del self._correctable[contact]
            contact.rows = None

    def all(self) -> list[Contact]:
        return [*self.waiting, *self.labelled]

    def adopt(self, known: Sequence[Contact], clocks: Iterable[tuple[str | None, Any]], still_open: list[int]) -> None:
        """Start from a snapshot: its contacts as `all` gave them, and the numbers of those that `open` did."""
        for name, clock in clocks:
            self._stream(name).clock.restore(clock)
        for contact in known:
            (self.waiting if contact.label is None else self.labelled)[contact] = None
        self._lively = {contact for contact in known if contact.lulls < 2}
        self._correctable.update((contact, None) for contact in self.labelled if contact.rows is not None)
        self._waiting_looks, self._labelled_looks = (
            sum(len(contact.rows or ()) for contact in some) for some in (self.waiting, self.labelled)
        )
        self.rows, self.slots = self._waiting_looks + self._labelled_looks, len(still_open)
        numbered = {contact.number: contact for contact in sorted(known, key=attrgetter("number"))}
        for slot, contact in enumerate(map(numbered.__getitem__, still_open)):
            contact.slot, self.streams[contact.stream].open[contact] = slot, None
        for contact in numbered.values():
            self._namesakes.setdefault(str(contact.name), {}).setdefault(contact.stream, []).append(contact)
            if contact.slot != NO_PASS:
                self.streams[contact.stream].by_name.setdefault(str(contact.name), []).append(contact)


def _is_misdated(contact: Contact, device: Device, own: float, at: float) -> bool:
    return at - contact.heard > _LONGEST_SILENCE or (device == contact.device and own - contact.last > _LONGEST_SILENCE)


def _at_that_time(namesakes: list[Contact], own: float, at: float, leeway: float) -> Contact:
    """The one that began or ended at just a label's time; else the latest that had begun by then, or was about to."""
    if exact := next((one for one in namesakes[:-_MOST_NAMESAKES:-1] if own in (one.first, one.last)), None):
        return exact
    after = None
    for contact in reversed(namesakes):
        if not contact.began > at:
            return after if after and after.began - at < min(leeway, at - contact.heard) else contact
        after = contact
    return namesakes[0] if namesakes[0].began - at < leeway else namesakes[-1]


def _remove(lists: dict[Any, list[Contact]], key: Any, contact: Contact) -> None:
    lists[key].remove(contact)
    if not lists[key]:
        del lists[key]
