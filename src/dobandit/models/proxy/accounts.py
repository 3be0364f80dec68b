"""How far the log's payoffs still hold.

An *account* is a Bayesian linear model of the score in the transported mean m: score = m + a + b m, with a and b
for each arm or shared by all. Their priors run from "the log is right" to "the log says nothing".
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.models.proxy.payoffs import Payoffs

TRUSTED, SHIFTED, IGNORED, RESCALED, LOOSE = range(5)
A, B, AA, AB, BB = range(5)
BEYOND, AT_ONCE, OVER_TIME = range(3)
#            prior, variance of a, mean of b, variance of b
_PRIORS = {
    TRUSTED: (0.75, 0.0, 0.0, 0.0),
    SHIFTED: (0.05, 0.25, 0.0, 0.1),
    IGNORED: (0.08, 1.0, -1.0, 0.0),
    RESCALED: (0.09, 0.0, -1.0, 1.0),
    LOOSE: (0.03, 1.0, -1.0, 1.0),
}
_COVERED, _UNCOVERED = 0.3, 0.5  # shares of the units that lay beyond the log
_UNCOVERED_ODDS, _UNCOVERED_GROWTH = 8.0, 0.03  # log odds, and their growth each round
_MOST_ODDS = 20.0  # No account falls further behind, in log odds.


@compiled
class Accounts(NamedTuple):
    """Scores are standardised as the payoffs are."""

    fits: Floats  # [account, arm, A | B | AA | AB | BB]: means and covariances
    trust: Floats  # log weights
    coverage: (
        Floats  # [BEYOND | ...]: the share beyond the log, and the log odds that it has added to IGNORED
    )
    zero: float  # the score of a reward of 0
    low: float  # of a two-valued score
    high: float


def start_accounts(payoffs: Payoffs, scores: list[float]) -> Accounts:
    """`scores` are the reward's two values, if it has just two."""
    fits = np.zeros((len(_PRIORS), len(payoffs.doubts), 5))
    for own, (_, *fit) in zip(fits, _PRIORS.values(), strict=True):
        own[:, [AA, B, BB]] = fit
    fits[[TRUSTED, SHIFTED], :, AA] += payoffs.doubts
    # An arm whose payoff does not depend on z needs no proxy, so only for it does the log's mean still count.
    dependence = payoffs.means.var(axis=0)
    fits[IGNORED, :, A] = payoffs.means.mean(axis=0) / (1 + 10 * dependence)
    fits[IGNORED, :, AA] = np.minimum(dependence + payoffs.doubts + 0.06, 2.0)
    standardised = ((score - payoffs.centre) / payoffs.spread for score in (0.0, *(scores or (0.0, 0.0))))
    return Accounts(fits, np.log([prior for prior, *_ in _PRIORS.values()]), np.zeros(3), *standardised)


@inlined
def foreseen(accounts: Accounts, account: int, arm: int, mean: float) -> float:
    fit = accounts.fits[account, arm]
    return mean + fit[A] + fit[B] * _lever(accounts, account, mean)


@kernel
def draw_scores(
    accounts: Accounts, rng: Generator, means: Floats, doubts: Floats, lean: float, scale: float, out: Floats
) -> None:
    """The arms' means under one account. Their errors are `lean` plus `scale` times a normal, in standard errors."""
    account, chance = 0, rng.random() - math.exp(accounts.trust[0])
    while chance > 0 and account < len(accounts.trust) - 1:
        account += 1
        chance -= math.exp(accounts.trust[account])
    shared = rng.standard_normal()
    for arm in range(len(out)):
        fit, lever = accounts.fits[account, arm], _lever(accounts, account, means[arm])
        variance = (
            fit[AA] + 2 * lever * fit[AB] + lever * lever * fit[BB] + doubts[arm] * (account == TRUSTED)
        )
        error = shared * math.copysign(1.0, lever) if account == RESCALED else rng.standard_normal()
        out[arm] = foreseen(accounts, account, arm, means[arm])
        out[arm] += (lean + scale * error) * math.sqrt(max(variance, 0.0))


@kernel
def note_coverage(accounts: Accounts, beyond: float, step: float) -> None:
    """Units beyond the log speak for ignoring the proxy, since there it cannot be read."""
    coverage = accounts.coverage
    coverage[BEYOND] += step * (beyond - coverage[BEYOND])
    odds = _UNCOVERED_ODDS * min(max((coverage[BEYOND] - _COVERED) / (_UNCOVERED - _COVERED), 0.0), 1.0)
    # A false alarm is paid back: rewards cannot undo it while only an arm that ignores z is played.
    growth = (
        _UNCOVERED_GROWTH * odds if odds else -min(coverage[OVER_TIME], _UNCOVERED_GROWTH * _UNCOVERED_ODDS)
    )
    accounts.trust[IGNORED] += odds - coverage[AT_ONCE] + growth
    coverage[AT_ONCE], coverage[OVER_TIME] = odds, min(coverage[OVER_TIME] + growth, _MOST_ODDS)


@kernel
def judge(accounts: Accounts, arm: int, mean: float, noise: float, score: float) -> None:
    """Weigh each account by how well it foresaw the score, then let it learn."""
    trust, total = accounts.trust, 0.0
    for account in range(len(trust)):
        fit, lever = accounts.fits[account, arm], _lever(accounts, account, mean)
        gain_a, gain_b = fit[AA] + lever * fit[AB], fit[AB] + lever * fit[BB]
        variance = max(noise, 0.05 if account <= SHIFTED else 0.5) + gain_a + lever * gain_b
        expected = foreseen(accounts, account, arm, mean)
        trust[account] += math.log(density(accounts, score, expected, variance))
        total += math.exp(trust[account])
        for other in range(accounts.fits.shape[1]):
            if other == arm or account == RESCALED:
                fit = accounts.fits[account, other]
                fit[A] += gain_a * (score - expected) / variance
                fit[B] += gain_b * (score - expected) / variance
                fit[AA] -= gain_a * gain_a / variance
                fit[AB] -= gain_a * gain_b / variance
                fit[BB] -= gain_b * gain_b / variance
    for account in range(len(trust)):
        trust[account] = max(trust[account] - math.log(total), -_MOST_ODDS)


@inlined
def density(accounts: Accounts, score: float, mean: float, variance: float) -> float:
    """A coin's for a two-valued score. Otherwise Student's, so that one outlier cannot decide."""
    if accounts.high > accounts.low:
        chance = min(max((mean - accounts.low) / (accounts.high - accounts.low), 0.01), 0.99)
        return chance if score > (accounts.low + accounts.high) / 2 else 1 - chance
    excess = 1 + (score - mean) * (score - mean) / (7 * variance)
    return 1 / (math.sqrt(variance) * excess * excess * excess * excess) + 1e-200


@inlined
def _lever(accounts: Accounts, account: int, mean: float) -> float:
    """What b multiplies. A rescaled reward keeps its zero, as when its sign flips."""
    return mean - accounts.zero if account == RESCALED else mean
