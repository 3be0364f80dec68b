"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002): play the arm whose mean may well be highest."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import compiled
from dobandit.models.moments import MEAN, PLAYS
from dobandit.policies.policy import Setup, State
from dobandit.policies.tally import (
    Baseline,
    Tally,
    cell_of,
    draw_means,
    pooled_variance,
    record,
    start_tally,
    variance,
    wins_tie,
)
from dobandit.problems.levels import non_negative


@dataclass(frozen=True)
class UCB(Baseline):
    """The bound is `mean + range * sqrt(exploration * log(t) / plays)`.

    A numeric reward has no range, so twice its standard deviation stands in, as for a fair coin.
    """

    exploration: float = 2.0
    name = "ucb"

    def __post_init__(self) -> None:
        super().__post_init__()
        non_negative(self.exploration, "exploration")

    def start(self, setup: Setup) -> State:
        return UCBState(start_tally(setup, self.warm), float(self.exploration))


@compiled
class UCBState(NamedTuple):
    tally: Tally
    exploration: float

    def choose(self, rng: Generator, context: Floats) -> int:
        tally = self.tally
        cell = cell_of(tally.context_sizes, context)
        pooled = pooled_variance(tally, cell)
        allowance = self.exploration * math.log(max(tally.totals[cell, PLAYS], 1.0))
        best, highest, tied = 0, -math.inf, 0
        for arm in range(len(tally.costs)):
            plays, bound = tally.moments[cell, arm, PLAYS], math.inf
            if plays > 0:
                squared_range = 1.0 if tally.bounded else 4 * variance(tally, cell, arm, pooled)
                bound = tally.moments[cell, arm, MEAN] + math.sqrt(squared_range * allowance / plays)
                bound -= tally.costs[arm]
            if bound > highest:
                best, highest, tied = arm, bound, 1
            elif bound == highest:
                tied += 1
                best = arm if wins_tie(rng, tied) else best
        return best

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        record(self.tally, cell_of(self.tally.context_sizes, context), arm, observation[-1], 1.0)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return draw_means(self.tally, rng, context)
