"""What is in a file, for `info`."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..events import UNKNOWN, Floats
from ..wire.times import is_dated
from .cutting import times_of
from .frames import IS_DETECTION, IS_EVENT, IS_LABEL, features_of
from .passes import TableContacts
from .timeline import LONGEST_PAUSE, on_timeline

_MOST_LISTED = 100


@dataclass
class _Stream:
    detections: int = 0
    labels: int = 0
    missing: int = 0
    restarts: int = 0
    last_seq: int | None = None


def summarise(frames: Iterable[pl.DataFrame], silence: float) -> dict[str, Any]:
    summary = _Summary(silence)
    for frame, moments in on_timeline(frames, times_of):
        summary.add(frame, moments)
    return summary.result()


class _Summary:
    def __init__(self, silence: float) -> None:
        self._silence, self._contacts = silence, TableContacts(silence)
        self._kinds, self._classes, self._nodes, self._features = (Counter[str]() for _ in range(4))
        self._streams: dict[str | None, _Stream] = {}
        self._gaps: list[dict[str, Any]] = []
        self._pauses: list[tuple[float, float]] = []  # length, start
        self._first = self._last = self._latest = math.nan
        self._seconds, self._strays = 0.0, 0

    def add(self, frame: pl.DataFrame, moments: Floats) -> None:
        self._kinds.update(_counts(frame["kind"]))
        self._classes.update(_counts(frame["class"]))
        del self._classes[UNKNOWN]  # a label that removes another
        self._nodes.update(_counts(frame["node"]))
        sightings = frame.filter(IS_LABEL & pl.col("contact").is_null())
        self._features.update({name: frame[name].count() - sightings[name].count() for name in features_of(frame)})
        self._contacts.numbers(frame)
        self._add_streams(frame["kind", "stream", "seq"].filter(IS_EVENT))
        self._add_times(frame["time"].to_numpy(), moments)

    def _add_streams(self, events: pl.DataFrame) -> None:
        for (name,), rows in events.partition_by("stream", as_dict=True).items():
            stream = self._streams.setdefault(name, _Stream())
            kinds = rows.select(IS_DETECTION.sum().alias("detections"), IS_LABEL.sum()).row(0)
            stream.detections, stream.labels = stream.detections + kinds[0], stream.labels + kinds[1]
            seqs = rows["seq"].drop_nulls().to_numpy()
            if name is None or not len(seqs):
                continue
            steps = np.diff(seqs, prepend=seqs[0] - 1 if stream.last_seq is None else stream.last_seq)
            stream.missing += int((steps[steps > 1] - 1).sum())
            stream.restarts += int((steps < 1).sum())
            stream.last_seq = int(seqs[-1])
            for row in np.flatnonzero(steps > 1)[: _MOST_LISTED - len(self._gaps)]:
                self._gaps.append({"stream": name, "from": int(seqs[row] - steps[row] + 1), "to": int(seqs[row] - 1)})

    def _add_times(self, times: Floats, moments: Floats) -> None:
        if not len(moments) or math.isnan(moments[0]):
            return
        steps = np.diff(moments, prepend=moments[0] if math.isnan(self._latest) else self._latest)
        self._seconds, self._latest = self._seconds + float(steps.sum()) / 1000, float(moments[-1])
        rows = np.flatnonzero(steps > self._silence * 1000)
        if len(rows) and len(rows) < len(steps) / 2:  # or else that is the file's usual step
            pauses = zip(steps[rows].tolist(), (moments[rows] - steps[rows]).tolist(), strict=True)
            self._pauses = sorted([*self._pauses, *pauses], reverse=True)[:_MOST_LISTED]
        dated = times[is_dated(times) & (np.abs(times - moments) < LONGEST_PAUSE)]
        self._strays += int(np.count_nonzero(np.abs(times - moments) >= LONGEST_PAUSE))
        if len(dated):
            self._first, self._last = np.fmin(self._first, dated.min()), np.fmax(self._last, dated.max())

    def result(self) -> dict[str, Any]:
        dated, timed = not math.isnan(self._first), not math.isnan(self._latest)
        began = self._latest - self._seconds * 1000
        return {
            "detections": self._kinds["detection"],
            "labels": self._classes.total(),
            "contacts": self._contacts.heard,
            "classes": dict(self._classes.most_common()),
            "nodes": sorted(self._nodes),
            "features": [name for name, count in self._features.items() if count],
            "first": int(self._first) if dated else None,
            "last": int(self._last) if dated else None,
            "seconds": round(self._seconds, 3) if timed else None,
            "stray_times": self._strays,
            "streams": {
                name: {key: value for key, value in vars(stream).items() if key != "last_seq"}
                for name, stream in self._streams.items()
                if name is not None
            },
            "gaps": self._gaps,
            "pauses": [
                {"at": round((start - began) / 1000, 3), "seconds": round(length / 1000, 3)}
                for length, start in sorted(self._pauses, key=lambda pause: pause[1])
            ],
            "missing_values": {
                name: self._kinds["detection"] - count
                for name, count in self._features.items()
                if 0 < count < self._kinds["detection"]
            },
            "rejected": self._kinds["void"],
            "verdicts": self._kinds["verdict"],
            "tracks": self._kinds["truth"],
        }


def _counts(column: pl.Series) -> dict[str, int]:
    return dict(column.drop_nulls().value_counts().iter_rows())
