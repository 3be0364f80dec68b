"""A log as its distinct rows and how often each occurs."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dobandit.arrays import Floats, Ints
from dobandit.data.logs.cells import Column, set_names, variable_reader
from dobandit.data.logs.columns import lay_out
from dobandit.data.logs.description import Description
from dobandit.errors import DataError, quote
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher

_CHUNK_VALUES = 4_000_000


class Chunk(NamedTuple):
    observations: Floats
    sets: Ints
    counts: Floats
    contexts: Floats


@dataclass(frozen=True, eq=False)
class Counts:
    """`table` has a column for each recorded variable, named by its position in the diagram.

    Its column `"set"` indexes `sets`, the variables that were set in a row, and `"count"` counts the row.
    """

    name: str
    table: pl.DataFrame
    sets: tuple[tuple[str, ...], ...]
    shifted: tuple[str, ...] = ()
    chosen_on: tuple[str, ...] = ()

    def __len__(self) -> int:
        return int(self.table["count"].sum())

    def column(self, slot: int) -> Floats:
        """A variable's values in the distinct rows, with NaN where unrecorded."""
        if str(slot) not in self.table:
            return np.full(self.table.height, np.nan)
        return self.table[str(slot)].cast(pl.Float64).to_numpy(writable=True)

    def chunks(self, rows: Encoding) -> Iterator[Chunk]:
        """The distinct rows as policies see them, in bounded memory."""
        arrays = [str(rows.slots[name]) for name in rows.arrays]
        for part in self.table.iter_slices(max(1, _CHUNK_VALUES // (rows.width + len(rows.context_names)))):
            observations = np.full((part.height, rows.width), np.nan)
            for column in part.drop("set", "count", *arrays, strict=False).columns:
                observations[:, int(column)] = part[column].cast(pl.Float64).to_numpy()
            observations[:, -1] = rows.score(observations[:, rows.slots[rows.problem.reward]])
            contexts = [np.empty((part.height, 0))]
            for name in rows.problem.context:
                slot = rows.slots[name]
                if name in rows.arrays and str(slot) in part:
                    contexts.append(part[str(slot)].to_numpy())
                else:
                    contexts.append(
                        observations[:, [slot] * (rows.arrays[name].size if name in rows.arrays else 1)]
                    )
            sets = part["set"].to_numpy().astype(np.int64)
            counts = part["count"].to_numpy().astype(np.float64)
            yield Chunk(observations, sets, counts, np.hstack(contexts))


def recorded_values(logs: Iterable[Counts], slot: int) -> Floats:
    """A variable's values in those of the logs' distinct rows that hold it."""
    columns = (log.table[str(slot)].drop_nulls() for log in logs if str(slot) in log.table)
    return np.concatenate([np.empty(0), *(column.to_numpy() for column in columns)])


def count_rows(log: Description, problem: Problem) -> Counts:
    sheet, positions, do_position, chosen_on = lay_out(log, problem)
    diagram = problem.diagram
    slots = {name: str(diagram.graph.position[name]) for name in positions}
    columns = {name: Column(sheet, position, log.recode.get(name)) for name, position in positions.items()}
    readers = {name: variable_reader(column, problem, name) for name, column in columns.items()}
    matcher = Matcher((name, name) for name in diagram.nodes)
    upstream = diagram.ancestors(chosen_on)
    sets: dict[tuple[str, ...], int] = {}

    def set_index(cell: Any) -> int:
        names = diagram.known([*log.do, *set_names(cell, matcher, problem)], "do")
        for name in names:
            if name not in positions:
                raise DataError(f"{quote(name)} was set, but has no column to give its value")
            if name in upstream:
                raise DataError(f"{quote(name)} was set, so it cannot be in chosen_on or a cause of it")
        return sets.setdefault(names, len(sets))

    set_index(None)
    do_column = (
        None if do_position is None else Column(sheet, do_position, log.recode.get(log.do_column or ""))
    )
    parts: list[pl.DataFrame] = []
    for batch in sheet.batches([*positions.values(), *([] if do_position is None else [do_position])]):
        which = (
            pl.lit(0, pl.UInt32)
            if do_column is None
            else do_column.translated(batch, set_index, pl.UInt32).fill_null(0)
        )
        coded = pl.DataFrame({slots[name]: read(batch) for name, read in readers.items()}).with_columns(
            set=which
        )
        filled = coded.select(
            pl.any_horizontal(pl.exclude("set").is_not_null()) | (pl.col("set") > 0)
        ).to_series()
        for name in {name for names in sets for name in names}:
            needed = [index for names, index in sets.items() if name in names]
            if (lacking := filled & coded[slots[name]].is_null() & coded["set"].is_in(needed)).any():
                raise columns[name].refusal(batch, lacking, "it was set, so it cannot be empty")
        parts.append(_merged([coded.filter(filled).with_columns(count=pl.lit(1, pl.Int64))]))
        if sum(map(len, parts)) < 2 * len(batch):  # Rows that hardly repeat are not worth merging.
            parts = [_merged(parts)]
    schema = dict.fromkeys(slots.values(), pl.Float64) | {"set": pl.UInt32, "count": pl.Int64}
    table = pl.concat(parts) if parts else pl.DataFrame(schema=schema)
    empty = {
        name: table.filter(pl.col(slot).is_null())["count"].sum()
        for name, slot in slots.items()
        if table[slot].has_nulls()
    }
    if empty:
        where = ", ".join(f"{name}: {count:,}" for name, count in empty.items())
        warnings.warn(
            f"{log.name} has {sum(empty.values()):,} empty cells ({where}), taken as not recorded.",
            stacklevel=4,
        )
    shifted = diagram.known(
        (diagram.hidden if problem.has_proxy else ()) if log.shifted is None else log.shifted, "shifted"
    )
    chosen_on = diagram.known(chosen_on, "chosen_on")
    return Counts(log.name, table, tuple(sets), shifted, chosen_on)


def _merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
    if any(kind.is_nested() for kind in parts[0].dtypes):
        return pl.concat(parts)
    return pl.concat(parts).group_by(pl.exclude("count"), maintain_order=True).agg(pl.sum("count"))
