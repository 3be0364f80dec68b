"""Every arm's z²ID formulas on an online bootstrap, combined by bMVWA."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.models import tape
from dobandit.models.weights import least_variance

TERM = np.dtype(
    [(field, np.int64) for field in ("base", "reward_stride", "first_axis", "end_of_axes")], align=True
)
AXIS = np.dtype([("slot", np.int64), ("stride", np.int64)], align=True)

_IMAGINED = 16  # rows of a term's prior, at most
_JITTERS, _STEP = 16_381, 104_729  # Both are prime, so rows read all stretches of the jitter in turn.
_EMPTY = 1e-30  # No count is zero, so that every ratio is defined.


class Plan(NamedTuple):
    """How rows feed terms, and terms the arms' estimators."""

    registers: int
    instructions: NDArray[np.void]
    terms: NDArray[np.void]
    axes: NDArray[np.void]
    source_starts: Ints  # where each source's entries begin in `source_terms`
    source_terms: Ints
    estimators: Ints  # [arm, estimator]: registers, then -1
    arm_sources: Ints  # The logs' origins are the first sources.


@compiled
class OnlineBootstrap(NamedTuple):
    """A row is added to each replicate with its own exponential weight, so no row has to be kept.

    An arm's draws are from the Beta distribution with its estimate's mean and variance. Scores are kept in [0, 1].
    """

    plan: Plan
    registers: Floats  # [register, replicate]; the terms' counts are among them
    jitter: Floats  # exponential draws less 1; a row's order says which stretch of them it reads
    means: Floats
    variances: Floats
    low: float
    span: float

    def learn(self, rows: Rows) -> None:
        _learn(self, rows)

    def refresh(self, rng: Generator) -> None:
        _combine(self)

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        means = np.empty((len(contexts), draws, len(actions.arms)))
        _draw(self, rng, actions.arms, means)
        return means


def online_bootstrap(
    plan: Plan, counts: list[Ints], replicates: int, scale: tuple[float, float], rng: Generator
) -> OnlineBootstrap:
    """Each condition of a term starts with one imagined row, so an empty cell is uncertain.

    In a term with many conditions those rows would outweigh the data, and their errors would average out to a
    confident 1/2. There all conditions share a few rows, with the same levels.
    """
    registers = np.ones((plan.registers, replicates))
    for term in counts:
        conditions, levels = term.shape
        draws = rng.standard_gamma(
            1 / levels, (conditions if conditions <= _IMAGINED else 1, levels, replicates)
        )
        registers[term] = np.maximum(draws, _EMPTY) * min(1, _IMAGINED / conditions)
    return OnlineBootstrap(
        plan=plan,
        registers=registers,
        jitter=rng.standard_exponential(_JITTERS + replicates) - 1,
        means=np.zeros(len(plan.estimators)),
        variances=np.zeros(len(plan.estimators)),
        low=scale[0],
        span=scale[1],
    )


@tiered
def absorb_logged(
    model: OnlineBootstrap, first: int, sources: Ints, observations: Floats, counts: Floats
) -> None:
    """Rows of logs are ordered backwards from `first`, so that none reads the jitter of an early result."""
    for row in range(len(counts)):
        if sources[row] >= 0:
            _absorb(model, sources[row], -first - row, observations[row], counts[row])


@tiered
def _learn(model: OnlineBootstrap, rows: Rows) -> None:
    for row in range(len(rows.weights)):
        if rows.actions.arms[row] != NOT_OFFERED:
            source = model.plan.arm_sources[rows.actions.arms[row]]
            _absorb(model, source, rows.order[row], rows.observations[row], rows.weights[row])


@compiled
def _absorb(model: OnlineBootstrap, source: int, order: int, observation: Floats, weight: float) -> None:
    """Count a row in every term that its source feeds."""
    plan, replicates, start = model.plan, model.registers.shape[1], order * _STEP % _JITTERS
    jitter, root = model.jitter[start : start + replicates], math.copysign(math.sqrt(abs(weight)), weight)
    for entry in range(plan.source_starts[source], plan.source_starts[source + 1]):
        term = plan.terms[plan.source_terms[entry]]
        spot = float(term["base"])
        for axis in range(term["first_axis"], term["end_of_axes"]):
            spot += observation[plan.axes[axis]["slot"]] * plan.axes[axis]["stride"]
        share = (observation[-1] - model.low) / model.span if term["reward_stride"] else 0.0
        if math.isnan(spot + share):
            continue
        for register, part in ((int(spot), 1 - share), (int(spot) + term["reward_stride"], share)):
            counts = model.registers[register]
            for replicate in range(replicates if part > 0 else 0):
                counts[replicate] = max(
                    counts[replicate] + part * (weight + root * jitter[replicate]), _EMPTY
                )


@tiered
def _combine(model: OnlineBootstrap) -> None:
    """bMVWA: evaluate each arm's estimators on the replicates, and weigh them for the least variance."""
    tape.run(model.plan.instructions, model.registers)
    estimators = model.plan.estimators
    replicates = model.registers.shape[1]
    most = model.plan.estimators.shape[1]
    centred, covariance = np.empty((most, replicates)), np.empty((most, most))
    centres, weights = np.empty(most), np.empty(most)
    for arm in range(len(model.means)):
        count = 0
        while count < most and estimators[arm, count] >= 0:
            values, total = model.registers[estimators[arm, count]], 0.0
            for replicate in range(replicates):
                total += values[replicate]
            centres[count] = total / replicates
            for replicate in range(replicates):
                centred[count, replicate] = values[replicate] - centres[count]
            for other in range(count + 1):
                total = 0.0
                for replicate in range(replicates):
                    total += centred[count, replicate] * centred[other, replicate]
                covariance[count, other] = covariance[other, count] = total / (replicates - 1)
            count += 1
        least_variance(covariance, count, weights)
        mean, variance = 0.0, 0.0
        for one in range(count):
            mean += weights[one] * centres[one]
            for other in range(count):
                variance += weights[one] * weights[other] * covariance[one, other]
        model.means[arm], model.variances[arm] = min(max(mean, 1e-9), 1 - 1e-9), max(variance, 1e-18)


@tiered
def _draw(model: OnlineBootstrap, rng: Generator, arms: Ints, out: Floats) -> None:
    for row in range(len(out)):
        for action in range(len(arms)):
            mean = model.means[arms[action]]
            size = max(mean * (1 - mean) / model.variances[arms[action]] - 1, 1.0)
            for draw in range(out.shape[1]):
                won = rng.standard_gamma(mean * size)
                chance = won / max(won + rng.standard_gamma((1 - mean) * size), 1e-300)
                out[row, draw, action] = model.low + model.span * chance
