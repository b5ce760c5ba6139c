"""Compiled kernels on disk: for each, a folder of numba's own cache.

numba trusts its cache, so that a damaged one crashes it, and will not read one that it cannot write. So each
folder has a checksum, and numba is given a scratch folder of links to its files.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock, Timeout
from llvmlite import binding
from platformdirs import user_cache_path

from ... import limits
from ...errors import RunError
from ...processes import child
from .progress import CompileProgress, count_routines

log = logging.getLogger(__name__)
_KEEP_SECONDS = 30 * 86_400
_KEEP_BUILDS = 3  # of one kernel, so that a few installs can share the folder
_CHECKSUM = "checksum"


def cached(kernel: Callable[..., Any], signature: Any, options: dict[str, Any], name: str) -> Any:
    """A dispatcher with the signature loaded, and compiled first if need be. Call from one thread at a time."""
    # The folder is the user's, so a read-only install compiles only once too.
    folder = Path(root, "keelwatch") if (root := os.environ.get("NUMBA_CACHE_DIR")) else user_cache_path("keelwatch")
    build = folder / f"{_stem(kernel, signature)}-{_digest(kernel, signature)}"
    with tempfile.TemporaryDirectory(prefix="keelwatch-") as scratch:
        if not _link(build, scratch):
            job, progress = pickle.dumps((kernel, signature, options, scratch)), CompileProgress(name)
            with contextlib.ExitStack() as turn:
                with contextlib.suppress(OSError):  # a folder that cannot be written has no lock either
                    turn.callback(_lock(Path(f"{build}.lock"), progress).release)
                if not _link(build, scratch):
                    _compile_in_child(job, progress)
                    _keep(scratch, build)
        return _load(kernel, signature, options, scratch)


def _load(kernel: Callable[..., Any], signature: Any, options: dict[str, Any], folder: str) -> Any:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        dispatcher = numba.njit(kernel, cache=True, **options)
    finally:
        numba.config.CACHE_DIR = usual
    dispatcher.compile(signature)
    return dispatcher


def _link(build: Path, scratch: str) -> bool:
    """False if the build is missing or damaged."""
    try:
        if (build / _CHECKSUM).read_bytes() != _checksum(build):
            return False
        for file in build.absolute().glob("*/*"):
            link = Path(scratch, file.parent.name, file.name)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(file)
    except OSError:
        return False
    with contextlib.suppress(OSError):
        os.utime(build)  # so that it is not pruned
    return True


def _checksum(build: Path) -> bytes:
    files = [(file.name, hashlib.sha256(file.read_bytes()).digest()) for file in sorted(build.glob("*/*"))]
    return hashlib.sha256(repr(files).encode()).hexdigest().encode()


def _lock(path: Path, progress: CompileProgress) -> FileLock:
    """Wait for any other process that is compiling the same kernel."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            progress.report()
    return lock


def _compile_in_child(job: bytes, progress: CompileProgress) -> None:
    """In a child, because the compiler cannot be interrupted and never gives back the memory that it takes."""
    with tempfile.NamedTemporaryFile() as task, tempfile.TemporaryFile() as counted, tempfile.TemporaryFile() as errors:
        Path(task.name).write_bytes(job)
        program = f"from {__name__} import _work; _work({task.name!r})"
        paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with child([sys.executable, "-P", "-c", program], stdout=counted, stderr=errors, env=os.environ | paths) as one:
            while one.poll() is None:
                progress.report(os.fstat(counted.fileno()).st_size)
                time.sleep(0.1)
        if one.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip() or f"exit code {one.returncode}"
            raise RunError(f"{progress.name} could not be compiled: {said[-2000:]}")


def _work(task: str) -> None:
    with count_routines():
        _load(*pickle.loads(Path(task).read_bytes()))


def _keep(scratch: str, build: Path) -> None:
    """The checksum comes last, so a build that is cut short counts as damaged."""
    try:
        shutil.rmtree(build, ignore_errors=True)
        shutil.copytree(scratch, build, copy_function=shutil.copyfile)
        build.chmod(0o755)
        (build / _CHECKSUM).write_bytes(_checksum(build))
    except OSError as error:
        log.warning("Compiled code cannot be kept (%s). Set NUMBA_CACHE_DIR to a writable folder.", error)
    with contextlib.suppress(OSError):  # another process may be pruning too
        _prune(build)


def _prune(newest: Path) -> None:
    """Only a folder with our kind of name and our checksum is ours."""
    ours = (path.parent for path in newest.parent.glob(f"*.*-{'[0-9a-f]' * 16}/{_CHECKSUM}"))
    builds = sorted(ours, key=os.path.getmtime)
    same_kernel = [build for build in builds if build.name.rpartition("-")[0] == newest.name.rpartition("-")[0]]
    unused = [build for build in builds if build.stat().st_mtime < time.time() - _KEEP_SECONDS]
    for build in {*same_kernel[:-_KEEP_BUILDS], *unused}:
        shutil.rmtree(build)
        Path(f"{build}.lock").unlink(missing_ok=True)


def _stem(kernel: Callable[..., Any], signature: Any) -> str:
    return f"{kernel.__name__.strip('_')}.{getattr(signature[0], 'instance_class', type(signature[0])).__name__}"


def _digest(kernel: Callable[..., Any], signature: Any) -> str:
    """Of all that the machine code depends on. numba itself misses a change to a step in another file."""
    here, home = Path(__file__).parent, Path(inspect.getfile(kernel)).parent
    sources = [_sources(folder) for folder in (here, here.with_name("learners"), home)]
    settings = sorted(pair for pair in os.environ.items() if pair[0].startswith("NUMBA_") and "CACHE" not in pair[0])
    machine = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), sys.version, numba.__version__
    facts = sources, inspect.getsource(limits), settings, machine, str(home), str(signature)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


@functools.cache
def _sources(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))).hexdigest()
