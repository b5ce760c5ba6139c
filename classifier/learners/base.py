"""The Python face of every learner: names and dicts outside, arrays and one kernel inside."""

import copy
import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ... import limits
from ...broker.events import CONDITIONS, UNKNOWN, Floats, Ints
from ...errors import InputError
from ..kernels.alarms import alarm_times, new_alarms
from ..kernels.compiled import bind
from ..storage.archive import Tree
from . import release_0_1, state
from .calibration import Calibration
from .contract import (
    AFTER,
    ALONE,
    CLASS,
    NO_CLASS,
    NO_LESSONS,
    NO_NODE,
    NO_PASS,
    REFUSED,
    START,
    STOP,
    WIDTH,
    Answers,
    Plan,
    follow,
    ints,
    labelled,
)
from .inputs import TOO_LARGE, as_number, as_table, check_classes, check_size, in_order, number_classes, plain
from .passes import Passes
from .river_interface import RiverInterface

Row = Mapping[Any, float | None]
_ROWS_AT_ONCE = 4096  # keeps a block's working arrays in the processor's cache


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A learner's settings. Subclasses add fields, with defaults and ranges."""


class Learner(RiverInterface, ABC):
    """An online classifier. Features and classes are discovered as it learns; None or NaN is missing.

    `conditions` names the fields that move the readings without telling of the class, such as range.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1  # of its saved arrays; see `migrate`
    options_type: ClassVar[type[Options]] = Options
    uses_conditions: ClassVar[bool] = True
    saveable: ClassVar[bool] = True
    # If so, its `review` step also gets every pass and each label that is taken back, and it is given no readings of
    # faulty nodes. Its probabilities are stated as they are, since a record against wrong labels would only lower them.
    remembers_passes: ClassVar[bool] = False

    def __init__(self, *, conditions: Sequence[Hashable] | None = None, **options: object) -> None:
        super().__init__()
        if isinstance(conditions, str):
            raise InputError(f"model {self.name}: conditions are a list of names, not the text {conditions!r}")
        self.conditions = CONDITIONS if conditions is None else tuple(dict.fromkeys(conditions))
        self.options: Any = self._checked(options)
        self.calibration = Calibration.blank()  # an engine keeps it, from its verdicts and their labels
        self.labels: list[Any] = []  # in the order first learned, which is how kernels number them
        self.present = np.ones(0, bool)  # False for a class whose labels have all been taken back
        self.features: list[Any] = []
        self.nodes: list[str] = []  # the name of each node that plans give by number; an engine keeps it
        self.era = 0  # of the latest engine to have taught it
        self.state = self.allocate(0, [])
        self._follow = self._compile()
        self._prepare_single_calls()

    def _checked(self, options: Mapping[str, object]) -> Options:
        try:
            return msgspec.convert(options, self.options_type, strict=False)
        except msgspec.ValidationError as error:
            known = ", ".join(self.options_type.__struct_fields__) or "none"
            raise InputError(f"model {self.name}: {error} (its options: {known})") from None

    @abstractmethod
    def allocate(self, classes: int, features: Sequence[Hashable]) -> Any:
        """A state that knows nothing. When classes or features appear, the old one is copied into it."""

    def refit(self) -> None:
        """Work that is too rare to compile. It runs after each lesson for which the step `is_due` says so."""

    def settle(self) -> None:
        """Finish any fit that has been put off, because training is over."""

    def worth_labelling(self, contacts: Sequence[int]) -> list[float] | None:
        """How much a label for each of these contacts would teach, if the learner can tell."""
        return None

    def migrate(self, version: int, arrays: state.Arrays, labels: list[Any], features: list[Any]) -> state.Arrays:
        """The arrays of an earlier version, as this version would have saved them."""
        return release_0_1.trimmed(arrays, self.allocate(len(labels), features))

    def pass_width(self) -> int:
        """How many numbers `pool` keeps per pass."""
        return len(self.labels) + 1

    def explain(self, x: Row) -> dict[Any, dict[str, Any]]:
        """The working behind a prediction, per class."""
        return {label: {"probability": p} for label, p in self.predict_proba_one(x).items()}

    def drifts(self) -> list[int]:
        """How many contacts had been learned each time that drift was noticed, for the latest 1,024 times."""
        return alarm_times(self._alarms())

    @property
    def drift_count(self) -> int:
        """How many times drift was noticed in all."""
        return int(self._alarms()[0])

    def _alarms(self) -> Ints:
        return new_alarms()

    def clone(self, new_params: Mapping[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """A learner with the same options, or with some changed, that knows nothing. The arguments are River's."""
        if include_attributes and new_params:
            raise InputError(f"model {self.name}: what was learned cannot be kept under other options")
        if include_attributes:
            return copy.deepcopy(self)
        return type(self)(
            **{"conditions": self.conditions, **msgspec.structs.asdict(self.options), **(new_params or {})}
        )

    @property
    def spec(self) -> str:
        """The text from which `make_model` makes a learner like this one."""
        defaults = msgspec.structs.asdict(self.options_type())
        changed = [f"{k}={v}" for k, v in msgspec.structs.asdict(self.options).items() if v != defaults[k]]
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    @property
    def classes(self) -> list[Any]:
        """The classes learned so far, sorted: the columns of `test_then_train`."""
        return in_order(list(compress(self.labels, self.present)))

    def __repr__(self) -> str:
        return f"<{self.spec}: {len(self.classes)} classes, {len(self.features)} features>"

    # One dict at a time

    def learn_one(self, x: Row, y: Hashable) -> None:
        if y not in self._class_numbers or not self._expected.issuperset(x):
            self._meet(x, y)
        self._load(x)
        self._lesson[CLASS] = self._class_numbers[y]
        outcome = self._teach()
        if outcome == REFUSED:
            raise InputError(TOO_LARGE)
        if outcome:
            self.refit()

    def predict_proba_one(self, x: Row) -> dict[Any, float]:
        """Each class's probability; empty until something is learned."""
        self._load(x)
        if self._ask():
            raise InputError(TOO_LARGE)
        if self._some_gone:
            return dict(compress(zip(self.labels, self._probabilities, strict=True), self.present))
        return dict(zip(self.labels, self._probabilities))  # noqa: B905 (a keyword here costs 10% of the call)

    def predict_one(self, x: Row) -> Any:
        """The likeliest class, or "unknown" when nothing is learned yet or no class accepts `x`."""
        self._load(x)
        if self._ask():
            raise InputError(TOO_LARGE)
        choice = self._choice[ALONE]
        return UNKNOWN if choice == NO_CLASS else self.labels[choice]

    def _load(self, x: Row) -> None:
        try:
            self._pack(*self._pick(x))
        except (KeyError, TypeError, struct.error):
            self._pack(*[as_number(name, x.get(name)) for name in self.features])

    def _meet(self, x: Row, y: Hashable) -> None:
        values = {name: as_number(name, value) for name, value in x.items()}
        if any(abs(value) > limits.VALUE for value in values.values()):
            raise InputError(TOO_LARGE)
        self._grow([y], [name for name in x if name not in self._expected and not math.isnan(values[name])])

    def _prepare_single_calls(self) -> None:
        """Bind the kernel to a one-row plan, so that a call only has to copy its values in."""
        width, classes = len(self.features), len(self.labels)
        self._row = np.zeros((1, width))
        self._pack = partial(struct.Struct(f"{width}d").pack_into, self._row.data, 0)
        self._pick: Callable[[Row], Any] = itemgetter(*self.features) if width > 1 else self._pick_few
        self._expected = {*self.features, *(() if self.uses_conditions else self.conditions)}
        answers = Answers.blank(1, classes)
        self._probabilities, self._choice = answers.alone[0].data, answers.choice[0].data

        def call(passes: list[int], lessons: Ints) -> Callable[[], int]:
            plan = Plan(self._row, ints([NO_NODE]), ints(passes), lessons.reshape(-1, WIDTH))
            return partial(self._follow, self.state, plan, np.zeros((0, 0)), answers, 0, self.present)

        self._ask = call([NO_PASS], ints([]))
        lesson = labelled(*ints([0, 0, 1, 0])[:, None])[0]
        self._teach, self._lesson = call([], lesson), lesson.data
        self._some_gone = not self.present.all()
        self._class_numbers = {label: c for c, label in enumerate(self.labels)}

    def _pick_few(self, x: Row) -> list[float | None]:
        return [x[name] for name in self.features]

    # Blocks

    def test_then_train(self, x: ArrayLike, y: ArrayLike, features: Sequence[Hashable] = ()) -> Floats:
        """Each row's probabilities from before that row was learned, with a column for each of `classes`.

        `features` names the columns of `x`. Without it they are a data frame's own columns, or else the
        features already learned, or else 0, 1, 2 and so on.
        """
        labels, numbers = number_classes(y, self.labels)
        rows, names = as_table(x, len(numbers), features, self.features)
        gone = {*np.setdiff1d(np.flatnonzero(~self.present), numbers).tolist()} if self._some_gone else ()
        order = ints([c for c in map(labels.index, in_order(labels)) if c not in gone])

        steps = np.arange(min(len(rows), _ROWS_AT_ONCE))
        lessons, nobody = labelled(steps + 1, steps, steps + 1, steps), np.full(len(steps), NO_PASS)
        result = np.empty((len(rows), len(order)))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            n = len(rows[part])
            lessons[:n, CLASS] = numbers[part]
            plan = Plan(rows[part], nobody[:n], nobody[:n], lessons[:n])
            self.run(plan, names, labels, Passes()).alone.take(order, axis=1, out=result[part], mode="clip")
        return result

    def run(self, plan: Plan, features: Sequence[Hashable], labels: Sequence[Any], passes: Passes) -> Answers:
        """Follow a plan whose columns are `features`, and whose classes are `labels`, among them all of its own."""
        if labels == self.labels:
            return self._run(plan, features, labels, passes)
        taught = plan.lessons[:, CLASS]
        order = [c for c in dict.fromkeys([*map(labels.index, self.labels), *taught.tolist()]) if c != NO_CLASS]
        own = np.full(len(labels) + 1, NO_CLASS)
        own[order], lessons = range(len(order)), plan.lessons.copy()
        lessons[:, CLASS] = own[taught]
        given = self._run(plan._replace(lessons=lessons), features, [labels[c] for c in order], passes)
        alone, pooled = np.zeros((2, len(plan.passes), len(labels)))
        alone[:, order], pooled[:, order] = given.alone, given.pooled
        return Answers(alone, pooled, ints([*order, NO_CLASS])[given.choice], given.confidence, given.groups)

    def _run(self, plan: Plan, features: Sequence[Hashable], labels: Sequence[Any], passes: Passes) -> Answers:
        """The state grows just before the lesson that needs it, so no result depends on where blocks were cut."""
        answers = Answers.blank(len(plan.passes), len(labels))
        # The kernel does not check types, and would read any other numbers as if they were these.
        plan = Plan(np.asarray(plan.x, np.float64), *[np.ascontiguousarray(part, np.int64) for part in plan[1:]])
        lessons, answered = plan.lessons, 0
        while True:
            ready, unseen = self._next_growth(plan.x, lessons, features, len(labels))
            asked = int(lessons[ready, AFTER]) if ready < len(lessons) else len(plan.passes)
            part = Plan(self._own_columns(plan.x, features), plan.nodes, plan.passes[:asked], lessons[:ready])
            memory = passes.laid_out((len(self.labels), len(self.features)), self.pass_width())
            outcome = self._follow(self.state, part, memory, answers, answered, self.present)
            self._some_gone = not self.present.all() if len(lessons) else self._some_gone
            if outcome == REFUSED:
                raise InputError(TOO_LARGE)
            if outcome:
                self.refit()
                lessons, answered = lessons[outcome:], int(lessons[outcome - 1, AFTER])
                continue
            if ready == len(lessons):
                return answers
            if unseen:  # the kernel has not checked these columns, and a state that grows must then learn
                check_size(plan.x)
            self._grow([labels[c] for c in lessons[ready, CLASS : CLASS + 1] if c != NO_CLASS], unseen)
            lessons, answered = lessons[ready:], asked

    def _next_growth(
        self, x: Floats, lessons: Ints, features: Sequence[Hashable], classes: int
    ) -> tuple[int, list[Hashable]]:
        """The first lesson that brings a new class or feature, and the features that it brings."""
        if not len(lessons) or (classes == len(self.labels) and self._expected.issuperset(features)):
            return len(lessons), []
        unseen = [j for j, name in enumerate(features) if name not in self._expected]
        new_class = lessons[:, CLASS] >= len(self.labels)
        if not unseen:
            return int(new_class.argmax()) if new_class.any() else len(lessons), []
        if new_class[0]:  # no later lesson need be searched
            lessons, new_class, x = lessons[:1], new_class[:1], x[: lessons[0, STOP]]
        running = np.zeros((len(x) + 1, len(unseen)), np.int32)
        np.cumsum(~np.isnan(x[:, unseen]), axis=0, out=running[1:])
        brings = running[lessons[:, STOP]] > running[lessons[:, START]]
        novel = brings.any(axis=1) | new_class
        if not novel.any():
            return len(lessons), []
        first = int(novel.argmax())
        return first, [features[j] for j, brought in zip(unseen, brings[first], strict=True) if brought]

    def _own_columns(self, x: Floats, features: Sequence[Hashable]) -> Floats:
        if features == self.features:
            return np.ascontiguousarray(x)
        column = {name: j for j, name in enumerate(features)}
        if not column.keys() >= set(self.features):
            x = np.column_stack([x, np.full(len(x), np.nan)])
        return x.take(ints([column.get(name, -1) for name in self.features]), axis=1)

    # State

    def _compile(self) -> Callable[..., int]:
        plan = Plan(np.zeros((0, 0)), ints([]), ints([]), NO_LESSONS)
        return bind(follow, self.state, plan, np.zeros((0, 0)), Answers.blank(0, 0), 0, self.present, name=self.name)

    def _grow(self, labels: list[Any], features: Sequence[Hashable]) -> None:
        labels = [*self.labels, *(label for label in labels if label not in self._class_numbers)]
        if len(labels) == len(self.labels) and not features:
            return
        check_classes(labels)
        if len(self.features) + len(features) > limits.FEATURES:
            raise InputError(f"more than {limits.FEATURES:,} features")
        features = [*self.features, *features]
        self._adopt(labels, features, state.carry_over(self.state, self.allocate(len(labels), features)))

    def _adopt(self, labels: list[Any], features: list[Any], new_state: Any) -> None:
        self.labels, self.features, self.state = labels, features, new_state
        self.present = np.append(self.present, np.ones(len(labels) - len(self.present), bool))
        self._prepare_single_calls()

    def export(self) -> Tree:
        """All that the learner knows, as arrays and JSON values."""
        return {
            "spec": self.spec,
            "version": self.version,
            "options": msgspec.structs.asdict(self.options),
            "calibration": {name: array.copy() for name, array in state.arrays(self.calibration)},
            "conditions": [plain(name) for name in self.conditions],
            "labels": [plain(label) for label in self.labels],
            "gone": np.flatnonzero(~self.present).tolist(),
            "features": [plain(name) for name in self.features],
            "nodes": list(self.nodes),
            "era": self.era,
            "arrays": {name: array.copy() for name, array in state.arrays(self.state)},
        }

    def restore(self, saved: Tree) -> Self:
        """Become the learner that was exported, with its options and conditions. A misfit raises InputError."""
        if "version" not in saved:
            saved = release_0_1.complete(saved)
        version, labels, features = saved["version"], list(saved["labels"]), list(saved["features"])
        if version > self.version:
            raise InputError(f"version {version} of {self.name} is from a newer Keelwatch, which is needed to read it")
        self.options, self.conditions = self._checked(saved["options"]), tuple(saved["conditions"])
        restored, arrays = self.allocate(len(labels), features), saved["arrays"]
        calibration = Calibration.blank()
        try:
            if version < self.version:
                arrays = self.migrate(version, arrays, labels, features)
            state.restore(restored, arrays)
            state.restore(calibration, saved["calibration"])
        except (KeyError, ValueError) as error:
            reason = f"its array {error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"it does not fit version {version} of {self.name}: {reason}") from None
        self.calibration, self.nodes, self.era = calibration, list(saved.get("nodes", ())), saved.get("era", 0)
        self.present = np.isin(np.arange(len(labels)), saved.get("gone", []), invert=True)
        self._adopt(labels, features, restored)
        return self

    def __getstate__(self) -> Tree:
        return self.export()

    def __setstate__(self, saved: Tree) -> None:
        Learner.__init__(self, **saved["options"])
        self.restore(saved)
