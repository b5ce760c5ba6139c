"""Detections that are kept for their label, each with the answer that it was given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...broker.events import Ints

_BLANKS = {"x": np.nan}


class Held:
    """Columns, which grow to fit the rows, features and classes that are put in them."""

    def __init__(self) -> None:
        self.columns: dict[str, NDArray[Any]] = {}

    def put(self, name: str, rows: Ints, values: NDArray[Any], size: int) -> None:
        """`size` is more than any row that has ever been given."""
        column = self.columns.get(name, values[:0])
        if name not in self.columns or len(column) < size or column.shape[1:] != values.shape[1:]:
            length = len(column) if size <= len(column) else size + size // 8
            grown = np.full((length, *values.shape[1:]), _BLANKS.get(name, 0), values.dtype)
            grown[tuple(map(slice, column.shape))] = column
            column = self.columns[name] = grown
        if column.size and len(rows):
            _whole_rows(column)[rows] = _whole_rows(np.ascontiguousarray(values))

    def get(self, name: str, rows: Ints) -> NDArray[Any]:
        return self.columns[name].take(rows, axis=0)


def _whole_rows(table: NDArray[Any]) -> NDArray[Any]:
    """A view with each row as one item, which numpy scatters several times faster."""
    return table if table.ndim == 1 else table.view(f"V{table.shape[1] * table.itemsize}")[:, 0]
