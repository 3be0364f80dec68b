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
    """A table of old rows, with how they came about.

    Without keywords, the rows are observations of the present population, unless they are a study's export, which
    describes itself. A file is read only when the log is used with a problem. See `docs/logs.md` for a guide.

    Parameters
    ----------
    source
        The path of a CSV, TSV or Parquet file, a pandas, Polars or Arrow table, or a dict of columns.
    do
        The variables that an experiment set in every row, each to the value that the row shows.
    do_column
        The column that lists the variables set in each row, separated by `;`. A blank cell means none.
    chosen_on
        The variables that were looked at in choosing each row's arm.
    shifted
        The variables whose mechanisms may have changed since. By default there are none, or in a problem with a
        proxy, the hidden ones.
    unrecorded
        The observed variables for which the table has no column.
    recode
        For each variable, the values to replace, as in `{"Erk": {3: "HIGH"}}`.
    rename
        The variable that each column holds, where their names differ, as in `{"old column": "X"}`.
    weight
        The column that says how many units each row stands for, or that holds a survey's weights. A table that
        seems to hold counts is refused until you name that column, or give `""`.
    propensity
        The column with the chance with which each row's own arm was drawn. It needs `do` or `do_column`. An
        experiment with a column called `propensity` is refused until you name that column, or give `""`.

    Methods
    -------
    described

    Examples
    --------
    >>> import dobandit as db
    >>> counts = {"drug": [0, 0, 1, 1], "cured": [0, 1, 0, 1], "patients": [30, 10, 10, 30]}
    >>> trial = db.Log(counts, do=["drug"], weight="patients")
    >>> db.estimate(db.Problem("drug -> cured", "cured"), trial)["mean"].to_list()
    [0.25, 0.75]
    """

    @classmethod
    def described(cls, path: str | PathLike[str], **keywords: Any) -> Log:
        """Build a log from a TOML file that describes it.

        Parameters
        ----------
        path
            A TOML file with any keywords of `Log`, and the table's path, relative to itself, as `file`.
        **keywords
            More keywords, which override the file's.
        """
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
    unstated = {name for name in problem.diagram.nodes if not problem.states_levels(name)}
    if not problem.has_proxy or not unstated:
        return problem
    choices = problem.choices_in(logs, [*problem.context, *problem.diagram.hidden])
    found = {name: own.domain for name, own in choices.items()}
    for name in unstated.intersection(problem.context):
        kind = found.setdefault(name, float)
        if isinstance(kind, tuple) and not isinstance(kind[0], str):
            found[name] = float
    return problem.replace(levels=found | dict(problem.keywords["levels"]))


def read_logs(logs: Log | Iterable[Log], problem: Problem) -> tuple[Counts, ...]:
    return tuple(log.read(problem) for log in each_log(logs))
