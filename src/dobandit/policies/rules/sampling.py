"""Thompson sampling (Thompson 1933): an arm's chance is the share of the model's draws in which it is best."""

from typing import NamedTuple

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled
from dobandit.data.rows import Actions, Rows
from dobandit.data.setup import Setup
from dobandit.models.model import Model
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import DRAWS, GROWTH, Belief, Lag


@compiled
class Sampling(NamedTuple):
    model: Model
    actions: Actions
    costs: Floats
    draws: int
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)
        self.model.refresh(rng)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return win_shares(self.model.draw(rng, self.actions, contexts, self.draws), self.costs)

    def belief(self) -> Belief:
        return Belief(self.model)


def sampling(setup: Setup, model: Model) -> Sampling:
    """Choosing by one draw is choosing by the share of many, so a simulation takes one, and need not lag."""
    if not setup.propensities:
        return Sampling(model, setup.actions, setup.costs, draws=1, lag=Lag())
    return Sampling(model, setup.actions, setup.costs, DRAWS, Lag(GROWTH, prior_rows=len(setup.arms)))
