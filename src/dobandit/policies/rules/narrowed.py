"""Thompson sampling from draws that are moved towards their mean, or above it, for less regret."""

import math
from dataclasses import dataclass

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered
from dobandit.data.rows import Actions, Rows
from dobandit.data.setup import Setup
from dobandit.models.model import Model
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import GROWTH, Belief, Lag, draws_for

_SCALE = 0.75  # Whole draws explore more than pays. Much narrower ones drop an unlucky best arm.
_FEW_ARMS = 5


@dataclass
class Narrowed:
    model: Model
    actions: Actions
    costs: Floats
    draws: int
    scale: float
    """What each draw's deviation from the mean is multiplied by."""
    optimism: float
    """The standard deviations that are added to each arm."""
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)
        self.model.refresh(rng)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        drawn = self.model.draw(rng, self.actions, contexts, self.draws)
        _narrow(drawn, self.scale, self.optimism)
        return win_shares(drawn, self.costs)

    def belief(self) -> Belief:
        return Belief(self.model)


def narrowed(setup: Setup, model: Model, scale: float | None = None, optimism: float = 0.0) -> Narrowed:
    """The luckiest of n draws overshoots by about sqrt(2 log n). The default scale keeps that below five arms'."""
    if scale is None:
        scale = _SCALE * math.sqrt(math.log(_FEW_ARMS) / math.log(max(len(setup.arms), _FEW_ARMS)))
    return Narrowed(model, setup.actions, setup.costs, draws_for(setup), scale, optimism, Lag(GROWTH))


@tiered
def _narrow(drawn: Floats, scale: float, optimism: float) -> None:
    contexts, draws, arms = drawn.shape
    for context in range(contexts):
        for arm in range(arms):
            mean, squares = 0.0, 0.0
            for draw in range(draws):
                mean += drawn[context, draw, arm] / draws
            for draw in range(draws if optimism else 0):
                squares += (drawn[context, draw, arm] - mean) * (drawn[context, draw, arm] - mean)
            centre = mean + optimism * math.sqrt(squares / draws)
            for draw in range(draws):
                drawn[context, draw, arm] = centre + scale * (drawn[context, draw, arm] - mean)
