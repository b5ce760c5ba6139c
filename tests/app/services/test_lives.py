"""A classifier, with its real state on disk, against `lives.Reference`: under any cuts, redeliveries and kills.

The broker is a model of MQTT's promises, so that a kill can fall at any step. LIVES=5000 draws that many cases.
"""

import json
import os
import random
import zlib
from collections import Counter, defaultdict, deque
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from lives import EPOCH, Reference, traffic

from keelwatch import limits
from keelwatch.app.services import classifier as service
from keelwatch.app.services.classifier_settings import ClassifierSettings
from keelwatch.app.services.classifier_state import open_state
from keelwatch.broker import contacts
from keelwatch.broker.delivery import consumer
from keelwatch.broker.events import Block
from keelwatch.broker.mqtt.address import Address
from keelwatch.broker.mqtt.connection import Received
from keelwatch.broker.mqtt.member import Network
from keelwatch.broker.mqtt.names import Identity
from keelwatch.classifier.storage.journal import Journal

CASES, IN_A_TEST = int(os.environ.get("LIVES", 120)), 20
PACKET_IDS, THRESHOLD = 47, 0.5123  # few, so that they come round


class KilledError(BaseException):
    pass


class Broker:
    """One client's session, and its connection."""

    name, connected, breaks, ticks = "classifier", True, 0, 0

    def __init__(self, chance):
        self.chance, self.queue, self.in_flight, self.sent = chance, deque(), {}, 0
        self.heard, self.risk, self.connections, self.cuts = defaultdict(list), 0.0, 0, 0

    def connect(self, *_):
        self._to_resend, self._on_its_way, self.connections = (
            deque(self.in_flight.values()),
            deque(),
            self.connections + 1,
        )
        return self

    def maybe_kill(self):
        if self.chance.random() < self.risk:
            raise KilledError

    def poll(self, timeout):
        self.flush()
        if self.chance.random() < self.risk and not any(topic for topic, _ in self._on_its_way):
            self.cuts += 1
            self.connect()
        self.ticks += self.chance.random() < 0.1
        while self.queue and len(self.in_flight) < limits.UNACKNOWLEDGED_MESSAGES:
            topic, payload = self.queue.popleft()
            self.sent += 1
            key = (self.sent % PACKET_IDS + 1) << 32 | zlib.crc32(payload)
            self.in_flight[key] = Received(topic, payload, False, False, key, resent=True)
            self._to_resend.append(self.in_flight[key]._replace(resent=False))
        count = min(self.chance.choice([1, 1, 3, 10, 100]), len(self._to_resend))
        return [self._to_resend.popleft()._replace(connection=self.cuts) for _ in range(count)]

    def publish_all(self, topic, payloads, qos=0, retain=False):
        self.maybe_kill()
        self._on_its_way += [(topic, payload) for payload in payloads]

    def publish(self, topic, payload, qos=0, retain=False):
        self.publish_all(topic, [payload])

    def acknowledge(self, keys):
        self._on_its_way += [(None, key) for key in keys]

    def flush(self):
        for _ in range(min(self.chance.choice([0, 2, 1000]), len(self._on_its_way))):
            topic, item = self._on_its_way.popleft()
            if topic is None:
                assert item == next(iter(self.in_flight)), "acknowledged out of order"
                del self.in_flight[item]
            elif item:
                self.heard[topic].append(json.loads(item))
        self.maybe_kill()

    def room(self, topic):
        return 2**28

    @property
    def delivered(self):
        return not self._on_its_way


class Rehearsal:
    def __init__(self, seed, monkeypatch):
        self.chance, self.folder = random.Random(seed), Path(f"state-{seed}")
        self.broker, self.stack, self.classifier = Broker(self.chance), ExitStack(), None
        self.applied, self.stated, self.now = [], {}, 0
        monkeypatch.setattr(limits, "UNACKNOWLEDGED_MESSAGES", PACKET_IDS - 2)
        monkeypatch.setattr(contacts, "LULL", self.chance.choice([2, 7, 256]))
        monkeypatch.setattr(consumer, "Member", self.broker.connect)
        monkeypatch.setattr(consumer, "allows_subscription", lambda *_: False)
        monkeypatch.setattr(consumer, "now", lambda: self.now)
        monkeypatch.setattr(service, "run_steadily", lambda: None)
        monkeypatch.setattr(Journal, "long", property(lambda _: self.chance.random() < 0.1))
        monkeypatch.setattr(Journal, "append", self._watching(Journal.append))

    def _watching(self, append):
        def appending(journal, entry):
            self.broker.maybe_kill()
            append(journal, entry)
            for block in type(entry).unpacked(list(entry)).blocks:
                ids = (
                    block.column("x")
                    if block.label_id is None
                    else np.where(block.kind, block.label_id, block.column("x"))
                )
                self.applied += map(int, ids)
            self.broker.maybe_kill()

        return appending

    def start(self):
        self.stack.close()
        settings = ClassifierSettings("majority", "classifier", self.folder, alerts=[f"xia:{THRESHOLD}"])
        network = Network(Address("model", 1))
        self.state = self.stack.enter_context(open_state(settings, network))
        self.classifier = service.Classifier(self.state, network, Identity("classifier"), show_verdicts=False)

    def drain(self):
        """Step until the broker has nothing more for it."""
        broker = self.broker
        for _ in range(10_000):
            try:
                self.classifier or self.start()
                self.classifier.consumer.sequencer.now += 0.2
                self.classifier.step(0)
                if not (broker.queue or broker.in_flight) and broker.delivered:
                    return
            except KilledError:
                self.classifier = None
        raise AssertionError("it never caught up")

    def run(self):
        events = []
        self.broker.risk = self.chance.choice([0, 0.005, 0.02])
        for start, published in traffic(self.chance):
            self.now, events = (EPOCH + start) * 1000, events + published
            self.broker.queue += [(event.topic, json.dumps(event.body).encode()) for event in published]
            self.drain()
        self.broker.risk, self.classifier = 0, None
        self.drain()
        self.classifier._publish(self.state.conclude([(name, np.inf) for name in self.state.engine.contacts.streams]))
        self.drain()
        self.stack.close()
        return {event.id: event for event in events}


