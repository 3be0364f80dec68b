"""The levels that logs hold, for variables whose levels were not stated."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from dobandit.errors import DataError, quote
from dobandit.problems.levels import MAX_LEVELS, Domain, domain
from dobandit.problems.logs.cells import Column
from dobandit.problems.logs.columns import lay_out
from dobandit.problems.logs.log import Log, each_log
from dobandit.problems.logs.values import as_number, folded, is_blank, readings
from dobandit.problems.problem import Problem

_MOST_REWARD_LEVELS = 20  # A reward with more whole numbers than this is an amount.


def levels_in(logs: Log | Iterable[Log], problem: Problem) -> dict[str, Domain]:
    found: dict[str, dict[str, Any]] = defaultdict(dict)  # For each variable, each cell's text and number.
    for log in each_log(logs):
        sheet, positions, _ = lay_out(log, problem)
        unstated = {name: position for name, position in positions.items() if not problem.states_levels(name)}
        columns = {name: Column(sheet, position, log.recode.get(name)) for name, position in unstated.items()}
        for batch in sheet.batches(unstated.values()) if unstated else ():
            for name, column in columns.items():
                if len(found[name]) <= MAX_LEVELS:
                    cells = map(column.recoded, column.cells(batch).unique(maintain_order=True))
                    found[name] |= {str(cell).strip(): _number(cell) for cell in cells if not is_blank(cell)}
    return {name: _domain(name, cells, problem) for name, cells in found.items() if cells}


def _number(cell: Any) -> float | None:
    """Here even the ambiguous "1,234" counts as a fraction; reading the log then settles or refuses it."""
    number = as_number(cell)
    return (
        min(readings(cell.strip()), key=abs, default=None)
        if number is None and isinstance(cell, str)
        else number
    )


def _domain(name: str, cells: dict[str, Any], problem: Problem) -> Domain:
    labels = [text for text, number in cells.items() if number is None]
    numbers = {number for number in cells.values() if number is not None}
    if any(number % 1 for number in numbers):
        if labels and len(numbers) <= len(labels):
            return domain(name, sorted(cells))
        return float
    if not labels:
        if len(numbers) > (_MOST_REWARD_LEVELS if name == problem.reward else MAX_LEVELS):
            return float
        return (0, 1) if numbers <= {0, 1} else tuple(sorted(map(int, numbers)))
    spellings: dict[str, str] = {}
    for text in cells:
        if (other := spellings.setdefault(folded(text), text)) != text:
            raise DataError(f"{quote(name)} holds both {quote(other)} and {quote(text)}. State its levels.")
    return domain(name, sorted(cells))
