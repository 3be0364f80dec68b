"""A table from a file or from memory, streamed in batches."""

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from dobandit.data.logs.delimited import Delimited, find_table, known_columns
from dobandit.data.logs.totals import HINT, TEXTS, Totals
from dobandit.errors import DataError
from dobandit.problems.problem import Problem

_BATCH_ROWS = 250_000  # Enough to pay for a batch's overhead, in little memory.
# Rows. A table with totals has one this near an end, so the rest of an unused column is not read.
_ENDS = 10_000


class Sheet(NamedTuple):
    """A table whose columns are named by their positions, since headers may repeat or be blank."""

    name: str
    header: list[str]
    read: Callable[[list[str]], Iterator[pl.DataFrame]]
    first_row: int
    """The number by which a user finds the first row of values."""
    continental: bool = False
    """Whether decimal commas are usual in it, as in a file whose cells are separated by semicolons."""

    def batches(self, columns: Collection[int]) -> Iterator[pl.DataFrame]:
        """These columns, and each row's number as `"row"`."""
        row = self.first_row
        with _reading(self.name):
            for batch in self.read([str(column) for column in sorted(set(columns))]):
                yield batch.with_row_index("row", row)
                row += batch.height


def open_sheet(source: Path | pl.DataFrame, name: str, expected: Collection[str], problem: Problem) -> Sheet:
    """`expected` are the names of the columns that may be read."""
    levels = {*problem.diagram.nodes, *(str(level) for codes in problem.codes.values() for level in codes)}
    with _reading(name):
        if isinstance(source, pl.DataFrame):
            return _typed(name, source.lazy(), expected, levels)
        if source.suffix.lower() in (".parquet", ".pq"):
            return _typed(name, pl.scan_parquet(source.resolve(strict=True), glob=False), expected, levels)
        return _text(name, find_table(source, expected), levels)


def _text(name: str, table: Delimited, levels: Collection[str]) -> Sheet:
    continental = table.separator == ";"
    totals = Totals(name, table.first_row, table.known, levels, continental)

    def read(columns: list[str]) -> Iterator[pl.DataFrame]:
        checked = False
        for batch in table.batches():
            if not checked and totals.any_label(batch.frame(batch.holding(HINT))):
                totals.refuse_any(part.frame() for part in table.batches())
                checked = True
            yield batch.frame(columns)

    return Sheet(name, table.header, read, table.first_row, continental)


def _typed(name: str, rows: pl.LazyFrame, expected: Collection[str], levels: Collection[str]) -> Sheet:
    header = rows.collect_schema().names()
    rows = rows.rename({column: str(index) for index, column in enumerate(header)})
    totals = Totals(name, 1, known_columns(header, expected), levels)
    texts = rows.select(TEXTS)
    if any(totals.any_label(end.collect()) for end in (texts.head(_ENDS), texts.tail(_ENDS))):
        totals.refuse_any(rows.collect_batches(chunk_size=_BATCH_ROWS))
    return Sheet(
        name, header, lambda columns: rows.select(columns).collect_batches(chunk_size=_BATCH_ROWS), 1
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        UnicodeDecodeError,
        zlib.error,
        pa.ArrowException,
        pl.exceptions.PolarsError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        if "utf8" in cause.lower().replace("-", ""):
            raise DataError(f"{name} is not UTF-8 text. Save it as CSV UTF-8.") from None
        raise DataError(f"Cannot read {name}: {cause}.") from None
