"""Tables in memory, from whichever library made them."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import polars as pl

from dobandit.errors import DataError, TooLarge


def frame(table: Any) -> pl.DataFrame:
    """A pandas, Polars or Arrow table, or a dict of columns."""
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        if isinstance(table, Mapping):
            return pl.DataFrame(dict(table), strict=False)
        converted: pl.DataFrame = nw.from_native(table, eager_only=True).to_polars()
        return converted
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"Expected a pandas, Polars or Arrow table, or a dict of equal columns: {error}"
        ) from None


def records(table: Any, most: int) -> Sequence[Any]:
    """A table's rows as dicts. A list of dicts passes as it is."""
    rows = table if isinstance(table, list | tuple) else frame(table)
    if len(rows) > most:
        raise TooLarge(f"The table has {len(rows):,} rows, and the limit is {most:,}. Send it in parts.")
    return rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows
