"""Rows hold the positions of levels, which an amendment may move. The values that users know hold under any terms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING, Any

from dobandit.data.forks import check_tables_work
from dobandit.data.setup import Setup
from dobandit.errors import DataError
from dobandit.live.records import Entry, Row
from dobandit.problems.encoding import Encoding, unmatched
from dobandit.problems.problem import Arm, Problem

if TYPE_CHECKING:
    from dobandit.data.logs.counts import Counts


def context_values(encoding: Encoding, context: Row) -> dict[str, Any]:
    """A label that fitted no level is kept, and so counts once it has been made a level."""
    return encoding.context_values(context) | unmatched(context) if context else {}


def result_values(encoding: Encoding, observation: Row) -> dict[str, Any]:
    return {
        name: encoding.decode(name, code)
        for name, slot in encoding.slots.items()
        if not isnan(code := observation[slot])
    }


def result_from(encoding: Encoding, action: Arm, context: Row, values: Mapping[str, Any]) -> Row:
    if numbers := encoding.problem.numeric_levers:  # What was recorded stands, whatever the range is now.
        action = action | {name: values[name] for name in numbers if name in action and name in values}
    try:
        return encoding.observation(action, context, values)
    # The result may differ from a label of the context that has only since been made a level.
    except DataError:
        return encoding.observation(action, (), values)


def recoded_entries(old: Encoding, new: Encoding, entries: Iterable[Entry]) -> list[Entry]:
    if repr(old.problem.levels) == repr(new.problem.levels):  # 1 equals 1.0, but is written otherwise.
        return list(entries)
    actions: dict[tuple[Any, ...], Arm] = {}
    recoded = []
    for entry in entries:
        if (action := actions.get(items := tuple(entry.action.items()))) is None:
            action = actions[items] = new.problem.arm(entry.action)
        context = entry.context and new.context(context_values(old, entry.context), warn=False)
        observation = entry.observation and result_from(
            new, action, context, result_values(old, entry.observation)
        )
        recoded.append(entry._replace(action=action, context=context, observation=observation))
    return recoded


class RecodedLogs(Sequence["Counts"]):
    """A study's logs under amended levels.

    They are recoded on first use. A forked worker cannot use Polars, and with a snapshot it never needs to.
    """

    def __init__(self, setup: Setup, problem: Problem) -> None:
        self._source: Setup = setup.logs._source if isinstance(setup.logs, RecodedLogs) else setup
        self._problem = problem

    def __len__(self) -> int:
        return len(self._source.logs)

    def __getitem__(self, index: Any) -> Any:
        return self._logs[index]

    @cached_property
    def _logs(self) -> list[Counts]:
        if not self._source.logs:
            return []
        check_tables_work()
        return [self._recoded(log) for log in self._source.logs]

    def _recoded(self, log: Counts) -> Counts:
        import polars as pl

        columns = []
        for name, old in self._source.problem.codes.items():
            slot, new = str(self._source.encoding.slots[name]), self._problem.codes[name]
            if slot in log.table and old.levels != new.levels:
                positions = pl.Series(slot, [new.get(level) for level in old], pl.UInt32)
                columns.append(positions.gather(log.table[slot].cast(pl.UInt32)))
        return replace(log, table=log.table.with_columns(columns))
