"""Reads a message that is not in Keelwatch's own form: other names, nesting, text, and times in any spelling."""

import contextlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from ... import limits
from ..events import FIX, KINDS, UNKNOWN
from .features import RESERVED, feature_names
from .roles import CLASS, KNOWN_FEATURES, TIME, Roles, plain, tidy_name
from .times import LATEST, MessageDates, is_date, is_dated, is_time_of_day, parse_time, unit_in

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.IGNORECASE | re.ASCII)
_LONGEST_LIST = 256
_MOST_SHAPES = 64
_decode = msgspec.json.Decoder().decode


class Fields(NamedTuple):
    reserved: dict[str, Any]
    features: dict[str, float]
    extras: dict[str, Any] | None = None  # a label's `id` and `replace`


class _Shape(NamedTuple):
    """What is known of messages with one set of keys."""

    names: dict[str, str]  # theirs: ours
    noted: set[str]


class PayloadReader:
    """Each method raises ValueError, with a reason for the sender, if the message cannot be used."""

    def __init__(self, roles: Roles, dates: MessageDates) -> None:
        self._roles, self._label_roles = roles, Roles(roles.options, quiet=True)
        self._shapes: dict[tuple[object, ...], _Shape] = {}
        self._dates = dates

    def detection(self, payload: bytes) -> Fields:
        body, roles = _flat_object(payload), self._roles
        names, noted = self._shape(body, roles)
        fields, texts = Fields({}, {}), []
        for theirs, ours in names.items():
            value = body[theirs]
            if value is None:
                if ours in KNOWN_FEATURES:
                    fields.features[ours] = math.nan
            elif ours in RESERVED:
                self._reserve(fields.reserved, theirs, ours, value)
            elif (number := _number(theirs, ours, value)) is not None:
                fields.features[ours] = number
            elif ours in roles.numbers or ours in KNOWN_FEATURES:
                raise ValueError(f"{_quoted(theirs)} must be a number, as it is elsewhere, but is {_quoted(value)}")
            elif ours in roles.asked_for and isinstance(value, str):
                known = roles.categories(ours, [value])
                fields.features.update({name: float(category == plain(value)) for category, name in known.items()})
                roles.take(theirs, ours)
            else:
                texts.append(theirs)
        if texts and not fields.features:
            raise ValueError(f"it has no numbers to classify: {_quoted(texts[0])} is {_quoted(body[texts[0]])}")
        if not noted.issuperset(names):
            self._note(body, names, fields, noted)
        return fields

    def label(self, payload: bytes) -> Fields:
        body = _flat_object(payload)
        named = {key.lower(): body.pop(key) for key in list(body) if key.lower() in ("id", "replace")}
        extras: dict[str, Any] = {} if named.get("id") is None else {"id": _name("id", named["id"])}
        if (replace := named.get("replace")) is not None:
            if (truth := _number("replace", "replace", replace)) not in (0, 1):
                raise ValueError(f"'replace' must be true or false, but is {_quoted(replace)}")
            extras["replace"] = bool(truth)
        given = [(theirs, ours, body[theirs]) for theirs, ours in self._shape(body, self._label_roles).names.items()]
        given = [each for each in given if each[2] is not None]
        reserved: dict[str, Any] = {}
        for theirs, ours, value in given:
            if ours in RESERVED:
                self._reserve(reserved, theirs, ours, value)
        if CLASS not in reserved:
            raise ValueError("a label needs a `class`")
        if self._roles.class_name(reserved[CLASS]) is None and not extras.get("replace"):
            raise ValueError(f'{UNKNOWN!r} is a verdict, and cannot be a label; with "replace": true it removes one')
        if "contact" in reserved:
            return Fields(reserved, {}, extras)
        fix = {ours: n for theirs, ours, v in given if ours in FIX and (n := _number(theirs, ours, v)) is not None}
        if not fix.keys() >= {"x", "y"}:
            raise ValueError("a label needs a `contact`, or else numbers for `x` and `y`")
        return Fields(reserved, fix, extras)

    def _shape(self, body: dict[str, Any], roles: Roles) -> _Shape:
        key = (roles, *body)
        if key not in self._shapes:
            feature_names(name for name in map(plain, body) if name)
            names = roles.assign({name: [] if value is None else [value] for name, value in body.items()})
            feature_names(names.values())
            if len(self._shapes) >= _MOST_SHAPES:
                self._shapes.clear()
            self._shapes[key] = _Shape(names, set())
        return self._shapes[key]

    def _note(self, body: dict[str, Any], names: dict[str, str], fields: Fields, noted: set[str]) -> None:
        """Only a message that was read whole may change what is known of the fields."""
        for theirs, ours in names.items():
            if theirs in noted or body[theirs] is None:
                continue
            if ours in fields.features and not isinstance(body[theirs], str):
                self._roles.take_numbers(theirs, ours)
                noted.add(theirs)
            elif ours in fields.features or fields.reserved.get(ours) is not None:
                self._roles.take(theirs, ours)
                noted.update([theirs] if ours in RESERVED else [])
            elif ours not in RESERVED and ours not in self._roles.asked_for:
                self._roles.leave_out(theirs, "text" if isinstance(body[theirs], str) else "a long list")

    def _reserve(self, reserved: dict[str, Any], theirs: str, ours: str, value: Any) -> None:
        if ours != TIME:
            reserved[ours] = self._reserved(theirs, ours, value)
            return
        reserved[TIME], shift = self._time(theirs, value)
        if shift and reserved[TIME] is not None:
            reserved.setdefault("elapsed", (reserved[TIME] + shift) / 1000)

    def _reserved(self, theirs: str, ours: str, value: Any) -> Any:
        if ours not in ("seq", "elapsed"):
            return value if ours == CLASS and isinstance(value, bool) else _name(theirs, value)
        number = None if isinstance(value, bool) else _number(theirs, ours, value)
        if ours == "elapsed" and number is not None:
            return number
        if number is None or not (number.is_integer() and 0 <= number <= 2**53):
            wanted = "a number of seconds" if ours == "elapsed" else "a whole number, 0 or more"
            raise ValueError(f"{_quoted(theirs)} must be {wanted}, but is {_quoted(value)}")
        return int(number)

    def _time(self, theirs: str, value: Any) -> tuple[float | None, float]:
        """An epoch, or else seconds; and its shift. A time that cannot be read costs the message only its time."""
        time, shift, day_first = math.nan, 0.0, self._roles.options.day_first
        if isinstance(value, str) and not is_time_of_day(value) and (not _NUMBER.fullmatch(value) or is_date(value)):
            time, shift = self._dates.read(value[:64]) if day_first is None else (parse_time(value[:64], day_first), 0)
            time = time if is_dated(time) else time / 1000
        elif not isinstance(value, bool):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                time = float(value)
            if (unit := unit_in(plain(theirs))) and not is_dated(time * unit):
                time *= unit / 1000
        if 0 <= time < LATEST:
            return time, shift
        self._roles.leave_out(theirs, "not a date or an epoch")
        return None, 0.0


