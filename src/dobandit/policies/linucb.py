"""LinUCB (Li, Chu, Langford and Schapire 2010)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.models.linear import Linear, estimate, linear
from dobandit.policies.baseline import Baseline
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import Belief, Lag, Rule
from dobandit.problems.levels import non_negative


@dataclass(frozen=True)
class LinUCB(Baseline):
    """The bound is the prediction plus `alpha` standard errors, with features scaled by what has been seen.

    Without `standardize` it is the textbook's: a unit ridge on the raw features, and unit noise.
    """

    alpha: float = 2.0
    standardize: bool = True
    name = "linucb"

    def __post_init__(self) -> None:
        super().__post_init__()
        non_negative(self.alpha, "alpha")

    def rule(self, setup: Setup) -> Rule:
        model = linear(setup.encoding.context_sizes, len(setup.arms), bool(self.standardize))
        return LinUCBRule(
            self.warmed(model, setup), setup.actions.arms, setup.costs, float(self.alpha), Lag()
        )


@compiled
class LinUCBRule(NamedTuple):
    model: Linear
    arms: Ints
    costs: Floats
    alpha: float
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return _highest_bounds(self, contexts)

    def belief(self) -> Belief:
        return Belief(self.model)


@tiered
def _highest_bounds(rule: LinUCBRule, contexts: Floats) -> Floats:
    means, errors = estimate(rule.model, rule.arms, contexts)
    return win_shares(np.expand_dims(means + rule.alpha * errors, 1), rule.costs)
