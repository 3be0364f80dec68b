"""A study's rows as files: a batch to fill in, an export, and the rule to ship."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from dobandit.data.logs.columns import OwnColumns, free_name, own_columns
from dobandit.data.setup import Setup
from dobandit.errors import InputError
from dobandit.live.records import Entry
from dobandit.problems.spelling import as_text


def exported(setup: Setup, entries: Sequence[Entry], with_times: bool) -> pl.DataFrame:
    """A row for each decision, with what was set in it, what that was chosen on, and with which chance."""
    own = own_columns(setup.problem)
    table, chosen_on = _decisions(setup, entries, own), [";".join(setup.problem.context)] * len(entries)
    table.insert_column(table.width - 1, pl.Series(own.chosen_on, chosen_on, pl.String))
    if any(units := [entry.unit for entry in entries]):
        table.insert_column(1, pl.Series(own.unit, units, pl.String))
    if not with_times:
        return table
    seconds = pl.Series(own.decided_at, [entry.decided_at for entry in entries], pl.Float64)
    return table.with_columns((seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC")))


def batch(setup: Setup, entries: Sequence[Entry], others: pl.DataFrame) -> pl.DataFrame:
    """A row to fill in for each decision, followed by the other columns of its context's file.

    A unit that returns has the context of its decision, which is the one that its result must fit.
    """
    blank = [entry.answered(None) for entry in entries]
    table = _decisions(setup, blank, own_columns(setup.problem, others.columns))
    return table.with_columns(others.get_columns())


def shipped(setup: Setup, rule: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """The cases, each followed by what `recommend_many` sets in it, that arm's name, and its mean."""
    used = {name for names in setup.by_set for name in names}
    levers = [rule["action"].struct.field(name) for name in setup.problem.manipulable if name in used]
    for column in (*levers, rule["arm"], rule["mean"]):
        cases = cases.with_columns(column.alias(free_name(column.name, cases.columns)))
    return cases


def _decisions(setup: Setup, entries: Sequence[Entry], own: OwnColumns) -> pl.DataFrame:
    problem, encoding = setup.problem, setup.encoding
    known = [entry.observation or encoding.known(entry.action, entry.context) for entry in entries]
    columns = [pl.Series(own.decision, [entry.id for entry in entries], pl.Int64)]
    for name, slot in encoding.slots.items():
        if name in encoding.arrays:
            values = [json.dumps(encoding.context_values(entry.context)[name]) for entry in entries]
        else:
            values = [encoding.decode(name, row[slot]) for row in known]
        if name in problem.variables or any(value is not None for value in values):
            mixed = len(set(map(type, problem.codes.get(name, ())))) > 1  # A column has one type.
            columns.append(
                pl.Series(name, [None if v is None else str(v) for v in values] if mixed else values)
            )
    columns.append(pl.Series(own.set, [";".join(entry.action) for entry in entries], pl.String))
    return pl.DataFrame(
        [*columns, pl.Series(own.propensity, [entry.propensity for entry in entries], pl.Float64)]
    )


def write(table: pl.DataFrame, path: str | PathLike[str]) -> None:
    """A file that exists is never overwritten, since it may hold results that were typed in."""
    check_format(path)
    try:
        with open(path, "xb") as file:
            if Path(path).suffix.lower() in (".parquet", ".pq"):
                return table.write_parquet(file)
            table = table.with_columns(
                pl.Series(name, [json.dumps(cell, default=str) for cell in table[name].to_list()], pl.String)
                for name, kind in table.schema.items()
                if kind.is_nested()
            )
            texts = [
                table[name].map_elements(as_text, pl.String)
                for name, kind in table.schema.items()
                if kind == pl.String
            ]
            separator = "\t" if Path(path).suffix.lower() == ".tsv" else ","
            safe = table.with_columns(texts).with_columns(pl.col(pl.String).replace("", None)).rename(as_text)
            # Excel takes a file for UTF-8 only if it has a byte order mark.
            return safe.write_csv(file, separator=separator, include_bom=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def check_format(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".txt", ".parquet", ".pq"):
        raise InputError(f"Cannot write {path}: name it .csv, .tsv or .parquet.")
