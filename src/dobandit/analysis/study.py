"""A study's results as one more log."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dobandit.arrays import Floats
from dobandit.data.logs.counts import Counts
from dobandit.data.setup import Setup
from dobandit.problems.problem import Arm


def with_results(setup: Setup, actions: Sequence[Arm], observations: Floats) -> Setup:
    if not len(actions):
        return setup
    sets: dict[tuple[str, ...], int] = {}
    which = [sets.setdefault(tuple(action), len(sets)) for action in actions]
    columns = {
        str(slot): values for slot, values in enumerate(observations[:, :-1].T) if not np.isnan(values).all()
    }
    table = pl.DataFrame(columns, nan_to_null=True).with_columns(set=pl.Series(which, dtype=pl.UInt32))
    table = table.group_by(pl.all(), maintain_order=True).len("count")
    table = table.with_columns(propensity=pl.lit(None, pl.Float64))
    return replace(
        setup, logs=[*setup.logs, Counts("this study", table, tuple(sets), (), setup.problem.context)]
    )
