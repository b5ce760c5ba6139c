"""`predict`: an answer for each contact or, where there are none, for each row with its working."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ...broker.events import DETECTION, FIX, UNKNOWN, Block
from ...broker.files import read_events
from ...broker.wire.roles import Roles
from ...classifier import Learner
from ...classifier.engine import Engine
from ...errors import InputError
from ..console import percent, print_json, print_table, printable
from ..training import introduce, train
from .contacts import Closed, ContactLog
from .trial import Trial, check_features


def predict_files(trial: Trial, json: bool) -> None:
    """Nothing is learned from the files, so no answer depends on the order of the contacts."""
    if trial.scenario:
        raise InputError(f"predict takes files, and {trial.name} is a scenario; `keelwatch evaluate` takes those")
    (spec,) = trial.models.values()
    roles, engine = trial.roles(), trial.new_engine(spec, frozen=True, announce=True)
    model = engine.model
    assert isinstance(model, Learner)
    train(engine, trial.train, roles)
    introduce(roles, engine)
    if not engine.labels and model.saveable:  # a plug-in may be trained already
        raise InputError("predict needs examples to learn from with --train, or a trained --model FILE.npz")

    contacts, rows, closed = ContactLog(engine), 0, []
    for block in _blocks(trial, roles, engine, model):
        if _has_contacts(block, engine) or engine.contacts.made:
            outcome = engine.process(block)
            closed += contacts.add(outcome)
            block = outcome.block
        lone = (block.kind == DETECTION) & np.equal(block.contact, np.array(None))
        for values in block.values[lone].tolist():
            rows, result = rows + 1, _classify(model, dict(zip(block.features, values, strict=True)))
            print_json(result) if json else _print_working(rows, result)
    closed += contacts.finish()
    for contact in closed if json else ():
        print_json(_contact_result(contact))
    if closed and not json:
        _print_contacts(closed)


def _blocks(trial: Trial, roles: Roles, engine: Engine, model: Learner) -> Iterator[Block]:
    """A plain table's rows stay in their order. Contacts need theirs in order of time."""
    blocks = read_events(trial.files, roles, as_rows=True)
    first = next((block for block in blocks if block.detections), None)
    if first is None:
        raise InputError(f"{trial.name} has no detections")
    check_features(trial.name, first, model)
    if engine.settings.track and not {"x", "y"} <= {*first.features}:
        raise InputError(f"--track needs an `x` and a `y`, which {trial.name} lacks; name them with --column x=HEADING")
    return trial.events(roles) if _has_contacts(first, engine) else chain([first], blocks)


def _has_contacts(block: Block, engine: Engine) -> bool:
    return engine.settings.track or {*block.features} >= {*FIX} or any(name is not None for name in block.contact)


def _contact_result(contact: Closed) -> dict[str, Any]:
    news = contact.news
    result = {
        "stream": news.stream,
        "contact": news.contact,
        "class": news.label,
        "probability": news.probability,
        "probabilities": news.probabilities,
        "looks": news.looks,
        "label": contact.label,
    }
    return {key: value for key, value in result.items() if value is not None}


def _print_contacts(closed: Sequence[Closed]) -> None:
    columns: dict[str, list[Any]] = {
        "stream": [news.stream or "-" for news, _ in closed],
        "contact": [news.contact for news, _ in closed],
        "label": [label or "-" for _, label in closed],
        "class": [news.label for news, _ in closed],
        "probability": ["-" if news.label == UNKNOWN else percent(news.probability) for news, _ in closed],
        "looks": [f"{news.looks:,}" for news, _ in closed],
    }
    if len({*columns["stream"]}) == 1:
        del columns["stream"]
    if not any(label for _, label in closed):
        del columns["label"]
    print_table(list(columns), zip(*columns.values(), strict=True), left=len(columns) - 2)


def _classify(model: Learner, row: dict[str, float]) -> dict[str, Any]:
    detail = {label: working for label, working in model.explain(row).items() if label in model.classes}
    result = {
        "class": model.predict_one(row),
        "probabilities": model.predict_proba_one(row),
        "detail": detail,
    }
    if all("accepts" in working for working in detail.values()):
        result["accepted_by"] = [label for label, working in detail.items() if working["accepts"]]
    return result


def _print_working(number: int, result: dict[str, Any]) -> None:
    label, detail, probabilities = result["class"], result["detail"], result["probabilities"]
    remark = "no class accepts it" if label == UNKNOWN else f"{probabilities[label]:.1%}"
    if len(result.get("accepted_by", ())) > 1:
        remark += f"; more than one class accepts it: {', '.join(result['accepted_by'])}"
    print(f"Row {number}: {printable(label)} ({printable(remark)})\n")

    ranked = sorted(detail, key=lambda name: -probabilities[name])
    figures = [key for key, value in detail[ranked[0]].items() if not isinstance(value, dict) and key != "probability"]
    rows = ([name, f"{probabilities[name]:.4f}", *(_cell(detail[name][key]) for key in figures)] for name in ranked)
    print_table(["class", "probability", *(key.replace("_", " ") for key in figures)], rows)
    if len(ranked) > 1 and "evidence" in detail[ranked[0]]:
        best, rival = (detail[name] for name in ranked[:2])
        lead = {name: value - rival["evidence"][name] for name, value in best["evidence"].items()}
        print()
        print_table(
            ["reading", f"{ranked[0]} expects", f"{ranked[1]} expects", f"log-odds for {ranked[0]}"],
            (
                [
                    name,
                    _cell(best["expected"].get(name)),
                    _cell(rival["expected"].get(name)),
                    f"{lead[name]:+.2f}",
                ]
                for name in sorted(lead, key=lambda name: -abs(lead[name]))
            ),
        )
    print()


def _cell(value: float | bool | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or np.isnan(value):
        return "-"
    return f"{value:.6f}" if 1e-3 < abs(value) < 1e3 else f"{value:.7g}"
