"""Names the contact of each detection from its fix, and finds the track that each sighting saw."""

import zlib
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .... import limits
from ....broker.clock import Times
from ....broker.contacts import Ending
from ....broker.events import FIX, LABEL, Block, Floats, Ints, Mask
from ...kernels.compiled import bind
from ...storage.archive import Tree
from ..records import Records
from ..watched import WatchedFeatures
from . import calibration
from .association import associate
from .scales import first_guess
from .sightings import MOST_POINTS
from .state import ABSENT, CANDIDATE, FIX_RECORD, MOST_READINGS, Assignments, TrackerState
from .tracks import MOST_TRACKS

MOTION = ("x", "y", "vx", "vy", "xx", "xy", "yy")
_NOT_READINGS = (*FIX, "range")
_TRACK_TIMES = ("time", "time_before", "point_time", "first_time", "node_times")


class Association(NamedTuple):
    block: Block  # with its contacts named, and without the fixes that named them
    confirmed: Mask  # for each row, False if it is on a track that may yet be clutter
    motion: Floats  # for each row, the MOTION of its track after it; NaN unless it is a detection with a fix
    ended: list[Ending]


class Tracker:
    """Tracks one stream. No result depends on how it was cut into blocks, or on the clock."""

    def __init__(self) -> None:
        self._state = TrackerState.empty(first_guess())
        self._readings = WatchedFeatures([], MOST_READINGS, _NOT_READINGS)
        self._latest: Records = np.zeros(0, FIX_RECORD)  # a ring of fixes, for calibration
        example = self._state, self._latest, np.zeros(0), np.zeros((0, 0)), Assignments.empty(0, 0)
        self._associate = bind(associate, *example, name="the tracker")

    def assign(self, block: Block, times: Times, taken: Mask) -> Association:
        """Name the detections that are `taken`, if they have a fix, and the sightings."""
        fixes, totals = _fixes(block, times, taken), self._state.totals[0]
        reached, set_back = np.array(times.now)[fixes["row"]], times.set_back[::-1]
        values = self._readings.values(block, fixes["row"])
        results = Assignments.empty(len(block), totals["tracks"])
        detections = np.flatnonzero(fixes["is_sighting"] == 0)
        start = 0
        while start < len(fixes):
            before = int(totals["detections"])
            until_due = calibration.next_due(before) - before
            while set_back and set_back[-1] <= fixes["row"][start]:
                self._set_back(times.at[set_back.pop()])
            stop = int(fixes["row"].searchsorted(set_back[-1])) if set_back else len(fixes)
            count = min(until_due, detections.searchsorted(stop))
            these, detections = detections[:count], detections[count:]
            stop = int(these[-1]) + 1 if count == until_due else stop
            self._run(fixes[start:stop], reached[start:stop], values[start:stop], results)
            self._remember(fixes[these], before)
            if count == until_due:
                calibration.calibrate(self._state, self._latest, self._associate)
            start = stop
        while set_back:
            self._set_back(times.at[set_back.pop()])
        ended = [Ending(row, _name(n), bool(real)) for row, n, real in results.endings[: totals["endings"]].tolist()]
        totals["endings"] = 0
        return Association(_named(block, results.number, taken), results.confirmed | ~taken, results.motion, ended)

    def export(self) -> Tree:
        state, totals = self._state, self._state.totals[0]
        used = state._replace(tracks=state.tracks[: totals["tracks"]], points=state.points[: totals["points"]])
        arrays = {name: array.copy() for name, array in used._asdict().items() if name != "candidates"}
        return {**arrays, "latest": self._latest.copy(), "reading_names": list(self._readings.names)}

    @classmethod
    def restore(cls, saved: Tree) -> "Tracker":
        tracker = cls()
        blank = tracker._state._asdict()
        saved = saved | {"candidates": np.zeros(len(saved["tracks"]), CANDIDATE)}
        tracker._state = TrackerState(**{name: saved[name].astype(array.dtype) for name, array in blank.items()})
        tracker._latest, tracker._readings.names = saved["latest"].astype(FIX_RECORD), list(saved["reading_names"])
        return tracker

    def _set_back(self, time: float) -> None:
        """Nothing so far was later than `time`, whatever its clock said."""
        tracks, points = self._state.tracks, self._state.points
        for records, names in ((tracks, _TRACK_TIMES), (points, ("time", "since")), (self._latest, ("time",))):
            for name in names:
                np.minimum(records[name], time, out=records[name])

    def _run(self, fixes: Records, reached: Floats, values: Floats, results: Assignments) -> None:
        while (done := self._associate(self._state, fixes, reached, values, results)) < len(fixes):
            fixes, reached, values, state = fixes[done:], reached[done:], values[done:], self._state
            tracks = _with_room(state.tracks, state.totals[0]["tracks"], MOST_TRACKS)
            points = _with_room(state.points, state.totals[0]["points"], MOST_POINTS)
            self._state = state._replace(tracks=tracks, points=points, candidates=np.zeros(len(tracks), CANDIDATE))

    def _remember(self, fixes: Records, before: int) -> None:
        """Calibration is due whenever the ring is full, so it always finds the fixes in order."""
        fixes["row"] = 0
        if before < calibration.WINDOW:
            self._latest = np.concatenate([self._latest, fixes])
        else:
            self._latest[before % calibration.WINDOW :][: len(fixes)] = fixes


def _fixes(block: Block, times: Times, taken: Mask) -> Records:
    """The detections and sightings that say where they were. A sighting has one for each clock that it may be by."""
    x, y, error, distance = map(block.column, _NOT_READINGS)
    sighting = (block.kind == LABEL) & np.equal(block.contact, np.array(None))
    placed = np.maximum(np.abs(x), np.abs(y)) <= limits.VALUE
    fixes = np.empty(len(block), FIX_RECORD)
    fixes["time"], fixes["x"], fixes["y"], fixes["is_sighting"] = times.at, x, y, sighting
    fixes["error"] = np.where((error >= 0) & (error <= limits.VALUE), error, ABSENT)
    fixes["range"] = np.where((distance > 0) & (distance <= limits.VALUE), distance, ABSENT)
    fixes["row"], fixes["node"] = np.arange(len(block)), list(map(_node_number, block.node.tolist()))
    fixes = fixes.compress(placed & (sighting | taken))
    if others := [(row, at) for row, each in times.otherwise.items() for at in each if placed[row] and sighting[row]]:
        after = fixes["row"].searchsorted([row for row, _ in others], "right")
        again = fixes[after - 1]
        again["time"] = [at for _, at in others]
        fixes = np.insert(fixes, after, again)
    return fixes


def _named(block: Block, numbers: Ints, taken: Mask) -> Block:
    contact, values = np.where(taken, np.array(None), block.contact), block.values.astype(np.float64)
    contact[numbers > 0] = list(map(_name, numbers[numbers > 0].tolist()))
    for j in (j for j, name in enumerate(block.features) if name in FIX):
        values[taken, j] = np.nan
    return replace(block, contact=contact, values=values)


def _with_room(records: Records, used: int, most: int) -> Records:
    if used < len(records):
        return records
    return np.concatenate([records, np.zeros(min(len(records) + 16, most - len(records)), records.dtype)])


@lru_cache(limits.NODES)
def _node_number(node: str | None) -> int:
    return zlib.crc32(ascii(node).encode())


@lru_cache(MOST_TRACKS)
def _name(number: int) -> str:
    return f"t{number}"
