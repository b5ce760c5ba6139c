"""Events and notes as Polars frames: a row for each line that a recording would have.

Tables, Parquet, `info` and `convert` work on these. After the columns of SCHEMA come the features.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ...errors import InputError
from ..events import KINDS, NO_SEQ, Block, Floats, Names, Note
from ..messages import encode
from ..wire.encoding import label_extras
from ..wire.roles import NO_READING, Roles
from .recording import NOTE_KINDS

OTHERS = "other fields"  # as JSON: all of a note, a label's `id` and `replace`, and a `contact` that is a number
KIND = pl.Enum([*KINDS, *NOTE_KINDS])
SCHEMA: dict[str, Any] = {
    "kind": KIND,
    "stream": pl.String,
    "seq": pl.Int64,
    "time": pl.Float64,
    "elapsed": pl.Float64,
    "contact": pl.String,
    "node": pl.String,
    "class": pl.String,
    OTHERS: pl.String,
}
IS_DETECTION, IS_LABEL = pl.col("kind") == "detection", pl.col("kind") == "label"
IS_EVENT = pl.col("kind").to_physical() < len(KINDS)
SECONDS = pl.coalesce("elapsed", pl.col("time") / 1000)
_BLANK_ROW = {name: pl.Series(["detection" if name == "kind" else None], dtype=kind) for name, kind in SCHEMA.items()}
_CELLS_AT_ONCE = 600_000
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def features_of(frame: pl.DataFrame) -> list[str]:
    return frame.columns[len(SCHEMA) :]


def event_frame(columns: dict[str, pl.Series], rows: int) -> pl.DataFrame:
    """Detections, with nulls in the columns that are not given."""
    blank = {name: one.new_from_index(0, rows) for name, one in _BLANK_ROW.items() if name not in columns}
    ordered = _BLANK_ROW | blank | columns
    return pl.DataFrame([column.alias(name) for name, column in ordered.items()])


def is_usable(frame: pl.DataFrame) -> pl.Expr:
    """False for a label or a note that an edit by hand has left incomplete."""
    sighted = pl.col("x").is_not_null() & pl.col("y").is_not_null() if {"x", "y"} <= {*frame.columns} else False
    is_whole_label = pl.col("class").is_not_null() & (pl.col("contact").is_not_null() | sighted)
    return pl.when(IS_LABEL).then(is_whole_label).otherwise(IS_EVENT | pl.col(OTHERS).is_not_null())


def as_frames(blocks: Iterable[Block]) -> Iterator[pl.DataFrame]:
    """Small blocks are joined, because Polars takes as long over one row as over a thousand."""
    batch: list[Block] = []
    cells = 0
    for block in blocks:
        if batch and (cells > _CELLS_AT_ONCE or block.features != batch[0].features):
            yield _frame(batch)
            batch, cells = [], 0
        if len(block) or block.notes:
            batch.append(block)
            cells += (len(block) + len(block.notes) + 8) * (len(SCHEMA) + len(block.features))
    if batch:
        yield _frame(batch)


def _frame(blocks: Sequence[Block]) -> pl.DataFrame:
    def joined(field: str) -> Any:
        return np.concatenate([getattr(block, field) for block in blocks])

    sizes, contacts, seq = list(map(len, blocks)), joined("contact").tolist(), joined("seq")
    starts = np.cumsum([0, *sizes]).tolist()
    others: dict[int, dict[str, Any]] = {}
    if int in {*map(type, contacts)}:
        others = {row: {"contact": name} for row, name in enumerate(contacts) if isinstance(name, int)}
        contacts = [None if name is None else str(name) for name in contacts]
    for start, block in zip(starts, blocks, strict=False):
        for row, extras in label_extras(block).items():
            others.setdefault(start + row, {}).update(extras)
    streams = pl.Series([block.stream for block in blocks], dtype=pl.String)
    numbers = {"time": np.floor(joined("time")), "elapsed": joined("elapsed")}
    numbers |= dict(zip(blocks[0].features, joined("values").T, strict=True))
    columns = {
        "kind": pl.Series(KINDS, dtype=KIND).gather(joined("kind")),
        "stream": streams.gather(np.repeat(np.arange(len(blocks)), sizes)),
        "seq": pl.Series(seq).replace(NO_SEQ, None),
        "contact": pl.Series(contacts, dtype=pl.String),
        "node": pl.Series(joined("node").tolist(), dtype=pl.String),
        "class": pl.Series(joined("label").tolist(), dtype=pl.String),
        **{name: pl.Series(values, dtype=pl.Float64, nan_to_null=True) for name, values in numbers.items()},
    }
    if others:
        columns[OTHERS] = _json(map(others.get, range(len(seq))))
    events = event_frame(columns, len(seq))
    notes = [(start + row, *note) for start, block in zip(starts, blocks, strict=False) for row, *note in block.notes]
    if not notes:
        return events
    rows, kinds, bodies = zip(*notes, strict=True)
    return inserted(events, rows, pl.DataFrame({"kind": pl.Series(kinds, dtype=KIND), OTHERS: _json(bodies)}))


def _json(bodies: Iterable[object]) -> pl.Series:
    return pl.Series([None if body is None else encode(body) for body in bodies], dtype=pl.Binary).cast(pl.String)


def inserted(frame: pl.DataFrame, before: Any, rows: pl.DataFrame) -> pl.DataFrame:
    order = np.insert(np.arange(len(frame)), before, np.arange(len(frame), len(frame) + len(rows)))
    return pl.concat([frame, rows], how="diagonal", rechunk=True)[order]


def as_blocks(frame: pl.DataFrame) -> Iterator[Block]:
    """Cut wherever the stream changes or `seq` does not follow on."""
    is_event = frame.select(IS_EVENT).to_series()
    notes, features = _notes(frame, is_event), tuple(features_of(frame))
    frame = frame.filter(is_event) if notes else frame
    whole = Block(
        stream=None,
        kind=frame["kind"].to_physical().to_numpy().astype(np.int64),
        seq=frame["seq"].fill_null(NO_SEQ).to_numpy(writable=True),
        time=frame["time"].to_numpy(writable=True),
        elapsed=frame["elapsed"].to_numpy(writable=True),
        contact=_names(frame["contact"]),
        node=_shared_names(frame["node"]),
        label=_shared_names(frame["class"]),
        features=features,
        values=values_of(frame),
        notes=notes,
    )
    for row, text in zip(frame[OTHERS].is_not_null().arg_true(), frame[OTHERS].drop_nulls(), strict=True):
        others = _body(text)
        whole.contact[row] = others.get("contact", whole.contact[row])
        whole.add_to_label(row, others)
    stream, seq = frame["stream"], frame["seq"]
    breaks = stream.ne_missing(stream.shift()) | seq.ne_missing(seq.shift() + 1)
    for start, stop in pairwise([0, *(row for row in breaks.arg_true() if row), len(whole)]):
        block = whole.cut(start, stop)
        block.stream = stream[start] if len(block) else None
        yield block


def values_of(frame: pl.DataFrame) -> Floats:
    features = frame.drop(SCHEMA)
    return features.to_numpy(order="c", writable=True) if features.width else np.zeros((len(frame), 0))


def without_placeholders(values: pl.Series, feature: str, roles: Roles) -> pl.Series:
    if not values.count() or values.min() > NO_READING[0]:  # type: ignore[operator]
        return values
    numbers = values.to_numpy(writable=True)
    roles.drop_placeholders(numbers[:, None], [feature])
    return pl.Series(numbers, nan_to_null=True)


def _notes(frame: pl.DataFrame, is_event: pl.Series) -> list[Note]:
    places = (~is_event).arg_true().to_numpy()
    rows = (places - np.arange(len(places))).tolist()
    return list(map(Note, rows, frame["kind"][places], map(_body, frame[OTHERS][places])))


def _body(text: str) -> dict[str, Any]:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        raise InputError(f"the column {OTHERS!r} must hold JSON objects, but has {text[:40]!r}") from None


def _shared_names(column: pl.Series) -> Names:
    """For few names, often repeated: one object for each, which is then hashed only once."""
    names = column.drop_nulls().unique()
    codes = column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(len(names))
    shared: Names = np.array([*names, None], object)[codes.to_numpy()]
    return shared


def _names(column: pl.Series) -> Names:
    return np.empty(len(column), object) if column.null_count() == len(column) else column.to_numpy(writable=True)
