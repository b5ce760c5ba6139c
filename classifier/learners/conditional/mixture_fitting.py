"""Fitting a mixture to summaries, given how far each belongs to each component. Arrays are by dimension, then pass."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....broker.events import Floats, Ints, Mask
from ...kernels.compiled import bind
from .curves import COLUMN, GROUP, IS_READING, MOST_PAIRED, NOISE, VALUE, Curves
from .mixture import CHANCE, COMPONENTS, FARTHEST_RESPONSE, LOG_SHARE, WIDTH, Mixture, judge
from .statistics import OUTLIER, TINY, beyond_chance, correlation, sparse_ridge, vessel_variance

MISSING = 1e30  # the noise of a value that is missing
_FIRST_SHARE = 0.1  # of a dimension's variance, that is guessed to lie within components
_SLOPE_PRIOR = 0.005  # the least prior variance of a slope, in units of the vessels' variation
_PRIOR_WIDTH = 200.0  # squared errors that say that a component is as wide as the others
_PRIOR_PASSES = 3.0  # added to each component's share
_MOST_FREEDOM, _UNSURE_PASSES = 60.0, 25.0  # a stranger is twice as far after so many passes as in the end


class Data(NamedTuple):
    source: Ints  # each dimension's column of a summary
    values: Floats  # 0 if missing
    noise: Floats
    responses: Floats

    @classmethod
    def of(cls, summaries: Floats, source: Ints, curves: Curves) -> "Data":
        values, (columns, powers) = summaries[:, VALUE].T, _responses(curves).T
        responses = np.clip(values[columns], -FARTHEST_RESPONSE, FARTHEST_RESPONSE) ** powers[:, None]
        missing = np.isnan(values[source])
        noise = np.where(missing, MISSING, summaries[:, NOISE].T[source])
        return cls(source, np.where(missing, 0.0, values[source]), noise, np.where(np.isnan(responses), 0, responses))


class Gaussians(NamedTuple):
    """A pass has a column here for each component that it may belong to."""

    data: Data
    members: Floats  # by column and component, 1 or 0
    trust: Floats
    means: Floats
    slopes: Floats  # by dimension and response
    variation: Floats
    gaps: Floats  # with outliers cut off


def _responses(curves: Curves) -> Ints:
    pairs = [(2 * column, power) for column in curves.spans[:MOST_PAIRED, COLUMN] for power in (1, 2)]
    return np.array(pairs, np.int64).reshape(-1, 2)


def reading_means(summaries: Floats, curves: Curves) -> Ints:
    return 2 * np.flatnonzero((curves.scales[IS_READING] > 0) & ~np.isnan(summaries[:, VALUE, ::2]).all(axis=0))


def fit_gaussians(data: Data, belonging: Floats, responds: Mask) -> Gaussians:
    """Huber's estimates: errors are cut off at OUTLIER deviations. `belonging` is by component and pass."""
    passes, groups = np.nonzero(belonging.T > 0.02)
    data = Data(data.source, *(part.take(passes, axis=1) for part in data[1:]))
    members, trust, present = np.eye(len(belonging))[groups], belonging[groups, passes], data.noise < MISSING
    tame = trust * present / (1 + (data.values / 3) ** 2)  # a start that wild values cannot move
    total = tame.sum(axis=1, keepdims=True) + TINY
    centre = np.vecdot(tame, data.values)[:, None] / total
    means = centre + (tame * (data.values - centre)) @ members / (tame @ members + 1e-9)
    guess = _FIRST_SHARE * np.vecdot(tame / total, np.minimum((data.values - centre) ** 2, 9))
    guess = np.where(data.source % 2, 0.2, np.where(guess > TINY, guess, _FIRST_SHARE))
    variation = 4 * guess
    slopes: Floats = np.zeros((len(guess), len(data.responses)))
    for turn in range(3):
        expected = variation[:, None] + data.noise
        weights, reach = trust / expected, OUTLIER * np.sqrt(expected)
        sizes, effects = weights @ members + 1e-6 / variation[:, None], slopes @ data.responses
        gaps = np.clip(data.values - means.take(groups, axis=1) - effects, -reach, reach) * present
        if slopes.size and turn < 2:
            slopes = _fit_slopes(gaps + effects, weights, data.responses, members, variation) * responds[:, None]
            gaps += effects - slopes @ data.responses
        step = (weights * gaps) @ members / sizes
        means, gaps = means + step, (gaps - step.take(groups, axis=1)) * present
        freedom = 1 - weights / sizes.take(groups, axis=1)
        variation = vessel_variance(gaps, data.noise, freedom, trust, guess, variation)
    return Gaussians(data, members, trust, means, slopes, variation, gaps)


