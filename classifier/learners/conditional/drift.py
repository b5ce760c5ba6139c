"""Following drift without labels: a shift of all the readings that puts the latest passes back on their clusters.

A new class, or a convoy, also moves the mean of the latest passes. So a shift is believed only if several clusters
ask for the same one. Arrays are by dimension or cluster, then pass.
"""

from typing import NamedTuple

import numpy as np

from ....broker.events import Floats
from .curves import VALUE
from .mixture import FARTHEST_RESPONSE, LOG_SHARE, Mixture
from .mixture_fitting import MISSING, Data

_FREEDOM = 12.0
_PLACES, _MOST_TURNS = 32, 8


class Offsets(NamedTuple):
    """Passes and clusters, whitened by a usual pass's covariance."""

    errors: Floats  # by cluster, dimension and pass
    log_shares: Floats
    lower: Floats

    @classmethod
    def of(cls, clusters: Mixture, summaries: Floats) -> "Offsets":
        size, count, responses = clusters.sizes
        source, (columns, powers) = clusters.source[:size], clusters.responses[:responses].T
        values, noise = summaries[:, VALUE].T, summaries[:, 1].T[source]
        conditions = np.nan_to_num(np.clip(values[columns], -FARTHEST_RESPONSE, FARTHEST_RESPONSE) ** powers[:, None])
        errors = (
            values[source]
            - clusters.means[:size, :count].T[..., None]
            - clusters.slopes[:responses, :size, :count].T @ conditions
        )
        variance, usual = clusters.variation.diagonal()[:size, None], np.sqrt(np.median(noise, axis=1).clip(0, 1e3))
        errors = np.nan_to_num(errors) * np.sqrt(np.minimum((variance + usual[:, None] ** 2) / (variance + noise), 1))
        covariance = clusters.variation[:size, :size] + clusters.noise_factors[:size, :size] * np.outer(usual, usual)
        lower = np.linalg.cholesky(covariance)
        return cls(np.linalg.inv(lower) @ errors, clusters.components[LOG_SHARE, :count, None], lower)


def _weigh(errors: Floats, log_shares: Floats) -> tuple[Floats, Floats]:
    """Each pass's log likelihood, and its weight in each cluster, which is small if it is far from all."""
    spread = 1 + (errors**2).sum(axis=-2) / _FREEDOM
    chances = np.exp(log_shares - np.log(spread) * (_FREEDOM + errors.shape[-2]) / 2) + 1e-300
    total = chances.sum(axis=-2, keepdims=True)
    return np.log(total[..., 0, :]), chances / total / spread * (1 + errors.shape[-2] / _FREEDOM)


def find_shift(clusters: Mixture, summaries: Floats) -> tuple[int, Floats] | None:
    """How many of the latest passes have moved, and by how much."""
    errors, log_shares, lower = Offsets.of(clusters, summaries)
    size, (before, weights) = len(lower), _weigh(errors, log_shares)
    pulls = np.einsum("kn,kdn->dn", weights, errors)[:, ::-1].cumsum(axis=1)
    evidence = (pulls**2).sum(axis=0) / (weights.sum(axis=0)[::-1].cumsum() + 1)
    least = size + 4 * np.sqrt(2 * size) + 4
    misfit = np.median((errors[..., -8:] ** 2).sum(axis=1).min(axis=0))
    if evidence.max() < least and misfit < 2.5 * size:
        return None
    # After a jump, a pass may lie on another's cluster. So try the latest two on each.
    span = max(int(evidence.argmax()) + 1, 8) if misfit < 2.5 * size else 8
    shifts = np.vstack([np.zeros(size), errors[..., -1], errors[..., -2]])
    for _ in range(4):
        moved = errors[..., -span:] - shifts[:, None, :, None]
        after, weights = _weigh(moved, log_shares)
        shifts += np.einsum("skn,skdn->sd", weights, moved) / weights.sum(axis=(1, 2))[:, None]
    shift = shifts[after.sum(axis=1).argmax()]
    for _ in range(3):
        after, weights = _weigh(errors - shift[:, None], log_shares)
        gains = (after - before)[::-1].cumsum()
        span = int(gains.argmax()) + 1
        weights, sums = weights[:, -span:], np.einsum("kn,kdn->kd", weights[:, -span:], errors[..., -span:])
        shift = sums.sum(axis=0) / weights.sum()
    sizes, largest = weights.sum(axis=1), (sums @ shift).argmax()
    rest = sizes.sum() - sizes[largest]
    agreed = (sums.sum(axis=0) - sums[largest]) @ shift / (rest * (shift @ shift) + 1e-9)
    if 2 * gains.max() < least or span < 6 or rest < max(2, span / 8) or agreed < 0.6:
        return None
    shift, chance = lower @ shift, (lower**2).sum(axis=1) / sizes.sum()  # the readings that did not move keep still
    return span, shift * (shift**2 > 6 * chance)


