"""Tables in memory, from whichever library made them."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from dobandit.errors import DataError, TooLarge


def frame(table: Any) -> pl.DataFrame:
    """A pandas, Polars or Arrow table, or a dict of columns."""
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        if isinstance(table, Mapping):
            return pl.DataFrame({name: _stacked(column) for name, column in table.items()}, strict=False)
        if nw.dependencies.is_pandas_dataframe(table) and any(
            _holds_arrays(list(c[:1])) for _, c in table.items()
        ):
            return frame(
                {name: list(c) if _holds_arrays(list(c[:1])) else pl.Series(c) for name, c in table.items()}
            )
        converted: pl.DataFrame = nw.from_native(table, eager_only=True).to_polars()
        return converted
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"Expected a pandas, Polars or Arrow table, or a dict of equal columns: {error}"
        ) from None


def _holds_arrays(column: Any) -> bool:
    return isinstance(column, list) and bool(column) and isinstance(column[0], np.ndarray)


def _stacked(column: Any) -> Any:
    return np.stack(column) if _holds_arrays(column) else column


def records(table: Any, most: int) -> Sequence[Any]:
    """A table's rows as dicts. A list of dicts passes as it is."""
    rows = table if isinstance(table, list | tuple) else frame(table)
    if len(rows) > most:
        raise TooLarge(f"The table has {len(rows):,} rows, and the limit is {most:,}. Send it in parts.")
    return rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows
