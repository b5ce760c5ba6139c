"""Earlier versions of the learner, as lessons for this one.

Version 2 remembered its contacts. Version 1 kept only a fitted model, so contacts are drawn from that. Its arrays are
by channel: 2j is the logarithm of feature j, and 2j + 1 is the feature as it is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....broker.events import Floats, Ints, Mask
from ..contract import NO_NODE, Plan, labelled
from ..state import Arrays, copy_corner
from . import curves
from .curves import Curves
from .memory import HELD
from .mixture import LOG_SHARE, TOLERANCE, Mixture
from .steps import Knowledge
from .survey import summarise_all, survey

_CONDITIONS = ("range", "speed", "sea_state", "turbidity")
_GROUP = 24  # of correlated features
_LOOKS, _FEWEST, _MOST = 16, 20, 1_000  # of a drawn pass; drawn contacts of a class, and in all


def remembered_lessons(old: Arrays) -> Plan:
    label, count, number = old["history.contacts"]
    slots = np.argsort(number)
    slots = slots[old["history.trust"][slots] > 1e-3]  # the others were of a class that had since changed
    rows = old["history.looks"][slots][np.arange(old["history.looks"].shape[1]) < count[slots, None]]
    logged, _, factor, _ = old["curves.scales"]
    offsets = old["nodes.table"][1:, 0] / np.where(factor, factor, np.inf)
    return _at_nodes(rows, count[slots], label[slots], offsets, logged > 0)


def take_over_fit(old: Arrays, state: Knowledge) -> None:
    """Answer with version 2's own curves and classes until the next fit."""
    scales, memory, classes = state.curves.scales, state.memory, state.classes
    new = Curves.blank((scales[curves.IS_READING] == 0).tolist())
    new.scales[[curves.LOGGED, curves.CENTRE, curves.FACTOR, curves.TAILS]] = old["curves.scales"]
    new.spans[:, curves.KNOTS], new.spans[:, curves.LOW :] = old["curves.knot_count"], old["curves.spans"][:, :7]
    for array, name in zip(new[2:7], ("slopes", "noise_slopes", "knots", "tables", "guesswork"), strict=True):
        copy_corner(old[f"curves.{name}"], array)
    copy_corner(old["nodes.table"][1:, :1], new.nodes)
    new.correlation[:], same = state.curves.correlation, new.scales[curves.LOGGED] == scales[curves.LOGGED]
    ratio: Floats = same * new.scales[curves.FACTOR] / np.where(scales[curves.FACTOR], scales[curves.FACTOR], np.inf)
    memory.shifts[:] = (memory.shifts - scales[curves.SHIFT]) * ratio
    summarise_all(new, memory, np.arange(memory.sizes[HELD]))
    found = survey(new, Mixture.blank(0, len(same), len(new.spans)), memory, with_curves=False)
    for own, fitted in zip([*state.curves, *state.clusters], [*new, *found.clusters], strict=True):
        own[...] = fitted

    (size, count, _), source, owner = old["mixture.sizes"], old["mixture.source"], old["mixture.owner"]
    (evidence, share, width), frequency = old["mixture.components"], old["mixture.frequency"] + 3
    tables = old["mixture.slopes"][..., owner], old["mixture.variation"], old["mixture.noise_correlation"]
    means, shares = old["mixture.means"] + old["mixture.shift"][source, None], share * frequency[owner]
    components = np.array([np.log(shares / shares.sum()), width * (1 + 1 / evidence), evidence])
    parts = old["mixture.sizes"], classes.tuning.copy(), source, old["mixture.responses"], components, means
    for own, array in zip(classes, [*parts, np.ones(size), *tables], strict=False):
        own[...] = 0
        copy_corner(array, own)
    classes.components[LOG_SHARE, count], state.names[:] = -1e3, 0
    state.names[np.arange(count), owner], state.names[count] = 1, 1 / max(len(frequency), 2)
    classes.tuning[TOLERANCE] = max(classes.tuning[TOLERANCE], old["tuning"][:2].max())


def unchanged(version: int, old: Arrays) -> Arrays:
    """The arrays that mean the same today. Version 1's other opinions would have seen no real contact."""
    alarms = old["drift.alarms"]
    kept = {
        name.replace("weighing.", "others."): old[name] for name in old if name.startswith(("others.", "weighing."))
    }
    kept.pop("others.lead", None)
    return (kept if version > 1 else {}) | {"alarms": alarms[: 1 + min(alarms[0], len(alarms) - 1)]}


def _at_nodes(rows: Floats, counts: Ints, labels: Ints, offsets: Floats, logged: Mask) -> Plan:
    """Give looks that have no node to each of the nodes in turn, with its offsets."""
    used, nodes = np.flatnonzero(offsets.any(axis=1)), np.full(len(rows), NO_NODE)
    if len(used):
        nodes = np.random.default_rng(0).choice(used, len(rows))
        rows = rows * np.exp(np.clip(offsets[nodes] * logged, -50, 50)) + offsets[nodes] * ~logged
    lessons = labelled(0 * counts, counts.cumsum() - counts, counts.cumsum(), labels)
    return Plan(np.clip(rows, -1e38, 1e38), nodes, counts[:0], lessons)


