"""What each field of a table or message is. One rule serves both, and docs/fields.md states it."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ... import limits
from ..events import CONDITIONS, FIX, READINGS, UNKNOWN, Floats, class_key
from .features import RESERVED, UNPRINTABLE
from .times import is_date, is_epoch, is_spreadsheet_day

log = logging.getLogger(__name__)
CLASS, TIME = "class", "time"
KNOWN_FEATURES = READINGS + CONDITIONS
MOST_CATEGORIES = 64
NO_READING = (-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999)  # what loggers write for none

_OTHER_NAMES = {
    "estimated_length": "length",
    "estimated_beam": "beam",
    "estimated_draft": "draft",
    "pressure_change": "pressure",
    "vortex_duration": "vortex",
    "magnetic_disruption": "magnetic",
    "light_refraction": "refraction",
    "kind": "kind_",  # `kind` has a meaning in batches and recordings
}
_LABELS = (CLASS, "label")
_TIME_NAME = re.compile(r"[_@]?(time|time_?stamp|date_?time|ts)(_?[(\[]?(s|secs?|seconds|ms|us|ns|utc)[)\]]?)?")
_MAYBE_TIME = re.compile(r"time|date|epoch|stamp|unix|utc|seen|created|updated|_at$|(^|[_.])(t|ts|dt|index)$")
_IDENTIFIER = re.compile(
    r"(.*[_.])?(id|uid|uuid|guid)|id_.+|_index_level_.+|index|idx|#|(row|rec|record|line|serial|sample|seq|sequence)_?(no\.?|nr|num|number)"
    r"|row|record|serial|sequence|(.*\.)?(f_?cnt|uptime(_?sec)?|millis)"
)
_CAMEL_CASE_ID = re.compile(r"[a-z](Id|ID)$")
_UNNAMED = re.compile(r"(unnamed:.*)?")  # pandas' name for a column with no heading
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_ROWS_TO_SHOW_A_COUNTER = 30
_MOST_REMEMBERED, _MOST_REPORTS, _MOST_LISTED = 16 * limits.FEATURES, 20, 16


def plain(name: str) -> str:
    """A field's name without the differences that people do not mean: case, spacing and quotes."""
    name = unicodedata.normalize("NFC", UNPRINTABLE.sub(" ", name))  # Polars takes * and ^...$ for patterns
    return re.sub(r"[\s_-]+", "_", name.lstrip(" ^*").strip(" \ufeff\xa0'").casefold())


def is_known_name(name: str) -> bool:
    name = plain(name)
    return name in (*_LABELS, *KNOWN_FEATURES, *_OTHER_NAMES) or bool(_TIME_NAME.fullmatch(name))


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(plain(name)) or _CAMEL_CASE_ID.search(name.strip()))


