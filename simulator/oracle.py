"""The best that any classifier can do on a scenario."""

from collections import OrderedDict

import numpy as np

from .. import limits
from ..broker.events import CONDITIONS, DETECTION, READINGS, Block, Floats, Mask
from . import sensors
from .changes import Changes
from .faults import LEAST_SPIKE, Faults
from .scenario import Scenario
from .traffic import SPEED_SPREAD

_ARTICLE_PRECISION = 1e-3  # readings are rounded to four digits


class Oracle:
    """The Bayes classifier that knows the scenario and the sensor model, and sees only published fields.

    It never sees a vessel's own variation, which it integrates out: in logarithms, a pass's weighted mean
    reading is Gaussian around its class's nominal values. It skips stuck nodes and spikes.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.labels = list(scenario.classes)
        self._scenario, self._changes, self._faults = scenario, Changes(scenario), Faults(scenario)
        vessels = scenario.classes.values()
        self._nominal = np.log([vessel.nominal() for vessel in vessels])
        self._variation = np.array([vessel.variation for vessel in vessels])
        self._log_speed = np.log([vessel.speed for vessel in vessels])
        self._appears = np.array([vessel.appears for vessel in vessels])
        scripted = {crossing.vessel_class for crossing in scenario.passes}
        self._share = np.array([c.share or 1e-3 * (name in scripted) for name, c in scenario.classes.items()])
        self._nodes = {name: number for number, name in enumerate(scenario.array.names())}
        self._sums: OrderedDict[str, Floats] = OrderedDict()

    def judge(self, block: Block) -> tuple[Floats, Floats]:
        """For each detection, each class's probability: from it alone, and from its pass so far."""
        block = block.take(np.flatnonzero(block.kind == DETECTION))
        conditions = sensors.Conditions(block.elapsed, *map(block.column, CONDITIONS))
        logs = np.log([block.column(reading) for reading in READINGS])
        node = np.array([self._nodes[name] for name in block.node], np.int64)
        logs[:, self._faults.afflicted("stuck", node, block.elapsed)] = np.nan
        spiking = self._faults.afflicted("spiking", node, block.elapsed)

        article = self._scenario.sensors.model == "article"
        alone = self._article_evidence(logs) if article else self._weighted_readings(logs, conditions, spiking)
        prior = self._log_prior(conditions)
        both = (e if article else self._log_likelihood(e) for e in (alone, self._add_up(block, alone)))
        first, second = (_softmax(prior + log_likelihood) for log_likelihood in both)
        return first, second

    def _log_prior(self, conditions: sensors.Conditions) -> Floats:
        possible = np.where(conditions.elapsed[:, None] >= self._appears, self._share, 0)
        by_speed = (np.log(conditions.speed)[:, None] - self._log_speed) / SPEED_SPREAD
        return np.asarray(np.log(np.maximum(possible, 1e-300)) - by_speed**2 / 2)

    def _weighted_readings(self, logs: Floats, conditions: sensors.Conditions, spiking: Mask) -> Floats:
        """Per look: each reading's precision, then its gain-free logarithm times that precision."""
        sensed = sensors.response(conditions, self._changes, self._scenario.sensors.noise)
        logs = logs - sensed.log_gain
        spike = spiking & (logs > self._nominal.mean(axis=0)[:, None] + np.log(LEAST_SPIKE) * 0.6)
        weight = np.where(np.isnan(logs) | spike, 0, sensed.spread.astype(float) ** -2)
        return np.concatenate([weight, weight * np.nan_to_num(logs)]).T

    def _log_likelihood(self, sums: Floats) -> Floats:
        """The covariance is diagonal plus one shared factor, so Sherman and Morrison's formula inverts it."""
        weight, weighted = np.split(sums, 2, axis=1)
        mean = weighted / np.maximum(weight, 1e-300)
        by_size, own = sensors.VARIATION[:, 0], sensors.VARIATION[:, 1:].diagonal()
        result = np.empty((len(sums), len(self.labels)))
        for c, variation in enumerate(self._variation):
            widened = 1 + weight * (variation * own) ** 2
            precision, gap, shared = weight / widened, mean - self._nominal[c], variation * by_size
            along, size = (precision * gap * shared).sum(axis=1), 1 + (precision * shared**2).sum(axis=1)
            distance = (precision * gap**2).sum(axis=1) - along**2 / size
            result[:, c] = -(distance + np.log(widened.prod(axis=1) * size)) / 2
        return result

    def _article_evidence(self, logs: Floats) -> Floats:
        """Per look, each class's log-likelihood: how near each reading is to nominal times a factor."""
        result = np.empty((logs.shape[1], len(self.labels)))
        for c, variation in enumerate(self._variation):
            gaps = (logs - self._nominal[c][:, None])[..., None] - np.log(sensors.ARTICLE_FACTORS)
            width = max(1.5 * variation, _ARTICLE_PRECISION)
            density = (sensors.ARTICLE_ODDS * np.exp(-((gaps / width) ** 2) / 2) / width).sum(axis=2)
            result[:, c] = np.nansum(np.log(density + 1e-12), axis=0)
        return result

    def _add_up(self, block: Block, evidence: Floats) -> Floats:
        """Running totals within each contact."""
        totals = np.empty_like(evidence)
        for row, contact in enumerate(block.contact.tolist()):
            totals[row] = self._sums[contact] = self._sums.get(contact, 0) + evidence[row]
        while len(self._sums) > limits.OPEN_CONTACTS:
            self._sums.popitem(last=False)
        return totals


def _softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
