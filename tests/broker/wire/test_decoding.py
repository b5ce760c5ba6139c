import json
import logging
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch import limits
from keelwatch.broker.events import DETECTION, LABEL, VOID
from keelwatch.broker.files import read_events
from keelwatch.broker.messages import encode, flatten, key_path
from keelwatch.broker.wire.decoding import Gatherer
from keelwatch.broker.wire.encoding import event_batch, event_messages, recording_lines
from keelwatch.broker.wire.roles import FieldOptions
from keelwatch.broker.wire.verdicts import verdict_messages
from keelwatch.classifier import Engine, make_model
from keelwatch.simulator import load_scenario, simulate

KEYS = st.sampled_from(["kind", "stream", "seq", "time", "elapsed", "contact", "node", "class", "length", "range"])
KEYS |= st.sampled_from(["id", "x", "y", "Label", "timestamp", "Length", "replace"])
TEXT = st.text(st.characters(exclude_categories=()), max_size=5)
SCALARS = st.none() | st.booleans() | st.integers(-2, 5) | st.integers() | st.floats() | TEXT
CELLS = SCALARS | st.sampled_from(["detection", "label", "unknown"])
OBJECTS = st.dictionaries(KEYS | TEXT, CELLS | st.lists(CELLS, max_size=2), max_size=5)
BATCHES = st.dictionaries(KEYS, st.lists(CELLS, min_size=2, max_size=2)).map(
    lambda c: {"kind": ["detection", "label"], **c}
)
PAYLOADS = st.binary(max_size=30) | (OBJECTS | BATCHES | SCALARS).map(lambda value: json.dumps(value).encode())


def gather(*payloads, kind=DETECTION, **options):
    gatherer = Gatherer(FieldOptions(**options))
    for payload in payloads:
        gatherer.add(kind, payload if isinstance(payload, bytes) else json.dumps(payload).encode())
    return gatherer.take(), [reason for _, reason in gatherer.refused]


@given(st.lists(st.tuples(st.sampled_from([DETECTION, LABEL, "batch"]), PAYLOADS), max_size=6))
def test_every_message_is_read_or_refused_and_what_is_read_can_be_used(messages):
    gatherer, engine = Gatherer(), Engine(make_model("conditional"))
    for kind, payload in messages:
        gatherer.refused.clear()
        gatherer.add_batch(payload) if kind == "batch" else gatherer.add(kind, payload)
        blocks = gatherer.take()
        encode([reason for _, reason in gatherer.refused])
        if kind != "batch":
            assert sum((block.kind != VOID).sum() for block in blocks) + len(gatherer.refused) == 1
        for block in blocks:
            verdicts = engine.process(block).verdicts
            assert np.isfinite(verdicts.probability).all()
            assert len(verdict_messages(verdicts, 0)) == block.detections
            assert len(recording_lines(block).splitlines()) == len(block)


