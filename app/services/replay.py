"""Files as something to publish."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...broker.delivery.broadcast import Broadcast, DeliveryTerms
from ...broker.events import Block, first_detections
from ...broker.files import checked_roles, read_events
from ...broker.files.replay import select
from ...broker.files.selection import Selection
from ...broker.files.text import fingerprint
from ...broker.wire import topics
from ...broker.wire.roles import FieldOptions, Roles
from ...errors import InputError
from .steering import ReplaySteering

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Excerpt:
    paths: Sequence[Path]
    fields: FieldOptions
    selection: Selection
    detections: int | None

    @cached_property
    def _roles(self) -> Roles:
        return checked_roles(self.fields, self.paths)

    @cached_property
    def digest(self) -> str:
        return " ".join(map(fingerprint, self.paths))

    def events(self) -> Iterator[Block]:
        """A repair reads the files again, and must get the same events, so no reading learns from another."""
        return first_detections(select(read_events(self.paths, self._roles.afresh()), self.selection), self.detections)

    def first_time(self) -> float:
        """In seconds, or NaN if it has no times. Refuses an excerpt with nothing in it."""
        wants_detections = topics.DETECTION in self.selection.kinds
        for block in self.events():
            if block.detections if wants_detections else len(block) or block.notes:
                return float(block.time[0] if len(block) else block.notes[0].body.get("time", math.nan)) / 1000
        raise InputError(f"{self} has nothing to replay that matches --from, --to, --node and --kind")

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths))


def replays(excerpt: Excerpt, speed: float | None, terms: DeliveryTerms) -> Iterator[Broadcast]:
    """A stream for the excerpt, and another for each loop and each seek. The first is checked at once."""
    began = excerpt.first_time()
    if math.isnan(began) and speed != math.inf:
        log.warning("%s has no times, so it is sent at once; --column time=FIELD names them.", excerpt)
    if excerpt.selection.start:
        began = replace(excerpt, selection=Selection(kinds=excerpt.selection.kinds)).first_time()
    return _in_turn(excerpt, began, speed or 1, terms)


def _in_turn(whole: Excerpt, began: float, speed: float, terms: DeliveryTerms) -> Iterator[Broadcast]:
    upcoming = [whole]

    def start_again(time: str) -> None:
        part = replace(whole, selection=replace(whole.selection, start=Selection.checked(time, None, (), ()).start))
        part.first_time()
        upcoming[:] = [part]

    while upcoming:
        excerpt = upcoming.pop()
        upcoming += [whole] * terms.loops
        origin = repr(([(path.name, path.stat().st_size) for path in whole.paths], whole.fields, excerpt.selection))
        yield Broadcast(excerpt.events, origin, speed, terms, ReplaySteering(began, start_again), whole.digest)
        terms = replace(terms, stream=None, wait_for=())
