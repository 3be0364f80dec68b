"""Match a table's columns to a diagram's variables."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from dobandit.data.logs.description import Description
from dobandit.data.logs.sheets import Sheet, open_sheet
from dobandit.errors import DataError, listing, quote, suggestion
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher, folded, is_blank


class Layout(NamedTuple):
    sheet: Sheet
    columns: dict[str, int]
    """The position of each recorded variable."""
    do_column: int | None
    weight: int | None
    propensity: int | None
    chosen_on: tuple[str, ...]
    chosen_on_more: bool
    """Whether the arms may have depended on more than that, so that only their propensities make the rows fair."""


class OwnColumns(NamedTuple):
    """What a study's files call the columns that hold no variable."""

    decision: str
    set: str
    chosen_on: str
    propensity: str
    decided_at: str
    unit: str


def own_columns(problem: Problem, others: Collection[str] = ()) -> OwnColumns:
    """On a clash, a variable or other column of the user's keeps its name."""
    return OwnColumns(*(free_name(name, [*problem.diagram.nodes, *others]) for name in OwnColumns._fields))


def free_name(name: str, taken: Collection[str]) -> str:
    return free_name(f"dobandit {name}", taken) if folded(name) in map(folded, taken) else name


def lay_out(log: Description, problem: Problem) -> Layout:
    diagram = problem.diagram
    for keyword in ("do", "chosen_on", "shifted", "unrecorded"):
        diagram.known(getattr(log, keyword) or (), f"The log's {keyword}")
    diagram.known(log.recode.keys() - {log.do_column}, "The log's recode")
    wanted = [name for name in diagram.nodes if name not in log.unrecorded]
    extra = [name for name in (log.do_column, log.weight, log.propensity) if name]
    for name in extra:
        if name in wanted or extra.count(name) > 1:
            raise DataError(
                f"{quote(name)} has two jobs: a variable, do_column, weight and propensity each need a column."
            )
    sheet = open_sheet(log.source, log.name, [*wanted, *extra, *log.rename], problem)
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
    layout = Layout(
        sheet=sheet,
        columns={name: found[name] for name in wanted if name in found},
        do_column=found[log.do_column] if log.do_column else None,
        weight=found[log.weight] if log.weight else None,
        propensity=found[log.propensity] if log.propensity else None,
        chosen_on=log.chosen_on,
        chosen_on_more=bool(log.propensity),
    )
    layout = _as_exported(layout, problem)
    if layout.propensity is not None and layout.do_column is None and not log.do:
        raise DataError(
            f"{log.name} has propensities, so say which variables they set, with do or do_column."
        )
    is_experiment = log.do or layout.do_column is not None
    if is_experiment and log.propensity is None and layout.propensity is None and not layout.chosen_on:
        _check_for_propensities(sheet, set(found.values()))
    return layout


def _check_for_propensities(sheet: Sheet, used: set[int]) -> None:
    """Without its propensities, a bandit's log would pass for a trial with equal chances."""
    for index, column in enumerate(sheet.header):
        if index not in used and folded(column) == "propensity":
            raise DataError(
                f"Does the column {quote(column)} of {sheet.name} hold the chance of each row's own arm? If so, say "
                f'propensity={quote(column)}, or --propensity. If not, say propensity="".'
            )


def own_column(sheet: Sheet, problem: Problem, field: str) -> int | None:
    """Where a study's file has one of its `OwnColumns`. Beside a marked name, the plain one is a user's."""
    names = [getattr(own_columns(problem, others), field) for others in (OwnColumns._fields, ())]
    found = match_columns(sheet, set(names), {})
    return next((found[name] for name in names if name in found), None)


def _as_exported(layout: Layout, problem: Problem) -> Layout:
    """A study's export says itself what was set, what that was chosen on, and with which chances."""
    sheet = layout.sheet
    decision, set_, chosen, propensity = (
        own_column(sheet, problem, field) for field in ("decision", "set", "chosen_on", "propensity")
    )
    if decision is None or set_ is None or chosen is None:
        return layout
    first = next(iter(sheet.batches([chosen])), None)
    listed = first[str(chosen)][0] if first is not None and first.height else None
    recorded = Matcher((name, name) for name in layout.columns)
    parts = [] if is_blank(listed) else [listed] if recorded.find(listed) else str(listed).split(";")
    gone = [part for part in parts if not recorded.find(part)]
    if gone and propensity is None and layout.propensity is None:
        raise DataError(
            f"{sheet.name} has no propensities, and its arms were chosen on {listing(gone)}, which is not read from it."
        )
    return layout._replace(
        do_column=set_ if layout.do_column is None else layout.do_column,
        propensity=propensity if layout.propensity is None else layout.propensity,
        chosen_on=(*layout.chosen_on, *(name for part in parts if not gone for name in recorded.find(part))),
        chosen_on_more=bool(gone) or (layout.chosen_on_more and layout.propensity != propensity),
    )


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
