"""Runs what `evaluate` was asked for, and writes the results."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...broker.files.output import PAGE, format_of, refuse_as_output, refuse_to_overwrite
from ...errors import InputError
from ..console import print_json
from .entrant import Listener
from .runs import check_scored, run_evaluation
from .sweep import parse_sweep
from .trial import Trial

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outputs:
    verdicts: Path | None = None
    contacts: Path | None = None
    report: Path | None = None
    force: bool = False
    json: bool = False


def evaluate_models(
    trial_with: Callable[[Sequence[str]], Trial],
    outputs: Outputs,
    seeds: int = 1,
    sweep: Sequence[str] = (),
    scheduler: str | None = None,
) -> None:
    rows_wanted, many = bool(outputs.verdicts or outputs.contacts), bool(seeds > 1 or sweep or scheduler)
    if many and rows_wanted:
        raise InputError("--verdicts and --contacts are for one run, so not for --seeds, --sweep or --scheduler")
    trial = trial_with(())
    _check_paths(outputs, [path for path in (*trial.files, *trial.train) if isinstance(path, Path)])
    if trial.fields.label and "," in trial.fields.label:
        from .multilabel import evaluate_multilabel

        if rows_wanted or many or outputs.report or trial.train or trial.engine.get("frozen"):
            raise InputError("several labels cannot go with output files, --train, --frozen, --seeds or --sweep")
        evaluate_multilabel(trial, [label.strip() for label in trial.fields.label.split(",")], outputs.json)
        return

    with contextlib.ExitStack() as stack:
        listeners = _open_files(stack, outputs, name_models=len(trial.models) > 1) if rows_wanted else []
        evaluation = run_evaluation(trial_with, parse_sweep(sweep), seeds, listeners, scheduler, processes=True)
    check_scored(evaluation, must=not rows_wanted)
    print_json(evaluation.to_dict()) if outputs.json else print(evaluation, flush=True)
    if outputs.report:
        evaluation.write_report(outputs.report, outputs.force)
    for path in filter(None, (outputs.verdicts, outputs.contacts, outputs.report)):
        log.info("Wrote %s.", path)


def _check_paths(outputs: Outputs, inputs: Sequence[Path]) -> None:
    """Before the work, not after it."""
    taken = []
    for path in filter(None, (outputs.verdicts, outputs.contacts, outputs.report)):
        refuse_as_output(path, inputs)
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice; each output needs a file of its own")
        taken.append(path.resolve())
        refuse_to_overwrite(path, outputs.force)
    if outputs.report:
        format_of(outputs.report, [PAGE])


def _open_files(stack: contextlib.ExitStack, outputs: Outputs, name_models: bool) -> list[Listener]:
    from .files import contact_file, verdict_file

    wanted = ((verdict_file, outputs.verdicts), (contact_file, outputs.contacts))
    return [stack.enter_context(opener(path, outputs.force, name_models)) for opener, path in wanted if path]
