"""P*(z), the present population of the hidden context, learned online by Newton's predictive recursion."""

import math
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.models.proxy.particles import Particles

BEFORE, COUNTED, RATIO = range(3)
_FLOOR = 0.005  # The share of P*(z) that stays with its prior.


@compiled
class Population(NamedTuple):
    shares: Floats  # [particle]
    prior: Floats
    outside: Floats
    bins: Ints
    margins: Floats  # [BEFORE | COUNTED | RATIO, dimension, bin]
    spreads: Floats
    slots: Ints  # of the hidden variables in an observation
    values: Floats  # [particle, hidden variable]
    scales: Floats


def start_population(particles: Particles, shares: Floats, slots: Ints) -> Population:
    margins = [
        [np.bincount(own, mass, particles.bins.max() + 1) for own in particles.bins.T]
        for mass in (particles.prior, shares, shares)
    ]
    return Population(
        shares,
        particles.prior,
        particles.outside,
        particles.bins,
        np.array(margins),
        particles.spreads,
        slots,
        np.ascontiguousarray(particles.values),
        particles.values.std(axis=0) + 1e-12,
    )


@inlined
def step_size(rows: float) -> float:
    return (rows + 3) ** -0.8


@kernel
def count_unit(population: Population, posterior: Floats, step: float) -> None:
    """Move the margins towards one unit's posterior, then the shares to the margins."""
    before, counted = population.margins[BEFORE], population.margins[COUNTED]
    for dimension in range(len(counted)):
        for bin_ in range(counted.shape[1]):
            counted[dimension, bin_] += step * (_FLOOR * before[dimension, bin_] - counted[dimension, bin_])
        for particle in range(len(posterior)):
            counted[dimension, population.bins[particle, dimension]] += (
                step * (1 - _FLOOR) * posterior[particle]
            )
    _tilt(population.prior, population.bins, population.margins, population.spreads, population.shares)


@kernel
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


@inlined
def normalise(weights: Floats) -> None:
    total = 0.0
    for weight in weights:
        total += weight
    for index in range(len(weights)):
        weights[index] /= total


@kernel
def _tilt(prior: Floats, bins: Ints, margins: Floats, spreads: Floats, shares: Floats) -> None:
    """Reweigh the particles to the present margins, those of numbers as normals.

    Anything more flexible would learn a second mode from the proxies that it misreads, and then trust them.
    """
    before, counted, ratios = margins[BEFORE], margins[COUNTED], margins[RATIO]
    for dimension in range(len(spreads)):
        mean, square = 0.0, 0.0
        for bin_ in range(margins.shape[2]):
            mean += bin_ * counted[dimension, bin_]
            square += bin_ * bin_ * counted[dimension, bin_]
        variance = max(square - mean * mean, spreads[dimension] * spreads[dimension] / 2, 1.0)
        for bin_ in range(margins.shape[2]):
            normal = math.exp(-(bin_ - mean) * (bin_ - mean) / (2 * variance)) + 1e-8
            share = normal if spreads[dimension] else counted[dimension, bin_]
            ratios[dimension, bin_] = share / max(before[dimension, bin_], 1e-300)
    for particle in range(len(shares)):
        shares[particle] = prior[particle]
        for dimension in range(bins.shape[1]):
            shares[particle] *= ratios[dimension, bins[particle, dimension]]
    normalise(shares)