def fit_path(data: Data, belonging: Floats, variation: Floats, shifts: Floats) -> Floats:
    """The shifts of remembered passes, in hindsight: as few steps and ramps as will do, once the conditions have had
    their say. `data` has the old `shifts` taken out."""
    (size, count), time = shifts.shape, np.arange(shifts.shape[1])
    weights = np.sqrt(np.median((variation[:, None] / (variation[:, None] + data.noise)), axis=0))
    design = np.vstack([belonging, data.responses]) * weights
    expected = (
        ((data.values / (variation[:, None] + data.noise)) @ belonging.T)
        / ((1 / (variation[:, None] + data.noise)) @ belonging.T + 1e-99)
        @ belonging
    )
    reach = 5 * np.sqrt(variation + np.minimum(np.median(data.noise, axis=1), 1))[:, None]
    values = (expected + np.clip((data.values - expected) * (data.noise < MISSING), -reach, reach) + shifts) * weights

    jumps = np.linalg.norm(np.diff(shifts, axis=1) / reach, axis=0)
    places = np.union1d(np.arange(0, count - 12, max(count // _PLACES, 4)), np.argsort(-jumps)[:_MOST_TURNS] + 1)[
        :, None
    ]
    shapes = np.vstack([time >= places, np.maximum(time - places[places < count - 48, None], 0) / count])
    axes = np.linalg.qr(design.T)[0]
    left, tried = (part - (part @ axes) @ axes.T for part in (values, shapes * weights))
    half, chosen = belonging[np.argsort(belonging.sum(axis=1))[::2]].sum(axis=0), list[int]()
    for _ in range(_MOST_TURNS):
        errors = np.linalg.solve(np.linalg.cholesky(left @ left.T / count + 1e-3 * np.diag(variation)), left)
        one, other = ((errors * side) @ tried.T / np.sqrt(tried**2 @ side + 1e-3) for side in (half, 1 - half))
        best = int(((one + other) ** 2).sum(axis=0).argmax())
        if one[:, best] @ other[:, best] < (4 * np.sqrt(size) + 3):
            break
        axis, chosen = tried[best] / np.linalg.norm(tried[best]), [*chosen, best]
        left, tried = (part - np.outer(part @ axis, axis) for part in (left, tried))
    sizes = np.linalg.lstsq(np.vstack([design, shapes[chosen] * weights]).T, values.T)[0][len(design) :]
    path = sizes.T @ shapes[chosen]
    path *= np.ptp(path, axis=1, keepdims=True) > reach * 0.2
    # A path that the conditions could nearly draw is weather, which a frozen model must still be able to follow.
    own = path * weights - (path * weights @ axes) @ axes.T
    path *= (own.var(axis=1) > 0.3 * path.var(axis=1) * np.mean(weights**2))[:, None]
    return np.asarray(path + (shifts - path)[:, :_PLACES].mean(axis=1, keepdims=True))
