"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002): play the arm whose mean may well be highest."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.models.independent import Independent, cell_of, independent, variance
from dobandit.policies.baseline import Baseline
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import Belief, Lag, Rule
from dobandit.problems.numbers import non_negative


@dataclass(frozen=True)
class UCB(Baseline):
    """UCB1, which plays the arm with the highest upper bound on its mean. Its name is `"ucb"`.

    The bound is `mean + range * sqrt(exploration * log(t) / plays)` after `t` plays in all, and each context is
    learned apart. A numeric reward has no range, so twice its standard deviation stands in, as for a fair coin.

    Parameters
    ----------
    exploration
        A larger value widens the bounds, and so explores more.
    warm
        As for `Thompson`.
    """

    exploration: float = 2.0
    name = "ucb"
    is_deterministic = True

    def __post_init__(self) -> None:
        super().__post_init__()
        non_negative(self.exploration, "exploration")

    def rule(self, setup: Setup) -> Rule:
        model = self.warmed(independent(setup), setup)
        return UCBRule(model, setup.costs / model.span, float(self.exploration), Lag())


@compiled
class UCBRule(NamedTuple):
    model: Independent
    costs: Floats  # in the model's units
    exploration: float
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return _highest_bounds(self, contexts)

    def belief(self) -> Belief:
        return Belief(self.model)


@tiered
def _highest_bounds(rule: UCBRule, contexts: Floats) -> Floats:
    model, bounds = rule.model, np.empty((len(contexts), 1, len(rule.costs)))
    for row in range(len(contexts)):
        cell = cell_of(model.context_sizes, contexts[row])
        allowance = rule.exploration * math.log(max(model.totals[cell]["count"], 1.0))
        for arm in range(len(rule.costs)):
            own, bound = model.moments[cell, arm], math.inf
            if own["count"] > 0:
                squared_range = 1.0 if model.bounded else 4 * variance(model, cell, arm)
                bound = own["mean"] + math.sqrt(squared_range * allowance / own["count"])
            bounds[row, 0, arm] = bound
    return win_shares(bounds, rule.costs)
