"""Turn a column of cells into codes, or name the first cell that does not fit."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dobandit.data.logs.sheets import Sheet
from dobandit.errors import DataError, listing, quote, suggestion
from dobandit.problems.encoding import outside
from dobandit.problems.levels import Array
from dobandit.problems.numbers import MAX_REWARD
from dobandit.problems.problem import Problem
from dobandit.problems.ranges import Range
from dobandit.problems.spelling import Matcher, is_blank, numbers, written


class Column:
    """One column of a sheet. Each distinct cell is looked at once."""

    def __init__(self, sheet: Sheet, position: int, recode: Mapping[Any, Any] | None = None) -> None:
        self.sheet, self.position = sheet, position
        self._recode = (
            Matcher(("" if old is None else old, new) for old, new in recode.items()) if recode else None
        )
        self._seen: dict[Any, Any] = {}

    def recoded(self, cell: Any) -> Any:
        return next(iter(self._recode.find(cell)), cell) if self._recode else cell

    def cells(self, batch: pl.DataFrame) -> pl.Series:
        cells = batch[str(self.position)]
        if isinstance(cells.dtype, pl.Extension):
            cause = (
                f"its type is {cells.dtype.ext_name()}; save it as text, or give the table as a pandas frame"
            )
            raise self.refusal(batch, pl.Series([True]), cause)
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            raise self.refusal(batch, pl.Series([True]), "a cell must hold one number or label")
        plain = cells.dtype.is_integer() or cells.dtype in (pl.Boolean, pl.Float64, pl.Enum)
        if cells.dtype in (pl.Datetime, pl.Duration):  # Python's own stop at microseconds.
            cells = cells.dt.cast_time_unit("us")
        return cells if plain or cells.dtype.is_temporal() else cells.cast(pl.String)

    def translated(self, batch: pl.DataFrame, translate: Callable[[Any], Any], dtype: Any) -> pl.Series:
        """`translate` refuses a cell by raising `DataError`."""
        cells = self.cells(batch)
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        distinct = cells.unique(maintain_order=True)
        distinct = distinct if self._recode else distinct.drop_nulls()  # A blank may be recoded too.
        for cell in distinct:
            if cell not in self._seen:
                try:
                    self._seen[cell] = translate(self.recoded(cell))
                except DataError as error:
                    raise self.refusal(batch, cells.eq_missing(cell), str(error)) from None
        codes = pl.Series([self._seen[cell] for cell in distinct], dtype=dtype)
        return cells.replace_strict(distinct, codes, default=None, return_dtype=dtype)

    def numbers(self, batch: pl.DataFrame) -> pl.Series:
        cells = self.cells(batch)
        if self._recode or cells.dtype.is_temporal():
            cells = self.translated(batch, lambda cell: None if cell is None else written(cell), pl.String)
        values, bad = numbers(cells, self.sheet.continental)
        if (bad := bad | (values.abs() > MAX_REWARD).fill_null(False)).any():
            cell = quote(cells.filter(bad)[0])
            raise self.refusal(
                batch,
                bad,
                f"{cell} is no finite number, or could be read in two ways; write it as 1234.5",
            )
        return values

    def arrays(self, batch: pl.DataFrame, shape: tuple[int, ...] | None = None) -> NDArray[np.float32]:
        """[row, *shape], with NaN for an empty cell. In a text file a cell holds its array as JSON."""
        cells = batch[str(self.position)]
        if isinstance(cells.dtype, pl.Array) and not cells.has_nulls() and shape in (None, cells.dtype.shape):
            found = [*cells.to_numpy()]
        else:
            found = cells.to_list()
        for row, cell in enumerate(found):
            try:
                found[row] = (
                    None
                    if is_blank(cell)
                    else np.asarray(json.loads(cell) if isinstance(cell, str) else cell, np.float32)
                )
            except (TypeError, ValueError, RecursionError):
                found[row] = np.empty(0)
            if found[row] is not None:
                shape = shape or found[row].shape
                if found[row].shape != shape or not found[row].size or np.isinf(found[row]).any():
                    cause = f"expected a finite array of numbers of shape {shape}, but its shape is {found[row].shape}"
                    raise self.refusal(batch, pl.Series(np.arange(len(cells)) == row), cause)
        return np.array(
            [np.full(shape or (), np.nan) if cell is None else cell for cell in found], np.float32
        )

    def refusal(self, batch: pl.DataFrame, where: pl.Series, cause: str) -> DataError:
        row = batch["row"][int(where.arg_true()[0])]
        return DataError(
            f"{self.sheet.name}, row {row}, column {quote(self.sheet.header[self.position])}: {cause}."
        )


def variable_reader(
    column: Column, problem: Problem, name: str, way_out: str | None = None
) -> Callable[[pl.DataFrame], pl.Series]:
    """Reads a batch's values of a variable: positions among its levels or numbers, and null where blank.

    `way_out` is the advice for a label that fits no level, if the table is no log.
    """
    if isinstance(kind := problem.levels[name], Array):
        return lambda batch: pl.Series(column.arrays(batch, kind.shape).reshape(-1, kind.size))
    if isinstance(kind, Range):
        return partial(_within_range, column, problem, name, kind)
    if (codes := problem.codes.get(name)) is None:
        return column.numbers
    matcher = Matcher(codes.items())
    way_out = way_out or (
        "Correct it, recode it, or add it to the levels; problem.with_levels_from(logs) fills in only unstated ones"
        if problem.states_levels(name)
        else "State the levels, or take them from the log with problem.with_levels_from(logs) or --levels-from-logs"
    )

    def code(cell: Any) -> int | None:
        if found := matcher.find(cell):
            return found[0]
        if is_blank(cell):
            return None
        raise DataError(
            f"{quote(cell)} is not a level of {quote(name)} (known: {listing(codes.levels)}). {way_out}"
        )

    dtype = pl.UInt8 if len(codes) <= 256 else pl.UInt32
    return lambda batch: column.translated(batch, code, dtype)


def _within_range(column: Column, problem: Problem, name: str, own: Range, batch: pl.DataFrame) -> pl.Series:
    values = column.numbers(batch)
    if (beyond := ~values.is_between(*own.reach()).fill_null(True)).any():
        raise column.refusal(batch, beyond, outside(problem, name, values.filter(beyond)[0]))
    return values


def set_names(cell: Any, names: Matcher[str], problem: Problem) -> list[str]:
    """The variables that a cell of the do column lists."""
    found = names.find(cell)
    for part in [] if found or is_blank(cell) else filter(str.strip, str(cell).split(";")):
        if not (match := names.find(part)):
            raise DataError(f"the diagram has no {quote(part)} {suggestion(part, problem.diagram.nodes)}")
        found += match
    return found