def once(messages):
    """Without those that were published again, which differ only in time."""
    return [json.loads(text) for text in dict.fromkeys(json.dumps(one | {"time": 0}) for one in messages)]


def check(seed, monkeypatch):
    rehearsal = Rehearsal(seed, monkeypatch)
    events, heard, engine = rehearsal.run(), rehearsal.broker.heard, rehearsal.state.engine
    assert sorted(rehearsal.applied) == sorted(events)
    applied = [events[n] for n in rehearsal.applied]
    for stream in {event.stream for event in applied}:
        assert (own := [event.id for event in applied if event.stream == stream]) == sorted(own)
    reference, looks = Reference(applied), [event for event in applied if event.topic == "detection"]

    closed = [one for one in once(heard["contact"]) if one["state"] == "closed"]
    assert Counter((one.get("stream"), one["contact"], one["looks"]) for one in closed) == reference.contacts()
    assert {one["id"]: one["outcome"] for one in heard["receipt"]} == reference.receipts
    assert len(once(heard["receipt"])) == len(reference.receipts)

    # After a kill verdicts may come again, and out of turn.
    said = [(one.get("stream"), one.get("seq"), one.get("contact"), usual(one["class"])) for one in heard["verdict"]]
    wanted = [(one.stream, one.body.get("seq"), one.contact, reference.verdicts[one.id]) for one in looks]
    assert Counter(said) >= Counter(wanted)
    assert set(said) == set(wanted)
    alerts = Counter((one.get("stream"), one.get("contact")) for one in once(heard["alert"]))
    if len(said) == len(wanted) and (said == wanted or rehearsal.broker.connections == 2):
        assert said == wanted
        sure = {
            event.id
            for event, verdict in zip(looks, heard["verdict"], strict=True)
            if usual(verdict["contact_class"]) == "Xia" and verdict["contact_probability"] >= THRESHOLD
        }
        assert alerts == reference.alerts(sure)

    confusion = engine.scores()["by_detection"]["confusion"]
    scored = {(usual(truth), usual(said)): n for truth, row in confusion.items() for said, n in row.items()}
    expected, lifetime = reference.confusion(), engine.scorebook.lifetime
    assert (lifetime.scored, lifetime.right) == (expected.total(), sum(n for (a, b), n in expected.items() if a == b))
    assert scored == expected or engine.scorebook.runs > 1
    nothing = np.zeros(0, np.int64)
    engine._learn(Block.blank(0), nothing, nothing, engine.contacts.end(), {})
    taught = engine.profiles.summary(engine.classes.names, engine.labels, ["x"])
    found = {usual(name): (of["x"], pytest.approx(taught["mean"][name]["x"])) for name, of in taught["count"].items()}
    assert found == {name: (len(ids), np.mean(ids)) for name, ids in reference.lessons().items()}
    return Counter(reference.receipts.values()) + Counter(
        alerts=alerts.total(), restarts=rehearsal.broker.connections - 2
    )


@pytest.mark.parametrize("seed", [328, 1030, 1770, 3200, 3738, 5345, 5536, 6391])
def test_cases_that_only_a_long_run_found(seed, monkeypatch):
    assert check(seed, monkeypatch)


def usual(name):
    return name if name == "unknown" else name.strip().title()


@pytest.mark.parametrize("first", range(0, CASES, IN_A_TEST))
def test_contacts_lessons_verdicts_and_alerts_are_as_the_reference_has_them(first):
    met = Counter()
    for seed in range(first, first + IN_A_TEST):
        with pytest.MonkeyPatch.context() as monkeypatch:
            try:
                met += check(seed, monkeypatch)
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
    assert met.keys() >= {"learned", "replaced", "repeated", "conflict", "alerts", "restarts"}
