import contextlib
import csv
import gzip
import json
import re
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rig import DATA, keelwatch, timeless

from keelwatch.broker.files import read_events
from keelwatch.broker.files.recording import HEADER, RecordingFile
from keelwatch.broker.files.replay import select
from keelwatch.broker.files.selection import Selection
from keelwatch.broker.files.spreadsheet import write_csv
from keelwatch.broker.wire.encoding import recording_lines
from keelwatch.broker.wire.roles import FieldOptions
from keelwatch.errors import InputError, RunError

CLEAN = "class,length,beam\nYuan,1077.6,8.4\nXía,120,\nYuan,70.125,7\n"
EVENTS = [
    {"seq": 0, "class": "Yuan", "length": 1077.6, "beam": 8.4},
    {"seq": 1, "class": "Xía", "length": 120},
    {"seq": 2, "class": "Yuan", "length": 70.125, "beam": 7},
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(content, encoding="utf-8", **options):
    Path("file").write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return messages(read_events(Path("file"), FieldOptions(**options)))


def messages(blocks):
    return [json.loads(line) for block in blocks for line in recording_lines(block).splitlines()]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1077,6", "1.077,6"),
        EUROPEAN.replace("1077,6", "1\u202f077,6"),
        "sep=;\n" + EUROPEAN,
        CLEAN.replace("1077.6", '"1,077.6"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.rstrip(),
        CLEAN.replace("beam\n", "beam\n-,-,-\n"),
        CLEAN.replace("class,length,beam", "CLASS,Estimated Length, Beam"),
        CLEAN.replace("Yuan,70", "yuan,70"),
        CLEAN.replace("120,", "120,NA"),
        CLEAN.replace("120,", "120,#N/A"),
        CLEAN.replace("Xía", "Class,Length,Beam\nXía"),
        "Survey of the harbour, north side\nExported,2027\n\n" + CLEAN,
        "Survey,,\n" + CLEAN + "# checked\n",
        ",class,length,beam,remark\n0,Yuan,1077.6,8.4,calm\n1,Xía,120,,\n2,Yuan,70.125,7,rough\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        EUROPEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),  # its bytes are the test's id, on which the workers must agree
    ],
    ids=lambda content: ascii(content)[:40],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(content):
    assert timeless(read(content)) == EVENTS


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (CLEAN.replace("120", "12o"), "line 3, column 2 (length): expected a number, got '12o'"),
        (CLEAN.replace("120", "inf"), "line 3, column 2 (length)"),
        ("class;length\nA;1,234\nB;2,500\n", "line 2, column 2 (length): '1,234' could be a fraction or thousands"),
        (CLEAN.replace("8.4", "8,4"), "line 2: 4 cells under 3 headings"),
        (CLEAN.replace("8.4\n", "8.4\nXía,8\n"), "line 3: 2 cells under 3 headings"),
        (CLEAN.replace("beam", "Length"), "columns 2 and 3 are both 'length'"),
        (CLEAN + "Total,1267.725,15.4\n", "line 5: this looks like a row of totals"),
        ("1,2,3\n4,5,6\n", "line 1: expected a header row"),
        ("class,length\n", "has a header but no rows"),
        ("class,colour\nA,red\n", "no column of numbers"),
        ("\n\n", "is empty"),
        (b"PK\x03\x04rest of a workbook", "save the table as CSV"),
        ("class,x\n" + "".join(f"c{n},1\n" for n in range(300)), "more than 256 classes"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_line_column_and_cause(content, problem):
    with pytest.raises(InputError, match=re.escape(problem)):
        read(content)


def test_options_settle_names_and_decimal_marks():
    table = "Type;len_m;id\nA;1,234;7\n"
    options = {"label": "type", "columns": {"length": "LEN_M"}, "ignore": ("id",)}
    assert timeless(read(table, decimal=",", **options)) == [{"seq": 0, "class": "A", "length": 1.234}]
    assert read(table, decimal=".", **options)[0]["length"] == 1234
    with pytest.raises(InputError, match="no column is headed 'sort'; the headings are type, len_m, id"):
        read(table, label="sort")


def test_a_contacts_label_comes_after_its_last_row_and_bookkeeping_is_no_feature():
    events = read("seq,time,node,contact,x,class\n9,5,n1,a,1,A\n9,6,n1,b,2,B\n9,7,n2,a,3,A\n9,8,n2,,4,C\n")
    assert [(e["kind"], e.get("contact"), e.get("class")) for e in events] == [
        ("detection", "a", None),
        ("detection", "b", None),
        ("label", "b", "B"),
        ("detection", "a", None),
        ("label", "a", "A"),
        ("detection", None, "C"),
    ]
    assert {block.features for block in read_events(Path("file"))} == {("x",)}


def test_a_contact_may_span_a_long_table():
    events = read("contact,x,class\nfirst,0,A\n" + "".join(f"{n},1,B\n" for n in range(30_000)) + "first,2,\n")
    assert [(e["kind"], e["seq"]) for e in events if e["contact"] == "first"] == [
        ("detection", 0),
        ("detection", 60_001),
        ("label", 60_002),
    ]


def test_text_written_to_csv_is_never_a_formula_and_reads_back_the_same():
    names = ["=1+1", "+cmd", "-x", "@sum", "'=quoted", "-1", "plain"]
    with Path("out.csv").open("wb") as file:
        write_csv(file, pl.DataFrame({"class": names, "=x": [-1.5] * len(names)}))
    cells = [cell for row in csv.reader(Path("out.csv").read_text().splitlines()) for cell in row]
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-1", "-1.5"}
    assert [event["class"] for event in messages(read_events(Path("out.csv")))] == names


@pytest.mark.parametrize("style", [["-F", "%j"], ["-F", "%J"], ["-v"], []], ids=str)
def test_a_real_mosquitto_sub_capture_holds_the_same_events_as_a_recording(rig, broker, style):
    watcher = rig.watch(broker)
    capture = rig.spawn("mosquitto_sub", "-p", broker.port, "-q", 1, "-t", "keelwatch/#", *style)
    watcher.send("status/probe", '{"name":"p","online":false,"status":"offline","since":1,"instance":"ready"}', True)
    capture.says("ready")
    rig.start("classify", "--no-state", "--model", "naive-bayes")
    scenario = ["simulate", "harbour", "--detections", 400, "--speed", "max", "--stream", "s"]
    keelwatch(*scenario, "--wait-for", "classifier")
    keelwatch(*scenario, "--out", "direct.jsonl")
    watcher.send("status/probe", '{"name":"p","online":false,"status":"offline","since":1,"instance":"over"}')
    capture.says("over")

    def events(found):
        return timeless(message for message in found if message["kind"] in ("detection", "label"))

    assert events(read(capture.stdout)) == events(messages(read_events(Path("direct.jsonl"))))


def test_a_capture_is_put_in_order_and_its_bad_messages_are_skipped(caplog):
    lines = [{"stream": "s", "seq": seq, "x": x} for seq, x in [(1, 1), (0, 0), (1, 1), (2, "bad"), (5, 5)]]
    events = read("".join(f"sensors/buoy 1 {json.dumps(line)}\n" for line in lines))
    assert [event["x"] for event in events if event["kind"] == "detection"] == [0, 1, 5]
    assert "line 4 was skipped" in caplog.text
    assert "Lost seq 3 to 4" in caplog.text


def test_the_time_of_receipt_stands_in_for_a_missing_one():
    stamps = ["2027-01-02T14:57:50.231509Z+0000", "2027-01-02T15:57:51.231509+0100"]
    capture = "".join(json.dumps({"tst": tst, "topic": "d/1", "payload": '{"x":1}'}) + "\n" for tst in stamps)
    assert [event["time"] for event in read(capture)] == [1798901870232, 1798901871232]


def recording(count):
    return HEADER + b"".join(b'{"kind":"detection","stream":"s","seq":%d,"x":%d}\n' % (n, n**7) for n in range(count))


def test_a_torn_last_line_costs_that_line_with_a_warning(caplog):
    assert len(read(recording(50)[:-9])) == 49
    assert "torn" in caplog.text
    caplog.clear()
    assert 45 < len(read(gzip.compress(recording(50))[:-14])) < 50
    assert "torn" in caplog.text


def test_damage_elsewhere_and_newer_versions_are_refused():
    with pytest.raises(InputError, match="line 4"):
        read(recording(5).replace(b'"seq":2,', b'"seq":2,,'))
    with pytest.raises(InputError, match="version 2 is from a newer Keelwatch"):
        read(recording(5).replace(b'"version":1', b'"version":2'))


@pytest.mark.parametrize("name", ["r.jsonl", "r.jsonl.gz"])
def test_a_recording_is_resumed_after_a_crash_but_never_overwritten(name):
    path, lines = Path(name), recording(3).splitlines(keepends=True)[1:]
    with contextlib.closing(RecordingFile(path)) as file:
        for line in lines[:2]:
            file.write(line)
            file.flush()
        assert len(messages(read_events(path))) == 2
        with pytest.raises(RunError, match="another recorder"):
            RecordingFile(path, force=True)
    path.write_bytes(path.read_bytes()[:-5])
    with contextlib.closing(RecordingFile(path)) as file:
        file.write(b"".join(lines[1:]))
        file.finish()
    assert [message.get("seq") for message in messages(read_events(path))] == [0, 1, 2, None]
    before = path.read_bytes()
    with pytest.raises(InputError, match="finished recording"):
        RecordingFile(path)
    assert path.read_bytes() == before


def test_replay_keeps_the_contacts_of_merged_streams_apart():
    lines = [{"stream": s, "seq": 0, "contact": "c1", "x": 1} for s in "ab"] + [
        {"stream": "b", "contact": "c1", "class": "A"}
    ]
    read("".join(json.dumps(line) + "\n" for line in lines))
    events = messages(select(read_events(Path("file")), Selection()))
    assert [(event["seq"], event["contact"]) for event in events] == [(0, "c1"), (1, "2:c1"), (2, "2:c1")]


SAMPLES = [
    (DATA / "training.csv").read_bytes()[:300],
    EUROPEAN.encode(),
    recording(4),
    b"contact,time,x,class\na,1,2,A\n",
]
SAMPLES += [
    b'keelwatch/main/label {"contact":1,"class":"A"}\nkeelwatch/main/truth {"time":1}\n'
    b'{"tst":1,"topic":"t","payload":{"x":1}}'
]
SCRAPS = st.binary(max_size=4) | st.sampled_from(
    [*map(str.encode, '\n\r",;\t.{}[]e-'), b"\xff\xfe", b"\x1f\x8b", b"null"]
)


@settings(max_examples=600, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 20), SCRAPS), max_size=4),
    st.booleans(),
)
def test_every_file_is_read_or_refused(content, edits, packed):
    for place, length, scrap in edits:
        place %= len(content) + 1
        content = content[:place] + scrap + content[place + length :]
    Path("file").write_bytes(gzip.compress(content) if packed else content)
    try:
        replayed = messages(select(read_events(Path("file")), Selection()))
    except InputError as error:
        assert str(error).startswith("file")
    else:
        seqs = [message["seq"] for message in replayed if message["kind"] in ("detection", "label")]
        assert seqs == list(range(len(seqs)))
