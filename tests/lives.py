"""Drawn traffic from unreliable devices, and a plain statement of what a classifier must make of it.

The reference knows which watch each event truly fell in. The classifier has only the devices' clocks.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

EPOCH, HOUR, YEAR = 1_800_000_000, 3600, 365 * 86_400
SPELLINGS = {"Xia": ["Xia", "xia", " XIA"], "Yuan": ["Yuan", "yuan"], "Xai": ["Xai"]}


@dataclass
class Event:
    """A watch is a busy minute or two. Hours of silence lie between them."""

    id: int
    watch: int
    stream: str | None
    contact: str | None
    label: str | None  # in its usual spelling
    topic: str
    body: dict
    about: int | None = None  # the watch of a label's own time, if it gives one


@dataclass
class Device:
    node: str | None
    field: str | None
    offset: float

    def stamp(self, time):
        return {self.field: round(time + self.offset, 1)} if self.field else {}


class Site:
    """One stream's devices."""

    def __init__(self, chance, name, events):
        self.chance, self.name, self.events = chance, name, events
        self.seq = self.first_seq = chance.choice([None, 0, 1, 70_000]) if name else None
        nodes = chance.choice([[None], ["n1"], ["n1", "n2"], ["n1", "n2", "n3"]])
        clocks = [("time", EPOCH), ("time", EPOCH + HOUR), ("time", EPOCH - 9 * HOUR), ("elapsed", 5000), (None, 0)]
        self.devices = [Device(node, *chance.choice([*clocks, ("time", 700.4)])) for node in nodes]
        self.one_clock, self.past = len({(one.field, one.offset) for one in self.devices}) == 1, []

    def watch(self, number, start):
        """Yields after each event, so that sites can take turns."""
        chance, self.number, self.time = self.chance, number, start
        if len(self.devices) == 1 and number and chance.random() < 0.3:
            self._reboot(self.devices[0])
        for device in self.devices * 3 if number == 0 else ():  # a clock cannot be judged before it is heard
            yield self._look(device, None)
        names, heard = chance.sample("abcd", chance.randint(1, 3)), {}
        for step in range(chance.randint(2, 25)):
            device, name, draw = chance.choice(self.devices), chance.choice(names), chance.random()
            if step < 2 or draw < 0.6:
                heard.setdefault(name, self.time + 2)
                yield self._look(device, name, chance.choice([*[None] * 9, "Yuan"]))
            elif draw < 0.65:
                yield self._look(device, None, chance.choice([None, "Xia"]))
            elif draw < 0.7:
                stray = chance.choice(
                    [(name if name in heard else None, YEAR), (None, 30 * HOUR), (None, -500), (None, -2000)]
                )
                yield self._look(device, stray[0], wrong_by=stray[1])
                yield from (self._look(one, None) for one in self.devices)
            elif draw < 0.75 and len(self.devices) > 1 and len(heard) < len(names):
                self._reboot(device)
                names = [name for name in names if name not in heard]
                yield from (self._look(one, None) for one in self.devices * 2)
            elif draw < 0.82 and self.past and self.one_clock and device.field:
                about, name, time = chance.choice(self.past)
                yield self._label(name, device.stamp(time), about)
            else:
                yield self._label(name, {}, None)
        self.past += [(number, name, time) for name, time in heard.items()]

    def _reboot(self, device):
        self.seq = self.first_seq and self.first_seq % 2
        if device.field and 1000 < self.time + device.offset < EPOCH / 2 and device.offset > 0:  # once
            device.offset, self.past, self.one_clock = -self.time, [], len(self.devices) == 1

    def _look(self, device, contact, label=None, wrong_by=0):
        self.time += 2
        body = {"node": device.node, "contact": contact, "class": label}
        stamp = device.stamp(max(self.time + wrong_by, -device.offset))
        return self._event(contact, label, "detection", body | stamp | {"x": len(self.events)})

    def _label(self, contact, stamp, about):
        replace = self.chance.random() < 0.4
        label = self.chance.choice(["Xia", "Xia", "Xia", "Yuan", "Xai", *["unknown"] * replace])
        typed = self.chance.choice(SPELLINGS.get(label, [label]))
        body = {"id": len(self.events), "contact": contact, "class": typed, "replace": replace or None}
        return self._event(contact, label, "label", body | stamp, about)

    def _event(self, contact, label, topic, body, about=None):
        body = {
            key: value for key, value in (body | {"stream": self.name, "seq": self.seq}).items() if value is not None
        }
        self.seq = None if self.seq is None else self.seq + 1
        self.events.append(Event(len(self.events), self.number, self.name, contact, label, topic, body, about))
        return self.events[-1]


