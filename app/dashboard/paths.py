"""Numbers under path keys, such as `x/n1`, which a message's type cannot check."""

from typing import Any

from ... import limits
from ...broker.messages import key_path, parse


def branch(payload: bytes, root: str, depth: int) -> dict[tuple[str, ...], float]:
    """The sound numbers whose keys are `root` and then `depth` names, by those names."""
    found = {}
    for key, value in (parse(payload, dict[str, Any]) or {}).items():
        if key.startswith(f"{root}/") and isinstance(value, int | float) and abs(value) <= limits.VALUE:
            names = tuple(key_path(key)[1:])
            if len(names) == depth and all(0 < len(name) <= limits.NAME_LENGTH for name in names):
                found[names] = float(value)
    return found
