"""Find a table in a file as people save it, and stream it in batches."""

import csv
import gzip
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dobandit.errors import DataError
from dobandit.problems.logs.values import folded

_BATCH = 250_000
_HEADER_WITHIN = 50  # lines
_SEPARATORS = ",\t;| "


class Sheet(NamedTuple):
    """A table whose columns are named by their positions, since headers may repeat or be blank."""

    name: str
    header: list[str]
    rows: pl.LazyFrame
    first_row: int
    """The number by which a user finds the first row of values."""

    def batches(self, columns: Collection[int]) -> Iterator[pl.DataFrame]:
        """These columns, and each row's number as `"row"`."""
        wanted = self.rows.select(map(str, sorted(set(columns)))).with_row_index("row", self.first_row)
        with _reading(self.name):
            yield from wanted.collect_batches(chunk_size=_BATCH)


def open_sheet(source: Path | pl.DataFrame, name: str, expected: Collection[str]) -> Sheet:
    """In a text file, the header is the line, split by the separator, that names most of `expected`."""
    with _reading(name):
        if isinstance(source, pl.DataFrame):
            return _typed(name, source.lazy())
        if source.suffix.lower() in (".parquet", ".pq"):
            return _typed(name, pl.scan_parquet(source.resolve(strict=True), glob=False))
        if source.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise DataError(f"{name} is a workbook. Save it as CSV, or read it into a data frame first.")
        with (gzip.open if source.suffix.lower() == ".gz" else open)(
            source, "rt", encoding="utf-8-sig", newline=""
        ) as file:
            lines = list(islice(iter(lambda: file.readline(10_000_000), ""), _HEADER_WITHIN))
        if not any(map(str.strip, lines)):
            raise DataError(f"{name} is empty. Even a log without rows needs its header.")
        names = set(map(folded, expected))
        splits = (
            (
                index,
                separator,
                next(
                    csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=separator != " ")
                ),
            )
            for separator in _SEPARATORS
            for index, line in enumerate(lines)
            if line.strip()
        )
        index, separator, header = max(
            splits, key=lambda split: len(names.intersection(map(folded, split[2])))
        )
        rows = pl.scan_csv(
            source.resolve(),
            glob=False,
            separator=separator,
            eol_char="\r" if lines[index].endswith("\r") else "\n",
            skip_lines=index,
            infer_schema=False,
            new_columns=[str(position) for position in range(len(header))],
        )
        return Sheet(name, [cell.strip() for cell in header], rows, index + 2)


def _typed(name: str, rows: pl.LazyFrame) -> Sheet:
    header = rows.collect_schema().names()
    return Sheet(name, header, rows.rename({column: str(index) for index, column in enumerate(header)}), 1)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeDecodeError, csv.Error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        if "utf-8" in cause.lower() or "NUL" in cause:
            raise DataError(f"{name} is not UTF-8 text. Save it as CSV UTF-8.") from None
        if "more fields" in cause:
            cause = (
                "a row has more cells than the header. Put quotes around any value that holds the separator"
            )
        raise DataError(f"Cannot read {name}: {cause}.") from None
