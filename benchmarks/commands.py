"""`evaluate` beside River on the same files, and how long commands take to start.

Usage: python benchmarks/commands.py
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from learners import PEERS, stream
from river import naive_bayes
from river import stream as river_stream
from table import against, print_table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from rig import DATA, KEELWATCH, keelwatch, result_of

from keelwatch.broker.events import READINGS
from keelwatch.simulator import load_scenario, simulate

ROUNDS = 3


def river_rate(model, rows, most_seconds=2.0):
    """Rows per second, test-then-train, over as many as it manages in the time."""
    began = time.perf_counter()
    for count, (x, y) in enumerate(rows, 1):
        model.predict_one(x)
        model.learn_one(x, y)
        if count % 100 == 0 and time.perf_counter() - began > most_seconds:
            break
    return count / (time.perf_counter() - began)


def scenario_rows(name):
    """The seven readings of each detection, with its true class."""
    block = next(simulate(load_scenario(name), 1))
    truth = {note.body["contact"]: note.body["class"] for note in block.notes if note.kind == "truth"}
    for values, contact in zip(block.values[block.kind == 0].tolist(), block.contact[block.kind == 0], strict=True):
        yield {name: value for name, value in zip(READINGS, values, strict=False) if value == value}, truth[contact]


def engine():
    for scenario, detections, target in (
        ("harbour", 10**6, 30),
        ("harbour", 5_000, None),
        ("rush-hour", 500_000, None),
    ):
        rows, options = list(scenario_rows(scenario)), ["--seed", 1, "--detections", detections]
        theirs = max(river_rate(naive_bayes.GaussianNB(), rows) for _ in range(ROUNDS))
        runs = [result_of("evaluate", scenario, *options)["models"]["conditional"] for _ in range(ROUNDS)]
        ours = detections / min(run["seconds"] for run in runs)
        yield [scenario, f"{detections:,}", f"{ours:,.0f}", f"{theirs:,.0f}", against(ours / theirs, target)]


def tables():
    """The whole command, with start-up, reading and both baselines, against River reading the same file."""
    for features, classes, count in ((7, 2, 500_000), (7, 40, 200_000), (128, 5, 50_000)):
        x, y = stream(features, classes, count)
        names = [f"f{j}" for j in range(features)]
        np.savetxt("table.csv", np.column_stack([x, y]), "%.6g", ",", header=",".join([*names, "class"]), comments="")
        row = [f"{features} features, {classes} classes, {count:,} rows"]
        for name, (peer, *_) in PEERS.items():
            keelwatch("evaluate", "table.csv", "--model", name, "--detections", 10)
            ours = count / seconds([*KEELWATCH, "evaluate", "table.csv", "--model", name], rounds=1)
            rows = river_stream.iter_csv("table.csv", "class", converters=dict.fromkeys(names, float))
            row.append(against(ours / river_rate(peer(), rows, 4)))
        yield row


def seconds(command, rounds=7):
    def once():
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    return min(once() for _ in range(rounds))


def start_up():
    theirs = seconds([sys.executable, "-c", "from river.naive_bayes import GaussianNB"])
    yield ["Importing River's naive Bayes", f"{theirs:.2f}", ""]
    predict = ["predict", DATA / "unknown.csv", "--train", DATA / "training.csv"]
    for name, arguments, target in (("`--help`", ["--help"], 0.2), ("A warm `predict`", predict, 1)):
        ours = seconds([*KEELWATCH, *arguments])
        yield [name, f"{ours:.2f}", against(ours / theirs, target, at_most=True)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print_table(["`conditional` through the engine", "Detections", "Per second", "River's NB", "Ratio"], engine())
        print_table(["`evaluate` on a table, against River", *PEERS], tables())
        print_table(["Start-up", "Seconds", "Ratio"], start_up())
