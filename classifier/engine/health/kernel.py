"""Each detection in turn is put to every test, and a node whose state changes is reported."""

import math
from typing import NamedTuple

from ....broker.events import Floats, Ints
from ...kernels.compiled import inlined, outlined
from ..records import Records
from .agreement import compare, find_terms
from .repeats import watch_repeats
from .silence import advance_clock, is_silent, learn_gap
from .state import (
    BIASED,
    CONTACTS_REMEMBERED,
    NO_CONTACT,
    NO_READING,
    SILENT,
    SOUND,
    SPIKING,
    STUCK,
    UNREPORTED,
    HealthState,
)

_LONE_LOOK = 0.1  # of a contact, for telling how young a stream is
_LINGERS, _THEN_EVERY = 64, 8  # looks: a vessel that stays in one place says the same of its nodes again and again


class NumberedLooks(NamedTuple):
    row: Ints
    time: Floats
    node: Ints
    contact: Ints  # a key
    values: Floats  # the conditions, then the readings
    faults: Ints  # is given a bit for each of them that is stuck or biased


def watch(state: HealthState, looks: NumberedLooks, scratch: Floats, changes: Records) -> int:
    """Returns the number of changes. `scratch` has two rows, with two numbers for each condition."""
    totals = state.totals[0]
    for i in range(len(looks.row)):
        if looks.node[i] >= 0:
            totals.detections += 1
            if not math.isnan(looks.time[i]):
                advance_clock(totals, looks.time[i])
            new_contact = _hear(state, looks.node[i], looks.contact[i])
            faulty, looks.faults[i] = _read(
                state, looks.node[i], looks.contact[i], new_contact, looks.values[i], scratch
            )
            if faulty or state.nodes[looks.node[i]].state != SOUND:
                _settle(state, looks.node[i], looks.row[i], changes)
            _check_silence(state, totals.detections % totals.nodes, looks.row[i], changes)
    count, totals.changes = totals.changes, 0
    return int(count)


@inlined
def _hear(state: HealthState, n: int, contact: int) -> bool:
    """Returns whether the node has turned to another contact."""
    totals, node = state.totals[0], state.nodes[n]
    if not node.looks:
        totals.nodes, node.state, node.first_heard_at = n + 1, UNREPORTED, totals.time
    elif node.state != SILENT:
        seconds, detections = totals.busy - node.busy_then, float(totals.detections - node.heard)
        learn_gap(node, seconds, detections)
        learn_gap(state.pooled[0], seconds, detections)
    new_contact = contact != node.contact or contact == NO_CONTACT
    node.heard_at, node.heard, node.looks = totals.time, totals.detections, node.looks + 1
    node.contact, node.busy_then = contact, totals.busy
    return bool(new_contact)


@inlined
def _read(state: HealthState, n: int, key: int, new_contact: bool, values: Floats, scratch: Floats) -> tuple[bool, int]:
    """Returns whether any of the look's readings has a fault, and which are of no use."""
    totals, slot, terms, step = state.totals[0], key % CONTACTS_REMEMBERED, scratch[0], scratch[1]
    contact, conditions = state.contacts[slot], len(terms) // 2
    totals.contacts += _LONE_LOOK if key == NO_CONTACT else 1.0 * (contact.key != key)
    if contact.key != key:
        contact.key, contact.looks = key, 0
    contact.looks += 1
    due = key == NO_CONTACT or contact.looks < _LINGERS or contact.looks % _THEN_EVERY < 2
    comparable = due and find_terms(state, values[:conditions], terms)
    if comparable:
        square = 1.0
        for term in range(len(terms)):
            step[term], contact.terms[term] = terms[term] - contact.terms[term], terms[term]
            square += step[term] ** 2
        for term in range(len(terms)):
            step[term] *= 1 / square
    faults = useless = 0
    for j in range(conditions, len(values)):
        if not math.isnan(values[j]):
            channel = state.channels[n, j]
            if not channel.run:
                channel.spikes_since = channel.bias_since = totals.time
            watch_repeats(channel, state.features[j], values[j], totals.time, new_contact, totals.nodes == 1)
            if comparable and channel.run < 3:
                compare(state, n, j, values[j], slot, terms, step)
            faults += channel.stuck + channel.spiking + channel.biased
            useless |= (channel.stuck or channel.biased) << j
    return faults > 0, useless


@outlined
def _settle(state: HealthState, n: int, row: int, changes: Records) -> None:
    """A node's state is the worst of its channels', by the reading that showed it first."""
    worst, reading, since = SOUND, NO_READING, state.totals[0].time
    for j in range(len(state.features)):
        channel = state.channels[n, j]
        own = STUCK if channel.stuck else SPIKING if channel.spiking else BIASED if channel.biased else SOUND
        began = channel.run_since if channel.stuck else channel.spikes_since if channel.spiking else channel.bias_since
        if own > worst:
            worst, reading, since = own, j, began
    if worst != state.nodes[n].state:
        _report(state, n, worst, reading, since, row, changes)


@inlined
def _check_silence(state: HealthState, n: int, row: int, changes: Records) -> None:
    totals, node = state.totals[0], state.nodes[n]
    seconds, detections = totals.busy - node.busy_then, float(totals.detections - node.heard)
    if node.state != SILENT and is_silent(node, state.pooled[0], seconds, detections, totals.contacts):
        _report(state, n, SILENT, NO_READING, node.heard_at, row, changes)


@outlined
def _report(state: HealthState, n: int, new: int, reading: int, since: float, row: int, changes: Records) -> None:
    node, change = state.nodes[n], changes[state.totals[0].changes]
    node.state, node.reading, node.since, node.timed = new, reading, since, state.totals[0].timed
    change.row, change.node, change.state, change.reading, change.since = row, n, new, reading, since
    change.timed = node.timed
    state.totals[0].changes += 1
