"""A table as a stream: oldest row first, and each contact's class held back until its pass is over."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ...errors import InputError
from ..events import Floats, Ints
from .frames import IS_DETECTION, KIND, inserted
from .grid import CELLS_AT_ONCE
from .passes import NO_CONTACT, TableContacts
from .spool import Spool
from .tables import Table

_NO_CLASS = -1
_RANK = "its rank"


def as_stream(table: Table) -> Iterator[pl.DataFrame]:
    """A table with contacts or dates has to be read to its end first."""
    dated = table.clock is not None and table.clock.dated
    if not (dated or "contact" in table.places):
        yield from numbered(table.frames())
        return
    with Spool() as spool:
        labels, latest, in_order = _Labels(table), -np.inf, True
        for frame in table.frames():
            spool.add(frame)
            if dated and in_order:
                times = np.append(latest, _times(frame))
                times = times[~np.isnan(times)]
                latest, in_order = times[-1], bool((times[1:] >= times[:-1]).all())
            if in_order:
                labels.add(frame)
        if not in_order:
            table.remark("its rows are not in order of time, so they are taken oldest first")
            labels = _Labels(table)
            for frame in _sort(spool, CELLS_AT_ONCE // len(table.places) + 1):
                labels.add(frame)
        yield from numbered(labels.release(spool))


def numbered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    done = 0
    for frame in frames:
        yield frame.with_columns(pl.Series("seq", np.arange(done, done + len(frame))))
        done += len(frame)


class _Labels:
    """The last row of each pass, and its class. Given any sooner, that would leak to the pass's other rows."""

    def __init__(self, table: Table) -> None:
        self._table, self._contacts, self._rows = table, TableContacts(table.silence), 0
        self._classes: dict[str, int] = {}
        self._passes = np.full((3, 1), _NO_CLASS)  # by contact: its last row, its first class, and any other

    def add(self, frame: pl.DataFrame) -> None:
        if "contact" not in self._table.places:
            return
        runs = frame.select(pl.when(IS_DETECTION).then("class").rle()).to_series().struct.unnest()
        for name in runs["value"].drop_nulls().unique(maintain_order=True):
            self._classes.setdefault(name, len(self._classes))
        codes = runs["value"].cast(pl.Enum([*self._classes])).to_physical().cast(pl.Int64).fill_null(_NO_CLASS)
        numbers = self._contacts.numbers(frame.with_columns(pl.when(~IS_DETECTION).then("class")))
        if (more := self._contacts.made + 1 - self._passes.shape[1]) > 0:
            self._passes = np.pad(
                self._passes, ((0, 0), (0, more + self._contacts.made // 4)), constant_values=_NO_CLASS
            )
        end, first, other = self._passes
        np.maximum.at(end, numbers, np.arange(self._rows, self._rows + len(frame)))
        code = codes.to_numpy().repeat(runs["len"].to_numpy())
        given = np.flatnonzero((numbers != NO_CONTACT) & (code != _NO_CLASS))
        new = given[first[numbers[given]] == _NO_CLASS][::-1]  # so that the earliest is written last
        first[numbers[new]] = code[new]
        odd = given[first[numbers[given]] != code[given]]
        other[numbers[odd]] = code[odd]
        self._rows += len(frame)

    def _find(self) -> tuple[Ints, Ints]:
        """The rows that a label follows, in order, and the labels' classes."""
        end, first, other = self._passes
        labelled, mixed = first != _NO_CLASS, other != _NO_CLASS
        if mixed.sum() > max(labelled.sum() / 5, min(1, labelled.sum() / 2)):
            grid = self._table.grid
            heading = grid.header[self._table.places["contact"]].strip()
            raise InputError(
                f"{grid.source}: the column {heading!r} should name one vessel's pass, but {mixed.sum():,} of "
                f"its {labelled.sum():,} values span several classes; give --ignore {heading} or --feature {heading}"
            )
        # A second class is given too, for the engine to count as a conflict.
        order = np.argsort(rows := np.concatenate([end[labelled], end[mixed]]), kind="stable")
        return rows[order], np.concatenate([first[labelled], other[mixed]])[order]

    def release(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        rows, codes = self._find()
        classes, done = pl.Series("class", [*self._classes], pl.String), 0
        for frame in frames:
            start, stop = rows.searchsorted([done, done + len(frame)]).tolist()
            here, done = rows[start:stop] - done, done + len(frame)
            if len(rows):
                frame = frame.with_columns(pl.when(pl.col("contact").is_null() | ~IS_DETECTION).then("class"))
            if len(here):
                labels, names = frame["time", "elapsed", "contact"][here], classes.gather(codes[start:stop])
                frame = inserted(frame, here + 1, labels.with_columns(names, kind=pl.lit("label", KIND)))
            yield frame


def _times(frame: pl.DataFrame) -> Floats:
    """A sighting is older than its place in the table, and must not be known any sooner."""
    return frame.select(pl.when(IS_DETECTION).then("time")).to_series().to_numpy()


def _sort(spool: Spool, rows_at_once: int) -> Iterator[pl.DataFrame]:
    """Sorts the spool, and gives its new frames. A row with no time stays with the one above it."""
    times = pl.Series(np.concatenate(list(map(_times, spool))), nan_to_null=True).forward_fill().backward_fill()
    steps, rows = np.diff(times.to_numpy()), np.arange(len(times))
    newest_first = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    ranks, done = np.argsort(np.lexsort((-rows if newest_first else rows, times.to_numpy()))), 0
    with Spool() as dealt:
        piles = defaultdict(list)
        for frame in spool:
            rank, done = pl.Series(_RANK, ranks[done : done + len(frame)]), done + len(frame)
            for (pile,), part in frame.with_columns(rank).group_by(rank.alias("its pile") // rows_at_once):
                piles[pile].append(dealt.add(part))
        spool.clear()
        for pile in sorted(piles):
            frame = pl.concat(map(dealt.get, piles[pile]), how="diagonal").sort(_RANK).drop(_RANK)
            spool.add(frame)
            yield frame
