"""Finding clusters by expectation-maximisation, in a model that is rough enough for a round to take 0.2 ms.

Passes are points with Student's tails about their clusters' means. They share one covariance, which each scales by
how noisy it is. Arrays are by dimension or component, then pass.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Mask
from .mixture import MOST_CLUSTERS
from .mixture_fitting import MISSING, Data
from .statistics import TINY, quantiles

_FREEDOM = 20.0
_FEWEST = 5.0  # passes in a cluster
_FIRST_SHARE, _RIDGE = 0.1, 10.0  # of the variance that lies within clusters, and passes that say that no slope is left
_MOST_CHANGES = 6  # in one search


class Points(NamedTuple):
    values: Floats
    responses: Floats
    scale: Floats  # of each one's covariance
    prior: Floats  # a guess at each dimension's variance

    @classmethod
    def of(cls, data: Data, belonging: Floats) -> "Points":
        """A value that is missing, or very noisy, leans on its cluster's mean."""
        low, middle, high = np.nan_to_num(quantiles(np.where(data.noise < MISSING, data.values, np.nan)))[..., None]
        usual = quantiles(np.where(data.noise < MISSING, data.noise, np.nan), (0.5,)).T
        width = np.where(high > low, high - low, 1.0)
        prior = _FIRST_SHARE * (width / 3) ** 2
        values, ratio = np.clip(data.values - middle, -6 * width, 6 * width), (prior + data.noise) / (prior + usual)
        kept = np.minimum(np.sqrt(4 / ratio), 1)
        means = ((kept * values) @ belonging.T / (kept @ belonging.T + 1e-9)) @ belonging
        scale = np.minimum(ratio, 4).mean(axis=0)
        responses = data.responses - data.responses.mean(axis=1, keepdims=True)
        return cls(means + kept * (values - means), responses, scale, prior[:, 0])


class Clustering(NamedTuple):
    belonging: Floats
    chances: Floats  # the same, before any label is heard
    merit: float  # the log likelihood, less the Bayesian information criterion's price
    points: Floats  # these two are whitened
    means: Floats
    nearest: Floats  # each point's least squared distance


def settle(
    points: Points, belonging: Floats, rounds: int, weights: Floats | float = 1.0, told: Floats | float = 1.0
) -> Clustering:
    """`told` is the likelihood of each pass's label under each component."""
    values, responses, scale, prior = points
    (size, count), tamed, before = (
        values.shape,
        belonging / (1 + (values**2 / prior[:, None]).mean(axis=0) / 400),
        -np.inf,
    )
    for _ in range(rounds):
        each = tamed * (weights / scale)
        total, sizes = each.sum(axis=0), each.sum(axis=1) + 1e-9
        sums, left = each @ values.T, values
        if len(responses):
            cross, weighted = each @ responses.T, responses * total
            gram = weighted @ responses.T - cross.T @ (cross / sizes[:, None]) + _RIDGE * np.eye(len(responses))
            slopes = np.linalg.solve(gram, weighted @ values.T - cross.T @ (sums / sizes[:, None]))
            sums, left = sums - cross @ slopes, values - slopes.T @ responses
        means, shares = sums / sizes[:, None], (belonging * weights).sum(axis=1) + 0.5
        scatter = (left * total) @ left.T - means.T @ sums + np.diag((size + 2) * prior)
        lower = np.linalg.cholesky(scatter / (max(shares.sum() - 1.5 * len(shares), 0) + size + 2))
        whitening = np.linalg.inv(lower)
        left, means = whitening @ left, means @ whitening.T
        spread = ((means**2).sum(axis=1)[:, None] - 2 * means @ left + (left**2).sum(axis=0)) / (_FREEDOM * scale) + 1
        nearest = spread.min(axis=0)
        chances = np.exp(np.log(spread / nearest) * (-(_FREEDOM + size) / 2)) * (shares / shares.sum())[:, None]
        likelihood = (belonging := chances * told).sum(axis=0) + TINY
        belonging /= likelihood
        tamed = belonging * ((_FREEDOM + size) / _FREEDOM) / spread
        each_pass = np.log(likelihood) - np.log(nearest) * (_FREEDOM + size) / 2 - np.log(lower.diagonal()).sum()
        merit = float((each_pass * weights).sum())
        if abs(merit - before) < 0.1:
            break
        before = merit
    merit -= len(means) * (size + 1) * np.log(count) / 2
    return Clustering(belonging, chances / chances.sum(axis=0), merit, left, means, (nearest - 1) * _FREEDOM)


