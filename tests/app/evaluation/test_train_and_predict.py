import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from rig import DATA
from typer.testing import CliRunner

import keelwatch
from keelwatch.app.cli import app
from keelwatch.classifier import load_model
from keelwatch.errors import InputError

BAYES = "--model naive-bayes"


def command(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def answers(line):
    return [json.loads(text) for text in command(f"{line} --json").splitlines()]


@pytest.fixture(autouse=True)
def recordings(private_home, monkeypatch):
    for seed, name in enumerate(("a.jsonl", "b.csv", "new.jsonl")):
        command(f"simulate harbour --seed {seed} --detections 1500 --out {name}")


def test_a_saved_model_answers_as_one_that_is_trained_on_the_spot():
    (made,) = answers(f"train a.jsonl b.csv {BAYES} --out both.npz")
    (first,) = answers(f"train a.jsonl {BAYES} --out a.npz")
    command("train b.csv --model a.npz --out then.npz")
    assert made["labels"] > 1.5 * first["labels"]
    assert made["classes"] == load_model("both.npz").classes
    on_the_spot = answers(f"predict new.jsonl {BAYES} --train a.jsonl --train b.csv")
    assert answers("predict new.jsonl --model both.npz") == on_the_spot != answers("predict new.jsonl --model a.npz")
    assert answers("predict new.jsonl --model then.npz --frozen") == on_the_spot


def test_a_scenario_teaches_what_its_recording_does():
    command(f"train harbour --seed 0 --detections 1500 {BAYES} --out direct.npz")
    assert answers("predict new.jsonl --model direct.npz") == answers(f"predict new.jsonl {BAYES} --train a.jsonl")


def test_predict_and_each_format_of_contacts_agree():
    command(f"train a.jsonl {BAYES} --out m.npz")
    predicted = [
        (a["contact"], a["class"], a["looks"], a.get("label")) for a in answers("predict new.jsonl --model m.npz")
    ]
    assert sum(looks for _, _, looks, _ in predicted) == 1500
    assert 0 < sum(label is None for *_, label in predicted) < len(predicted) / 2
    for name, read in {"c.csv.gz": pl.read_csv, "c.jsonl": pl.read_ndjson, "c.parquet": pl.read_parquet}.items():
        command(f"evaluate new.jsonl --model m.npz --frozen --contacts {name}")
        assert read(name)["contact", "class", "looks", "label"].rows() == predicted
    assert command("predict new.jsonl --model m.npz").splitlines()[2].split()[0] == predicted[0][0]
    assert len(answers("predict b.csv --model m.npz --ignore contact")) == 1500


def test_detections_with_no_contact_keep_their_working_beside_those_with_one():
    table = pd.read_csv(DATA / "unknown.csv")
    pd.concat([table.assign(contact="k"), table[1:]]).to_csv("mixed.csv", index=False)
    lone, contact = answers(f"predict mixed.csv {BAYES} --train {DATA / 'training.csv'}")
    assert (lone["class"], "detail" in lone, contact["contact"], contact["looks"]) == ("Xia", True, "k", 2)


def test_the_command_and_python_give_the_same_sweep():
    (printed,) = answers(f"evaluate harbour {BAYES} --detections 1500 --set labels.wrong=0.1 --sweep sea.state=2")
    result = keelwatch.evaluate(
        "harbour", "naive-bayes", detections=1500, set="labels.wrong=0.1", sweep={"sea.state": [2]}
    )
    assert pd.DataFrame(printed["rows"]).drop(columns="seconds").equals(result.to_pandas().drop(columns="seconds"))


def test_a_refusal_names_the_cause_and_harms_no_file():
    Path("old.npz").write_text("mine")
    recording = Path("a.jsonl").read_bytes()
    for line, cause in {
        f"train a.jsonl {BAYES} --out old.npz": "--force",
        f"train a.jsonl {BAYES} --out m.model": r"\.npz",
        f"train {DATA / 'unknown.csv'} {BAYES} --out old.npz --force": "no labels",
        f"train harbour --detections 2 {BAYES} --out m.npz": "no labels",
        "train a.jsonl --model river.naive_bayes.GaussianNB --out m.npz": "plug-in",
        f"predict new.jsonl {BAYES}": "--train",
        f"predict new.jsonl {BAYES} --train a.jsonl --track": "needs an `x` and a `y`",
        f"evaluate {DATA / 'inputs' / 'capitals.csv'} {BAYES} --train a.jsonl --frozen": "none of the features",
        "predict new.jsonl --model old.npz": "damaged",
        f"evaluate a.jsonl {BAYES} --contacts a.jsonl --force": "is being read",
        f"evaluate a.jsonl {BAYES} --contacts c.csv --verdicts c.csv": "named twice",
        f"evaluate harbour {BAYES} --seeds 2 --contacts c.csv": "one run",
        f"evaluate harbour {BAYES} --sweep sea.state": "KEY=A,B,C",
    }.items():
        with pytest.raises(InputError, match=cause):
            command(line)
    assert (Path("old.npz").read_text(), Path("a.jsonl").read_bytes()) == ("mine", recording)
    assert not Path("m.npz").exists()
