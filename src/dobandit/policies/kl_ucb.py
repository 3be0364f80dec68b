"""kl-UCB on independent arms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Rows
from dobandit.data.setup import Setup
from dobandit.models.independent import Independent, cell_of, independent
from dobandit.policies.baseline import Baseline
from dobandit.policies.rules.divergence import entropy, share_highest
from dobandit.policies.rules.rule import Belief, Lag, Rule
from dobandit.policies.ucb import UCB


@dataclass(frozen=True)
class KLUCB(Baseline):
    """kl-UCB, whose upper bounds come from the Bernoulli divergence. Its name is `"kl-ucb"`.

    Each context is learned apart. A numeric reward takes the normal's divergence, which makes this a `UCB` with
    `exploration=0.5`.

    Parameters
    ----------
    warm
        As for `Thompson`.
    """

    name = "kl-ucb"
    is_deterministic = True

    def rule(self, setup: Setup) -> Rule:
        if setup.encoding.scores is None:
            return UCB(exploration=0.5, warm=self.warm).rule(setup)
        model = self.warmed(independent(setup), setup)
        played, entropies = np.nonzero(model.moments["count"]), np.zeros(model.moments.shape)
        entropies[played] = [entropy(mean) for mean in model.moments["mean"][played]]
        return KLUCBRule(model, entropies, setup.costs / model.span, Lag())


@compiled
class KLUCBRule(NamedTuple):
    model: Independent
    entropies: Floats  # [context, arm], of each mean
    costs: Floats  # in the model's units
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        _learn(self, rows)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return _highest_bounds(self, contexts)

    def belief(self) -> Belief:
        return Belief(self.model)


@tiered
def _learn(rule: KLUCBRule, rows: Rows) -> None:
    rule.model.learn(rows)
    for row in range(len(rows.weights)):
        cell, arm = cell_of(rule.model.context_sizes, rows.contexts[row]), rows.actions.arms[row]
        if arm != NOT_OFFERED:
            rule.entropies[cell, arm] = entropy(rule.model.moments[cell, arm]["mean"])


@tiered
def _highest_bounds(rule: KLUCBRule, contexts: Floats) -> Floats:
    model, chances = rule.model, np.zeros((len(contexts), len(rule.costs)))
    for row in range(len(contexts)):
        cell = cell_of(model.context_sizes, contexts[row])
        share_highest(
            model.moments[cell], rule.entropies[cell], rule.costs, model.totals[cell]["count"], chances[row]
        )
    return chances