def traffic(chance):
    """For each watch, its start and its events in the order that they are published."""
    events, start = [], 0
    sites = [Site(chance, name, events) for name in chance.choice([[None], ["s"], ["s", "t"]])]
    for number in range(chance.randint(2, 6)):
        start += chance.choice([1, 1, 2, 9, 24]) * HOUR
        turns, published = [site.watch(number, start) for site in sites], []
        while turns:
            event = next(turn := chance.choice(turns), None)
            published.append(event) if event else turns.remove(turn)
        yield start, published


@dataclass
class Pass:
    stream: str | None
    name: str | None
    watch: int
    looks: list = field(default_factory=list)
    label: str | None = None
    blind: int | None = None  # looks that were answered before any label


class Reference:
    """For a learner that answers with the class that has the most labels, and of equals the first learned."""

    def __init__(self, events):
        self.passes, self.receipts, self.verdicts, self._learned = [], {}, {}, []
        for event in events:
            self._look(event) if event.topic == "detection" else self._label(event)

    def _named(self, event):
        return [one for one in self.passes if (one.stream, one.name) == (event.stream, event.contact)]

    def _look(self, event):
        labels = self.labels()
        self.verdicts[event.id] = max(filter(labels.get, self._learned), key=labels.get, default="unknown")
        found = [one for one in self._named(event) if one.name and one.watch == event.watch]
        if not found:
            self.passes.append(Pass(event.stream, event.contact, event.watch))
        one = (found or self.passes)[-1]
        one.looks.append(event.id)
        self._set(one, one.label or event.label)

    def _label(self, event):
        found = [one for one in self._named(event) if one.watch <= (math.inf if event.about is None else event.about)]
        if not found:
            self.receipts[event.id] = "unmatched"
            if event.label != "unknown":
                self.passes.append(Pass(event.stream, event.contact, event.watch, label=event.label, blind=0))
        elif event.label == (found[-1].label or "unknown"):
            self.receipts[event.id] = "repeated"
        elif found[-1].label and not event.body.get("replace"):
            self.receipts[event.id] = "conflict"
        else:
            self.receipts[event.id] = "replaced" if found[-1].label else "learned"
            self._set(found[-1], None if event.label == "unknown" else event.label)

    def _set(self, one, label):
        one.label = label
        if label and one.blind is None:
            one.blind = len(one.looks)
        if label and one.looks and label not in self._learned:
            self._learned.append(label)

    def labels(self):
        return Counter(one.label for one in self.passes if one.label and one.looks)

    def contacts(self):
        return Counter((one.stream, one.name, len(one.looks)) for one in self.passes if one.name and one.looks)

    def lessons(self):
        """For each class, the looks that it has in the end."""
        return {name: [n for one in self.passes if one.label == name for n in one.looks] for name in self.labels()}

    def confusion(self):
        scored = [(one.label, n) for one in self.passes if one.label for n in one.looks[: one.blind]]
        return Counter((label, self.verdicts[n]) for label, n in scored)

    def alerts(self, sure):
        """One for each pass that has a look among the `sure`."""
        return Counter((one.stream, one.name) for one in self.passes if sure.intersection(one.looks))
