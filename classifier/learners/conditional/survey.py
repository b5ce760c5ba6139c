"""The long fit, of all that needs no label: the curves, each pass's summary, and the clusters."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....broker.events import Floats, Ints
from ...kernels.compiled import bind
from .clustering import Points, search
from .curve_fitting import fit_curves
from .curves import FACTOR, GROUP, IS_READING, LOGGED, RATE, SHIFT, VALUE, Curves
from .drift import fit_path
from .memory import COUNT, HELD, LOOKS, Memory
from .mixture import COMPONENTS, DIMENSIONS, NUMBER, Mixture
from .mixture_fitting import Data, fit_mixture, judge_all, reading_means
from .steps import summarise_slot
from .summary import MOST_LOOKS, SUMS

SETTLED = 160  # passes, before which the clusters are too unsure to show drift
_FITTED_LOOKS, _FITTED_CELLS = 12_000, 1_000_000  # the most that the curves are fitted to


class Survey(NamedTuple):
    """With the memory's facts as it found them, and the summaries and shifts as it left them."""

    curves: Curves
    clusters: Mixture
    facts: Ints
    summaries: Floats
    shifts: Floats


def survey(curves: Curves, clusters: Mixture, memory: Memory, with_curves: bool) -> Survey:
    """They must be copies that nothing else uses."""
    slots, count = memory.latest(), clusters.sizes[COMPONENTS]
    near = judge_all(clusters, memory.summaries[slots])[0] + 1e-9 if count else np.ones((1, len(slots)))
    near /= near.sum(axis=0)
    if count > 1 and len(slots) >= SETTLED and memory.facts[LOOKS, slots].mean() >= 2:
        _retrace_drift(curves, clusters, memory, slots, near)
    if with_curves:
        curves = _new_curves(curves, memory, slots, near.argmax(axis=0))
        summarise_all(curves, memory, np.arange(memory.sizes[HELD]))
    summaries, numbers = memory.summaries[slots], clusters.components[NUMBER, : max(count, 1) + 1].copy()
    data = Data.of(summaries, reading_means(summaries, curves), curves)
    belonging: Floats = np.ones((1, len(slots)))
    if 0 < len(data.source) <= GROUP and len(slots) >= 12:
        belonging = search(Points.of(data, near), near).belonging
    fit_mixture(clusters, curves, data, belonging, slots >= 0)
    clusters.components[NUMBER, : len(belonging) + 1] = _numbered(belonging @ near.T, numbers)
    return Survey(curves, clusters, memory.facts, memory.summaries, memory.shifts)


def _retrace_drift(curves: Curves, clusters: Mixture, memory: Memory, slots: Ints, near: Floats) -> None:
    source = clusters.source[: clusters.sizes[DIMENSIONS]]
    cells, variation = (slots[:, None], source // 2), clusters.variation.diagonal()[: len(source)]
    path = fit_path(Data.of(memory.summaries[slots], source, curves), near, variation, memory.shifts[cells].T).T
    memory.summaries[slots[:, None], VALUE, source] += memory.shifts[cells] - path
    memory.shifts[cells] = path
    steps = np.diff(path[-8:], axis=0)
    curves.scales[SHIFT, source // 2], curves.scales[RATE, source // 2] = path[-1], np.median(steps, axis=0)


def _numbered(shared: Floats, before: Floats) -> Floats:
    """A cluster keeps its number while it keeps its passes. After theirs comes the highest yet given."""
    heirs, parents, highest = shared.argmax(axis=0), shared.argmax(axis=1), before.max()
    numbers = before[parents] * (heirs[parents] == np.arange(len(shared)))
    numbers[numbers == 0] = highest + 1 + np.arange((numbers == 0).sum())
    return np.append(numbers, max(highest, numbers.max()))


def _new_curves(old: Curves, memory: Memory, slots: Ints, clusters: Ints) -> Curves:
    """Fit them to an even sample of the passes, without their drift, and put the shifts in the new units."""
    counts, width = memory.facts[COUNT, slots], old.scales.shape[1]
    step = -(-counts.sum() // min(_FITTED_LOOKS, _FITTED_CELLS // max(width, 1)))
    some, clusters = slots[::-step], clusters[::-step]
    counts, logged = memory.facts[COUNT, some], old.scales[LOGGED] > 0
    units = np.divide(1, old.scales[FACTOR], out=np.zeros(width), where=old.scales[FACTOR] > 0)
    looks, drift = memory.looks[some, : counts.max()], (memory.shifts[some] * units)[:, None]
    looks = looks * np.exp(-np.clip(drift * logged, -50, 50)) - drift * ~logged
    looks[np.arange(counts.max()) >= counts[:, None]] = np.nan
    new, nodes = Curves.blank((old.scales[IS_READING] == 0).tolist()), memory.nodes[some, : counts.max()]
    fit_curves(
        new, np.ascontiguousarray(looks.transpose(2, 0, 1)), nodes, clusters, counts == memory.facts[LOOKS, some]
    )
    ratio = units * new.scales[FACTOR] * (new.scales[LOGGED] == logged)
    new.scales[[SHIFT, RATE]] = old.scales[[SHIFT, RATE]] * ratio
    memory.shifts[:] *= ratio
    return new


def _summarise_all(curves: Curves, memory: Memory, slots: Ints, looks: Floats, sums: Floats) -> None:
    for slot in slots:
        for j in range(curves.scales.shape[1]):
            curves.scales[SHIFT, j] = memory.shifts[slot, j]
        summarise_slot(curves, memory, slot, looks, sums)


@cache
def summarising() -> Any:
    example = Curves.blank([]), Memory.blank(0, 0), np.zeros(0, np.int64), np.zeros((0, 0, 0)), np.zeros(0)
    return bind(_summarise_all, *example, name="conditional's summaries", nogil=True)


def summarise_all(curves: Curves, memory: Memory, slots: Ints) -> None:
    width, own = curves.scales.shape[1], curves._replace(scales=curves.scales.copy())
    summarising()(own, memory, slots, np.zeros((MOST_LOOKS, 4, width)), np.zeros(SUMS * width))
