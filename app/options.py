"""The options that commands share. Nothing heavy is imported here, so that --help is quick."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from .. import limits

if TYPE_CHECKING:
    from ..broker.files import TableOptions
    from ..broker.member import Network

DEFAULT_MODEL = "conditional"


def parse_speed(text: str) -> float:
    try:
        speed = math.inf if text.lower() == "max" else float(text.lower().removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not speed > 0:
        raise BadParameter(f"expected a number above 0, or max; got {text!r}")
    return speed


def parse_name(text: str) -> str:
    if not (0 < len(text) <= limits.NAME_LENGTH and text.isprintable()):
        raise BadParameter(f"expected 1 to {limits.NAME_LENGTH} printable characters")
    return text


Broker = Annotated[
    str | None,
    Option(metavar="URL", envvar="KEELWATCH_BROKER", help="mqtt[s]://[user[:password]@]host[:port]."),
]
User = Annotated[
    str | None,
    Option(metavar="NAME", envvar="KEELWATCH_USER", help="Log in as this user, with KEELWATCH_PASSWORD."),
]
CaFile = Annotated[
    str | None, Option(metavar="FILE", envvar="KEELWATCH_CA_FILE", help="Trust these certificates for mqtts.")
]
Array = Annotated[str, Option(metavar="NAME", parser=parse_name, help="The array, as in keelwatch/NAME/...")]
Qos = Annotated[int, Option(min=0, max=1, metavar="0|1", help="MQTT quality of service.")]
Batch = Annotated[bool, Option("--batch", help="Many events or verdicts to a message, for speed.")]
Name = Annotated[str, Option(metavar="TEXT", parser=parse_name, help="This client's name, unique in the array.")]
SourceName = Annotated[
    str | None, Option(metavar="TEXT", parser=parse_name, help="This client's name, unique in the array.")
]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="Instead of the scenario's own seed.")]
Detections = Annotated[int | None, Option(min=1, metavar="N", help="Stop after N detections.")]
Speed = Annotated[
    float | None,
    Option(metavar="X|max", parser=parse_speed, help="A multiple of real time. Default: the source's own pace."),
]
Model = Annotated[str, Option(metavar="NAME[:key=value,...]", help="The learner, such as knn:k=3.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, Option("--force", help="Overwrite the output file if it exists.")]
Stream = Annotated[str | None, Option(metavar="ID", parser=parse_name, help="Name the stream, or resume it.")]
WaitFor = Annotated[
    list[str] | None, Option(metavar="NAME", help="Hold the start for this consumer: classifier, recorder.")
]
Patience = Annotated[
    float, Option(min=0.1, metavar="SECONDS", help="How long to wait for an absent consumer or broker.")
]
Train = Annotated[Path | None, Option(metavar="FILE", help="Learn from this table or recording first.")]
Label = Annotated[str | None, Option(metavar="HEADING", help="A table's label column, if it is not `class`.")]
Column = Annotated[
    list[str] | None, Option(metavar="NAME=HEADING", help="Read a table's column as NAME: length=len_m.")
]
Ignore = Annotated[list[str] | None, Option(metavar="HEADING", help="Leave a table's column out.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="A table's decimal mark, where it is ambiguous.")]


def network(broker: str | None, user: str | None, ca_file: str | None, array: str, qos: int, batch: bool) -> "Network":
    from ..broker.address import Address
    from ..broker.member import Network

    return Network(Address.parse(broker, user, ca_file), array, qos, batch)


def table(label: str | None, column: list[str] | None, ignore: list[str] | None, decimal: str | None) -> "TableOptions":
    from ..broker.files import TableOptions

    pairs = [text.partition("=") for text in column or ()]
    if not all(ours and theirs for ours, _, theirs in pairs):
        raise BadParameter("expected NAME=HEADING, such as length=len_m", param_hint="--column")
    if decimal not in (None, ".", ","):
        raise BadParameter("expected . or ,", param_hint="--decimal")
    return TableOptions(label, {ours: theirs for ours, _, theirs in pairs}, tuple(ignore or ()), decimal)
