"""A table's column of times."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from ..events import Floats
from ..wire.roles import plain
from ..wire.times import (
    DAY,
    day_comes_first,
    epoch_milliseconds,
    is_date,
    is_dated,
    is_epoch,
    is_spreadsheet_day,
    parse_time,
    unit_in,
)
from .cells import NumberReader, looks_numeric

_DAYS_TO_1970 = 25_569  # as spreadsheets count


class TableClock:
    """Reads a column as milliseconds: since the epoch if it is `dated`, or else since some start."""

    def __init__(self, heading: str, sample: Sequence[str], day_first: bool | None) -> None:
        dates = sum(map(is_date, sample[:20]))
        self.is_text = 2 * dates > len(sample[:20]) or 2 * sum(map(looks_numeric, sample)) < len(sample)
        self._unit = unit_in(plain(heading))
        numbers = pl.Series(sample, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
        # Seconds may be of the same size, but seldom have the endless decimals of a fraction of a day.
        like_days = "date" in plain(heading) or any(re.search(r"[.,]\d{7}", cell) for cell in sample)
        self.counts_days = bool(sample) and like_days and not self._unit and all(map(is_spreadsheet_day, numbers))
        is_recent = is_dated(numbers * (self._unit or 1000)).any()
        self.dated = dates > 0 if self.is_text else bool(is_recent or self.counts_days)
        self.day_first, self._previous, self._midnights = day_first, math.nan, 0
        self.in_doubt = day_first is None and self.is_text and None in map(day_comes_first, sample)

    def settle_day_and_month(self, columns: Iterable[pl.Series]) -> str | None:
        """From a date that shows their order, or else by the smaller steps. Returns a date whose reading is a guess."""
        dates: dict[str, None] = {}
        for cells in columns:
            dates |= dict.fromkeys(cells.str.extract(r"(\d+[-/]\d+[-/]\d+)").drop_nulls().unique(maintain_order=True))
            if shown := [order for order in map(day_comes_first, dates) if order is not None]:
                self.day_first = shown[0]
                return None

        def travel(day_first: bool) -> float:
            return float(np.abs(np.diff([parse_time(f"{date} 00:00", day_first) for date in dates])).sum())

        self.day_first = travel(True) < travel(False)
        return next(iter(dates)) if len(dates) > 1 else None

    def read(self, cells: pl.Series, numbers: NumberReader) -> Floats:
        """The column's next cells. One that is no time gives NaN."""
        if self.counts_days:
            days = numbers.column(cells, strict=False).clip(0, 1e6) - _DAYS_TO_1970
            return self._texts((days * DAY).round().cast(pl.Int64).cast(pl.Datetime("ms")).cast(pl.String))  # local
        if not self.is_text:
            return self._counts(numbers.column(cells, strict=False).to_numpy())
        times = self._texts(cells.cast(pl.String))
        if self.dated:
            return times
        known = pl.Series(np.append(self._previous, times), nan_to_null=True).forward_fill().to_numpy()
        midnights = self._midnights + np.cumsum(np.diff(known) < -DAY / 2)
        self._previous, self._midnights = known[-1], midnights[-1]
        return np.asarray(times + midnights * DAY)

    def _counts(self, numbers: Floats) -> Floats:
        if self._unit:
            return numbers * self._unit
        return np.where(is_epoch(numbers), epoch_milliseconds(numbers), numbers * 1000)

    def _texts(self, cells: pl.Series) -> Floats:
        """Polars takes off the minutes and seconds, so that only each distinct hour has to be parsed."""
        rest, digits = pl.col("rest"), pl.col("digits")
        parts = cells.str.splitn(":", 2).struct.rename_fields(["head", "rest"]).struct.unnest()
        parts = parts.with_columns(tail=rest.str.strip_chars_start("0123456789:.,"))
        parts = parts.with_columns(digits=rest.str.strip_suffix(pl.col("tail")).str.splitn(":", 2)).select(
            hour=pl.coalesce(pl.concat_str("head", pl.lit(":00"), "tail"), "head"),
            minutes=digits.struct[0].fill_null("0").cast(pl.UInt8, strict=False).cast(pl.Float64),
            seconds=digits.struct[1].fill_null("0").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False),
        )
        runs = parts["hour"].rle().struct.unnest()
        hours = {hour: parse_time(hour.strip()[:64], self.day_first) for hour in runs["value"].drop_nulls().unique()}
        starts = np.array(list(map(hours.get, runs["value"].to_list())), float).repeat(runs["len"].to_numpy())
        past = (parts["minutes"] * 60 + parts["seconds"]) * 1000
        return np.asarray(starts + past.round().to_numpy())
