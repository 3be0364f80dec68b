"""kl-UCB (Cappé, Garivier, Maillard, Munos and Stoltz 2013), with the allowance log t + 3 log log t."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import compiled, kernel
from dobandit.models.moments import MEAN, PLAYS
from dobandit.policies.policy import Setup, State
from dobandit.policies.tally import (
    Baseline,
    Tally,
    cell_of,
    draw_means,
    record,
    start_tally,
    wins_tie,
)
from dobandit.policies.ucb import UCBState

_ALMOST_ONE = 1 - 1e-12


@dataclass(frozen=True)
class KLUCB(Baseline):
    """Bernoulli divergence for a reward with levels. For a numeric one, the normal's makes it a UCB."""

    name = "kl-ucb"

    def start(self, setup: Setup) -> State:
        tally = start_tally(setup, self.warm)
        if not tally.bounded:
            return UCBState(tally, 0.5)
        played = np.nonzero(tally.moments[..., PLAYS])
        entropies = np.zeros(tally.moments.shape[:2])
        entropies[played] = [entropy(mean) for mean in tally.moments[..., MEAN][played]]
        return KLUCBState(tally, entropies)


@compiled
class KLUCBState(NamedTuple):
    tally: Tally
    entropies: Floats  # [context, arm], of each mean

    def choose(self, rng: Generator, context: Floats) -> int:
        tally = self.tally
        cell = cell_of(tally.context_sizes, context)
        return highest_bound(
            rng, tally.moments[cell], self.entropies[cell], tally.costs, tally.totals[cell, PLAYS]
        )

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        cell = cell_of(self.tally.context_sizes, context)
        record(self.tally, cell, arm, observation[-1], 1.0)
        self.entropies[cell, arm] = entropy(self.tally.moments[cell, arm, MEAN])

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return draw_means(self.tally, rng, context)


@kernel
def entropy(mean: float) -> float:
    return -mean * math.log(mean) - (1 - mean) * math.log(1 - mean) if 0 < mean < 1 else 0.0


@kernel
def upper_bound(mean: float, mean_entropy: float, radius: float) -> float:
    """The largest q with KL(mean, q) <= radius, by Newton's method from above, where it cannot overshoot."""
    if mean >= _ALMOST_ONE:
        return 1.0
    # KL(p, q) >= (q - p)^2 / (2 v), where v is the largest x (1 - x) between p and q.
    bound = mean + math.sqrt(2 * radius * (mean * (1 - mean) if mean > 0.5 else 0.25))
    if bound >= _ALMOST_ONE:
        bound = min(1 - math.exp(-(radius + mean_entropy) / (1 - mean)), _ALMOST_ONE)
    for _ in range(50):
        excess = -mean_entropy - mean * math.log(bound) - (1 - mean) * math.log(1 - bound) - radius
        if excess <= 0:
            break
        step = excess * bound * (1 - bound) / (bound - mean)
        bound -= step
        if step < 1e-4 * min(bound - mean, 1 - bound):  # The next would be under 1e-8 of that distance.
            break
    return bound


@kernel
def highest_bound(rng: Generator, moments: Floats, entropies: Floats, costs: Floats, rounds: float) -> int:
    """The arm whose upper bound, less its cost, is highest.

    Only the leader's bound is solved for. Whether another arm's is higher takes one divergence, whose
    logarithms all arms of equal cost share.
    """
    best, untried = 0, 0
    for arm in range(len(costs)):
        if moments[arm, PLAYS] == 0:
            untried += 1
            best = arm if wins_tie(rng, untried) else best
        elif untried == 0 and moments[arm, PLAYS] > moments[best, PLAYS]:
            best = arm
    if untried:
        return best
    log_rounds = math.log(max(rounds, 3.0))
    allowance = log_rounds + 3 * math.log(log_rounds)
    first, tied = best, 1
    highest = (
        upper_bound(moments[best, MEAN], entropies[best], allowance / moments[best, PLAYS]) - costs[best]
    )
    logged, log_win, log_loss = -1.0, 0.0, 0.0
    for arm in range(len(costs)):
        if arm == first:
            continue
        plays, mean, needed = moments[arm, PLAYS], moments[arm, MEAN], highest + costs[arm]
        if mean < needed:
            if needed >= 1:
                continue
            if needed != logged:
                logged, log_win, log_loss = needed, math.log(needed), math.log(1 - needed)
            if plays * (-entropies[arm] - mean * log_win - (1 - mean) * log_loss) > allowance * (1 + 1e-6):
                continue
        bound = upper_bound(mean, entropies[arm], allowance / plays) - costs[arm]
        if bound > highest + 1e-12:
            best, highest, tied = arm, bound, 1
        elif bound >= highest - 1e-12:
            tied += 1
            best = arm if wins_tie(rng, tied) else best
    return best
