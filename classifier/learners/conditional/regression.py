"""A linear mixed model, for each reading on its own:

    value of a look = level of its cluster + Σ slope · term + its vessel's variation + noise(conditions)

Each round solves for the slopes by generalised least squares, then updates the two variances from what is left.
Looks are weighed as in summary.py, so faults have no say. Arrays are by reading, pass and look.
"""

from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints, Mask
from .curves import FARTHEST
from .statistics import OUTLIER, TINY, sparse_ridge, vessel_variance
from .summary import GROSS

_FIRST_NOISE = _FIRST_VARIATION = 0.05  # guesses, for values whose overall variance is about 1
_NOISE_RIDGE = 10.0  # looks that say that noise does not depend on a condition
TRIED_TAILS = np.array([1.5, 3.0, 6.0, 30.0])  # the degrees of freedom that are tried,
_LOG_HEIGHTS = np.array([-1.0766, -1.0009, -0.9604, -0.9273])  # and the logarithm of each t-density at 0
_MEAN_LOG = 0.1166  # of z² + ½, for a standard Gaussian z


class Sample(NamedTuple):
    members: Floats  # by pass and cluster, 1 or 0
    basis: Floats  # by pass, look and entry
    usable: Mask  # by pass and look: whether it exists and its conditions are known
    nodes: Ints


class Fit(NamedTuple):
    weights: Floats  # the precision of each look, less if it is an outlier, and 0 if it is missing
    between: Floats  # the same for each pass's mean
    variation: Floats  # between vessels of a cluster
    noise_slopes: Floats = np.zeros(0)
    slopes: Floats = np.zeros(0)
    tails: Floats = np.zeros(0)
    misfit: Floats = np.zeros(0)  # the variance of a Gaussian that would describe the reading as well as this fit does
    levels: Floats = np.zeros(0)  # of each pass
    effects: Floats = np.zeros(0)  # of the conditions on each look
    errors: Floats = np.zeros(0)  # from what its cluster and the rest of its pass predict
    doubt: Floats = np.zeros(0)  # the variance of that prediction
    noise: Floats = np.zeros(0)


def fit_smooth(values: Floats, terms: Floats, prior: Floats, sample: Sample) -> Fit:
    weights = np.nan_to_num(sample.usable / _FIRST_NOISE / (1 + (values / 3) ** 2))
    between = 1 / (_FIRST_VARIATION + 1 / (weights.sum(axis=2) + TINY))
    fit = Fit(weights, between, np.full(len(values), _FIRST_VARIATION))
    for _ in range(2):
        fit = improve(fit, values, [terms], prior, sample)
    return fit


def improve(
    fit: Fit, values: Floats, groups: list[Floats], prior: Floats, sample: Sample, clear: Mask | None = None
) -> Fit:
    """One round. `groups` has the smooth terms, then any tables'. Only `clear` looks tell of the noise."""
    ends, members = np.cumsum([part.shape[2] for part in groups]), sample.members
    terms = np.concatenate(groups, axis=2) if len(groups) > 1 else groups[0]
    present, weights = fit.weights > 0, fit.weights
    values, total = np.where(present, values, 0.0), weights.sum(axis=2) + TINY
    slopes: Floats = np.zeros((len(values), terms.shape[2]))
    if terms.shape[2] > 1:
        slopes = sparse_ridge(
            *_normal_equations(fit, values, total, terms, members), fit.variation[:, None] * prior, ends
        )
        slopes[:, 0] = 0  # the clusters' levels hold the constant
    values -= (effects := _apply(slopes, terms))

    means, sizes = np.vecdot(weights, values) / total, fit.between @ members + TINY
    levels = ((fit.between * means) @ members / sizes) @ members.T
    gaps, freedom = means - levels, 1 - fit.between / (sizes @ members.T)
    deviations, noise_slopes = (values - levels[..., None]) * present, fit.noise_slopes
    if not noise_slopes.size:
        noise_slopes, weights = _first_noise(deviations, gaps, weights, sample)
        total = weights.sum(axis=2) + TINY
    variation = vessel_variance(gaps, 1 / total, freedom, np.ones(1), _FIRST_VARIATION, fit.variation)
    levels += gaps * total / (total + 1 / variation[:, None])

    doubt = 1 / (np.maximum(total[..., None] - weights, 0) + 1 / variation[:, None, None])
    errors = (deviations - ((total * gaps)[..., None] - weights * deviations) * doubt) * present
    # Once the noise is roughly known, a gross error is a fault, and says nothing of it.
    squares = errors**2
    telling = present if clear is None else present & clear & (squares < GROSS**2 * (fit.noise + doubt))
    noise_slopes = _improve_noise(noise_slopes, squares, doubt, telling, sample.basis)
    noise = _noise(noise_slopes, sample.basis)
    squares /= noise + doubt
    tails, misfit = _choose_tails(squares, noise + doubt, telling)

    nu = tails[:, None, None]
    weights = present * ((nu + 1) * GROSS**2) / ((nu + squares) * np.maximum(squares, GROSS**2) * noise)
    between = 1 / np.maximum(variation[:, None] + 1 / (weights.sum(axis=2) + TINY), (gaps / OUTLIER) ** 2)
    return Fit(weights, between, variation, noise_slopes, slopes, tails, misfit, levels, effects, errors, doubt, noise)


