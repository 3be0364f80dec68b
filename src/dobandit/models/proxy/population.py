"""P*(z), the present population of the hidden context, learned online by Newton's predictive recursion."""

import math
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.compiler.marks import compiled
from dobandit.models.proxy.particles import Particles

_FLOOR = 0.005  # The share of P*(z) that stays with its prior.
_PRIOR_UNITS, _FORGETTING = 3.0, 0.8  # Steps shrink more slowly than 1/n, so early misreadings fade.


class Population(NamedTuple):
    shares: Floats  # [particle]
    prior: Floats
    outside: Floats
    bins: Ints
    prior_margins: Floats  # [dimension, bin]
    margins: Floats
    spreads: Floats
    slots: Ints  # of the hidden variables in an observation
    values: Floats  # [particle, hidden variable]
    scales: Floats


def start_population(particles: Particles, shares: Floats, slots: Ints) -> Population:
    def margins(masses: Floats) -> Floats:
        return np.array([np.bincount(own, masses, particles.bins.max() + 1) for own in particles.bins.T])

    return Population(
        shares=shares,
        prior=particles.prior,
        outside=particles.outside,
        bins=np.ascontiguousarray(particles.bins),
        prior_margins=margins(particles.prior),
        margins=margins(shares),
        spreads=particles.spreads,
        slots=slots,
        values=np.ascontiguousarray(particles.values),
        scales=particles.values.std(axis=0) + 1e-12,
    )


@compiled
def step_size(rows: float) -> float:
    return math.pow(rows + _PRIOR_UNITS, -_FORGETTING)


@compiled
def count_unit(population: Population, posterior: Floats, step: float) -> None:
    """Move the margins towards one unit's posterior, then the shares to the margins."""
    before, counted = population.prior_margins, population.margins
    for dimension in range(len(counted)):
        for bin_ in range(counted.shape[1]):
            counted[dimension, bin_] += step * (_FLOOR * before[dimension, bin_] - counted[dimension, bin_])
        for particle in range(len(posterior)):
            counted[dimension, population.bins[particle, dimension]] += (
                step * (1 - _FLOOR) * posterior[particle]
            )
    _tilt(population)


@compiled
def measured(population: Population, observation: Floats) -> int:
    """The particle nearest to the hidden context if that was recorded after all, or else -1."""
    found, least = -1, math.inf
    for particle in range(0 if math.isnan(observation[population.slots[0]]) else len(population.values)):
        distance = 0.0
        for index, slot in enumerate(population.slots):
            distance += abs(observation[slot] - population.values[particle, index]) / population.scales[index]
        if distance < least:
            found, least = particle, distance
    return found


@compiled
def normalise(weights: Floats) -> None:
    total = 0.0
    for weight in weights:
        total += weight
    for index in range(len(weights)):
        weights[index] /= total


@compiled
def _tilt(population: Population) -> None:
    """Reweigh the particles to the present margins, those of numbers as normals.

    Anything more flexible would learn a second mode from the proxies that it misreads, and then trust them.
    """
    before, counted, spreads = population.prior_margins, population.margins, population.spreads
    bins, shares, ratios = population.bins, population.shares, np.empty(counted.shape)
    for dimension in range(len(spreads)):
        mean, square = 0.0, 0.0
        for bin_ in range(counted.shape[1]):
            mean += bin_ * counted[dimension, bin_]
            square += bin_ * bin_ * counted[dimension, bin_]
        variance = max(square - mean * mean, spreads[dimension] * spreads[dimension] / 2, 1.0)
        for bin_ in range(counted.shape[1]):
            normal = math.exp(-(bin_ - mean) * (bin_ - mean) / (2 * variance)) + 1e-8
            share = normal if spreads[dimension] else counted[dimension, bin_]
            ratios[dimension, bin_] = share / max(before[dimension, bin_], 1e-300)
    for particle in range(len(shares)):
        shares[particle] = population.prior[particle]
        for dimension in range(bins.shape[1]):
            shares[particle] *= ratios[dimension, bins[particle, dimension]]
    normalise(shares)
