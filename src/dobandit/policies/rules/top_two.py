"""The goal "best": up to half of the decisions go to the leader, and the rest to its challengers (Russo 2016).

While the model is in doubt, the challengers are the arms that may be best. As it grows sure, they become those that
their own plays have not yet shown to be worse, since a verdict rests on these alone.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.data.setup import Setup
from dobandit.models.moments import Moments, accumulate_all, no_moments
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import DRAWS, GROWTH, Belief, Lag, Rule

_LEADER = 0.4  # Its plays serve every comparison, but with several rivals a half is more than it needs.
_ENOUGH = 4.0  # Standard errors of a gap, which is about where a verdict comes.
_PATIENCE = 30.0  # With fewer plays for each arm, no verdict is near, and the model's doubts come first.
_SURPLUS = 0.03  # An arm that seems to have enough plays may still lack some.
_EVEN = 0.2  # Of the decisions with a context. Arms are compared over all contexts only if each has a chance in all.


@dataclass
class TopTwo:
    inner: Rule
    actions: Actions
    costs: Floats
    plays: Floats
    scores: Moments
    forgotten: int = 0

    @property
    def lag(self) -> Lag:
        return self.inner.lag if self.inner.lag.growth else Lag(GROWTH)

    def update(self, rng: Generator, rows: Rows) -> None:
        self.inner.update(rng, rows)
        if (forgotten := self.inner.belief().forgotten) > self.forgotten:
            self.forgotten, self.plays[:] = forgotten, 0
        else:
            self.plays += np.bincount(rows.actions.arms - NOT_OFFERED, rows.weights, len(self.plays) + 1)[1:]
        accumulate_all(self.scores[0], rows.observations[:, -1], rows.weights)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        drawn = self.inner.belief().model.draw(rng, self.actions, contexts, DRAWS)
        leaders = win_shares(drawn, self.costs)
        if len(self.costs) == 1:
            return leaders
        odds = leaders / np.maximum(1 - leaders, 1 / DRAWS)
        doubted = _shares(leaders * (odds.sum(axis=1, keepdims=True) - odds))
        # A tie at the top leaves the model in doubt for ever.
        patience = self.plays.mean() / (self.plays.mean() + _PATIENCE) / 2
        sureness = np.maximum(leaders.max(axis=1, keepdims=True) ** 2, patience)
        unproven = self._unproven(drawn - self.costs, leaders.argmax(axis=1))
        led = max(_LEADER, 1 / len(self.costs))
        chances = led * leaders + (1 - led) * ((1 - sureness) * doubted + sureness * unproven)
        return (1 - _EVEN) * chances + _EVEN / len(self.costs) if contexts.shape[1] else chances

    def belief(self) -> Belief:
        return self.inner.belief()

    def _unproven(self, net: Floats, leaders: Ints) -> Floats:
        """[context, arm]: half by the plays that each lacks, and half evenly, lest a tied rival take them all."""
        rows, (scores,) = np.arange(len(net)), self.scores
        squares = np.square(net - net[rows, :, leaders][..., None]).mean(axis=1)
        variance = scores["squares"] / max(scores["count"], 1.0) or 1.0
        needed = _ENOUGH**2 * variance / np.maximum(squares, variance / (1 + scores["count"]))
        plays = self.plays.clip(0)
        had = plays * plays[leaders, None] / (plays + plays[leaders, None] + 1)
        wanted = np.maximum(1 - had / needed, _SURPLUS)
        wanted[rows, leaders] = 0
        return (_shares(wanted) + _shares(wanted * needed)) / 2


def top_two(setup: Setup, inner: Rule) -> TopTwo:
    return TopTwo(inner, setup.actions, setup.costs, np.zeros(len(setup.arms)), no_moments(1))


def _shares(weights: Floats) -> Floats:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
