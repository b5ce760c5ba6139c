"""Fitting the curves to remembered passes: the units, each reading's scale, and which terms it needs.

Arrays are by feature, pass and look.
"""

import numpy as np

from ....broker.events import Floats, Ints, Mask
from ...kernels.scaling import log_is_better
from . import curves as layout
from .curves import FARTHEST, GROUP, HIGH, LOG_MIDDLE, LOG_STRETCH, LOW, MIDDLE, MOST_NODES, ORIGIN, STRETCH, Curves
from .instruments import find_carry, find_floor, node_noise, node_offsets, standard_errors
from .regression import TRIED_TAILS, Fit, Sample, fit_smooth, improve
from .statistics import TINY, USUAL_RANGE, correlation, quantiles
from .summary import faintness

_AT_ONCE = 32  # features, which bounds the working memory
# The least prior variance of a slope on one condition, and on a product, in units of the vessels' variation.
_MAIN_PRIOR, _MINOR_PRIOR = 0.01, 1e-5
_LOOKS_PER_KNOT = 60
_PASSES_COMPARED = 250  # on both scales
_SIGNIFICANT = 4.0  # deviations of the test statistic at which a condition gets a table
_FENCE = 3.0  # a condition so many of its usual ranges beyond them is a fault
_MOST_ROUNDS = 5


def fit_curves(curves: Curves, looks: Floats, nodes: Ints, clusters: Ints, whole: Mask) -> None:
    """Fill in blank curves. A pass is `whole` if no look has been left out of it."""
    columns, readings = curves.spans[:, layout.COLUMN].astype(int), np.flatnonzero(curves.scales[layout.IS_READING])
    conditions, exists = looks[columns], np.asarray(~np.isnan(looks).all(axis=0))
    _fit_spans(curves, conditions)
    basis, known = _basis(curves, conditions)
    usable = exists & known if (exists & known).sum() > exists.sum() / 2 else exists
    nodes = np.where((nodes < 0) | (nodes > MOST_NODES), MOST_NODES, nodes)
    sample, errors = Sample(np.eye(clusters.max() + 1)[clusters], basis, usable, nodes), np.zeros(looks.shape)
    for first in range(0, len(readings), _AT_ONCE):
        part = readings[first : first + _AT_ONCE]
        errors[part] = _fit_readings(curves, part, looks[part], conditions, sample, whole)
    if len(columns):
        _fit_conditions(curves, columns, conditions)
    if exists.sum() > 2 * len(exists):
        flat = errors[:GROUP].reshape(len(curves.correlation), -1)
        curves.correlation[:] = correlation(flat @ flat.T, int(usable.sum()))


def _fit_conditions(curves: Curves, columns: Ints, conditions: Floats) -> None:
    """A condition is summed up over a pass too. Its noise is how much it varies there."""
    logged = np.asarray(~(conditions <= 0).any(axis=(1, 2)))
    values, centre, factor = _standardise(conditions, logged)
    steps = np.diff(values, axis=2, prepend=values[..., -1:] * np.nan).reshape(len(values), -1)
    noise = (np.nansum(np.minimum(steps**2, 9), axis=1) / 2 + 1e-3) / ((~np.isnan(steps)).sum(axis=1) + 1)
    curves.scales[layout.LOGGED : layout.SHIFT, columns] = logged, centre, factor
    curves.scales[layout.TAILS, columns], curves.noise_slopes[columns, 0] = TRIED_TAILS[-1], np.log(noise)


def _fit_spans(curves: Curves, conditions: Floats) -> None:
    """Set each condition's units, and the bounds beyond which it is a fault."""
    for span, (low, middle, high) in zip(curves.spans, quantiles(conditions).T, strict=True):
        if np.isnan(middle):
            continue
        width = max(high - low, abs(middle) / 2)  # one that has hardly varied yet may do so tomorrow
        width = width if width > TINY else 1.0
        if low > max(high * 1e-12, TINY):
            reach = max(high / low, 2.0) ** _FENCE
            span[[LOW, HIGH, ORIGIN]] = low / reach, high * min(reach, _FENCE**3), 0.0
        else:
            span[[LOW, HIGH, ORIGIN]] = low - _FENCE * width, high + _FENCE * width, low - (_FENCE + 1) * width
        logs = np.log([low, middle, high] - span[ORIGIN])
        log_width = max(logs[2] - logs[0], min(width / (middle - span[ORIGIN]), 0.5))
        span[MIDDLE:] = middle, USUAL_RANGE / width, logs[1], USUAL_RANGE / log_width


