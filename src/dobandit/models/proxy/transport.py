"""Transport the log's payoffs through the present population. A unit comes as the likelihood of each particle."""

import math
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Rows
from dobandit.models.proxy.mixture import (
    RESCALED,
    TRUSTED,
    Mixture,
    density,
    forecast,
    judge,
    note_coverage,
    regressor,
    start_mixture,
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


class Transport(NamedTuple):
    population: Population
    mixture: Mixture
    payoffs: Floats  # [arm, particle]
    weights: Floats  # [arm, particle]: the rows that each payoff is worth
    logged_weights: Floats  # the same at the start
    rounds: Floats  # one number
    noise: float
    centre: float
    spread: float


def start_transport(
    particles: Particles, payoffs: Payoffs, shares: Floats, hidden_slots: Ints, scores: list[float]
) -> Transport:
    return Transport(
        population=start_population(particles, shares, hidden_slots),
        mixture=start_mixture(payoffs, scores),
        payoffs=payoffs.means.T.copy(),
        weights=payoffs.weights.T.copy(),
        logged_weights=payoffs.weights.T.copy(),
        rounds=np.zeros(1),
        noise=float(payoffs.noise),
        centre=payoffs.centre,
        spread=payoffs.spread,
    )


@tiered
def learn(model: Transport, rows: Rows, likelihoods: Floats) -> None:
    """A row that is taken back leaves the population as it is, which forgets it soon enough."""
    mixture, population = model.mixture, model.population
    for row in range(len(likelihoods)):
        arm, weight = rows.actions.arms[row], rows.weights[row]
        if arm == NOT_OFFERED:
            continue
        score = (rows.observations[row, -1] - model.centre) / model.spread
        posterior = _posterior(model, likelihoods[row])
        mean, _, variance = _transported(model, posterior, arm)
        model.rounds[0] += weight
        step, beyond = step_size(model.rounds[0]), 0.0
        if weight > 0:
            for particle in range(len(posterior)):
                beyond += posterior[particle] * population.outside[particle]
            note_coverage(mixture, beyond, step)
        judge(mixture, arm, mean, variance, score, weight)

        # The reward is evidence about z only as far as the log is trusted.
        trusted, known = math.exp(mixture.log_weights[TRUSTED]), measured(population, rows.observations[row])
        otherwise = (1 - trusted) * density(mixture, score, mean, 1.0) + 1e-12
        for particle in range(len(posterior)):
            noise = model.noise * (1 + 1 / model.weights[arm, particle])
            posterior[particle] *= (
                trusted * density(mixture, score, model.payoffs[arm, particle], noise) + otherwise
            )
            if known >= 0:
                posterior[particle] = 1.0 if particle == known else 0.0
        normalise(posterior)
        if weight > 0:
            count_unit(population, posterior, step)
        for particle in range(len(posterior)):
            share, own = weight * trusted * posterior[particle], model.weights[arm, particle]
            if own + share >= model.logged_weights[arm, particle]:
                model.weights[arm, particle] = own + share
                model.payoffs[arm, particle] += share * (score - model.payoffs[arm, particle]) / (own + share)


@tiered
def draw(
    model: Transport, arms: Ints, likelihoods: Floats, uniforms: Floats, normals: Floats, out: Floats
) -> None:
    """Each draw picks a hypothesis by one of the uniforms. `normals` is [draw, action]."""
    mixture = model.mixture
    weights, hypotheses = np.empty(len(mixture.log_weights)), np.zeros(len(uniforms), np.int64)
    for hypothesis in range(len(weights)):
        weights[hypothesis] = math.exp(mixture.log_weights[hypothesis])
    for index in range(len(uniforms)):
        left = uniforms[index] - weights[0]
        while left > 0 and hypotheses[index] < len(weights) - 1:
            hypotheses[index] += 1
            left -= weights[hypotheses[index]]
    for row in range(len(likelihoods)):
        posterior = _posterior(model, likelihoods[row])
        for action in range(len(arms)):
            mean, doubt, _ = _transported(model, posterior, arms[action])
            for index in range(len(uniforms)):
                hypothesis, error = hypotheses[index], normals[index, action]
                expected, variance = forecast(mixture, hypothesis, arms[action], mean)
                if hypothesis == TRUSTED:
                    variance += doubt
                elif hypothesis == RESCALED:  # All arms share its slope.
                    error = normals[index, 0] * math.copysign(1.0, regressor(mixture, hypothesis, mean))
                out[row, index, action] = model.centre + model.spread * (
                    expected + error * math.sqrt(variance)
                )


@compiled
def _posterior(model: Transport, likelihoods: Floats) -> Floats:
    """P*(z | w)."""
    posterior = np.empty(len(likelihoods))
    for particle in range(len(posterior)):
        posterior[particle] = model.population.shares[particle] * likelihoods[particle]
    normalise(posterior)
    return posterior


@compiled
def _transported(model: Transport, posterior: Floats, arm: int) -> tuple[float, float, float]:
    """An arm's transported mean, the variance of that, and the variance of a score."""
    mean, square, doubt = 0.0, 0.0, 0.0
    for particle in range(len(posterior)):
        part = posterior[particle] * model.payoffs[arm, particle]
        mean, square = mean + part, square + part * model.payoffs[arm, particle]
        doubt += posterior[particle] * posterior[particle] / model.weights[arm, particle]
    return mean, model.noise * doubt, model.noise * (1 + doubt) + max(square - mean * mean, 0.0)
