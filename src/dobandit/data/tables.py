"""Tables in memory, from whichever library made them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
import pyarrow as pa

from dobandit.arrays import Ints
from dobandit.errors import DataError, TooLarge
from dobandit.problems.spelling import written

_INDEX = "(index)"
_UNCONVERTIBLE = (TypeError, ValueError, OverflowError, pa.ArrowException, pl.exceptions.PolarsError)


def frame(table: Any) -> pl.DataFrame:
    """A pandas, Polars or Arrow table, or a dict of columns. No column is refused here, since it may go unused."""
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        if isinstance(table, Mapping):
            return _from_columns([*table.items()])
        if isinstance(table, pa.Table):
            return _from_columns([*zip(table.column_names, table.columns, strict=True)])
        if nw.dependencies.is_pandas_dataframe(table):
            return _from_columns([*table.items(), *_last_label(table.index)])
        converted: pl.DataFrame = nw.from_native(table, eager_only=True).to_polars()
        return converted
    except _UNCONVERTIBLE as error:
        raise DataError(
            f"Expected a pandas, Polars or Arrow table, or a dict of equal columns: {error}"
        ) from None


def _from_columns(columns: list[tuple[Any, Any]]) -> pl.DataFrame:
    """Spaces set repeated names apart for Polars, and leave them rivals for the same variable."""
    counts = Counter(str(name) for name, _ in columns)
    converted = {
        str(name) + (" " * (index + 1) if counts[str(name)] > 1 else ""): _column(cells)
        for index, (name, cells) in enumerate(columns)
    }
    return pl.DataFrame(converted, strict=False)


def _last_label(index: Any) -> list[tuple[str, pl.Series]]:
    """After `table.loc["Total"] = table.sum()`, only the index shows that the last row is a total."""
    if not len(index) or not isinstance(index[-1], str):
        return []
    return [(_INDEX, pl.Series([index[-1]]).extend_constant(None, len(index) - 1).reverse())]


def _column(cells: Any) -> Any:
    if isinstance(cells, pa.ChunkedArray):
        return _from_arrow(cells)
    listed = isinstance(cells, list | tuple | np.ndarray)
    if _is_of_pandas(cells) or (listed and len(cells) and _is_of_pandas(cells[0])):
        return _from_pandas(nw.dependencies.get_pandas().Series(cells))
    return _from_list(cells) if listed else cells


def _is_of_pandas(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "pandas"


def _from_list(cells: Any) -> pl.Series:
    try:
        holds_arrays = isinstance(cells, list) and cells and isinstance(cells[0], np.ndarray)
        return pl.Series(np.stack(cells) if holds_arrays else cells, strict=False)
    except _UNCONVERTIBLE:
        return pl.Series([None if cell is None else written(cell) for cell in cells], dtype=pl.String)


def _from_arrow(cells: pa.ChunkedArray) -> pl.Series:
    try:
        if pa.types.is_dictionary(cells.type):
            coded = cells.combine_chunks()
            categories = _from_arrow(pa.chunked_array([coded.dictionary]))
            return _categories(categories, pl.Series(coded.indices).cast(pl.Int64).fill_null(-1).to_numpy())
        if getattr(cells.type, "extension_name", "").startswith("pandas."):
            return _from_pandas(cells.to_pandas())
        return _from_list(cells.to_pylist()) if pa.types.is_union(cells.type) else pl.Series(cells)
    except _UNCONVERTIBLE:
        return _from_list(cells.to_pylist())


def _from_pandas(cells: Any) -> pl.Series:
    if cells.dtype == object and len(cells) and isinstance(cells.iloc[0], np.ndarray):
        return _from_list(list(cells))
    cells = cells.infer_objects() if cells.dtype == object else cells
    try:
        if not cells.dtype.name.startswith(("category", "interval", "period")):
            return pl.Series(cells)
        coded = cells.astype("category").cat
        return _categories(coded.categories, coded.codes.to_numpy(np.int64))
    except _UNCONVERTIBLE:
        return pl.Series(cells.astype(object).map(written, na_action="ignore").astype("string"))


def _categories(categories: Iterable[Any], codes: Ints) -> pl.Series:
    """An `Enum` keeps their order and marks them as labels. A code of -1 is an empty cell."""
    labels = [written(category) for category in categories]
    return pl.Series([*labels, None], dtype=pl.Enum(labels)).gather(codes)


def records(table: Any, most: int) -> Sequence[Any]:
    """A table's rows as dicts. A list of dicts passes as it is."""
    rows = table if isinstance(table, list | tuple) else frame(table)
    if len(rows) > most:
        raise TooLarge(f"The table has {len(rows):,} rows, and the limit is {most:,}. Send it in parts.")
    return rows.drop(_INDEX, strict=False).to_dicts() if isinstance(rows, pl.DataFrame) else rows
