"""The guard's arithmetic: the evidence for a model, and the shares of the decisions that test it."""

import math
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Rows
from dobandit.data.setup import Setup
from dobandit.models.moments import Moments, accumulate, no_moments

MOST_DOUBT = 30.0
"""Log odds. A model that is further behind would take too long to win trust back."""

_MOST_RATIO = 2.0  # The log odds that one result can carry, since rewards may have long tails.
_BLANKS = 0.2  # The share of the scores that equal the lowest, in a lottery.
_SETTLING = 8  # Results before the spread of a numeric reward means anything.
_MOST_DIVERTED = 0.5  # The model's arm must get plays too, or a few unlucky ones would keep it behind.
# A challenger must promise so many standard deviations, times t^(-1/6). So a large error is found early, and a
# small one, which costs little meanwhile, later.
_MARGIN = 1.0
# Standard errors by which an arm's own results must lead, or every lucky one would be followed up.
_AHEAD = 0.5


class Vigilance(NamedTuple):
    """How readily a guard doubts its model. After t results:"""

    trust: float
    """The log odds for the model at the start."""
    most_trust: float
    challenges: float
    """Over t, the share of decisions that may go to challengers."""
    minimum_plays: float
    """Times the root of t, the plays that the arms get between them, whatever is believed."""
    follow_up: float
    """Times its share of the plays so far, the share of an arm whose own results lead."""


class Watch(NamedTuple):
    vigilance: Vigilance
    log_odds: Floats  # one number: for the model, against the fallback
    plays: Floats
    scores: Moments  # one record
    lowest: Moments  # one record, of the scores that equal the lowest
    low: float
    span: float  # of a two-valued score, or else 0
    least_spread: float  # A log may have shown rare extremes that the results have not.

    def anew(self) -> "Watch":
        return self._replace(
            log_odds=np.array([self.vigilance.trust]),
            plays=np.zeros_like(self.plays),
            scores=no_moments(1),
            lowest=no_moments(1),
        )


def watch(setup: Setup, vigilance: Vigilance, logged_spread: float = 0.0) -> Watch:
    two_valued, (low, span) = len(set(setup.encoding.scores or ())) == 2, setup.encoding.scale
    return Watch(
        vigilance=vigilance,
        log_odds=np.array([vigilance.trust]),
        plays=np.zeros(len(setup.arms)),
        scores=no_moments(1),
        lowest=no_moments(1),
        low=low,
        span=span if two_valued else 0.0,
        least_spread=0.0 if two_valued else logged_spread,
    )


@tiered
def weigh_forecasts(watch: Watch, rows: Rows, modelled: Floats, noise: Floats, plain: Floats) -> None:
    """Add the log likelihood ratio of two normals, one around each forecast.

    `modelled` is a mean of draws. Its variance, `noise`, is no fault of the model's, and is credited back.
    """
    for row in range(len(modelled)):
        if rows.actions.arms[row] != NOT_OFFERED:
            watch.plays[rows.actions.arms[row]] += rows.weights[row]
            score, lowest = rows.observations[row, -1], watch.lowest[0]
            accumulate(watch.scores[0], score, rows.weights[row])
            if score < lowest["mean"] or lowest["count"] == 0:
                lowest["count"], lowest["mean"] = 0.0, score
            lowest["count"] += rows.weights[row] if score == lowest["mean"] else 0.0
    log_odds, spread = watch.log_odds[0], _spread(watch)
    if spread == 0 or (watch.span == 0 and watch.scores[0]["count"] <= _SETTLING):
        return
    for row in range(len(modelled)):
        if rows.actions.arms[row] != NOT_OFFERED:
            middle, variance = (modelled[row] + plain[row]) / 2, spread * spread
            if watch.span:
                # A coin's variance alone would be near 0 just when both forecasts are far off.
                variance = max(variance, (middle - watch.low) * (watch.low + watch.span - middle))
            gain = (modelled[row] - plain[row]) * (rows.observations[row, -1] - middle) + noise[row] / 2
            log_odds += rows.weights[row] * min(max(gain / variance, -_MOST_RATIO), _MOST_RATIO)
    watch.log_odds[0] = min(max(log_odds, -MOST_DOUBT), watch.vigilance.most_trust)


