"""The levels that logs hold, for variables whose levels were not stated."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from dobandit.errors import DataError, quote
from dobandit.problems.levels import MAX_LEVELS, Array, Domain, domain
from dobandit.problems.logs.cells import Column
from dobandit.problems.logs.columns import lay_out
from dobandit.problems.logs.log import Log, each_log
from dobandit.problems.logs.values import as_number, folded, is_blank, readings
from dobandit.problems.problem import Problem

_MOST_REWARD_LEVELS = 20  # A reward with more whole numbers than this is an amount.
_MANY = 200  # So many different amounts show that a column is numeric.


def levels_in(
    logs: Log | Iterable[Log], problem: Problem, only: Collection[str] | None = None
) -> dict[str, Domain]:
    settled: dict[str, Domain] = {}
    found: dict[str, dict[str, None]] = defaultdict(dict)
    was_set = {*(problem.keywords["manipulable"] or ()), *problem.keywords["settable"], *problem.costs}
    layouts = [(log, lay_out(log, problem)) for log in each_log(logs)]
    was_set.update(*(log.do for log, _ in layouts))
    listing_sets = any(layout.do_column is not None for _, layout in layouts)
    for log, (sheet, positions, do_position, _) in layouts:
        unstated = {
            name: position
            for name, position in positions.items()
            if not problem.states_levels(name) and (only is None or name in only)
        }
        columns = {name: Column(sheet, position, log.recode.get(name)) for name, position in unstated.items()}
        if do_position is not None:
            columns[""] = Column(sheet, do_position, log.recode.get(log.do_column or ""))
        for batch in sheet.batches([column.position for column in columns.values()]) if unstated else ():
            for name, column in columns.items():
                if name in settled or len(found[name]) > MAX_LEVELS:
                    continue
                if problem.has_proxy and name in problem.context and (array := _array(column, batch)):
                    settled[name] = array
                    continue
                cells = column.cells(batch).unique(maintain_order=True)
                never_set = name in problem.context or not (listing_sets or name in was_set)
                if never_set and name not in log.recode and _plainly_numeric(cells):
                    settled[name] = float
                else:
                    found[name] |= dict.fromkeys(
                        str(c).strip() for c in map(column.recoded, cells) if c is not None
                    )
        listed = {folded(part) for cell in found.pop("", ()) for part in cell.split(";")}
        was_set.update(name for name in unstated if folded(name) in listed)
    levels = {
        name: _domain(name, list(cells), name == problem.reward, name in was_set)
        for name, cells in found.items()
        if name not in settled
    }
    return {name: own for name, own in levels.items() if own} | settled


def with_proxy_kinds(problem: Problem, logs: Sequence[Log]) -> Problem:
    """Give a proxy problem's unstated variables their kinds: for a proxy, labels, numbers or an array."""
    open_ = [name for name in problem.diagram.nodes if problem.has_proxy and not problem.states_levels(name)]
    if not open_:
        return problem
    found = levels_in(
        logs, problem, [name for name in open_ if name in (*problem.context, *problem.diagram.hidden)]
    )
    for name in set(open_).intersection(problem.context):
        kind = found.setdefault(name, float)
        if isinstance(kind, tuple) and not isinstance(kind[0], str):
            found[name] = float
    return problem.replace(levels=found | dict(problem.keywords["levels"]))


def _array(column: Column, batch: pl.DataFrame) -> Array | None:
    first = batch.drop_nulls(str(column.position)).head(1)
    cells = first[str(column.position)]
    if len(cells) and (cells.dtype.is_nested() or str(cells[0]).startswith("[")):
        return Array(column.arrays(first).shape[1:])
    return None


def _plainly_numeric(cells: pl.Series) -> bool:
    """Whether there are many cells, mostly plain fractions, so that they need not be looked at one by one."""
    if len(cells) <= _MANY:
        return False
    return bool((cells.cast(pl.Float64, strict=False) % 1 > 0).sum() > len(cells) / 2)


def _domain(name: str, cells: list[str], is_reward: bool, was_set: bool) -> Domain:
    """What was set keeps its values as levels, even if they are fractions, since arms need levels."""
    texts = [cell for cell in cells if not is_blank(cell)]
    if (
        "NA" in cells
        and texts
        and all(re.fullmatch("[A-Z]{2,4}", text) and as_number(text) is None for text in texts)
    ):
        texts.append("NA")  # Beside EU and APAC, it is a region.
    numbers = [as_number(text) for text in texts]
    values = {number for number in numbers if number is not None}
    labels = [
        text for text, number in zip(texts, numbers, strict=True) if number is None and not readings(text)
    ]
    amounts = any(value % 1 for value in values) or numbers.count(None) > len(labels)
    if amounts and not was_set and len(labels) < len(texts) / 2:
        # Reading the log then refuses any stray label, and settles or refuses a doubtful "1,234".
        return float
    if None not in numbers and not any(re.match(r"0\d", text) for text in texts):
        if len(values) > (_MOST_REWARD_LEVELS if is_reward else MAX_LEVELS):
            return float
        return (0, 1) if texts and values <= {0, 1} else tuple(v if v % 1 else int(v) for v in sorted(values))
    spellings: dict[str, str] = {}
    for text in texts:
        if (other := spellings.setdefault(folded(text), text)) != text:
            raise DataError(f"{quote(name)} holds both {quote(other)} and {quote(text)}. State its levels.")
    return domain(name, sorted(texts))
