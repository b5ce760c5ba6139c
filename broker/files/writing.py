"""Writing events or verdicts in the format that a file's name asks for."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from ... import limits
from ..events import Verdicts
from ..messages import Verdict, encode, now
from ..wire.encoding import recording_lines
from ..wire.verdicts import verdict_columns, verdict_messages
from .frames import IS_DETECTION, IS_LABEL, OTHERS, SCHEMA, as_blocks, event_frame
from .output import CSV, JSON_LINES, PARQUET, format_of, new_file
from .parquet import AS_DATE, METADATA
from .passes import TableContacts
from .recording import END, HEADER
from .spool import Spool
from .spreadsheet import write_csv

_NUMBER = "its contact's number"
_ROWS_IN_A_GROUP = 50_000
_VERDICT_TYPES = {"time": pl.Int64, "seq": pl.Int64, "probability": pl.Float64, "contact_probability": pl.Float64}


def _spool(path: Path) -> Spool:
    """A file's columns are known only at its end. Its frames wait beside it, where there must be room for them."""
    return Spool(None if path.exists() and not path.is_file() else path.parent)


def _write_parquet(file: IO[bytes], spool: Spool, blank: pl.DataFrame, metadata: dict[str, str] | None = None) -> None:
    def frames(*_: object) -> Iterator[pl.DataFrame]:
        return (pl.concat([blank, frame], how="diagonal") for frame in spool)

    source = register_io_source(frames, schema=blank.schema)
    source.sink_parquet(file, row_group_size=_ROWS_IN_A_GROUP, metadata=metadata)


def write_events(
    path: Path, frames: Iterable[pl.DataFrame], force: bool, silence: float = limits.CONTACT_SILENCE
) -> None:
    kind = format_of(path)
    with new_file(path, force) as file:
        if kind == JSON_LINES:
            _write_recording(file, frames)
            return
        with _spool(path) as spool:
            if kind == CSV:
                _write_table(file, frames, spool, TableContacts(silence))
                return
            blank = event_frame({}, 0).with_columns(AS_DATE)
            for frame in frames:
                spool.add(frame := frame.with_columns(AS_DATE))
                blank = pl.concat([blank, frame.clear()], how="diagonal")
            _write_parquet(file, spool, blank, METADATA)


def _write_recording(file: IO[bytes], frames: Iterable[pl.DataFrame]) -> None:
    lines = HEADER
    file.write(lines)
    for frame in frames:
        for block in (piece for whole in as_blocks(frame) for piece in whole.pieces(4096)):
            if len(block) or block.notes:
                file.write(lines := recording_lines(block))
    if not lines.endswith(END):
        file.write(END)


def _write_table(file: IO[bytes], frames: Iterable[pl.DataFrame], spool: Spool, contacts: TableContacts) -> None:
    """A row for each detection, with its contact's label. Only sightings have rows of their own, and a `kind`."""
    used: dict[str, bool] = dict.fromkeys(SCHEMA, False)
    sighted = False
    for frame in frames:
        frame = frame.with_columns(pl.Series(_NUMBER, contacts.numbers(frame)))
        frame = frame.filter(IS_DETECTION | (IS_LABEL & pl.col("contact").is_null()))
        used |= {column.name: True for column in frame if column.name not in SCHEMA or column.count()}
        sighted = sighted or frame.select(IS_LABEL.any()).item()
        spool.add(frame)
    labels = pl.Series(contacts.labels, dtype=pl.String)
    used |= {"kind": sighted} | dict.fromkeys(("seq", "class", OTHERS, _NUMBER), False)
    names = [name for name, is_used in used.items() if is_used]
    for number, frame in enumerate(spool):
        label = pl.coalesce(labels.gather(frame[_NUMBER]), "class").alias("class")
        columns = [AS_DATE if name == "time" else name if name in frame else pl.lit(None).alias(name) for name in names]
        write_csv(file, frame.select(*columns, label), with_header=number == 0)


@contextlib.contextmanager
def verdict_writer(path: Path, force: bool, name_models: bool) -> Iterator[Callable[[str, Verdicts], None]]:
    """A function to call with a model's name and its verdicts."""
    kind = format_of(path)
    fields = ["model"] * name_models + [
        name for name in Verdict.__struct_encode_fields__ if name not in ("name", "digest")
    ]
    waiting: dict[str, list[object]] = {name: [] for name in fields}

    def write_lines(model: str, verdicts: Verdicts) -> None:
        opening = b'{"model":' + encode(model) + b"," if name_models else b"{"
        file.writelines(opening + line[1:] + b"\n" for line in verdict_messages(verdicts, now()))

    def add_rows(model: str, verdicts: Verdicts) -> None:
        columns = {"model": [model] * len(verdicts), **verdict_columns(verdicts, now())}
        for name, cells in waiting.items():
            cells += columns[name]
        if len(waiting["time"]) >= _ROWS_IN_A_GROUP:
            set_aside()

    def set_aside() -> None:
        spool.add(pl.DataFrame(waiting, {name: _VERDICT_TYPES.get(name, pl.String) for name in fields}, strict=False))
        for cells in waiting.values():
            cells.clear()

    with new_file(path, force) as file:
        if kind == JSON_LINES:
            yield write_lines
            return
        with _spool(path) as spool:
            yield add_rows
            set_aside()
            if kind == PARQUET:
                _write_parquet(file, spool, spool.get(0).clear())
            for number, frame in enumerate(spool if kind == CSV else ()):
                write_csv(file, frame, with_header=number == 0)
