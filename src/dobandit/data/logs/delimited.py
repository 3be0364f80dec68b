"""Find a table in a text file as people save it, and stream its rows without losing any."""

import atexit
import csv
import gzip
import time
from collections import deque
from collections.abc import Collection, Iterator
from io import BufferedReader, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from weakref import WeakSet

import polars as pl
import pyarrow as pa
import pyarrow.csv

from dobandit.data.logs.formats import refuse_other_formats
from dobandit.errors import DataError, quote
from dobandit.problems.spelling import folded

_BATCH_BYTES = 4 << 20  # Enough rows to pay for a batch's overhead, in little memory.
_HEADER_WITHIN = 50  # Lines. Titles and notes above a table are shorter.
_LONGEST_LINE = 10_000_000  # Characters, so that a file without line ends is not read whole.
_LAST_WAIT = 0.5  # Seconds. A reader that a traceback still holds is never let go.
_SEPARATORS = ",\t;| "
_LINE_END = r"\r\n?|\n"


class _Handler:
    """Notes each row of the wrong width, and skips it if it is blank."""

    held: ClassVar[WeakSet[Any]] = WeakSet()

    def __init__(self, ragged: list[Any], separator: str) -> None:
        self._ragged, self._separator = ragged, separator
        self.held.add(self)

    def __call__(self, row: Any) -> str:
        self._ragged.append(row)
        return "error" if row.text.replace(self._separator, "").strip() else "skip"


@atexit.register
def _wait_for_arrow() -> None:
    """Arrow lets go of a handler on a thread of its own, which aborts the process if Python is ending by then."""
    deadline = time.monotonic() + _LAST_WAIT
    while _Handler.held and time.monotonic() < deadline:
        time.sleep(0.001)


class Batch:
    """Some rows, with every column as text."""

    def __init__(self, cells: pa.RecordBatch) -> None:
        self._cells = cells
        self._joined = pl.Series([bytes(column.buffers()[-1] or b"") for column in cells.columns]).cast(
            pl.String
        )

    def frame(self, columns: list[str] | None = None) -> pl.DataFrame:
        return pl.DataFrame(self._cells if columns is None else self._cells.select(columns))

    def holding(self, pattern: str) -> list[str]:
        """Searches each column's cells run together, as Arrow stores them, which is far quicker than one by one."""
        return [str(position) for position in self._joined.str.contains(pattern).arg_true()]


class Delimited(NamedTuple):
    """A table whose columns are named by their positions."""

    path: Path
    separator: str
    header: list[str]
    first_row: int
    width: int
    known: list[str]
    """The columns whose names were expected."""

    def batches(self) -> Iterator[Batch]:
        """Arrow ends a quoted cell at any later quote, or at the end of the file, so its cells are checked."""
        row, last = self.first_row, ""
        for cells in self._parsed():
            batch = Batch(cells)
            if broken := batch.holding(_LINE_END):
                self._check_quotes(batch.frame().with_row_index("row", row), broken)
            row += len(cells)
            last = cells.columns[-1][-1].as_py() if len(cells) else last
            yield batch
        if {"\r", "\n"} & set(last) and not _ends_in_quote(self.path):
            raise self._unclosed(row - 1)

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        """Arrow's reader, since Polars' takes an inch mark for an opening quote."""
        ragged: list[Any] = []
        every, row = [str(position) for position in range(self.width)], self.first_row
        try:
            for batch in pyarrow.csv.open_csv(
                pa.input_stream(self.path, "gzip" if _is_gzipped(self.path) else None),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=_BATCH_BYTES, skip_rows=row - 1, column_names=every
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=_Handler(ragged, self.separator),
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(every, pa.string())),
            ):
                row += len(batch)
                yield batch
        except pa.ArrowInvalid as error:
            if "Empty CSV" in str(error) or "Could not skip" in str(error):  # Nothing follows the header.
                return
            if "straddl" in str(error):  # One cell fills a whole batch.
                raise self._unclosed(row + len(ragged)) from None
            if not ragged or "columns" not in str(error):
                raise
            raise self._ragged(ragged[-1]) from None

    def _ragged(self, row: Any) -> DataError:
        first, *others = row.text.splitlines()
        if others and first.count('"') % 2:
            return self._unclosed(row.number)
        return DataError(
            f"{self.path}, row {row.number}: {quote(row.text)} has {row.actual_columns} cells, and the header "
            f"{self.width}. Remove any line that is no row, and put quotes around a value that holds the separator."
        )

    def _check_quotes(self, batch: pl.DataFrame, broken: list[str]) -> None:
        """A cell may hold line breaks, but not lines that are rows: as wide, and with cells like their columns'."""
        spans = pl.any_horizontal(pl.col(broken).str.contains(_LINE_END))
        cells = [
            pl.when(cell.str.contains(_LINE_END))
            .then(cell)
            .otherwise(cell.str.replace_all(self.separator, "", literal=True))  # It was rightly quoted.
            for cell in map(pl.col, batch.columns[1:])
        ]
        text = pl.concat_str(cells, separator=self.separator).str.replace_all(_LINE_END, "\n")
        lines = (
            batch.filter(spans)
            .select("row", cells=text.str.split("\n"))
            .explode("cells")
            .with_columns(pl.col("cells").str.split(self.separator))
            .filter(pl.col("cells").list.len() == self.width)
            .filter(pl.col("row").is_duplicated())
        )
        if lines.is_empty() or not self.known:
            return
        familiar = pl.sum_horizontal(
            _shape(lines["cells"].list.get(int(column))).is_in(_shape(batch[column].unique()).implode())
            for column in self.known
        )
        rows = lines.filter(familiar > len(self.known) / 2)["row"]
        if len(swallowing := rows.filter(rows.is_duplicated())):
            raise self._unclosed(swallowing[0])

    def _unclosed(self, row: int) -> DataError:
        return DataError(
            f"{self.path}, row {row}: a cell opens with a quotation mark that is never closed in that row, so it "
            "would swallow the rows below. Remove the mark, or close it."
        )


