"""A scenario's stream: SimPy runs for a stretch of time, then numpy computes all its readings at once."""

import math
from collections.abc import Iterator

import numpy as np
import simpy

from ..broker.events import CONDITIONS, LABEL, READINGS, Block, Floats, Note, first_detections
from ..errors import InputError
from . import sensors
from .changes import Changes
from .faults import Faults
from .looks import Looks, looks_between
from .scenario import Scenario
from .sea import Weather
from .traffic import Pass, Traffic

_LOOKS_PER_STRETCH = 12_000
_MOST_PASSES_BY_NODES = 200_000
_MOST_EMPTY_STRETCHES = 200


def simulate(
    scenario: Scenario, seed: int | None = None, detections: int | None = None, stream: str | None = None
) -> Iterator[Block]:
    """The scenario's events in order of time. A seed always gives the same ones.

    With `detections` the stream ends at that many, and runs past the scenario's duration if it must.
    """
    until = scenario.duration if detections is None else math.inf
    simulation = _Simulation(scenario, scenario.seed if seed is None else seed, until, stream)
    return first_detections(simulation.blocks(), detections)


class _Simulation:
    def __init__(self, scenario: Scenario, seed: int, until: float, stream: str | None) -> None:
        # A generator each, so that changing the weather or a fault leaves the traffic as it was.
        traffic, weather, self._vessel_rng, self._sensor_rng, self._fault_rng = (
            np.random.Generator(np.random.SFC64(child)) for child in np.random.SeedSequence(seed).spawn(5)
        )
        self._scenario, self._stream, self._endless = scenario, stream, until == math.inf
        self._env = simpy.Environment()
        self._changes, self._faults = Changes(scenario), Faults(scenario)
        self._traffic = Traffic(self._env, scenario, until, traffic)
        self._weather = Weather(self._env, self._changes, scenario.sea.variability, weather)
        self._class_names = np.array(list(scenario.classes), object)
        self._node_names = np.array(scenario.array.names(), object)
        self._nominal = np.log([vessel.nominal() for vessel in scenario.classes.values()])
        self._variation = np.array([vessel.variation for vessel in scenario.classes.values()])
        self._passes: Floats = np.zeros((0, len(Pass._fields)))  # those under way
        self._truths: Floats = np.zeros((0, len(READINGS)))  # the logarithms of their true values
        self._seq = 0

    def blocks(self) -> Iterator[Block]:
        contacts = _LOOKS_PER_STRETCH / max(self._scenario.looks_per_contact(), 2)
        stretch = min(contacts, _MOST_PASSES_BY_NODES / len(self._node_names)) * self._scenario.traffic.every
        empty = 0
        while self._traffic.busy or len(self._passes):
            begin = self._env.now
            self._env.run(until=begin + min(stretch, 1e6))
            block = self._block(begin, self._env.now)
            if begin == 0:
                block.notes.insert(0, self._layout())
            empty = 0 if block.detections else empty + 1
            if self._endless and empty > _MOST_EMPTY_STRETCHES:
                raise InputError("the scenario has stopped giving detections: are all its nodes dead?")
            yield block

    def _block(self, begin: float, end: float) -> Block:
        arrived = self._admit_arrivals()
        looks = looks_between(self._scenario.array, self._passes, begin, end)
        if self._scenario.faults:
            alive = ~self._faults.afflicted("dead", looks.node, looks.elapsed)
            looks = Looks(*(column[alive] for column in looks))  # type: ignore[arg-type]
        block = self._merge_with_labels(looks, self._measure(looks))
        rows = np.searchsorted(block.elapsed, [crossing.start for crossing in arrived]).tolist()
        block.notes = [Note(row, "truth", self._truth(one)) for row, one in zip(rows, arrived, strict=True)]
        under_way = self._passes[:, Pass._fields.index("end")] > end
        self._passes, self._truths = self._passes[under_way], self._truths[under_way]
        return block

    def _admit_arrivals(self) -> list[Pass]:
        arrived, self._traffic.arrived = self._traffic.arrived, []
        classes = [crossing.vessel_class for crossing in arrived]
        quirks = self._vessel_rng.standard_normal((len(arrived), sensors.VARIATION.shape[1]))
        own = np.einsum("vf,rf->vr", quirks, sensors.VARIATION) * self._variation[classes, None]
        self._truths = np.concatenate([self._truths, self._nominal[classes] + own])
        self._passes = np.concatenate([self._passes, np.reshape(arrived, (-1, len(Pass._fields)))])
        return arrived

    def _measure(self, looks: Looks) -> Floats:
        """A row per reading and condition. The readings follow from the conditions as they are published."""
        sea_state, turbidity = self._weather.since_last_asked(looks.elapsed)
        speed = self._passes[:, Pass._fields.index("speed")].round(2)[looks.vessel]
        conditions = sensors.Conditions(
            looks.elapsed, looks.range.round(1), speed, sea_state.round(1), turbidity.round(2)
        )
        truth = self._truths.T.astype(np.float32).take(looks.vessel, axis=1)
        if self._scenario.sensors.model == "article":
            readings = sensors.read_as_in_article(truth, self._sensor_rng)
        else:
            sensed = sensors.response(conditions, self._changes, self._scenario.sensors.noise)
            readings = sensors.read(truth, sensed, self._sensor_rng)
        self._faults.corrupt(readings, looks.node, looks.elapsed, self._fault_rng)
        return np.concatenate([sensors.four_digits(readings), conditions[1:]])

    def _merge_with_labels(self, looks: Looks, values: Floats) -> Block:
        labels, self._traffic.labels = self._traffic.labels, []
        times, numbers, classes = np.reshape(labels, (-1, 3)).T
        label_rows = np.searchsorted(looks.elapsed, times, "right") + np.arange(len(labels))
        block = Block.blank(len(looks.elapsed) + len(labels), READINGS + CONDITIONS, self._stream)
        block.seq = np.arange(self._seq, self._seq + len(block))
        self._seq += len(block)

        block.kind[label_rows] = LABEL
        block.elapsed[label_rows] = times
        block.contact[label_rows] = [_contact(number) for number in numbers.tolist()]
        block.label[label_rows] = self._class_names[classes.astype(np.int64)]
        rows = np.flatnonzero(block.kind != LABEL)
        block.elapsed[rows] = looks.elapsed
        block.contact[rows] = np.array([_contact(n) for n in self._passes[:, 0].tolist()], object)[looks.vessel]
        block.node[rows] = self._node_names[looks.node]
        block.values[rows] = values.T
        block.elapsed = block.elapsed.round(3)
        return block

    def _layout(self) -> Note:
        array = self._scenario.array
        body = {
            "nodes": len(self._node_names),
            "range": float(array.range),
            "interval": float(array.interval),
        }
        for name, (x, y) in zip(array.names(), array.places().tolist(), strict=True):
            body |= {f"x/{name}": x, f"y/{name}": y}
        return Note(0, "layout", body)

    def _truth(self, crossing: Pass) -> dict[str, object]:
        number, vessel_class, start, end, x, y, east, north, speed = crossing
        return {
            "elapsed": start,
            "until": end,
            "contact": _contact(number),
            "class": self._class_names[vessel_class],
            "x": x,
            "y": y,
            "vx": east * speed,
            "vy": north * speed,
        }


def _contact(number: float) -> str:
    return f"c{int(number)}"
