"""The compiled steps: answering a look and its pass, and remembering a pass. All that is fitted is fitted in Python."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....broker.events import Floats, Ints
from ...kernels.alarms import new_alarms, used_length
from ...kernels.compiled import inlined, outlined
from ...kernels.window import spaced
from .. import contract
from ..arithmetic import fill, likeliest
from ..contract import ALONE, NO_CLASS, POOLED, implements
from ..state import Shapes
from .curves import CARRY, NOISE, SHIFT, VALUE, Curves, adjust, in_usual_conditions
from .memory import COUNT, LABEL, LOOKS, ORDER, Memory, find, keep, make_room
from .mixture import CHANCE, COMPONENTS, LABELS, NUMBER, TOLERANCE, Mixture, draw_towards, judge
from .others import VOTE, Others, ask, average, teach, vote
from .summary import MOST_LOOKS, SUMS, add, conclude, summarise

_KEPT_LOOKS = 16  # of an open pass, from which it is summed up afresh after a fault, or when the curves change
_LOOKS_TESTED = 8  # of each contact, by the others
_CLUTTER, _LONG = 6, 18  # a pass is clutter if it is so many times shorter than is usual, or than this

# Knowledge.counts. STORED passes are the clock of the fits, and Python is due at WAKE, or to RENAME the clusters.
STORED, WAKE, RENAME, REVISION = range(4)
# Labels so far, those that the classes were fitted to, and how many will bring the next fit. Others have had TAUGHT.
GIVEN, NAMED, NEXT_NAMING, TAUGHT = range(4, 8)
WATCHED, SURVEYED, ADOPTION, CURVED, ALARMED, COVERED = range(8, 14)  # see schedule.py
NEWS, CORRECTION, RETRACTION = 1, 2, 3  # the reasons to RENAME
# Knowledge.tuning: the USUAL_LOOKS of a pass, the recent share of labels that were a SURPRISE, the RELIANCE on the
# mixture beside the others' vote, and the DOUBT that is left in any verdict.
USUAL_LOOKS, SURPRISE, RELIANCE, DOUBT, GAIN = range(5)
# An open pass's memory has these, then its sums, the others' summed opinions, and its kept looks.
_LOOKS, _REVISION, _STRIDE, _HEADER = range(4)


class Workspace(NamedTuple):
    looks: Floats  # adjusted; the last is the one that was last asked about
    rows: Floats  # the same as they came, or in usual conditions
    nodes: Ints
    summary: Floats
    sums: Floats
    by_class: Floats
    group: Ints  # one entry: that of the last verdict


class Knowledge(NamedTuple):
    """Steps unpack this once and hand on only the parts needed: each use of so large a tuple is slow to compile."""

    curves: Curves
    clusters: Mixture  # found without labels
    classes: Mixture
    names: Floats  # the chance that each of its components is of each class; then how doubt is shared out
    memory: Memory
    others: Others
    counts: Ints
    tuning: Floats
    alarms: Ints
    scratch: Workspace

    @classmethod
    def blank(cls, classes: int, is_condition: Sequence[bool]) -> "Knowledge":
        width, looks = len(is_condition), MOST_LOOKS + 1
        clusters, named = (Mixture.blank(count, width, sum(is_condition)) for count in (0, classes))
        shapes = (2, 2 * width), (SUMS * width,), (3, classes)
        rows = np.zeros((looks, 4, width)), np.zeros((looks, width)), np.zeros(looks, np.int64)
        scratch = Workspace._make([*rows, *(np.zeros(shape) for shape in shapes), np.zeros(1, np.int64)])
        names, memory = np.zeros((named.means.shape[1], classes)), Memory.blank(classes, width)
        rest = Others.blank(classes, width), np.zeros(14, np.int64), np.zeros(5), new_alarms(), scratch
        return cls(Curves.blank(is_condition), clusters, named, names, memory, *rest)

    def filled(self) -> Shapes:
        return {"names": (self.classes.sizes[COMPONENTS] + 1,), "alarms": (used_length(self.alarms),)}


def pass_width(classes: int, features: int) -> int:
    return _HEADER + SUMS * features + 2 * classes + _KEPT_LOOKS * (features + 1)


@inlined
def _others_count(curves: Curves, counts: Ints) -> bool:
    return bool(counts[TAUGHT] and (not len(curves.spans) or 2 * counts[TAUGHT] > counts[GIVEN]))


@outlined
def _by_mixture(mixture: Mixture, names: Floats, summary: Floats, out: Floats) -> tuple[float, float, float, int]:
    """Fill in each class's probability, if it is of any. Returns the chance of that, how strange the vessel is, and
    the chance of the likeliest group, and its number."""
    strangeness, known, grouped, group = judge(mixture, summary), 1e-300 * len(out), 0.0, 0
    fill(out, 1e-300)
    for m in range(mixture.sizes[COMPONENTS]):
        chance = unnamed = mixture.scratch[CHANCE, m]
        for c in range(len(out)):
            out[c], unnamed = out[c] + chance * names[m, c], unnamed - chance * names[m, c]
        known += chance - unnamed
        if unnamed > grouped and mixture.components[NUMBER, m]:
            grouped, group = unnamed, int(mixture.components[NUMBER, m])
    for c in range(len(out)):
        out[c] /= known
    return known, strangeness, grouped, group


@inlined
def _settle(
    found: tuple[float, float, float, int], votes: Floats, shares: Floats, tuning: Floats, group: Ints, out: Floats
) -> bool:
    """Mix in any votes of the others, and share out the doubt. Returns whether a class accepts the vessel."""
    known, strangeness, grouped, number = found
    highest, sure = 0.0, known * (1 - tuning[DOUBT])
    for c in range(len(out)):
        out[c] = out[c] * tuning[RELIANCE] + votes[c] * (1 - tuning[RELIANCE]) if len(votes) else out[c]
        highest, out[c] = max(highest, known * out[c]), sure * out[c] + (1 - sure) * shares[c]
    group[0] = number if grouped > highest and strangeness <= 1 else 0
    return bool(len(out) and strangeness <= 1 and grouped <= highest)


@inlined
def _as_summary(look: Floats, summary: Floats) -> None:
    """One look has a mean but no spread."""
    for j in range(look.shape[1]):
        summary[VALUE, 2 * j], summary[NOISE, 2 * j] = look[VALUE, j], look[NOISE, j]
        summary[VALUE, 2 * j + 1] = math.nan


@implements(contract.predict, Knowledge)
def _predict(state: Knowledge, row: Floats, node: int, out: Floats) -> bool:
    curves, _, mixture, names, _, others, counts, tuning, _, work = state
    looks, rows, nodes, summary, _, _, group = work
    nodes[-1], votes = node, others.scratch[VOTE, :0]
    for j in range(len(row)):
        rows[-1, j] = row[j]
    adjust(curves, node, row, looks[-1])
    _as_summary(looks[-1], summary)
    found = _by_mixture(mixture, names, summary, out)
    if _others_count(curves, counts):
        in_usual_conditions(curves.scales, looks[-1], row, rows[0])
        ask(others, rows[0])
        vote(others, int(ALONE), out, 0, 0.0)
        votes = others.scratch[VOTE, : len(out)]
    return _settle(found, votes, names[mixture.sizes[COMPONENTS]], tuning, group, out)


@implements(contract.pool, Knowledge)
def _pool(state: Knowledge, alone: Floats, accepted: bool, memory: Floats, out: Floats) -> bool:
    curves, _, mixture, names, _, others, counts, tuning, _, work = state
    looks, rows, nodes, summary, _, _, group = work
    width, count, votes = rows.shape[1], int(memory[_LOOKS]) + 1, others.scratch[VOTE, :0]
    opinions_at = _HEADER + SUMS * width
    sums, kept = memory[_HEADER:opinions_at], memory[opinions_at + 2 * len(out) :]
    afresh = count > 1 and memory[_REVISION] != counts[REVISION]
    for j in range(width):  # a running mean cannot undo a fault among its first looks
        afresh |= add(curves.scales, j, looks[-1], curves.scales[CARRY, j], sums) and count <= _KEPT_LOOKS
    stride = _keep_look(kept, count, max(int(memory[_STRIDE]), 1), rows[-1], nodes[-1])
    memory[_LOOKS], memory[_REVISION], memory[_STRIDE] = count, counts[REVISION], stride
    if afresh:
        held = -(-count // stride)
        for i in range(held):
            nodes[i] = kept[i * (width + 1) + width]
            for j in range(width):
                rows[i, j] = kept[i * (width + 1) + j]
        summarise(curves, rows[:held], nodes, stride, looks, sums)
    if _others_count(curves, counts):
        average(others.scratch, memory[opinions_at:], count)
    if count == 1:  # so that a table's row gets the same answer when it is replayed as a contact
        for c in range(len(out)):
            out[c] = alone[c]
        return accepted
    conclude(curves.scales, sums, summary)
    found = _by_mixture(mixture, names, summary, out)
    if _others_count(curves, counts):
        vote(others, int(POOLED), out, 0, 0.0)
        votes = others.scratch[VOTE, : len(out)]
    return _settle(found, votes, names[mixture.sizes[COMPONENTS]], tuning, group, out)


@inlined
def _keep_look(kept: Floats, count: int, stride: int, row: Floats, node: int) -> int:
    """Keep every `stride`th look, and returns the stride, which doubles when there is no room."""
    size = len(row) + 1
    if count > stride * _KEPT_LOOKS:
        stride *= 2
        for at in range(size * _KEPT_LOOKS // 2):
            kept[at] = kept[at + at // size * size]
    if (count - 1) % stride == 0:
        for j in range(size):
            kept[(count - 1) // stride * size + j] = row[j] if j < len(row) else node
    return stride


@implements(contract.group_of, Knowledge)
def _group_of(state: Knowledge) -> int:
    return int(state.scratch.group[0])


@implements(contract.is_due, Knowledge)
def _is_due(state: Knowledge) -> bool:
    return bool(state.counts[RENAME] or state.counts[STORED] >= max(state.counts[WAKE], 1))


@inlined
def summarise_slot(curves: Curves, memory: Memory, slot: int, looks: Floats, sums: Floats) -> None:
    count, stride = memory.facts[COUNT, slot], -(-memory.facts[LOOKS, slot] // memory.facts[COUNT, slot])
    summarise(curves, memory.looks[slot, :count], memory.nodes[slot], stride, looks, sums)
    conclude(curves.scales, sums, memory.summaries[slot])


@implements(contract.review, Knowledge)
def _review(state: Knowledge, rows: Floats, nodes: Ints, lesson: Ints) -> bool:
    curves, _, mixture, names, memory, others, counts, tuning, _, work = state
    kind, label, contact, facts = lesson[contract.KIND], lesson[contract.CLASS], lesson[contract.CONTACT], memory.facts
    slot = find(memory, contact)
    if kind == contract.RETRACTED and slot >= 0:
        facts[LABEL, slot], counts[RENAME] = NO_CLASS, RETRACTION
    if kind == contract.RETRACTED or kind == contract.GONE:
        return True
    if kind != contract.CONTINUED and len(rows) > (facts[LOOKS, slot] if slot >= 0 else 0):
        tuning[USUAL_LOOKS] += (len(rows) - tuning[USUAL_LOOKS]) * min(len(rows) / 200 + 1 / (counts[STORED] + 1), 1.0)
        if slot < 0 and label == NO_CLASS and _CLUTTER * len(rows) < min(tuning[USUAL_LOOKS], _LONG):
            return True
        slot = slot if slot >= 0 else make_room(memory, contact)
        keep(memory, slot, rows, nodes)
        summarise_slot(curves, memory, slot, work.looks, work.sums)
        for j in range(rows.shape[1]):
            memory.shifts[slot, j] = curves.scales[SHIFT, j]
        counts[STORED] += 1
        if facts[LABEL, slot] != NO_CLASS and counts[NEXT_NAMING] == counts[NAMED] + 1:
            counts[RENAME] = NEWS
    if label == NO_CLASS or slot < 0:
        return True
    is_first, fitted = facts[LABEL, slot] == NO_CLASS, counts[REVISION] > 0 and not counts[RENAME]
    if (
        kind != contract.WHOLE
        and len(rows)
        and (not len(curves.spans) or (contact == contract.NO_CONTACT and len(rows) == 1))
    ):
        _teach_others(
            curves, mixture, names, others, work, rows, nodes, label, is_first and fitted and counts[TAUGHT] > 0
        )
        counts[TAUGHT] += is_first
    if is_first:
        counts[GIVEN] += not facts[ORDER, slot]
        facts[LABEL, slot], facts[ORDER, slot] = label, facts[ORDER, slot] or counts[GIVEN]
        is_news = not fitted or _is_news(
            mixture, names, memory.summaries[slot], label, counts, tuning, work.by_class[0]
        )
        counts[RENAME] = CORRECTION if facts[ORDER, slot] <= counts[NAMED] else NEWS * is_news
        if fitted and len(rows) > 1 and counts[TAUGHT] > 1 and not len(curves.spans):
            vote(others, int(POOLED), work.by_class[0], label, 1.0)
    return True


@inlined
def _teach_others(
    curves: Curves,
    mixture: Mixture,
    names: Floats,
    others: Others,
    work: Workspace,
    rows: Floats,
    nodes: Ints,
    label: int,
    tested: bool,
) -> None:
    """Test them on a few looks, which leaves their mean opinions in hand, and then teach them those."""
    looks, usual, _, summary, _, by_class, _ = work
    chosen = spaced(len(rows), _LOOKS_TESTED)
    for n in range(len(chosen)):
        i = chosen.start + n * chosen.step
        adjust(curves, nodes[i], rows[i], looks[0])
        in_usual_conditions(curves.scales, looks[0], rows[i], usual[n])
        if tested:
            _as_summary(looks[0], summary)
            _by_mixture(mixture, names, summary, by_class[0])
            ask(others, usual[n])
            vote(others, int(ALONE), by_class[0], label, 1 / len(chosen))
            average(others.scratch, by_class.reshape(-1)[by_class.shape[1] :], n + 1)
    teach(others, usual[: len(chosen)], nodes, label)


@inlined
def _is_news(
    mixture: Mixture, names: Floats, summary: Floats, label: int, counts: Ints, tuning: Floats, out: Floats
) -> bool:
    """Whether a label says enough for the classes to be fitted again at once. Most of many labels do not."""
    _, strangeness, _, _ = _by_mixture(mixture, names, summary, out)
    mixture.tuning[TOLERANCE] *= min(max(1.2 * strangeness, 1.0), 4.0)  # a known vessel is no stranger
    nearest, own, best = likeliest(mixture.scratch[CHANCE, : mixture.sizes[COMPONENTS]]), -1, 0.0
    for m in range(mixture.sizes[COMPONENTS]):
        if names[m, label] > 0.5 and mixture.scratch[CHANCE, m] >= best:
            own, best = m, mixture.scratch[CHANCE, m]
    if own >= 0:
        draw_towards(mixture, own, out[label] / (out[label] + 0.01), tuning[DOUBT], tuning[GAIN])
    tuning[SURPRISE] += ((out[label] < 0.5) - tuning[SURPRISE]) / 8
    changed = tuning[SURPRISE] > 0.75 and counts[GIVEN] > counts[NAMED] + min(counts[NAMED] // 32, 512)
    return bool(counts[GIVEN] >= counts[NEXT_NAMING] or own < 0 or changed or mixture.components[LABELS, nearest] < 2)
