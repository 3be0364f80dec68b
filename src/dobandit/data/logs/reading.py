"""Check a log's cells against a problem, and count its distinct rows."""

import warnings
from typing import Any

import polars as pl

from dobandit.data.logs.cells import Column, set_names, variable_reader
from dobandit.data.logs.columns import Layout, lay_out
from dobandit.data.logs.counts import Counts
from dobandit.data.logs.description import Description
from dobandit.data.logs.frequencies import check_for_frequencies
from dobandit.data.logs.weights import weighed
from dobandit.data.progress import tracked
from dobandit.errors import DataError, quote
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher

MAX_WEIGHT = 1e15
"""Whole numbers up to this are exact as floats."""

_LEAST_PROPENSITY = 1e-12  # The squares of weights must stay finite.


def count_rows(log: Description, problem: Problem) -> Counts:
    layout, diagram = lay_out(log, problem), problem.diagram
    reader, parts, rows = _Reader(log, problem, layout), list[pl.DataFrame](), 0
    for batch in tracked(layout.sheet.batches(reader.positions), f"Reading {log.name}"):
        parts.append(_merged([reader.coded(batch)]))
        rows += len(batch)
        if sum(map(len, parts)) < 2 * len(batch):  # Rows that hardly repeat are not worth merging.
            parts = [_merged(parts)]
    if log.weight is None:
        check_for_frequencies(layout, rows)
    schema = dict.fromkeys(reader.slots.values(), pl.Float64) | {"set": pl.UInt32, "count": pl.Int64}
    table = pl.concat(parts) if parts else pl.DataFrame(schema=schema)
    if "weight" in table:
        has_numbers = not problem.codes.keys() >= reader.slots.keys()
        table = _merged([weighed(log.name, table, str(diagram.graph.position[problem.reward]), has_numbers)])
    empty = {
        name: table.filter(pl.col(slot).is_null())["count"].sum()
        for name, slot in reader.slots.items()
        if table[slot].has_nulls()
    }
    if empty:
        where = ", ".join(f"{name}: {count:,.0f}" for name, count in empty.items())
        warnings.warn(
            f"{log.name} has {sum(empty.values()):,.0f} empty cells ({where}), taken as not recorded.",
            stacklevel=4,
        )
    shifted = (diagram.hidden if problem.has_proxy else ()) if log.shifted is None else log.shifted
    return Counts(
        name=log.name,
        table=table,
        sets=tuple(reader.sets),
        shifted=diagram.known(shifted, "shifted"),
        chosen_on=diagram.known(layout.chosen_on, "chosen_on"),
        chosen_on_more=layout.chosen_on_more and table.height > 0,
    )


class _Reader:
    """Turns a batch of cells into rows of `Counts.table`."""

    def __init__(self, log: Description, problem: Problem, layout: Layout) -> None:
        self.log, self.problem, self.layout, sheet = log, problem, layout, layout.sheet
        self.slots = {name: str(problem.diagram.graph.position[name]) for name in layout.columns}
        self.columns = {
            name: Column(sheet, own, log.recode.get(name)) for name, own in layout.columns.items()
        }
        self.readers = {name: variable_reader(own, problem, name) for name, own in self.columns.items()}
        others = layout.do_column, layout.weight, layout.propensity
        self.positions = [*layout.columns.values(), *(own for own in others if own is not None)]
        self._do = (
            None
            if layout.do_column is None
            else Column(sheet, layout.do_column, log.recode.get(log.do_column or ""))
        )
        self._names = Matcher((name, name) for name in problem.diagram.nodes)
        self.sets: dict[tuple[str, ...], int] = {}
        self._set_index(None)

    def coded(self, batch: pl.DataFrame) -> pl.DataFrame:
        coded = pl.DataFrame({self.slots[name]: read(batch) for name, read in self.readers.items()})
        coded = coded.with_columns(
            set=pl.lit(0, pl.UInt32)
            if self._do is None
            else self._do.translated(batch, self._set_index, pl.UInt32).fill_null(0)
        )
        filled = coded.select(
            pl.any_horizontal(pl.exclude("set").is_not_null()) | (pl.col("set") > 0)
        ).to_series()
        for name in {name for names in self.sets for name in names}:
            needed = [index for names, index in self.sets.items() if name in names]
            if (lacking := filled & coded[self.slots[name]].is_null() & coded["set"].is_in(needed)).any():
                raise self.columns[name].refusal(batch, lacking, "it was set, so it cannot be empty")
        if self.layout.propensity is not None:
            cause = f"a propensity, the chance of the row's own arm, must be from {_LEAST_PROPENSITY} to 1"
            needed_in = filled & self.layout.chosen_on_more
            coded = coded.with_columns(
                propensity=self._numbers(
                    batch, self.layout.propensity, (_LEAST_PROPENSITY, 1), needed_in, cause
                )
            )
        if self.layout.weight is not None:
            cause = f"a weight says how many units the row stands for, so it must be from 0 to {MAX_WEIGHT:g}"
            weights = self._numbers(batch, self.layout.weight, (0, MAX_WEIGHT), filled, cause)
            coded, filled = coded.with_columns(weight=weights), filled & (weights > 0)
        return coded.filter(filled).with_columns(count=pl.lit(1, pl.Int64))

    def _numbers(
        self, batch: pl.DataFrame, position: int, ends: tuple[float, float], needed: pl.Series, cause: str
    ) -> pl.Series:
        values = (column := Column(self.layout.sheet, position)).numbers(batch)
        if (wrong := (~values.is_between(*ends)).zip_with(values.is_not_null(), needed)).any():
            raise column.refusal(batch, wrong, cause)
        return values

    def _set_index(self, cell: Any) -> int:
        diagram = self.problem.diagram
        names = diagram.known([*self.log.do, *set_names(cell, self._names, self.problem)], "do")
        for name in names:
            if name not in self.slots:
                raise DataError(f"{quote(name)} was set, but has no column to give its value")
            if name in diagram.ancestors(self.layout.chosen_on):
                raise DataError(f"{quote(name)} was set, so it cannot be in chosen_on or a cause of it")
        return self.sets.setdefault(names, len(self.sets))


def _merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
    if any(kind.is_nested() for kind in parts[0].dtypes):
        return pl.concat(parts)
    return pl.concat(parts).group_by(pl.exclude("count"), maintain_order=True).agg(pl.sum("count"))
