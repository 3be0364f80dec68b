"""A summary's rows as a page shows them: best first, in words, and each with a bar for its interval."""

from collections.abc import Iterable, Mapping, Sequence
from math import copysign, isfinite
from typing import Any, NamedTuple

import polars as pl

from dobandit.analysis.table import as_rows
from dobandit.analysis.wording import Quantity, choice
from dobandit.problems.problem import Arm, Problem, label

# Standard errors by which a gap is plain. A page holds many gaps, so two would be too few to remark on one.
_PLAINLY = 3


class Line(NamedTuple):
    name: str
    detail: str
    tags: list[str]
    plays: int | None
    cost: float
    level: tuple[str, str]
    gap: tuple[str, str] | None
    least_gap: float
    """The gap, moved `_PLAINLY` standard errors towards 0."""
    chance: str | None
    bar: tuple[float, float, float] | None
    """The interval's start, the mean and the interval's end, in percent of what all the lines span."""


class Choices(NamedTuple):
    heading: str
    """Of the first column."""
    quantity: Quantity
    against: str | None
    """What the gaps are from."""
    lines: list[Line]


def ranked(table: pl.DataFrame, problem: Problem, first: Arm | None = None) -> pl.DataFrame:
    """By the mean after costs."""
    cost = pl.col("cost") if problem.costs else 0
    merit = pl.col("mean") * (-1 if problem.minimize else 1) - cost
    keys = [merit] if first is None else [pl.col("arm") == label(first), merit]
    return table.sort(keys, descending=True, maintain_order=True)


def leading(table: pl.DataFrame, most: int, baseline: Arm | None) -> pl.DataFrame:
    """The first rows, and the baseline's wherever it stands."""
    is_baseline = pl.col("arm") == ("" if baseline is None else label(baseline))
    return table.filter((pl.int_range(pl.len()) < most) | is_baseline)


def choices(
    table: pl.DataFrame,
    quantity: Quantity,
    marked: Mapping[str, Arm | None],
    against: str = "the baseline",
    heading: str = "Choice",
    names: Iterable[tuple[str, str]] | None = None,
) -> Choices:
    """`marked` has the arm that gets each tag. `names` are each line's name and detail, if not its arm."""
    rows = as_rows(table)
    names = ((choice(row["action"]), "") for row in rows) if names is None else names
    ends = [row[key] for row in rows for key in ("low", "mean", "high") if isfinite(row[key])]
    lines = [
        Line(
            name=name,
            detail=detail,
            tags=[tag for tag, arm in marked.items() if arm == row["action"]],
            plays=row.get("plays_since_change"),
            cost=row.get("cost", 0),
            level=quantity.level([row["mean"], row["low"], row["high"]]),
            gap=_gap(quantity, row),
            least_gap=_least_gap(row),
            chance=percent(row["chance_best"]) if "chance_best" in row else None,
            bar=_bar(row, ends),
        )
        for row, (name, detail) in zip(rows, names, strict=True)
    ]
    return Choices(heading, quantity, against if "difference" in table.columns else None, lines)


def percent(chance: float) -> str:
    """Draws never show that something is certain."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def _gap(quantity: Quantity, row: Mapping[str, Any]) -> tuple[str, str] | None:
    values = [row.get(key, 0) for key in ("difference", "difference_low", "difference_high")]
    return quantity.gap(values, "+") if any(values) else None


def _least_gap(row: Mapping[str, Any]) -> float:
    if not (gap := row.get("difference")):
        return 0.0
    error = abs(gap - row["difference_low" if gap > 0 else "difference_high"]) / 1.96
    return copysign(max(abs(gap) - _PLAINLY * error, 0), gap)


def _bar(row: Mapping[str, Any], ends: Sequence[float]) -> tuple[float, float, float] | None:
    if not isfinite(row["high"] - row["low"]) or not (span := max(ends) - min(ends)):
        return None
    low, mean, high = (round(100 * (row[key] - min(ends)) / span, 1) for key in ("low", "mean", "high"))
    return low, mean, high
