"""A learner in a file of its own."""

from pathlib import Path
from zipfile import BadZipFile

from ...errors import InputError
from ...replacing import replacing
from ..learners import MODELS
from ..learners.base import Learner
from . import archive

_FORMAT = 3  # of the file's outline; each learner's arrays have a version of their own


def save_model(model: Learner, path: str | Path) -> None:
    """The file is replaced only once the new one is whole."""
    with replacing(Path(path)) as file:
        archive.write(file, {"format": _FORMAT, **model.export()})


def load_model(path: str | Path) -> Learner:
    try:
        with Path(path).open("rb") as file:
            saved = archive.read(file)
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise InputError(f"{path} cannot be loaded as a model: it is damaged, or is not a saved model") from None
    try:
        if "spec" not in saved:
            raise ValueError("it holds something else, such as a classifier's whole state")
        if saved["format"] > _FORMAT:
            raise ValueError(f"its format, {saved['format']}, is from a newer Keelwatch")
        # Only MODELS is searched, because loading must never run a plug-in's code.
        name = saved["spec"].partition(":")[0]
        if name not in MODELS or ".py:" in saved["spec"]:
            raise ValueError(f"it names no Keelwatch model: {saved['spec']!r}")
        return MODELS[name]().restore(saved)
    except KeyError as error:
        raise InputError(f"{path} cannot be loaded as a model: its entry {error} is missing") from None
    except ValueError as error:
        raise InputError(f"{path} cannot be loaded as a model: {error}") from None
