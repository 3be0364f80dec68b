"""Tell a table of counts from a log with a row for each unit."""

import math
import re

import polars as pl

from dobandit.data.logs.columns import Layout
from dobandit.errors import DataError, quote
from dobandit.problems.spelling import numbers

_FEWEST_ROWS, _MOST_ROWS = 4, 100_000  # Fewer show no pattern, and no table of counts has more.
_COUNTING = re.compile(
    r"(?:\b|_)(?:n|num|number|freq(?:uency)?|counts?|len|size|total|weights?)(?:\b|_)", re.I
)


def check_for_frequencies(layout: Layout, rows: int) -> None:
    """Such a table lists each combination of its other columns once, and has a column of whole numbers to spare.

    That column has a name for counts, or else no combination of the variables is absent or repeated.
    """
    sheet, used = layout.sheet, [str(position) for position in layout.columns.values()]
    if (
        not _FEWEST_ROWS <= rows <= _MOST_ROWS
        or len(used) == len(sheet.header)
        or layout.propensity is not None
    ):
        return
    table = pl.concat(sheet.batches(range(len(sheet.header)))).drop("row")
    table = table.select(own for own in table if not own.dtype.is_nested() and own.dtype != pl.Object)
    if not set(used) <= set(table.columns):
        return
    table = table.filter(pl.any_horizontal(pl.col(used).cast(pl.String).str.strip_chars() != ""))
    kinds = {own.name: own.n_unique() for own in table}
    if table.height < _FEWEST_ROWS or max(kinds[name] for name in used) > table.height / 2:
        return
    spare = {own.name: numbers(own)[0] for own in table.drop(used)}
    serial = [name for name, values in spare.items() if values.diff().eq_missing(1)[1:].all()]
    is_grid = table.select(used).n_unique() == table.height == math.prod(kinds[name] for name in used)
    for name, values in spare.items():
        others, header = table.drop(name, *serial), sheet.header[int(name)]
        if (
            name in serial
            or kinds[name] == 1
            or not ((values >= 0) & (values % 1 == 0)).fill_null(False).all()
        ):
            continue
        is_table = others.n_unique() == table.height >= 2 * max(kinds[own] for own in others.columns)
        if is_table and (is_grid or _COUNTING.search(header)):
            raise DataError(
                f"{sheet.name} lists each combination once. Does its column {quote(header)} hold counts? If so, say "
                f'weight={quote(header)}, or --weight. If each row is one unit, say weight="".'
            )