def _fit_slopes(values: Floats, weights: Floats, responses: Floats, members: Floats, variation: Floats) -> Floats:
    """What the curves left of the conditions' effect. Errors in a condition hide some until a pass is averaged."""
    weighted = weights[:, None] * responses
    sums, sizes = weighted @ members, (weights @ members + TINY)[:, None]
    gram = weighted @ responses.T - (sums / sizes) @ sums.swapaxes(1, 2)
    moments = np.vecdot(weighted, values[:, None]) - np.vecdot(sums / sizes, ((weights * values) @ members)[:, None])
    prior = np.outer(variation, np.full(len(responses), _SLOPE_PRIOR))
    return sparse_ridge(gram, moments, prior, np.array([len(responses)]))


def _own_slopes(fit: Gaussians, responds: Mask) -> tuple[Gaussians, Floats]:
    """By response, dimension and component: how each one's differ from those that all share, if they clearly do."""
    (size, count), members = fit.means.shape, fit.members
    own, weights = (
        np.zeros((len(fit.data.responses), size, count)),
        fit.trust / (fit.variation[:, None] + fit.data.noise),
    )
    for r in range(0, len(own), 2):
        centres = (fit.trust * fit.data.responses[r]) @ members / (fit.trust @ members + TINY)
        apart = fit.data.responses[r] - members @ centres
        pull, information = (weights * fit.gaps * apart) @ members, (weights * apart**2) @ members + TINY
        excess = beyond_chance((pull**2 / information).sum(axis=1), count) * responds
        if excess.any():
            variance = (2 * excess / information.sum(axis=1))[:, None]
            own[r] = pull * variance / (1 + information * variance)
            gaps = (fit.gaps - own[r] @ members.T * apart) * (fit.data.noise < MISSING)
            variation = vessel_variance(gaps, fit.data.noise, np.ones(gaps.shape), fit.trust, 0.0, fit.variation)
            fit = fit._replace(means=fit.means - own[r] * centres, gaps=gaps, variation=variation)
    return fit, own


