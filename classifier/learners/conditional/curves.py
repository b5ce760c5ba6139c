"""Taking the conditions out of a look. For each feature, with s its logarithm or itself:

    value = (s - centre) · factor - Σ slope · term - Σ table(condition) - its node's offset - shift
    noise = exp(Σ noise slope · basis) · its node's factor

The basis is 1, then each condition and its logarithm. A term is the product of two entries of the basis. A table
is a broken line, for the steps and ripples that the terms miss. The shift is how far the readings have drifted.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints
from ...kernels.compiled import inlined, outlined
from ..arithmetic import clip, dot
from ..state import Shapes

MOST_KNOTS = 48
MOST_PAIRED = 6  # conditions whose products with each other are terms
MOST_NODES = 256  # later ones are taken to be like the rest
GROUP = 32  # numbers are correlated only within groups of so many, which keeps the cost linear
FARTHEST = 1e3  # values are cut off here, so that no square overflows

# The rows of Curves.scales, by feature. A FACTOR of 0 marks one that has not varied yet.
IS_READING, LOGGED, CENTRE, FACTOR = range(4)
SHIFT, RATE = 4, 5  # its drift, and how fast that grows with each pass
TAILS, CARRY = 6, 7  # of its noise: the degrees of freedom, as Student's t, and the correlation from look to look
# A reading goes missing below its FLOOR, which is blurred by the variance SOFTNESS, and at random at the rate DROPOUT.
# That is 0 if it has no floor. LEVEL and BREADTH are the mean and variance of all vessels' values.
FLOOR, SOFTNESS, DROPOUT, LEVEL, BREADTH = range(8, 13)
# The columns of Curves.spans, by condition: it is held between LOW and HIGH, and its logarithm is taken from ORIGIN.
COLUMN, KNOTS, LOW, HIGH, ORIGIN, MIDDLE, STRETCH, LOG_MIDDLE, LOG_STRETCH = range(9)
OFFSET, EXTRA_NOISE = range(2)  # of a node
# The rows of an adjusted look. A missing VALUE may have been below its BOUND.
VALUE, NOISE, BOUND, EFFECT = range(4)


def term_pairs(conditions: int) -> Ints:
    """The basis itself, the square of each logarithm, and the products of conditions and of their logarithms."""
    pairs = [(0, b) for b in range(1 + 2 * conditions)] + [(2 * k + 2, 2 * k + 2) for k in range(conditions)]
    paired = range(min(conditions, MOST_PAIRED))
    return np.array(pairs + [(2 * k + b, 2 * m + b) for k in paired for m in range(k) for b in (1, 2)])


class Curves(NamedTuple):
    scales: Floats
    spans: Floats
    slopes: Floats  # by feature and term
    noise_slopes: Floats  # by feature and entry of the basis
    knots: Floats  # by condition
    tables: Floats  # by condition, knot and feature
    if_missing: Floats  # by condition and feature: the variance that is added when the condition is missing
    nodes: Floats  # by node, OFFSET and EXTRA_NOISE, and feature. The last stands for no node, and stays zero.
    correlation: Floats  # of the first features' noise, within passes; zero if passes have had one look each
    scratch_pairs: Ints
    scratch_terms: Floats

    @classmethod
    def blank(cls, is_condition: Sequence[bool]) -> "Curves":
        width, count = len(is_condition), sum(is_condition)
        pairs, scales, spans = term_pairs(count), np.zeros((13, width)), np.zeros((count, 9))
        scales[IS_READING], spans[:, COLUMN] = np.logical_not(is_condition), np.flatnonzero(is_condition)
        shapes = (width, len(pairs)), (width, 1 + 2 * count), (count, MOST_KNOTS), (count, MOST_KNOTS, width)
        more = (count, width), (MOST_NODES + 1, 2, width), (min(width, GROUP),) * 2
        return cls._make([scales, spans, *map(np.zeros, shapes + more), pairs, np.ones(len(pairs))])

    def filled(self) -> Shapes:
        knots, nodes = int(self.spans[:, KNOTS].max(initial=0)), np.flatnonzero(self.nodes.any(axis=(1, 2)))
        return {"nodes": (nodes.max(initial=-1) + 1,)} | dict.fromkeys(["knots", "tables"], (len(self.knots), knots))


@outlined
def adjust(curves: Curves, node: int, row: Floats, look: Floats) -> None:
    scales, spans, slopes, noise_slopes, knots, tables, if_missing, nodes, _, pairs, terms = curves
    node = node if 0 <= node < MOST_NODES else MOST_NODES
    for j in range(len(row)):
        look[EFFECT, j], look[NOISE, j] = nodes[node, OFFSET, j] + scales[SHIFT, j], 0.0
    for k in range(len(spans)):
        condition = row[int(spans[k, COLUMN])]
        if math.isnan(condition) or not spans[k, STRETCH]:
            terms[2 * k + 1] = terms[2 * k + 2] = 0.0
            for j in range(len(row)):
                look[NOISE, j] += if_missing[k, j]
            continue
        condition = min(max(condition, spans[k, LOW]), spans[k, HIGH])
        terms[2 * k + 1] = (condition - spans[k, MIDDLE]) * spans[k, STRETCH]
        terms[2 * k + 2] = (math.log(condition - spans[k, ORIGIN]) - spans[k, LOG_MIDDLE]) * spans[k, LOG_STRETCH]
        if spans[k, KNOTS]:
            below = 0
            for above in range(1, int(spans[k, KNOTS]) - 1):
                below += condition > knots[k, above]
            share = min(max((condition - knots[k, below]) / (knots[k, below + 1] - knots[k, below]), 0.0), 1.0)
            for j in range(len(row)):
                look[EFFECT, j] += tables[k, below, j] * (1 - share) + tables[k, below + 1, j] * share
    for t in range(noise_slopes.shape[1], len(terms)):
        terms[t] = terms[pairs[t, 0]] * terms[pairs[t, 1]]

    for j in range(len(row)):
        reading, exponent = row[j], noise_slopes[j, 0]
        if scales[IS_READING, j]:
            look[EFFECT, j] += dot(slopes[j], terms)
            exponent = dot(noise_slopes[j], terms)
        if scales[LOGGED, j]:
            reading = math.log(reading) if reading > 0 else math.nan
        value = clip((reading - scales[CENTRE, j]) * scales[FACTOR, j], FARTHEST) - look[EFFECT, j]
        look[VALUE, j] = value if scales[FACTOR, j] and not math.isnan(reading) else math.nan
        look[NOISE, j] += math.exp(clip(exponent, 2 * math.log(FARTHEST))) * (1 + nodes[node, EXTRA_NOISE, j])
        look[BOUND, j] = scales[FLOOR, j] - look[EFFECT, j]


@inlined
def in_usual_conditions(scales: Floats, look: Floats, row: Floats, out: Floats) -> None:
    """A look less its conditions' effect, in its own units, which keep their meaning when the curves are refitted."""
    for j in range(len(row)):
        step = look[EFFECT, j] / scales[FACTOR, j] if scales[FACTOR, j] else 0.0
        out[j] = row[j] * math.exp(-clip(step, 50.0)) if step and scales[LOGGED, j] else row[j] - step
