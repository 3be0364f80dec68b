"""How a study's rewards have moved with time, which is the order of its decisions.

The rows are cut into periods. Each arm has its own level, in each context if those are few, and all share a baseline
that takes a random step from one period to the next. The steps' size is learned, and may be nil.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import logsumexp, ndtri, softmax

from dobandit.arrays import Floats, Ints

_MOST_PERIODS = 200
_LEAST_ROWS, _LEAST_EVENTS = 10, 3  # in a period. A long-tailed reward's events are its large values.
_STEPS = np.geomspace(1, 1e8, 33)  # variances of a step, as multiples of the least that the rows could show
_EVIDENCE = np.log(100)  # the Bayes factor from which the baseline has moved
_FALSE_CHANGES = 0.001
_SPLITS = 15  # The splits of the periods count as about so many independent tests.
_MOST_TESTED = 64  # cells, by their plays


class Baseline(NamedTuple):
    periods: Ints  # [row]
    levels: Floats  # [period]
    deviations: Callable[[Generator, int], Floats]
    """Draws [draw, period] of how the true levels differ from those."""
    overlap: Floats
    """For each period, how much it says about the arms' differences."""
    has_moved: bool


def baseline(scores: Floats, cells: Ints) -> Baseline | None:
    """`cells` numbers the rows' arms and contexts from 0. `None` if the rows are too few to tell."""
    plays = np.bincount(cells)
    misses = scores - (np.bincount(cells, scores) / plays.clip(1))[cells]
    if not (
        variance := misses @ misses / max(len(cells) - np.count_nonzero(plays), 1)
    ) > 1e-20 * scores @ scores / len(scores):
        return None
    standard = misses / variance**0.5
    events = (standard @ standard) ** 2 / np.square(standard).dot(np.square(standard))
    if (count := int(min(_MOST_PERIODS, len(cells) / _LEAST_ROWS, events / _LEAST_EVENTS))) < 2:
        return None
    periods = np.arange(len(cells)) * count // len(cells)
    table, sizes = sparse.csr_array((np.ones(len(cells)), (cells, periods))), np.bincount(periods)
    # Only what varies within a cell tells of the baseline.
    information = np.diag(sizes) - (table.T @ (table * (1 / plays.clip(1))[:, None])).toarray()
    summing = np.tri(count, count - 1, -1)
    strengths, directions = np.linalg.eigh(summing.T @ information @ summing)
    if strengths[-1] < 1:
        return None
    basis, strengths = summing @ directions, strengths.clip(0)
    pulls, steps = np.bincount(periods, standard) @ basis, _STEPS[:, None] / strengths[-1]
    variances = steps / (1 + steps * strengths)  # [step, direction]
    evidence = (variances * pulls**2 - np.log1p(steps * strengths)).sum(axis=1) / 2
    chances, basis = softmax(evidence), basis * variance**0.5
    centre = chances @ variances * pulls

    def deviations(rng: Generator, draws: int) -> Floats:
        own = variances[rng.choice(len(chances), draws, p=chances)]
        return (own * pulls - centre + np.sqrt(own) * rng.standard_normal(own.shape)) @ basis.T

    levels, overlap = basis @ centre, sizes - (table * table).sum(axis=0) / sizes
    has_moved = bool(logsumexp(evidence) - np.log(len(evidence)) > _EVIDENCE)
    return Baseline(periods, levels + (scores - levels[periods]).mean(), deviations, overlap, has_moved)


def change(scores: Floats, cells: Ints, found: Baseline, allowed: float) -> int:
    """The first row since some cell's lead over the others changed by more than is `allowed`, or 0.

    Only contrasts within a period count. Of the splits that fit about equally well, the latest is taken.
    """
    periods, sizes, plays = found.periods, np.bincount(found.periods), np.bincount(cells)
    misses = scores - found.levels[periods]
    misses -= (np.bincount(cells, misses) / plays.clip(1))[cells]
    misses -= (np.bincount(periods, misses) / sizes)[periods]
    tested = np.argsort(-plays)[:_MOST_TESTED]
    counts, sums, squares = (
        sparse.csr_array((own, (cells, periods)))[tested].toarray()
        for own in (np.ones(len(cells)), misses, misses**2)
    )
    shares, all_squares = counts / sizes, np.bincount(periods, misses**2)
    weights = counts * (1 - shares)
    parts = np.array(
        [
            weights,
            sums,
            weights * all_squares / (sizes - 1),
            squares * (1 - 2 * shares) + shares**2 * all_squares,
        ]
    )
    before = parts.cumsum(axis=2)[..., :-1]
    leads, variances = zip(
        *(
            (total / weight.clip(1e-9), (np.maximum(pooled, own) + misses.var()) / weight.clip(1e-9) ** 2)
            for weight, total, pooled, own in (before, parts.sum(axis=2, keepdims=True) - before)
        ),
        strict=True,
    )
    surprises = (np.square((np.abs(leads[1] - leads[0]) - allowed).clip(0)) / sum(variances)).max(axis=0)
    if surprises.max() < ndtri(_FALSE_CHANGES / 2 / len(tested) / _SPLITS) ** 2:
        return 0
    return int(periods.searchsorted(np.flatnonzero(surprises > surprises.max() - 2)[-1] + 1))
