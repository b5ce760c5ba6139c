"""Growing, exporting and restoring a learner's state: arrays in nested NamedTuples.

Fields whose names start with `scratch` are working space. They are neither carried over nor saved.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def arrays(state: Any, path: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Every array that holds knowledge, with its dotted name."""
    for name, value in zip(_names(state), state, strict=True):
        if _is_scratch(name):
            continue
        if isinstance(value, np.ndarray):
            yield f"{path}{name}", value
        elif isinstance(value, tuple):
            yield from arrays(value, f"{path}{name}.")


def carry_over(old: Any, new: Any) -> Any:
    """`new` with all that `old` knows. Arrays that kept their shape are shared; others share a corner."""
    if isinstance(new, np.ndarray):
        if new.shape == old.shape:
            return old
        corner = tuple(map(slice, map(min, old.shape, new.shape)))
        new[corner] = old[corner]
    elif isinstance(new, tuple):
        fields = zip(_names(new), old, new, strict=True)
        values = [after if _is_scratch(name) else carry_over(before, after) for name, before, after in fields]
        return getattr(new, "_make", tuple)(values)
    return new


def roomy(size: int) -> int:
    """`size` plus up to a quarter, so that a large array is seldom copied as classes or features appear."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step


def restore(state: Any, saved: dict[str, NDArray[Any]]) -> None:
    for name, array in arrays(state):
        if saved[name].shape != array.shape:
            raise ValueError(f"{name} has shape {saved[name].shape}, not {array.shape}")
        array[...] = saved[name]


def _names(state: tuple[Any, ...]) -> list[str]:
    return [str(name) for name in getattr(state, "_fields", range(len(state)))]


def _is_scratch(name: str) -> bool:
    return name.startswith("scratch")
