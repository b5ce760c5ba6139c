"""What each class is expected to show, whichever learner is in use.

A reading depends more on range and speed than on class, so class means would mislead. Instead a sample of labelled
looks is kept, a regression finds how the conditions move each reading, and the sample is moved to the conditions of
the look in question. Until there is a sample, the classifier's plain statistics stand in.
"""

import math
import time
from collections import OrderedDict, deque
from typing import Any, NamedTuple

import numpy as np

from ... import limits
from ...broker.events import CONDITIONS, READINGS, Floats, Ints
from ...broker.messages import Model, parse
from .paths import branch

Look = dict[str, float]

_MOST_CLASSES, _MOST_READINGS = 10, 12
_PER_CLASS, _PER_CONTACT, _FEWEST = 300, 6, 3
_QUANTILES, _DEVIATIONS = (0.1, 0.5, 0.9), (-1.28, 0.0, 1.28)
_POWER_LAWS = [CONDITIONS.index("range"), CONDITIONS.index("speed")]
_RIDGE = 0.1
_REFIT_SECONDS = 2.0


class Trend(NamedTuple):
    """One reading's dependence on the conditions, and each class's quantiles under the `usual` ones."""

    logarithmic: bool
    usual: Floats
    slopes: Floats
    bands: dict[str, Floats]

    def shift(self, conditions: Floats) -> Floats:
        return np.asarray(np.nan_to_num(conditions - self.usual) @ self.slopes)

    def move(self, values: Floats, shift: Floats) -> list[float]:
        moved = values * np.exp(np.clip(shift, -50, 50)) if self.logarithmic else values + shift
        return [float(f"{value:.4g}") for value in moved.tolist() if math.isfinite(value)]


class Expectations:
    def __init__(self) -> None:
        self.learned: dict[str, int] = {}  # detections of each class, by the classifier's count
        self._plain: dict[str, dict[str, list[float]]] = {}  # bands by class and feature
        self._sample: OrderedDict[str, deque[Look]] = OrderedDict()
        self._trends: dict[str, Trend | None] = {}
        self._fitted_at, self._stale = -math.inf, False

    def read_model(self, payload: bytes) -> None:
        if not parse(payload, Model):
            return
        counts, means, deviations = (branch(payload, name, depth=2) for name in ("count", "mean", "sd"))
        self.learned, self._plain = {}, {}
        for (label, feature), seen in counts.items():
            if label in self.learned or len(self.learned) < limits.CLASSES:
                self.learned[label] = max(self.learned.get(label, 0), int(seen))
                mean, deviation = means.get((label, feature), 0.0), deviations.get((label, feature), 0.0)
                self._plain.setdefault(label, {})[feature] = [mean + n * deviation for n in _DEVIATIONS]

    def add(self, label: str, looks: list[Look]) -> None:
        """A few looks from all along the pass, so that the sample holds many vessels."""
        self._sample.setdefault(label, deque(maxlen=_PER_CLASS)).extend(looks[:: len(looks) // _PER_CONTACT or 1])
        self._sample.move_to_end(label)
        if len(self._sample) > _MOST_CLASSES:
            self._sample.popitem(last=False)
        self._stale = True

    def compare(self, looks: list[Look]) -> dict[str, Any]:
        """The latest look's readings, with the earlier ones and each class's band as if under its conditions."""
        if (self._stale and time.monotonic() - self._fitted_at > _REFIT_SECONDS) or len(self._trends) > _MOST_READINGS:
            self._trends, self._fitted_at, self._stale = {}, time.monotonic(), False
        latest, conditions = looks[-1] if looks else {}, _conditions(looks)
        # Bands of two kinds side by side could not be compared.
        sampled = 2 * len(self._sample) >= max(min(len(self._plain), _MOST_CLASSES), 1)
        readings = []
        for name in _reading_names(looks):
            if sampled and name not in self._trends:
                self._trends[name] = self._fit(name)
            values = _column(looks, name)
            reading: dict[str, Any] = {"name": name, "value": latest.get(name)}
            if sampled and (trend := self._trends[name]):
                shifts = trend.shift(conditions)
                reading["looks"] = trend.move(values, shifts[-1] - shifts)
                reading["bands"] = [[label, *trend.move(band, shifts[-1])] for label, band in trend.bands.items()]
            else:
                reading["looks"] = values[~np.isnan(values)].tolist()
                plain = [[label, *bands[name]] for label, bands in self._plain.items() if name in bands]
                reading["bands"] = [] if sampled else plain[:_MOST_CLASSES]
            readings.append(reading)
        given = {name: latest[name] for name in CONDITIONS if name in latest}
        return {"readings": readings, "conditions": given, "basis": "sample" if sampled else "model"}

    def _fit(self, name: str) -> Trend | None:
        groups = {label: [look for look in looks if name in look] for label, looks in self._sample.items()}
        groups = {label: looks for label, looks in groups.items() if len(looks) >= _FEWEST}
        if not groups:
            return None
        looks = [look for group in groups.values() for look in group]
        group_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()])
        values, conditions = _column(looks, name), _conditions(looks)
        usual = np.nansum(conditions, axis=0) / np.maximum(np.isfinite(conditions).sum(axis=0), 1)
        logarithmic = bool((values > 0).all())
        x, y = np.nan_to_num(conditions - usual), np.log(values) if logarithmic else values
        slopes = _slopes(x, y, group_of)
        bands = {label: np.quantile((y - x @ slopes)[group_of == n], _QUANTILES) for n, label in enumerate(groups)}
        if logarithmic:
            bands = {label: np.exp(np.clip(band, -200, 200)) for label, band in bands.items()}
        return Trend(logarithmic, usual, slopes, bands)


def _slopes(x: Floats, y: Floats, group_of: Ints) -> Floats:
    """Least squares with a level for each group, and then again without the worst tenth, which may be spikes."""
    width = x.shape[1]
    design = np.column_stack([x, np.eye(group_of.max() + 1)[group_of]])
    penalty = np.diag(np.where(np.arange(design.shape[1]) < width, _RIDGE, 0))
    kept = np.ones(len(y), bool)
    for _ in range(2):
        fit = np.linalg.lstsq(design[kept].T @ design[kept] + penalty, design[kept].T @ y[kept])[0]
        errors = np.abs(y - design @ fit)
        kept = errors <= np.quantile(errors, 0.9)
    return np.asarray(fit[:width])


def _column(looks: list[Look], name: str) -> Floats:
    return np.array([look.get(name, math.nan) for look in looks])


def _conditions(looks: list[Look]) -> Floats:
    table = np.column_stack([_column(looks, name) for name in CONDITIONS])
    table[:, _POWER_LAWS] = np.log(np.maximum(table[:, _POWER_LAWS], 1e-3))
    return table


def _reading_names(looks: list[Look]) -> list[str]:
    seen = dict.fromkeys(name for look in looks for name in look if name not in CONDITIONS)
    return list(dict.fromkeys([*(name for name in READINGS if name in seen), *seen]))[:_MOST_READINGS]
