import gzip
import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from rig import DATA, keelwatch, lines_of

from keelwatch.app.services.archive import convert_files
from keelwatch.broker.files.recording import END, HEADER
from keelwatch.broker.files.selection import Selection
from keelwatch.broker.wire.encoding import recording_lines
from keelwatch.broker.wire.roles import FieldOptions
from keelwatch.errors import InputError
from keelwatch.simulator import load_scenario, simulate

TEN = 1772618400000
ODD = [
    {"kind": "layout", "stream": "s", "time": 1, "x/n1": 0.5},
    {"kind": "detection", "stream": "s", "seq": 0, "time": TEN, "contact": 7, "node": "=n", "temp": 1e-7},
    {"kind": "void", "stream": "s", "seq": 1},
    {"kind": "detection", "stream": "t", "seq": 255, "time": TEN + 1, "x": 3.0, "y": -999.0, "fix_error": 2.0},
    {"kind": "detection", "stream": "t", "seq": 0, "class": "Xía", "temp": 2.0},
    {"kind": "verdict", "stream": "s", "seq": 0, "class": "Yaun", "contact_class": "Yaun", "probability": 0.5},
    {"kind": "label", "contact": 7, "class": "Yaun", "id": 12},
    {"kind": "label", "time": TEN + 1, "class": "Yuan", "x": 3.0, "y": 4.0, "id": "seen"},
]


def convert(*paths, out, start=None, stop=None, nodes=(), relabel=None, force=False):
    selection = Selection.checked(start, stop, nodes, ())
    convert_files(list(map(Path, paths)), Path(out), selection, relabel or {}, force, FieldOptions(), json=False)
    return lines_of(Path(out))[1:-1] if out.endswith(".jsonl") else None


def record(name, lines):
    Path(name).write_bytes(HEADER + "".join(json.dumps(line) + "\n" for line in lines).encode() + END)
    return name


@pytest.fixture
def harbour():
    blocks = list(simulate(load_scenario("harbour"), 0, 3000, stream="s"))
    for block in blocks:
        block.time = TEN + (block.elapsed * 1000).round()
        for note in block.notes:
            note.body["stream"] = "s"
    Path("harbour.jsonl").write_bytes(b"".join([HEADER, *map(recording_lines, blocks), END]))
    return lines_of(Path("harbour.jsonl"))[1:-1]


def test_through_parquet_and_back_nothing_changes(harbour):
    old = DATA / "formats/1/recording.jsonl.gz"
    stored = [json.loads(line) for line in gzip.decompress(old.read_bytes()).splitlines()][1:-1]
    for source, lines in (("harbour.jsonl", harbour), (record("odd.jsonl", ODD), ODD), (old, stored)):
        convert(source, out="there.parquet", force=True)
        assert convert("there.parquet", out="back.jsonl", force=True) == lines


def test_pandas_opens_the_parquet_and_what_it_saves_is_read(harbour):
    convert("harbour.jsonl", out="h.parquet")
    frame = pd.read_parquet("h.parquet")
    assert (frame["kind"] == "detection").sum() == 3000
    assert frame["time"].min().date().isoformat() == "2026-03-04"
    frame[frame["node"] == "n1"].to_parquet("n1.parquet")
    assert convert("n1.parquet", out="n1.jsonl") == [line for line in harbour if line.get("node") == "n1"]


def test_csv_has_a_row_for_each_detection_with_its_passs_label(harbour):
    convert("harbour.jsonl", out="h.csv.gz")
    labels = {line["contact"]: line["class"] for line in harbour if line["kind"] == "label"}
    table = pd.read_csv("h.csv.gz")
    assert table["class"].fillna("").tolist() == [labels.get(name, "") for name in table["contact"]]

    def detections(lines):
        return [line | {"seq": 0, "stream": 0} for line in lines if line["kind"] == "detection"]

    assert detections(convert("h.csv.gz", out="back.jsonl")) == detections(harbour)


def test_csv_keeps_sightings_and_gives_a_reused_contact_its_own_label():
    looks = [{"kind": "detection", "contact": "a", "elapsed": day * 86_400, "temp": day} for day in range(3)]
    label = {"kind": "label", "contact": "a"}
    convert(record("r", [looks[0], label | {"class": "A"}, *looks[1:], label | {"class": "B"}, ODD[-1]]), out="r.csv")
    assert pd.read_csv("r.csv")["class"].fillna("").tolist() == ["A", "", "B", "Yuan"]
    assert convert("r.csv", out="r.jsonl")[-1] == {k: v for k, v in ODD[-1].items() if k != "id"} | {"seq": 5}


