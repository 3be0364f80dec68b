"""Learn P*(z) online, transport the log's payoffs through it, and weigh accounts of how far they hold.

An *account* is a Bayesian linear model of the score in the transported mean m: score = m + a + b m, with a and b
for each arm or shared by all. Their priors run from "the log is right" to "the log says nothing".
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.identification.factors import Floats, Ints
from dobandit.inference.proxy.particles import Particles
from dobandit.inference.proxy.payoffs import Payoffs

TRUSTED, SHIFTED, IGNORED, RESCALED, LOOSE = range(5)
A, B, AA, AB, BB = range(5)
MEAN, DOUBT, VARIANCE = range(3)

#            prior, variance of a, mean of b, variance of b
_ACCOUNTS = {
    TRUSTED: (0.75, 0.0, 0.0, 0.0),
    SHIFTED: (0.05, 0.25, 0.0, 0.1),
    IGNORED: (0.08, 1.0, -1.0, 0.0),
    RESCALED: (0.09, 0.0, -1.0, 1.0),
    LOOSE: (0.03, 1.0, -1.0, 1.0),
}
_COVERED, _UNCOVERED = 0.2, 0.35  # shares of P*(z) beyond the log
_UNCOVERED_ODDS, _UNCOVERED_GROWTH = 8.0, 0.03  # log odds, and their growth each round
_MOST_ODDS = 20.0  # No account falls further behind, in log odds.
_FLOOR = 0.005  # The share of P*(z) that stays with its prior.


@compiled
class Transport(NamedTuple):
    """Its context is some features, which it ignores, and then the particles' likelihoods."""

    shares: Floats  # P*(z)
    prior: Floats
    outside: Floats
    bins: Ints
    margins: Floats  # [the prior's | as counted | their ratio, dimension, bin]
    spreads: Floats
    payoffs: Floats  # [arm, particle]
    weights: Floats  # [arm, particle]
    accounts: Floats  # [account, arm, A | B | AA | AB | BB]: means and covariances
    trust: Floats  # log weights of the accounts
    clock: Floats  # the rounds, and the log odds that coverage has added to IGNORED: at once, and over time
    hidden_slots: Ints
    hidden_values: Floats  # [particle, hidden variable]
    hidden_scales: Floats
    noise: float
    centre: float
    spread: float
    low: float  # of a two-valued score, in units of `spread`
    high: float
    posterior: Floats  # scratch, as is the rest
    moments: Floats  # [MEAN | DOUBT | VARIANCE, arm]

    def draw(self, rng: Generator, context: Floats, out: Floats) -> None:
        _draw(self, rng, context, self.posterior, self.moments, out)

    def expect(self, arm: int, context: Floats) -> float:
        _infer(self, context, self.posterior, self.moments, arm, arm + 1)
        mean, total = self.moments[MEAN, arm], 0.0
        for account in range(len(self.trust)):
            fit = self.accounts[account, arm]
            total += math.exp(self.trust[account]) * (
                mean + fit[A] + fit[B] * (mean + self.centre / self.spread * (account == RESCALED))
            )
        return self.centre + self.spread * total

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        score, posterior = (observation[-1] - self.centre) / self.spread, self.posterior
        _infer(self, context, posterior, self.moments, arm, arm + 1)
        _judge(self, arm, score)
        trusted = math.exp(self.trust[TRUSTED])
        total = 0.0
        for particle in range(
            len(posterior)
        ):  # The reward is evidence about z only as far as the log is trusted.
            noise = self.noise * (1 + 1 / self.weights[arm, particle])
            fit = _density(self, score, self.payoffs[arm, particle], noise)
            posterior[particle] *= (
                trusted * fit + (1 - trusted) * _density(self, score, self.moments[MEAN, arm], 1.0) + 1e-12
            )
            total += posterior[particle]
        measured = _measured(self, observation)
        self.clock[0] += 1
        step = (self.clock[0] + 5) ** -0.8  # Newton's predictive recursion
        before, now = self.margins[0], self.margins[1]
        for dimension in range(len(now)):
            for bin_ in range(now.shape[1]):
                now[dimension, bin_] += step * (_FLOOR * before[dimension, bin_] - now[dimension, bin_])
        for particle in range(len(posterior)):
            share = posterior[particle] / total if measured < 0 else 1.0 if particle == measured else 0.0
            for dimension in range(len(now)):
                now[dimension, self.bins[particle, dimension]] += step * (1 - _FLOOR) * share
            self.weights[arm, particle] += trusted * share
            self.payoffs[arm, particle] += (
                trusted * share * (score - self.payoffs[arm, particle]) / self.weights[arm, particle]
            )

        _tilt(self.prior, self.bins, self.margins, self.spreads, self.shares)

    def advance(self, rng: Generator) -> None:
        pass

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        out = np.empty(len(self.payoffs))
        _draw(self, rng, context, np.empty(len(self.shares)), np.empty(self.moments.shape), out)
        return out


