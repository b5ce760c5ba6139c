"""`info` and `convert`: work on files that needs no broker."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from ...broker.files import checked_roles, read_frames
from ...broker.files.cutting import cut, relabelled
from ...broker.files.output import refuse_as_output
from ...broker.files.selection import Selection
from ...broker.files.summary import summarise
from ...broker.files.writing import write_events
from ...broker.wire.roles import FieldOptions
from ..console import Every, print_json, printable

log = logging.getLogger(__name__)
_MOST_SHOWN = 20


def describe(paths: Sequence[Path], fields: FieldOptions, json: bool) -> None:
    summary = summarise(read_frames(paths, fields), fields.silence)
    if json:
        print_json(summary)
        return
    for heading, text in _lines(summary, fields):
        if text:
            print(f"{heading:<12}{printable(text)}")


def _lines(summary: dict[str, Any], fields: FieldOptions) -> Iterator[tuple[str, str]]:
    def with_gaps(name: str) -> str:
        missing = summary["missing_values"].get(name)
        return f"{name} ({missing:,} missing)" if missing else name

    span = "no times" if summary["seconds"] is None else _duration(summary["seconds"])
    if summary["first"] is not None:
        span = f"{_date(summary['first'])} to {_date(summary['last'])} ({span})"
    strays = summary["stray_times"]
    yield "span", span + (f"; {strays:,} times are from a clock that was not set" if strays else "")
    counts = ("detections", "labels", "contacts", "verdicts", "tracks", "rejected")
    yield "events", ", ".join(f"{summary[key]:,} {key}" for n, key in enumerate(counts) if summary[key] or n < 3)
    yield "streams", _listed([f"{name} ({of['detections']:,})" for name, of in summary["streams"].items()])
    yield "nodes", _listed(summary["nodes"])
    yield "features", _listed([with_gaps(name) for name in summary["features"] if name not in fields.conditions])
    yield "conditions", _listed([with_gaps(name) for name in summary["features"] if name in fields.conditions])
    yield "classes", _listed([f"{name} ({count:,})" for name, count in summary["classes"].items()]) or "none"
    gaps = []
    for name, stream in summary["streams"].items():
        if stream["missing"]:
            seqs = [_seqs(gap) for gap in summary["gaps"] if gap["stream"] == name][:5]
            gaps.append(f"{stream['missing']:,} events are missing from {name}, among them seq {', '.join(seqs)}")
        if stream["restarts"]:
            gaps.append(f"the seq of {name} starts again {stream['restarts']:,} time{'s' * (stream['restarts'] > 1)}")
    gaps += [
        f"nothing for {_duration(pause['seconds'])}, from {_duration(pause['at'])} in" for pause in summary["pauses"]
    ]
    if len(gaps) > _MOST_SHOWN:
        gaps[_MOST_SHOWN:] = ["and more, which --json lists"]
    yield from (("" if n else "gaps", text) for n, text in enumerate(gaps or ["none"]))


def _seqs(gap: dict[str, Any]) -> str:
    return f"{gap['from']}" + (f" to {gap['to']}" if gap["to"] > gap["from"] else "")


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_SHOWN
    return ", ".join(names[:_MOST_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _date(time: int) -> str:
    try:
        return f"{datetime.fromtimestamp(time / 1000).astimezone():%Y-%m-%d %H:%M:%S %Z}"
    except (ValueError, OverflowError):
        return str(time)


def _duration(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 120 or seconds > 1e12 else str(timedelta(seconds=round(seconds)))


def convert_files(
    paths: Sequence[Path],
    out: Path,
    selection: Selection,
    new_names: Mapping[str, str],
    force: bool,
    fields: FieldOptions,
    json: bool,
) -> None:
    refuse_as_output(out, paths)
    roles, totals, progress = checked_roles(fields, paths), Counter(detections=0, labels=0), Every(3)

    def read() -> Iterator[pl.DataFrame]:
        frames = read_frames(paths, roles.afresh())
        return relabelled(frames, new_names) if new_names else frames

    def counted() -> Iterator[pl.DataFrame]:
        for frame in cut(read, selection, fields.silence):
            totals.update(detections=int((frame["kind"] == "detection").sum()), labels=frame["class"].count())
            if progress():
                log.info("%s detections so far.", f"{totals['detections']:,}")
            yield frame

    write_events(out, counted(), force, fields.silence)
    if json:
        print_json(totals)
    log.info("Wrote %s detections and %s labels to %s.", f"{totals['detections']:,}", f"{totals['labels']:,}", out)
