"""The files that a study reads: contexts to decide or recommend for, and a batch that comes back filled in."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dobandit.data.logs.cells import Column, set_names, variable_reader
from dobandit.data.logs.columns import OwnColumns, match_columns, own_column, own_columns
from dobandit.data.logs.sheets import Sheet, open_sheet
from dobandit.data.setup import Setup
from dobandit.errors import DataError, listing, quote, suggestion
from dobandit.live.records import Decision, Report
from dobandit.live.units import unit_of
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher, as_number, as_text, is_blank

_ROUNDED = re.compile(r"\d[.,]?\d*E\+\d+")

_Row = tuple[int, dict[str, Any], dict[str, Any]]
"""Its number, its variables' values, and its other cells as they are."""


class Batch(NamedTuple):
    """What a file asks decisions for, row by row."""

    contexts: list[dict[str, Any]]
    units: list[str] | None
    others: pl.DataFrame
    """The columns, such as a customer's name, to hand back with the decisions."""


def read_contexts(path: Path, problem: Problem, unit_column: str | None = None) -> Batch:
    own, units = own_columns(problem), [] if unit_column is None else [unit_column]
    names = [*problem.diagram.nodes, own.decision, own.set, own.chosen_on]
    # Without a context no variable need be there, and a cell that reads like one must not pass for the header.
    sheet = open_sheet(path, str(path), [*names, *units] if problem.context else units, problem)
    found, of_units = _columns(path, sheet, names, problem.context), _columns(path, sheet, units, units)
    if own.decision in found and own.set in found:
        # An earlier batch's or export's propensities and times are outdated.
        outdated = (own_column(sheet, problem, field) for field in ("propensity", "decided_at"))
        found |= {sheet.header[position]: position for position in outdated if position is not None}
    others = [index for index, name in enumerate(sheet.header) if name and index not in found.values()]
    # Without a context, any cell shows that its row is not empty.
    read = [*others, *of_units.values()] if problem.context else range(len(sheet.header))
    rows = _filled_rows(sheet, problem, found, read)
    return Batch(
        contexts=[values for _, values, _ in rows],
        units=None
        if unit_column is None
        else [
            _unit(path, number, unit_column, cells[str(of_units[unit_column])]) for number, _, cells in rows
        ],
        others=_as_they_are(sheet, rows, others),
    )


def read_cases(path: Path, problem: Problem) -> tuple[list[dict[str, Any]], pl.DataFrame]:
    """Each row's context, and all the file's named columns as they are."""
    sheet = open_sheet(path, str(path), problem.diagram.nodes if problem.context else [], problem)
    found = _columns(path, sheet, problem.diagram.nodes, problem.context)
    named = [index for index, name in enumerate(sheet.header) if name]
    rows = _filled_rows(sheet, problem, found, named)
    return [values for _, values, _ in rows], _as_they_are(sheet, rows, named)


def _filled_rows(sheet: Sheet, problem: Problem, found: dict[str, int], read: Iterable[int]) -> list[_Row]:
    context = {name: found[name] for name in problem.context}
    return [
        (number, values, cells)
        for number, values, cells in _read(sheet, problem, context, {str(own): own for own in read})
        if not all(map(is_blank, (*values.values(), *cells.values())))
    ]


def _as_they_are(sheet: Sheet, rows: Sequence[_Row], positions: Iterable[int]) -> pl.DataFrame:
    """A table has each name once, so a repeated one gets its column's number."""
    columns: dict[str, list[Any]] = {}
    for index in positions:
        name = sheet.header[index]
        while name in columns:
            name += f" ({index + 1})"
        columns[name] = [cells[str(index)] for *_, cells in rows]
    return pl.DataFrame(columns)


def _unit(path: Path, row: int, column: str, cell: Any) -> str:
    if isinstance(cell, str):
        cell = cell.strip()
        if as_text(cell[1:]) == cell:  # The apostrophe only kept a spreadsheet from running it.
            cell = cell[1:]
    try:
        if is_blank(cell):  # Or else all such rows would be one unit.
            raise DataError("Every row needs its unit.")
        if isinstance(cell, str) and _ROUNDED.fullmatch(cell):
            raise DataError(
                f"{quote(cell)} is a long number that a spreadsheet has rounded. Save the column as text."
            )
        return unit_of(cell)
    except DataError as error:
        raise DataError(f"{path}, row {row}, column {quote(column)}: {error}") from None


def read_results(path: Path, setup: Setup) -> tuple[list[Report], int]:
    """The results in a filled-in batch, and the number of its rows that have no reward yet."""
    problem = setup.problem
    decision, set_, *unread = own_columns(problem)
    unread += own_columns(problem, OwnColumns._fields)  # as they are named where a user's column had the name
    names = [name for name in problem.diagram.nodes if name not in setup.encoding.arrays]
    expected = list(dict.fromkeys([decision, set_, *names, *setup.encoding.arrays, *unread]))
    sheet = open_sheet(path, str(path), expected, problem)
    found = _columns(path, sheet, expected, [decision, problem.reward])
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


def _columns(path: Path, sheet: Sheet, names: Sequence[str], needed: Sequence[str]) -> dict[str, int]:
    found = match_columns(sheet, names, {})
    for name in needed:
        if name not in found:
            raise DataError(f"{path} has no column {quote(name)} {suggestion(name, sheet.header)}.")
    return found


def _read(
    sheet: Sheet, problem: Problem, variables: dict[str, int], extras: dict[str, int]
) -> Iterator[_Row]:
    encoding = Encoding(problem)
    readers = {
        name: variable_reader(Column(sheet, position), problem, name, "Correct it")
        for name, position in variables.items()
    }

    def value(name: str, code: Any) -> Any:
        if name in encoding.arrays:
            return np.reshape(code, encoding.arrays[name].shape)
        return None if code is None else encoding.decode(name, code)

    for batch in sheet.batches(list({*variables.values(), *extras.values()})):
        coded = {name: reader(batch).to_list() for name, reader in readers.items()}
        for row, cells in enumerate(batch.iter_rows(named=True)):
            others = {name: cells[str(position)] for name, position in extras.items()}
            yield cells["row"], {name: value(name, codes[row]) for name, codes in coded.items()}, others
