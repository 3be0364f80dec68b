"""A table of old rows, with how it came about."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dobandit.data.logs.description import Description
from dobandit.diagrams.formats.reading import text_of
from dobandit.errors import DataError
from dobandit.problems.file import check_keys, parse_toml
from dobandit.problems.problem import Problem, each_log

if TYPE_CHECKING:
    from dobandit.data.logs.counts import Counts
    from dobandit.problems.discovery import Seen


class Log(Description):
    """A CSV, TSV or Parquet file, a data frame or a dict of columns. `docs/logs.md` explains each keyword.

    A file is read when the log meets a problem, since the problem says what its columns mean.
    """

    @classmethod
    def described(cls, path: str | PathLike[str], **keywords: Any) -> Log:
        """A TOML file that gives a table's path as `file`, and any of the keywords. Those given here win."""
        with text_of(path) as text:
            stated = parse_toml(text) | keywords
            check_keys(stated, ["file", *list(signature(cls).parameters)[1:]])
            if not isinstance(file := stated.pop("file", None), str):
                raise DataError('A log\'s description needs file = "table.csv".')
            return cls(Path(path).parent / file, **stated)

    def read(self, problem: Problem) -> Counts:
        """Check every value against the problem, and count the distinct rows."""
        from dobandit.data.logs.reading import count_rows

        return count_rows(self, problem)

    def seen(self, problem: Problem, names: Collection[str]) -> Seen:
        """The different cells of these variables."""
        from dobandit.data.logs.discovery import seen_in

        return seen_in(self, problem, names)

    def __repr__(self) -> str:
        stated = [f"{name}={value!r}" for name, value in vars(self).items() if name != "source" and value]
        return f"<Log: {', '.join([self.name, *stated])}>"


def with_proxy_kinds(problem: Problem, logs: Sequence[Log]) -> Problem:
    """Give a proxy problem's unstated variables their kinds: for a proxy, labels, numbers or an array."""
    open_ = [name for name in problem.diagram.nodes if problem.has_proxy and not problem.states_levels(name)]
    if not open_:
        return problem
    found = problem.levels_in(
        logs, [name for name in open_ if name in (*problem.context, *problem.diagram.hidden)]
    )
    for name in set(open_).intersection(problem.context):
        kind = found.setdefault(name, float)
        if isinstance(kind, tuple) and not isinstance(kind[0], str):
            found[name] = float
    return problem.replace(levels=found | dict(problem.keywords["levels"]))


def read_logs(logs: Log | Iterable[Log], problem: Problem) -> tuple[Counts, ...]:
    return tuple(log.read(problem) for log in each_log(logs))
