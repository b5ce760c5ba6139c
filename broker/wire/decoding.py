"""JSON to blocks. Every message from a broker or a file is checked here, and either read or refused."""

import json
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import astuple

from ... import limits
from ..events import DETECTION, KINDS, LABEL, NO_SEQ, VOID, Block, Note
from ..messages import Count, Event, Id, Message, Value, encode
from .features import RESERVED, event_type, feature_names
from .payloads import Fields, PayloadReader
from .roles import FieldOptions, Roles
from .times import MessageDates, epoch_milliseconds, is_epoch, time_or_elapsed

KIND, STREAM, SEQ, TIME, ELAPSED, CONTACT, NODE, CLASS = range(len(RESERVED))
Row = Sequence[Any]  # the fields of Event, then the features
_UNREADABLE = (ValueError, RecursionError)  # msgspec's errors and UnicodeDecodeError are ValueErrors
_KIND_NUMBERS = {name: number for number, name in enumerate(KINDS)}
_NARROW = 128  # blocks keep this many features, whether or not messages still have them
_ROWS_TO_FORGET = 20_000  # after which the features are gathered afresh, so that a stray one goes


class _Place(Message):
    stream: Id
    seq: Count


_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_label = msgspec.json.Decoder(event_type(())).decode
_numbers = msgspec.json.Decoder(list[Value | None]).decode
_header_columns = {
    field.encode_name: msgspec.json.Decoder(list[field.type]).decode  # type: ignore[name-defined]
    for field in msgspec.structs.fields(Event)
} | {"kind": msgspec.json.Decoder(list[Literal["detection", "label"]]).decode}