def test_events_come_back_the_same_from_messages_and_from_batches():
    (block,) = simulate(load_scenario("harbour"), 0, 2000, stream="s")
    block.notes, singly, together = [], Gatherer(), Gatherer()
    for kind, message in zip(block.kind, event_messages(block), strict=True):
        singly.add(kind, encode(message))
    together.add_batch(event_batch(block))
    for gatherer in (singly, together):
        lines = b"".join(map(recording_lines, gatherer.take())).splitlines()
        assert list(map(json.loads, lines)) == list(map(json.loads, recording_lines(block).splitlines()))


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"length=82", "not JSON"),
        (b"", "not JSON"),
        (b"[" * 50_000, "nested too deeply"),
        (b'{"node": "\xff"}', "not UTF-8"),
        ([1, 2], "it is a list; send a JSON object"),
        (21.4, "it is only 21.4; send a JSON object"),
        ({"length": "long"}, "'length' must be a number, as it is elsewhere, but is 'long'"),
        ({"length": True}, "'length' must be a number"),
        ({"length": [1]}, "but is a list"),
        ({"status": "online"}, "it has no numbers to classify: 'status' is 'online'"),
        ({"length": float("inf")}, "'length' is inf"),
        ({"length": float("nan")}, "'length' is nan"),
        (b'{"length": 1e999}', "'length' is inf"),
        ({"length": 1e200}, "beyond ±1e+38"),
        ({"seq": -1}, "'seq' must be a whole number, 0 or more"),
        ({"contact": "c" * 129}, "text of 1 to 128 characters"),
        ({"n" * 129: 1}, "1 to 128 characters"),
        ({f"f{n}": 1 for n in range(limits.FEATURES + 1)}, "past the limit of 1,024"),
        (b" " * limits.MESSAGE_BYTES + b"{}", "past the limit of 65,536"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_detection_is_refused_with_its_reason(payload, reason):
    blocks, reasons = gather(payload)
    assert not blocks
    assert reason in reasons[0]


@pytest.mark.parametrize("payload", [{"contact": "c"}, {"class": "A"}, {"contact": "c", "class": "Unknown"}])
def test_a_label_needs_a_contact_and_a_real_class(payload):
    assert len(gather(payload, kind=LABEL)[1]) == 1


def test_a_refused_event_uses_up_its_seq():
    (block,), _ = gather(*({"stream": "s", "seq": n, "beam": beam} for n, beam in enumerate([1, float("nan"), "x", 4])))
    assert block.kind.tolist() == [DETECTION, VOID, VOID, DETECTION]


def test_a_bad_row_costs_a_batch_only_that_row():
    gatherer = Gatherer()
    gatherer.add_batch(
        encode({"kind": ["detection"] * 3, "stream": ["s"] * 3, "seq": [0, 1, 2], "x": [1, "two", None]})
    )
    assert np.concatenate([block.kind for block in gatherer.take()]).tolist() == [DETECTION, VOID, DETECTION]
    gatherer.add_batch(encode({"kind": ["detection"] * 3, "x": [1]}))
    assert "equal lengths" in gatherer.refused[1][1]


def test_null_is_missing_and_classes_may_be_numbers():
    (block,), _ = gather({"length": 82.1, "beam": None, "class": 1}, {"beam": 6, "class": True})
    np.testing.assert_array_equal(block.values, [[82.1, np.nan], [np.nan, 6]])
    assert block.label.tolist() == ["1", "true"]


@given(st.lists(st.text(min_size=1), min_size=1, max_size=3))
def test_any_names_can_be_told_apart_again_in_a_flat_key(names):
    tree = 1
    for name in reversed(names):
        tree = {name: tree}
    assert list(map(key_path, flatten(tree))) == [names]


def read(*payloads, **options):
    blocks, reasons = gather(*payloads, **options)
    assert not reasons
    lines = [json.loads(line) for block in blocks for line in recording_lines(block).splitlines()]
    return [{name: value for name, value in line.items() if name != "kind"} for line in lines]


TEN = 1772618400000  # 2026-03-04T10:00:00Z


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        ({"temp": 21.4, "unit": "C"}, {"temp": 21.4}),
        ({"temp": 21.4, "low": False, "on": "True"}, {"temp": 21.4, "low": 0, "on": 1}),
        ({"battery": "90.00"}, {"battery": 90}),
        ({"BME280": {"Temperature": 21.4}, "acc": [1, 2]}, {"bme280.temperature": 21.4, "acc.0": 1, "acc.1": 2}),
        (b'{"temp": 21.4}\0', {"temp": 21.4}),
        ({"temp": 1, "class": 1.0}, {"temp": 1, "class": "1"}),
        ({"temp": 1, "Label": "2.0"}, {"temp": 1, "class": "2"}),
        ({"temp": 1, "class": "a", "label": 0}, {"temp": 1, "class": "a"}),
        ({"temp": 1, "id": 7, "deviceId": 8, "sample_id": 9, "humid": 2}, {"temp": 1, "humid": 2}),
        ({"temp": -9999, "x": -999}, {"x": -999}),
        ({"T": 20, "t": 3, "kind": "probe", "seq": "4"}, {"T": 20, "t": 3, "seq": 4}),
        ({"rise_time": 0.3, "boot_time": TEN - 5, "ts": TEN}, {"rise_time": 0.3, "time": TEN}),
        ({"temp": 1, "last_seen": "2026-03-04T11:00:00+01:00"}, {"temp": 1, "time": TEN}),
        ({"temp": 1, "calibrated": "2020-01-01", "time": "soon"}, {"temp": 1}),
        *(({"time": time}, {"time": TEN}) for time in (TEN / 1000, TEN, TEN * 1000, TEN * 10**6, str(TEN))),
        ({"time": "Wed, 04 Mar 2026 10:00:01 GMT"}, {"time": TEN + 1000}),
        ({"Time": "04.03.2026 11:00:00,25 UTC+1"}, {"time": TEN + 250}),
        ({"time": 5000}, {"elapsed": 5000}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_devices_payload_gives_its_numbers_every_time(payload, fields):
    assert read(payload, payload) == [fields, fields]


def test_what_is_taken_and_left_out_is_said_once(caplog):
    caplog.set_level(logging.INFO)
    gatherer = Gatherer(FieldOptions())
    gatherer.roles.meet_model("naive-bayes", [], [], uses_conditions=False)
    for _ in range(3):
        gatherer.add(DETECTION, encode({"ts": TEN, "id": 1, "temp": 2, "range": 3, "unit": "C", "label": "a"}))
        gatherer.take()
    assert caplog.messages == [
        "Fields of the messages. label: label; time: ts; conditions: range; features: temp; left out: id (an id, not "
        "a feature), unit (text); naive-bayes leaves out: range (--feature NAME makes a condition a feature)."
    ]


def test_text_is_rejected_in_a_field_that_is_a_number_elsewhere():
    assert len(gather({"temp": 1, "hum": 2}, {"Temp": "hot", "hum": 2})[1]) == 1
    assert len(gather({"temp": 1, "seq": -1}, {"temp": "hot", "hum": 2})[1]) == 1  # the first taught it nothing


def test_options_give_a_messages_fields_their_roles():
    options = {"label": "Type", "columns": {"length": "len_m"}, "ignore": ("contact",), "features": ("valve", "id")}
    message = {"type": "a", "len_m": 2, "contact": "phone", "id": 7}
    expected = {"class": "a", "length": 2, "id": 7}
    assert read(message | {"valve": "Open"}, message | {"valve": "shut"}, {"contact": "c", "length": 1}, **options) == [
        expected | {"valve=open": 1},
        expected | {"valve=open": 0, "valve=shut": 1},
        {"length": 1},
    ]


def test_names_are_spelled_as_the_model_learned_them():
    gatherer = Gatherer()
    gatherer.roles.meet_model("knn", ["Temp"], ["Dry", "1.0"], uses_conditions=True)
    for message in ({"temp": 1, "class": "dry"}, {"TEMP": 2, "class": 1}):
        gatherer.add(DETECTION, encode(message))
    (block,) = gatherer.take()
    assert (block.features, block.label.tolist()) == (("Temp",), ["Dry", "1.0"])


def test_a_stray_wide_message_does_not_widen_what_follows():
    blocks, _ = gather({"beam": 1}, {f"f{n}": 1 for n in range(1023)}, {"f1": 2}, {"beam": 3})
    assert [block.values.shape for block in blocks if len(block.features) > 2] == [(1, 1024)]
    assert blocks[-1].column("beam")[-1] == 3


def test_the_time_of_arrival_and_the_topics_node_only_stand_in():
    gatherer = Gatherer()
    for message in ({"x": 1}, {"x": 1, "time": TEN, "node": "own"}):
        gatherer.add(DETECTION, encode(message), TEN + 5, "topic")
    (block,) = gatherer.take()
    assert (block.time.tolist(), block.node.tolist()) == ([TEN + 5, TEN], ["topic", "own"])


def test_sightings_and_the_ids_of_labels_survive_messages_and_batches():
    labels = [
        {"contact": "c", "class": "A", "id": 7},
        {"time": TEN, "class": "B", "x": 1, "y": -999, "fix_error": 3, "id": "first"},
        {"contact": 5, "class": "A"},
    ]
    assert read(*labels, kind=LABEL) == labels
    again = Gatherer()
    for block in gather(*labels, kind=LABEL)[0]:
        again.add_batch(event_batch(block))
    assert read(*(encode(m) for block in again.take() for m in event_messages(block)), kind=LABEL) == labels


def dates(start, spelling):
    return [f"{start + timedelta(minutes=7 * n):{spelling} %H:%M:%S}" for n in range(600)]


@pytest.mark.parametrize(
    ("field", "times"),
    [
        ("time", dates(datetime(2026, 4, 10, 22), "%d/%m/%Y")),
        ("time", dates(datetime(2026, 4, 12, 22), "%d/%m/%Y")),
        ("time", dates(datetime(2026, 4, 11, 22), "%m/%d/%Y")),
        ("time", [700.4, 701.4, 5000]),
        ("timestamp", [700.4, 701.4, 5000]),
        ("time_ms", [700, 1700, 5000]),
    ],
)
def test_messages_keep_the_same_time_as_a_table(field, times):
    Path("table.csv").write_text(f"{field},x\n" + "".join(f"{time},1\n" for time in times))
    live, table = gather(*({field: time, "x": 1} for time in times))[0], read_events("table.csv")
    steps = [np.diff(np.concatenate([block.seconds for block in blocks])) for blocks in (live, table)]
    np.testing.assert_allclose(*steps)


@pytest.mark.parametrize("label", ["Xia", "unknown"])
def test_a_label_that_replaces_is_read_alone_and_in_a_batch(label):
    (block,), _ = gather(
        {"contact": "a", "class": "Xai"}, {"contact": "a", "class": label, "replace": True}, kind=LABEL
    )
    (gatherer := Gatherer()).add_batch(event_batch(block))
    for read in (block, *gatherer.take()):
        assert (read.label.tolist(), read.replaces.tolist()) == (["Xai", label], [False, True])
    assert "true or false" in gather({"contact": "a", "class": label, "replace": "maybe"}, kind=LABEL)[1][0]
