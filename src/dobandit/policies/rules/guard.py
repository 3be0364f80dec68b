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
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.models.hashing import distinct, hashed_floats
from dobandit.models.model import Forgetful, PlainModel
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.narrowed import Narrowed
from dobandit.policies.rules.rule import FEW_DRAWS, Belief, Lag
from dobandit.policies.rules.watch import Watch, add_challenges, add_minimum_plays, weigh_forecasts

_MANY_ARMS = 16  # From here it is quicker to ask the fallback about each row's own arm than about all.
# A fallback shares nothing between arms, so it repeats each mistake until it hears of it.
_FALLEN_GROWTH = 0.03


class Forecasts(NamedTuple):
    """Of each row's score."""

    modelled: Floats
    noise: Floats
    """The variance that the model's forecast has from being a mean of a few draws."""
    plain: Floats
    doubts: Floats
    """The variances of the two forecasts' sums over the rows."""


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
        self.learn(rng, rows, self.forecasts(rng, rows))

    def learn(self, rng: Generator, rows: Rows, forecasts: Forecasts) -> None:
        """Even a distrusted model keeps learning, and may win trust back."""
        weigh_forecasts(self.watch, rows, forecasts.modelled, forecasts.noise, forecasts.plain)
        self.trusting.update(rng, rows)
        self.fallback.learn(rows)
        self.fallback.refresh(rng)

    def forget(self, rng: Generator) -> None:
        """Start again without any rows, of the study or of its logs."""
        for model in (self.trusting.model, self.fallback):
            assert isinstance(model, Forgetful)
            model.forget()
            model.refresh(rng)
        self.watch = self.watch.anew()

    def forecasts(self, rng: Generator, rows: Rows) -> Forecasts:
        actions, arms, contexts = self.trusting.actions, rows.actions.arms, rows.contexts
        firsts, own = distinct(hashed_floats(contexts)) if contexts.shape[1] else (slice(1), 0)
        different = contexts[firsts]
        drawn = self.trusting.model.draw(rng, actions, different, FEW_DRAWS)[own, :, arms]
        if len(actions.arms) < _MANY_ARMS or len(different) == 1:
            plain, errors = (found[own, arms] for found in self.fallback.estimate(actions, different))
        else:
            plain, errors = found = np.empty((2, len(arms)))
            for arm in set(arms.tolist()):
                played = Actions(actions.values[[arm]], actions.arms[[arm]])
                found[:, arms == arm] = np.array(self.fallback.estimate(played, contexts[arms == arm]))[
                    ..., 0
                ]
        modelled, noise, doubt = _mean_and_noise(drawn)
        return Forecasts(
            modelled,
            noise,
            plain,
            np.array([doubt, np.square(np.bincount(arms - NOT_OFFERED, errors)).sum()]),
        )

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
def _mean_and_noise(drawn: Floats) -> tuple[Floats, Floats, float]:
    """Of each row of draws; and the variance of the rows' sum."""
    draws = drawn.shape[1]
    means = drawn.sum(axis=1) / draws
    deviations = drawn - np.expand_dims(means, 1)
    noise = np.square(deviations).sum(axis=1) / (draws * (draws - 1))
    return means, noise, np.square(deviations.sum(axis=0)).sum() / (draws - 1)
