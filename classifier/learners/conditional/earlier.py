"""Version 1 kept a fitted model and no contacts. So contacts are drawn from that model, for this one to learn.

Its arrays are by channel: 2j is the logarithm of feature j, and 2j + 1 is the feature as it is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....broker.events import Floats, Ints
from ..contract import NO_NODE, Plan, labelled
from ..state import Arrays
from . import knowledge, nodes
from .curves import FACTOR, LOGGED
from .history import MOST_CONTACTS
from .knowledge import Knowledge
from .mixture import SIZE

_CONDITIONS = ("range", "speed", "sea_state", "turbidity")
_GROUP = 24  # of correlated features
_LOOKS, _FEWEST = 16, 4  # of a drawn pass, and contacts of a class


def lessons(old: Arrays, features: Sequence[Any], many: bool) -> Plan:
    """Contacts with version 1's means and covariance: `many`, or about as many of each class as it had learned."""
    random, channel = np.random.default_rng(0), _channels(old)
    seen, looks = old["classes.contacts"][channel], 1 if old["features.lone_share"][0] > 0.5 else _LOOKS
    most = MOST_CONTACTS // seen.shape[1]
    counts = np.clip(np.rint(seen.max(axis=0, initial=0)), most if many else _FEWEST, most)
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
            column[:] = np.where(np.isnan(column), _condition(random, old, k, column.shape), column)
            units[k] = column / old["terms.unit"][k]
    if old["curves.slopes"].shape[1]:
        terms = _terms(*units)
        standard = ((terms - old["terms.terms.mean"][0]) / old["terms.spread"])[..., :5]
        errors *= np.exp(np.clip(standard @ old["curves.noise_slopes"][channel].T, -5, 5) / 2)
        readings = in_own_units(values + terms @ old["curves.slopes"][channel].T + errors)
        rows = np.where(old["features.is_condition"], rows, readings)

    starts = np.arange(len(labels)) * looks
    steps = labelled(0 * starts, starts, starts + looks, labels)
    return Plan(np.clip(np.vstack(list(rows)), -1e38, 1e38), np.full(starts[-1] + looks, NO_NODE), starts[:0], steps)


def carry_on(old: Arrays, state: Knowledge) -> None:
    """Once those are learned, take over what has the same meaning in both versions."""
    channel, scales, table = _channels(old), state.curves.scales, state.nodes.table
    table[:, nodes.OFFSET] = old["nodes.offset"][:, channel] * scales[FACTOR] * (scales[LOGGED] != channel % 2)
    table[:, nodes.LOOKS], table[:, nodes.ROUGHNESS] = (
        old["nodes.weight"][:, channel],
        old["nodes.roughness"][:, channel],
    )
    for row, name in ((nodes.LAST, "last"), (nodes.REPEATS, "repeats"), (nodes.BEGAN_WITH, "began_with")):
        table[:, row] = old[f"nodes.{name}"]
    state.nodes.highest[0] = np.flatnonzero(table.any(axis=(1, 2))).max(initial=0)
    contacts, mislabelled, tolerance = old["belief.tuning"][:3]
    state.counts[knowledge.CONTACTS], state.tuning[:] = contacts, (tolerance, tolerance, mislabelled)
    state.mixture.frequency[:], state.drift.alarms[:] = old["belief.frequency"], old["drift.alarms"]
    for stack in (state.weighing.alone, state.weighing.pooled):  # the others have seen no real contact yet
        stack.weights[:] = 1, 0, 0, 0
    state.weighing.lead[:] = 0
    state.counts[knowledge.USES_SPREAD] = (state.mixture.source % 2).any()
    sizes, owner = state.mixture.components[SIZE], state.mixture.owner
    sizes[:] = np.minimum(sizes, old["classes.contacts"].max(axis=0, initial=1)[owner])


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
