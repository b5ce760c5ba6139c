"""What the dashboard makes of the messages that it hears."""

import json
import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.app.dashboard import labels
from keelwatch.app.dashboard.labels import LabelRequest
from keelwatch.app.dashboard.picture import Picture
from keelwatch.broker.messages import Metrics
from keelwatch.broker.mqtt.address import Address
from keelwatch.broker.mqtt.connection import Received
from keelwatch.broker.mqtt.member import Network
from keelwatch.errors import InputError

NAMED, WHO = {"time": 1, "name": "classifier"}, {"stream": "s", "contact": "c1"}
METRICS = {field.name: field.type is not bool and 0 for field in msgspec.structs.fields(Metrics) if field.required}
METRICS |= NAMED | {"model": "knn"}
STATUS = NAMED | {"online": True, "status": "online", "since": 1, "instance": "i"}
CONTACT = {
    "key": "k",
    "number": 1,
    "stream": "s",
    "name": "c1",
    "class": "A",
    "probability": 0.5,
    "last": 1,
    "node": "n1",
    "state": "open",
}
EXPLANATION = NAMED | {"stream": "s", "clock": 1, "classes": ["A"], "nodes": ["n1"], "latest": ["k"], "passing": ["k"]}
EXPLANATION |= {f"contact/{name}": [value] for name, value in CONTACT.items()}
LEG = WHO | {"time": 1, "elapsed": 0, "until": 9, "class": "Secret", "x": 0, "y": 0, "vx": 2, "vy": 1}
SOUND = {
    "status/classifier": STATUS,
    "metrics/classifier": METRICS | {"scored": 1, "confusion/A/A": 1},
    "layout": {"stream": "s", "time": 1, "nodes": 1, "range": 500, "interval": 1, "x/n1": 70, "y/n1": 0, "range/n1": 9},
    "truth": LEG,
    "explanation": EXPLANATION,
    "health/n1": NAMED | {"node": "n1", "state": "stuck", "reading": "beam", "since": 4},
    "source/s": {"stream": "s", "seq": 1, "ended": False, "commands": "pause", "class/A": True},
    "receipt": NAMED | {"id": "one", "outcome": "learned"},
    "reply": {"time": 1, "stream": "s", "done": True, "text": ""},
    "rejected": {"time": 1, "topic": "t", "reason": "r", "payload": "p"},
}


class Heard:
    def __init__(self, *topics):
        self.picture, self.question = Picture(Network(Address())), {}
        for topic in topics:
            self.hear(topic)

    def hear(self, topic, changes=None, retained=False):
        body = SOUND[topic] | self.question if topic == "explanation" else SOUND[topic]
        payload = changes if isinstance(changes, bytes) else json.dumps(body | (changes or {})).encode()
        self.picture.hear([Received(topic, payload, retained)], "connected")
        self.published = [(topic, json.loads(payload)) for topic, payload, _ in self.picture.to_publish()]
        self.question = next(
            ({"id": body["id"]} for topic, body in self.published if topic == "question"), self.question
        )
        return self

    def view(self):
        return json.loads(self.picture.as_json(chosen="k"))

    def place(self):
        return [(one["x"], one["y"], one["by"]) for one in self.view()["map"]["contacts"]]


def answered():
    return Heard("status/classifier", "metrics/classifier", "layout", "explanation")


def test_a_contact_is_placed_by_the_best_that_is_known_and_its_true_class_stays_secret():
    heard = answered()
    assert heard.place() == [(70, 0, "node")]
    heard.hear("truth").hear("truth", {"elapsed": 9, "until": 20, "x": 18, "y": 9, "vx": 0})
    assert heard.place() == [(2, 1, "truth")]
    assert heard.hear("explanation", {"clock": 11}).place() == [(18, 11, "truth")]
    assert heard.hear("explanation", {"clock": 21}).place() == []
    tracked = {"clock": 3, "contact/x": [5], "contact/y": [6], "contact/vx": [1]}
    assert heard.hear("explanation", tracked).place() == [(7, 6, "tracker")]
    assert b"Secret" not in heard.picture.as_json()