def find_table(path: Path, expected: Collection[str]) -> Delimited:
    """The header is the row, split by the separator, that names most of `expected`."""
    with _opened(path) as file:
        refuse_other_formats(path, file.readline(100))
        file.seek(0)
        with TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
            lines = list(islice(iter(lambda: text.readline(_LONGEST_LINE), ""), _HEADER_WITHIN))
    if not any(map(str.strip, lines)):
        raise DataError(f"{path} is empty. Even a log without rows needs its header.")
    names = set(map(folded, expected))
    splits = [(separator, *row) for separator in _SEPARATORS for row in _rows(lines, separator)]
    if not splits:
        raise DataError(f"{path} has no header: its first line is not a row of a table.")
    separator, end, header = max(splits, key=lambda split: len(names.intersection(map(folded, split[2]))))
    if names.isdisjoint(map(folded, header)):
        separator, end, header = _header_by_shape(lines) or splits[0]
    below = next((cells for line, cells in _rows(lines, separator) if line > end), header)
    # Rows end in a separator.
    padded = len(below) > len(header) and not "".join(below[len(header) :]).strip()
    return Delimited(
        path=path,
        separator=separator,
        header=[cell.strip() for cell in header],
        first_row=end + 1,
        width=len(below if padded else header),
        known=known_columns(header, expected),
    )


def _header_by_shape(lines: list[str]) -> tuple[str, int, list[str]] | None:
    """Where no name shows it: the first row with more than a title, under a separator that splits most rows."""
    found = []
    for separator in _SEPARATORS.strip(" "):  # Spaces also stand within names.
        rows = list(_rows(lines, separator))
        split = [(separator, end, cells) for end, cells in rows if "".join(cells[1:]).strip()]
        if 2 * len(split) > len(rows):
            found.append(split)
    return max(found, key=lambda split: (len(split), len(split[0][2])))[0] if found else None


def known_columns(header: list[str], expected: Collection[str]) -> list[str]:
    names = set(map(folded, expected))
    return [str(position) for position, name in enumerate(header) if folded(name) in names]


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator)
    try:
        yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
    except csv.Error:  # Under a wrong separator a line can be one overlong cell.
        return


def _shape(cells: pl.Series) -> pl.Series:
    """Cells in which all numbers look alike."""
    return cells.str.replace_all(r"-?\d[\d.,]*", "0")


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _opened(path: Path) -> gzip.GzipFile | BufferedReader:
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")


def _ends_in_quote(path: Path) -> bool:
    with _opened(path) as file:
        blocks = deque(iter(lambda: file.read(_BATCH_BYTES), b""), maxlen=2)
    return b"".join(blocks).rstrip().endswith(b'"')
