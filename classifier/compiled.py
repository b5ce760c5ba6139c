"""How kernels are compiled, cached on disk and called."""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import event
from numba.extending import register_jitable
from platformdirs import user_cache_path

from ..errors import RunError

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate, so it is bounded in memory and pays for no reference
# counts. Sums may be reordered into vector instructions, but NaN keeps its meaning: a missing value.
FLAGS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
INLINED = {**FLAGS, "forceinline": True, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
_compiled: dict[tuple[object, ...], Any] = {}


def inlined(function: Function) -> Function:
    """Mark a step, which is compiled into the kernels that call it. Python calls it uncompiled."""
    return cast(Function, register_jitable(**INLINED)(function))


def outlined(function: Function) -> Function:
    """Mark a step that is long or seldom run, so that its callers share one copy and compile sooner."""
    return cast(Function, register_jitable(**{**INLINED, "forceinline": False})(function))


def bind(kernel: Callable[..., Any], *example: object, name: str) -> Callable[..., Any]:
    """The kernel's machine code for arguments typed like `example`, of which the first is its state.

    Calling it skips numba's type check, which costs more than most kernels do, so callers must keep to
    those types and pass only C-ordered arrays.
    """
    signature = tuple(numba.typeof(argument) for argument in example)
    if (kernel, signature) not in _compiled:
        dispatcher = _compiled[kernel, signature] = numba.njit(kernel, no_cfunc_wrapper=True, **FLAGS)
        with _cached(dispatcher, type(example[0])), event.install_listener("numba:compile", _Notice(name)):
            dispatcher.compile(signature)
    return cast(Callable[..., Any], _compiled[kernel, signature].overloads[signature].entry_point)


@contextlib.contextmanager
def _cached(dispatcher: Any, state_type: type) -> Iterator[None]:
    """Keep the machine code in the user's cache, so that a read-only install compiles only once too."""
    if not state_type.__module__.startswith("keelwatch."):
        yield  # a change to somebody else's steps would go unnoticed
        return
    folder = _cache_folder() / state_type.__name__
    folder.mkdir(exist_ok=True)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    dispatcher.enable_caching()
    numba.config.CACHE_DIR = usual
    # Two processes that write numba's index at once can swap each other's machine code.
    with FileLock(folder / "lock"):
        yield


@functools.cache
def _cache_folder() -> Path:
    """Named for all the sources, because numba misses a change to a step that lives in another file."""
    digest = hashlib.sha256(numba.__version__.encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    folder = Path(numba.config.CACHE_DIR or user_cache_path("keelwatch")) / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RunError(f"compiled code cannot be kept ({error}); set NUMBA_CACHE_DIR to a writable folder") from None
    return folder


class _Notice(event.Listener):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self.name = name
        self.said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            log.info("Compiling %s for this machine. This happens once.", self.name)
            self.said = True

    def on_end(self, _: object) -> None:
        """numba requires this method."""
