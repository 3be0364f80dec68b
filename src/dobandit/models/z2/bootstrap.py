"""Estimates that arms share: every arm's z²ID formulas on an online bootstrap, combined by bMVWA."""

import math
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import compiled, kernel
from dobandit.models import tape
from dobandit.models.weights import least_variance

BASE, REWARD_STRIDE, FIRST_AXIS, END_OF_AXES = range(4)
ROWS, REFRESHED = range(2)

_IMAGINED = 16


@compiled
class Shared(NamedTuple):
    """A row is added to each replicate with its own exponential weight, so no row has to be kept."""

    registers: Floats  # [register, replicate]; the terms' counts are among them
    instructions: Ints
    terms: Ints  # [term, BASE | ...]
    axes: Ints  # [axis, slot | stride]
    source_starts: Ints  # where each source's entries begin in `source_terms`
    source_terms: Ints
    estimators: Ints  # [arm, estimator]: registers, then -1
    jitter: Floats  # exponential draws less 1; a row reads a stretch of them
    clock: Ints  # [ROWS | REFRESHED]
    means: Floats
    variances: Floats
    centred: Floats  # scratch, as are the rest
    centres: Floats
    covariance: Floats
    weights: Floats


@kernel
def absorb(shared: Shared, source: int, observation: Floats, success: float, count: float) -> None:
    """Count a row in every term that its source feeds. `success` is its reward, scaled to [0, 1]."""
    replicates = shared.registers.shape[1]
    shared.clock[ROWS] += 1
    start = shared.clock[ROWS] * 104_729 % (len(shared.jitter) - replicates)
    jitter, root = shared.jitter[start : start + replicates], math.sqrt(count)
    for entry in range(shared.source_starts[source], shared.source_starts[source + 1]):
        term = shared.terms[shared.source_terms[entry]]
        spot = float(term[BASE])
        for axis in range(term[FIRST_AXIS], term[END_OF_AXES]):
            spot += observation[shared.axes[axis, 0]] * shared.axes[axis, 1]
        share = success if term[REWARD_STRIDE] else 0.0
        if math.isnan(spot + share):
            continue
        for register, part in ((int(spot), 1 - share), (int(spot) + term[REWARD_STRIDE], share)):
            if part > 0:
                counts = shared.registers[register]
                for replicate in range(replicates):
                    counts[replicate] += part * (count + root * jitter[replicate])


def absorb_all(
    shared: Shared, sources: Ints, observations: Floats, successes: Floats, counts: Floats
) -> None:
    for row in range(len(counts)):
        if sources[row] >= 0:
            absorb(shared, sources[row], observations[row], successes[row], counts[row])
    refresh(shared)


@kernel
def refresh(shared: Shared) -> None:
    """bMVWA: evaluate each arm's estimators on the replicates, and weigh them for the least variance."""
    shared.clock[REFRESHED] = shared.clock[ROWS]
    tape.run(shared.instructions, shared.registers)
    replicates = shared.registers.shape[1]
    centred, covariance, weights = shared.centred, shared.covariance, shared.weights
    for arm in range(len(shared.means)):
        count = 0
        while count < shared.estimators.shape[1] and shared.estimators[arm, count] >= 0:
            values = shared.registers[shared.estimators[arm, count]]
            total = 0.0
            for replicate in range(replicates):
                total += values[replicate]
            shared.centres[count] = total / replicates
            for replicate in range(replicates):
                centred[count, replicate] = values[replicate] - shared.centres[count]
            for other in range(count + 1):
                total = 0.0
                for replicate in range(replicates):
                    total += centred[count, replicate] * centred[other, replicate]
                covariance[count, other] = covariance[other, count] = total / (replicates - 1)
            count += 1
        least_variance(covariance, count, weights)
        mean, variance = 0.0, 0.0
        for one in range(count):
            mean += weights[one] * shared.centres[one]
            for other in range(count):
                variance += weights[one] * weights[other] * covariance[one, other]
        shared.means[arm] = min(max(mean, 1e-9), 1 - 1e-9)
        shared.variances[arm] = max(variance, 1e-18)


def with_replicates(layout: Shared, counts: list[Ints], replicates: int, rng: np.random.Generator) -> Shared:
    """A fresh state. Each condition of a term starts with one imagined row, so an empty cell is uncertain.

    In a term with many conditions those rows would outweigh the data, and their errors would average out to a
    confident 1/2. There all conditions share a few rows, with the same levels.
    """
    registers = np.ones((len(layout.registers), replicates))
    for term in counts:
        conditions, levels = term.shape
        draws = rng.standard_gamma(
            1 / levels, (conditions if conditions <= _IMAGINED else 1, levels, replicates)
        )
        registers[term] = np.maximum(draws, 1e-30) * min(1, _IMAGINED / conditions)
    arms, most = layout.estimators.shape
    return layout._replace(
        registers=registers,
        jitter=rng.standard_exponential(16_381 + replicates) - 1,
        clock=np.zeros(2, dtype=np.int64),
        means=np.zeros(arms),
        variances=np.zeros(arms),
        centred=np.zeros((most, replicates)),
        centres=np.zeros(most),
        covariance=np.zeros((most, most)),
        weights=np.zeros(most),
    )
