"""One pass of several learners over one stream, through the same engine that a live classifier uses."""

import copy
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ... import limits
from ...broker.events import CONDITIONS, FIX, LABEL, Block, first_detections
from ...broker.files import checked_roles, read_events, warn_of_unmet
from ...broker.wire.roles import FieldOptions, Roles
from ...classifier import Learner, make_model
from ...classifier.engine import MOST_ROWS, Engine
from ...errors import InputError
from ..console import Every
from ..training import conditions_of, introduce, train
from .entrant import Entrant, Listener
from .health import HealthLog, Spell
from .trace import Trace
from .tracking import Anonymiser

if TYPE_CHECKING:
    from ...simulator import Scenario

log = logging.getLogger(__name__)
BASELINES = ("majority", "no-change")
ORACLE = "oracle"
REFERENCES = (*BASELINES, ORACLE)


@dataclass(frozen=True)
class Trial:
    name: str
    scenario: "Scenario | None"
    files: tuple[Any, ...]  # paths or DataFrames, if there is no scenario
    models: Mapping[str, Any]  # by name, anything that `make_model` takes
    seed: int | None = None
    detections: int | None = None
    train: tuple[Any, ...] = ()
    fields: FieldOptions = field(default_factory=FieldOptions)
    engine: Mapping[str, Any] = field(default_factory=dict)  # the keywords of an Engine

    @classmethod
    def of(
        cls,
        sources: Any,
        models: Sequence[str] | Mapping[str, Any],
        seed: int | None = None,
        detections: int | None = None,
        train: Sequence[Any] = (),
        fields: FieldOptions | None = None,
        engine: Mapping[str, Any] | None = None,
        changes: Sequence[str] = (),
    ) -> "Trial":
        """`sources` is one scenario, or any files and DataFrames that `read_events` reads."""
        sources, engine = as_list(sources), engine or {}
        scenario = _scenario_among(sources, changes, engine.get("track", False))
        if scenario:
            seed, engine = scenario.seed if seed is None else seed, {**engine, "track": scenario.sensors.anonymous}
        name = Path(sources[0]).name if is_path(sources[0]) else type(sources[0]).__name__
        return cls(
            name + (f" and {len(sources) - 1} more" if len(sources) > 1 else ""),
            scenario,
            () if scenario else tuple(Path(source) if is_path(source) else source for source in sources),
            models if isinstance(models, Mapping) else {spec: spec for spec in models},
            seed,
            detections,
            tuple(Path(source) if is_path(source) else source for source in train),
            replace(fields or FieldOptions(), silence=engine.get("silence", limits.CONTACT_SILENCE)),
            engine,
        )

    def roles(self) -> Roles:
        """One for all the trial's files, so that they spell names alike."""
        files = [*self.train, *self.files]
        if not files and (self.fields.label or self.fields.columns or self.fields.ignore):
            raise InputError("--label, --column and --ignore are for files, not for a scenario")
        return checked_roles(self.fields, files)

    def events(self, roles: Roles | None = None, reveal: bool = False) -> Iterator[Block]:
        if self.scenario:
            from ...simulator import simulate

            blocks = simulate(self.scenario, self.seed, self.detections, reveal=reveal)
        else:
            blocks = first_detections(read_events(self.files, roles or self.roles()), self.detections)
        return (piece for whole in blocks for piece in whole.pieces(MOST_ROWS))

    def new_engine(self, spec: Any, **settings: Any) -> Engine:
        """A model that is given as an object is copied, so that no trial sees what another has taught."""
        try:
            spec = copy.deepcopy(spec)
        except TypeError as error:
            raise InputError(f"this {type(spec).__name__} cannot be copied ({error}); give its class") from None
        model = make_model(spec, conditions=conditions_of(self.fields))
        return Engine(model, **{**self.engine, "announce": False, "health": False, **settings})


@dataclass
class Result:
    seed: int | None
    detections: int
    scores: dict[str, dict[str, Any]]
    traces: dict[str, Trace]
    changes: list[int]  # how many labels had come when each of the scenario's drifts began
    spells: list[Spell]
    nodes: int
    listeners: Sequence[Listener]


