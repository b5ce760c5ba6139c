"""What a block gives to learn, as one table in the order of its events."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...broker.contacts import Walk
from ...broker.events import Ints
from ..learners.contract import AFTER, CLASS, KIND, LABELLED, NO_CLASS, NO_CONTACT, START, STOP, WHOLE, WIDTH, ints

# After a Plan's columns: how many of its first looks were answered without its label, and its row in the block.
BLIND, ROW = WIDTH, WIDTH + 1


class Lessons(NamedTuple):
    """START and STOP count the block's detections, and then the `held` rows."""

    table: Ints
    held: Ints


def gather(walk: Walk, asked: Ints, examples: Ints, classes: Ints, numbers: Mapping[str | None, int]) -> Lessons:
    """`examples` are detections that name no contact, each a whole pass. `classes` has theirs, if they carry one."""
    cells: list[int] = []
    held: list[int] = []
    for place, kind, contact, label, rows in walk.lessons:
        start = len(asked) + len(held)
        held += rows
        blind = min(contact.blind or 0, len(rows))
        cells += place, start, start + len(rows), numbers.get(label, NO_CLASS), kind, contact.number, blind, place
    table = np.empty((len(walk.lessons) + len(examples), ROW + 1), np.int64)
    of_contacts, lone = table[: len(walk.lessons)], table[len(walk.lessons) :]
    if cells:
        of_contacts[:] = ints(cells).reshape(of_contacts.shape)
        of_contacts[:, AFTER] = (2 * asked).searchsorted(of_contacts[:, AFTER])
    if len(examples):
        lone[:] = 0, 0, 0, 0, LABELLED, NO_CONTACT, 1, 0
        lone[:, START], lone[:, CLASS], lone[:, ROW] = examples, classes, 2 * asked[examples] + 1
        if (unlabelled := classes < 0).any():
            lone[unlabelled, CLASS], lone[unlabelled, KIND] = NO_CLASS, WHOLE
        lone[:, AFTER] = lone[:, STOP] = examples + 1
        if cells:
            table = table[table[:, ROW].argsort(kind="stable")]
    table[:, ROW] //= 2
    return Lessons(table, ints(held))
