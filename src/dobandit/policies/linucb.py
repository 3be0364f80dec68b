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
from dobandit.problems.numbers import non_negative

_GROWTH = 0.02  # From Python a call costs more than an update, so a live study learns a few rows at a time.


@dataclass(frozen=True)
class LinUCB(Baseline):
    """LinUCB, which fits a ridge regression on the context for each arm. Its name is `"linucb"`.

    Parameters
    ----------
    alpha
        It plays the arm whose prediction plus so many standard errors is highest.
    standardize
        Whether features are scaled by what has been seen. Otherwise the method is the textbook's: a unit ridge on
        the raw features, and unit noise.
    warm
        As for `Thompson`.
    """

    alpha: float = 2.0
    standardize: bool = True
    name = "linucb"
    is_deterministic = True

    def __post_init__(self) -> None:
        super().__post_init__()
        non_negative(self.alpha, "alpha")

    def rule(self, setup: Setup) -> Rule:
        model = linear(setup.encoding.context_sizes, len(setup.arms), bool(self.standardize))
        return LinUCBRule(
            self.warmed(model, setup),
            setup.actions.arms,
            setup.costs,
            float(self.alpha),
            Lag(_GROWTH if setup.propensities else 0.0),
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
        return _highest_bounds(self.model, self.arms, self.costs, self.alpha, contexts)

    def belief(self) -> Belief:
        return Belief(self.model)


@tiered
def _highest_bounds(model: Linear, arms: Ints, costs: Floats, alpha: float, contexts: Floats) -> Floats:
    means, errors = estimate(model, arms, contexts)
    return win_shares(np.expand_dims(means + alpha * errors, 1), costs)
