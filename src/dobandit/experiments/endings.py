"""How runs with the goal "best" end, one by one and in sum."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl


class Ending(NamedTuple):
    shortfall: float
    """Of the last round's recommendation."""
    rounds_to_verdict: int | None
    wrong: bool
    """Whether there was a verdict, and the first one was untrue at its time."""


def ending_table(endings: Sequence[Ending]) -> pl.DataFrame:
    schema = {"shortfall": pl.Float64, "rounds_to_verdict": pl.Int64, "wrong": pl.Boolean}
    table = pl.DataFrame(endings, schema, orient="row")
    return table.insert_column(1, table["rounds_to_verdict"].is_not_null().alias("settled"))


def ending_summary() -> dict[str, pl.Expr]:
    """Over the rows of such a table."""
    shortfall = pl.col("shortfall")
    return {
        "shortfall": shortfall.mean(),
        "shortfall_se": shortfall.std() / pl.len().sqrt(),
        "settled": pl.col("settled").mean(),
        "rounds_to_verdict": _rounds_until(50),
        "rounds_to_verdict_90": _rounds_until(90),
        "wrong": pl.col("wrong").mean(),
    }


def _rounds_until(percent: int) -> pl.Expr:
    """The round by which so many of all runs had settled. Leaving out the others would flatter a short simulation."""
    return pl.col("rounds_to_verdict").sort(nulls_last=True).get((pl.len() * percent - 1) // 100)
