"""The tracker beside Stone Soup's global nearest neighbour, on the same detections.

Stone Soup has the best setting that was found for each case; `search` tries all of SETTINGS, in ten minutes.
Its filter cannot take a late fix, so the link has no delay here.

Usage: python benchmarks/tracker.py [search]
"""

import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from table import against, print_table

from keelwatch.broker.events import DETECTION, FIX
from keelwatch.classifier.engine.tracker import Tracker
from keelwatch.simulator import load_scenario, simulate
from keelwatch.simulator.simulation import conceal

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from other_traffic import TimedTracker, association_errors

# Process noise, gate in deviations, and seconds of silence. Longer and shorter silences did worse.
SETTINGS = [(0.01, 4.5, 40), (0.02, 4, 40), (0.04, 3.5, 40), (0.04, 4, 40), (0.04, 4.5, 40), (0.15, 3.5, 40)]
CASES = {  # changes to open-water, detections, and Stone Soup's setting
    "8 nodes, sparse": (["array.nodes=8", "traffic.every=120"], 12_000, (0.02, 4, 40)),
    "8 nodes, crowded": (["array.nodes=8", "traffic.every=20"], 8000, (0.01, 4.5, 40)),
    "64 nodes, sparse": (["array.nodes=64", "traffic.every=120"], 8000, (0.04, 4.5, 40)),
    "64 nodes, crowded": (["array.nodes=64", "traffic.every=20"], 6000, (0.04, 4, 40)),
}


def detections(changes, count, seed=1):
    blocks = simulate(load_scenario("open-water", [*changes, "link.delay=0"]), seed, count, reveal=True)
    return [conceal(block.take(np.flatnonzero(block.kind == DETECTION))) for block in blocks]


def ours(blocks):
    tracker = TimedTracker()
    return np.concatenate([tracker.assign(block).block.contact for block in blocks])


def stone_soup(blocks, noise, gate, silence):
    from stonesoup.dataassociator.neighbour import GNNWith2DAssignment
    from stonesoup.deleter.time import UpdateTimeDeleter
    from stonesoup.hypothesiser.distance import DistanceHypothesiser
    from stonesoup.initiator.simple import MultiMeasurementInitiator
    from stonesoup.measures import Mahalanobis
    from stonesoup.models.measurement.linear import LinearGaussian
    from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, ConstantVelocity
    from stonesoup.predictor.kalman import KalmanPredictor
    from stonesoup.tracker.simple import MultiTargetTracker
    from stonesoup.types.detection import Detection
    from stonesoup.types.state import GaussianState
    from stonesoup.types.update import Update
    from stonesoup.updater.kalman import KalmanUpdater

    rows = np.concatenate([np.column_stack([block.elapsed, *map(block.column, FIX)]) for block in blocks]).tolist()
    scans = {}
    for row, (elapsed, x, y, error) in enumerate(rows):
        when, model = datetime(2000, 1, 1) + timedelta(seconds=elapsed), LinearGaussian(4, (0, 2), np.eye(2) * error**2)
        scans.setdefault(when, set()).add(Detection([x, y], when, model, metadata={"row": row}))
    predictor = KalmanPredictor(CombinedLinearGaussianTransitionModel([ConstantVelocity(noise)] * 2))
    updater, deleter = KalmanUpdater(None), UpdateTimeDeleter(timedelta(seconds=silence))
    associator = GNNWith2DAssignment(DistanceHypothesiser(predictor, updater, Mahalanobis(), gate))
    prior, holding = GaussianState([0] * 4, np.diag([0, 16, 0, 16])), UpdateTimeDeleter(timedelta(seconds=30))
    initiator = MultiMeasurementInitiator(prior, holding, associator, updater, min_points=2)
    tracker = MultiTargetTracker(initiator, deleter, scans.items(), associator, updater)
    names = [None] * len(rows)
    for track in set().union(*(set(tracks) for _, tracks in tracker)):
        for state in track:
            if isinstance(state, Update):
                names[state.hypothesis.measurement.metadata["row"]] = track.id
    return names


def measure(track, blocks, *setting):
    """The share of association errors, and detections per CPU second."""
    began = time.process_time()
    names = track(blocks, *setting)
    rate = len(names) / (time.process_time() - began)
    return association_errors(np.concatenate([block.contact for block in blocks]), names), rate


def compare(name, changes, count, setting):
    blocks = detections(changes, count)
    (errors, rate), (their_errors, their_rate) = measure(ours, blocks), measure(stone_soup, blocks, *setting)
    accuracy = f"{errors:.2%}", f"{their_errors:.2%}", against(errors / their_errors, 0.5, at_most=True)
    return name, f"{count:,}", *accuracy, f"{rate:,.0f}", f"{their_rate:,.0f}", against(rate / their_rate, 100)


def at_length(name, changes):
    results = [measure(ours, detections(changes, count)) for count in (30_000, 300_000)]
    return name, f"{results[1][0]:.2%}", *(f"{rate:,.0f}" for _, rate in results)


def main():
    Tracker()
    if sys.argv[1:] == ["search"]:
        for name, (changes, count, _) in CASES.items():
            blocks = detections(changes, count)
            print(name, min((measure(stone_soup, blocks, *setting)[0], setting) for setting in SETTINGS), flush=True)
        return
    header = ["Traffic", "Detections", "Errors", "Stone Soup's", "Ratio", "Detections/s", "Stone Soup's", "Ratio"]
    print_table(header, (compare(name, *case) for name, case in CASES.items()))
    header = ["Traffic", "Errors in 300,000", "Detections/s, over 30,000", "Over 300,000"]
    print_table(header, (at_length(name, changes) for name, (changes, _, _) in CASES.items()))


if __name__ == "__main__":
    main()
