"""A study's rows as files: a batch to fill in, that file coming back, and an export."""

import json
import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dobandit.data.logs.cells import Column, set_names, variable_reader
from dobandit.data.logs.columns import OwnColumns, match_columns, own_column, own_columns
from dobandit.data.logs.sheets import Sheet, open_sheet
from dobandit.data.setup import Setup
from dobandit.errors import DataError, InputError, listing, quote, suggestion
from dobandit.live.records import Decision, Entry, Report
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher, as_number, as_text, is_blank


def exported(setup: Setup, entries: Sequence[Entry], with_times: bool) -> pl.DataFrame:
    """A row for each decision, with what was set in it, what that was chosen on, and with which chance."""
    own = own_columns(setup.problem)
    table, chosen_on = _decisions(setup, entries, own), [";".join(setup.problem.context)] * len(entries)
    table.insert_column(table.width - 1, pl.Series(own.chosen_on, chosen_on, pl.String))
    if not with_times:
        return table
    seconds = pl.Series(own.decided_at, [entry.decided_at for entry in entries], pl.Float64)
    return table.with_columns((seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC")))


def batch(
    setup: Setup, decisions: Sequence[Decision], contexts: Sequence[Any], others: pl.DataFrame
) -> pl.DataFrame:
    """A row to fill in for each decision, followed by the other columns of its context's file."""
    entries = [
        Entry(
            own.id,
            own.action,
            own.propensity,
            setup.encoding.context(context),
            observation=None,
            decided_at=None,
        )
        for own, context in zip(decisions, contexts, strict=True)
    ]
    return _decisions(setup, entries, own_columns(setup.problem, others.columns)).with_columns(
        others.get_columns()
    )


def _decisions(setup: Setup, entries: Sequence[Entry], own: OwnColumns) -> pl.DataFrame:
    problem, encoding = setup.problem, setup.encoding
    known = [entry.observation or encoding.known(entry.action, entry.context) for entry in entries]
    columns = [pl.Series(own.decision, [entry.id for entry in entries], pl.Int64)]
    for name, slot in encoding.slots.items():
        if name in encoding.arrays:
            values = [json.dumps(encoding.context_values(entry.context)[name]) for entry in entries]
        else:
            values = [encoding.decode(name, row[slot]) for row in known]
        if name in problem.variables or any(value is not None for value in values):
            mixed = len(set(map(type, problem.codes.get(name, ())))) > 1  # A column has one type.
            columns.append(
                pl.Series(name, [None if v is None else str(v) for v in values] if mixed else values)
            )
    columns.append(pl.Series(own.set, [";".join(entry.action) for entry in entries], pl.String))
    return pl.DataFrame(
        [*columns, pl.Series(own.propensity, [entry.propensity for entry in entries], pl.Float64)]
    )


def write(table: pl.DataFrame, path: str | PathLike[str]) -> None:
    """A file that exists is never overwritten, since it may hold results that were typed in."""
    check_format(path)
    try:
        with open(path, "xb") as file:
            if Path(path).suffix.lower() in (".parquet", ".pq"):
                return table.write_parquet(file)
            texts = [
                table[name].map_elements(as_text, pl.String)
                for name, kind in table.schema.items()
                if kind == pl.String
            ]
            separator = "\t" if Path(path).suffix.lower() == ".tsv" else ","
            safe = table.with_columns(texts).with_columns(pl.col(pl.String).replace("", None)).rename(as_text)
            # Excel takes a file for UTF-8 only if it has a byte order mark.
            return safe.write_csv(file, separator=separator, include_bom=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def read_contexts(path: Path, problem: Problem) -> tuple[list[dict[str, Any]], pl.DataFrame]:
    """Each row's context, and its other columns, such as a customer's name, to hand back with its decision."""
    if not problem.context:
        raise DataError("This problem has no context, so give the number of decisions.")
    own = own_columns(problem)
    sheet, found = _open(
        path, problem, [*problem.diagram.nodes, own.decision, own.set, own.chosen_on], problem.context
    )
    if own.decision in found and own.set in found:
        # An earlier batch's or export's propensities and times are outdated.
        outdated = (own_column(sheet, problem, field) for field in ("propensity", "decided_at"))
        found |= {sheet.header[position]: position for position in outdated if position is not None}
    others = {name: index for index, name in enumerate(sheet.header) if name and index not in found.values()}
    read = _read(sheet, problem, {name: found[name] for name in problem.context}, others)
    rows = [row for _, *row in read if not all(is_blank(cell) for part in row for cell in part.values())]
    return [values for values, _ in rows], pl.DataFrame(
        {name: [cells[name] for _, cells in rows] for name in others}
    )


def check_format(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".txt", ".parquet", ".pq"):
        raise InputError(f"Cannot write {path}: name it .csv, .tsv or .parquet.")


def read_results(path: Path, setup: Setup) -> tuple[list[Report], int]:
    """The results in a filled-in batch, and the number of its rows that have no reward yet."""
    problem = setup.problem
    decision, set_, *unread = own_columns(problem)
    unread += own_columns(problem, OwnColumns._fields)
    names = [name for name in problem.diagram.nodes if name not in setup.encoding.arrays]
    sheet, found = _open(
        path,
        problem,
        list(dict.fromkeys([decision, set_, *names, *setup.encoding.arrays, *unread])),
        [decision, problem.reward],
    )
    if ignored := [name for index, name in enumerate(sheet.header) if name and index not in found.values()]:
        warnings.warn(
            f"{path}: no variable is called {listing(ignored)}, so that is not recorded.", stacklevel=2
        )
    extras = {name: found[name] for name in (decision, set_) if name in found}
    matcher, reports, waiting = Matcher((name, name) for name in names), list[Report](), 0
    for row, values, cells in _read(
        sheet, problem, {name: found[name] for name in names if name in found}, extras
    ):
        if is_blank(cells[decision]) and all(value is None for value in values.values()):
            continue
        number = as_number(cells[decision])
        if number is None or number % 1:
            raise DataError(f"{path}, row {row}: {quote(cells[decision] or '')} is not a decision's number.")
        if values[problem.reward] is None:
            waiting += 1
            continue
        # What the row says was set shows whether it belongs to this study at all.
        try:
            stated = set_names(cells.get(set_), matcher, problem)
        except DataError as error:
            raise DataError(f"{path}, row {row}, column {quote(set_)}: {error}.") from None
        whole = set_ in cells and all(values.get(name) is not None for name in stated)
        reports.append(
            (Decision(int(number), {name: values[name] for name in stated}) if whole else int(number), values)
        )
    return reports, waiting


def _open(
    path: Path, problem: Problem, names: Sequence[str], needed: Sequence[str]
) -> tuple[Sheet, dict[str, int]]:
    sheet = open_sheet(path, str(path), names, problem)
    found = match_columns(sheet, names, {})
    for name in needed:
        if name not in found:
            raise DataError(f"{path} has no column {quote(name)} {suggestion(name, sheet.header)}.")
    return sheet, found


def _read(
    sheet: Sheet, problem: Problem, variables: dict[str, int], extras: dict[str, int]
) -> Iterator[tuple[int, dict[str, Any], dict[str, Any]]]:
    """Each row's number, its variables' values, and its other cells as they are."""
    encoding = Encoding(problem)
    readers = {
        name: variable_reader(Column(sheet, position), problem, name) for name, position in variables.items()
    }

    def value(name: str, code: Any) -> Any:
        if name in encoding.arrays:
            return np.reshape(code, encoding.arrays[name].shape)
        return None if code is None else encoding.decode(name, code)

    for batch in sheet.batches([*variables.values(), *extras.values()]):
        coded = pl.DataFrame({name: reader(batch) for name, reader in readers.items()}).iter_rows(named=True)
        for codes, cells in zip(coded, batch.iter_rows(named=True), strict=True):
            others = {name: cells[str(position)] for name, position in extras.items()}
            yield cells["row"], {name: value(name, code) for name, code in codes.items()}, others
