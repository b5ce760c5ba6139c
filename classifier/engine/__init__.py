"""The one path from events to verdicts, whether they came by MQTT or from a file."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ... import limits
from ...broker.contacts import Contact, Contacts, Walk
from ...broker.events import (
    CONDITIONS,
    DETECTION,
    UNKNOWN,
    Alert,
    Block,
    ContactNews,
    Floats,
    Ints,
    Mask,
    Receipt,
    Verdicts,
)
from ..learners.base import Learner
from ..learners.calibration import Calibrator, Outcomes
from ..learners.contract import (
    ALONE,
    CLASS,
    CONTACT,
    GONE,
    KIND,
    LABELLED,
    NO_CONTACT,
    NO_PASS,
    POOLED,
    RETRACTED,
    START,
    STOP,
    WHOLE,
    WIDTH,
    Answers,
    Plan,
    ints,
)
from ..learners.inputs import class_name
from ..learners.passes import Passes
from .announcer import AlertRule, Announcer, AnsweredLooks
from .classes import Classes, known_at_each_question
from .columns import Columns
from .health import HealthChange
from .held import Held
from .lessons import BLIND, ROW, gather
from .per_stream import Healths, Trackers
from .profiles import Profiles
from .scorebook import Graded, Scorebook
from .sources import Sources

__all__ = ["MOST_ROWS", "Engine", "EngineSettings", "Graded", "Outcome"]
MOST_ROWS = 8192
_ERA_BITS = 40  # of a contact's own number


class Answerer(Protocol):
    """What the engine needs of a learner."""

    labels: list[Any]
    present: Mask

    @property
    def remembers_passes(self) -> bool: ...

    def run(self, plan: Plan, features: Sequence[Hashable], labels: Sequence[Any], passes: Passes) -> Answers: ...


@dataclass(frozen=True)
class EngineSettings:
    track: bool = False  # name contacts from their fixes, whatever the source calls them
    frozen: bool = False  # score labels without learning them
    silence: float = limits.CONTACT_SILENCE
    share_contacts: bool = False  # a contact's name means the same in every stream
    alerts: tuple[AlertRule, ...] = ()
    announce: bool = True  # keep up what subscribers are told of contacts and classes
    health: bool = True  # watch the nodes for faults


@dataclass(slots=True)
class Outcome:
    """All that follows from one block."""

    given: Block
    block: Block  # as the learner met it: with its contacts named, and without fixes
    at: Floats  # each row's time on its stream's clock
    verdicts: Verdicts
    answers: Answers  # each class's probability, for each detection alone and for its pass so far
    refused: list[tuple[int, str]]  # row of the block, reason
    receipts: list[Receipt]
    graded: list[Graded]
    contacts: Sequence[Contact | None]  # each detection's; empty if none has one
    motion: Floats | None = None  # for each detection, if it was tracked
    news: list[ContactNews] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    health: list[HealthChange] = field(default_factory=list)


class Engine:
    """Gives each detection a verdict, holds it until its label comes, then scores and learns it.

    No result depends on how the events were cut into blocks, or on the clock. The keywords are EngineSettings.
    """

    def __init__(self, model: Answerer, **settings: Any) -> None:
        self.model, self.settings = model, EngineSettings(**settings)
        self.classes = Classes(map(class_name, model.labels), model.present)
        self.columns, self.profiles = Columns(model.nodes if isinstance(model, Learner) else ()), Profiles()
        self.trackers = Trackers(self.settings.track)
        self.contacts = Contacts(self.settings.silence, self.settings.share_contacts)
        self.held, self.passes, self.healths = Held(), Passes(), Healths()
        self.scorebook, self.sources, self.announcer = Scorebook(), Sources(), Announcer()
        self._calibrate = Calibrator() if isinstance(model, Learner) and not model.remembers_passes else None
        self._training = False
        # A model may outlive an engine, and must not take the next one's contacts for those that it remembers.
        self.era = model.era + 1 if isinstance(model, Learner) else 0

    @property
    def labels(self) -> list[str]:
        """The classes that have a label. `classes.names` has one for each column of the answers."""
        return self.classes.present

    @property
    def detections(self) -> int:
        return self.scorebook.lifetime.verdicts

    def change_settings(self, settings: EngineSettings) -> None:
        self.settings, self.trackers.always = settings, settings.track
        self.contacts.silence, self.contacts.shared = settings.silence, settings.share_contacts

    def train(self, blocks: Iterable[Block]) -> Counter[str]:
        """Learn from events that are not to count in the scores. Returns the counts of their labels."""
        settings = replace(self.settings, track=False, frozen=False, alerts=(), announce=False, health=False)
        tutor = Engine(self.model, **vars(settings))
        tutor.classes, tutor.columns, tutor.profiles, tutor._training = self.classes, self.columns, self.profiles, True
        tutor.era = max(tutor.era, self.era + 1)
        for block in blocks:
            for piece in block.pieces(MOST_ROWS):
                tutor.process(piece)
        nothing = np.zeros(0, np.int64)
        tutor._learn(Block.blank(0), nothing, nothing, tutor.contacts.end(), {})
        if isinstance(self.model, Learner):
            self.model.settle()
        return tutor.contacts.counts

    def process(self, block: Block) -> Outcome:
        """Apply a block. Blocks of at most MOST_ROWS keep the working memory small."""
        given, stream, counts = block, block.stream, self.contacts.counts
        times = self.contacts.times(block)
        at = np.array(times.at)
        if tracked := self.trackers.assign(block, times, self.settings.share_contacts):
            block = tracked.block
        block, refused = self.columns.admit(block, trusted=self._training)
        block, classes, receipts = self.classes.admit(block)
        counts["refused"] += len(refused) + len(receipts)
        asked, detections, labels = (block.kind == DETECTION).nonzero()[0], self.detections, counts["labels"]

        walk = self.contacts.walk(block, times, tracked.ended if tracked else ())
        merged = replace(block, stream=None) if self.settings.share_contacts else block
        health, useless = list[HealthChange](), dict[str, Ints]()
        if self.settings.health or self.model.remembers_passes:
            health, useless = self.healths.watch(merged, at, getattr(self.model, "conditions", CONDITIONS))
        answers, known, graded = self._learn(block, asked, classes, walk, useless)
        self.scorebook.count(stream, verdicts=len(asked), labels=counts["labels"] - labels)
        receipts = sorted(receipts + walk.receipts, key=itemgetter(0))
        refused += [(receipt.row, receipt.reason or "") for receipt in receipts if receipt.outcome == "rejected"]
        verdicts = self._verdicts(stream, block, asked, answers)
        outcome = Outcome(given, merged, at, verdicts, answers, refused, receipts, graded, walk.contacts, health=health)
        outcome.motion = tracked.motion[asked] if tracked else None
        if self.settings.announce and (walk.contacts or walk.closings or walk.forgotten or self.settings.alerts):
            confirmed, seconds = tracked.confirmed[asked] if tracked else None, block.seconds[asked]
            looks = AnsweredLooks(merged.stream, detections, seconds, answers, known, confirmed, outcome.motion)
            outcome.news, outcome.alerts = self.announcer.announce(walk, looks, self.classes, self.settings.alerts)
        return outcome

    def conclude(self, stream: str | None, idle: float = math.inf) -> list[ContactNews]:
        """Announce the closing of the contacts of a stream that has ended, or has said nothing for `idle` seconds.

        Only the announcement is made, so that if the stream goes on after all, its results are unchanged.
        """
        return self.announcer.close(self.contacts.silent(stream, idle))

    def finish(self) -> list[ContactNews]:
        """Announce the closing of every contact that is still open."""
        return self.announcer.close(self.contacts.open())

    def open_contacts(self) -> list[ContactNews]:
        return [self.announcer.describe(contact, "open") for contact in self.announcer.under_way(self.contacts.open())]

    def worth_labelling(self, contacts: Sequence[Contact]) -> list[float]:
        """How much a label for each would teach. Unless the learner can tell, that is the doubt in its verdict."""
        if isinstance(self.model, Learner):
            worth = self.model.worth_labelling([(self.era << _ERA_BITS) + contact.number for contact in contacts])
            if worth is not None:
                return worth
        return [1 - self.announcer.report(contact).probability for contact in contacts]

    def scores(self) -> dict[str, Any]:
        """The headline figures, with everything else under `by_detection` and `by_contact`."""
        counts = {"detections": self.detections, **self.contacts.counts, "waiting": len(self.contacts.waiting)}
        return self.scorebook.summary(self.classes) | counts

    def _learn(
        self, block: Block, asked: Ints, classes: Ints, walk: Walk, useless: dict[str, Ints]
    ) -> tuple[Answers, Mask, list[Graded]]:
        """Answer the detections and take the lessons in their order. Also gives the classes known at each answer."""
        slots = ints(walk.slots) if walk.slots else np.full(len(asked), NO_PASS)
        named, rows = (slots != NO_PASS).nonzero()[0], ints(walk.rows)
        examples = ((slots == NO_PASS) & (classes[asked] >= 0)).nonzero()[0]
        lone = (slots == NO_PASS).nonzero()[0] if self.model.remembers_passes and not self.settings.frozen else examples
        lessons, held = gather(walk, asked, lone, classes[asked[lone]], self.classes)
        lessons = self.classes.count(lessons) if len(lessons) else lessons
        self.contacts.counts["labels"] += len(examples)
        looks: dict[str, NDArray[Any]] = {}

        def hold(**columns: NDArray[Any]) -> None:
            """Keep these for the contacts' labels, and give `looks` the rows that the lessons index."""
            for name, values in columns.items():
                self.held.put(name, rows, values if len(named) == len(asked) else values[named], self.contacts.rows)
                looks[name] = np.concatenate([values, self.held.get(name, held)]) if len(held) else values

        hold(x=self.columns.values(block, asked), node=self.columns.nodes(block, asked))
        plan, taught = Plan(looks["x"], looks["node"], slots, lessons[:, :WIDTH]), self._for_the_model(lessons)
        had = len(self.model.labels)
        given = plan._replace(lessons=taught[:, :WIDTH])
        if isinstance(self.model, Learner) and self.model.remembers_passes:
            if useless or "useless" in self.held.columns:
                hold(useless=self.columns.marked(useless, asked))
                given = given._replace(x=np.where(looks["useless"], np.nan, plan.x))
            if len(taught):
                self.model.era, given = max(self.model.era, self.era), given._replace(lessons=given.lessons.copy())
                given.lessons[given.lessons[:, CONTACT] != NO_CONTACT, CONTACT] += self.era << _ERA_BITS
        answers, known = self._answer(given)
        hold(choice=answers.choice, claimed=answers.confidence.copy())
        if self._calibrate and isinstance(self.model, Learner):
            tests = taught[taught[:, KIND] == LABELLED]
            tests[:, STOP] = tests[:, START] + tests[:, BLIND]
            self._calibrate(
                self.model.calibration, answers, known, Outcomes(tests, looks["choice"], looks["claimed"]), had
            )
        hold(confidence=answers.confidence, alone=answers.alone.astype("f4"), pooled=answers.pooled.astype("f4"))
        if walk.freed_slots:
            self.passes.memory[walk.freed_slots] = 0
        if len(lessons) and (self.settings.announce or self._training):
            self.profiles.add(plan._replace(lessons=np.ascontiguousarray(plan.lessons)), len(self.classes.names))
        return answers, known, self._grade(block, looks, lessons) if len(lessons) else []

    def _for_the_model(self, lessons: Ints) -> Ints:
        """A model hears nothing of a class until it is given a look at one."""
        if not len(lessons):
            return lessons
        kinds, has_looks = lessons[:, KIND], lessons[:, STOP] > lessons[:, START]
        wanted = (kinds == GONE) | (not self.settings.frozen) & (
            self.model.remembers_passes | has_looks & (kinds != WHOLE)
        )
        if len(self.model.labels) < len(self.classes.names):
            bringing = wanted & has_looks & (kinds < WHOLE)
            for c in set(range(len(self.classes.names))) - set(self._columns()):
                own = lessons[:, CLASS] == c
                wanted &= ~own | np.logical_or.accumulate(own & bringing)
        return lessons if wanted.all() else lessons[wanted]

    def _columns(self) -> list[int]:
        """The number of each of the model's classes."""
        return [self.classes[class_name(label)] for label in self.model.labels]

    def _answer(self, plan: Plan) -> tuple[Answers, Mask]:
        model, columns = self.model, self._columns()
        if isinstance(model, Learner) and len(self.columns.node_numbers) > len(model.nodes):
            model.nodes = list(self.columns.node_numbers)  # so that they are saved with it
        labels: list[Any] = list(self.classes.names)
        before = np.zeros(len(labels), bool)
        for c, label, present in zip(columns, model.labels, model.present.tolist(), strict=True):
            labels[c], before[c] = label, present
        self.passes.reserve(self.contacts.slots)
        answers = model.run(plan, self.columns.features, labels, self.passes)
        known = known_at_each_question(before, plan.lessons, len(plan.passes))
        if len(model.labels) > len(columns):  # a plug-in that is trained already finds classes in its own answers
            found = [c for c in self._columns()[len(columns) :] if c not in plan.lessons[:, CLASS]]
            self.classes.labels[found] += 1
            known = np.pad(known, ((0, 0), (0, answers.alone.shape[1] - len(labels))))
            known |= answers.alone > 0
        if (lone := plan.passes == NO_PASS).any():
            np.copyto(answers.pooled, answers.alone, where=True if lone.all() else lone[:, None])
            for both in (answers.choice, answers.confidence):
                np.copyto(both[:, POOLED], both[:, ALONE], where=lone)
        return answers, known

    def _grade(self, block: Block, looks: dict[str, NDArray[Any]], lessons: Ints) -> list[Graded]:
        kinds = lessons[:, KIND]
        given = ((kinds == LABELLED) & (lessons[:, BLIND] > 0)).nonzero()[0]
        repeats = self.sources.repeats(block, lessons[given, ROW], learning=not self.settings.frozen)
        self.scorebook.count(block.stream, learned_before=int(np.count_nonzero(repeats)))
        scored = (kinds == RETRACTED) & (lessons[:, BLIND] > 0)
        scored[given] = ~repeats
        lessons = lessons if scored.all() else lessons[scored]
        return self.scorebook.grade(block.stream, looks, lessons, len(self.classes.names))

    def _verdicts(self, stream: str | None, block: Block, asked: Ints, answers: Answers) -> Verdicts:
        names = np.array([*self.classes.names, UNKNOWN], object)[answers.choice]  # NO_CLASS, -1, finds UNKNOWN
        alone, pooled = ((names[:, column], answers.confidence[:, column]) for column in (ALONE, POOLED))
        return Verdicts(stream, block.seq[asked], block.contact[asked], *alone, *pooled)
