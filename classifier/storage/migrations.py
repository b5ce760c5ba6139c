"""A classifier's state of an earlier format, brought up to date. Each learner migrates its own arrays."""

from collections import Counter
from typing import Any

import numpy as np

from ... import limits
from ...broker.events import UNKNOWN
from ..learners.contract import NO_CLASS, POOLED
from .archive import Tree


def upgraded_state(state: Tree, version: int, from_a_model: bool) -> Tree:
    state = _state_from_1(state) if version == 1 else state
    return _state_from_2(state, from_a_model) if version <= 2 else state


def upgraded_entry(entry: list[Any], version: int) -> list[Any]:
    entry = _entry_from_1(entry) if version == 1 else entry
    return _entry_from_2(entry) if version <= 2 else entry


def _state_from_2(state: Tree, from_a_model: bool) -> Tree:
    old = state["engine"]
    names, scores = old["classes"], old["scores"] | {"graded": []}
    for name in ("by_detection", "by_contact"):
        scores[name] = scores[name] | {"recent": np.pad(scores[name]["recent"], ((0, 1), (0, 0)))}
    engine = old | {
        "settings": {name: value for name, value in old["settings"].items() if name != "score_once"},
        "classes": {"names": names, "labels": _labels_from_2(old, from_a_model or bool(state["trained_on"]))},
        "contacts": _contacts_from_2(old["contacts"]),
        "reports": [_report_from_2(said, names) for said in (*old["contacts"]["open"], *old["contacts"]["closed"])],
        "scores": scores,
        "era": 1,
        "sources": {"trained_on": state["trained_on"], "parts": []},
    }
    outbox = state["delivery"]["outbox"]
    said: list[Any] = [(0, 0, [], [announcement]) for announcement in outbox.get("announcements", ())]
    outbox = {"verdicts": outbox["verdicts"], "unsettled": said, "settled": 0}
    return state | {"engine": engine, "delivery": state["delivery"] | {"outbox": outbox}}


def _entry_from_2(entry: list[Any]) -> list[Any]:
    """No label replaced another. What had settled was counted in another way, so its announcements are made again."""
    blocks, new_run, silences, delivery = entry
    return [[[*block, None] for block in blocks], new_run, silences, delivery and delivery | {"settled": 0}]


def _labels_from_2(old: Tree, from_files: bool) -> list[int]:
    """Labels were not counted by class. Unless every one is still remembered, no class can lose its last."""
    counts, remembered = old["contacts"]["counts"], Counter(label for *_, label in old["contacts"]["known"] if label)
    given, tested = counts["labels"] - counts["repeated"] - counts["conflicts"], old["scores"]["lifetime"][4]
    unknown = from_files or given - counts["unmatched"] > remembered.total() or tested > remembered.total()
    return [remembered[name] + (unknown or not remembered[name]) for name in old["classes"]]


def _contacts_from_2(old: Tree) -> Tree:
    """A stream's clock counted from its first detection, and a labelled contact's looks were not held."""
    origins = {name: clock[1] for name, *clock in old["clocks"] if clock and clock[1] is not None}
    nows = {name: clock[0] + origins[name] for name, *clock in old["clocks"] if name in origins}
    number, stream, name, first, label = (list(column) for column in np.array(old["known"], object).reshape(-1, 5).T)
    since = {said["number"]: said.get("heard", 0.0) for said in old["open"]}
    heard = np.array([since.get(n, 0.0) + origins.get(s, np.nan) for n, s in zip(number, stream, strict=True)], float)
    return {
        "made": old["made"],
        "events": 0,
        "counts": old["counts"],
        "clocks": [(s, [[nows.get(s), nows.get(s), None], None, [], [], [], [], []]) for s, *_ in old["clocks"]],
        **{"number": number, "stream": stream, "name": name, "label": label},
        **{"device": [""] * len(number), "taught": [0] * len(number), "blind": [None] * len(number)},
        **{"whole": [0] * len(number), "lulls": [0 if n in since else 2 for n in number]},
        **{"first": np.array(first, float), "began": np.array(first, float), "last": heard, "heard": heard},
        "held": np.pad(old["held"], (0, len(number) - len(old["held"])), constant_values=-1),
        "open": list(since),
    }


def _report_from_2(said: Tree, names: list[str]) -> list[Any]:
    verdict = None if said["choice"] < NO_CLASS else [*names, UNKNOWN][said["choice"]]
    counts = said["number"], said["looks"], said.get("unknown_looks", 0)
    rest = said.get("last"), said.get("motion"), said.get("alerts", []), said.get("said_closed", False), None
    return [*counts, verdict, dict(zip(names, said["probabilities"], strict=False)), *rest]


def _state_from_1(state: Tree) -> Tree:
    return {
        "engine": _engine_from_1(state["engine"]),
        "trained_on": state["trained_on"],
        "stopped_cleanly": False,
        "delivery": {"consumer": state["positions"], "outbox": {"verdicts": state["recent"]}},
    }


def _entry_from_1(entry: list[Any]) -> list[Any]:
    """Its blocks had no times, and its labels no ids."""
    blocks, positions = entry
    untimed = [np.full(len(block[2]), np.nan).astype("<f8").tobytes() for block in blocks]
    timed = [[*block, nan, nan, None] for block, nan in zip(blocks, untimed, strict=True)]
    return [timed, False, [], {"consumer": positions}]


def _engine_from_1(old: Tree) -> Tree:
    kept = ("features", "profiles", "passes", "passes_layout")
    return {
        **{name: old[name] for name in kept},
        "model": old["model"] | {"nodes": old["nodes"]},
        "held": old["held"] | ({"claimed": old["held"]["confidence"].copy()} if old["held"] else {}),
        "settings": {"silence": limits.CONTACT_SILENCE, "alerts": []},
        "classes": old["model"]["labels"],
        "candidates": [],
        "trackers": {"streams": [], "tracked": {}},
        "healths": {"streams": [], "watched": {}},
        "contacts": _contacts_from_1(old),
        "scores": _scores_from_1(old),
    }


def _contacts_from_1(old: Tree) -> Tree:
    """Contacts had no times and never closed. Those that awaited a label are open, and the others closed."""
    labelled = [(n, stream, name, None, label) for n, (stream, name, label) in enumerate(old["labelled"], 1)]
    waiting = [(n, stream, name, None, None) for n, (stream, name, _) in enumerate(old["waiting"], len(labelled) + 1)]
    looks = np.array([count for _, _, count in old["waiting"]], np.int64)
    still_open = [
        {
            "number": contact[0],
            "looks": int(count),
            "choice": int(old["held"]["choice"][end - 1, POOLED]),
            "probabilities": old["held"]["pooled"][end - 1].tolist(),
        }
        for contact, count, end in zip(waiting, looks, np.cumsum(looks), strict=True)
    ]
    return {
        "made": len(labelled) + len(waiting),
        "counts": old["counts"],
        "clocks": [(stream,) for stream in dict.fromkeys(stream for stream, _, _ in old["waiting"])],
        "known": waiting + labelled,
        "held": looks,
        "open": still_open,
        "closed": [],
    }


def _scores_from_1(old: Tree) -> Tree:
    totals = [old["detections"], old["counts"]["labels"]]
    for scores in (old["by_detection"], old["by_contact"]):
        totals += [int(scores["confusion"].sum()), int(scores["confusion"][:, 1:].trace())]
    kept = {name: old[name] for name in ("by_detection", "by_contact", "streams")}
    return {"runs": 1, "run": totals, "lifetime": totals, **kept}
