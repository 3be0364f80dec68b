"""Thompson sampling (Thompson 1933): draw each arm's mean from its posterior, and play the best."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from dobandit.compiler.kernels import compiled
from dobandit.identification.factors import Floats
from dobandit.policies.policy import Setup, State
from dobandit.policies.tally import (
    Baseline,
    Tally,
    cell_of,
    draw_binary,
    draw_means,
    draw_numeric,
    pooled_variance,
    record,
    start_tally,
)


@dataclass(frozen=True)
class Thompson(Baseline):
    """Independent arms: Beta posteriors for a two-valued reward, Student ones for any other."""

    name = "thompson"

    def start(self, setup: Setup) -> State:
        return ThompsonState(start_tally(setup, self.warm))


@compiled
class ThompsonState(NamedTuple):
    tally: Tally

    def choose(self, rng: Generator, context: Floats) -> int:
        tally = self.tally
        cell = cell_of(tally.context_sizes, context)
        pooled = 0.0 if tally.binary else pooled_variance(tally, cell)
        best, highest = 0, -math.inf
        for arm in range(len(tally.costs)):
            mean = (
                draw_binary(tally, rng, cell, arm)
                if tally.binary
                else draw_numeric(tally, rng, cell, arm, pooled)
            )
            if mean - tally.costs[arm] > highest:
                best, highest = arm, mean - tally.costs[arm]
        return best

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        record(self.tally, cell_of(self.tally.context_sizes, context), arm, observation[-1], 1.0)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return draw_means(self.tally, rng, context)
