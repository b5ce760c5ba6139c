"""What the classes' mixture can say beyond a verdict: its working, and which passes are worth labelling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import memory, mixture
from .curves import CENTRE, EFFECT, FACTOR, LOGGED, VALUE
from .mixture_fitting import judge_all
from .steps import Knowledge

_NEXT_OF_A_KIND = 0.25  # of a label's worth is left, once one like it has been given


def working(state: Knowledge, features: Sequence[Any]) -> list[dict[str, Any]]:
    """For each class, by its likeliest component, of the look that was judged last. A reading that is missing or set
    aside has no `evidence`."""
    classes, scales, (size, count, responses) = state.classes, state.curves.scales, state.classes.sizes
    means = np.flatnonzero(classes.source[:size] % 2 == 0)
    columns, (sources, powers) = classes.source[means] // 2, classes.responses[:responses].T
    conditions = np.clip(state.scratch.summary[VALUE, sources], -mixture.FARTHEST_RESPONSE, mixture.FARTHEST_RESPONSE)
    values = np.einsum("r,rdm->dm", np.nan_to_num(conditions**powers), classes.slopes[:responses, means, :count])
    values += classes.means[means, :count] + state.scratch.looks[-1, EFFECT, columns, None]
    on_scale = scales[CENTRE, columns, None] + values / scales[FACTOR, columns, None]
    expected = np.where(scales[LOGGED, columns, None], np.exp(np.minimum(on_scale, 99)), on_scale)

    used, width = classes.scratch_errors[means, -1] > 0, classes.components[mixture.WIDTH, :count]
    errors, distances = classes.scratch_errors[means[used]], classes.scratch[mixture.DISTANCE, :count]
    evidence = -(errors[:, :count] ** 2 / (errors[:, -1:] * width) + np.log(math.tau * errors[:, -1:] * width)) / 2
    scores, names = -(distances + used.sum() * np.log(width)) / 2, state.names[:count]
    likeliest = np.where(names >= names.max(axis=0) / 2, scores[:, None], -np.inf).argmax(axis=0)
    return [
        {
            "log_likelihood": float(scores[m]),
            "distance": math.sqrt(distances[m]),
            "expected": {features[j]: value for j, value in zip(columns, expected[:, m].tolist(), strict=True)},
            "evidence": {features[j]: value for j, value in zip(columns[used], evidence[:, m].tolist(), strict=True)},
        }
        for m in likeliest
    ]


def worth_labelling(state: Knowledge, contacts: Sequence[int]) -> list[float]:
    """Mostly the traffic whose name a label would settle, if the pass is typical of it. Clutter is worth nothing."""
    slots = {contact: slot for slot, contact in enumerate(state.memory.facts[memory.CONTACT].tolist())}
    known, worth = [n for n, contact in enumerate(contacts) if contact in slots], np.zeros(len(contacts))
    if known and (count := state.classes.sizes[mixture.COMPONENTS]):
        chances, strangeness = judge_all(state.classes, state.memory.summaries[[slots[contacts[n]] for n in known]])
        names, components = state.names[:count], state.classes.components[:, :count]
        # A named cluster may yet hold two classes, and the less so the more labels agree.
        doubt = 1 - names.max(axis=1, initial=0) + 0.3 * 0.5 ** components[mixture.LABELS]
        own, nearest = (np.exp(components[mixture.LOG_SHARE]) * doubt) @ chances**2, chances.argmax(axis=0)
        own *= np.exp(-np.minimum(strangeness, 9) / 4)
        for m in range(count):
            alike = np.flatnonzero(nearest == m)
            own[alike[np.argsort(-own[alike])]] *= _NEXT_OF_A_KIND ** np.arange(len(alike))
        worth[known] = own + 0.002 * (1 - (chances.T @ names).max(axis=1, initial=0))
    return list(worth.tolist())
