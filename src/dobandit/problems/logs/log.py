"""A table of old rows, with how it came about."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dobandit.diagrams.diagram import names_in
from dobandit.diagrams.formats.reading import text_of
from dobandit.errors import DataError
from dobandit.problems.file import check_keys, parse_toml

if TYPE_CHECKING:
    import polars as pl

    from dobandit.problems.logs.counts import Counts
    from dobandit.problems.problem import Problem


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Log:
    """A CSV, TSV or Parquet file, a data frame or a dict of columns. `docs/logs.md` explains each keyword.

    A file is read when the log meets a problem, since the problem says what its columns mean.
    """

    source: Path | pl.DataFrame
    do: tuple[str, ...]
    do_column: str | None
    chosen_on: tuple[str, ...]
    shifted: tuple[str, ...] | None
    unrecorded: tuple[str, ...]
    recode: Mapping[str, Mapping[Any, Any]]
    rename: Mapping[str, str]

    def __init__(
        self,
        source: Any,
        *,
        do: Iterable[str] = (),
        do_column: str | None = None,
        chosen_on: Iterable[str] = (),
        shifted: Iterable[str] | None = None,
        unrecorded: Iterable[str] = (),
        recode: Mapping[str, Mapping[Any, Any]] | None = None,
        rename: Mapping[str, str] | None = None,
    ) -> None:
        from dobandit.problems.tables import frame

        if not isinstance(recode := recode or {}, Mapping) or not all(
            isinstance(m, Mapping) for m in recode.values()
        ):
            raise DataError('recode must map each variable to its replacements, as in {"Erk": {3: "HIGH"}}.')
        if not isinstance(rename := rename or {}, Mapping):
            raise DataError("rename must map columns to the diagram's variables.")
        vars(self).update(
            source=Path(source) if isinstance(source, str | PathLike) else frame(source),
            do=names_in(do, "do"),
            do_column=None if do_column is None else names_in([do_column], "do_column")[0],
            chosen_on=names_in(chosen_on, "chosen_on"),
            shifted=None if shifted is None else names_in(shifted, "shifted"),
            unrecorded=names_in(unrecorded, "unrecorded"),
            recode={name: dict(mapping) for name, mapping in recode.items()},
            rename=dict(zip(map(str, rename), names_in(rename.values(), "rename"), strict=True)),
        )

    @classmethod
    def described(cls, path: str | PathLike[str], **keywords: Any) -> Log:
        """A TOML file that gives a table's path as `file`, and any of the keywords. Those given here win."""
        with text_of(path) as text:
            stated = parse_toml(text) | keywords
            check_keys(stated, ["file", *list(signature(cls).parameters)[1:]])
            if not isinstance(file := stated.pop("file", None), str):
                raise DataError('A log\'s description needs file = "table.csv".')
            return cls(Path(path).parent / file, **stated)

    @property
    def name(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "The table"

    def read(self, problem: Problem) -> Counts:
        """Check every value against the problem, and count the distinct rows."""
        from dobandit.problems.logs.counts import count_rows

        return count_rows(self, problem)

    def __repr__(self) -> str:
        stated = [f"{name}={value!r}" for name, value in vars(self).items() if name != "source" and value]
        return f"<Log: {', '.join([self.name, *stated])}>"


def each_log(logs: Log | Iterable[Log]) -> list[Log]:
    listed = list(logs) if isinstance(logs, Iterable) and not isinstance(logs, str) else [logs]
    checked = [log for log in listed if isinstance(log, Log)]
    if len(checked) < len(listed):
        raise DataError("logs must be a list of db.Log, such as [db.Log(path_or_table)].")
    return checked


def read_logs(logs: Log | Iterable[Log], problem: Problem) -> tuple[Counts, ...]:
    return tuple(log.read(problem) for log in each_log(logs))
