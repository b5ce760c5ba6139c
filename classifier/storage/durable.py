"""An engine that survives a restart: each step is journalled, and a restart takes the same steps again."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ...broker.events import ContactNews
from ...errors import InputError, RunError
from ..engine import MOST_ROWS, Engine, EngineSettings, Outcome
from ..learners.base import Learner
from . import migrations
from .archive import Tree
from .entries import JournalEntry
from .journal import Journal
from .snapshot import export_engine, restore_engine

log = logging.getLogger(__name__)
_MOST_CATCH_UP_SECONDS = 15  # of work in the journal, which is what a restart would have to do again
_SYNC_SECONDS = 1


class Companion(Protocol):
    """State that must stay in step with the engine's, and so is saved with it."""

    def export(self) -> Tree: ...

    def restore(self, saved: Tree) -> None: ...

    def redo(self, step: JournalEntry, outcomes: list[Outcome], closings: list[ContactNews]) -> None: ...

    def set_aside(self, step: JournalEntry, number: int) -> None:
        """Keep the events of a step that the engine fails on."""


class DurableEngine:
    """Without a folder, it keeps nothing. `origin` names what the model began as, which a saved state must match."""

    def __init__(
        self, model: Learner, settings: EngineSettings, folder: Path | None, origin: str, companion: Companion
    ) -> None:
        self.model, self.engine = model, Engine(model, **vars(settings))
        self.resumed, self.stopped_cleanly = False, True
        self._companion, self._journal = companion, None
        self._synced_at, self._busy_seconds = time.monotonic(), 0.0
        if folder is None:
            return
        if not model.saveable:
            raise InputError(f"the state of {model.spec} cannot be saved; give --no-state")
        self._journal = Journal(folder, origin)
        self._recover(self._journal)
        self.engine.change_settings(settings)
        self._journal.open(self._state(self.stopped_cleanly))

    def apply(self, step: JournalEntry) -> list[Outcome]:
        self._append(step)
        return self._process(step)

    def conclude(self, silences: Sequence[tuple[str | None, float]]) -> list[ContactNews]:
        """See `Engine.conclude`. Only the silences that close something are journalled."""
        closing = [(silence, news) for silence in silences if (news := self.engine.conclude(*silence))]
        if closing:
            self._append(JournalEntry(silences=[silence for silence, _ in closing]))
        return [one for _, news in closing for one in news]

    def settle(self, to_disk: bool) -> None:
        """The slow parts of saving, for when verdicts have gone out."""
        journal = self._journal
        if journal is None:
            return
        if not journal.busy and (journal.long or self._busy_seconds > _MOST_CATCH_UP_SECONDS):
            journal.start_snapshot(self._state(stopped_cleanly=False))
            self._busy_seconds = 0
        if to_disk or (time.monotonic() - self._synced_at > _SYNC_SECONDS and not journal.busy):
            self._synced_at = time.monotonic()
            journal.start_sync()
        if to_disk:
            journal.wait()

    def save(self, stopped_cleanly: bool) -> None:
        """Leave a snapshot that needs no journal."""
        if self._journal:
            self._journal.start_snapshot(self._state(stopped_cleanly))
            self._journal.wait()

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _append(self, step: JournalEntry) -> None:
        if self._journal:
            self._journal.append(step.packed())

    def _state(self, stopped_cleanly: bool) -> Tree:
        return {
            "engine": export_engine(self.engine, self.model),
            "stopped_cleanly": stopped_cleanly,
            "delivery": self._companion.export(),
        }

    def _recover(self, journal: Journal) -> None:
        """A step that fails would fail at every start. So it is set aside, and the engine is built again without it."""
        from_a_model, failed, redone = bool(self.model.labels), set[int](), 0
        while saved := journal.load_snapshot():
            self._restore(journal, migrations.upgraded_state(saved, journal.format, from_a_model), first=not failed)
            for entry in journal.entries():
                step = JournalEntry.unpacked(migrations.upgraded_entry(entry, journal.format))
                try:
                    outcomes = [] if journal.entry in failed else self._process(step)
                except (RunError, MemoryError, OSError):  # of the machine, and so perhaps passing
                    raise
                except Exception:
                    log.exception("Keelwatch failed on some saved events. This is a fault of its own:")
                    failed.add(journal.entry)
                    self._companion.set_aside(step, journal.entry)
                    break
                if journal.entry in failed:
                    self.engine.contacts.counts["refused"] += sum(map(len, step.blocks))
                closings = [news for silence in step.silences for news in self.engine.conclude(*silence)]
                if journal.entry > redone:
                    self._companion.redo(step, outcomes, closings)
                self.stopped_cleanly, redone = False, max(redone, journal.entry)
            else:
                return

    def _restore(self, journal: Journal, saved: Tree, first: bool) -> None:
        wanted, self.resumed, self.stopped_cleanly = self.model.conditions, True, saved["stopped_cleanly"]
        try:
            self.engine = restore_engine(saved["engine"], self.model)
        except InputError as error:
            raise journal.refusal(f"cannot be used: {error}") from None
        if set(wanted) != set(self.model.conditions):
            raise journal.refusal(f"has the conditions {list(self.model.conditions)}, not {list(wanted)}")
        if first:
            self._companion.restore(saved["delivery"])

    def _process(self, step: JournalEntry) -> list[Outcome]:
        began = time.perf_counter()
        if step.new_run:
            self.engine.scorebook.start_run()
        for stream, digest in step.digests.items():
            self.engine.sources.name(stream, digest)
        outcomes = [self.engine.process(piece) for block in step.blocks for piece in block.pieces(MOST_ROWS)]
        self._busy_seconds += time.perf_counter() - began
        return outcomes
