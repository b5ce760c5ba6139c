"""Robust statistics that the fits share."""

from itertools import pairwise

import numpy as np

from ....broker.events import Floats, Ints

TINY = 1e-100
USUAL_RANGE = 3.0  # deviations, roughly, from the 5% quantile to the 95%
OUTLIER = 3.5  # deviations at which an error is cut off
_LEAST_VARIANCE = 1e-6  # of a value, whose overall deviation is about 1
_FIRST_DOUBT, _FIRST_KNOT_VARIANCE, _PRIOR_ROUNDS = 300.0, 0.01, 5  # priors start so many times wider, and narrow


def quantiles(values: Floats, shares: tuple[float, ...] = (0.05, 0.5, 0.95)) -> Floats:
    """By share, then by the first axis of `values`, skipping NaN. np.nanquantile is twenty times slower."""
    ordered = np.sort(values.reshape(len(values), np.prod(values.shape[1:])), axis=1)
    places = np.multiply.outer(shares, np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0))
    return np.asarray(ordered[np.arange(len(ordered)), np.rint(places).astype(int)])


def beyond_chance(chi_squared: Floats, freedom: float) -> Floats:
    return np.asarray(np.maximum(chi_squared - freedom - 3 * (np.sqrt(2 * freedom) + 1), 0))


def sparse_ridge(gram: Floats, moments: Floats, prior: Floats, ends: Ints) -> Floats:
    """Ridge regressions in which a term that proves large is allowed to be.

    The terms up to `ends[0]` have the least variances `prior`. Those between later ends share one variance.
    """
    diagonal, variances = np.arange(ends[-1]), np.full(moments.shape, _FIRST_KNOT_VARIANCE)
    variances[:, : ends[0]] = _FIRST_DOUBT * prior
    own = np.maximum(gram[:, diagonal, diagonal], 0) * (1 + 1e-9)
    for _ in range(_PRIOR_ROUNDS):
        gram[:, diagonal, diagonal] = own + 1 / variances
        slopes: Floats = np.linalg.solve(gram, moments[..., None])[..., 0]
        variances = slopes**2
        variances[:, : ends[0]] += prior
        for start, stop in pairwise(ends):
            variances[:, start:stop] = 1e-7 + variances[:, start:stop].mean(axis=1, keepdims=True)
    return slopes


def vessel_variance(
    gaps: Floats, noise: Floats, freedom: Floats, trust: Floats, guess: Floats | float, variance: Floats
) -> Floats:
    """The variance of `gaps` beyond their `noise`, for each row. The guess counts for part of one pass.

    A gap is from a mean that it is part of, so it keeps only the share `freedom` of its variance.
    """
    for _ in range(2):
        expected = variance[:, None] + noise
        weights = trust * (variance[:, None] / expected) ** 2
        count = np.vecdot(weights, freedom)
        prior = 1 / (1 + count) ** 2
        squares = np.vecdot(weights, np.minimum(gaps**2, OUTLIER**2 * expected))
        excess = np.maximum(squares - np.vecdot(weights * freedom, noise), squares / 10)
        variance = np.maximum((excess + prior * guess) / (count + prior), _LEAST_VARIANCE)
    return variance


def correlation(products: Floats, count: float) -> Floats:
    """The nearest valid correlations, shrunk towards independence while the evidence is thin."""
    scale = 1 / np.sqrt(np.maximum(products.diagonal(), 1e-9))
    sizes, axes = np.linalg.eigh(np.clip(products * np.outer(scale, scale), -1, 1))
    valid = (axes * np.maximum(sizes, 0.0)) @ axes.T + 1e-9 * np.eye(len(sizes))
    scale, belief = 1 / np.sqrt(valid.diagonal()), 0.995 * count / (count + len(sizes) + 5)
    return np.asarray(belief * valid * np.outer(scale, scale) + (1 - belief) * np.eye(len(sizes)))
