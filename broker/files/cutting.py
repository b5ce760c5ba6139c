"""A part of a file that can stand alone: whole passes, with their labels, tracks and verdicts."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import polars as pl

from ... import limits
from ...errors import InputError
from ..events import UNKNOWN, Floats
from ..messages import encode, parse
from ..wire import topics
from ..wire.roles import Roles
from .frames import IS_DETECTION, IS_EVENT, IS_LABEL, OTHERS, SECONDS
from .passes import NO_CONTACT, TableContacts
from .selection import Selection, TimeSpan
from .timeline import on_timeline

Frames = Iterator[pl.DataFrame]


def times_of(frame: pl.DataFrame) -> Floats:
    """A sighting's time is not when it was sent."""
    sent = IS_DETECTION | pl.col("contact").is_not_null()
    return frame.select(pl.when(sent).then(pl.coalesce("time", pl.col("elapsed") * 1000))).to_series().to_numpy()


def cut(read: Callable[[], Frames], selection: Selection, silence: float) -> Frames:
    """Each pass with a detection in the window is kept whole. The file is read once to find them, and again."""
    if TimeSpan(selection).is_whole and not selection.nodes:
        yield from read()
        return
    finder, spans, contacts, numbers = TableContacts(silence), [], [], []
    for frame in _marked(read(), selection):
        numbers.append(np.unique(finder.numbers(frame)[frame["is chosen"].to_numpy()]))
        chosen = frame.filter("is chosen")
        spans.append(
            chosen.group_by("stream").agg(first=SECONDS.min(), last=SECONDS.max(), named=pl.col("contact").count())
        )
        contacts.append(chosen.select(_key("contact")).to_series().unique())
    if not sum(map(len, spans)):
        raise InputError("no detection matches --from, --to and --node; `keelwatch info` shows the span and the nodes")
    is_kept = np.zeros(finder.made + 1, bool)
    is_kept[np.concatenate(numbers)] = True
    is_kept[NO_CONTACT] = False
    span = pl.concat(spans).group_by("stream").agg(pl.min("first"), pl.max("last"), pl.sum("named"))
    keeper, finder = _Keeper(selection, span, pl.concat(contacts).unique()), TableContacts(silence)
    for frame in _marked(read(), selection):
        yield keeper.keep(frame.with_columns(pl.Series("is kept", is_kept[finder.numbers(frame)])))


def _marked(frames: Frames, selection: Selection) -> Frames:
    window = TimeSpan(selection)
    for frame, moments in on_timeline(frames, times_of):
        timely = window.holds(moments, frame["time"].to_numpy()) if frame.select(IS_EVENT.any()).item() else False
        frame = frame.with_columns(pl.lit(timely).alias("is timely"))
        yield frame.with_columns((pl.col("is timely") & IS_DETECTION & _at_nodes(selection)).alias("is chosen"))


def _at_nodes(selection: Selection) -> pl.Expr:
    return pl.col("node").is_in(selection.nodes).fill_null(False) if selection.nodes else pl.lit(True)


def _key(column: str) -> pl.Expr:
    return pl.struct("stream", column).hash()


def _in_note(name: str) -> pl.Expr:
    return pl.col(OTHERS).str.json_path_match(f"$.{name}").alias(name)


def _own_field(name: str) -> pl.Expr:
    return pl.when(IS_EVENT).then(pl.col(name).cast(pl.String)).otherwise(_in_note(name))


class _Keeper:
    def __init__(self, selection: Selection, span: pl.DataFrame, contacts: pl.Series) -> None:
        self._selection, self._span, self._contacts = selection, span, contacts.implode()
        self._answered: deque[pl.Series] = deque()  # the latest detections kept, whose verdicts may yet come

    def keep(self, frame: pl.DataFrame) -> pl.DataFrame:
        kind, named = pl.col("kind"), pl.col("contact").is_not_null()
        events = frame.select(pl.when(named).then("is kept").otherwise("is timely") & IS_EVENT).to_series()
        events &= frame.select(~IS_DETECTION | _at_nodes(self._selection)).to_series()
        self._answered.append(frame.filter(events & IS_DETECTION).select(_key("seq")).to_series())
        while sum(map(len, self._answered)) - len(self._answered[0]) - len(frame) > limits.HELD_DETECTIONS:
            self._answered.popleft()
        if not len(self._answered[-1]):
            self._answered.pop()
        answered = pl.concat([pl.Series(dtype=pl.UInt64), *self._answered]).implode()

        notes = frame.select(
            "kind", "time", *map(_own_field, ("stream", "contact", "seq", "elapsed")), _in_note("until")
        )
        notes = notes.cast({"seq": pl.Int64, "elapsed": pl.Float64, "until": pl.Float64}, strict=False)
        notes = notes.join(self._span, "stream", "left", nulls_equal=True, maintain_order="left")
        during = (pl.coalesce("until", SECONDS) >= pl.col("first")) & (pl.col("last") >= SECONDS)
        tracked = pl.when(pl.col("named") > 0).then(_key("contact").is_in(self._contacts)).otherwise(during)
        wanted = (
            pl.when(kind == topics.VERDICT).then(_key("seq").is_in(answered))
            .when(kind == topics.TRUTH).then(tracked)
            .when(kind == topics.LAYOUT).then(pl.col("named").is_not_null() | pl.col("stream").is_null())
            .when(IS_LABEL & ~named).then(pl.coalesce(during, events))
            .otherwise(events)
        )  # fmt: skip
        return frame.filter(notes.select(wanted).to_series()).drop("is kept", "is timely", "is chosen")


def relabelled(frames: Frames, names: Mapping[str, str]) -> Frames:
    """`names` gives the new name of each old one. An old one that never comes is refused, at the end."""
    spelling = Roles(quiet=True).class_name
    new = {spelling(old): name for old, name in names.items()}
    if None in new or UNKNOWN in map(str.lower, names.values()):
        raise InputError(f"--relabel: {UNKNOWN!r} is a verdict, and cannot be a label")
    met: dict[str | None, None] = {}

    def in_note(text: str) -> str:
        body = parse(text.encode(), dict[str, object]) or {}
        changed = {key: new[old] for key in ("class", "contact_class") if (old := spelling(body.get(key, ""))) in new}
        return encode(body | changed).decode() if changed else text

    for frame in frames:
        found = {name: spelling(name) for name in frame["class"].drop_nulls().unique(maintain_order=True)}
        met |= dict.fromkeys(found.values())
        notes = frame[OTHERS]
        rows = notes.str.contains_any([encode(old).decode() for old in new], ascii_case_insensitive=True).arg_true()
        notes = notes.scatter(rows, list(map(in_note, notes[rows]))) if len(rows) else notes
        changed = {name: new[old] for name, old in found.items() if old in new}
        yield frame.with_columns(notes, frame["class"].replace(changed) if changed else frame["class"])
    if absent := new.keys() - met.keys():
        known = ", ".join(map(str, [*met][:40])) or "none"
        raise InputError(f"--relabel: no class is named {min(map(str, absent))!r}; the classes are {known}")