def start_transport(
    particles: Particles, payoffs: Payoffs, shares: Floats, hidden_slots: Ints, scores: list[float]
) -> Transport:
    """`scores` are the reward's two values, if it has just two."""
    arms = len(payoffs.doubts)
    accounts = np.zeros((len(_ACCOUNTS), arms, 5))
    for own, (_, *fit) in zip(accounts, _ACCOUNTS.values(), strict=True):
        own[:, [AA, B, BB]] = fit
    accounts[[TRUSTED, SHIFTED], :, AA] += payoffs.doubts
    # An arm whose payoff does not depend on z needs no proxy, so what the log says of it stands.
    accounts[IGNORED, :, A] = payoffs.means.mean(axis=0)
    accounts[IGNORED, :, AA] = np.minimum(payoffs.means.var(axis=0) + payoffs.doubts + 0.01, 2.0)
    low, high = ((score - payoffs.centre) / payoffs.spread for score in scores) if scores else (0.0, 0.0)
    return Transport(
        shares,
        particles.prior,
        particles.outside,
        particles.bins,
        np.array(
            [
                [np.bincount(own, mass, particles.bins.max() + 1) for own in particles.bins.T]
                for mass in (particles.prior, shares, shares)
            ]
        ),
        particles.spreads,
        payoffs.means.T.copy(),
        payoffs.weights.T.copy(),
        accounts,
        np.log([prior for prior, *_ in _ACCOUNTS.values()]),
        np.zeros(3),
        hidden_slots,
        np.ascontiguousarray(particles.values),
        particles.values.std(axis=0) + 1e-12,
        payoffs.noise,
        payoffs.centre,
        payoffs.spread,
        low,
        high,
        np.zeros(len(shares)),
        np.zeros((3, arms)),
    )


@kernel
def _tilt(prior: Floats, bins: Ints, margins: Floats, spreads: Floats, shares: Floats) -> None:
    """Reweigh the particles to the present margins, those of numbers as normals.

    Anything more flexible would learn a second mode from the proxies that it misreads, and then trust them.
    """
    before, counted, ratios = margins[0], margins[1], margins[2]
    for dimension in range(len(spreads)):
        mean, square = 0.0, 0.0
        for bin_ in range(margins.shape[2]):
            mean, square = (
                mean + bin_ * counted[dimension, bin_],
                square + bin_ * bin_ * counted[dimension, bin_],
            )
        variance = max(square - mean * mean, spreads[dimension] * spreads[dimension] / 2, 1.0)
        for bin_ in range(margins.shape[2]):
            normal = math.exp(-(bin_ - mean) * (bin_ - mean) / (2 * variance)) + 1e-8
            ratios[dimension, bin_] = (normal if spreads[dimension] else counted[dimension, bin_]) / max(
                before[dimension, bin_], 1e-300
            )
    total = 0.0
    for particle in range(len(shares)):
        shares[particle] = prior[particle]
        for dimension in range(bins.shape[1]):
            shares[particle] *= ratios[dimension, bins[particle, dimension]]
        total += shares[particle]
    for particle in range(len(shares)):
        shares[particle] /= total


@kernel
def _infer(
    state: Transport, context: Floats, posterior: Floats, moments: Floats, first: int, end: int
) -> None:
    """P*(z | w), and for these arms the transported mean, its uncertainty and the score's variance."""
    skipped, total = len(context) - len(posterior), 0.0
    for particle in range(len(posterior)):
        posterior[particle] = state.shares[particle] * context[skipped + particle]
        total += posterior[particle]
    for particle in range(len(posterior)):
        posterior[particle] /= total
    for arm in range(first, end):
        mean, square, doubt = 0.0, 0.0, 0.0
        for particle in range(len(posterior)):
            part = posterior[particle] * state.payoffs[arm, particle]
            mean, square = mean + part, square + part * state.payoffs[arm, particle]
            doubt += posterior[particle] * posterior[particle] / state.weights[arm, particle]
        moments[MEAN, arm], moments[DOUBT, arm] = mean, state.noise * doubt
        moments[VARIANCE, arm] = state.noise * (1 + doubt) + max(square - mean * mean, 0.0)


