"""Transport the log's payoffs through the present population, under accounts of how far they still hold."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import compiled, kernel
from dobandit.models.proxy.accounts import (
    TRUSTED,
    Accounts,
    density,
    draw_scores,
    foreseen,
    judge,
    note_coverage,
    start_accounts,
)
from dobandit.models.proxy.particles import Particles
from dobandit.models.proxy.payoffs import Payoffs
from dobandit.models.proxy.population import (
    Population,
    count_unit,
    measured,
    normalise,
    start_population,
    step_size,
)

MEAN, DOUBT, VARIANCE = range(3)
# Decisions lean to what is uncertain, so that a doubt is settled at once and no unlucky draw drops a good arm.
_LEAN, _SCALE = 1.0, 0.5  # standard errors


@compiled
class Transport(NamedTuple):
    """Its context is some features, which it ignores, and then the particles' likelihoods."""

    population: Population
    accounts: Accounts
    payoffs: Floats  # [arm, particle]
    weights: Floats  # [arm, particle]
    rounds: Floats  # one number
    noise: float
    centre: float
    spread: float
    posterior: Floats  # scratch, as is the rest
    moments: Floats  # [MEAN | DOUBT | VARIANCE, arm]

    def draw(self, rng: Generator, context: Floats, out: Floats) -> None:
        _draw(self, rng, context, _LEAN, _SCALE, self.posterior, self.moments, out)

    def expect(self, arm: int, context: Floats) -> float:
        _infer(self, context, self.posterior, self.moments, arm, arm + 1)
        trust, total = self.accounts.trust, 0.0
        for account in range(len(trust)):
            total += math.exp(trust[account]) * foreseen(self.accounts, account, arm, self.moments[MEAN, arm])
        return self.centre + self.spread * total

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        score, posterior, accounts = (
            (observation[-1] - self.centre) / self.spread,
            self.posterior,
            self.accounts,
        )
        _infer(self, context, posterior, self.moments, arm, arm + 1)
        self.rounds[0] += 1
        mean, step, beyond = self.moments[MEAN, arm], step_size(self.rounds[0]), 0.0
        for particle in range(len(posterior)):
            beyond += posterior[particle] * self.population.outside[particle]
        note_coverage(accounts, beyond, step)
        judge(accounts, arm, mean, self.moments[VARIANCE, arm], score)

        # The reward is evidence about z only as far as the log is trusted.
        trusted, known = math.exp(accounts.trust[TRUSTED]), measured(self.population, observation)
        otherwise = (1 - trusted) * density(accounts, score, mean, 1.0) + 1e-12
        for particle in range(len(posterior)):
            noise = self.noise * (1 + 1 / self.weights[arm, particle])
            posterior[particle] *= (
                trusted * density(accounts, score, self.payoffs[arm, particle], noise) + otherwise
            )
            if known >= 0:
                posterior[particle] = 1.0 if particle == known else 0.0
        normalise(posterior)
        count_unit(self.population, posterior, step)
        for particle in range(len(posterior)):
            rows = trusted * posterior[particle]
            self.weights[arm, particle] += rows
            self.payoffs[arm, particle] += (
                rows * (score - self.payoffs[arm, particle]) / self.weights[arm, particle]
            )

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        out = np.empty(len(self.payoffs))
        _draw(self, rng, context, 0.0, 1.0, np.empty(len(self.posterior)), np.empty(self.moments.shape), out)
        return out


def start_transport(
    particles: Particles, payoffs: Payoffs, shares: Floats, hidden_slots: Ints, scores: list[float]
) -> Transport:
    return Transport(
        start_population(particles, shares, hidden_slots),
        start_accounts(payoffs, scores),
        payoffs.means.T.copy(),
        payoffs.weights.T.copy(),
        np.zeros(1),
        payoffs.noise,
        payoffs.centre,
        payoffs.spread,
        np.zeros(len(shares)),
        np.zeros((3, len(payoffs.doubts))),
    )


@kernel
def _infer(
    state: Transport, context: Floats, posterior: Floats, moments: Floats, first: int, end: int
) -> None:
    """P*(z | w), and for these arms the transported mean, its uncertainty and the score's variance."""
    skipped = len(context) - len(posterior)
    for particle in range(len(posterior)):
        posterior[particle] = state.population.shares[particle] * context[skipped + particle]
    normalise(posterior)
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
    state: Transport,
    rng: Generator,
    context: Floats,
    lean: float,
    scale: float,
    posterior: Floats,
    moments: Floats,
    out: Floats,
) -> None:
    _infer(state, context, posterior, moments, 0, len(out))
    draw_scores(state.accounts, rng, moments[MEAN], moments[DOUBT], lean, scale, out)
    for arm in range(len(out)):
        out[arm] = state.centre + state.spread * out[arm]
