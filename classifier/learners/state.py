"""Growing, exporting and restoring a learner's state: arrays in nested NamedTuples.

Fields whose names start with `scratch` are working space. They are neither carried over nor saved.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def arrays(state: Any, path: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Every array that holds knowledge, with its dotted name."""
    for name, value in zip(getattr(state, "_fields", range(len(state))), state, strict=True):
        if str(name).startswith("scratch"):
            continue
        if isinstance(value, np.ndarray):
            yield f"{path}{name}", value
        elif isinstance(value, tuple):
            yield from arrays(value, f"{path}{name}.")


def carry_over(old: Any, new: Any) -> None:
    """Copy each array into the leading corner of its larger successor."""
    for (_, source), (_, target) in zip(arrays(old), arrays(new), strict=True):
        target[tuple(map(slice, source.shape))] = source


def restore(state: Any, saved: dict[str, NDArray[Any]]) -> None:
    for name, array in arrays(state):
        if saved[name].shape != array.shape:
            raise ValueError(f"{name} has shape {saved[name].shape}, not {array.shape}")
        array[...] = saved[name]
