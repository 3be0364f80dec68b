"""How far the log's payoffs still hold: a mixture of Bayesian linear models of the score in the transported mean.

Under each *hypothesis*, score = m + a + b m, where m is the transported mean, and a and b are for each arm or
shared by all. Their priors run from "the log is right" to "the log says nothing".
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled
from dobandit.models.proxy.payoffs import Payoffs


class _Prior(NamedTuple):
    chance: float
    a_variance: float
    b_mean: float
    b_variance: float
    least_noise: float
    """The variance of a score, at least. It keeps one result from deciding between the hypotheses."""


TRUSTED, SHIFTED, IGNORED, RESCALED, LOOSE = range(5)
_PRIORS = {
    TRUSTED: _Prior(chance=0.75, a_variance=0.0, b_mean=0.0, b_variance=0.0, least_noise=0.05),
    SHIFTED: _Prior(chance=0.05, a_variance=0.25, b_mean=0.0, b_variance=0.1, least_noise=0.05),
    IGNORED: _Prior(chance=0.08, a_variance=1.0, b_mean=-1.0, b_variance=0.0, least_noise=0.5),
    RESCALED: _Prior(chance=0.09, a_variance=0.0, b_mean=-1.0, b_variance=1.0, least_noise=0.5),
    LOOSE: _Prior(chance=0.03, a_variance=1.0, b_mean=-1.0, b_variance=1.0, least_noise=0.5),
}
_COVERED, _UNCOVERED = 0.3, 0.5  # Between these shares of units beyond the log, the odds for IGNORED rise.
_UNCOVERED_ODDS, _UNCOVERED_GROWTH = 8.0, 0.03  # log odds, and their growth each round
_MOST_ODDS = 20.0  # No hypothesis falls further behind, in log odds, so each can come back.
_LEAST_CHANCE = 0.01  # of a two-valued score, and
_FREEDOM = 7.0  # the degrees of freedom of any other, so that one outlier cannot decide
_DEPENDENCE_WEIGHT = 10.0  # How fast an arm's logged mean stops counting as its payoff varies with z.
_LEAST_VARIANCE, _MOST_VARIANCE = 0.06, 2.0  # of an arm's mean when the proxy is ignored

_FIT = np.dtype([(field, np.float64) for field in ("a", "b", "aa", "ab", "bb")], align=True)
_COVERAGE = np.dtype(
    [(field, np.float64) for field in ("beyond", "odds_at_once", "odds_over_time")], align=True
)


class Mixture(NamedTuple):
    """Scores are standardised as the payoffs are."""

    fits: NDArray[np.void]  # [hypothesis, arm]: the means and covariances of a and b
    log_weights: Floats
    least_noise: Floats
    coverage: NDArray[np.void]  # one record: the share beyond the log, and the log odds that it gave IGNORED
    zero: float  # the score of a reward of 0
    low: float  # of a two-valued score
    high: float


def start_mixture(payoffs: Payoffs, scores: list[float]) -> Mixture:
    """`scores` are the reward's two values, if it has just two."""
    fits = np.zeros((len(_PRIORS), len(payoffs.doubts)), _FIT)
    for own, prior in zip(fits, _PRIORS.values(), strict=True):
        own["aa"], own["b"], own["bb"] = prior.a_variance, prior.b_mean, prior.b_variance
    fits["aa"][[TRUSTED, SHIFTED]] += payoffs.doubts
    # An arm whose payoff does not depend on z needs no proxy, so only for it does the log's mean still count.
    dependence = payoffs.means.var(axis=0)
    fits["a"][IGNORED] = payoffs.means.mean(axis=0) / (1 + _DEPENDENCE_WEIGHT * dependence)
    fits["aa"][IGNORED] = np.minimum(dependence + payoffs.doubts + _LEAST_VARIANCE, _MOST_VARIANCE)
    zero, low, high = ((score - payoffs.centre) / payoffs.spread for score in (0.0, *(scores or (0.0, 0.0))))
    return Mixture(
        fits=fits,
        log_weights=np.log([prior.chance for prior in _PRIORS.values()]),
        least_noise=np.array([prior.least_noise for prior in _PRIORS.values()]),
        coverage=np.zeros(1, _COVERAGE),
        zero=zero,
        low=low,
        high=high,
    )


