"""Find a table in a file as people save it, and stream it in batches."""

import csv
import gzip
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.csv

from dobandit.errors import DataError, quote
from dobandit.problems.spelling import folded

_BATCH_ROWS, _BATCH_BYTES = 250_000, 4 << 20
_HEADER_WITHIN = 50  # lines
_SEPARATORS = ",\t;| "


class Sheet(NamedTuple):
    """A table whose columns are named by their positions, since headers may repeat or be blank."""

    name: str
    header: list[str]
    read: Callable[[list[str]], Iterator[pl.DataFrame]]
    first_row: int
    """The number by which a user finds the first row of values."""
    separator: str = ""

    def batches(self, columns: Collection[int]) -> Iterator[pl.DataFrame]:
        """These columns, and each row's number as `"row"`."""
        row = self.first_row
        with _reading(self.name):
            for batch in self.read([str(column) for column in sorted(set(columns))]):
                yield batch.with_row_index("row", row)
                row += batch.height


def open_sheet(source: Path | pl.DataFrame, name: str, expected: Collection[str]) -> Sheet:
    """In a text file, the header is the row, split by the separator, that names most of `expected`."""
    with _reading(name):
        if isinstance(source, pl.DataFrame):
            return _typed(name, source.lazy())
        if source.suffix.lower() in (".parquet", ".pq"):
            return _typed(name, pl.scan_parquet(source.resolve(strict=True), glob=False))
        if source.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise DataError(f"{name} is a workbook. Save it as CSV, or read it into a data frame first.")
        opener = gzip.open if source.suffix == ".gz" else open
        with opener(source, "rt", encoding="utf-8-sig", newline="") as file:
            lines = list(islice(iter(lambda: file.readline(10_000_000), ""), _HEADER_WITHIN))
    if not any(map(str.strip, lines)):
        raise DataError(f"{name} is empty. Even a log without rows needs its header.")
    names = set(map(folded, expected))
    splits = [(separator, *row) for separator in _SEPARATORS for row in _rows(lines, separator)]
    if not splits:
        raise DataError(f"{name} has no header: its first line is not a row of a table.")
    separator, end, header = max(splits, key=lambda split: len(names.intersection(map(folded, split[2]))))
    below = next((cells for line, cells in _rows(lines, separator) if line > end), header)
    # Rows end in a separator.
    padded = len(below) > len(header) and not "".join(below[len(header) :]).strip()
    read = partial(_text_batches, source, name, separator, end, len(below if padded else header))
    return Sheet(name, [cell.strip() for cell in header], read, end + 1, separator)


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator)
    try:
        yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
    except csv.Error:  # Under a wrong separator a line can be one overlong cell.
        return


def _text_batches(
    path: Path, name: str, separator: str, skipped: int, width: int, columns: list[str]
) -> Iterator[pl.DataFrame]:
    """Arrow's reader, since Polars' takes an inch mark for an opening quote and swallows the rows after it."""
    ragged = []

    def on_ragged(row: Any) -> str:
        ragged.append(row)
        return "error" if row.text.replace(separator, "").strip() else "skip"

    every = [str(position) for position in range(width)]
    last = ""
    try:
        for batch in pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_BATCH_BYTES, skip_rows=skipped, column_names=every
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(every, pa.string()), include_columns=list({*columns, every[-1]})
            ),
        ):
            last = batch[every[-1]][-1].as_py() if len(batch) else last
            yield pl.DataFrame(batch).select(columns)
    except pa.ArrowInvalid as error:
        if "Empty CSV" in str(error) or "Could not skip" in str(error):  # Nothing follows the header.
            return
        if not ragged or "columns" not in str(error):
            raise
        row = ragged[-1]
        raise DataError(
            f"{name}, row {row.number}: {quote(row.text)} has {row.actual_columns} cells, and the header {width}. "
            "Remove any line that is no row, and put quotes around a value that holds the separator."
        ) from None
    if last.endswith(("\n", "\r")):
        raise DataError(f"{name} has a quotation mark that is never closed, before {quote(last.strip())}.")


def _typed(name: str, rows: pl.LazyFrame) -> Sheet:
    header = rows.collect_schema().names()
    rows = rows.rename({column: str(index) for index, column in enumerate(header)})
    return Sheet(
        name, header, lambda columns: rows.select(columns).collect_batches(chunk_size=_BATCH_ROWS), 1
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeDecodeError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        if "utf8" in cause.lower().replace("-", ""):
            raise DataError(f"{name} is not UTF-8 text. Save it as CSV UTF-8.") from None
        raise DataError(f"Cannot read {name}: {cause}.") from None