def _apply(slopes: Floats, terms: Floats) -> Floats:
    return (slopes @ terms.reshape(-1, terms.shape[2]).T).reshape(len(slopes), *terms.shape[:2])


def _normal_equations(fit: Fit, values: Floats, total: Floats, terms: Floats, members: Floats) -> tuple[Floats, Floats]:
    """From differences within each pass, and between passes of one cluster, so that the clusters drop out."""
    flat, weights, between = terms.reshape(-1, terms.shape[2]), fit.weights, fit.between[..., None]
    mean_terms = (weights.swapaxes(0, 1) @ terms).swapaxes(0, 1) / total[..., None]
    means = np.vecdot(weights, values) / total
    rooted = (flat * np.sqrt(own).reshape(-1, 1) for own in weights)
    gram = np.array([rows.T @ rows for rows in rooted]) - (mean_terms * total[..., None]).swapaxes(1, 2) @ mean_terms
    moments = (weights * (values - means[..., None])).reshape(len(values), -1) @ flat
    apart = mean_terms - members @ (members.T @ (mean_terms * between) / (members.T @ between + TINY))
    weighted = (apart * between).swapaxes(1, 2)
    return gram + weighted @ apart, moments + (weighted @ means[..., None])[..., 0]


def _first_noise(deviations: Floats, gaps: Floats, weights: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """The same for all looks, from their mean absolute error. A lone look's error is taken to be mostly noise."""
    lone = (weights > 0).sum(axis=2, keepdims=True) < 2
    sizes = abs(np.where(lone, 0.9 * deviations, deviations - gaps[..., None]))
    mean = ((sizes * weights).sum(axis=(1, 2)) + 1) / (weights.sum(axis=(1, 2)) + 1)
    slopes = np.zeros((len(gaps), sample.basis.shape[2]))
    slopes[:, 0] = np.log(np.pi / 2 * mean**2)
    return slopes, weights * _FIRST_NOISE * np.exp(-slopes[:, :1, None])


def _noise(slopes: Floats, basis: Floats) -> Floats:
    exponents = _apply(slopes, basis) if basis.shape[2] > 1 else slopes[:, :, None]
    return np.exp(np.clip(exponents, -2 * np.log(FARTHEST), 2 * np.log(FARTHEST)))


def _improve_noise(slopes: Floats, squares: Floats, doubt: Floats, present: Mask, basis: Floats) -> Floats:
    """Newton steps towards E log(z² + ½) = _MEAN_LOG in all conditions. The logarithm tames outliers."""
    flat = basis.reshape(-1, basis.shape[2])
    penalty = np.r_[1.0, np.full(flat.shape[1] - 1, _NOISE_RIDGE)]
    # All readings share one curvature. It is too great for those with gaps, which only makes their steps cautious.
    anywhere = present.any(axis=0).ravel()
    shares = np.maximum(present.sum(axis=(1, 2)) / (anywhere.sum() + 1), 0.5)
    gram = shares[:, None, None] * ((flat.T * anywhere) @ flat) + np.diag(penalty)
    for _ in range(2):
        excess = (np.log(squares / (_noise(slopes, basis) + doubt) + 0.5) - _MEAN_LOG) * present
        pull = excess.reshape(len(slopes), -1) @ flat / 0.6
        pull[:, 1:] -= penalty[1:] * slopes[:, 1:]
        slopes = slopes + np.linalg.solve(gram, pull[..., None])[..., 0]
    return slopes


def _choose_tails(squares: Floats, variances: Floats, present: Mask) -> tuple[Floats, Floats]:
    """The likeliest degrees of freedom, and the Fit's `misfit`, from a sample of the looks."""
    step = 1 + squares[0].size // 1_000
    squares, variances, present = squares[:, ::step] * present[:, ::step], variances[:, ::step], present[:, ::step]
    count, nu = np.maximum(present.sum(axis=(1, 2)), 1), TRIED_TAILS[:, None]
    scale = nu / (nu + 1.3)  # of a t-distribution whose middle is as wide as a standard Gaussian's
    sums = np.log1p(squares.reshape(len(squares), -1) / (nu * scale)[..., None]).sum(axis=2)
    losses = (nu + 1) * sums / count + np.log(scale) - 2 * _LOG_HEIGHTS[:, None]
    widths = (np.log(variances) * present).sum(axis=(1, 2)) / count
    return TRIED_TAILS[losses.argmin(axis=0)], np.exp(losses.min(axis=0) + widths)
