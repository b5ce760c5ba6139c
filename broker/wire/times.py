"""Times as devices and people write them, to epoch milliseconds."""

import functools
import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from ..events import Floats

# Since 2001, an epoch has had ten digits in seconds, and three more in each finer unit.
_UNIT_STARTS = np.array([1e9, 1e11, 1e14, 1e17])
_MILLISECONDS_IN_UNIT = np.array([1, 1e3, 1, 1e-3, 1e-6])
LATEST = 1e20  # as an epoch in any unit
DAY = 86_400_000

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\b((19|20)\d\d([-/.])\d\d?\3\d\d?(?!\d)"  # 2026-03-04
    r"|\d\d?([-/.])\d\d?\4((19|20)\d\d\b|\d\d(?=,? \d\d?:))|\d\d?/\d\d?/\d\d\b"  # 04.03.2026, 3/4/26
    r"|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(T?\d{6}|$)"  # 20260304T100000
    rf"|\d\d?[-/. ]+{_MONTH}[-/, ]+\d\d|{_MONTH} +\d\d?\b.*\d{{4}})",  # 4 Mar 2026, Mar 4, 2026
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d?(:\d\d?([.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_CLOCK = re.compile(r"(\d\d?):(\d\d?)(?::(\d\d?(?:[.,]\d+)?))?(?: ?([ap])\.?m\b\.?)?", re.IGNORECASE)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d")
_UNIT_IN_NAME = re.compile(r"[_(\[](ms|us|ns)[)\]]?$")
_BEFORE_OFFSET = re.compile(r"(Z|UTC|GMT)(?=[-+]\d)")  # dateutil takes UTC+1 as POSIX does: one hour west


def epoch_milliseconds(numbers: Floats) -> Floats:
    """From epoch seconds, milliseconds, microseconds or nanoseconds. A number too small for an epoch is kept."""
    scale: Floats = _MILLISECONDS_IN_UNIT[_UNIT_STARTS.searchsorted(numbers, "right")]
    return (numbers * scale).round()


def is_epoch(number: Any) -> Any:
    """Whether a number, or each in an array, is large enough to be a date and not a count from some start."""
    return number >= _UNIT_STARTS[0]


def unit_in(name: str) -> float | None:
    """The milliseconds in the unit that ends a field's plain name, such as `time_(us)`."""
    unit = _UNIT_IN_NAME.search(name)
    return {"ms": 1.0, "us": 1e-3, "ns": 1e-6}[unit[1]] if unit else None


def is_dated(milliseconds: Any) -> Any:
    """Whether a time is a date, which may be in the 1970s, and not a count from some start."""
    return is_epoch(milliseconds / 100)


def time_or_elapsed(milliseconds: Floats) -> tuple[Floats, Floats]:
    dated = is_dated(milliseconds)
    return np.where(dated, milliseconds.round(), np.nan), np.where(dated, np.nan, milliseconds / 1000)


def is_spreadsheet_day(number: float) -> bool:
    """Whether it is a day from 2000 to 2060, as spreadsheets count them."""
    return 36_526 <= number < 58_441


def is_date(text: str) -> bool:
    return len(text) < 64 and _DATE.search(text) is not None and not math.isnan(parse_time(text))


def is_time_of_day(text: str) -> bool:
    return _TIME_OF_DAY.fullmatch(text.strip()) is not None


def day_comes_first(text: str) -> bool | None:
    """What a date shows of the order of its day and month: None for one such as 03/04/2026."""
    if not (match := _DAY_OR_MONTH_FIRST.match(text.strip())):
        return False
    first, second = int(match[1]), int(match[3])
    return second <= 12 if max(first, second) > 12 or match[2] == "." else None


@dataclass(slots=True)
class MessageDates:
    """Dates such as 03/04/2026 as they come, when there is no looking ahead for one that shows their order.

    Until one does, the order that gives the smaller step is taken. A change of mind must not look like a lapse of
    time, so `shift` is what to add to a date for it to follow on from those before.
    """

    day_first: bool = False
    settled: bool = False
    previous: str | None = None
    shift: float = 0.0

    def read(self, text: str) -> tuple[float, float]:
        """Its epoch milliseconds, and its shift."""
        if not _DAY_OR_MONTH_FIRST.match(text.strip()):
            return parse_time(text), 0.0
        order, previous = day_comes_first(text), self.previous
        self.settled |= order is not None
        if not self.settled and previous:
            steps = [abs(parse_time(text, first) - parse_time(previous, first)) for first in (False, True)]
            order = None if abs(steps[0] - steps[1]) < DAY / 2 else steps[1] < steps[0]
        if order is not None and order != self.day_first:
            step = parse_time(previous, self.day_first) - parse_time(previous, order) if previous else 0.0
            self.day_first, self.shift = order, self.shift + (0.0 if math.isnan(step) else step)
        if not math.isnan(time := parse_time(text, self.day_first)):
            self.previous = text
        return time, self.shift

    def export(self) -> list[Any]:
        return [self.day_first, self.settled, self.previous, self.shift]


def parse_time(text: str, day_first: bool | None = None) -> float:
    """Epoch milliseconds, or NaN. A date with no zone is local. A time with no date counts from midnight."""
    text, clock = text.strip(), _CLOCK.search(text.strip())
    hour = seconds = 0.0
    if clock:
        hour = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
        seconds = int(clock[2]) * 60 + float((clock[3] or "0").replace(",", "."))
        text = f"{text[: clock.start()]}00:00{text[clock.end() :]}"
        if text == "00:00":
            return round((hour * 3600 + seconds) * 1000)
    day = _parse_day(text, day_first)
    try:
        return (day + timedelta(hours=hour)).timestamp() * 1000 + round(seconds * 1000) if day else math.nan
    except (ValueError, OverflowError):
        return math.nan


@functools.lru_cache(maxsize=4096)
def _parse_day(text: str, day_first: bool | None) -> datetime | None:
    """dateutil is slow, so it is asked once for each day."""
    from dateutil import parser

    shown = day_comes_first(text)
    try:
        return _DATE.search(text) and parser.parse(
            _BEFORE_OFFSET.sub("", text).replace("_", " "),
            dayfirst=bool(day_first if shown is None else shown),
            tzinfos=lambda _, offset: offset,  # a zone's name alone, such as CET, is taken as the local one
        )
    except (ValueError, ArithmeticError):
        return None
