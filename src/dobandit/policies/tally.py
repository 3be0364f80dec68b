"""Rewards tallied for each arm and context apart, as the classic policies keep them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import driver
from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.errors import ProblemError
from dobandit.models.moments import MEAN, PLAYS, SQUARES, accumulate
from dobandit.policies.policy import Policy, Setup
from dobandit.policies.warm import Warmth, check_warmth, logged_plays

MAX_CELLS = 5_000_000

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
    low = min(setup.encoding.scores or [0.0])
    return low, max(setup.encoding.scores or [1.0]) - low or 1e-9


def keeps_apart(setup: Setup) -> bool:
    """Whether every context can have its own tally."""
    sizes = setup.encoding.context_sizes
    return all(sizes) and math.prod(size + 1 for size in sizes) * len(setup.arms) <= MAX_CELLS


def start_tally(setup: Setup, warm: Warmth) -> Tally:
    if not keeps_apart(setup):
        raise ProblemError(
            f"This policy keeps each context apart, so the context needs levels, and at most {MAX_CELLS:,} "
            'contexts times arms. Use policy="auto", "thompson" or "linucb".'
        )
    sizes = [size + 1 for size in setup.encoding.context_sizes]  # One more for "unrecorded".
    cells, arms = math.prod(sizes), len(setup.arms)
    scores = set(setup.encoding.scores or ())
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
    spread = math.sqrt(variance(tally, cell, arm, pooled) / (own[PLAYS] + 1))
    return float(expected(tally, cell, arm) + spread * rng.standard_t(own[PLAYS] + _POOLED_PLAYS))


@inlined
def expected(tally: Tally, cell: int, arm: int) -> float:
    """An arm's posterior mean."""
    own = tally.moments[cell, arm]
    if tally.binary:
        return (own[PLAYS] * own[MEAN] + 1) / (own[PLAYS] + 2)
    return own[MEAN] + (tally.totals[cell, MEAN] - own[MEAN]) / (own[PLAYS] + 1)


@kernel
def draw_into(tally: Tally, rng: Generator, context: Floats, out: Floats) -> None:
    cell = cell_of(tally.context_sizes, context)
    pooled = 0.0 if tally.binary else pooled_variance(tally, cell)
    for arm in range(len(out)):
        mean = (
            draw_binary(tally, rng, cell, arm)
            if tally.binary
            else draw_numeric(tally, rng, cell, arm, pooled)
        )
        out[arm] = tally.low + tally.span * (min(max(mean, 0.0), 1.0) if tally.bounded else mean)


@compiled
def draw_means(tally: Tally, rng: Generator, context: Floats) -> Floats:
    means = np.empty(len(tally.costs))
    draw_into(tally, rng, context, means)
    return means


@inlined
def best_of(rng: Generator, means: Floats, costs: Floats) -> int:
    best, highest, tied = 0, -math.inf, 0
    for arm in range(len(means)):
        if means[arm] - costs[arm] > highest:
            best, highest, tied = arm, means[arm] - costs[arm], 1
        elif means[arm] - costs[arm] == highest:
            tied += 1
            best = arm if wins_tie(rng, tied) else best
    return best


@inlined
def wins_tie(rng: Generator, tied: int) -> bool:
    """Whether the latest of `tied` equal arms takes the lead, so that each is as likely to end up with it."""
    return rng.random() * tied < 1
