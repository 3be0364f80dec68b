"""Independent arms: the rewards are tallied for each arm and context apart."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError
from dobandit.models.moments import Moments, accumulate, no_moments

MAX_CELLS = 5_000_000

# The pooled variance counts as so many plays, so that a few equal rewards end no arm's trial.
_POOLED_PLAYS = 4.0


@compiled
class Independent(NamedTuple):
    """Beta posteriors under a uniform prior for a two-valued reward, and Student ones for any other.

    Scores are kept as `(score - low) / span`, which lies in [0, 1] if the reward has levels.
    """

    moments: Moments  # [context, arm]
    totals: Moments  # [context]
    context_sizes: Ints
    low: float
    span: float
    bounded: bool
    binary: bool
    first_variance: float  # Until two rewards differ: wide enough for any arm to win, whatever it costs.

    def learn(self, rows: Rows) -> None:
        _tally(self, rows)

    def refresh(self, rng: Generator) -> None:
        pass

    def forget(self) -> None:
        self.moments[:] = 0
        self.totals[:] = 0

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        means = np.empty((len(contexts), draws, len(actions.arms)))
        _draw(self, rng, actions.arms, contexts, means)
        return means

    def estimate(self, actions: Actions, contexts: Floats) -> tuple[Floats, Floats]:
        return _estimate(self, actions.arms, contexts)


def keeps_apart(setup: Setup) -> bool:
    """Whether every context can have its own tally."""
    sizes = setup.encoding.context_sizes
    return all(sizes) and math.prod(size + 1 for size in sizes) * len(setup.arms) <= MAX_CELLS


def independent(setup: Setup) -> Independent:
    if not keeps_apart(setup):
        raise ProblemError(
            f"This policy keeps each context apart, so the context needs levels, and at most {MAX_CELLS:,} "
            'contexts times arms. Use policy="auto", "thompson" or "linucb".'
        )
    sizes = [size + 1 for size in setup.encoding.context_sizes]  # One more for "not known".
    scores, (low, span) = set(setup.encoding.scores or ()), setup.encoding.scale
    return Independent(
        moments=no_moments(math.prod(sizes), len(setup.arms)),
        totals=no_moments(math.prod(sizes)),
        context_sizes=np.array(sizes, dtype=np.int64),
        low=low,
        span=span,
        bounded=bool(scores),
        binary=0 < len(scores) <= 2,
        first_variance=max(1.0, float(setup.costs.max() / span) ** 2),
    )


@compiled
def cell_of(sizes: Ints, context: Floats) -> int:
    cell = 0
    for index in range(len(sizes)):
        cell = cell * sizes[index] + (sizes[index] - 1 if math.isnan(context[index]) else int(context[index]))
    return cell


@compiled
def variance(model: Independent, cell: int, arm: int) -> float:
    """An arm's variance, shrunk towards that over all arms."""
    own, total = model.moments[cell, arm], model.totals[cell]
    pooled = total["squares"] / (total["count"] - 1) if total["squares"] > 0 else model.first_variance
    return (own["squares"] + _POOLED_PLAYS * pooled) / (max(own["count"] - 1, 0.0) + _POOLED_PLAYS)


@compiled
def _student(model: Independent, cell: int, arm: int) -> tuple[float, float]:
    """An arm's mean and its standard error, under a prior worth one play at the pooled mean."""
    own = model.moments[cell, arm]
    mean = own["mean"] + (model.totals[cell]["mean"] - own["mean"]) / (own["count"] + 1)
    return mean, math.sqrt(variance(model, cell, arm) / (own["count"] + 1))


@tiered
def _estimate(model: Independent, arms: Ints, contexts: Floats) -> tuple[Floats, Floats]:
    means, errors = np.empty((len(contexts), len(arms))), np.empty((len(contexts), len(arms)))
    for row in range(len(contexts)):
        cell = cell_of(model.context_sizes, contexts[row])
        for action in range(len(arms)):
            if model.binary:
                own = model.moments[cell, arms[action]]
                mean = (own["count"] * own["mean"] + 1) / (own["count"] + 2)
                error = math.sqrt(mean * (1 - mean) / (own["count"] + 3))
            else:
                mean, error = _student(model, cell, arms[action])
            means[row, action], errors[row, action] = model.low + model.span * mean, model.span * error
    return means, errors


@tiered
def _tally(model: Independent, rows: Rows) -> None:
    for row in range(len(rows.weights)):
        if rows.actions.arms[row] != NOT_OFFERED:
            cell = cell_of(model.context_sizes, rows.contexts[row])
            value = (rows.observations[row, -1] - model.low) / model.span
            accumulate(model.moments[cell, rows.actions.arms[row]], value, rows.weights[row])
            accumulate(model.totals[cell], value, rows.weights[row])


@tiered
def _draw(model: Independent, rng: Generator, arms: Ints, contexts: Floats, out: Floats) -> None:
    for row in range(len(contexts)):
        cell = cell_of(model.context_sizes, contexts[row])
        for action in range(len(arms)):
            own = model.moments[cell, arms[action]]
            plays = own["count"]
            if model.binary:
                wins = plays * own["mean"]
                losses = max(plays - wins, 0.0)
                for draw in range(out.shape[1]):
                    won = rng.standard_gamma(1 + wins)
                    out[row, draw, action] = model.low + model.span * won / (
                        won + rng.standard_gamma(1 + losses)
                    )
                continue
            centre, error = _student(model, cell, arms[action])
            for draw in range(out.shape[1]):
                mean = centre + error * rng.standard_t(plays + _POOLED_PLAYS)
                out[row, draw, action] = model.low + model.span * (
                    min(max(mean, 0.0), 1.0) if model.bounded else mean
                )
