"""Anonymous traffic that owes nothing to the simulator, for trying the tracker on other units, rates and errors."""

from collections import Counter

import numpy as np

from keelwatch.broker.clock import Clock
from keelwatch.broker.events import DETECTION, Block
from keelwatch.classifier.engine.tracker import Tracker


def traffic(
    seed=0, vessels=60, at_once=5, looks=40, step=40.0, error=8.0, turning=0.1, clutter=0.05, readings=0, scans=False
):
    """A block of detections in a square 3,000 wide, and each one's vessel (-1 for clutter).

    A vessel moves about `step` and turns about `turning` radians in a unit of time, in which it is seen about once.
    """
    random, rows = np.random.default_rng(seed), []
    for vessel in range(vessels):
        gaps = np.ones(looks) if scans else random.gamma(3, 1 / 3, looks)
        times = random.integers(vessels * looks // at_once) + np.cumsum(gaps)
        heading = random.uniform(0, 2 * np.pi) + np.cumsum(turning * np.sqrt(gaps) * random.normal(size=looks))
        path = np.cumsum(step * random.uniform(0.5, 1.5) * gaps * np.exp(1j * heading))
        path += complex(*random.uniform(0, 3000, 2)) - path.mean()
        levels = random.normal(size=readings) + 0.4 * random.normal(size=(looks, readings))
        rows.append(np.column_stack([np.full(looks, vessel), times, path.real, path.imag, levels]))
    false = int(clutter * vessels * looks)
    when = random.choice(np.concatenate(rows)[:, 1], false) + (0 if scans else random.random(false))
    places, levels = random.uniform(0, 3000, (false, 2)), random.normal(size=(false, readings))
    table = np.concatenate([*rows, np.column_stack([np.full(false, -1), when, places, levels])])
    table = table[np.lexsort((random.random(len(table)), table[:, 1]))]

    errors = error * random.uniform(0.6, 1.4, (len(table), 1))
    block = Block.blank(len(table), ("x", "y", "fix_error", *(f"r{j}" for j in range(readings))))
    block.elapsed = table[:, 1].copy()
    block.values = np.hstack([table[:, 2:4] + errors * random.normal(size=(len(table), 2)), errors, table[:, 4:]])
    return block, table[:, 0].astype(int)


def association_errors(vessels, tracks):
    """The share of vessels' detections that are not on their vessel's one track. Largest overlaps are paired first."""
    pairs = Counter((vessel, track) for vessel, track in zip(vessels, tracks, strict=True) if vessel not in (-1, None))
    paired_vessels, paired_tracks, right = set(), {None}, 0
    for (vessel, track), count in pairs.most_common():
        if vessel not in paired_vessels and track not in paired_tracks:
            paired_vessels.add(vessel)
            paired_tracks.add(track)
            right += count
    return 1 - right / pairs.total()


class TimedTracker:
    """A tracker with a clock of its own, as an engine would give it."""

    def __init__(self):
        self.tracker, self.clock = Tracker(), Clock()

    def assign(self, block):
        times = self.clock.read(block.kind.tolist(), block.node.tolist(), block.seconds.tolist(), 600)
        return self.tracker.assign(block, times, block.kind == DETECTION)
