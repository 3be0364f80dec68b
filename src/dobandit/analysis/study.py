"""A study's results as one more log."""

from dataclasses import replace

import numpy as np
import polars as pl

from dobandit.data.logs.counts import Counts
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.models.hashing import distinct, hashed_floats

THIS_STUDY = "this study"


def with_results(setup: Setup, rows: Rows) -> Setup:
    if not len(rows.order):
        return setup
    is_set = ~np.isnan(rows.actions.values)
    firsts, which = distinct(hashed_floats(is_set.astype(np.float64)))
    sets = tuple(tuple(np.array(setup.problem.manipulable, dtype=object)[is_set[first]]) for first in firsts)
    columns = {
        str(slot): values
        for slot, values in enumerate(rows.observations[:, :-1].T)
        if not np.isnan(values).all()
    }
    table = pl.DataFrame(columns, nan_to_null=True).with_columns(
        set=pl.Series(which, dtype=pl.UInt32), count=rows.weights
    )
    table = table.group_by(pl.exclude("count"), maintain_order=True).agg(pl.sum("count"))
    table = table.with_columns(propensity=pl.lit(None, pl.Float64))
    return replace(setup, logs=[*setup.logs, Counts(THIS_STUDY, table, sets, (), setup.problem.context)])
