"""Sensor models that share no formula with the simulator, to show that learning does not depend on it."""

import numpy as np

from keelwatch.broker.events import CONDITIONS, LABEL, Block

FEATURES = (*"abcdef", *CONDITIONS)


def additive(level, far, fast, sea, murk, noise):
    """Signed readings, straight-line effects, and noise that grows with range."""
    gain = np.array([0.004, -0.003, 0.002, 0.0, 0.005, -0.001]) * far + 0.3 * fast * np.array([1, 0, -1, 1, 0, 1])
    return level + gain + 0.2 * sea + noise * (0.3 + far / 800) - 2


def offset_additive(level, far, fast, sea, murk, noise):
    """The same, but all positive, so that a logarithm is possible and wrong."""
    return additive(level, far, fast, sea, murk, noise) * 3 + 22


def absorbing(level, far, fast, sea, murk, noise):
    """Exponential absorption and saturation."""
    gain = np.exp(-far * (1 + murk) / np.array([900, 2000, 1200, 5000, 700, 3000])) * fast / (fast + 4)
    return 1e-6 * np.exp(0.2 * level + 0.2 * noise * (0.3 + far / 800 + sea / 10)) * gain


def noise_floor(level, far, fast, sea, murk, noise):
    """A power law that sinks into additive noise, so that far readings are sometimes negative."""
    signal = np.exp(0.2 * level) * (300 / far) ** np.array([2, 1, 2.5, 0.5, 1.5, 2]) * np.sqrt(fast)
    return signal * (1 + 0.1 * noise) + 0.1 * np.roll(noise, 1, axis=1)


def stream(sensor, seed, contacts=600, looks=12, classes=4, heavy_tails=False, node_bias=0.0, blurred=0.0):
    """A block, and the contact accuracy of knowing each vessel's own level exactly, which nothing can beat."""
    rng = np.random.default_rng(seed)
    levels, truth = 0.8 * rng.normal(size=(classes, 6)), rng.integers(classes, size=contacts)
    own = levels[truth] + 0.5 * rng.normal(size=(contacts, 6))
    ceiling = np.mean(((own[:, None] - levels) ** 2).sum(axis=2).argmin(axis=1) == truth)

    rows, vessel = contacts * (looks + 1), np.repeat(np.arange(contacts), looks + 1)
    far, fast = rng.uniform(80, 1200, (rows, 1)), rng.uniform(2, 12, (contacts, 1))[vessel]
    sea, murk = 3 + 2 * np.sin(vessel[:, None] / 17), 1 + 0.8 * np.cos(vessel[:, None] / 29)
    noise = rng.standard_t(3, (rows, 6)) * 0.7 if heavy_tails else rng.normal(size=(rows, 6))
    node = rng.integers(6, size=rows)
    readings = sensor(own[vessel] + node_bias * rng.normal(size=(6, 6))[node], far, fast, sea, murk, noise)
    readings[rng.random(readings.shape) < 0.1] = np.nan
    conditions = np.hstack([far, fast, sea, murk]) * np.exp(blurred * rng.normal(size=(rows, 4)))

    block = Block.blank(rows, FEATURES)
    block.values[:], block.contact[:], block.node[:] = np.hstack([readings, conditions]), vessel, node.astype(str)
    block.kind[looks :: looks + 1], block.label[looks :: looks + 1] = LABEL, [f"class {c}" for c in truth]
    return block, ceiling
