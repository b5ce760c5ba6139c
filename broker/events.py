"""What every source yields, and what the engine answers."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]

READINGS = ("length", "beam", "draft", "pressure", "vortex", "magnetic", "refraction")
CONDITIONS = ("range", "speed", "sea_state", "turbidity")
FIX = ("x", "y", "fix_error")  # where a detection or a sighting was, in metres, and one deviation of its error
UNKNOWN = "unknown"

# A VOID event stands for a rejected message: it uses up its seq and does nothing else.
DETECTION, LABEL, VOID = 0, 1, 2
KINDS = ("detection", "label", "void")
NO_SEQ = -1

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Names = NDArray[np.object_]
ContactState = Literal["open", "changed", "closed"]
ReceiptOutcome = Literal["learned", "replaced", "repeated", "conflict", "unmatched", "rejected"]


class Note(NamedTuple):
    """A message that is not an event, such as `layout` or `truth`, sent just before row `row` of its block."""

    row: int
    kind: str
    body: dict[str, Any]


@dataclass(slots=True)
class Block:
    """Consecutive events of one stream. Missing numbers are NaN and missing names are None.

    A label with no contact is a sighting, whose `values` give its `x` and `y`. One that `replaces` may be UNKNOWN.
    """

    stream: str | None
    kind: Ints
    seq: Ints
    time: Floats
    elapsed: Floats
    contact: Names
    node: Names
    label: Names
    features: tuple[str, ...]
    values: Floats
    notes: list[Note] = field(default_factory=list)
    label_id: Names | None = None  # what each label's receipt is to be called, if any label asks for one
    replaces: Mask | None = None  # whether each label takes the place of its contact's, if any does
    message: Ints | None = None  # the key of the broker's message that each came in, or 0

    @classmethod
    def blank(cls, rows: int, features: tuple[str, ...] = (), stream: str | None = None) -> Block:
        """Detections with every field missing, for the caller to fill in."""
        return cls(
            stream=stream,
            kind=np.zeros(rows, np.int64),
            seq=np.full(rows, NO_SEQ),
            time=np.full(rows, np.nan),
            elapsed=np.full(rows, np.nan),
            contact=np.empty(rows, object),
            node=np.empty(rows, object),
            label=np.empty(rows, object),
            features=features,
            values=np.full((rows, len(features)), np.nan),
        )

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def detections(self) -> int:
        return len(self) - int(np.count_nonzero(self.kind))

    @property
    def seconds(self) -> Floats:
        """Each event's own clock: `elapsed`, or else `time`."""
        return np.where(np.isnan(self.elapsed), self.time / 1000, self.elapsed)

    def column(self, feature: str) -> Floats:
        if feature not in self.features:
            return np.full(len(self), np.nan)
        return self.values[:, self.features.index(feature)]

    def add_to_label(self, row: int, extras: Mapping[str, Any]) -> None:
        """Give a row the `id` and `replace` of its message."""
        if extras.get("id") is not None:
            self.label_id = np.empty(len(self), object) if self.label_id is None else self.label_id
            self.label_id[row] = extras["id"]
        if extras.get("replace"):
            self.replaces = np.zeros(len(self), bool) if self.replaces is None else self.replaces
            self.replaces[row], self.label[row] = True, self.label[row] or UNKNOWN

    def cut(self, start: int, stop: int) -> Block:
        """Rows start to stop, as views. Notes that follow the last row stay with it."""
        first = bisect_left(self.notes, start, key=itemgetter(0))
        last = bisect_left(self.notes, stop, key=itemgetter(0)) if stop < len(self) else len(self.notes)
        notes = [Note(row - start, kind, body) for row, kind, body in self.notes[first:last]]
        return self._select(slice(start, stop), notes)

    def take(self, rows: Ints) -> Block:
        """A copy of the given rows, which must not descend, with all the notes."""
        places = np.searchsorted(rows, [note.row for note in self.notes]).tolist()
        notes = [Note(row, note.kind, note.body) for row, note in zip(places, self.notes, strict=True)]
        return self._select(rows, notes)

    def pieces(self, most: int) -> Iterator[Block]:
        if len(self) <= most:
            yield self
        else:
            yield from (self.cut(start, start + most) for start in range(0, len(self), most))

    def to_pandas(self) -> pd.DataFrame:
        """A row for each event, with the fields of its message."""
        columns = {
            "kind": np.array(KINDS, object)[self.kind],
            "stream": np.full(len(self), self.stream, object),
            "seq": known_seqs(self.seq),
            "time": self.time,
            "elapsed": self.elapsed,
            "contact": self.contact,
            "node": self.node,
            "class": self.label,
        }
        return data_frame(columns | dict(zip(self.features, self.values.T, strict=True)))

    def _select(self, rows: slice | Ints, notes: list[Note]) -> Block:
        return Block(
            self.stream,
            self.kind[rows],
            self.seq[rows],
            self.time[rows],
            self.elapsed[rows],
            self.contact[rows],
            self.node[rows],
            self.label[rows],
            self.features,
            self.values[rows],
            notes,
            None if self.label_id is None else self.label_id[rows],
            None if self.replaces is None else self.replaces[rows],
            None if self.message is None else self.message[rows],
        )


