"""Rewards tallied for each arm and context apart, as the classic policies keep them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.compiler.drivers import driver
from dobandit.compiler.kernels import compiled, inlined
from dobandit.errors import ProblemError, TooLarge, quote
from dobandit.identification.factors import Floats, Ints
from dobandit.policies.policy import Policy, Setup
from dobandit.policies.warm import Warmth, check_warmth, logged_plays

MAX_CELLS = 20_000_000

PLAYS, MEAN, SQUARES = 0, 1, 2
_POOLED_PLAYS = 4.0  # The pooled variance counts as this many plays in each arm's own.


@dataclass(frozen=True, kw_only=True)
class Baseline(Policy):
    """A policy without a causal model. `warm` says which rows of the logs it counts as plays."""

    warm: Warmth = "matching"

    def __post_init__(self) -> None:
        check_warmth(self.warm)


@compiled
class Tally(NamedTuple):
    """Scores are kept as `(score - low) / span`, which lies in [0, 1] if the reward has levels."""

    moments: Floats  # [context, arm, PLAYS | MEAN | SQUARES]; squares are of deviations from the mean
    totals: Floats  # [context, PLAYS | MEAN | SQUARES]
    costs: Floats  # in the same units
    context_sizes: Ints
    low: float
    span: float
    bounded: bool
    binary: bool


def reward_scale(setup: Setup) -> tuple[float, float]:
    """The lowest score and the span of the scores, or 0 and 1 for a numeric reward."""
    low = min(setup.rows.scores or [0.0])
    return low, max(setup.rows.scores or [1.0]) - low or 1.0


def start_tally(setup: Setup, warm: Warmth) -> Tally:
    problem = setup.problem
    for name in problem.context:
        if name not in problem.codes:
            raise ProblemError(f"This policy keeps each context apart, so {quote(name)} needs levels.")
    sizes = [len(problem.codes[name]) + 1 for name in problem.context]  # One more for "unrecorded".
    cells, arms = math.prod(sizes), len(setup.arms)
    if cells * arms > MAX_CELLS:
        raise TooLarge(
            f"{cells:,} contexts of {arms:,} arms pass the limit of {MAX_CELLS:,}. Merge some levels."
        )
    scores = set(setup.rows.scores or ())
    low, span = reward_scale(setup)
    tally = Tally(
        np.zeros((cells, arms, 3)),
        np.zeros((cells, 3)),
        setup.costs / span,
        np.array(sizes, dtype=np.int64),
        low,
        span,
        bounded=bool(scores),
        binary=0 < len(scores) <= 2,
    )
    for plays in logged_plays(setup, warm):
        driver(_record_all, tally)(tally, *map(np.ascontiguousarray, plays))
    return tally


def _record_all(tally: Tally, arms: Ints, contexts: Floats, scores: Floats, counts: Floats) -> None:
    for row in range(len(arms)):
        record(tally, cell_of(tally.context_sizes, contexts[row]), arms[row], scores[row], counts[row])


@inlined
def cell_of(sizes: Ints, context: Floats) -> int:
    cell = 0
    for index in range(len(sizes)):
        cell = cell * sizes[index] + (sizes[index] - 1 if math.isnan(context[index]) else int(context[index]))
    return cell


@inlined
def accumulate(moments: Floats, value: float, count: float) -> None:
    """Welford's update, which stays exact when the mean dwarfs the spread."""
    moments[PLAYS] += count
    surprise = value - moments[MEAN]
    moments[MEAN] += count * surprise / moments[PLAYS]
    moments[SQUARES] += count * surprise * (value - moments[MEAN])


@inlined
def record(tally: Tally, cell: int, arm: int, score: float, count: float) -> None:
    value = (score - tally.low) / tally.span
    accumulate(tally.moments[cell, arm], value, count)
    accumulate(tally.totals[cell], value, count)


@inlined
def pooled_variance(tally: Tally, cell: int) -> float:
    """The variance over all arms. Until two rewards differ, it is wide enough for any arm to win."""
    total = tally.totals[cell]
    if total[SQUARES] > 0:
        return float(total[SQUARES] / (total[PLAYS] - 1))
    widest = 1.0
    for cost in tally.costs:
        widest = max(widest, cost * cost)
    return widest


@inlined
def variance(tally: Tally, cell: int, arm: int, pooled: float) -> float:
    """An arm's variance, drawn towards the pooled one so that a few equal rewards do not end its trial."""
    own = tally.moments[cell, arm]
    return float((own[SQUARES] + _POOLED_PLAYS * pooled) / (max(own[PLAYS] - 1, 0.0) + _POOLED_PLAYS))


@inlined
def draw_binary(tally: Tally, rng: Generator, cell: int, arm: int) -> float:
    """A draw of an arm's chance of success, under a uniform prior."""
    plays = tally.moments[cell, arm, PLAYS]
    wins = plays * tally.moments[cell, arm, MEAN]
    won = rng.standard_gamma(1 + wins)
    return float(won / (won + rng.standard_gamma(1 + max(plays - wins, 0.0))))


@inlined
def draw_numeric(tally: Tally, rng: Generator, cell: int, arm: int, pooled: float) -> float:
    """A Student draw of an arm's mean, under a prior worth one play at the pooled mean."""
    own = tally.moments[cell, arm]
    centre = own[MEAN] + (tally.totals[cell, MEAN] - own[MEAN]) / (own[PLAYS] + 1)
    spread = math.sqrt(variance(tally, cell, arm, pooled) / (own[PLAYS] + 1))
    return float(centre + spread * rng.standard_t(own[PLAYS] + _POOLED_PLAYS))


@compiled
def draw_means(tally: Tally, rng: Generator, context: Floats) -> Floats:
    cell = cell_of(tally.context_sizes, context)
    pooled = pooled_variance(tally, cell)
    means = np.empty(len(tally.costs))
    for arm in range(len(means)):
        mean = (
            draw_binary(tally, rng, cell, arm)
            if tally.binary
            else draw_numeric(tally, rng, cell, arm, pooled)
        )
        means[arm] = tally.low + tally.span * (min(max(mean, 0.0), 1.0) if tally.bounded else mean)
    return means


@inlined
def wins_tie(rng: Generator, tied: int) -> bool:
    """Whether the latest of `tied` equal arms takes the lead, so that each is as likely to end up with it."""
    return rng.random() * tied < 1