def _flat_object(payload: bytes) -> dict[str, Any]:
    payload = payload.rstrip(b"\0").removeprefix(b"\xef\xbb\xbf")  # C programs send the NUL that ends a string
    try:
        body = _decode(payload)
    except (ValueError, RecursionError):
        raise ValueError(_why_not_json(payload)) from None
    if not isinstance(body, dict):
        found = "a list" if isinstance(body, list) else f"only {_quoted(body)}"
        raise ValueError(f'it is {found}; send a JSON object that names each value, such as {{"length": 82.1}}')
    if body.get("kind") in KINDS:
        del body["kind"]
    return dict(leaves(body)) if {dict, list} & set(map(type, body.values())) else body


def leaves(tree: dict[str, Any] | list[Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested keys are joined with dots, as pandas' json_normalize joins them."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        name = f"{prefix}{key}"
        nested = isinstance(value, dict) or (isinstance(value, list) and len(value) <= _LONGEST_LIST)
        if nested and name not in RESERVED and name not in KNOWN_FEATURES and len(name) <= limits.NAME_LENGTH:
            yield from leaves(value, f"{name}.")
        else:
            yield name, value


def _why_not_json(payload: bytes) -> str:
    try:
        body = json.loads(payload.decode())  # unlike msgspec, json reads NaN, so it can say which field is at fault
    except json.JSONDecodeError as error:
        return (
            f"not JSON: {error.msg.lower().removesuffix(' at')} at character {error.pos + 1}"
            if payload
            else "not JSON: it is empty"
        )
    except UnicodeDecodeError:
        return "not JSON: it is not UTF-8 text"
    except (ValueError, RecursionError):
        return "not JSON: it is nested too deeply, or has a number that is too long"
    for name, value in leaves(body) if isinstance(body, dict) else ():
        if isinstance(value, float) and not math.isfinite(value):
            return f"{_quoted(name)} is {value}: send a finite number, or leave it out"
    return "not JSON: it holds a number or a character that JSON does not have"


def _number(theirs: str, ours: str, value: Any) -> float | None:
    if isinstance(value, str):
        value = float(value) if _NUMBER.fullmatch(value) else {"true": True, "false": False}.get(value.lower())
    if not isinstance(value, int | float) or (isinstance(value, bool) and ours in KNOWN_FEATURES):
        return None
    if abs(value) > limits.VALUE:
        raise ValueError(f"{_quoted(theirs)} is beyond ±{limits.VALUE:g}")
    return float(value)


def _name(theirs: str, value: Any) -> str | int:
    if isinstance(value, int) and not isinstance(value, bool) and -(2**63) <= value < 2**63:
        return value
    if type(value) not in (str, int, float) or not 0 < len(str(value)) <= limits.NAME_LENGTH:
        wanted = f"a number, or text of 1 to {limits.NAME_LENGTH} characters"
        raise ValueError(f"{_quoted(theirs)} must be {wanted}, but is {_quoted(value)}")
    return value if isinstance(value, str) else tidy_name(value)


def _quoted(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "an object"
    return ascii(value[:40]) if isinstance(value, str) else json.dumps(value)[:40]
