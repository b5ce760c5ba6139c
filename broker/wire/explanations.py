"""Questions to a classifier about its contacts, and its explanations. Like a batch, an explanation is in columns."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, field

from ..messages import Count, Id, Message, Name, Share, Value, encode, flatten, key_path, parse

MOST_KEYS, KEY_LENGTH = 64, 2_000
Key = Annotated[str, Meta(min_length=1, max_length=KEY_LENGTH)]
Table = dict[str, list[float | None]]
_TABLES = ("probability", "reading", "expected", "sd", "evidence")


class Question(Message, kw_only=True):
    """Asks the classifier of this `name`, or all, for its latest contacts and for those with these `keys`.

    With `about`, which is a key too, it asks for one contact and its evidence instead.
    """

    id: Id | None = None
    name: Name | None = None
    about: Key | None = None
    keys: Annotated[Sequence[Key], Meta(max_length=MOST_KEYS)] = ()


class Explanation(Message, kw_only=True):
    """A classifier's answer to a question. `stream` and `clock` are those of its latest detection.

    `contact/FIELD` are columns with an entry for each contact, and `latest`, `uncertain` and `passing` are keys into
    them. About one contact, `probability/CLASS` and `reading/NAME` have an entry for each of its latest looks, and
    `expected/NAME` has one for each of `classes`. That is under the last look's `conditions` if there is
    `evidence/NAME`, a log-likelihood. Otherwise it is the class's mean, with `sd/NAME`.
    """

    time: Count
    name: Name
    id: Id | None = None
    about: Key | None = None
    stream: Name | None = None
    clock: Value | None = None
    classes: Sequence[Name] = ()
    nodes: Sequence[Name] = ()
    latest: Sequence[Key] = ()
    uncertain: Sequence[Key] = ()  # closed and unlabelled, the least sure first
    passing: Sequence[Key] = ()  # under way at `clock`, though closed if `stream` has since ended
    conditions: Sequence[Name] = ()
    omitted_readings: Count = 0


class ContactFacts(msgspec.Struct, kw_only=True):
    """A detection with no contact stands by itself: it has no `name`, and its `number` counts detections."""

    key: Key
    number: Count
    stream: Name | None = None
    name: Id | None = None
    state: Literal["open", "closed"] = "closed"
    verdict: Name = field(name="class")
    probability: Share | None = None
    group: Name | None = None
    looks: Count = 1
    label: Name | None = None
    last: Value | None = None
    node: Name | None = None  # these two are of the nearest of its latest looks
    range: Value | None = None
    x: Value | None = None
    y: Value | None = None
    vx: Value | None = None
    vy: Value | None = None
    xx: Value | None = None
    xy: Value | None = None
    yy: Value | None = None


class Explained(NamedTuple):
    head: Explanation
    contacts: dict[str, ContactFacts]
    tables: dict[str, Table]


def explanation_message(head: Explanation, contacts: Sequence[ContactFacts], tables: Mapping[str, Table]) -> bytes:
    columns = zip(
        ContactFacts.__struct_encode_fields__, zip(*map(msgspec.structs.astuple, contacts), strict=True), strict=False
    )
    given = {name: column for name, column in columns if column.count(None) < len(column)}
    return encode(msgspec.to_builtins(head) | flatten({"contact": given, **tables}))


def read_explanation(payload: bytes) -> Explained | None:
    """None if the payload is not one."""
    head, paths = parse(payload, Explanation), parse(payload, dict[str, Any])
    if head is None or paths is None:
        return None
    groups: dict[str, dict[str, Any]] = {name: {} for name in ("contact", *_TABLES)}
    for key, column in paths.items():
        match key_path(key):
            case [group, name] if group in groups:
                groups[group][name] = column
    try:
        columns = msgspec.convert(groups.pop("contact"), dict[str, list[Any]])
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        contacts, tables = msgspec.convert(rows, list[ContactFacts]), msgspec.convert(groups, dict[str, Table])
    except ValueError:
        return None
    return Explained(head, {contact.key: contact for contact in contacts}, tables)
