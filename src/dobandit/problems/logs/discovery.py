"""The levels that logs hold, for variables whose levels were not stated."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from dobandit.errors import DataError, quote
from dobandit.problems.levels import MAX_LEVELS, Array, Domain, domain
from dobandit.problems.logs.cells import Column
from dobandit.problems.logs.columns import lay_out
from dobandit.problems.logs.log import Log, each_log
from dobandit.problems.logs.values import as_number, folded, is_blank, readings
from dobandit.problems.problem import Problem

_MOST_REWARD_LEVELS = 20  # A reward with more whole numbers than this is an amount.


def levels_in(
    logs: Log | Iterable[Log], problem: Problem, only: Collection[str] | None = None
) -> dict[str, Domain]:
    arrays: dict[str, Domain] = {}
    found: dict[str, dict[str, None]] = defaultdict(dict)
    was_set = {*(problem.keywords["manipulable"] or ()), *problem.keywords["settable"], *problem.costs}
    for log in each_log(logs):
        sheet, positions, do_position, _ = lay_out(log, problem)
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
                raw = batch[str(column.position)].drop_nulls()
                if (
                    problem.has_proxy
                    and name in problem.context
                    and len(raw)
                    and (raw.dtype.is_nested() or str(raw[0]).startswith("["))
                ):
                    arrays[name] = Array(
                        column.arrays(batch.filter(batch[str(column.position)].is_not_null()).head(1)).shape[
                            1:
                        ]
                    )
                elif len(found[name]) <= MAX_LEVELS:
                    cells = map(column.recoded, column.cells(batch).unique(maintain_order=True))
                    found[name] |= dict.fromkeys(str(cell).strip() for cell in cells if cell is not None)
        listed = {folded(part) for cell in found.pop("", ()) for part in cell.split(";")}
        was_set |= {*log.do, *(name for name in unstated if folded(name) in listed)}
    levels = {
        name: _domain(name, list(cells), name == problem.reward, name in was_set)
        for name, cells in found.items()
    }
    return {name: own for name, own in levels.items() if own} | arrays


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
        return (
            float  # Reading the log then refuses any stray label, and settles or refuses a doubtful "1,234".
        )
    if None not in numbers and not any(re.match(r"0\d", text) for text in texts):
        if len(values) > (_MOST_REWARD_LEVELS if is_reward else MAX_LEVELS):
            return float
        return (0, 1) if texts and values <= {0, 1} else tuple(v if v % 1 else int(v) for v in sorted(values))
    spellings: dict[str, str] = {}
    for text in texts:
        if (other := spellings.setdefault(folded(text), text)) != text:
            raise DataError(f"{quote(name)} holds both {quote(other)} and {quote(text)}. State its levels.")
    return domain(name, sorted(texts))
