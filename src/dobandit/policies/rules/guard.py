"""A guard around a rule whose model may be wrong, with a fallback that assumes less.

The model decides while it forecasts rewards about as well as the fallback. A wrong model can do that for ever on
a bad arm, so a share of the decisions, which shrinks with time, goes to the arms that their own results favour.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Rows
from dobandit.models.model import PlainModel
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.narrowed import Narrowed
from dobandit.policies.rules.rule import FEW_DRAWS, Belief, Lag
from dobandit.policies.rules.watch import Watch, add_challenges, add_minimum_plays, weigh_forecasts

_FALLEN_BACK = "The model predicts rewards worse than each arm's own results do, so those now decide."


@dataclass
class Guard:
    trusting: Narrowed
    fallback: PlainModel
    watch: Watch

    @property
    def lag(self) -> Lag:
        return self.trusting.lag

    @property
    def has_fallen_back(self) -> bool:
        return bool(self.watch.log_odds[0] < 0)

    def update(self, rng: Generator, rows: Rows) -> None:
        """Even a distrusted model keeps learning, and may win trust back."""
        weigh_forecasts(self.watch, rows, *self.forecasts(rng, rows))
        self.trusting.update(rng, rows)
        self.fallback.learn(rows)
        self.fallback.refresh(rng)

    def forecasts(self, rng: Generator, rows: Rows) -> tuple[Floats, Floats]:
        """What the model and the fallback expect of each row's action."""
        actions, arms = self.trusting.actions, rows.actions.arms
        contexts, own = (
            (rows.contexts, np.arange(len(arms))) if rows.contexts.shape[1] else (rows.contexts[:1], 0)
        )
        modelled = self.trusting.model.draw(rng, actions, contexts, FEW_DRAWS).sum(axis=1) / FEW_DRAWS
        return modelled[own, arms], self.fallback.estimate(actions, contexts)[0][own, arms]

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        rule = self.trusting
        if self.has_fallen_back:
            chances = win_shares(self.fallback.draw(rng, rule.actions, contexts, rule.draws), rule.costs)
        else:
            chances = rule.chances(rng, contexts)
            add_challenges(self.watch, chances, *self.fallback.estimate(rule.actions, contexts), rule.costs)
        if self.watch.vigilance.minimum_plays:
            add_minimum_plays(self.watch, chances)
        return chances

    def belief(self) -> Belief:
        return Belief(self.fallback, (_FALLEN_BACK,)) if self.has_fallen_back else self.trusting.belief()
