"""How kernels are compiled and called. This is the only file that leans on private parts of numba.

There are two: the `_nrt` flag, and calling a kernel's machine code without its dispatcher.
docs/benchmarks.md gives what each gains, and pyproject.toml bounds numba to the versions that are tested.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from .cache import cached

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate, so it is bounded in memory and pays for no reference
# counts. Sums may be reordered into vector instructions, but NaN keeps its meaning: a missing value.
FLAGS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
INLINED = {**FLAGS, "forceinline": True, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
_bound: dict[tuple[object, ...], Callable[..., Any]] = {}
_binding = threading.Lock()


def inlined(function: Function) -> Function:
    """Mark a step, which is compiled into the kernels that call it. Python calls it uncompiled."""
    return cast(Function, register_jitable(**INLINED)(function))


def outlined(function: Function) -> Function:
    """Mark a step that is long or seldom run, so that its callers share one copy and compile sooner."""
    return cast(Function, register_jitable(**{**INLINED, "forceinline": False})(function))


def bind(kernel: Callable[..., Any], *example: object, name: str, nogil: bool = False) -> Callable[..., Any]:
    """The kernel's machine code for arguments typed like `example`, of which the first is its state.

    Calling it skips numba's type check, which costs more than most kernels do, so callers must keep to
    those types and pass only C-ordered arrays.
    """
    signature = tuple(numba.typeof(argument) for argument in example)
    with _binding:
        if (kernel, signature) not in _bound:
            options = {**FLAGS, "no_cfunc_wrapper": True, "nogil": nogil}
            # Somebody else's learner is not cached, because a change to its steps would go unnoticed.
            if type(example[0]).__module__.startswith(("keelwatch.", "numpy")):
                dispatcher = cached(kernel, signature, options, name)
            else:
                dispatcher = numba.njit(kernel, **options)
            _bound[kernel, signature] = dispatcher.compile(signature)
    return _bound[kernel, signature]
