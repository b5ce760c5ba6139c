"""Accuracy against the number of labels, and under real instruments' troubles.

Usage: python benchmarks/few_labels.py

To measure another release beside this one, run it again with that release's package first on PYTHONPATH.
"""

import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the commands do

import numpy as np
from table import print_table

from keelwatch.classifier import Engine, make_model
from keelwatch.simulator import load_scenario, simulate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import instruments

SEEDS = range(1000, 1003)  # none was used for tuning
TRAINING, EACH = 800, (2, 5, 20, 800)


def verdicts(block, each, seed, never=()):
    early, late = instruments.in_two(block, TRAINING)
    model = make_model("conditional")
    Engine(model).train([instruments.with_few_labels(early, each, seed, never)])
    return instruments.last_verdicts(model, late)[:2]


def accuracies(block, seed):
    return [100 * np.mean(np.equal(*verdicts(block, each, seed))) for each in EACH]


def simulated(name, seed):
    return instruments.whole(simulate(load_scenario(name, ["duration=120000"]), seed))[0]


def scenarios():
    for name in ("harbour", "storm", "own-sensors"):
        means = np.mean([accuracies(simulated(name, seed), seed) for seed in SEEDS], axis=0)
        yield [f"`{name}`", *(f"{mean:.1f}" for mean in means)]


def look_alikes():
    for hidden in ("Marlin", "Orca"):
        runs = [verdicts(simulated("harbour", seed), 5, seed, [hidden]) for seed in SEEDS]
        truth, said = map(np.concatenate, zip(*runs, strict=True))
        own = truth == hidden
        yield [hidden, f"{np.mean(said[own] == 'unknown'):.1%}", f"{np.mean(said[~own] == truth[~own]):.1%}"]


def troubles():
    rows = []
    for trouble in instruments.TROUBLES:
        streams = {seed: instruments.stream(trouble, seed) for seed in SEEDS}
        bayes = [100 * np.mean((one.bayes == one.truth)[TRAINING:]) for one in streams.values()]
        rows.append([*np.mean([accuracies(one.block, seed) for seed, one in streams.items()], axis=0), np.mean(bayes)])
        yield [trouble, *(f"{mean:.1f}" for mean in rows[-1])]
    yield ["Mean", *(f"{mean:.1f}" for mean in np.mean(rows, axis=0))]


if __name__ == "__main__":
    heads = [*map(str, EACH[:-1]), "All"]
    print_table(["Per cent right, by labels a class", *heads], scenarios())
    print_table(["Never labelled", "Called `unknown`", "Others right"], look_alikes())
    print_table(["Trouble", *heads, "Bayes"], troubles())
