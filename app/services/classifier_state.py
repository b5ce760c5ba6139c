"""All that a live classifier knows: its engine, how far it has read, and what it may have to say again."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_data_path

from ...broker.delivery.consumer import ConsumerState, Delivery, window
from ...broker.delivery.outbox import Outbox
from ...broker.events import Block, ContactNews
from ...broker.files.recording import END, HEADER
from ...broker.files.text import fingerprint
from ...broker.messages import encode
from ...broker.mqtt.member import Network
from ...broker.wire.announcements import Announcement, alert_message, contact_message, receipt_message
from ...broker.wire.encoding import recording_lines
from ...classifier import Learner, make_model
from ...classifier.engine import Engine, EngineSettings, Outcome
from ...classifier.engine.announcer import AlertRule
from ...classifier.engine.health import Health
from ...classifier.storage.durable import DurableEngine
from ...classifier.storage.entries import JournalEntry
from ...errors import InputError
from ..training import conditions_of, train
from .classifier_settings import ClassifierSettings

log = logging.getLogger(__name__)


class StepResult(NamedTuple):
    outcomes: list[Outcome]
    news: list[ContactNews]
    announcements: list[Announcement]


class ClassifierState:
    def __init__(self, settings: ClassifierSettings, network: Network) -> None:
        self.consumer = ConsumerState()
        self.outbox = Outbox(2 * window(network), self.consumer.sequencer.is_repairable)
        self.settings, self._network = settings, network
        self.in_earlier_run = False  # it has resumed, and has had no detection since
        self._name, self._batch, self._frozen = settings.name, network.batch, settings.engine.get("frozen", False)
        self._journalled: object = None
        alerts = tuple(map(AlertRule.parse, settings.alerts))
        model = make_model(settings.model, conditions_of(settings.intake.fields))
        if self._frozen and not (settings.train or settings.state or model.labels or not model.saveable):
            raise InputError("--frozen needs something to start from: --model FILE.npz, --train or --state")
        origin = _origin(model, settings.model)
        self.folder = (
            _default_folder(network.array, origin, self._name, self._frozen) if settings.keep else settings.state
        )
        engine = EngineSettings(**settings.engine, alerts=alerts)
        self.durable = DurableEngine(model, engine, self.folder, origin, self)
        self.in_earlier_run = self.durable.resumed
        Health()  # so that it is compiled before any stream waits for it

    @property
    def engine(self) -> Engine:
        return self.durable.engine

    @property
    def model(self) -> Learner:
        return self.durable.model

    def engine_as_at_start(self) -> Engine:
        with open_state(self.settings, self._network) as fresh:
            return fresh.engine

    def replace_engine(self, engine: Engine, outcomes: list[Outcome]) -> list[Announcement]:
        """For a state that is not kept. Returns the latest word on each contact that is open or has just closed."""
        assert isinstance(engine.model, Learner)
        self.durable.engine, self.durable.model = engine, engine.model
        self.outbox.clear()
        closed = [news for outcome in outcomes for news in outcome.news if news.state == "closed"]
        return [contact_message(news, self._name) for news in closed + engine.open_contacts()]

    def apply(self, delivery: Delivery) -> StepResult:
        blocks, places = delivery.blocks, self.consumer.sequencer.places
        streams = {block.stream for block in blocks if block.stream} & places.keys()
        digests = {stream: digest for stream in sorted(streams) if (digest := places[stream].digest)}
        step = JournalEntry(blocks, self._starts_a_run(blocks), (), self._changes(delivery.keys), digests)
        return self._answers(self.durable.apply(step), [], delivery.keys)

    def conclude(self, silences: Sequence[tuple[str | None, float]]) -> StepResult:
        return self._answers([], self.durable.conclude(silences), [])

    def note_progress(self) -> None:
        """Journal what has changed though no event came, such as which announcements have settled."""
        if (progress := (self.outbox.settled, self.consumer.besides_places([]))) != self._journalled:
            self._journalled = progress
            self.durable.apply(JournalEntry(delivery=self._changes([])))

    def export(self) -> dict[str, Any]:
        return {"consumer": self.consumer.export(), "outbox": self.outbox.export()}

    def restore(self, saved: dict[str, Any]) -> None:
        self.consumer.restore(saved["consumer"])
        self.outbox.restore(saved["outbox"])

    def redo(self, step: JournalEntry, outcomes: list[Outcome], closings: list[ContactNews]) -> None:
        changes = step.delivery or {}
        if changes:
            self.consumer.restore(changes["consumer"], step.blocks)
            self.outbox.settle(changes.get("settled", 0))
        self._answers(outcomes, closings, changes.get("consumer", {}).get("keys", []))

    def set_aside(self, step: JournalEntry, number: int) -> None:
        assert self.folder is not None
        path, events = self.folder / f"set-aside-{number}.jsonl", sum(map(len, step.blocks))
        path.write_bytes(b"".join([HEADER, *map(recording_lines, step.blocks), END]))
        log.error("Those %s events were not applied. They are kept in %s, for `keelwatch replay`.", events, path)

    def _changes(self, keys: list[int]) -> dict[str, Any]:
        return {"consumer": self.consumer.changes(keys), "settled": self.outbox.settled}

    def _starts_a_run(self, blocks: Sequence[Block]) -> bool:
        """A restart starts a new run, unless it was a crash, or a Keelwatch source is resuming its stream."""
        first = next((block for block in blocks if block.detections), None) if self.in_earlier_run else None
        if first is None:
            return False
        self.in_earlier_run = False
        interrupted = self.consumer.sequencer.is_repairable(first.stream) or not self.durable.stopped_cleanly
        return not (interrupted and first.stream in self.engine.scorebook.streams)

    def _answers(self, outcomes: list[Outcome], closings: list[ContactNews], keys: list[int]) -> StepResult:
        name, said = self._name, self._contact_messages(closings)
        for outcome in outcomes:
            said += self._contact_messages(outcome.news)
            said += [alert_message(alert, name) for alert in outcome.alerts]
            said += [receipt_message(one, name, self._frozen) for one in outcome.receipts if one.id is not None]
        self.outbox.add([outcome.verdicts for outcome in outcomes], said, list(map(abs, keys)))
        return StepResult(outcomes, closings + [news for outcome in outcomes for news in outcome.news], said)

    def _contact_messages(self, news: list[ContactNews]) -> list[Announcement]:
        """With --batch only closings are told, because a message for each change would cost more than the batch."""
        return [contact_message(one, self._name) for one in news if one.state == "closed" or not self._batch]


@contextlib.contextmanager
def open_state(settings: ClassifierSettings, network: Network) -> Iterator[ClassifierState]:
    """Resumed if there is any, and trained if asked."""
    state = ClassifierState(settings, network)
    engine, durable = state.engine, state.durable
    with contextlib.closing(durable):
        if durable.resumed:
            known = f"{engine.detections:,} verdicts, {engine.contacts.counts['labels']:,} labels"
            log.info("Resumed %s: %s, %d contacts awaiting labels.", state.folder, known, len(engine.contacts.waiting))
        elif state.folder:
            log.info("Starting afresh, with state in %s.", state.folder)
        for path in settings.train:
            digest = fingerprint(path) if path.is_file() else str(path)
            if path.is_file() and digest in engine.sources.trained_on:
                log.info("This state has learned %s already.", path)
                continue
            log.info("Learned %s labels from %s.", f"{train(engine, [path], settings.intake.fields):,}", path)
            engine.sources.trained_on.append(digest)
            durable.save(durable.stopped_cleanly)
        yield state


def _origin(model: Learner, given: str) -> str:
    """A state that began from one saved model must not stand in for another."""
    return f"{model.spec} from file {fingerprint(Path(given))[:12]}" if given.lower().endswith(".npz") else model.spec


def _default_folder(array: str, origin: str, name: str, frozen: bool) -> Path:
    """A readable name, with a digest to tell apart the names that it spells alike."""
    parts = [array, origin, name, *["frozen"] * frozen]
    readable = re.sub(r"[^\w.-]+", "_", "-".join(parts[:2]), flags=re.ASCII)[:80]
    return user_data_path("keelwatch") / "classifiers" / f"{readable}-{hashlib.sha256(encode(parts)).hexdigest()[:8]}"