def tidy_name(value: object) -> str:
    """A class, node or contact as text. 1 and 1.0 are one name, because a column with a gap turns to floats."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return whole[1] if text.endswith("0") and (whole := _WHOLE_NUMBER.fullmatch(text)) else text


@dataclass(frozen=True)
class FieldOptions:
    label: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # our name: theirs
    ignore: tuple[str, ...] = ()
    decimal: str | None = None
    features: tuple[str, ...] = ()
    extra_conditions: tuple[str, ...] = ()
    header: bool = True
    day_first: bool | None = None
    silence: float = limits.CONTACT_SILENCE  # after which a table's `contact` names another pass

    @property
    def conditions(self) -> tuple[str, ...]:
        names = dict.fromkeys([*CONDITIONS, *map(self._ours, self.extra_conditions)])
        return tuple(name for name in names if name not in map(self._ours, self.features))

    @property
    def renamed(self) -> dict[str, str]:
        """Our name for each field that an option names, or "" to leave it out."""
        names = {plain(name): self._ours(name) for name in (*self.features, *self.extra_conditions)}
        names |= {plain(theirs): plain(ours) for ours, theirs in self.columns.items()}
        names |= dict.fromkeys(map(plain, self.ignore), "")
        return names | ({plain(self.label): CLASS} if self.label else {})

    def _ours(self, feature: str) -> str:
        given = {plain(theirs): plain(ours) for ours, theirs in self.columns.items()}
        name = given.get(plain(feature)) or _OTHER_NAMES.get(plain(feature), plain(feature))
        return f"{name}_" if name in RESERVED else name


class Roles:
    """Applies the rule, remembers the names that it has met, and says once what it made of each field."""

    def __init__(self, options: FieldOptions | None = None, quiet: bool = False) -> None:
        self.options = options or FieldOptions()
        self.renamed = self.options.renamed
        self.asked_for = {
            self.renamed[plain(name)] for name in (*self.options.features, *self.options.extra_conditions)
        }
        self.numbers: set[str] = set()  # the features that have held a number
        self.unmet = set(self.renamed)  # the fields that options name and that have not come
        self._categories: dict[str, dict[str, str]] = {}
        self._feature_spellings: dict[str, str] = {}
        self._class_spellings: dict[str, str] = {}
        self._blind_models: list[str] = []
        self._told: set[tuple[str, str]] = set()
        self._news: list[tuple[str, str]] = []
        self._quiet, self._reports_left = quiet, 0 if quiet else _MOST_REPORTS

    def afresh(self) -> "Roles":
        """For reading the same source again: it has met no names, but will not repeat what this one has said."""
        again = Roles(self.options, self._quiet)
        again._told = self._told
        return again

    def meet_model(self, name: str, features: Iterable[str], classes: Iterable[str], uses_conditions: bool) -> None:
        """Spell names as a model has learned them, and say so if it leaves conditions out."""
        features = list(features)
        self.numbers.update(features)
        self._feature_spellings |= {plain(name): name for name in features} | {name: name for name in features}
        for label in classes:
            self._class_spellings.setdefault(class_key(tidy_name(label)), label)
        if not uses_conditions and name not in self._blind_models:
            self._blind_models.append(name)

    def assign(self, samples: Mapping[str, Sequence[Any]]) -> dict[str, str]:
        """Our name for each field that is to be read, given its first values: one in a message, many in a table."""
        plains = {theirs: plain(theirs) for theirs in samples}
        given = {theirs: self.renamed[name] for theirs, name in plains.items() if name in self.renamed}
        free = {theirs: name for theirs, name in plains.items() if theirs not in given}
        taken, spellings = set(given.values()), Counter(plains.values())
        times = {theirs: rank for theirs, name in free.items() if (rank := _time_rank(name, samples[theirs]))}
        labels = sorted((theirs for theirs, name in free.items() if name in _LABELS), key=free.__getitem__)
        chosen = {CLASS: labels[0] if labels else None, TIME: max(times, key=times.__getitem__, default=None)}
        given |= {theirs: role for role, theirs in chosen.items() if theirs is not None and role not in taken}

        names = {}
        for theirs, name in plains.items():
            ours = given.get(theirs, _OTHER_NAMES.get(name, name))
            if theirs in given:
                reason = None if ours else "--ignore"
            elif ours in taken or name.rpartition(".")[2] in _LABELS:
                reason = "not the label" if ours not in taken or ours == CLASS else f"another field is {ours}"
            elif theirs in times:
                reason = "a time"
            elif _UNNAMED.fullmatch(name):
                continue
            else:
                reason = _not_a_measurement(theirs, ours, samples[theirs], spellings)
            if reason:
                self.leave_out(theirs, reason)
            elif ours in RESERVED:
                names[theirs] = ours
            else:  # fields that only case tells apart, such as T and t, keep their spelling
                names[theirs] = theirs if spellings[name] > 1 else self._feature_spellings.get(ours, ours)
        self.unmet -= {*plains.values(), *(self.asked_for & {*names.values()})}
        return names

    def class_name(self, value: object) -> str | None:
        """Words that differ only in case are one class, under the first spelling. Single letters are not."""
        name = tidy_name(value)
        key = class_key(name)
        if key == UNKNOWN:
            return None
        if len(self._class_spellings) < _MOST_REMEMBERED:
            self._class_spellings.setdefault(key, name)
        return self._class_spellings.get(key, name)

    def categories(self, feature: str, values: Iterable[str] = ()) -> dict[str, str]:
        """A feature that is 1 or 0 for each value that a field of text has had, these among them."""
        known = self._categories.setdefault(feature, {})
        for value in values:
            if len(known) < MOST_CATEGORIES:
                known.setdefault(plain(value), f"{feature}={plain(value)}"[: limits.NAME_LENGTH])
        return known

    def drop_placeholders(self, values: Floats, features: Sequence[str]) -> None:
        """Make missing, in place, the numbers that stand for no reading. A position may really be one of them."""
        if (values <= NO_READING[0]).any():
            for j in np.flatnonzero((values <= NO_READING[0]).any(axis=0)).tolist():
                if features[j] not in FIX and (found := np.isin(values[:, j], NO_READING)).any():
                    self._tell("missing", f"{values[found, j][0]:g} in {features[j]}")
                    values[found, j] = np.nan

    def take(self, theirs: str, ours: str) -> None:
        """Note that a field has held a value, and is in use."""
        if ours in RESERVED:
            if ours in (CLASS, TIME) or theirs != ours:
                self._tell("label" if ours == CLASS else ours, theirs.strip() or "the column with no heading")
            return
        shown = ours if plain(theirs) == ours else f"{ours} (from {theirs.strip()})"
        if self._tell("conditions" if ours in self.options.conditions else "features", shown):
            for model in self._blind_models if ours in self.options.conditions else ():
                self._tell(f"{model} leaves out", ours)

    def take_label(self) -> None:
        """Note that a label has come, under its usual name unless another has been noted."""
        if not any(heading == "label" for heading, _ in self._told):
            self.take(CLASS, CLASS)

    def take_numbers(self, theirs: str, ours: str) -> None:
        self.take(theirs, ours)
        if len(self.numbers) < _MOST_REMEMBERED:
            self.numbers.add(ours)

    def leave_out(self, theirs: str, reason: str) -> None:
        self._tell("left out", f"{theirs.strip()[:40] or 'a column with no heading'} ({reason})")

    def say(self, source: object) -> None:
        """Log what has not been said yet."""
        if not self._news:
            return
        news, self._news = self._news, []
        order = dict.fromkeys(["label", TIME, "conditions", "features", *(heading for heading, _ in news)])
        lists = {heading: [name for under, name in news if under == heading] for heading in order}
        text = "; ".join(f"{heading}: {_listed(names)}" for heading, names in lists.items() if names)
        if any(heading.endswith("leaves out") for heading in lists):
            text += " (--feature NAME makes a condition a feature)"
        if self._reports_left:
            self._reports_left -= 1
            log.info("Fields of %s. %s.", source, "".join(c if c.isprintable() else "?" for c in text))

    def remark(self, level: int, text: str) -> None:
        """Log it once, however often its source is read."""
        if not self._quiet and ("remark", text) not in self._told:
            self._told.add(("remark", text))
            log.log(level, "%s", text)

    def _tell(self, heading: str, name: str) -> bool:
        new = (heading, name) not in self._told and len(self._told) < _MOST_REMEMBERED
        if new:
            self._told.add((heading, name))
            self._news.append((heading, name))
        return new


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _time_rank(name: str, sample: Sequence[Any]) -> int:
    """How good a field's claim to be the time is, or 0 if it holds no times."""
    if name == TIME:
        return 4
    if _TIME_NAME.fullmatch(name):
        return 0 if "stamp" not in name and _measures_something([_number(value) for value in sample]) else 3
    if name in RESERVED or name in KNOWN_FEATURES or not sample:
        return 0
    numbers, named = [_number(value) for value in sample], bool(_MAYBE_TIME.search(name))
    if math.isnan(numbers[0]):
        # A message shows one value, which may be any date, such as that of a calibration.
        return (2 if named else int(len(sample) > 1)) if is_date(str(sample[0])) else 0
    if named and (is_epoch(numbers[-1]) or is_date(str(sample[0]))):
        return 2
    if "date" in name and len(sample) > 1 and all(map(is_spreadsheet_day, numbers)):
        return 2
    recent = len(sample) >= _ROWS_TO_SHOW_A_COUNTER and 1 <= numbers[0] / 1e9 < 2.2
    return int(recent and 0 < numbers[-1] - numbers[0] < 1e8 and all(a <= b for a, b in pairwise(numbers)))


def _measures_something(numbers: list[float]) -> bool:
    """`TS` may be total solids, and `time_ms` a response time. A clock mostly rises, and a device's is whole."""
    if not numbers or not numbers[0] < 1e8:
        return False
    falls = sum(a > b for a, b in pairwise(numbers))
    return falls > len(numbers) / 5 if len(numbers) > 1 else not numbers[0].is_integer()


def _not_a_measurement(theirs: str, ours: str, sample: Sequence[Any], fields: Collection[str]) -> str | None:
    if ours in RESERVED or ours in KNOWN_FEATURES:
        return None
    if is_identifier(theirs) or (ours == "table" and "_time" in fields):  # InfluxDB numbers its series
        return "an id, not a feature"
    if len(sample) >= _ROWS_TO_SHOW_A_COUNTER and len(fields) > 2 and ours not in FIX:
        steps = {b - a for a, b in pairwise(map(_number, sample))}
        return "a row counter, not a feature" if steps in ({1}, {-1}) else None
    return None