def fit_mixture(mixture: Mixture, curves: Curves, data: Data, belonging: Floats, traffic: Mask) -> None:
    """Only the passes that are `traffic` tell of the components' shares."""
    responds = (curves.scales[IS_READING, data.source // 2] > 0) & (data.source % 2 == 0)
    fit, slopes = _own_slopes(fit_gaussians(data, belonging, responds), responds)
    slopes, (size, count) = slopes + fit.slopes.T[..., None], fit.means.shape
    used = (slopes**2 > 1e-3 * fit.variation[:, None]).any(axis=(1, 2))
    for array in mixture:
        array[...] = 0
    mixture.sizes[:], mixture.source[:size] = (size, count, used.sum()), data.source
    mixture.responses[: used.sum()], mixture.slopes[: used.sum(), :size, :count] = (
        _responses(curves)[used],
        slopes[used],
    )

    passes, counted = fit.trust @ fit.members + 1e-3, belonging @ traffic
    shares = counted + np.minimum(passes, _PRIOR_PASSES)
    shares, centre = shares / shares.sum(), fit.means @ passes / passes.sum()
    mixture.means[:size, : count + 1] = np.column_stack([fit.means, centre])
    mixture.breadth[:size] = 4 * fit.variation + (fit.means - centre[:, None]) ** 2 @ shares
    mixture.components[LOG_SHARE, : count + 1] = np.log([*shares, 0.002 + 1 / (passes.sum() + 2)])
    _fit_shapes(mixture, curves.correlation, fit, passes)


def _fit_shapes(mixture: Mixture, of_looks: Floats, fit: Gaussians, passes: Floats) -> None:
    """How errors go together among vessels and within a pass, each component's width, and the tails."""
    data, trust, count = fit.data, fit.trust, len(passes)
    present, expected, freedom = data.noise < MISSING, fit.variation[:, None] + data.noise, max(trust.sum() - count, 0)
    standard, root = fit.gaps / np.sqrt(expected), np.sqrt(trust)
    # Of lone looks, the curves cannot tell noise from the differences between classes, and may count both.
    shrink = np.ones(len(standard))
    if not of_looks.any():
        shrink = np.minimum((standard**2 @ trust + 1) / (present @ trust * freedom / (trust.sum() + TINY) + 1), 1)
    standard, variation = standard / np.sqrt(shrink[:, None]), fit.variation * shrink
    parts = (
        standard * root,
        *(np.sqrt(part / expected) * present * root for part in (data.noise, fit.variation[:, None])),
    )
    for first in range(0, len(standard), GROUP):
        group = slice(first, min(first + GROUP, len(standard)))
        both, noises, vessels = (part[group] @ part[group].T for part in parts)
        noise = vessel = correlation(both, freedom)
        if of_looks.any():
            source, noise = data.source[group], np.eye(len(both))
            known = np.flatnonzero((source % 2 == 0) & (source < 2 * GROUP))
            noise[np.ix_(known, known)] = of_looks[np.ix_(source[known] // 2, source[known] // 2)]
            scale = np.sqrt((noises + vessels).diagonal() / (both.diagonal() + TINY))
            vessel = correlation((both * np.outer(scale, scale) - noise * noises) / (vessels + TINY), freedom)
        mixture.noise_factors[group, : len(both)] = noise * np.sqrt(np.outer(shrink[group], shrink[group]))
        mixture.variation[group, : len(both)] = vessel * np.sqrt(np.outer(variation[group], variation[group]))

    squares, cells = (trust * (standard**2).sum(axis=0)) @ fit.members, (trust * present.sum(axis=0)) @ fit.members
    widths = (squares + _PRIOR_WIDTH) / (cells * np.maximum(1 - 1 / passes, 0) + _PRIOR_WIDTH)
    mixture.components[WIDTH, :count] = widths * (1 + 1 / np.maximum(passes, 1))
    mixture.tuning[:] = min(4 + freedom, _MOST_FREEDOM), 1 + _UNSURE_PASSES / (passes.sum() + 1)


def _judge_all(mixture: Mixture, summaries: Floats, chances: Floats, strangeness: Floats) -> None:
    for n in range(len(summaries)):
        strangeness[n] = judge(mixture, summaries[n])
        for m in range(len(chances)):
            chances[m, n] = mixture.scratch[CHANCE, m]


@cache
def judging() -> Any:
    example = Mixture.blank(0, 0, 0), np.zeros((0, 0, 0)), np.zeros((0, 0)), np.zeros(0)
    return bind(_judge_all, *example, name="conditional's fits", nogil=True)


def judge_all(mixture: Mixture, summaries: Floats) -> tuple[Floats, Floats]:
    """Each component's chance, by component and pass, with the background's left out; and how strange each pass is."""
    chances, strangeness = np.empty((mixture.sizes[COMPONENTS], len(summaries))), np.empty(len(summaries))
    judging()(mixture, np.ascontiguousarray(summaries), chances, strangeness)
    return chances, strangeness
