"""Logs as they would be had arms been drawn blindly and nothing gone missing, so that any model can learn them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dobandit.data.setup import Setup

if TYPE_CHECKING:
    from dobandit.data.logs.counts import Counts


def weighted(setup: Setup) -> Setup:
    logs = [replace(log, chosen_on=()) if log.chosen_on_more else log for log in setup.logs]
    for number, log in enumerate(logs):
        if not setup.problem.has_proxy and any(log.table[str(slot)].has_nulls() for slot in log.slots):
            from dobandit.models.crossfit.gaps import without_gaps  # SciPy is slow to load.

            log = without_gaps(replace(setup, logs=logs), log)
        logs[number] = _counted(setup, log) if log.chosen_on_more or "weight" in log.table else log
    return replace(setup, logs=logs) if logs else setup


def _counted(setup: Setup, log: "Counts") -> "Counts":
    """Uneven weights hold less information than their sum, so they are scaled to add up to Kish's effective size.

    Where arms are independent of everything else, each can have its own scale. Otherwise the least serves all.
    """
    import polars as pl

    table = log.table if "weight" in log.table else log.table.with_columns(weight=pl.lit(1.0))
    units, weight = pl.col("count"), pl.col("weight") / (pl.col("propensity") if log.chosen_on_more else 1)
    slots = {name: str(slot) for name, slot in setup.encoding.slots.items() if str(slot) in table}
    arm = [pl.col("set")] + [
        pl.when(pl.col("set").is_in(sets)).then(slot).alias(f"set {slot}")
        for name, slot in slots.items()
        if (sets := [index for index, names in enumerate(log.sets) if name in names])
    ]
    levers = [[pl.col(slots[name])] for name in {name for own in setup.by_set for name in own} & slots.keys()]
    scales = (
        ((units * weight).sum() / (units * weight**2).sum()).over([*arm, *own]) for own in ([], *levers)
    )
    least = table.with_columns(scale=pl.min_horizontal(scales))
    scale = pl.col("scale").min() if log.chosen_on else pl.col("scale").min().over(arm)
    return replace(log, table=least.with_columns(units=units, count=units * weight * scale).drop("scale"))
