"""The different cells that a log holds, for variables whose levels were not stated."""

from collections import defaultdict
from collections.abc import Collection

import polars as pl

from dobandit.data.logs.cells import Column
from dobandit.data.logs.columns import lay_out
from dobandit.data.logs.description import Description
from dobandit.problems.discovery import Seen
from dobandit.problems.levels import MAX_LEVELS, Array, Domain
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import folded

_MANY = 200  # So many different amounts show that a column is numeric.


def seen_in(log: Description, problem: Problem, names: Collection[str]) -> Seen:
    kinds: dict[str, Domain] = {}
    found: dict[str, dict[str, None]] = defaultdict(dict)
    was_set = {
        *(problem.keywords["manipulable"] or ()),
        *problem.keywords["settable"],
        *problem.costs,
        *log.do,
    }
    sheet, positions, do_position, *_ = lay_out(log, problem)
    asked = [name for name in positions if name in names]
    columns = {name: Column(sheet, positions[name], log.recode.get(name)) for name in asked}
    if do_position is not None:
        columns[""] = Column(sheet, do_position, log.recode.get(log.do_column or ""))
    for batch in sheet.batches([column.position for column in columns.values()]) if asked else ():
        for name, column in columns.items():
            if name in kinds or len(found[name]) > MAX_LEVELS:
                continue
            if problem.has_proxy and name in problem.context and (array := _array(column, batch)):
                kinds[name] = array
                continue
            cells = column.cells(batch).unique(maintain_order=True)
            never_set = name in problem.context or not (do_position is not None or name in was_set)
            if never_set and name not in log.recode and _plainly_numeric(cells):
                kinds[name] = float
            else:
                found[name] |= dict.fromkeys(
                    str(c).strip() for c in map(column.recoded, cells) if c is not None
                )
    listed = {folded(part) for cell in found.pop("", ()) for part in cell.split(";")}
    return Seen(kinds, found, was_set | {name for name in asked if folded(name) in listed})


def _array(column: Column, batch: pl.DataFrame) -> Array | None:
    first = batch.drop_nulls(str(column.position)).head(1)
    cells = first[str(column.position)]
    if len(cells) and (cells.dtype.is_nested() or str(cells[0]).startswith("[")):
        return Array(column.arrays(first).shape[1:])
    return None


def _plainly_numeric(cells: pl.Series) -> bool:
    """Whether there are many cells, mostly plain fractions, so that they need not be looked at one by one."""
    if len(cells) <= _MANY:
        return False
    return bool((cells.cast(pl.Float64, strict=False) % 1 > 0).sum() > len(cells) / 2)