def search(points: Points, belonging: Floats) -> Clustering:
    """Join and split clusters for as long as that describes the passes better."""
    sizes = belonging.sum(axis=1)
    best = settle(points, belonging[(sizes >= _FEWEST / 2) | (sizes == sizes.max())], 10)
    for _ in range(_MOST_CHANGES):
        for tried in _changes(best):
            trial = settle(points, tried, 6)
            if trial.merit > best.merit - 3 * len(trial.points):
                trial = settle(points, trial.belonging, 20)
            if trial.merit > best.merit and (
                trial.belonging.sum(axis=1).min() >= _FEWEST or len(tried) < len(best.means)
            ):
                best = trial
                break
        else:
            break
    return best


def distances(means: Floats) -> Floats:
    """Between each two, and infinite from one to itself."""
    return np.asarray(np.linalg.norm(means[:, None] - means, axis=2) + np.diag(np.full(len(means), np.inf)))


def _changes(now: Clustering) -> Iterator[Floats]:
    belonging, (size, count), sizes = now.belonging, now.points.shape, now.belonging.sum(axis=1)
    if len(sizes) > 1:
        apart = distances(now.means) ** 2 * np.outer(sizes, sizes) / (sizes[:, None] + sizes)
        one, other = np.unravel_index(np.nan_to_num(apart, nan=np.inf).argmin(), apart.shape)
        yield np.vstack([np.delete(belonging, [one, other], axis=0), belonging[one] + belonging[other]])
    if len(sizes) >= min(MOST_CLUSTERS, count / (2 * _FEWEST)):
        return
    far = np.flatnonzero(now.nearest > size + 4 * np.sqrt(2 * size))[-100:]
    if len(far) >= _FEWEST:
        close = distances(now.points[:, far].T) ** 2 < 3 * size
        strangers = np.isin(np.arange(count), far[close[close.sum(axis=1).argmax()]])
        if strangers.sum() >= _FEWEST - 1:
            yield np.vstack([belonging * ~strangers, strangers])
    halves = sorted((_halves(now, k) for k in range(len(sizes))), key=lambda found: -found[0])
    for _, k, side in halves[:2]:
        yield np.vstack([np.delete(belonging, k, axis=0), belonging[k] * side, belonging[k] * ~side])
    if len(sizes) <= 2:  # the first split gains little while the covariance holds all the other clusters
        axes = np.linalg.eigh((now.points * now.nearest) @ now.points.T)[1][:, : 3 - len(sizes)]
        parts = 2 ** np.arange(axes.shape[1]) @ (axes.T @ now.points > 0)
        yield np.vstack([belonging * (parts == part) for part in np.unique(parts)])


def _halves(now: Clustering, k: int) -> tuple[float, int, Mask]:
    """A cluster cut across its longest axis, and how likely that is to gain."""
    errors, weights = now.points - now.means[k][:, None], now.belonging[k] / (1 + now.nearest / (4 * len(now.points)))
    if len(now.means) == 1:  # it is as long every way, so cut where it is flattest
        return 0.0, k, np.linalg.eigh((errors * weights * now.nearest) @ errors.T)[1][:, 0] @ errors > 0
    sizes, axes = np.linalg.eigh((errors * weights) @ errors.T / weights.sum())
    return (sizes[-1] - 0.8) * np.sqrt(weights.sum()), k, axes[:, -1] @ errors > 0
