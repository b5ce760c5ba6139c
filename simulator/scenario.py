"""What a scenario may say. Lengths are metres, speeds metres per second, and times simulated seconds."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, field

from .. import limits
from ..broker.events import READINGS, UNKNOWN, Floats

Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Metres = Annotated[float, Meta(ge=-1e6, le=1e6)]
Nominal = Annotated[float, Meta(ge=1e-6, le=1e9)]
Factor = Annotated[float, Meta(ge=1e-3, le=1e3)]
Speed = Annotated[float, Meta(ge=0.5, le=50)]
SeaState = Annotated[float, Meta(ge=0, le=9)]
Turbidity = Annotated[float, Meta(ge=0, le=50)]
Current = Annotated[float, Meta(ge=0, le=5)]
Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Reading = Literal["length", "beam", "draft", "pressure", "vortex", "magnetic", "refraction"]

_MOST_LOOKS = 20_000  # at one contact, by all nodes together
_MOST_AT_ONCE = 2_000  # contacts


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Array(Section, frozen=True, kw_only=True):
    """A grid of `nodes`, or a node at each of `positions`."""

    nodes: Annotated[int, Meta(ge=1, le=limits.NODES)] = 8
    spacing: Annotated[float, Meta(ge=1, le=1e4)] = 400
    positions: Annotated[list[tuple[Metres, Metres]], Meta(max_length=limits.NODES)] = []
    range: Annotated[float, Meta(ge=50, le=1e4)] = 500
    interval: Annotated[float, Meta(ge=0.1, le=3600)] = 25  # between one node's looks

    def places(self) -> Floats:
        if self.positions:
            return np.array(self.positions, float)
        row, column = np.divmod(np.arange(self.nodes), math.ceil(math.sqrt(2 * self.nodes)))
        grid = np.column_stack([column, row]) * float(self.spacing)
        return np.asarray(grid - grid.max(axis=0) / 2)

    def names(self) -> list[str]:
        return [f"n{number + 1}" for number in range(len(self.positions) or self.nodes)]

    def circle(self) -> tuple[Floats, float]:
        """The centre and radius of a circle that holds all the water in range of a node."""
        places = self.places()
        centre = (places.min(axis=0) + places.max(axis=0)) / 2
        return centre, float(np.hypot(*(places - centre).T).max() + self.range)


class Traffic(Section, frozen=True, kw_only=True):
    every: Annotated[float, Meta(ge=0.1, le=86_400)] = 60  # the mean time between arrivals


class Sea(Section, frozen=True, kw_only=True):
    state: SeaState = 3
    turbidity: Turbidity = 3
    current: Current = 0.5  # at the peak of the tide
    variability: Annotated[float, Meta(ge=0, le=5)] = 1


class Sensors(Section, frozen=True, kw_only=True):
    model: Literal["physical", "article"] = "physical"
    noise: Annotated[float, Meta(ge=0.01, le=10)] = 1


class Labels(Section, frozen=True, kw_only=True):
    delay: Annotated[float, Meta(ge=0, le=1e6)] = 120  # the mean, from the end of the pass
    missing: Share = 0.1
    wrong: Share = 0


class VesselClass(Section, frozen=True, kw_only=True):
    length: Nominal
    beam: Nominal
    draft: Nominal
    pressure: Nominal
    vortex: Nominal
    magnetic: Nominal
    refraction: Nominal
    speed: Speed = 5
    variation: Annotated[float, Meta(ge=0, le=1)] = 0.06  # between vessels, as a share of each reading
    share: Annotated[float, Meta(ge=0, le=1e6)] = 1
    appears: Seconds = 0

    def nominal(self) -> list[float]:
        return [getattr(self, reading) for reading in READINGS]


class ScriptedPass(Section, frozen=True, kw_only=True):
    at: Seconds
    vessel_class: Name = field(name="class")
    speed: Speed | None = None
    heading: Annotated[float, Meta(ge=0, le=360)] = 90  # degrees clockwise from north
    offset: Metres = 0  # of the track, to starboard of the array's centre


class Change(Section, frozen=True, kw_only=True):
    """From `at`, move steadily to new values, arriving `over` seconds later."""

    at: Seconds
    over: Seconds = 0
    state: SeaState | None = None
    turbidity: Turbidity | None = None
    current: Current | None = None
    gain: dict[Reading, Factor] = {}


class Fault(Section, frozen=True, kw_only=True):
    node: Name
    kind: Literal["dead", "stuck", "spiking"]
    at: Seconds = 0
    until: Seconds = 1e9

    def __post_init__(self) -> None:
        if self.until <= self.at:
            raise ValueError("expected `until` to be later than `at`")


class Scenario(Section, frozen=True, kw_only=True):
    format: Literal[1] = 1
    purpose: str = ""
    seed: Annotated[int, Meta(ge=0)] = 0
    duration: Annotated[float, Meta(gt=0, le=1e9)] = 120_000  # no contact arrives later
    pace: Annotated[float, Meta(gt=0, le=1e9)] = 90  # simulated seconds per second, unless --speed is given
    array: Array = field(default_factory=Array)
    traffic: Traffic = field(default_factory=Traffic)
    sea: Sea = field(default_factory=Sea)
    sensors: Sensors = field(default_factory=Sensors)
    labels: Labels = field(default_factory=Labels)
    classes: Annotated[dict[Name, VesselClass], Meta(min_length=1, max_length=limits.CLASSES)]
    passes: list[ScriptedPass] = field(name="pass", default=[])
    changes: list[Change] = field(name="change", default=[])
    faults: list[Fault] = field(name="fault", default=[])

    def __post_init__(self) -> None:
        if any(name.lower() == UNKNOWN for name in self.classes):
            raise ValueError(f"classes: expected any name but {UNKNOWN!r}, which is a verdict")
        if not self.passes and not any(c.share for c in self.classes.values()):
            raise ValueError("classes: expected a `share` above 0, or a [[pass]]")
        for n, scripted in enumerate(self.passes):
            if scripted.vessel_class not in self.classes:
                raise ValueError(f"pass[{n}].class: expected one of {', '.join(self.classes)}")
            if scripted.at >= self.duration:
                raise ValueError(f"pass[{n}].at: expected a time before `duration`, {self.duration:g}")
        nodes = self.array.names()
        for n, fault in enumerate(self.faults):
            if fault.node not in nodes:
                raise ValueError(f"fault[{n}].node: expected a node from {nodes[0]} to {nodes[-1]}")
        if self.looks_per_contact() > _MOST_LOOKS:
            raise ValueError(f"array.interval: expected a longer one; a pass may have {_MOST_LOOKS:,} looks")
        if self.crossing_time() / self.traffic.every > _MOST_AT_ONCE:
            raise ValueError(f"traffic.every: expected a longer time; {_MOST_AT_ONCE:,} contacts may pass at once")

    def crossing_time(self) -> float:
        return 2 * self.array.circle()[1] / min(c.speed for c in self.classes.values())

    def looks_per_contact(self) -> float:
        """Roughly: the time under way, times the nodes in range of an average point."""
        in_range = len(self.array.names()) * (self.array.range / self.array.circle()[1]) ** 2
        return self.crossing_time() / self.array.interval * in_range

    def drift_times(self) -> list[float]:
        """When the meaning of the readings starts to change, or a class first appears."""
        times = [change.at for change in self.changes if change.gain]
        return sorted({*times, *(c.appears for c in self.classes.values() if c.appears)})
