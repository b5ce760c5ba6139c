"""The same trial over many seeds, on local processes or a Dask cluster."""

import contextlib
import logging
import math
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import InputError, RunError
from .trial import Result, Trial, run_trial

log = logging.getLogger(__name__)


def sweep(trial: Trial, seeds: int, scheduler: str | None = None) -> list[Result]:
    """The results for the trial's seed and the ones that follow it."""
    trials = [replace(trial, seed=(trial.seed or 0) + n) for n in range(seeds)]
    results = []
    with _executor(seeds, scheduler) as executor:
        for result in executor.map(run_trial, trials):
            results.append(result)
            log.info("%d of %d seeds done.", len(results), seeds)
    return results


@contextlib.contextmanager
def _executor(jobs: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        pool = ProcessPoolExecutor(min(jobs, os.cpu_count() or 1), multiprocessing.get_context("spawn"))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)
    except ImportError:
        raise InputError("--scheduler needs Dask: install Keelwatch with its `dask` extra") from None
    except (OSError, ValueError):
        raise RunError(f"no Dask scheduler answers at {scheduler}") from None
    with client:
        yield client.get_executor(pure=False)


def average(runs: list[Any]) -> Any:
    """The mean of each figure in nested dicts, over the runs that have it. Lists are left out."""
    if isinstance(runs[0], dict):
        keys = dict.fromkeys(key for run in runs for key, value in run.items() if not isinstance(value, list))
        return {key: average([run[key] for run in runs if key in run]) for key in keys if key != "confusion"}
    figures = [run for run in runs if run is not None]
    return float(np.mean(figures)) if figures else None


def interval(figures: list[float]) -> tuple[float, float] | None:
    """The 95% confidence interval of a mean, by Student's t."""
    if len(figures) < 2:
        return None
    half = _student(len(figures) - 1) * float(np.std(figures, ddof=1)) / math.sqrt(len(figures))
    return float(np.mean(figures)) - half, float(np.mean(figures)) + half


def _student(freedom: int) -> float:
    """The 97.5% point. With t = sqrt(freedom) * tan(angle), the density is a power of the angle's cosine."""
    edges = np.linspace(0, math.pi / 2, 100_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
