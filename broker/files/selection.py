"""Which part of a file is wanted: --from, --to, --node and --kind."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ...errors import InputError
from ..events import Floats, Mask
from ..wire import topics
from ..wire.times import (
    DAY,
    day_comes_first,
    epoch_milliseconds,
    is_date,
    is_dated,
    is_epoch,
    is_time_of_day,
    parse_time,
)

DEFAULT_KINDS = (topics.DETECTION, topics.LABEL, topics.LAYOUT, topics.TRUTH)
ALL_KINDS = (*DEFAULT_KINDS, topics.VERDICT)
_DURATION = re.compile(r"(\d+\.?\d*(?:e\d\d?)?|\.\d+|inf) ?(s|m|min|h|d)?")
_SECONDS_IN = {None: 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class Selection:
    start: float | str = 0  # seconds into the file, as it was recorded, or else a date or a time of day
    stop: float | str = math.inf
    nodes: tuple[str, ...] = ()
    kinds: tuple[str, ...] = DEFAULT_KINDS

    @classmethod
    def checked(cls, start: str | None, stop: str | None, nodes: Iterable[str], kinds: Iterable[str]) -> "Selection":
        """From the command line, where several nodes or kinds may be joined by commas."""
        nodes, kinds = ([name.strip() for text in texts for name in text.split(",")] for texts in (nodes, kinds))
        if wrong := [kind for kind in kinds if kind not in ALL_KINDS]:
            raise InputError(f"--kind: expected one of {', '.join(ALL_KINDS)}; got {wrong[0]!r}")
        first, last = _bound("--from", start or "0"), _bound("--to", stop or "inf")
        if isinstance(first, float) and isinstance(last, float) and first > last:
            raise InputError("--to: expected a time that is not before --from")
        return cls(first, last, tuple(nodes), tuple(kinds) or DEFAULT_KINDS)


class TimeSpan:
    """Places a selection's bounds on a file's timeline."""

    def __init__(self, selection: Selection) -> None:
        self._bounds = selection.start, selection.stop
        self.is_whole = self._bounds == (0, math.inf)
        self.start, self.stop = -math.inf, math.inf
        self._placed = self.is_whole

    def holds(self, moments: Floats, times: Floats) -> Mask:
        """Seconds are counted on the timeline. A clock time is compared with an event's own, if it has one."""
        if self.is_whole or not len(moments):
            return np.ones(len(moments), bool)
        if not self._placed:
            self._place(float(moments[0]))
        own = np.where(is_dated(times), times, moments)
        start, stop = (own if isinstance(bound, str) else moments for bound in self._bounds)
        return (start >= self.start) & (stop <= self.stop)

    def is_over(self, moment: float) -> bool:
        """Files may be given out of order, so a clock time may come round again."""
        return not isinstance(self._bounds[1], str) and moment > self.stop

    def _place(self, began: float) -> None:
        if math.isnan(began):
            raise InputError("--from and --to need times, but the file has none; name them with --column time=FIELD")
        if any(isinstance(bound, str) for bound in self._bounds) and not is_dated(began):
            raise InputError("--from and --to: the file has no dates, so give seconds from its start")
        start, stop = self._bounds
        self.start = _moment(start, began, earliest=began - DAY / 2)
        self.stop = _moment(stop, began, earliest=max(self.start, began))
        if self.stop < self.start:
            raise InputError("--to: expected a time that is not before --from")
        self._placed = True


def _bound(option: str, text: str) -> float | str:
    text = text.strip()
    if is_date(text) and day_comes_first(text) is None:
        raise InputError(f"{option}: {text!r} may have the day or the month first; write it as 2026-03-04")
    if is_date(text) or (is_time_of_day(text) and not math.isnan(parse_time(text))):
        return text
    if not (duration := _DURATION.fullmatch(text)):
        raise InputError(f"{option}: expected a time such as 90, 15m, 22:30 or '2026-03-04 22:30'; got {text!r}")
    return text if text.isdigit() and is_epoch(float(text)) else float(duration[1]) * _SECONDS_IN[duration[2]]


def _moment(bound: float | str, began: float, earliest: float) -> float:
    """A time of day is on the day that the file begins, or the first that is not before `earliest`."""
    if not isinstance(bound, str):
        return began + bound * 1000
    if not is_time_of_day(bound):
        return parse_time(bound) if is_date(bound) else float(epoch_milliseconds(np.array([float(bound)]))[0])
    try:
        day = datetime.fromtimestamp(max(began, earliest) / 1000).toordinal()
        today, tomorrow = (parse_time(f"{datetime.fromordinal(day + n):%Y-%m-%d} {bound}") for n in (0, 1))
    except (ValueError, OverflowError):
        return math.inf
    return today if today >= earliest else tomorrow
