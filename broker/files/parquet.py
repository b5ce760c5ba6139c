"""Recordings as Parquet: the columns of `frames`, with `time` as a date in UTC."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ... import limits
from ...errors import InputError
from ..wire.roles import CLASS, Roles
from .frames import KIND, OTHERS, SCHEMA, event_frame, is_usable, without_placeholders
from .recording import FORMAT, VERSION

METADATA = {FORMAT: str(VERSION)}
AS_DATE = pl.col("time").cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
_CELLS_AT_ONCE = 1_500_000
_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def scan_parquet(path: Path) -> pl.LazyFrame:
    try:
        version = pl.read_parquet_metadata(path).get(FORMAT, "0")
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        frame.collect_schema()
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from None
    if not version.isdigit() or int(version) > VERSION:
        raise InputError(f"{path}: format version {version} is from a newer Keelwatch; this one reads {VERSION}")
    return frame


def stream_frames(source: object, frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    try:
        rows = _CELLS_AT_ONCE // len(frame.collect_schema()) + 1
        for start in range(0, frame.select(pl.len()).collect().item(), rows):
            yield frame.slice(start, rows).collect()  # collect_batches would read far ahead of a slow consumer
    except _DAMAGE as error:
        raise InputError(f"{source} is damaged: {str(error).splitlines()[0]}") from None


def is_parquet_recording(path: Path) -> bool:
    """Its columns tell, because pandas drops a file's metadata when it saves it again."""
    return {*scan_parquet(path).collect_schema()} >= {*SCHEMA}


def read_parquet_recording(path: Path, roles: Roles) -> Iterator[pl.DataFrame]:
    scan = scan_parquet(path)
    if scan.collect_schema()["time"] == pl.Datetime:
        scan = scan.with_columns(pl.col("time").dt.epoch("ms"))
    fields = [name for name in scan.collect_schema() if name not in ("kind", OTHERS)]
    names = roles.assign({name: [] for name in fields})
    types = SCHEMA | {ours: pl.Float64 for ours in names.values() if ours not in SCHEMA}
    wanted = [pl.col(theirs).cast(types[ours]).alias(ours) for theirs, ours in names.items()]
    for frame in stream_frames(path, scan.select(pl.col("kind").cast(KIND), pl.col(OTHERS).cast(pl.String), *wanted)):
        columns = frame.to_dict()
        for theirs, ours in names.items():
            values = columns[ours]
            if values.null_count() == len(values):
                continue
            if ours in SCHEMA:
                roles.take(theirs, ours)
                continue
            roles.take_numbers(theirs, ours)
            if values.abs().max() > limits.VALUE:  # type: ignore[operator]
                raise InputError(f"{path}: the column {theirs!r} has a value beyond ±{limits.VALUE:g}")
            columns[ours] = without_placeholders(values, ours, roles)
        if CLASS in columns:
            spelled = {name: roles.class_name(name) for name in frame[CLASS].drop_nulls().unique(maintain_order=True)}
            if [*spelled] != [*spelled.values()]:
                removes = frame[OTHERS].str.contains('"replace":true', literal=True).fill_null(False)
                columns[CLASS] = frame[CLASS].zip_with(removes, frame[CLASS].replace(spelled))
        roles.say(path)
        frame = event_frame(columns, len(frame))
        yield frame.filter(is_usable(frame))
