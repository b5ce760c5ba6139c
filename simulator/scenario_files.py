"""Finding scenario files and reading them, with errors that name the file, the key and what was expected."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from ..errors import InputError
from .scenario import Scenario, VesselClass

_BUNDLED = Path(__file__).parent.parent / "scenarios"
_MOST_BYTES = 2**20


def bundled_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.toml"))}


def find_scenario(name: str | Path) -> Path:
    """A bundled name, or else a path."""
    bundled = bundled_scenarios()
    path = bundled.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"{name} is neither a file nor a bundled scenario ({', '.join(bundled)})")
    return path


def load_scenario(name: str | Path) -> Scenario:
    path = find_scenario(name)
    table = _read(path, ())
    classes = table.get("classes")
    # msgspec's errors leave out a table's keys, so each class is checked under its own name first.
    for label, vessel in classes.items() if isinstance(classes, dict) else ():
        _convert(vessel, VesselClass, path, f"classes.{label}")
    scenario: Scenario = _convert(table, Scenario, path, "")
    return scenario


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """The file's table, laid over that of the scenario which it `extends`."""
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path}: a scenario may have at most {_MOST_BYTES:,} bytes")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text, which TOML requires; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    if "extends" not in table:
        return table
    name = str(table.pop("extends"))
    parent = bundled_scenarios().get(name, path.parent / name)
    if not parent.is_file() or parent.resolve() in children:
        raise InputError(f"{path}: extends: expected another scenario's name or path, got {name!r}")
    return dict(_overlay(_read(parent, (*children, path.resolve())), table))


def _overlay(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _overlay(base.get(key), value) for key, value in changes.items()}


def _convert(table: object, section: type, path: Path, prefix: str) -> Any:
    try:
        return msgspec.convert(table, section)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at ")
        keys = place.rpartition("$")[2].rstrip("`")
        if choices := _choices(inspect.type_info(section), re.findall(r"\.(\w+)", keys), problem):
            problem += f"; expected one of {', '.join(choices)}"
        key = (prefix + keys).lstrip(".").replace("[...]", "")
        problem = problem.replace("Object contains unknown field", "unknown key")
        problem = problem.replace("Object missing required field", "missing key").replace("Expected", "expected")
        raise InputError(": ".join(filter(None, [str(path), key, problem]))) from None


def _choices(kind: Any, keys: list[str], problem: str) -> list[str]:
    """The keys or values allowed at the place of an error, if a wrong one of those was the problem."""
    for key in keys:
        kind = next(field.type for field in kind.fields if field.encode_name == key)
        kind = getattr(kind, "item_type", getattr(kind, "key_type", kind))
    if "unknown field" in problem:
        return [field.encode_name for field in kind.fields]
    return [str(value) for value in kind.values] if "enum value" in problem else []
