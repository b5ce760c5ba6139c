"""From clusters and labels to classes. This is the only fit that sees a label, and it starts afresh each time.

Each cluster becomes a component, or several if its labels clearly differ. Then, for component k and class c:

    log odds that k is c = Σ over the labels c of  log(chance of that label if k is c / chance of it if not)

So a wrong label costs a name its certainty only until a few agree. A component with no label may be a group.
"""

import math
from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints, Mask
from ..contract import NO_CLASS
from . import mixture as layout
from .clustering import Clustering, Points, distances, settle
from .curves import GROUP, IS_READING, VALUE, Curves
from .mixture import Mixture
from .mixture_fitting import Data, fit_gaussians, fit_mixture, judge_all, reading_means
from .statistics import TINY, beyond_chance
from .summary import GROSS

_WRONG, _WRONG_EVIDENCE = 0.06, 10.0  # the share of labels that is guessed to be wrong, and how many that counts for
_MIXED, _log_gamma = 0.15, np.vectorize(math.lgamma)  # the Dirichlet prior on a cluster's labels
_ENOUGH = 12  # labels that make a component of a cluster that is not to be trusted


class Evidence(NamedTuple):
    summaries: Floats  # in the order of their labels, after those that have none
    labels: Ints
    is_recent: Mask


def name_clusters(
    mixture: Mixture, names: Floats, curves: Curves, clusters: Mixture, evidence: Evidence, presumed: bool
) -> bool:
    """Fill in the classes' mixture and its names. Returns whether unlabelled passes are trusted, or `presumed` so."""
    summaries, labels, is_recent = evidence
    classes, source = names.shape[1], reading_means(summaries, curves)
    near = judge_all(clusters, summaries)[0] + 1e-9
    near /= near.sum(axis=0)
    labels = _without_outdated(near, labels)
    given = np.eye(classes + 1)[labels, :classes]  # by pass and class
    cells, points = _cells(near, given, labels), None
    if 0 < len(source) <= GROUP:
        points = Points.of(Data.of(summaries, source, curves), near)
    trust = not given.any() or (
        points is not None and (presumed or _are_earned(settle(points, near, 1), clusters, cells))
    )
    weights = np.where(labels >= 0, 1.0, trust)
    home, owner = _components(cells, trust, len(names) - 1)
    if not len(home):
        home, owner = np.zeros(1, int), np.full(1, NO_CLASS)
    agrees, others = owner[:, None] == labels, max(len(np.unique(labels[labels >= 0])) - 1, 1)

    belonging = near[home] * agrees + 1e-6 * agrees
    belonging = np.where(labels >= 0, belonging / (belonging.sum(axis=0) + TINY), 0)
    belonging += near[home] * (labels < 0) * (np.bincount(home)[home] == 1)[:, None]
    wrong, apart = _WRONG, np.full((len(home), len(home)), np.inf)
    if points is not None:
        for rounds, weight in ((3, 0.1), (20, 1.0)):
            told = np.where(labels < 0, 1.0, np.where(agrees, 1 - wrong, wrong / others))
            found = settle(points, belonging, rounds, np.where(labels >= 0, 1.0, trust * weight), told)
            belonging, wrong = found.belonging, _wrong_share(found.belonging, agrees, labels)
        apart = distances(found.means)
    data = Data.of(summaries, _telling(summaries, curves, belonging * weights), curves)
    fit_mixture(mixture, curves, data, belonging * weights, is_recent)
    chances, strangeness = judge_all(mixture, summaries)
    if trust and (labels < 0).any():
        belonging = chances * np.where(labels < 0, 1.0, np.where(agrees, 1 - wrong, wrong / others))
        belonging /= belonging.sum(axis=0) + np.where(labels < 0, 1 - chances.sum(axis=0), 0) + TINY
        fit_mixture(mixture, curves, data, belonging * weights, is_recent)
        chances, strangeness = judge_all(mixture, summaries)

    count, labelled = len(home), labels >= 0
    own, fitting = chances[:, labelled] + 1e-9, np.where(agrees[:, labelled], 1 - wrong, wrong / others)
    rest = (own * fitting).sum(axis=0) - own * fitting + 1e-9
    odds = np.log((own * (1 - wrong) + rest) / (own * wrong / others + rest)) @ given[labelled]
    odds += np.log(3) * (owner[:, None] == np.arange(classes)) + np.where(given.any(axis=0), 0, -np.inf)
    nameless = np.full(count, -1.0)
    shares = np.exp(mixture.components[layout.LOG_SHARE, :count])
    for k in np.flatnonzero(owner == NO_CLASS):
        odds[k], nameless[k] = _unnamed(apart[k], owner, shares[k], labelled.sum(), classes)
    odds = np.exp((both := np.column_stack([odds, nameless])) - both.max(axis=1, keepdims=True))
    names[:], names[:count] = 0, odds[:, :classes] / odds.sum(axis=1, keepdims=True)
    names[count] = given.any(axis=0) / (others + 1)
    mixture.components[layout.LOG_SHARE, count] -= 0 if trust else 1e3
    mixture.components[layout.LABELS, :count] = belonging @ labelled
    mixture.components[layout.NUMBER, :count] = clusters.components[layout.NUMBER, home] * (owner == NO_CLASS)
    if labelled.any():  # a known vessel is no stranger
        mixture.tuning[layout.TOLERANCE] *= max(
            1.2 * np.quantile(strangeness[labelled | (not trust)], 0.997, method="lower"), 1
        )
    return trust


