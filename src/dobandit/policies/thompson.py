"""Thompson sampling (Thompson 1933): draw each arm's mean from its posterior, and play the best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import compiled
from dobandit.policies.linear import start_linear
from dobandit.policies.policy import Setup, State
from dobandit.policies.tally import (
    Baseline,
    Tally,
    best_of,
    cell_of,
    draw_into,
    draw_means,
    expected,
    keeps_apart,
    record,
    start_tally,
)


@dataclass(frozen=True)
class Thompson(Baseline):
    """Independent arms: Beta posteriors for a two-valued reward, Student ones for any other.

    Each context is learned apart or, if contexts are numeric or too many for that, by a linear model.
    """

    name = "thompson"

    def start(self, setup: Setup) -> State:
        if not keeps_apart(setup):
            return start_linear(setup, self.warm, -1.0, standardize=True)
        return ThompsonState(start_tally(setup, self.warm), setup.costs, np.zeros(len(setup.arms)))


@compiled
class ThompsonState(NamedTuple):
    tally: Tally
    costs: Floats
    means: Floats  # scratch

    def choose(self, rng: Generator, context: Floats) -> int:
        draw_into(self.tally, rng, context, self.means)
        return best_of(rng, self.means, self.costs)

    def draw(self, rng: Generator, context: Floats, out: Floats) -> None:
        draw_into(self.tally, rng, context, out)

    def expect(self, arm: int, context: Floats) -> float:
        tally = self.tally
        return tally.low + tally.span * expected(tally, cell_of(tally.context_sizes, context), arm)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        record(self.tally, cell_of(self.tally.context_sizes, context), arm, observation[-1], 1.0)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return draw_means(self.tally, rng, context)