def _basis(curves: Curves, conditions: Floats) -> tuple[Floats, Mask]:
    """The basis by pass, look and entry, and which looks have sound conditions."""
    basis, known = np.ones((*conditions.shape[1:], 1 + 2 * len(conditions))), np.ones(conditions.shape[1:], bool)
    for k, (span, values) in enumerate(zip(curves.spans, conditions, strict=True)):
        sound = (values >= span[LOW]) & (values <= span[HIGH])
        values = np.where(sound, values, span[MIDDLE])
        basis[..., 2 * k + 1] = (values - span[MIDDLE]) * span[STRETCH]
        basis[..., 2 * k + 2] = (np.log(values - span[ORIGIN] + TINY) - span[LOG_MIDDLE]) * span[LOG_STRETCH]
        known &= sound | (span[STRETCH] == 0)
    return basis, known


def _fit_readings(
    curves: Curves, columns: Ints, looks: Floats, conditions: Floats, sample: Sample, whole: Mask
) -> Floats:
    """Returns their errors, in deviations."""
    pairs = curves.scratch_pairs
    terms = sample.basis[..., pairs[:, 0]] * sample.basis[..., pairs[:, 1]]
    prior = np.where(pairs[:, 0] == 0, _MAIN_PRIOR, _MINOR_PRIOR)
    logged = _better_as_logs(looks, _may_log(looks, len(conditions)), terms, prior, sample)
    values, centre, factor = _standardise(looks, logged)
    fit, hats = fit_smooth(values, terms, prior, sample), dict[int, Floats]()
    offsets, floors = np.zeros((len(values), MOST_NODES + 1)), np.zeros((3, len(values)))
    for turn in range(_MOST_ROUNDS if looks.shape[2] > 1 or len(conditions) else 0):
        offsets += (steps := node_offsets(fit, sample.nodes))
        hats = _tables_needed(curves, conditions, fit, sample) if turn == 1 else hats
        if turn > 0 and not (hats and turn < 3) and not steps.any() and not floors.any():
            break
        effects = fit.effects + offsets[:, sample.nodes]
        if turn % 2 == 0 and len(conditions):
            parts = zip(values, fit.levels, effects, fit.noise + fit.doubt, strict=True)
            floors = np.transpose([find_floor(*own, sample.usable) for own in parts])
        filled, weights, clear = _with_faint_looks(values, fit.levels[..., None] + effects, fit, floors, sample.usable)
        groups = [terms, *hats.values()]
        fit = improve(fit._replace(weights=weights), filled - offsets[:, sample.nodes], groups, prior, sample, clear)
        fit = fit._replace(errors=fit.errors * ~np.isnan(values), weights=fit.weights * ~np.isnan(values))

    start = len(pairs)
    for k, hat in hats.items():
        curves.tables[k, : hat.shape[2]][:, columns] = fit.slopes[:, start : (start := start + hat.shape[2])].T
    carry, hidden = find_carry(fit, values - offsets[:, sample.nodes], whole)
    found = logged, centre, factor, 0 * carry, 0 * carry, fit.tails, carry, *floors, fit.levels.mean(axis=1)
    curves.scales[layout.LOGGED :, columns] = *found, fit.levels.var(axis=1) + fit.variation
    curves.slopes[columns], curves.noise_slopes[columns] = fit.slopes[:, : len(pairs)], fit.noise_slopes
    curves.noise_slopes[columns, 0] += np.log(hidden)
    curves.nodes[..., columns] = np.transpose([offsets, node_noise(fit, sample.nodes)], (2, 0, 1))
    some = terms[sample.usable][::7]
    for k in range(len(conditions)):
        involved = ((pairs - 1) // 2 == k).any(axis=1)
        effects = some[:, involved] @ fit.slopes[:, : len(pairs)][:, involved].T
        curves.if_missing[k, columns] = (effects**2).sum(axis=0) / max(len(some), 1)
    return standard_errors(fit)


def _with_faint_looks(
    values: Floats, expected: Floats, fit: Fit, floors: Floats, usable: Mask
) -> tuple[Floats, Floats, Mask]:
    """The values and weights, with a stand-in for each that was too faint, and which are well clear of the floor."""
    floor, softness, dropout = floors[..., None, None]
    if not dropout.any():
        return values, fit.weights, usable
    missing, step, precision = faintness(expected - floor, fit.noise + softness + fit.doubt, dropout)
    lost, clear = np.isnan(values) & usable & (dropout > 0), (missing < dropout + 0.25) | (dropout == 0)
    return np.where(lost, expected + step, values), np.where(lost, precision, fit.weights), clear & ~lost


def _may_log(looks: Floats, conditions: int) -> Mask:
    """A weak signal sinks into its noise, and is then sometimes negative. It may still be best as a logarithm."""
    stray = (looks == 0).sum(axis=(1, 2)) + (looks < 0).sum(axis=(1, 2)) / (10 if conditions else 1)
    return np.asarray(stray <= 0.02 * (~np.isnan(looks)).sum(axis=(1, 2)))


def _better_as_logs(looks: Floats, may_log: Mask, terms: Floats, prior: Floats, sample: Sample) -> Mask:
    """Fit some of the passes on both scales, and compare."""
    better, every = may_log.copy(), np.s_[:: -(-len(sample.members) // _PASSES_COMPARED), :: -(-looks.shape[2] // 6)]
    if count := int(may_log.sum()):
        some = looks[may_log][:, *every]
        some = np.where(some > 0, some, np.nan)
        values, centres, factors = _standardise(np.concatenate([some, some]), np.arange(2 * count) >= count)
        fit = fit_smooth(
            values, terms[every], prior, Sample._make([sample.members[every[0]], *(part[every] for part in sample[1:])])
        )
        spreads = fit.misfit / (factors**2 + TINY)
        means = centres + np.nansum(values, axis=(1, 2)) / ((~np.isnan(values)).sum(axis=(1, 2)) * factors + TINY)
        margin = 1 + 1 / len(sample.members)  # few passes say little, and most physical effects multiply
        better[may_log] = [
            log_is_better(spreads[j], spreads[count + j], means[count + j], margin) for j in range(count)
        ]
    return better


def _standardise(looks: Floats, logged: Mask) -> tuple[Floats, Floats, Floats]:
    """The values, and the centre and factor of each feature."""
    values = looks.copy()
    values[logged] = np.log(np.where(looks[logged] > 0, looks[logged], np.nan))
    low, centre, high = quantiles(values)
    values -= centre[:, None, None]
    width = np.where(high > low, (high - low) / USUAL_RANGE, np.fmax.reduce(abs(values), axis=(1, 2)))
    factor = np.divide(1, width, out=np.zeros(len(values)), where=width > TINY)
    return np.clip(values * factor[:, None, None], -FARTHEST, FARTHEST), np.nan_to_num(centre), factor


def _tables_needed(curves: Curves, conditions: Floats, fit: Fit, sample: Sample) -> dict[int, Floats]:
    """A hat function for each knot of the conditions along which the errors still show a pattern."""
    hats, count = {}, min(int(sample.usable.sum()) // _LOOKS_PER_KNOT, layout.MOST_KNOTS)
    scores = fit.errors * fit.weights / (1 + fit.weights * fit.doubt)  # how each look pulls on the curve
    for k, values in enumerate(conditions if count >= 6 else ()):
        known = np.sort(values[sample.usable & ~np.isnan(values)])
        knots = np.unique(known[np.linspace(0, len(known) - 1, count).astype(int)]) if len(known) else known
        if len(knots) < 3:
            continue
        place = np.interp(np.nan_to_num(values, nan=knots[len(knots) // 2]), knots, np.arange(len(knots)))
        # Passes are independent, so their pulls on a knot add up like a random walk unless the curve is wrong.
        cells = (np.arange(len(place))[:, None] * len(knots) + np.rint(place).astype(int)).ravel()
        pulls = np.array([np.bincount(cells, own.ravel(), len(place) * len(knots)) for own in scores])
        pulls = pulls.reshape(len(pulls), len(place), len(knots))
        sizes = np.bincount(cells, sample.usable.ravel(), pulls[0].size).reshape(pulls.shape[1:])
        pulls -= sizes * pulls.sum(axis=(1, 2), keepdims=True) / sizes.sum()
        statistic = (pulls.sum(axis=1) ** 2 / ((pulls**2).sum(axis=1) + TINY)).sum(axis=1)
        if statistic.max() > len(knots) + _SIGNIFICANT * np.sqrt(2 * len(knots)):
            hats[k] = np.maximum(1 - abs(place[..., None] - np.arange(len(knots))), 0)
            curves.spans[k, layout.KNOTS], curves.knots[k, : len(knots)] = len(knots), knots
    return hats
