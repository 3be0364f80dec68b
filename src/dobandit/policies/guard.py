"""A guard around a model that may be wrong, with a fallback that assumes less.

The model decides while it predicts rewards about as well as the fallback. A wrong model can do that for ever
on a bad arm, so the fallback has a budget of challenges, for arms that could be better by a wide margin. The
margin shrinks with time: a large error is found early, and a small one costs little meanwhile.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.models.moments import PLAYS, SQUARES, accumulate
from dobandit.policies.policy import Setup
from dobandit.policies.tally import best_of, reward_scale

EVIDENCE, BUDGET, RIVAL, MARGIN = range(4)

_MOST_DOUBT = 30.0  # log odds
_MOST_SAVED = 4.0  # challenges
_SETTLING = 8  # results before the scale of a numeric reward means anything


@compiled
class Guarded(NamedTuple):
    """Both parts have `draw(rng, context, out)` and `expect(arm, context)` besides the usual verbs."""

    model: Any
    fallback: Any
    costs: Floats
    standing: Floats  # [EVIDENCE | ...]: the log odds for the model, challenges left, the challenger or -1
    moments: Floats  # of all scores
    means: Floats  # scratch
    low: float
    span: float  # of a two-valued reward, or else 0
    logged_spread: float  # of the logs' scores, whose rare extremes the results may not have shown yet
    allowance: float  # scales the budget
    most_trust: float  # log odds
    owed: float  # the plays that the arms are owed between them, over the root of the round
    plays: Floats  # of each arm

    def choose(self, rng: Generator, context: Floats) -> int:
        means = self.means
        # Even a distrusted model keeps learning, and may win trust back.
        self.model.draw(rng, context, means)
        # No draw foresees a jackpot larger than any reward so far.
        for arm in range(len(means) if self.owed else 0):
            if (self.plays[arm] + 1) * len(means) <= self.owed * math.sqrt(self.moments[PLAYS]):
                self.plays[arm] += 1
                return arm
        arm = _pick(self, rng, context)
        self.plays[arm] += 1
        return arm

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        standing, score = self.standing, observation[-1]
        modelled, plain = self.model.expect(arm, context), self.fallback.expect(arm, context)
        accumulate(self.moments, score, 1.0)
        middle, spread = (modelled + plain) / 2, max(_spread(self.moments, self.span), self.logged_spread)
        variance = (middle - self.low) * (self.low + self.span - middle) if self.span else spread * spread
        if variance > 0 and (self.span or self.moments[PLAYS] > _SETTLING):
            # The log likelihood ratio of two normals, bounded against long tails.
            ratio = min(max((modelled - plain) * (score - middle) / variance, -2.0), 2.0)
            standing[EVIDENCE] = min(max(standing[EVIDENCE] + ratio, -_MOST_DOUBT), self.most_trust)
        shrink = self.moments[PLAYS] ** (-1 / 6)
        standing[MARGIN] = 1.5 * spread * shrink
        standing[BUDGET] = min(
            standing[BUDGET] + self.allowance * shrink * shrink * shrink * shrink, _MOST_SAVED
        )
        self.model.update(arm, context, observation)
        self.fallback.update(arm, context, observation)

    def run_owed_sweeps(self, rng: Generator) -> None:
        """Without this, within a batch of results the fallback would have seen rows that the model had not."""
        self.model.run_owed_sweeps(rng)

    def ease_of_sweeps(self) -> float:
        return 1.0 if self.standing[EVIDENCE] < 0 else self.model.ease_of_sweeps()

    def advance(self, rng: Generator) -> None:
        if self.standing[EVIDENCE] >= 0:
            self.model.advance(rng)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        if self.standing[EVIDENCE] < 0:
            return self.fallback.sample_means(rng, context)
        return self.model.sample_means(rng, context)


@kernel
def _pick(state: Guarded, rng: Generator, context: Floats) -> int:
    standing, means, costs = state.standing, state.means, state.costs
    if standing[EVIDENCE] < 0:
        state.fallback.draw(rng, context, means)
        return best_of(rng, means, costs)
    arm, rival = best_of(rng, means, costs), int(standing[RIVAL])
    if rival < 0 and standing[BUDGET] < 1:
        return arm
    state.fallback.draw(rng, context, means)
    value = state.fallback.expect(arm, context) - costs[arm]
    if rival >= 0:  # A challenger stays while its own results put it ahead, and the two are drawn between.
        promise = state.fallback.expect(rival, context) - costs[rival]
        # The model's arm must get plays too, or a few unlucky ones would keep it behind for long.
        fair = state.plays[rival] < 2 * state.plays[arm]
        if promise <= value:
            standing[RIVAL] = -1
        elif fair and means[rival] - costs[rival] > means[arm] - costs[arm]:
            arm, value = rival, promise
    rival = best_of(rng, means, costs)
    if standing[BUDGET] >= 1 and rival != arm and means[rival] - costs[rival] > value + standing[MARGIN]:
        standing[BUDGET] -= 1
        standing[RIVAL] = rival if standing[RIVAL] < 0 else standing[RIVAL]
        return rival
    return arm


@compiled
class Unguarded(NamedTuple):
    model: Any
    costs: Floats
    means: Floats  # scratch

    def choose(self, rng: Generator, context: Floats) -> int:
        self.model.draw(rng, context, self.means)
        return best_of(rng, self.means, self.costs)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        self.model.update(arm, context, observation)

    def run_owed_sweeps(self, rng: Generator) -> None:
        self.model.run_owed_sweeps(rng)

    def ease_of_sweeps(self) -> float:
        return self.model.ease_of_sweeps()

    def advance(self, rng: Generator) -> None:
        self.model.advance(rng)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return self.model.sample_means(rng, context)


def guarded(
    setup: Setup,
    model: Any,
    fallback: Any | None,
    allowance: float = 1.0,
    most_trust: float = 5.0,
    logged_spread: float = 0.0,
) -> Guarded | Unguarded:
    """By round t the fallback may have made 3 t^(1/3) challenges, times `allowance`.

    With a numeric reward on a diagram, the arms are also owed 2 t^(1/2) plays between them.
    """
    means = np.zeros(len(setup.arms))
    if fallback is None:
        return Unguarded(model, setup.costs, means)
    low, span = reward_scale(setup)
    span *= len(set(setup.encoding.scores or ())) == 2
    owed = 2.0 * (setup.encoding.scores is None and not setup.problem.has_proxy)
    standing = np.array([most_trust, 0, -1, 0])
    return Guarded(
        model,
        fallback,
        setup.costs,
        standing,
        np.zeros(3),
        means,
        low,
        span,
        0.0 if span else logged_spread,
        allowance,
        most_trust,
        owed,
        means.copy(),
    )


def fall_back(state: Guarded) -> None:
    state.standing[EVIDENCE] = -_MOST_DOUBT


def has_fallen_back(state: Any) -> bool:
    return isinstance(state, Guarded) and bool(state.standing[EVIDENCE] < 0)


@inlined
def _spread(moments: Floats, span: float) -> float:
    """The scores' standard deviation, with one imagined row so that a few equal ones do not make it zero."""
    return math.sqrt((moments[SQUARES] + span * span / 4) / (moments[PLAYS] + 1))
