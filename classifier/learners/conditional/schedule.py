"""When each fit is made. A survey starts at one pass and takes effect at a fixed later one, so no verdict waits for
its thread, and no result depends on the clock."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from ...kernels.alarms import record_alarm
from ..contract import NO_CLASS
from . import steps
from .curves import COLUMN, IS_READING, RATE, SHIFT, VALUE
from .drift import find_shift
from .memory import HELD, LOOKS, NUMBER, OUTDATED, PASSES, RECENT
from .mixture import COMPONENTS, DIMENSIONS
from .mixture_fitting import judge_all
from .naming import Evidence, name_clusters
from .steps import ADOPTION, ALARMED, CURVED, GIVEN, NAMED, RENAME, STORED, SURVEYED, WATCHED, Knowledge
from .survey import SETTLED, Survey, summarise_all, survey

_YOUNG = 8  # passes, up to which a survey is quick enough to wait for
_WATCHED, _SURVEYED, _CURVED = 12, 512, 4_096  # the most passes between; more if each has few looks
_MISFIT = 1.8  # the logarithm of a factor on the noise
_STRANGERS = 6  # that bring a survey forward


class Schedule:
    def __init__(self) -> None:
        self.coming: Future[Survey] | None = None

    def attend(self, state: Knowledge, at_once: bool = False) -> None:
        """Do what is due. `at_once` surveys everything now."""
        counts, stored, unusual, uncovered = state.counts, int(state.counts[STORED]), False, False
        if not stored:
            counts[RENAME] = 0
            return
        if self.coming and stored >= counts[ADOPTION] and not at_once:
            self._adopt(state, self.coming.result())
        if not self.coming and not at_once and stored >= counts[WATCHED] + _waits(state)[0]:
            at_once, uncovered = _starts_again(state), _is_uncovered(state)
            unusual = _follow_drift(state) | (not at_once and _has_strangers(state))
            unusual &= stored >= counts[SURVEYED] + _waits(state)[1] // 4
            counts[WATCHED] = stored
        if at_once or (not self.coming and (unusual or uncovered or stored >= counts[SURVEYED] + _waits(state)[1])):
            with_curves = at_once or uncovered or stored >= counts[CURVED] + _waits(state)[2]
            counts[SURVEYED], counts[CURVED] = stored, stored if with_curves else counts[CURVED]
            counts[ADOPTION] = stored + min(1 + stored // 32, 16)
            before = (
                copy.deepcopy(state.curves),
                copy.deepcopy(state.clusters),
                state.memory.copy(with_curves),
                with_curves,
            )
            if at_once or stored <= _YOUNG:
                self._adopt(state, survey(*before))
            else:
                worker = ThreadPoolExecutor(1)
                self.coming = worker.submit(survey, *before)
                worker.shutdown(wait=False)
        if counts[RENAME]:
            rename(state)
        due = min(counts[[WATCHED, SURVEYED]] + _waits(state)[:2])
        counts[steps.WAKE] = counts[ADOPTION] if self.coming else max(due, stored + 1)

    def _adopt(self, state: Knowledge, found: Survey) -> None:
        memory, held = state.memory, state.memory.sizes[HELD]
        state.counts[steps.REVISION] += state.counts[CURVED] == state.counts[SURVEYED]
        for own, new in zip([*state.curves, *state.clusters], [*found.curves, *found.clusters], strict=True):
            own[...] = new
        places = {number: slot for slot, number in enumerate(found.facts[NUMBER].tolist())}
        was = np.array([places.get(number, -1) for number in memory.facts[NUMBER, :held].tolist()])
        memory.summaries[:held] = found.summaries[was]
        memory.shifts[:held] = np.where(was[:, None] < 0, state.curves.scales[SHIFT], found.shifts[was])
        grown = memory.facts[LOOKS, :held] != found.facts[LOOKS, was]
        summarise_all(state.curves, memory, np.flatnonzero((was < 0) | grown))
        state.counts[steps.COVERED] = memory.sizes[PASSES]
        self.coming, state.counts[RENAME], state.counts[WATCHED] = None, steps.NEWS, state.counts[SURVEYED]


def _waits(state: Knowledge) -> tuple[int, int, int]:
    """Passes from one watch to the next, one survey, and one fit of the curves. They grow with what is known."""
    short, counts = max(16 / max(state.tuning[steps.USUAL_LOOKS], 1), 1), state.counts
    watched, surveyed, curved = counts[[WATCHED, SURVEYED, CURVED]] - state.memory.sizes[OUTDATED]
    watch, surveys = min(2 + watched / 12, _WATCHED) * short, min(0.4 * surveyed, _SURVEYED * min(short, 8))
    curves = min(0.8 * curved, _CURVED * short)
    return int(watch), max(int(surveys), 1), max(int(curves), 1)


def _is_uncovered(state: Knowledge) -> bool:
    """Whether the latest passes' conditions are beyond those that the curves were fitted to."""
    slots, columns = state.memory.latest(), 2 * state.curves.spans[:, COLUMN].astype(int)
    fitted = len(slots) - (state.counts[STORED] - state.counts[CURVED])
    if not len(columns) or not 2 < fitted < len(slots) - 1:
        return False
    conditions = np.nan_to_num(state.memory.summaries[slots[:, None], VALUE, columns])
    low, high, latest = conditions[:fitted].min(axis=0), conditions[:fitted].max(axis=0), conditions[-2:]
    is_time = state.counts[STORED] >= state.counts[CURVED] + _waits(state)[2] // 4
    return bool(is_time and (abs(latest - (low + high) / 2) > 0.6 * (high - low)).all(axis=0).any())


