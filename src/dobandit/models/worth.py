"""What the rows of a weighted log are worth to a model that counts them."""

from dataclasses import replace

import numpy as np
import polars as pl

from dobandit.arrays import Floats
from dobandit.data.logs.counts import Counts, Lack
from dobandit.data.setup import Setup
from dobandit.errors import DataError
from dobandit.problems.problem import Arm, label

SHORT = 3.5
"""Standard errors by which an arm's weights must miss the number of cases, for that to be no accident."""

_ROUNDING = 0.01  # Propensities are often written with few digits.
_MOST_EXCESS = 0.25  # Results that came sooner for one arm may explain so much.


def counted(setup: Setup, log: Counts) -> Counts:
    """Uneven weights hold less information than their sum, so they are scaled to add up to Kish's effective size.

    Where arms are independent of everything else, each can have its own scale. Otherwise the least serves all.
    Searched arms have no rows of their own, so each set of variables counts as one arm.
    """
    table = log.table if "weight" in log.table else log.table.with_columns(weight=pl.lit(1.0))
    units, weight = pl.col("count"), pl.col("weight") / (pl.col("propensity") if log.chosen_on_more else 1)
    slots = {name: str(slot) for name, slot in setup.encoding.slots.items() if str(slot) in table}
    arm = [pl.col("set")] + [
        pl.when(pl.col("set").is_in(sets)).then(slot).alias(f"set {name}")
        for name, slot in slots.items()
        if (sets := [index for index, names in enumerate(log.sets) if name in names]) and not setup.searched
    ]
    total, squares = (units * weight).sum(), (units * weight**2).sum()
    levers = {slots[name] for names in setup.by_set for name in names if name in slots and not setup.searched}
    # A group that was seldom sampled has few rows for its weight.
    labelled = (name for name in setup.problem.context if name in setup.problem.codes and name in slots)
    groups = {slots[name] for name in labelled} if "weight" in log.table else set()
    table = table.with_columns(
        scale=pl.min_horizontal(
            (total / squares).over([*arm, *own]) for own in ([], *([slot] for slot in levers | groups))
        )
    )
    scale, lacks = pl.col("scale").min() if log.chosen_on else pl.col("scale").min().over(arm), log.lacks
    if log.chosen_on_more and not setup.searched:
        cases = table.select((units * pl.col("weight")).sum()).item()
        reach, error = total.over(arm) / cases, (squares - total**2 / cases).clip(0).sqrt().over(arm) / cases
        table = table.with_columns(
            short=pl.when((1 - reach).abs() > SHORT * error + _ROUNDING).then(1 - reach).otherwise(0)
        )
        shorts = _shorts(setup, log, table.select(*arm, "short").unique())
        if not log.chosen_on and shorts.any():
            # The cases that an arm never reached may differ as much as rewards do, however many its rows are.
            scale = 1 / (1 / scale + pl.col("short").clip(0) ** 2 * total.over(arm))
            sentence = "Overlap is lacking: it had no chance in some of the cases. There the mean rests on the model."
            lacks += (Lack(shorts, sentence, of_chances=True),)
    table = table.with_columns(units=units, count=units * weight * scale).drop("scale", "short", strict=False)
    return replace(log, table=table, lacks=lacks)


def _shorts(setup: Setup, log: Counts, played: pl.DataFrame) -> Floats:
    """For each arm on offer, the share of the cases by which its weights fall short."""
    found = np.zeros(len(setup.arms))
    for row in played.sort("short").iter_rows(named=True):
        arm: Arm = {
            name: setup.problem.codes[name].levels[row[f"set {name}"]]
            for name in log.sets[row["set"]]
            if name in setup.problem.codes
        }
        if row["short"] < -_MOST_EXCESS:
            raise DataError(
                f"{log.name}: by their propensities, the rows of {label(arm)} stand for {1 - row['short']:.1f} "
                "times as many cases as there are. Each must be the chance of the row's own arm, and no arm's "
                "rows may be left out."
            )
        if (place := setup.position(arm)) >= 0:
            found[place] = max(row["short"], 0)
    return found
