"""A study's traffic and reward, period by period."""

from datetime import timedelta
from typing import NamedTuple

import polars as pl

from dobandit.data.rows import NOT_OFFERED

_MOST_PERIODS = 40  # bars that a phone can show
_MOST_ARMS = 6  # that are told apart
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
"""Arms that are seldom played join those that are retired."""


class History(NamedTuple):
    period: str
    """In words, as it follows "every"."""
    width: timedelta | int
    traffic: pl.DataFrame
    """Start, arm and decisions. An arm is a position or `OTHERS`, and the busiest is first."""
    rewards: pl.DataFrame  # start and reward


def history(decisions: pl.DataFrame) -> History:
    """From the columns `id`, `at`, `arm` and `reward`, of which `at` and `reward` may hold nulls."""
    times = decisions["at"]
    if not times.has_nulls() and (span := times[-1] - times[0]) >= _SHORTEST:
        key = next((key for key, (_, own) in _PERIODS.items() if span < _MOST_PERIODS * own), "1y")
        period, start = _PERIODS[key][0], pl.col("at").dt.truncate(key)
        width: timedelta | int = _PERIODS[key][1]
    else:
        sizes = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
        width = next(size for size in sizes if size * _MOST_PERIODS >= decisions["id"][-1])
        period = "decision" if width == 1 else f"{width:,} decisions"
        start = (pl.col("id") - 1) // width * width + 1
    counts = decisions.filter(pl.col("arm") != OTHERS).group_by("arm").len()
    busiest = counts.sort("len", "arm", descending=[True, False])["arm"].head(_MOST_ARMS).to_list()
    table = decisions.with_columns(
        start=start, arm=pl.when(pl.col("arm").is_in(busiest)).then("arm").otherwise(OTHERS)
    )
    rank = pl.col("arm").replace_strict([*busiest, OTHERS], range(len(busiest) + 1))
    return History(
        period=period,
        width=width,
        traffic=table.group_by("start", "arm").len("decisions").sort(rank, "start"),
        rewards=table.drop_nulls("reward").group_by("start").agg(pl.mean("reward")).sort("start"),
    )
