"""The weather: sea state and turbidity wander around the levels that the scenario sets."""

import math
from collections.abc import Generator

import numpy as np
import simpy

from ..broker.events import Floats
from .changes import Changes

_STEP = 600.0  # seconds between updates
_MEMORY = 5_400.0  # seconds over which the weather forgets where it was
_STATE_SWING, _TURBIDITY_SWING = 0.9, 0.4  # standard deviations; turbidity's is of its logarithm


class Weather:
    def __init__(self, env: simpy.Environment, changes: Changes, variability: float, rng: np.random.Generator):
        self._changes, self._variability = changes, variability
        self._history = [(0.0, *rng.standard_normal(2))]
        env.process(self._wander(env, rng))

    def _wander(self, env: simpy.Environment, rng: np.random.Generator) -> Generator[simpy.Event, None, None]:
        """An Ornstein-Uhlenbeck walk, kept one step ahead so that any moment lies between two steps."""
        kept = math.exp(-_STEP / _MEMORY)
        while True:
            _, state, turbidity = self._history[-1]
            gust, stir = (rng.standard_normal(2) * math.sqrt(1 - kept**2)).tolist()
            self._history.append((env.now + _STEP, kept * state + gust, kept * turbidity + stir))
            yield env.timeout(_STEP)

    def since_last_asked(self, elapsed: Floats) -> tuple[Floats, Floats]:
        """Sea state and turbidity at the given times. Earlier weather is then forgotten."""
        times, state, turbidity = np.array(self._history).T
        del self._history[:-2]
        state = np.interp(elapsed, times, state * self._variability * _STATE_SWING)
        murk = np.interp(elapsed, times, np.exp(turbidity * self._variability * _TURBIDITY_SWING))
        return (
            np.clip(self._changes.sea_state.at(elapsed) + state, 0, 9),
            np.minimum(self._changes.turbidity.at(elapsed) * murk, 100),
        )
