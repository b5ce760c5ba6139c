"""One entry of the journal: what a live engine was given at one time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...broker.events import Block

_NUMBERS = {"kind": "i1", "seq": "<i8", "values": "<f8", "time": "<f8", "elapsed": "<f8"}


class JournalEntry(NamedTuple):
    blocks: Sequence[Block] = ()
    new_run: bool = False  # the scores start afresh with these blocks
    silences: Sequence[tuple[str | None, float]] = ()  # each a stream, and for how long it has said nothing
    delivery: Any = None  # how the caller's own state changed
    digests: Mapping[str, str] = {}  # of the sources of streams

    def packed(self) -> "JournalEntry":
        return self._replace(blocks=list(map(_packed, self.blocks)))  # type: ignore[arg-type]

    @classmethod
    def unpacked(cls, entry: list[Any]) -> "JournalEntry":
        return cls([_unpacked(*fields) for fields in entry[0]], *entry[1:])


def _packed(block: Block) -> tuple[Any, ...]:
    names = block.contact.tolist(), block.node.tolist(), block.label.tolist()
    numbers = (getattr(block, name).astype(kind, copy=False).tobytes() for name, kind in _NUMBERS.items())
    rare = (None if column is None else column.tolist() for column in (block.label_id, block.replaces))
    return block.stream, block.features, *names, *numbers, *rare


def _unpacked(stream: str | None, features: list[str], contact: Any, node: Any, label: Any, *rest: Any) -> Block:
    *numbers, label_id, replaces = rest
    block = Block.blank(len(contact), tuple(features), stream)
    block.contact[:], block.node[:], block.label[:] = contact, node, label
    for (name, kind), data in zip(_NUMBERS.items(), numbers, strict=True):
        column = getattr(block, name)
        column[:] = np.frombuffer(data, kind).reshape(column.shape)
    block.label_id = None if label_id is None else np.array(label_id, object)
    block.replaces = None if replaces is None else np.array(replaces, bool)
    return block
