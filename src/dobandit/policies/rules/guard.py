"""A guard around a rule whose model may be wrong, with a fallback that assumes less.

The model decides while it forecasts rewards about as well as the fallback. A wrong model can do that for ever on
a bad arm, so a share of the decisions, which shrinks with time, goes to the arms that their own results favour.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered
from dobandit.data.rows import Actions, Rows
from dobandit.models.model import PlainModel
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.narrowed import Narrowed
from dobandit.policies.rules.rule import FEW_DRAWS, Belief, Lag
from dobandit.policies.rules.watch import Watch, add_challenges, add_minimum_plays, weigh_forecasts

_MANY_ARMS = 16  # From here it is quicker to ask the fallback about each row's own arm than about all.
_FALLEN_GROWTH = (
    0.03  # A fallback shares nothing between arms, so it repeats each mistake until it hears of it.
)


class Forecasts(NamedTuple):
    """Of each row's score."""

    modelled: Floats
    noise: Floats
    """The variance that the model's forecast has from being a mean of a few draws."""
    plain: Floats


@dataclass
class Guard:
    trusting: Narrowed
    fallback: PlainModel
    watch: Watch

    @property
    def lag(self) -> Lag:
        return Lag(_FALLEN_GROWTH) if self.has_fallen_back else self.trusting.lag

    @property
    def has_fallen_back(self) -> bool:
        return bool(self.watch.log_odds[0] < 0)

    def update(self, rng: Generator, rows: Rows) -> None:
        """Even a distrusted model keeps learning, and may win trust back."""
        weigh_forecasts(self.watch, rows, *self.forecasts(rng, rows))
        self.trusting.update(rng, rows)
        self.fallback.learn(rows)
        self.fallback.refresh(rng)

    def forecasts(self, rng: Generator, rows: Rows) -> Forecasts:
        actions, arms, contexts = self.trusting.actions, rows.actions.arms, rows.contexts
        own = np.arange(len(arms)) if contexts.shape[1] else 0
        contexts = contexts if contexts.shape[1] else contexts[:1]
        modelled, noise = _mean_and_noise(
            self.trusting.model.draw(rng, actions, contexts, FEW_DRAWS)[own, :, arms]
        )
        if len(actions.arms) < _MANY_ARMS or len(contexts) == 1:
            return Forecasts(modelled, noise, self.fallback.estimate(actions, contexts)[0][own, arms])
        plain = np.empty(len(arms))
        for arm in set(arms.tolist()):
            played = Actions(actions.values[[arm]], actions.arms[[arm]])
            plain[arms == arm] = self.fallback.estimate(played, contexts[arms == arm])[0][:, 0]
        return Forecasts(modelled, noise, plain)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        rule = self.trusting
        if self.has_fallen_back:
            chances = win_shares(self.fallback.draw(rng, rule.actions, contexts, rule.draws), rule.costs)
        else:
            chances, modelled = rule.chances_and_means(rng, contexts)
            add_challenges(
                self.watch, chances, modelled, *self.fallback.estimate(rule.actions, contexts), rule.costs
            )
        if self.watch.vigilance.minimum_plays:
            add_minimum_plays(self.watch, chances)
        return chances

    def belief(self) -> Belief:
        return Belief(self.fallback) if self.has_fallen_back else self.trusting.belief()


@tiered
def _mean_and_noise(drawn: Floats) -> tuple[Floats, Floats]:
    """Of each row of draws."""
    draws = drawn.shape[1]
    means = drawn.sum(axis=1) / draws
    return means, np.square(drawn - np.expand_dims(means, 1)).sum(axis=1) / (draws * (draws - 1))