def test_a_cut_keeps_contacts_whole_with_their_labels_and_tracks(harbour):
    began = next(line["time"] for line in harbour if line["kind"] == "detection")
    inside = {
        line["contact"] for line in harbour if line["kind"] == "detection" and 2e6 <= line["time"] - began <= 3.6e6
    }
    expected = [line for line in harbour if line["kind"] == "layout" or line["contact"] in inside]
    assert 5 < len(inside) < 60
    assert Counter(line["kind"] for line in expected).keys() == {"layout", "detection", "label", "truth"}
    assert convert("harbour.jsonl", out="cut.jsonl", start="2000", stop="1h") == expected
    assert {line.get("node") for line in convert("harbour.jsonl", out="n.jsonl", nodes=["n2"])} == {None, "n2"}


def test_a_cut_keeps_the_verdicts_and_sightings_of_what_it_keeps():
    late = [{"kind": "detection", "stream": "s", "seq": 2, "time": TEN + 9000, "contact": 8, "temp": 1.0}]
    late += [{"kind": "verdict", "stream": "s", "seq": 2}, ODD[-1] | {"time": TEN + 9000}]
    assert convert(record("r", ODD + late), out="early.jsonl", stop="5") == ODD
    assert convert("r", out="late.jsonl", start="5") == [ODD[0], *late]


def test_relabel_mends_a_name_everywhere_and_refuses_one_that_is_not_there():
    mended = convert(record("r", ODD), out="mended.jsonl", relabel={"Yaun": "Yuan"})
    assert mended == json.loads(json.dumps(ODD).replace("Yaun", "Yuan"))
    with pytest.raises(InputError, match="no class is named 'Yuen'; the classes are Xía, Yaun, Yuan"):
        convert("r", out="never.jsonl", relabel={"Yuen": "Yuan"})
    assert not list(Path().glob("*never*"))


def test_files_of_any_format_and_features_are_joined():
    convert(DATA / "inputs/moa.arff", DATA / "training.csv", record("r", ODD), out="all.parquet")
    frame = pd.read_parquet("all.parquet")
    assert (frame["hum"].count(), frame["length"].count(), frame["fix_error"].count()) == (6, 10, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"out": "x.xlsx"}, "end the name with .jsonl or .jsonl.gz or .csv or .csv.gz or .parquet"),
        ({"out": "x.parquet.gz"}, "cannot be written"),
        ({"out": "r.jsonl"}, "is being read"),
        ({"out": "x.csv", "start": "1d"}, "no detection matches"),
    ],
)
def test_a_refusal_leaves_no_file(options, cause):
    with pytest.raises(InputError, match=cause):
        convert(record("r.jsonl", ODD), **options)
    assert [path.name for path in Path().iterdir()] == ["r.jsonl"]


def test_force_keeps_a_files_mode_and_never_replaces_an_input():
    Path("in.jsonl").write_bytes(recording := HEADER + b'{"kind":"detection","x":1}\n' + END)
    Path("out.csv").touch(0o600)
    keelwatch("convert", "in.jsonl", "--out", "out.csv", "--force")
    assert (Path("out.csv").stat().st_mode & 0o777, Path("out.csv").read_text().split()[0]) == (0o600, "x,class")
    Path("link.jsonl").symlink_to("in.jsonl")
    for name in ("in.jsonl", "link.jsonl"):
        assert "is being read" in keelwatch("convert", "in.jsonl", "--out", name, "--force", code=2).stderr
    assert Path("in.jsonl").read_bytes() == recording


def test_a_replaced_label_survives_every_format():
    events = [{"kind": "detection", "contact": name, "x": 1} for name in "ab"]
    events += [{"kind": "label", "contact": name, "class": "Xai"} for name in "ab"]
    events += [
        {"kind": "label", "contact": n, "class": to, "replace": True} for n, to in (("a", "Xia"), ("b", "unknown"))
    ]
    Path("in.jsonl").write_bytes(HEADER + "".join(json.dumps(event) + "\n" for event in events).encode())
    for source, out in (("in.jsonl", "a.parquet"), ("a.parquet", "b.jsonl"), ("b.jsonl", "c.csv")):
        keelwatch("convert", source, "--out", out)
    assert lines_of("b.jsonl")[1:-1] == events
    assert pd.read_csv("c.csv")["class"].fillna("").tolist() == ["Xia", ""]