def run_trial(trial: Trial, listeners: Sequence[Listener] = ()) -> Result:
    """The listeners hear of the trial's own models, not of the references."""
    roles = trial.roles()
    entrants, progress = _entrants(trial, roles, listeners), Every(3)
    drift_times = trial.scenario.drift_times() if trial.scenario else []
    labels_before, latest, detections = np.zeros(len(drift_times), int), 0.0, 0
    first, *others = entrants
    health = HealthLog(getattr(first.engine.model, "conditions", CONDITIONS))
    anonymiser = Anonymiser() if trial.engine.get("track") else None
    for revealed in trial.events(roles, reveal=True):
        named = _concealed(revealed) if trial.scenario else revealed
        given = anonymiser.hide(named) if anonymiser else named
        for engine in (entrant.engine for entrant in entrants if named.detections and not detections):
            if engine.settings.frozen and isinstance(engine.model, Learner):
                check_features(trial.name, given, engine.model)
        bare = _without_readings(given)
        hidden = bool(anonymiser and anonymiser.has_contacts)
        health.add(first.process(given, named, hidden))
        for entrant in others:
            if entrant.name == ORACLE:
                entrant.process(revealed, named, hidden=False)
            else:
                entrant.process(bare if entrant.name in BASELINES else given, named, hidden)
        detections += named.detections
        if drift_times and len(named):
            labels_before += np.searchsorted(named.time[named.kind == LABEL] / 1000, drift_times)
            latest = named.time[-1] / 1000
        if progress():
            log.info("%s detections so far.", f"{detections:,}")

    if trial.files:
        warn_of_unmet(roles)
    if trial.files and anonymiser:
        anonymiser.check(trial.name)
    return Result(
        trial.seed,
        first.engine.detections,
        {entrant.name: entrant.finish() for entrant in entrants},
        {entrant.name: entrant.trace for entrant in entrants},
        [int(count) for count, at in zip(labels_before, drift_times, strict=True) if at <= latest],
        health.spells,
        len(health.nodes),
        listeners,
    )


def _entrants(trial: Trial, roles: Roles, listeners: Sequence[Listener]) -> list[Entrant]:
    announce = any(listener.needs_news for listener in listeners)
    engines = {name: trial.new_engine(spec, announce=announce) for name, spec in trial.models.items() if name != ORACLE}
    for name, engine in engines.items():
        model = engine.model
        if (
            engine.settings.frozen
            and isinstance(model, Learner)
            and model.saveable
            and not (model.labels or trial.train)
        ):
            raise InputError(f"with --frozen, {name} would never know anything; give --train, or --model FILE.npz")
    # The baselines always learn: frozen beside a saved model, they would be no floor at all.
    engines |= {name: trial.new_engine(name, frozen=False) for name in BASELINES if name not in engines}
    for engine in engines.values():
        introduce(roles, engine)
    for engine in engines.values():
        train(engine, trial.train, roles)
    models: dict[str, Any] = dict(engines)
    if trial.scenario:
        from .oracle import ScoredOracle

        models[ORACLE] = ScoredOracle(trial.scenario, trial.fields.silence, announce and ORACLE in trial.models)
    elif ORACLE in trial.models:
        raise InputError("the oracle needs a scenario, because only a scenario's true model is known")
    knows_truth = bool(trial.scenario)
    return [Entrant(name, one, knows_truth, listeners if name in trial.models else ()) for name, one in models.items()]


def check_features(source: str, block: Block, model: Learner) -> None:
    """A model that learns nothing more would answer with its classes' shares alone."""
    if model.features and not {*block.features} & {*model.features}:
        known = ", ".join(map(str, model.features[:12]))
        raise InputError(f"{source} has none of the features that were learned ({known}); map them with --column")


def _without_readings(block: Block) -> Block:
    """For the baselines, which need only what the tracker and the charts do."""
    if {*block.features} & {*FIX}:  # the tracker may use any reading
        return block
    kept = [j for j, name in enumerate(block.features) if name == "range"]
    return replace(block, features=("range",) * len(kept), values=block.values.take(kept, axis=1))


def _concealed(revealed: Block) -> Block:
    from ...simulator.simulation import conceal

    return conceal(revealed)


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def _scenario_among(sources: list[Any], changes: Sequence[str], track: bool) -> "Scenario | None":
    if not sources:
        raise InputError("expected a scenario, a file or a DataFrame, but the list of sources is empty")
    scenario = None
    # The simulator takes a while to import, and a name such as x.csv cannot be one of its own.
    if not all(is_path(source) and Path(source).suffix.lower() not in ("", ".toml") for source in sources):
        from ...simulator import Scenario, load_scenario
        from ..sources import scenario_among

        if all(map(is_path, sources)) and (name := scenario_among(list(map(str, sources)))):
            return load_scenario(name, [*changes, *["sensors.anonymous=true"] * track])
        scenario = sources[0] if len(sources) == 1 and isinstance(sources[0], Scenario) else None
    if changes:
        raise InputError("--set and --sweep change a scenario's keys, so they need a scenario's name or file")
    if scenario and track:
        return msgspec.structs.replace(scenario, sensors=msgspec.structs.replace(scenario.sensors, anonymous=True))
    return scenario