@kernel
def _draw(
    state: Transport, rng: Generator, context: Floats, posterior: Floats, moments: Floats, out: Floats
) -> None:
    _infer(state, context, posterior, moments, 0, len(out))
    account, chance = 0, rng.random() - math.exp(state.trust[0])
    while chance > 0 and account < len(state.trust) - 1:
        account += 1
        chance -= math.exp(state.trust[account])
    shared = rng.standard_normal()
    for arm in range(len(out)):
        fit, mean = state.accounts[account, arm], moments[MEAN, arm]
        lever = _lever(state, account, mean)
        variance = (
            fit[AA]
            + 2 * lever * fit[AB]
            + lever * lever * fit[BB]
            + moments[DOUBT, arm] * (account == TRUSTED)
        )
        error = shared * math.copysign(1.0, lever) if account == RESCALED else rng.standard_normal()
        out[arm] = state.centre + state.spread * (
            mean + fit[A] + fit[B] * lever + error * math.sqrt(max(variance, 0.0))
        )


@inlined
def _lever(state: Transport, account: int, mean: float) -> float:
    """What b multiplies. A rescaled reward keeps its zero, as when its sign flips."""
    return mean + state.centre / state.spread if account == RESCALED else mean


@kernel
def _judge(state: Transport, arm: int, score: float) -> None:
    """Weigh each account by how well it foresaw the score, then let it learn."""
    mean, trust, beyond = state.moments[MEAN, arm], state.trust, 0.0
    for particle in range(len(state.shares)):
        beyond += state.shares[particle] * state.outside[particle]
    # A population that lies beyond the log is evidence too, since there a proxy cannot be read.
    uncovered = _UNCOVERED_ODDS * min(max((beyond - _COVERED) / (_UNCOVERED - _COVERED), 0.0), 1.0)
    # A false alarm is paid back: rewards cannot undo it while only an arm that ignores z is played.
    growth = (
        _UNCOVERED_GROWTH * uncovered
        if uncovered
        else -min(state.clock[2], _UNCOVERED_GROWTH * _UNCOVERED_ODDS)
    )
    trust[IGNORED] += uncovered - state.clock[1] + growth
    state.clock[1], state.clock[2] = uncovered, min(state.clock[2] + growth, _MOST_ODDS)
    total = 0.0
    for account in range(len(trust)):
        fit, lever = state.accounts[account, arm], _lever(state, account, mean)
        noise = max(state.moments[VARIANCE, arm], 0.05 if account <= SHIFTED else 0.5)
        gain_a, gain_b = fit[AA] + lever * fit[AB], fit[AB] + lever * fit[BB]
        variance, foreseen = noise + gain_a + lever * gain_b, mean + fit[A] + fit[B] * lever
        trust[account] += math.log(_density(state, score, foreseen, variance))
        total += math.exp(trust[account])
        for other in range(state.accounts.shape[1]):
            if other == arm or account == RESCALED:
                fit = state.accounts[account, other]
                fit[A] += gain_a * (score - foreseen) / variance
                fit[B] += gain_b * (score - foreseen) / variance
                fit[AA] -= gain_a * gain_a / variance
                fit[AB] -= gain_a * gain_b / variance
                fit[BB] -= gain_b * gain_b / variance
    for account in range(len(trust)):
        trust[account] = max(trust[account] - math.log(total), -_MOST_ODDS)


@inlined
def _density(state: Transport, score: float, mean: float, variance: float) -> float:
    """A coin's for a two-valued score. Otherwise Student's, so that one outlier cannot decide."""
    if state.high > state.low:
        chance = min(max((mean - state.low) / (state.high - state.low), 0.01), 0.99)
        return chance if score > (state.low + state.high) / 2 else 1 - chance
    excess = 1 + (score - mean) * (score - mean) / (7 * variance)
    return 1 / (math.sqrt(variance) * excess * excess * excess * excess) + 1e-200


@kernel
def _measured(state: Transport, observation: Floats) -> int:
    """The particle nearest to the hidden context, if that was recorded after all."""
    found, least = -1, math.inf
    for particle in range(0 if math.isnan(observation[state.hidden_slots[0]]) else len(state.hidden_values)):
        distance = 0.0
        for index, slot in enumerate(state.hidden_slots):
            distance += (
                abs(observation[slot] - state.hidden_values[particle, index]) / state.hidden_scales[index]
            )
        if distance < least:
            found, least = particle, distance
    return found
