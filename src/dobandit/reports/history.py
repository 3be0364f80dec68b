"""A study's traffic and reward, period by period."""

from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple

import polars as pl

from dobandit.data.rows import NOT_OFFERED

_MOST_PERIODS = 40  # bars that a phone can show
_MOST_ARMS = 6  # that are told apart
_MOST_DOTS = 500  # decisions in a plot of settings, to keep the page small
_PERIODS = {
    "1m": ("minute", timedelta(minutes=1)),
    "10m": ("ten minutes", timedelta(minutes=10)),
    "1h": ("hour", timedelta(hours=1)),
    "1d": ("day", timedelta(days=1)),
    "1w": ("week", timedelta(weeks=1)),
    "1mo": ("month", timedelta(days=30)),
    "1y": ("year", timedelta(days=365)),
}
_SHORTEST = timedelta(minutes=10)  # A study that took less, as a rehearsal does, is told by its decisions.
OTHERS = NOT_OFFERED
"""Stands for all the arms that are seldom played."""


class History(NamedTuple):
    period: str
    """In words, as it follows "every"."""
    width: timedelta | int
    traffic: pl.DataFrame
    """Each period's `middle`, `arm` and `decisions`. An arm is a position or `OTHERS`; the busiest is first."""
    rewards: pl.DataFrame  # middle and reward
    sample: pl.DataFrame
    """The `id` of evenly spaced decisions, and each one's `spot` on the axis: its time or its id."""
    change: datetime | int | None
    """The spot of the first decision after a change."""


def history(decisions: pl.DataFrame, change: int) -> History:
    """From the columns `id`, `at`, `arm` and `reward`, of which `at` and `reward` may hold nulls.

    `change` is the first decision after a change, or 0.
    """
    times = decisions["at"]
    width: timedelta | int
    if not times.has_nulls() and (span := times[-1] - times[0]) >= _SHORTEST:
        key = next((key for key, (_, own) in _PERIODS.items() if span < _MOST_PERIODS * own), "1y")
        period, width = _PERIODS[key]
        spot, middle = pl.col("at"), pl.col("at").dt.truncate(key) + width / 2
    else:
        sizes = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
        width = next(size for size in sizes if size * _MOST_PERIODS >= decisions["id"][-1])
        period = "decision" if width == 1 else f"{width:,} decisions"
        spot, middle = pl.col("id"), (pl.col("id") - 1) // width * width + (width + 1) / 2
    counts = decisions.filter(pl.col("arm") != OTHERS).group_by("arm").len()
    busiest = counts.sort("len", "arm", descending=[True, False])["arm"].head(_MOST_ARMS).to_list()
    table = decisions.with_columns(
        spot=spot, middle=middle, arm=pl.when(pl.col("arm").is_in(busiest)).then("arm").otherwise(OTHERS)
    )
    rank = pl.col("arm").replace_strict([*busiest, OTHERS], range(len(busiest) + 1))
    return History(
        period=period,
        width=width,
        traffic=table.group_by("middle", "arm").len("decisions").sort(rank, "middle"),
        rewards=table.drop_nulls("reward").group_by("middle").agg(pl.mean("reward")).sort("middle"),
        sample=table["id", "spot"].gather_every(ceil(table.height / _MOST_DOTS)),
        change=next(iter(table.filter(pl.col("id") >= change)["spot"]), None) if change else None,
    )
