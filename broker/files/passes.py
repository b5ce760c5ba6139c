"""Which rows of a file are one pass, by the engine's own rule."""

import numpy as np
import polars as pl

from ..contacts import Contacts
from ..events import DETECTION, UNKNOWN, Ints
from .frames import IS_EVENT, SCHEMA, as_blocks

NO_CONTACT = 0


class TableContacts:
    def __init__(self, silence: float) -> None:
        self.labels: list[str | None] = [None]  # by number
        self._contacts, self._heard = Contacts(silence, holding=False, quiet=True), bytearray(1)

    @property
    def made(self) -> int:
        return self._contacts.made

    @property
    def heard(self) -> int:
        """How many have a detection, and not only a label."""
        return self._heard.count(True, 1)

    def numbers(self, frame: pl.DataFrame) -> Ints:
        """The contact of each of the file's next rows, or NO_CONTACT."""
        numbers = np.full(len(frame), NO_CONTACT)
        if not (self.made or frame["contact"].count()):
            return numbers
        is_event = frame.select(IS_EVENT).to_series()
        rows = is_event.arg_true().to_numpy()
        for block in as_blocks(frame.select(*SCHEMA).filter(is_event).with_columns(seq=pl.lit(None, pl.Int64))):
            here, rows = rows[: len(block)], rows[len(block) :]
            walk = self._contacts.walk(block, self._contacts.times(block))
            self.labels += [None] * (self.made + 1 - len(self.labels))
            self._heard += bytes(self.made + 1 - len(self._heard))
            if walk.contacts:
                looks = here[block.kind == DETECTION]
                numbers[looks] = [contact.number if contact else NO_CONTACT for contact in walk.contacts]
                np.frombuffer(self._heard, bool)[numbers[looks]] = True
            for receipt in walk.receipts:
                if receipt.number:
                    numbers[here[receipt.row]] = receipt.number
                    if receipt.outcome != "conflict":
                        self.labels[receipt.number] = None if receipt.label == UNKNOWN else receipt.label
        return numbers