@dataclass(slots=True)
class Verdicts:
    """The answers to a block's detections, in their order."""

    stream: str | None
    seq: Ints
    contact: Names
    label: Names
    probability: Floats
    contact_label: Names
    contact_probability: Floats

    def __len__(self) -> int:
        return len(self.seq)

    def cut(self, start: int, stop: int) -> Verdicts:
        return Verdicts(self.stream, *(getattr(self, column.name)[start:stop] for column in fields(self)[1:]))

    def columns(self) -> dict[str, NDArray[Any]]:
        """Named as a verdict's message names them."""
        return {
            "class": self.label,
            "probability": self.probability,
            "contact_class": self.contact_label,
            "contact_probability": self.contact_probability,
            "stream": np.full(len(self), self.stream, object),
            "seq": known_seqs(self.seq),
            "contact": self.contact,
        }

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each verdict as a dict, so that `pandas.DataFrame(verdicts)` works."""
        columns = self.columns()
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return (dict(zip(columns, row, strict=True)) for row in rows)

    def to_pandas(self) -> pd.DataFrame:
        return data_frame(self.columns())


class ContactNews(NamedTuple):
    """A contact has opened, changed its class, or closed. `first` and `last` are its looks' own seconds."""

    stream: str | None
    contact: str | int
    number: int
    state: ContactState
    label: str
    probability: float
    probabilities: dict[str, float]
    looks: int
    first: float | None
    last: float | None
    motion: list[float] | None  # from the tracker: x, y, vx, vy, then the covariance xx, xy, yy
    group: str | None = None


class Alert(NamedTuple):
    detection: int  # how many came before the one that raised it
    stream: str | None
    contact: str | int | None
    label: str
    threshold: float
    probability: float
    seconds: float | None


class Receipt(NamedTuple):
    """What became of the label in a block's row."""

    row: int
    id: str | int | None
    stream: str | None
    contact: str | int | None
    number: int | None  # the contact's, if one was found
    label: str | None
    outcome: ReceiptOutcome
    reason: str | None


def class_key(name: str) -> str:
    """What two spellings of one class share: case and spacing make no difference, except to a single letter."""
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    return name.casefold() if len(name) > 1 else name


def known_seqs(seq: Ints) -> NDArray[Any]:
    return np.where(seq == NO_SEQ, np.array(None), seq) if (seq == NO_SEQ).any() else seq


def data_frame(table: Any) -> pd.DataFrame:
    try:
        import pandas as pd
    except ImportError:
        raise ImportError("a DataFrame needs pandas, which Keelwatch does not install: pip install pandas") from None
    return pd.DataFrame(table)


def first_detections(blocks: Iterable[Block], count: int | None) -> Iterator[Block]:
    """The stream up to and including its `count`th detection, or all of it for None."""
    if count is None:
        yield from blocks
        return
    for block in blocks:
        if block.detections >= count:
            yield block.cut(0, int(np.flatnonzero(block.kind == DETECTION)[count - 1]) + 1)
            return
        count -= block.detections
        yield block
