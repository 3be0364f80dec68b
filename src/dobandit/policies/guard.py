"""A guard around a model that may be wrong, with a fallback that assumes less.

The model decides while it predicts rewards about as well as the fallback. A wrong model can do that for ever
on a bad arm, so now and then the fallback may challenge it, with an arm that could be better by a wide margin.
The margin shrinks with time: a large error is found early, and a small one costs little meanwhile.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.compiler.kernels import compiled, kernel
from dobandit.identification.factors import Floats
from dobandit.inference.moments import PLAYS, SQUARES, accumulate
from dobandit.policies.policy import Setup
from dobandit.policies.tally import best_of, reward_scale

_MOST_DOUBT = 30.0


@compiled
class Guarded(NamedTuple):
    """Both parts have `draw(rng, context, out)` and `expect(arm, context)` besides the usual verbs."""

    model: Any
    fallback: Any
    costs: Floats
    evidence: Floats  # the log odds for the model; one number
    moments: Floats  # of all scores
    means: Floats  # scratch
    low: float
    span: float  # of a two-valued reward, or else 0
    tune: Floats

    def choose(self, rng: Generator, context: Floats) -> int:
        means, rounds = self.means, self.moments[PLAYS] + 1
        if self.evidence[0] < 0:
            return self.fallback.choose(rng, context)
        self.model.draw(rng, context, means)
        arm = best_of(rng, means, self.costs)
        if rng.random() * rounds ** self.tune[4] < self.tune[1]:
            self.fallback.draw(rng, context, means)
            rival = best_of(rng, means, self.costs)
            margin = self.tune[2] * _spread(self.moments, self.span) / rounds ** self.tune[3]
            if (
                means[rival] - self.costs[rival] - margin
                > self.fallback.expect(arm, context) - self.costs[arm]
            ):
                return rival
        return arm

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        score = observation[-1]
        modelled, plain = self.model.expect(arm, context), self.fallback.expect(arm, context)
        accumulate(self.moments, score, 1.0)
        variance = _spread(self.moments, self.span) ** 2
        if self.span:
            middle = (modelled + plain) / 2 - self.low
            variance = middle * (self.span - middle)
        if variance > 0:  # The log likelihood ratio of two normals, bounded against long tails.
            ratio = (modelled - plain) * (score - (modelled + plain) / 2) / variance
            self.evidence[0] = min(
                max(self.evidence[0] + min(max(ratio, -2.0), 2.0), -_MOST_DOUBT), self.tune[0]
            )
        self.model.update(arm, context, observation)
        self.fallback.update(arm, context, observation)

    def advance(self, rng: Generator) -> None:
        if self.evidence[0] >= 0:
            self.model.advance(rng)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        if self.evidence[0] < 0:
            return self.fallback.sample_means(rng, context)
        return self.model.sample_means(rng, context)


TUNE = [4.0, 1.0, 2.0, 1 / 3, 0.5]


def guarded(setup: Setup, model: Any, fallback: Any) -> Guarded:
    low, span = reward_scale(setup)
    two_valued = len(set(setup.rows.scores or ())) == 2
    return Guarded(
        model,
        fallback,
        setup.costs,
        np.array([TUNE[0]]),
        np.zeros(3),
        np.zeros(len(setup.arms)),
        low,
        span * two_valued,
        np.array(TUNE),
    )


@kernel
def _spread(moments: Floats, span: float) -> float:
    """The scores' standard deviation, with one imagined row so that a few equal ones do not make it zero."""
    return math.sqrt((moments[SQUARES] + span * span / 4) / (moments[PLAYS] + 1))
