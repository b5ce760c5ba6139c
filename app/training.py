"""Teaching an engine from a file, for --train."""

from collections.abc import Sequence
from pathlib import Path

from ..broker.events import CONDITIONS
from ..broker.files import read_events
from ..broker.wire.roles import FieldOptions, Roles
from ..classifier.engine import Engine
from ..errors import InputError


def introduce(roles: Roles, engine: Engine) -> None:
    """Have fields and classes spelled as the engine has learned them, and say which fields its model leaves out."""
    model = engine.model
    roles.meet_model(
        getattr(model, "name", ""), engine.columns.features, engine.labels, getattr(model, "uses_conditions", True)
    )


def conditions_of(fields: FieldOptions) -> tuple[str, ...] | None:
    """For `make_model`: None unless the options change them, so that a saved model keeps its own."""
    return None if fields.conditions == CONDITIONS else fields.conditions


def train(engine: Engine, paths: Sequence[Path], fields: FieldOptions | Roles) -> int:
    """Returns the number of labels. An option may name a field that these files lack: it may be for what follows."""
    roles, labels = fields if isinstance(fields, Roles) else Roles(fields), 0
    for path in paths:
        introduce(roles, engine)
        counts = engine.train(read_events(path, roles))
        if not engine.model.remembers_passes and not (engine.labels and counts["labels"]):
            raise InputError(f"{path} has no labels to learn from; they need a `class` field, or --label")
        if counts["refused"]:
            raise InputError(f"{path} has more classes or features than the limits allow")
        labels += counts["labels"]
    if paths and not engine.labels:  # more likely a column that was not found than a wish for groups alone
        raise InputError(f"{paths[-1]} has no labels to learn from; they need a `class` field, or --label")
    return labels
