"""Blocks to JSON."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from ..events import KINDS, LABEL, NO_SEQ, Block, Floats
from ..messages import Event, encode
from .features import RESERVED, event_type

_KINDS = np.array(KINDS, object)
_encode_lines = msgspec.json.Encoder().encode_lines


def event_messages(block: Block, with_kind: bool = False) -> list[Event | dict[str, Any]]:
    columns: list[Iterable[Any]] = [*_event_columns(block), *with_none(block.values.T)]
    if not with_kind:
        columns[0] = repeat(None)
    messages: list[Any] = list(map(event_type(block.features), *columns))
    for row, extras in label_extras(block).items():
        messages[row] = msgspec.to_builtins(messages[row]) | extras
    return messages


def label_extras(block: Block) -> dict[int, dict[str, Any]]:
    """The `id` and `replace` of the rows that have either."""
    extras: dict[int, dict[str, Any]] = {}
    for name, column, absent in (("id", block.label_id, None), ("replace", block.replaces, False)):
        for row, value in enumerate(() if column is None else column.tolist()):
            if value is not absent:
                extras.setdefault(row, {})[name] = value
    return extras


def event_batch(block: Block) -> bytes:
    values = block.values.T.tolist()  # msgspec writes NaN as null
    columns = dict(zip(RESERVED + block.features, [*_event_columns(block), *values], strict=True))
    if block.label_id is not None:
        columns["id"] = np.where(block.kind == LABEL, block.label_id, block.column("id")).tolist()
    if block.replaces is not None:
        columns["replace"] = np.where(
            block.kind == LABEL, block.replaces.astype(object), block.column("replace")
        ).tolist()
    return encode(columns)


def recording_lines(block: Block) -> bytes:
    """A line for each event and note, in order."""
    messages: list[Any] = event_messages(block, with_kind=True)
    lines, done = [], 0
    for row, kind, body in block.notes:
        lines += messages[done:row]
        lines.append(_with_kind(kind, body))
        done = row
    return _encode_lines(lines + messages[done:])


def note_line(kind: str, body: dict[str, Any]) -> bytes:
    return _encode_lines([_with_kind(kind, body)])


def _with_kind(kind: str, body: dict[str, Any]) -> dict[str, Any]:
    line = {"kind": kind, **body}
    line["kind"] = kind  # whatever the body says
    return line


def _event_columns(block: Block) -> list[list[Any]]:
    untimed = np.isnan(block.time)
    time = np.nan_to_num(block.time).astype(np.int64)
    return [
        _KINDS[block.kind].tolist(),
        [block.stream] * len(block),
        seqs_or_none(block.seq.tolist()),
        (np.where(untimed, None, time) if untimed.any() else time).tolist(),  # type: ignore[call-overload]
        with_none(block.elapsed),
        block.contact.tolist(),
        block.node.tolist(),
        block.label.tolist(),
    ]


def seqs_or_none(seqs: list[int]) -> list[Any]:
    return [None if seq == NO_SEQ else seq for seq in seqs] if NO_SEQ in seqs else seqs


def with_none(numbers: Floats) -> list[Any]:
    boxed = numbers.astype(object)
    boxed[np.isnan(numbers)] = None
    return list(boxed.tolist())
