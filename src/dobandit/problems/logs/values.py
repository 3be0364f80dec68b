"""What a cell means: one of a variable's levels, a number, or nothing."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

import polars as pl

Found = TypeVar("Found")

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null")
"""Cells that mean "not recorded", unless one is a level."""

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_DECIMAL_COMMA = r"[-+]?\d*,\d+(?:[eE][-+]?\d{1,3})?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
_TRUTH = {"true": 1, "false": 0}


def folded(name: str) -> str:
    """A name without its case and spacing."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in BLANKS
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def as_number(cell: Any, decimal_comma: bool = False) -> int | float | None:
    if not isinstance(cell, str):
        return cell if isinstance(cell, int | float) else None
    text = cell.strip().replace("−", "-")
    if decimal_comma and re.fullmatch(_DECIMAL_COMMA, text) and not re.fullmatch(_THOUSANDS, text):
        text = text.replace(",", ".")
    if re.fullmatch(r"[-+]?\d{1,100}", text):
        return int(text)
    return float(text) if re.fullmatch(_NUMBER, text) else _TRUTH.get(text.lower())


class Matcher(Generic[Found]):
    """Look a cell up as it is written or, where only one key fits, by its number or without case and spacing."""

    def __init__(self, pairs: Iterable[tuple[Any, Found]], decimal_comma: bool = False) -> None:
        self._decimal_comma = decimal_comma
        self._exact: dict[str, Found] = {}
        self._loose: Mapping[Any, list[Found]] = defaultdict(list)
        for key, found in pairs:
            self._exact[str(key)] = found
            self._loose[self._loosened(key)].append(found)

    def find(self, cell: Any) -> list[Found]:
        """One match, or none."""
        if cell is None:
            return []
        for text in (str(cell), str(cell).strip()):
            if text in self._exact:
                return [self._exact[text]]
        fitting = self._loose.get(self._loosened(cell), [])
        return fitting if len(fitting) == 1 else []

    def _loosened(self, cell: Any) -> Any:
        number = as_number(cell, self._decimal_comma)
        return folded(str(cell)) if number is None else number


def numbers(cells: pl.Series, decimal_comma: bool) -> tuple[pl.Series, pl.Series]:
    """A column as floats, and where it holds something that is neither a finite number nor blank."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells.cast(pl.Float64).fill_nan(None)
        return values, values.is_infinite().fill_null(False)
    text = cells.cast(pl.String)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        text = text.str.strip_chars().str.replace("−", "-", literal=True)
        commas = text.str.contains(f"^{_DECIMAL_COMMA}$")
        # "1,234" could be either; another value such as "0,5" in its column shows which.
        if decimal_comma and (commas & ~text.str.contains(f"^{_THOUSANDS}$")).any():
            dotted = text.str.contains(".", literal=True).fill_null(False)
            text = text.set(dotted, "?").str.replace(",", ".", literal=True)
        values = text.cast(pl.Float64, strict=False)
    values = values.fill_nan(None)
    unread = (
        values.is_null() & ~text.str.to_lowercase().is_in(BLANKS) if values.has_nulls() else values.is_null()
    )
    return values, unread.fill_null(False) | values.is_infinite().fill_null(False)