def _starts_again(state: Knowledge) -> bool:
    """If most of the latest passes defy the curves, the sensors have changed, and the past is dropped."""
    memory, slots = state.memory, state.memory.latest()
    spreads = memory.summaries[slots[-12:], VALUE, 1::2][:, state.curves.scales[IS_READING] > 0]
    unlike = 4 * (spreads > _MISFIT).sum(axis=1) > (~np.isnan(spreads)).sum(axis=1)
    if not (len(state.curves.spans) and len(slots) > 30 and unlike[-6:].sum() >= 4):
        return False
    memory.sizes[OUTDATED] = memory.sizes[PASSES] - len(unlike) + np.flatnonzero(unlike[:-1] & unlike[1:])[0]
    state.clusters.sizes[COMPONENTS] = state.curves.scales[RATE] = 0
    return True


def _has_strangers(state: Knowledge) -> bool:
    fresh = state.memory.latest(min(state.counts[STORED] - state.counts[SURVEYED], 48))
    return bool((judge_all(state.clusters, state.memory.summaries[fresh])[1] > 1).sum() >= _STRANGERS)


def _follow_drift(state: Knowledge) -> bool:
    """Returns whether the readings have moved. An alarm is sounded each time that one has, by three deviations."""
    (curves, clusters, _, _, memory, _, counts), slots = state[:7], state.memory.latest(128)
    if clusters.sizes[COMPONENTS] < 2 or len(memory.latest()) < SETTLED or state.tuning[steps.USUAL_LOOKS] < 2:
        return False
    source, shift = clusters.source[: clusters.sizes[DIMENSIONS]], curves.scales[SHIFT]
    shift += curves.scales[RATE] * (counts[STORED] - counts[WATCHED])
    if found := find_shift(clusters, memory.summaries[slots]):
        memory.summaries[slots[-found[0] :, None], VALUE, source] -= found[1]
        memory.shifts[slots[-found[0] :, None], source // 2] += found[1]
        shift[source // 2] += found[1]
    then = max(memory.sizes[PASSES] - RECENT, counts[ALARMED], SETTLED - 40)
    moved = (shift - memory.shifts[then % RECENT])[source // 2] ** 2 / clusters.variation.diagonal()[: len(source)]
    if memory.sizes[PASSES] >= then + 40 and moved.max() > 3**2:
        record_alarm(state.alarms, counts[GIVEN])
        counts[ALARMED] = memory.sizes[PASSES]
    return bool(found)


def rename(state: Knowledge) -> None:
    """After a correction, this fits to the same passes as the last time, so that the wrong label leaves no trace."""
    counts, memory = state.counts, state.memory
    counts[NAMED] = counts[GIVEN] if counts[RENAME] == steps.NEWS else counts[NAMED]
    counts[RENAME], state.tuning[steps.SURPRISE] = 0, 0
    number, _, _, _, label, order = memory.facts[:, : memory.sizes[HELD]]
    order = order * ((order <= counts[NAMED]) & (label != NO_CLASS))
    is_recent = np.arange(len(order)) < RECENT
    slots = np.flatnonzero((order > 0) | is_recent & (number <= counts[steps.COVERED]))
    if len(old := slots[number[slots] <= memory.sizes[OUTDATED]]):  # their labels stand in until there are new ones
        fresh = np.bincount(label[np.setdiff1d(slots, old)] + 1, minlength=state.names.shape[1] + 1)
        useless = (
            (order[old] == 0) | (fresh[label[old] + 1] > 0) | (judge_all(state.clusters, memory.summaries[old])[1] > 1)
        )
        slots = np.setdiff1d(slots, old[useless])
    slots = slots[np.lexsort((number[slots], order[slots]))]
    if not len(slots):
        return
    evidence = Evidence(memory.summaries[slots], np.where(order, label, NO_CLASS)[slots], is_recent[slots])
    lone = not len(state.curves.spans) or 2 * counts[steps.TAUGHT] > counts[GIVEN]
    trusted = name_clusters(state.classes, state.names, state.curves, state.clusters, evidence, not lone)
    labels, classes = (
        np.count_nonzero(evidence.labels >= 0),
        np.count_nonzero(state.names[state.classes.sizes[COMPONENTS]]),
    )
    counts[steps.NEXT_NAMING] = counts[NAMED] + 1 + (labels // 8 if labels < 200 else counts[NAMED] // 2)
    state.tuning[steps.RELIANCE] = reliance = trusted * (evidence.labels < 0).mean()
    state.tuning[steps.GAIN] = 0.03 if lone else min(10 / len(slots), 0.2)
    # Until there are many passes, a cluster may hide a class that has no label yet. Trees need many labels.
    young, untrusted = 3 / (labels + 2) / (1 + (len(slots) / 100) ** 2), classes / (labels / 2 + classes + 1)
    state.tuning[steps.DOUBT] = min(max(1 / (len(slots) + 2), young, lone * (1 - reliance) * untrusted), 0.99)