def _are_earned(found: Clustering, clusters: Mixture, cells: Floats) -> bool:
    """Whether the clusters are the classes: they are near enough Gaussian, and stand apart or agree with the labels."""
    widths, labels = clusters.components[layout.WIDTH, : len(cells)], cells.sum(axis=1)
    if (
        len(cells) < 2
        or np.log(found.nearest + 1e-9).var() * len(found.points) > 5
        or widths.max() > 1.8 * widths.min()
    ):
        return False
    # The log odds that each cluster's labels are alike, against their being drawn at random.
    classes = max(int(np.count_nonzero(cells.any(axis=0))), 1)
    alike = _log_gamma(cells + _MIXED).sum() - cells.size * math.lgamma(_MIXED)
    alike += len(cells) * math.lgamma(classes * _MIXED) - _log_gamma(labels + classes * _MIXED).sum()
    odds = alike + labels.sum() * np.log(classes) + np.clip(distances(found.means).min() - 4.5, -3, 4)
    return bool(odds > 3 and cells.max(axis=1).sum() > 0.8 * labels.sum())


def _wrong_share(belonging: Floats, agrees: Mask, labels: Ints) -> float:
    wrong = np.vecdot(belonging, ~agrees & (labels >= 0)).sum()
    return min(float(wrong + _WRONG * _WRONG_EVIDENCE) / ((labels >= 0).sum() + _WRONG_EVIDENCE), 0.4)


def _without_outdated(near: Floats, labels: Ints) -> Ints:
    """A class has moved if the latest labels of its cluster say another, while its own now come elsewhere."""
    labels, cluster, latest = labels.copy(), near.argmax(axis=0), np.arange(len(labels)) >= len(labels) - 32
    for k in range(len(near)):
        own = labels[(cluster == k) & (labels >= 0)]
        usual = np.bincount(own, minlength=1).argmax()
        contradicted = len(own) >= 16 and (own[-8:] == usual).sum() <= 1 and (own[:-8] == usual).mean() > 0.7
        if contradicted and (latest & (labels == usual) & (cluster != k)).sum() >= 4:
            labels[(cluster == k) & (labels == usual)] = NO_CLASS
    return labels


def _cells(near: Floats, given: Floats, labels: Ints) -> Floats:
    """Each cluster's labels, by class. Where clusters overlap, a label goes where its like are common."""
    sizes, known = near.sum(axis=1, keepdims=True), labels >= 0
    near, given, labels = near[:, known], given[known], labels[known]
    counted = near
    for _ in range(3):
        counted = near * ((counted @ given)[:, labels] - counted + 0.3) / (sizes + 1)
        counted /= counted.sum(axis=0)
    return counted @ (given * np.linspace(1, 1.001, len(labels))[:, None])


