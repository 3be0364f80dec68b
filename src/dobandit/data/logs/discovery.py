"""The different cells that a log holds, for variables whose levels were not stated."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import polars as pl

from dobandit.data.logs.cells import Column
from dobandit.data.logs.columns import lay_out
from dobandit.data.logs.description import Description
from dobandit.problems.discovery import Seen
from dobandit.problems.levels import MAX_LEVELS, Array, Domain
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import folded, written

_MANY = 200  # So many different amounts show that a column is numeric.
_DO = ""  # The do column is tallied beside the variables, under a name that none of them can have.


def seen_in(log: Description, problem: Problem, names: Collection[str]) -> Seen:
    layout = lay_out(log, problem)
    asked = [name for name in layout.columns if name in names]
    columns = {name: Column(layout.sheet, layout.columns[name], log.recode.get(name)) for name in asked}
    if layout.do_column is not None:
        columns[_DO] = Column(layout.sheet, layout.do_column, log.recode.get(log.do_column or ""))
    kinds: dict[str, Domain] = {}
    tallies: dict[str, pl.DataFrame] = {}
    categories, spans = set(), dict[str, tuple[float, float]]()
    weights = None if layout.weight is None else Column(layout.sheet, layout.weight)
    positions = [column.position for column in (*columns.values(), weights) if column]
    for batch in layout.sheet.batches(positions) if asked else ():
        units = (
            None
            if weights is None
            else weights.numbers(batch).fill_null(0).ceil().cast(pl.Int64, strict=False)
        )
        for name, column in columns.items():
            if name in kinds or len(tallies.get(name, ())) > MAX_LEVELS:
                continue
            if problem.has_proxy and name in problem.context and (array := _array(column, batch)):
                kinds[name] = array
                continue
            if isinstance(batch[str(column.position)].dtype, pl.Enum | pl.Categorical):
                categories.add(name)
            tallies[name] = _tallied(column.cells(batch), units, tallies.get(name))
            if name not in {*log.recode, *categories} and _plainly_numeric(tallies[name]["cell"]):
                kinds[name] = float
        for name in (name for name, kind in kinds.items() if kind is float and name in problem.manipulable):
            values = columns[name].cells(batch).cast(pl.Float64, strict=False)
            ends: Any = pl.concat(
                [values.filter(values.is_finite()), pl.Series(spans.get(name, ()), dtype=pl.Float64)]
            )
            spans[name] = ends.min(), ends.max()
    cells = {name: _as_text(tally, columns[name]) for name, tally in tallies.items() if name not in kinds}
    listed = {folded(part) for cell in cells.pop(_DO, ()) for part in cell.split(";")}
    return Seen(
        kinds=kinds,
        cells=cells,
        categories=categories | {name for name in cells if tallies[name]["cell"].dtype.is_temporal()},
        was_set={*log.do, *(name for name in asked if folded(name) in listed)},
        spans=spans,
    )


def _tallied(cells: pl.Series, units: pl.Series | None, earlier: pl.DataFrame | None) -> pl.DataFrame:
    if units is None:
        tally = cells.rename("cell").value_counts(name="rows").cast({"rows": pl.Int64})
    else:
        tally = pl.DataFrame({"cell": cells, "rows": units.clip(1)}).group_by("cell").sum()
    return tally if earlier is None else pl.concat([earlier, tally]).group_by("cell").sum()


def _as_text(tally: pl.DataFrame, column: Column) -> Counter[str]:
    """In the order of the column's type, which for categories, dates and durations is their natural one."""
    found: Counter[str] = Counter()
    for cell, rows in tally.sort("cell").iter_rows():
        if (cell := column.recoded(cell)) is not None:
            found[written(cell).strip()] += rows
    return found


def _array(column: Column, batch: pl.DataFrame) -> Array | None:
    first = batch.drop_nulls(str(column.position)).head(1)
    cells = first[str(column.position)]
    is_json = cells.dtype == pl.String and cells.str.contains(r"^\[(?s:.*)\]\s*$").any()
    if len(cells) and (cells.dtype.is_nested() or is_json):
        return Array(column.arrays(first).shape[1:])
    return None


def _plainly_numeric(cells: pl.Series) -> bool:
    """Whether there are many cells, mostly plain fractions, so that they need not be looked at one by one."""
    if len(cells) <= _MANY or cells.dtype.is_temporal():
        return False
    return bool((cells.cast(pl.Float64, strict=False) % 1 > 0).sum() > len(cells) / 2)
