"""The columns that a summary and an estimate share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from dobandit.arrays import Floats
from dobandit.problems.problem import Arm, Problem, label


def interval(
    name: str, centres: Floats, lower: Floats, upper: Floats, bounded: bool, reference: int | None = None
) -> dict[str, Any]:
    """A value with its 95% interval, from [draw, arm] of a lower and an upper bound. NaN draws bound nothing."""
    low = np.nan_to_num(np.quantile(lower, 0.025, axis=0), nan=-np.inf)
    high = np.nan_to_num(np.quantile(upper, 0.975, axis=0), nan=np.inf)
    if not bounded:
        low[:], high[:] = -np.inf, np.inf
    if reference is not None:
        centres[reference] = low[reference] = high[reference] = 0.0
    prefix = "" if name == "mean" else f"{name}_"
    return {name: centres, f"{prefix}low": np.fmin(low, centres), f"{prefix}high": np.fmax(high, centres)}


def reward_limits(problem: Problem) -> tuple[float, float]:
    """The lowest and highest that a mean reward can be."""
    values = problem.reward_values
    return (min(values.values()), max(values.values())) if values else (-np.inf, np.inf)


def labelled(
    problem: Problem, arms: Sequence[Arm], by: str | None, parts: Sequence[tuple[Any, pl.DataFrame]]
) -> pl.DataFrame:
    """Each group's rows, with the group and the arm in front, and the arm's values last."""
    levers = [
        pl.Series(name, [arm.get(name) for arm in arms], pl.Float64)
        if name not in problem.codes
        else pl.Series(name, [*problem.codes[name].levels, None], strict=False).gather(
            [problem.codes[name][arm[name]] if name in arm else -1 for arm in arms]
        )
        for name in problem.manipulable
    ]
    actions = pl.DataFrame(levers).to_struct("action") if levers else pl.Series("action", [{}] * len(arms))
    names = pl.Series("arm", list(map(label, arms)))
    table = pl.concat([part.select(names, pl.all(), actions) for _, part in parts])
    if by is None:
        return table
    taken = (*table.columns, "contradicted", "drift")
    values = pl.Series(f"{by} (context)" if by in taken else by, [value for value, _ in parts], strict=False)
    return table.insert_column(0, values.gather(np.arange(len(parts)).repeat(len(arms))))


def arm_of(action: Mapping[str, Any]) -> Arm:
    """From a value of the column `action`. An arm holds only what it sets."""
    return {name: level for name, level in action.items() if level is not None}


def as_rows(table: pl.DataFrame) -> list[dict[str, Any]]:
    """For JSON, where an action is as a decision's."""
    return [row | {"action": arm_of(row["action"])} for row in table.iter_rows(named=True)]
