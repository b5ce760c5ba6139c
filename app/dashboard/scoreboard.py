"""The classifier's metrics: the latest, and the course of its accuracy."""

import math
import time
from collections import Counter, deque
from typing import Any

from msgspec.structs import replace

from ... import limits
from ...broker.events import UNKNOWN
from ...broker.messages import Metrics, parse
from .paths import branch

_MOST_POINTS, _MOST_DRIFTS, _MOST_CLASSES = 600, 100, 8
_LOYAL_SECONDS = 3.0  # of two classifiers, one is followed until it has been silent this long


class Scoreboard:
    def __init__(self) -> None:
        self._metrics: Metrics | None = None
        self._payload, self._heard_at = b"{}", -math.inf
        self._confusions: dict[str, Any] | None = None  # worked out only if somebody looks
        self._start_history()

    def read(self, payload: bytes) -> None:
        metrics, before = parse(payload, Metrics), self._metrics
        if not metrics or (
            before and metrics.name != before.name and time.monotonic() < self._heard_at + _LOYAL_SECONDS
        ):
            return
        metrics = replace(metrics, model=metrics.model[: limits.NAME_LENGTH])
        if before and ((metrics.name, metrics.model) != (before.name, before.model) or metrics.scored < before.scored):
            self._start_history()
            before = None
        if before and metrics.drifts > before.drifts:
            self._drifts.append(metrics.time / 1000)
        if metrics.scored > (before.scored if before else 0):
            self._plot(metrics)
        self._metrics, self._payload, self._confusions, self._heard_at = metrics, payload, None, time.monotonic()

    def view(self) -> dict[str, Any]:
        if self._confusions is None:
            self._confusions = {
                "contacts": _matrix(branch(self._payload, "contact_confusion", depth=2)),
                "detections": _matrix(branch(self._payload, "confusion", depth=2)),
            }
        return {
            "metrics": self._metrics,
            "history": self._points,
            "drifts": list(self._drifts),
            "confusion": self._confusions,
        }

    def _start_history(self) -> None:
        self._points: list[tuple[float, float | None, float | None, float | None]] = []
        self._drifts: deque[float] = deque(maxlen=_MOST_DRIFTS)
        self._spacing = 0.0

    def _plot(self, metrics: Metrics) -> None:
        """A long run keeps its whole course, at a coarser spacing. The last point is always the latest."""
        points, seconds = self._points, metrics.time / 1000
        if points and seconds <= points[-1][0]:
            self._start_history()  # the clock was put back
        elif len(points) > 1 and points[-1][0] - points[-2][0] < self._spacing:
            points.pop()
        scores = metrics.recent_contact_accuracy, metrics.recent_accuracy, metrics.recent_baseline_contact_accuracy
        self._points.append((seconds, *scores))
        if len(self._points) > _MOST_POINTS:
            self._points = points[::2]
            self._spacing = (seconds - points[0][0]) / len(self._points)


def _matrix(cells: dict[tuple[str, ...], float]) -> dict[str, Any]:
    """A row for each of the commonest classes: its total, and a count for each of them and for `unknown`."""
    totals: Counter[str] = Counter()
    for (truth, _), count in cells.items():
        totals[truth] += int(count)
    classes = sorted(name for name, _ in totals.most_common(_MOST_CLASSES))
    return {
        "classes": classes,
        "omitted": len(totals) - len(classes),
        "totals": [totals[name] for name in classes],
        "counts": [[cells.get((truth, verdict), 0) for verdict in (*classes, UNKNOWN)] for truth in classes],
    }