def _components(cells: Floats, trust: bool, most: int) -> tuple[Ints, Ints]:
    """Each one's cluster and class, from how many labels of each class each cluster has. Later ones win ties."""
    in_cluster, in_class = cells.sum(axis=1, keepdims=True), cells.sum(axis=0)
    leads = (cells == cells.max(axis=1, keepdims=True, initial=0)) & (cells > (0.5 if trust else _ENOUGH))
    strays = (in_cluster - cells.max(axis=1, keepdims=True, initial=0)) / max(cells.shape[1] - 1, 1)
    stray_share = min(np.median(strays / (in_cluster + TINY)), 0.3 / max(cells.shape[1] - 1, 1))
    chance = in_cluster * max(stray_share, _WRONG / max(cells.shape[1] - 1, 1))
    purity = cells**2 / (in_cluster + TINY)
    chosen = leads | (cells > chance + 3 * np.sqrt(chance) + (1.5 if trust else _ENOUGH))
    best = (purity == purity.max(axis=0)) & (in_class > 0) & ~chosen.any(axis=0)
    rank = np.where(best | chosen & (cells == (cells * chosen).max(axis=0)), np.inf, cells)
    home, owner = np.nonzero(chosen | best)
    unnamed = np.flatnonzero(~(chosen | best).any(axis=1) & trust)
    order = np.argsort(-np.append(rank[home, owner], np.full(len(unnamed), _ENOUGH)), kind="stable")[:most]
    return np.append(home, unnamed)[order], np.append(owner, np.full(len(unnamed), NO_CLASS))[order]


def _telling(summaries: Floats, curves: Curves, belonging: Floats) -> Ints:
    """The readings' means; and any spread, or condition of the vessel's own, that tells components apart."""
    values, is_reading = summaries[:, VALUE], (curves.scales[IS_READING] > 0).repeat(2)
    is_mean, seen = np.arange(values.shape[1]) % 2 == 0, np.asarray(~np.isnan(values).all(axis=0))
    steady = np.nan_to_num(values[:, ~is_reading & is_mean])
    # Speed differs from one pass to the next. Weather does not, and says nothing of the class.
    is_own = np.zeros(len(seen), bool)
    is_own[~is_reading & is_mean] = (np.diff(steady, axis=0) ** 2).sum(axis=0) > steady.var(axis=0) * len(steady)
    tried = np.flatnonzero(seen & (is_reading & ~is_mean | is_own & (len(values) >= len(belonging) + _ENOUGH)))
    kept = seen & is_reading & is_mean
    if len(tried) and len(belonging) > 1:
        data = Data.of(summaries, tried, curves)
        fit = fit_gaussians(data._replace(responses=data.responses[:0]), belonging, tried < 0)
        sizes = (fit.trust / (fit.variation[:, None] + fit.data.noise)) @ fit.members
        centre = np.vecdot(sizes, fit.means) / (sizes.sum(axis=1) + TINY)
        kept[tried] = beyond_chance(np.vecdot(sizes, (fit.means - centre[:, None]) ** 2), len(belonging) - 1) > 0
        if is_reading.all():  # a class far noisier than the rest has its looks taken for faults, and an erratic mean
            kept[tried[kept[tried] & (np.ptp(fit.means, axis=1) > 2 * np.log(GROSS))] - 1] = False
    return np.flatnonzero(kept)


def _unnamed(apart: Floats, owner: Ints, share: float, labels: int, classes: int) -> tuple[Floats, float]:
    """The log odds that a cluster with no label is of each class, by its distances, and that it is of none."""
    nearest = np.array([apart[owner == c].min(initial=np.inf) for c in range(classes)])
    if not np.isfinite(nearest).any():
        return np.full(classes, -np.inf), 0.0
    named = owner[owner >= 0]
    second_homes = len(named) - len(np.unique(named))
    unseen = -labels * np.log1p(-min(share, 0.9))  # had it been of a known class, it would likely have a label by now
    gap = min(nearest.min() - 3.0, 0) * 6
    return -6 * np.log(nearest / nearest.min()) - 1, min(unseen, 5) + gap - 2 * min(second_homes, 2)