class Gatherer:
    """Collects messages into blocks, cutting wherever the stream changes or `seq` does not follow on.

    A refused message is listed in `refused`. If it names its stream and seq, a VOID event takes its place.
    Given options, it logs what it makes of each new field of the messages from `source`.

    A message that has only Keelwatch's names, and features that have come before, is read by one msgspec call.
    Any other goes to a PayloadReader.
    """

    def __init__(
        self,
        options: FieldOptions | Roles | None = None,
        source: object = "the messages",
        dates: MessageDates | None = None,
    ) -> None:
        self.roles = options if isinstance(options, Roles) else Roles(options, quiet=options is None)
        self.refused: list[tuple[bytes, str]] = []  # payload, reason
        self.recorded = False  # in a recording, a `time` too small for a date is milliseconds and not seconds
        self.message = 0  # the key of the broker's message that is being added
        self._source, self._reader = source, PayloadReader(self.roles, dates or MessageDates())
        self._redirected = {theirs for theirs, ours in self.roles.renamed.items() if theirs != ours}
        self._blocks: list[Block] = []
        self._rows: list[Row] = []
        self._kinds: list[int] = []
        self._notes: list[Note] = []
        self._messages: list[int] = []
        self._extras: dict[int, dict[str, Any]] = {}  # of labels, by row
        self._classes: dict[Any, str | None] = {}
        self._batch_features: tuple[str, ...] | None = None
        self._expected: tuple[object, int | None] = None, None  # the stream and seq that would follow on
        self._use(())

    def add(self, kind: int, payload: bytes, time: float | None = None, node: str | None = None) -> None:
        """Add a detection or a label. `time` and `node` stand in if the message has none."""
        extras = None
        try:
            if len(payload) > limits.MESSAGE_BYTES:
                raise ValueError(f"{len(payload):,} bytes is past the limit of {limits.MESSAGE_BYTES:,}")
            if kind == LABEL:
                row, extras = self._label_row(payload)
            else:
                try:
                    row = astuple(self._detection(payload))
                except _UNREADABLE:
                    row = self._row(self._reader.detection(payload))
        except _UNREADABLE as error:
            self._refuse(payload, error)
            return
        if time is not None and row[TIME] is None:
            row = (*row[:TIME], time, *row[TIME + 1 :])
        if node is not None and row[NODE] is None and kind == DETECTION:
            row = (*row[:NODE], node, *row[NODE + 1 :])
        self._append(kind, row)
        if extras:
            self._extras[len(self._rows) - 1] = extras

    def add_batch(self, payload: bytes) -> None:
        try:
            fields = _batch_fields(payload)
            try:
                block = self._whole_batch(fields)
            except _UNREADABLE:
                self._add_row_by_row(fields)
            else:
                self._cut()
                block.message = np.full(len(block), self.message) if self.message else None
                self._blocks.append(block)
        except _UNREADABLE as error:
            self.refused.append((payload, _reason(error)))

    def add_note(self, kind: str, body: dict[str, Any]) -> None:
        self._notes.append(Note(len(self._rows), kind, body))

    def take(self) -> list[Block]:
        self._cut()
        if self._rows_since_change > _ROWS_TO_FORGET:
            self._use(())
        self.roles.say(self._source)
        blocks, self._blocks = self._blocks, []
        return blocks

    def _use(self, features: tuple[str, ...]) -> None:
        self._cut()
        self._features, self._no_values = features, (None,) * len(features)
        self._feature_set, self._rows_since_change = frozenset(features), 0
        self._direct = self._redirected.isdisjoint(RESERVED + features)
        self._decode: Callable[[bytes], Event] | None = None
        self._detection: Callable[[bytes], Event] = self._decode_with_care

    def _decode_with_care(self, payload: bytes) -> Event:
        """Makes the decoder when it is first of use, and does not let a wide one take narrow messages."""
        if not self._direct or self._too_wide_for(payload.count(b":"), len(self._features)):
            raise ValueError
        self._decode = self._decode or msgspec.json.Decoder(event_type(self._features)).decode
        if len(self._features) <= _NARROW:
            self._detection = self._decode
        return self._decode(payload)

    @staticmethod
    def _too_wide_for(fields: int, width: int) -> bool:
        return width > min(max(_NARROW, 4 * fields), limits.FEATURES)

    def _row(self, fields: Fields) -> Row:
        theirs = fields.features
        width = len(self._feature_set.union(theirs))
        if self._too_wide_for(len(theirs), width):
            self._use(feature_names(theirs))
        elif width > len(self._features):
            self._use(tuple(dict.fromkeys([*self._features, *theirs])))
        return *map(fields.reserved.get, RESERVED), *map(theirs.get, self._features)

    def _label_row(self, payload: bytes) -> tuple[Row, dict[str, Any] | None]:
        try:
            row = astuple(_label(payload))
        except _UNREADABLE:
            row = None
        if row and self._direct and row[CONTACT] is not None and self._class_name(row[CLASS]) is not None:
            return (*row[:NODE], None, row[CLASS], *self._no_values), None
        fields = self._reader.label(payload)
        fields.reserved.pop("node", None)
        return self._row(fields), fields.extras

    def _whole_batch(self, fields: dict[str, msgspec.Raw]) -> Block:
        """Raises ValueError unless the batch is sound, has our names, and is one unbroken run of one stream."""
        features = feature_names(fields)
        columns: dict[str, list[Any]] = {name: _header_columns.get(name, _numbers)(raw) for name, raw in fields.items()}
        rows = len(columns["kind"])
        ordered = [columns.get(name) or [None] * rows for name in RESERVED + features]
        if any(len(column) != rows for column in columns.values()) or len(set(ordered[STREAM])) != 1:
            raise ValueError("not one stream")
        first = ordered[SEQ][0]
        if ordered[SEQ] != ([None] * rows if first is None else list(range(first, first + rows))):
            raise ValueError("not one run")
        if features != self._batch_features:
            names = self.roles.assign({name: columns[name][:1] for name in features})
            if [*names.values()] != [*features] or {"id", "replace"} & {*features} or self._redirected & {*RESERVED}:
                raise ValueError("not our names")
            self._batch_features = features
            for name in features:
                self.roles.take_numbers(name, name)
        block = self._block(list(map(_KIND_NUMBERS.__getitem__, ordered[KIND])), ordered, features)
        labels = block.kind == LABEL
        sighted = ~np.isnan(block.column("x") + block.column("y"))
        if None in block.contact[labels & ~sighted].tolist() or None in block.label[labels].tolist():
            raise ValueError("a label is incomplete")
        return block

    def _add_row_by_row(self, fields: dict[str, msgspec.Raw]) -> None:
        """For a batch that has a bad row, a gap or several streams."""
        columns = {name: msgspec.json.decode(raw, type=list[msgspec.Raw]) for name, raw in fields.items()}
        if len({len(column) for column in columns.values()}) > 1:
            raise ValueError("a batch's columns must have equal lengths")
        for cells in zip(*columns.values(), strict=True):
            row = dict(zip(columns, cells, strict=True))
            self.add(LABEL if bytes(row["kind"]) == b'"label"' else DETECTION, encode(row))

    def _refuse(self, payload: bytes, error: Exception) -> None:
        self.refused.append((payload, _reason(error)))
        try:
            place = msgspec.convert(json.loads(payload[: limits.BATCH_BYTES].rstrip(b"\0")), _Place)  # json reads NaN
            str(place.stream).encode()  # it also reads half a surrogate pair, which nothing can write
        except _UNREADABLE:
            return
        if self._redirected.isdisjoint(("stream", "seq")):
            self._append(VOID, (None, place.stream, place.seq, None, None, None, None, None, *self._no_values))

    def _append(self, kind: int, row: Row) -> None:
        stream, seq = row[STREAM], row[SEQ]
        if (stream, seq) != self._expected and self._rows:
            self._cut()
        self._expected = stream, None if seq is None else seq + 1
        self._rows.append(row)
        self._kinds.append(kind)
        self._messages.append(self.message)

    def _cut(self) -> None:
        if self._rows:
            self._blocks.append(self._block(self._kinds, list(zip(*self._rows, strict=True)), self._features))
        elif self._notes:
            self._blocks.append(Block.blank(0))
        else:
            return
        self._blocks[-1].notes = self._notes
        self._rows_since_change += len(self._rows)
        self._blocks[-1].message = np.array(self._messages) if any(self._messages) else None
        for row, extras in self._extras.items():
            self._blocks[-1].add_to_label(row, extras)
        self._rows, self._kinds, self._messages, self._notes, self._extras = [], [], [], [], {}

    def _block(self, kinds: list[int], columns: Sequence[Sequence[Any]], features: tuple[str, ...]) -> Block:
        stream, first, rows = columns[STREAM][0], columns[SEQ][0], len(kinds)
        numbers = np.array([columns[TIME], columns[ELAPSED], *columns[CLASS + 1 :]], np.float64)
        classes = _renamed(columns[CLASS], self._class_name)
        names = np.array([columns[CONTACT], _renamed(columns[NODE], str), classes], object)
        self.roles.drop_placeholders(numbers[2:].T, features)
        time, elapsed = epoch_milliseconds(numbers[0]), numbers[1]
        if not self.recorded and (small := ~is_epoch(numbers[0]) & np.isnan(elapsed)).any():
            time[small], elapsed[small] = time_or_elapsed(numbers[0, small] * 1000)
        return Block(
            stream=None if stream is None else str(stream),
            kind=np.array(kinds, np.int64),
            seq=np.full(rows, NO_SEQ) if first is None else np.arange(first, first + rows),
            time=time,
            elapsed=elapsed,
            contact=names[0],
            node=names[1],
            label=names[2],
            features=features,
            values=numbers[2:].T,
        )

    def _class_name(self, value: Any) -> str | None:
        if type(value) is not str:  # True and 1 would be one key
            return None if value is None else self.roles.class_name(value)
        if value not in self._classes:
            self.roles.take_label()
            if len(self._classes) > limits.CLASSES:
                self._classes.clear()
            self._classes[value] = self.roles.class_name(value)
        return self._classes[value]


def _batch_fields(payload: bytes) -> dict[str, msgspec.Raw]:
    if len(payload) > limits.BATCH_BYTES:
        raise ValueError(f"{len(payload):,} bytes is past the limit of {limits.BATCH_BYTES:,} for a batch")
    fields = _fields(payload)
    feature_names(fields)
    if "kind" not in fields:
        raise ValueError("a batch needs a `kind` column")
    # A cell takes at least two bytes, so most batches need no count.
    if len(payload) > 2 * limits.BATCH_CELLS and payload.count(b",") > limits.BATCH_CELLS:
        raise ValueError(f"a batch may have at most {limits.BATCH_CELLS:,} cells")
    return fields


def _renamed(column: Sequence[Any], name_of: Any) -> Sequence[Any]:
    """Names may come as numbers. They nearly always come as they should be, and are then left alone."""
    if all(value is None or name_of(value) == value for value in set(column)):
        return column
    return [None if value is None else name_of(value) for value in column]


def _reason(error: Exception) -> str:
    if isinstance(error, msgspec.ValidationError):
        return "a batch must be a JSON object with a list for each field"
    if isinstance(error, msgspec.DecodeError | UnicodeDecodeError | RecursionError):
        return "not JSON"
    return str(error)