def test_true_tracks_are_shown_while_there_is_no_classifier():
    assert Heard("layout", "source/s", "truth").place() == [(0, 0, "truth")]


def test_a_long_run_keeps_its_whole_course_and_its_drift_in_few_points():
    heard = Heard()
    for n in range(1, 5_001):
        heard.hear("metrics/classifier", {"time": 1000 * n, "scored": n, "drifts": int(n >= 700)})
    [shown] = heard.view()["classifiers"]
    times = [point[0] for point in shown["history"]]
    assert (times[0], times[-1], shown["drifts"]) == (1, 5_000, [700])
    assert 300 <= len(times) <= 600


def test_a_classifier_of_an_earlier_run_is_not_compared():
    heard = answered().hear("metrics/classifier", {"name": "old"}, retained=True)
    assert [one["name"] for one in heard.view()["classifiers"]] == ["classifier"]


def test_figures_are_final_only_once_the_classifier_has_answered_the_whole_stream():
    heard, covering = answered().hear("source/s"), {"stream/s/verdicts": 1}
    assert heard.hear("source/s", {"ended": True, "loops": True}).view()["state"] == "live"
    assert heard.hear("source/s", {"ended": True}).view()["state"] == "ended"
    assert heard.hear("metrics/classifier").view()["state"] == "ended"
    assert heard.hear("metrics/classifier", covering | {"behind": 3}).view()["state"] == "ended"
    assert heard.hear("metrics/classifier", covering).view()["state"] == "finished"


def test_a_source_that_dies_is_said_to_have_stopped():
    heard = answered().hear("source/s", {"name": "simulator"})
    shown = heard.hear("status/classifier", {"name": "simulator", "status": "offline"}).view()
    assert (shown["state"], shown["sources"]) == ("quiet", [])
    assert "stopped before the stream's end" in shown["notices"][0]["text"]


def test_a_seek_forgets_the_contacts_and_the_answers_on_their_way():
    heard = answered().hear("source/s")
    before = heard.question
    assert heard.hear("source/s", {"seeks": 1}).hear("explanation", before).view()["latest"] == []
    assert heard.hear("explanation").view()["latest"] == ["k"]


def test_a_label_is_sent_again_until_its_first_receipt(monkeypatch):
    monkeypatch.setattr(labels, "_LONGEST_WAIT", 0)
    monkeypatch.setattr(labels, "_FIRST_WAIT", 0)
    heard, request = answered().hear("status/classifier", {"status": "offline"}), {"key": "k", "contact": "c1"}
    with pytest.raises(InputError, match="new class"):
        heard.picture.add_label(LabelRequest(id="one", label="B", **request))
    heard.picture.add_label(LabelRequest(id="one", label="A ", **request))

    def sent(topic, changes=None):
        return [body["class"] for topic, body in heard.hear(topic, changes).published if topic == "label"]

    assert [sent("layout"), sent("layout"), sent("status/classifier")] == [["A"], [], ["A"]]
    assert sent("receipt") == sent("receipt", {"outcome": "repeated"}) == []
    assert heard.view()["labels"][0]["receipt"]["outcome"] == "learned"


ODD = st.sampled_from([None, True, 0, -1, 5e-324, 1e38, -1e38, 1e308, 10**400, math.nan, "", "\ud800", "x" * 999, {}])


@settings(max_examples=60)
@given(st.data())
def test_garbage_on_any_topic_does_no_harm(data):
    heard = Heard(*SOUND)
    for topic, body in SOUND.items():
        faults = st.dictionaries(st.sampled_from(sorted(body)), ODD | st.lists(ODD, max_size=2), max_size=2)
        heard.hear(topic, data.draw(faults | st.binary(max_size=4))).view()
    assert heard.hear("rejected", {"reason": "still heard"}).view()["rejected"] == "still heard"