@tiered
def add_challenges(
    watch: Watch, chances: Floats, modelled: Floats, means: Floats, errors: Floats, costs: Floats
) -> None:
    """Divert shares to arms that, by their own results, might beat the model's choice by a margin, or do beat it.

    Only the part of a lead that the model does not see itself counts. All arrays but `costs` are [context, arm].
    """
    rounds, leads, wanted = watch.scores[0]["count"], np.empty(len(costs)), np.empty(len(costs))
    if rounds < 1:
        return
    # A lead means less while the results have not shown all of the spread that the logs have.
    unseen = max(watch.least_spread * watch.least_spread - watch.scores[0]["squares"] / rounds, 0.0)
    spread = _spread(watch)
    margin = _MARGIN * spread * math.pow(rounds, -1 / 6)
    for row in range(len(chances)):
        held, believed, promise = 0.0, 0.0, 0.0
        for arm in range(len(costs)):
            held += chances[row, arm] * (means[row, arm] - costs[arm])
            believed += chances[row, arm] * (modelled[row, arm] - costs[arm])
        for arm in range(len(costs)):
            leads[arm] = (
                means[row, arm] - costs[arm] - held - max(modelled[row, arm] - costs[arm] - believed, 0.0)
            )
            excess, error = leads[arm] - margin, errors[row, arm]
            # The logistic function. A normal's tail would leave an unlucky arm without a chance.
            wanted[arm] = 0.5 + 0.5 * math.tanh(excess / error / 2) if error > 0 else 0.0
            promise += wanted[arm]
        budget = watch.vigilance.challenges / rounds
        for arm in range(len(costs)):
            share = wanted[arm] * budget / max(promise, budget)
            error = math.sqrt(errors[row, arm] * errors[row, arm] + unseen / (watch.plays[arm] + 1))
            # An estimate that is vaguer than a single result is still mostly its prior.
            if leads[arm] > _AHEAD * error and errors[row, arm] < spread:
                share = max(share, min(watch.vigilance.follow_up * watch.plays[arm] / rounds, _MOST_DIVERTED))
            wanted[arm] = max(share - chances[row, arm], 0.0)
        _divert(chances[row], wanted)


@tiered
def add_minimum_plays(watch: Watch, chances: Floats) -> None:
    """No draw foresees a jackpot larger than any reward so far, so arms behind their quota catch up.

    Only a reward that is often nothing at all is taken to be such a lottery.
    """
    if watch.lowest[0]["count"] < _BLANKS * watch.scores[0]["count"]:
        return
    rounds, wanted = watch.scores[0]["count"], np.zeros(len(watch.plays))
    quota = watch.vigilance.minimum_plays * math.sqrt(rounds) / len(wanted)
    for arm in range(len(wanted)):
        if watch.plays[arm] + 1 <= quota:
            wanted[arm] = quota / rounds
    for row in range(len(chances)):
        _divert(chances[row], wanted)


@compiled
def _divert(chances: Floats, wanted: Floats) -> None:
    total = 0.0
    for arm in range(len(wanted)):
        total += wanted[arm]
    granted = _MOST_DIVERTED / max(total, _MOST_DIVERTED)
    for arm in range(len(wanted)):
        chances[arm] = (1 - granted * total) * chances[arm] + granted * wanted[arm]


@compiled
def _spread(watch: Watch) -> float:
    """The scores' standard deviation, with one imagined row so that a few equal ones do not make it zero."""
    scores = watch.scores[0]
    return max(
        math.sqrt((scores["squares"] + watch.span * watch.span / 4) / (scores["count"] + 1)),
        watch.least_spread,
    )
