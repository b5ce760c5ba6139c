"""Streams with the troubles of real instruments, each with what the Bayes classifier makes of its passes.

They share no formula with the simulator. The Bayes classifier knows the physics, the classes and the trouble, and
weighs every level that a vessel might have. Where that is not tractable it is given the looks without the trouble.
"""

from typing import NamedTuple

import numpy as np
from other_sensors import Physics
from scipy.special import log_ndtr, logsumexp

from keelwatch.broker.events import CONDITIONS, DETECTION, LABEL, Block
from keelwatch.classifier import Engine
from keelwatch.classifier.engine import MOST_ROWS

TROUBLES = (
    *("none", "faint", "fading", "carried", "heavy tails", "spikes", "rounded", "node gains", "rough", "measured"),
    *("sub-types", "sizes", "skewed", "uneven", "speeds", "decibels"),
)
READINGS, NODES, VARIATION, CARRY = 6, 6, 0.075, 0.8
_GRID = np.linspace(-0.9, 0.9, 91)  # of a vessel's level


class Stream(NamedTuple):
    block: Block  # with a label after every pass
    truth: np.ndarray  # each pass's class
    bayes: np.ndarray  # and the Bayes classifier's answer


def stream(trouble, seed, passes=1300, shares=(1, 1, 1, 1)):
    rng, classes = np.random.default_rng(seed), len(shares)
    physics, kinds = Physics(rng), 2 if trouble == "sub-types" else 1
    centres = np.repeat(rng.normal(0, 0.12, (classes, READINGS)), kinds, axis=0)
    centres += rng.normal(0, 0.06, centres.shape) * (kinds > 1)
    widths = VARIATION * (np.linspace(0.6, 1.4, classes) if trouble == "uneven" else np.ones(len(centres)))
    prior = np.repeat(shares, kinds) / (kinds * sum(shares))
    kind = rng.choice(len(centres), passes, p=prior)
    quirks = rng.gamma(3, 1, (passes, READINGS)) / 3**0.5 - 3**0.5
    quirks = quirks if trouble == "skewed" else rng.normal(size=quirks.shape)
    size = 0.1 * (trouble == "sizes")  # a larger vessel is larger in every reading
    own = centres[kind] + widths[kind, None] * quirks + size * rng.normal(size=(passes, 1))
    usual_speeds = np.log(6) + rng.normal(0, 0.3, len(centres)) * (trouble == "speeds")
    speeds = np.exp(usual_speeds[kind] + 0.3 * rng.normal(size=passes))

    lengths = rng.integers(6, 25, passes) + 1  # with the label
    vessel, ends = np.repeat(np.arange(passes), lengths), np.cumsum(lengths) - 1
    rows, along = len(vessel), (ends[vessel] - np.arange(len(vessel))) / lengths[vessel] * 2 - 1
    far = (np.hypot(rng.uniform(80, 600, passes)[vessel], 900 * along) * rng.uniform(0.85, 1.15, rows))[:, None]
    fast, node = speeds[vessel, None], rng.integers(NODES, size=rows)
    sea, murk = 3 + 2 * np.sin(vessel[:, None] / 23), 1.2 + np.cos(vessel[:, None] / 41)
    effect = physics.smooth(far, fast, sea, murk) + physics.rough(far, fast) * (trouble == "rough")
    effect += rng.normal(0, 0.12, (NODES, READINGS))[node] * (trouble == "node gains")

    deviation = (0.04 + far / 9000 + sea / 150) * (1.5 if trouble == "carried" else 1) * np.ones(READINGS)
    noise = rng.standard_t(2.5, effect.shape) if trouble == "heavy tails" else rng.normal(size=effect.shape)
    first = np.r_[True, vessel[1:] != vessel[:-1]]
    for row in np.flatnonzero(~first) if trouble == "carried" else ():
        noise[row] = CARRY * noise[row - 1] + np.sqrt(1 - CARRY**2) * noise[row]
    logs = own[vessel] + effect + deviation * np.clip(noise, -60, 60)
    floor, softness = np.quantile(logs, 0.55, axis=0), 0.15 if trouble == "fading" else 0.0
    lost = rng.random(logs.shape) < (0.0 if trouble == "carried" else 0.05)
    lost |= (logs + softness * rng.normal(size=logs.shape) < floor) & (trouble in ("faint", "fading"))

    errors = ((logs - effect)[..., None] - _GRID) / deviation[..., None]
    if trouble == "carried":
        errors[~first] = (errors - CARRY * np.roll(errors, 1, axis=0))[~first] / np.sqrt(1 - CARRY**2)
    chances = -1.75 * np.log1p(errors**2 / 2.5) if trouble == "heavy tails" else -(errors**2) / 2
    unheard = log_ndtr(((floor - effect)[..., None] - _GRID) / np.hypot(deviation, softness)[..., None])
    chances[lost] = np.log(0.05 + 0.95 * np.exp(unheard[lost])) * (trouble in ("faint", "fading"))
    chances[ends] = 0
    by_kind = _by_kind(np.add.reduceat(chances, np.flatnonzero(first)), centres, widths, size, trouble == "skewed")
    by_kind += np.log(prior) - ((np.log(speeds)[:, None] - usual_speeds) / 0.3) ** 2 / 2

    logs += (rng.random(logs.shape) < 0.03) * rng.uniform(1, 3, logs.shape) * (trouble == "spikes")
    logs = np.round(logs / 0.15) * 0.15 if trouble == "rounded" else logs
    readings = np.where(
        lost, np.nan, 8.686 * logs + [0, 0, 60, 60, 120, -40] if trouble == "decibels" else np.exp(logs)
    )
    conditions = np.hstack([far, fast, sea, murk])
    conditions[:, :2] *= np.exp(0.05 * (trouble == "measured") * rng.normal(size=(rows, 2)))
    block = Block.blank(rows, (*"abcdef", *CONDITIONS))
    block.values[:], block.contact[:], block.node[:] = np.hstack([readings, conditions]), vessel, node.astype(str)
    block.elapsed[:], block.kind[ends], block.label[ends] = 5.0 * np.arange(rows), LABEL, (kind // kinds).astype(str)
    return Stream(block, kind // kinds, logsumexp(by_kind.reshape(passes, classes, kinds), axis=2).argmax(axis=1))


def _by_kind(chances, centres, widths, size, skewed):
    """Each pass's log likelihood under each kind, from that of each level of each of its readings."""
    sizes = np.linspace(-3, 3, 13) if size else np.zeros(1)
    quirks = (_GRID - (centres[..., None, None] + size * sizes[:, None])) / widths[:, None, None, None]
    gamma = np.maximum(quirks * 3**0.5 + 3, 1e-9)
    density = (gamma**2 * np.exp(-gamma) if skewed else np.exp(-(quirks**2) / 2)) / widths[:, None, None, None]
    each = np.einsum("pjg,kjsg->pkjs", np.exp(chances - chances.max(axis=2, keepdims=True)), density)
    return logsumexp(np.log(each + 1e-300).sum(axis=2) - sizes**2 / 2, axis=2)


def whole(blocks):
    """A simulation as one block, and each contact's true class."""
    blocks = list(blocks)
    block = Block.blank(sum(map(len, blocks)), blocks[0].features)
    for name in ("values", "kind", "contact", "node", "label", "elapsed"):
        getattr(block, name)[:] = np.concatenate([getattr(one, name) for one in blocks])
    notes = [note.body for one in blocks for note in one.notes if note.kind == "truth"]
    return block, {note["contact"]: note["class"] for note in notes}


def in_two(block, passes):
    """The events of the first so many labelled passes, and those of the later ones."""
    order = {name: n for n, name in enumerate(block.contact[block.kind == LABEL])}
    place = np.array([order.get(name, len(order)) for name in block.contact])
    return block.take(np.flatnonzero(place < passes)), block.take(
        np.flatnonzero((passes <= place) & (place < len(order)))
    )


def with_few_labels(block, each, seed=0, never=()):
    """Only so many labels of each class, at random."""
    labels, rng = np.flatnonzero(block.kind == LABEL), np.random.default_rng(seed)
    classes = sorted(set(block.label[labels]) - set(never))
    kept = [rng.permutation(labels[block.label[labels] == name])[:each] for name in classes]
    return block.take(np.sort(np.concatenate([np.flatnonzero(block.kind == DETECTION), *kept])))


def last_verdicts(model, block):
    """For each labelled pass: its label, and a frozen model's last verdict and probability."""
    engine, said = Engine(model, frozen=True, announce=False), {}
    for piece in block.pieces(MOST_ROWS):
        verdicts = engine.process(piece).verdicts
        said |= zip(
            verdicts.contact, zip(verdicts.contact_label, verdicts.contact_probability, strict=True), strict=True
        )
    labels = np.flatnonzero(block.kind == LABEL)
    answers, stated = zip(*map(said.get, block.contact[labels]), strict=True)
    return block.label[labels], np.array(answers, object), np.array(stated)
