"""Numbers as people write them in tables."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ... import limits
from ..events import Floats

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", "\u2013", "\u2014"}
)
_TIDY = str.maketrans({"\u2212": "-", "\xa0": " ", "\u202f": " ", "\u2019": " ", "'": " "})
_NUMERIC = re.compile(r"[-+(]?[$€£]? ?[\d., ]*\d[\d., ]*(e[-+]?\d+)? ?[%$€£)]?", re.IGNORECASE)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a fraction, or a thousand and more?
_WRITTEN_WITH = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} ]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?", re.IGNORECASE)
    for mark, other in (".,", ",.")
}


def looks_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell.translate(_TIDY).strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


class CellError(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


class NumberReader:
    """Reads cells such as 1234.5, 1234,5 and 1.234,5. One such as 1,234 follows the table's other cells."""

    def __init__(self, decimal: str | None, cells: Iterable[str]) -> None:
        self._marks = {decimal} if decimal else set()
        for cell in () if decimal else cells:
            if len(marks := _possible_marks(cell.translate(_TIDY).strip())) == 1:
                self._marks.update(marks)

    def column(self, cells: Sequence[str]) -> Floats:
        if "," not in self._marks:
            try:
                values = np.array([cell or "nan" for cell in cells] if "" in cells else cells, np.float64)
                if not (np.abs(values) > limits.VALUE).any():
                    return values
            except ValueError:
                pass  # some cell needs a closer look
        return np.array([self._cell(row, cell) for row, cell in enumerate(cells)])

    def _cell(self, row: int, cell: str) -> float:
        if is_missing(cell):
            return math.nan
        text = cell.translate(_TIDY).strip()
        marks = _possible_marks(text)
        if not marks or not looks_numeric(text):
            raise CellError(row, f"expected a number, got {cell[:40]!r}")
        if _EITHER.fullmatch(text):
            marks = list(self._marks or ("." if "." in text else ""))
            if len(marks) != 1:
                raise CellError(row, f"{cell!r} could be a fraction or thousands; give --decimal . or --decimal ,")
        digits = re.sub(rf"[^-+\deE{marks[0]}]", "", text).replace(",", ".")
        if abs(value := float(digits)) > limits.VALUE:
            raise CellError(row, f"{cell[:40]!r} is beyond ±{limits.VALUE:g}")
        return value


def _possible_marks(text: str) -> list[str]:
    """The decimal marks with which the text is a well-formed number."""
    return [mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(text)]