@compiled
def forecast(mixture: Mixture, hypothesis: int, arm: int, mean: float) -> tuple[float, float]:
    """An arm's mean under a hypothesis, and the variance of that."""
    fit, slope = mixture.fits[hypothesis, arm], regressor(mixture, hypothesis, mean)
    return mean + fit["a"] + fit["b"] * slope, max(
        fit["aa"] + slope * (2 * fit["ab"] + slope * fit["bb"]), 0.0
    )


@compiled
def regressor(mixture: Mixture, hypothesis: int, mean: float) -> float:
    """What b multiplies. A rescaled reward keeps its zero, as when its sign flips."""
    return mean - mixture.zero if hypothesis == RESCALED else mean


@compiled
def note_coverage(mixture: Mixture, beyond: float, step: float) -> None:
    """Units beyond the log speak for ignoring the proxy, since there it cannot be read."""
    coverage = mixture.coverage[0]
    coverage["beyond"] += step * (beyond - coverage["beyond"])
    odds = _UNCOVERED_ODDS * min(max((coverage["beyond"] - _COVERED) / (_UNCOVERED - _COVERED), 0.0), 1.0)
    # A false alarm is paid back: rewards cannot undo it while only an arm that ignores z is played.
    repaid = min(coverage["odds_over_time"], _UNCOVERED_GROWTH * _UNCOVERED_ODDS)
    growth = _UNCOVERED_GROWTH * odds if odds else -repaid
    mixture.log_weights[IGNORED] += odds - coverage["odds_at_once"] + growth
    coverage["odds_at_once"] = odds
    coverage["odds_over_time"] = min(coverage["odds_over_time"] + growth, _MOST_ODDS)


@compiled
def judge(mixture: Mixture, arm: int, mean: float, noise: float, score: float, weight: float) -> None:
    """Weigh each hypothesis by how well it forecasts the score from the other rows, and let it learn the score."""
    log_weights, total = mixture.log_weights, 0.0
    for hypothesis in range(len(log_weights)):
        own_noise = max(noise, mixture.least_noise[hypothesis])
        expected, variance = forecast(mixture, hypothesis, arm, mean)
        # A row that is taken back has negative noise. It leaves at least the row that replaced it.
        spread = own_noise / weight + (variance if weight > 0 else min(variance, own_noise / 2))
        _kalman(mixture, hypothesis, arm, regressor(mixture, hypothesis, mean), score - expected, spread)
        if weight < 0:
            expected, variance = forecast(mixture, hypothesis, arm, mean)
        log_weights[hypothesis] += weight * math.log(density(mixture, score, expected, own_noise + variance))
        total += math.exp(log_weights[hypothesis])
    for hypothesis in range(len(log_weights)):
        log_weights[hypothesis] = max(log_weights[hypothesis] - math.log(total), -_MOST_ODDS)


@compiled
def density(mixture: Mixture, score: float, mean: float, variance: float) -> float:
    """A coin's for a two-valued score, and otherwise Student's, up to a constant."""
    if mixture.high > mixture.low:
        chance = min(
            max((mean - mixture.low) / (mixture.high - mixture.low), _LEAST_CHANCE), 1 - _LEAST_CHANCE
        )
        return chance if score > (mixture.low + mixture.high) / 2 else 1 - chance
    shrunk = 1 / (1 + (score - mean) * (score - mean) / (_FREEDOM * variance))
    return shrunk * shrunk * shrunk * shrunk / math.sqrt(variance) + 1e-200


@compiled
def _kalman(mixture: Mixture, hypothesis: int, arm: int, slope: float, error: float, spread: float) -> None:
    fit = mixture.fits[hypothesis, arm]
    gain_a, gain_b = fit["aa"] + slope * fit["ab"], fit["ab"] + slope * fit["bb"]
    for other in range(mixture.fits.shape[1]):
        if other == arm or hypothesis == RESCALED:
            fit = mixture.fits[hypothesis, other]
            fit["a"] += gain_a * error / spread
            fit["b"] += gain_b * error / spread
            fit["aa"] -= gain_a * gain_a / spread
            fit["ab"] -= gain_a * gain_b / spread
            fit["bb"] -= gain_b * gain_b / spread
