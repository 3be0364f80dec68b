"""What a cell means: one of a variable's levels, a number, or nothing."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    import polars as pl

Found = TypeVar("Found")

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null")
"""Cells that mean "not recorded", unless one is a level."""

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
# For each decimal mark: a number written with it, and what may separate its thousands.
_CONVENTIONS = {
    mark: (rf"^[-+]?(?:[1-9]\d{{0,2}}(?:{groups}\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$", groups)
    for mark, groups in {".": r"[,'’\s]", ",": r"[.'’\s]"}.items()
}
_FORMULA = r"[-=+@\t\r]"
_TRUTH = {"true": 1, "false": 0}


def folded(name: str) -> str:
    """A name without its case and spacing."""
    return re.sub(
        r"[\s_]+", "", unicodedata.normalize("NFKC", re.sub(f"^'(?={_FORMULA})", "", name)).casefold()
    )


def written(cell: Any) -> str:
    """A value as a label. Dates and durations are written alike from any library, without a time of zero."""
    if isinstance(cell, timedelta):
        return str(timedelta(cell.days, cell.seconds, cell.microseconds)).removesuffix(", 0:00:00")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula. Reading takes the apostrophe off again."""
    return f"'{cell}" if re.match(_FORMULA, cell) and not re.fullmatch(_NUMBER, cell) else cell


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in BLANKS
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def as_number(cell: Any) -> int | float | None:
    """A cell's number, if it is written plainly or can be read in only one way."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, int | float) else None
    text = cell.strip().replace("−", "-")
    if re.fullmatch(r"[-+]?\d{1,100}", text):
        return int(text)
    if re.fullmatch(_NUMBER, text):
        return float(text)
    return found.pop() if len(found := readings(text)) == 1 else _TRUTH.get(text.lower())


def readings(text: str) -> set[float]:
    """What a number with thousands separators or a decimal comma could mean."""
    plain = (
        re.sub(groups, "", text).replace(mark, ".")
        for mark, (pattern, groups) in _CONVENTIONS.items()
        if re.match(pattern, text)
    )
    return {float(number) for number in plain if re.fullmatch(_NUMBER, number)}


class Matcher(Generic[Found]):
    """Look a cell up as it is written or, where only one key fits, by its number or without case and spacing."""

    def __init__(self, pairs: Iterable[tuple[Any, Found]]) -> None:
        self._exact: dict[str, Found] = {}
        self._loose: Mapping[Any, list[Found]] = defaultdict(list)
        for key, found in pairs:
            self._exact[written(key)] = self._exact[as_text(written(key))] = found
            self._loose[self._loosened(key)].append(found)

    def find(self, cell: Any) -> list[Found]:
        """One match, or none."""
        cell = "" if cell is None else cell
        for text in (written(cell), written(cell).strip()):
            if text in self._exact:
                return [self._exact[text]]
        fitting = self._loose.get(self._loosened(cell), [])
        return fitting if len(fitting) == 1 else []

    def _loosened(self, cell: Any) -> Any:
        number = as_number(cell)
        return folded(written(cell)) if number is None else number


def numbers(cells: pl.Series, continental: bool = False) -> tuple[pl.Series, pl.Series]:
    """A column as floats, and where it holds something that is neither blank nor certainly a finite number.

    The whole column must follow one convention. "1,234" could follow either; a "0,5" beside it shows which. In a
    `continental` file, where decimal commas are usual, "1.234" is as doubtful.
    """
    import polars as pl

    cells = cells if cells.dtype.is_numeric() or cells.dtype == pl.Boolean else cells.cast(pl.String)
    values = cells.cast(pl.Float64, strict=False)
    unread = values.is_null() & cells.is_not_null()
    if unread.any() or (continental and cells.dtype == pl.String):
        text = cells.str.strip_chars().str.replace("−", "-", literal=True)
        text = text.set(text.str.to_lowercase().is_in(BLANKS).fill_null(False), None)
        values, other = (
            text.set(~text.str.contains(pattern).fill_null(False), None)
            .str.replace_all(groups, "")
            .str.replace(mark, ".", literal=True)
            .cast(pl.Float64, strict=False)
            for mark, (pattern, groups) in _CONVENTIONS.items()
        )
        plain = text.cast(pl.Float64, strict=False)
        margin = 1 if continental else 0  # There a tie with decimal commas leaves the doubt standing.
        if plain.null_count() <= min(values.null_count(), other.null_count() - margin):
            values = other = plain
        elif values.null_count() != other.null_count():
            values = other = min(values, other, key=pl.Series.null_count)
        unread = text.is_not_null() & (values != other).fill_null(True)
    return values.fill_nan(None), unread | values.is_infinite().fill_null(False)