def drawn_lessons(old: Arrays, features: Sequence[Any]) -> Plan:
    """Contacts with version 1's means and covariance, and about as many of each class as it had learned."""
    random, channel = np.random.default_rng(0), _channels(old)
    seen, looks = old["classes.contacts"][channel], 1 if old["features.lone_share"][0] > 0.5 else _LOOKS
    counts = np.clip(np.rint(seen.max(axis=0, initial=0)), _FEWEST, _MOST // seen.shape[1])
    labels = random.permutation(np.repeat(np.arange(len(counts)), counts.astype(int)))
    level, variation, share = (
        old[f"classes.{name}"][channel].T[labels] for name in ("level", "variation", "noise_share")
    )
    noise = (share * old["curves.noise"][channel])[:, None]
    vessels = _draws(random, labels, old["of_vessels.matrix"]) * np.sqrt(variation + (looks == 1) * noise[:, 0])
    errors = _draws(random, np.arange(len(labels)).repeat(looks), old["of_noise.matrix"]) * (looks > 1)
    errors = errors.reshape(len(labels), looks, -1) * np.sqrt(noise)
    values, known = (level + vessels)[:, None] + 0 * errors, seen.T[labels, None] > 0

    def in_own_units(values: Floats) -> Floats:
        return np.where(known, np.where(channel % 2, values, np.exp(np.minimum(values, 80))), np.nan)

    rows, units = in_own_units(values + errors), np.ones((len(_CONDITIONS), len(labels), looks))
    for k, name in enumerate(_CONDITIONS):
        if name in features and old["terms.unit"][k]:
            column = rows[..., features.index(name)]
            column[:] = np.where(np.isnan(column), _condition(random, old, k, (len(labels), 1 if k else looks)), column)
            units[k] = column / old["terms.unit"][k]
    if old["curves.slopes"].shape[1]:
        terms = _terms(*units)
        standard = ((terms - old["terms.terms.mean"][0]) / old["terms.spread"])[..., :5]
        errors *= np.exp(np.clip(standard @ old["curves.noise_slopes"][channel].T, -5, 5) / 2)
        readings = in_own_units(values + terms @ old["curves.slopes"][channel].T + errors)
        rows = np.where(old["features.is_condition"], rows, readings)

    offsets, rows = old["nodes.offset"][1:, channel], np.vstack(list(rows))
    return _at_nodes(rows, np.full(len(labels), looks), labels, offsets, channel % 2 == 0)


def _channels(old: Arrays) -> Ints:
    logged = (old["features.log_lead"] >= 0) & old["classes.contacts"][::2].any(axis=1)
    return np.asarray(2 * np.arange(len(logged)) + ~logged)


def _draws(random: np.random.Generator, groups: Ints, matrix: Floats) -> Floats:
    """Standard Gaussian rows that sum to zero in each group and, as far as they can, have just these correlations."""
    draws = random.normal(size=(len(groups), len(matrix)))
    sums = np.zeros((groups.max() + 1, len(matrix)))
    np.add.at(sums, groups, draws)
    draws -= sums[groups] / np.bincount(groups)[groups, None]
    for first in range(0, len(matrix), _GROUP):
        part = draws[:, first : first + _GROUP]
        lower = np.tril(matrix[first : first + _GROUP, : part.shape[1]], -1)
        sizes, axes = np.linalg.eigh(lower + lower.T + np.eye(len(lower)))
        if (freedom := len(groups) - len(sums)) >= len(lower):
            part[:] = part @ np.linalg.inv(np.linalg.cholesky(part.T @ part / freedom)).T
        part[:] = part @ (axes * np.sqrt(np.maximum(sizes, 0))).T
    return draws


def _condition(random: np.random.Generator, old: Arrays, k: int, shape: tuple[int, ...]) -> Floats:
    """Values with about the condition's mean and variance, and no tails in which the old curves were never tried."""
    seen, mean, squares = (old[f"terms.conditions.{name}"][0, k] for name in ("seen", "mean", "squares"))
    reach = 2 * np.sqrt(squares / max(seen - 1, 1))
    least = max(mean - reach, mean / 8) if mean > reach / 2 else mean - reach
    return np.asarray(old["terms.unit"][k] * random.uniform(least, mean + reach, shape))


def _terms(far: Floats, fast: Floats, sea: Floats, murk: Floats) -> Floats:
    log_far, log_fast, root_murk = *(np.log((abs(v) + 0.002) / 1.002) for v in (far, fast)), np.sqrt(abs(murk)) - 1
    far, fast, sea, murk = far - 1, fast - 1, sea - 1, murk - 1
    alone = log_far, log_fast, sea, murk, log_far**2, far, fast, log_fast**2, sea**2, root_murk
    return np.stack([*alone, far * murk, far * sea, log_far * log_fast, fast * sea, log_far**3, sea * murk], axis=-1)
