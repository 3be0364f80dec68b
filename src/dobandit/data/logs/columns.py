"""Match a table's columns to a diagram's variables."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from dobandit.data.logs.cells import set_names
from dobandit.data.logs.description import Description
from dobandit.data.logs.sheets import Sheet, open_sheet
from dobandit.errors import DataError, listing, quote, suggestion
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher, folded


class Layout(NamedTuple):
    sheet: Sheet
    columns: dict[str, int]
    """The position of each recorded variable."""
    do_column: int | None
    chosen_on: tuple[str, ...]


class OwnColumns(NamedTuple):
    """What a study's files call the columns that hold no variable."""

    decision: str
    set: str
    chosen_on: str
    propensity: str
    decided_at: str


def own_columns(problem: Problem, others: Collection[str] = ()) -> OwnColumns:
    """On a clash, a variable or other column of the user's keeps its name."""
    taken = set(map(folded, (*problem.diagram.nodes, *others)))

    def free(name: str) -> str:
        return free(f"dobandit {name}") if folded(name) in taken else name

    return OwnColumns(*map(free, OwnColumns._fields))


def lay_out(log: Description, problem: Problem) -> Layout:
    diagram = problem.diagram
    for keyword in ("do", "chosen_on", "shifted", "unrecorded"):
        diagram.known(getattr(log, keyword) or (), f"The log's {keyword}")
    diagram.known(log.recode.keys() - {log.do_column}, "The log's recode")
    wanted = [name for name in diagram.nodes if name not in log.unrecorded]
    extra = [] if log.do_column is None else [log.do_column]
    sheet = open_sheet(log.source, log.name, [*wanted, *extra, *log.rename])
    renamed = match_columns(sheet, log.rename, {})
    found = match_columns(sheet, [*wanted, *extra], {renamed[old]: log.rename[old] for old in renamed})
    for name in [*log.rename, *extra, *log.do, *log.chosen_on]:
        if name not in found and name not in renamed:
            raise DataError(f"{log.name} has no column {quote(name)} {suggestion(name, sheet.header)}.")
    for name in wanted:
        if name not in found and name not in diagram.hidden:
            spare = [column for index, column in enumerate(sheet.header) if index not in found.values()]
            raise DataError(
                f"{log.name} has no column {quote(name)} {suggestion(name, spare or sheet.header)}. If {name} was not "
                "recorded, mark it hidden in the diagram, or list it in this log's unrecorded."
            )
    columns = {name: found[name] for name in wanted if name in found}
    do_column, chosen_on = found[extra[0]] if extra else None, log.chosen_on
    decision, set_, chosen, *_ = own_columns(problem)
    if (
        len(own := match_columns(sheet, [decision, set_, chosen], {})) == 3
    ):  # A study's export describes itself.
        do_column = own[set_] if do_column is None else do_column
        first = next(iter(sheet.batches([own[chosen]])), None)
        listed = first[str(own[chosen])][0] if first is not None and first.height else None
        try:
            chosen_on += tuple(set_names(listed, Matcher((name, name) for name in diagram.nodes), problem))
        except DataError as error:
            raise DataError(f"{log.name} says what its arms were chosen on, but {error}.") from None
    return Layout(sheet, columns, do_column, chosen_on)


def match_columns(sheet: Sheet, names: Collection[str], renamed: Mapping[int, str]) -> dict[str, int]:
    """Exact names first. A name that differs only in case or spacing counts if nothing else fits."""
    header = [renamed.get(index, column) for index, column in enumerate(sheet.header)]
    found: dict[str, int] = {}
    for spelling in (str, folded):
        free: dict[str, list[int]] = {}
        for index in set(range(len(header))) - set(found.values()):
            free.setdefault(spelling(header[index]), []).append(index)
        claimed: dict[int, str] = {}
        for name in [name for name in names if name not in found]:
            if not (fitting := free.get(spelling(name))):
                continue
            if len(fitting) > 1:
                raise DataError(
                    f"{sheet.name} has several columns for {quote(name)}: {listing(header[i] for i in fitting)}."
                )
            if claimed.setdefault(fitting[0], name) != name:
                rivals = f"{quote(name)} or {quote(claimed[fitting[0]])}"
                raise DataError(
                    f"The column {quote(header[fitting[0]])} of {sheet.name} could be {rivals}. Rename it."
                )
            found[name] = fitting[0]
    return found
