"""How a study's rewards have moved with time, which is the order of its decisions.

The rows are cut into periods. Each *cell*, which is an arm in a context, has its own level. All share a baseline that
takes a random step from one period to the next, of a size that is learned and may be nil. At one time the cells may
also have jumped, together or apart. These explanations are weighed by their marginal likelihoods.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import logsumexp, softmax

from dobandit.arrays import Floats, Ints

_MOST_PERIODS = 128
_LEAST_ROWS, _LEAST_EVENTS = 10, 3  # in a period. A long-tailed reward's events are its large values.
_STEPS = np.geomspace(1, 1e8, 17)  # variances of a step, as multiples of the least that the rows could show
_MEMORY = 0.03  # The share of the study for which a step of a cycle lasts.
_STRAIGHT = 3.0  # A trend's first slope, over all of its later turns.
_JUMPS = 0.1, 0.3, 1.0  # typical sizes, in standard deviations of the reward
_MOST_TESTED = 12  # cells that may jump apart, by their plays
# The Bayes factors that it takes for the baseline to have moved, and for the cells to have jumped apart rather than
# together.
_MOVED, _APART = 30.0, 10.0
_SUSPECT = 4.5  # standard errors of a change in a context's effect, from which it is looked into
_SWINGS = 3  # One is a change, and two are a passing event.
_LATE = 0.9  # The quantile of a jump's time from which rows count, so that few earlier ones are among them.


class _Courses(NamedTuple):
    """[period, step]: what each step adds to the baseline."""

    wandering: Floats
    cycling: Floats
    trending: Floats


class _Walk(NamedTuple):
    basis: Floats  # [period, direction]
    gradients: Floats
    variances: Floats  # [size of step, direction], of which the first size is nil
    evidence: Floats
    """For each size, the log odds against nil."""


def period_count(scores: Floats, cells: Ints) -> int:
    squares = np.square(_misses(scores, cells))
    if not squares.sum() > 1e-20 * (scores @ scores):
        return 0
    events = squares.sum() / (squares / squares.sum() @ squares)
    return int(min(_MOST_PERIODS, len(cells) / _LEAST_ROWS, events / _LEAST_EVENTS))


def refined(scores: Floats, cells: Ints, contexts: Floats, count: int) -> Ints:
    """The cells, halved along the context whose effect in some cell has most plainly changed, if one has.

    An arm can gain in some contexts what it loses in others, and so keep its level.
    """
    misses, periods = _misses(scores, cells), np.arange(len(cells)) * count // len(cells)
    tested = np.argsort(-np.bincount(cells), kind="stable")[:_MOST_TESTED]
    places, size = periods * (cells.max() + 1) + cells, count * (cells.max() + 1)
    found, bar = cells, _SUSPECT
    for column in np.nan_to_num(contexts, nan=-np.inf).T:
        middle = np.quantile(column, 0.5, method="lower")
        is_high = column > middle if middle < column.max() else column == middle
        sides = _misses(1.0 * is_high, cells)
        # All are [split, cell]: the sums before each split, and in the last row those of all rows.
        weights, sums, squares = (
            np.bincount(places, own, size).reshape(count, -1)[:, tested].cumsum(axis=0)
            for own in (sides**2, sides * misses, np.square(sides * misses))
        )
        shares = weights / (weights[-1] + 1e-9)
        observed = squares * (1 - shares) ** 2 + (squares[-1] - squares) * shares**2
        variances = np.maximum(observed, squares[-1] * shares * (1 - shares)) + misses.var()
        if (deviate := np.max(np.abs(sums - shares * sums[-1]) / np.sqrt(variances))) > bar:
            found, bar = np.unique(2 * cells + is_high, return_inverse=True)[1], deviate
    return found


class Drift:
    """`cells` numbers the rows' cells from 0, and `count` is their `period_count`."""

    def __init__(self, scores: Floats, cells: Ints, count: int) -> None:
        self._cells, self._plays, misses = cells, np.bincount(cells), _misses(scores, cells)
        spread = (misses @ misses / max(len(cells) - len(self._plays), 1)) ** 0.5
        self._misses, self.periods = misses / spread, np.arange(len(cells)) * count // len(cells)
        table, sizes = self._tabled(np.ones(len(cells))), np.bincount(self.periods)
        self.overlap = sizes - (table * table).sum(axis=0) / sizes
        """For each period, how much it says about the cells' differences."""
        # Only what varies within a cell tells of the baseline.
        information = np.diag(sizes) - (table.T @ (table * (1 / self._plays)[:, None])).toarray()
        gradients = np.bincount(self.periods, self._misses).astype(np.float64)
        fits = [_walk(information, gradients, summing) for summing in _courses(count)]
        self._basis, self._gradients, self._variances, self._evidence = max(
            fits, key=lambda fit: logsumexp(fit.evidence)
        )
        self._chances, self._spread = np.r_[0, softmax(self._evidence[1:])], spread
        self._centre = self._chances @ self._variances * self._gradients
        levels = spread * self._basis @ self._centre
        self.levels = levels + (scores - levels[self.periods]).mean()
        """The baseline in each period, if it has moved."""

    @cached_property
    def has_moved(self) -> bool:
        return bool(logsumexp(self._evidence[1:]) > 0)

    @property
    def is_cycle(self) -> bool:
        """Whether the baseline has swung between the highest and lowest thirds of its range again and again."""
        offsets = self.levels - (self.levels.max() + self.levels.min()) / 2
        sides = np.sign(offsets[np.abs(offsets) > np.ptp(self.levels) / 6])
        return bool(np.count_nonzero(np.diff(sides)) >= _SWINGS)

    @property
    def has_fallen(self) -> bool:
        """Whether the baseline has ever lost a third of its range."""
        return bool((np.maximum.accumulate(self.levels) - self.levels).max() > np.ptp(self.levels) / 3)

    def errors(self, rng: Generator, draws: int) -> Floats:
        """[draw, period]: how the true levels differ from `levels`."""
        own = self._variances[rng.choice(len(self._chances), draws, p=self._chances)]
        drawn = own * self._gradients + np.sqrt(own) * rng.standard_normal(own.shape)
        return self._spread * (drawn - self._centre) @ self._basis.T

    def change(self, roughness: float) -> int:
        """The first row since the cells jumped apart, or 0. A jump of `roughness` standard deviations is none."""
        tested = np.argsort(-self._plays, kind="stable")[:_MOST_TESTED]
        if len(tested) < 2:
            return 0
        counts, sums, squares = (self._tabled(self._misses**power)[tested].toarray() for power in range(3))
        # For each split of the periods, a cell's jump is one more column of the regression. All are [split, cell].
        later = _from_each(counts)
        shares = later / counts.sum(axis=1)
        weights = later * (1 - shares)
        columns = counts[..., None] * self._basis
        columns = _from_each(columns) - shares[..., None] * columns.sum(axis=1)
        observed = _from_each(squares) * (1 - 2 * shares) + shares**2 * squares.sum(axis=1)
        # A rarely played cell's one large reward is no jump.
        excess = np.maximum(observed / (weights + 1e-9), 1.0)
        shared = np.average(excess, axis=1, weights=weights + 1e-9, keepdims=True)
        alike, apart = [], []
        for variances, evidence in zip(self._variances, self._evidence, strict=True):
            gradients = _from_each(sums) - columns @ (variances * self._gradients)
            information = weights[..., None] * np.eye(len(tested)) - (
                columns * variances
            ) @ columns.transpose(0, 2, 1)
            strengths, directions = np.linalg.eigh(information)
            damping = np.einsum("scd,sc->sd", directions**2, excess) ** -0.5
            each = damping * np.einsum("scd,sc->sd", directions, gradients), strengths.clip(0)
            together = (
                gradients.sum(axis=1, keepdims=True) / shared**0.5,
                information.sum(axis=(1, 2))[:, None].clip(0),
            )
            jumping = evidence - np.log(len(_JUMPS)) - (0 if variances.any() else np.log(_MOVED))
            apart += [jumping + _evidence(*each, size) for size in _JUMPS]
            alike += [
                evidence + _evidence(*each, roughness),
                *(jumping + _evidence(*together, size) for size in _JUMPS),
            ]
        if logsumexp(apart) - logsumexp(alike) < np.log(_APART):
            return 0
        split = softmax(logsumexp(apart, axis=0)).cumsum().searchsorted(_LATE)
        return int(self.periods.searchsorted(split + 1))

    def _tabled(self, values: Floats) -> sparse.csr_array:
        """[cell, period]"""
        return sparse.csr_array((values, (self._cells, self.periods)))


def _courses(count: int) -> _Courses:
    ages = (np.arange(count)[:, None] - np.arange(count)).clip(0).astype(np.float64)
    turns = np.r_[_STRAIGHT * count**0.5, np.ones(count - 1)]
    return _Courses(np.tri(count), np.tril(np.exp(-ages / (_MEMORY * count))), ages * turns / count)


def _walk(information: Floats, gradients: Floats, summing: Floats) -> _Walk:
    """In the directions that are independent in both the prior and the rows, every size of step is a cheap fit."""
    strengths, directions = np.linalg.eigh(summing.T @ information @ summing)
    basis, strengths = summing @ directions, strengths.clip(0)
    gradients, steps = gradients @ basis, np.r_[0, _STEPS / max(strengths[-1], 1.0)][:, None]
    variances = steps / (1 + steps * strengths)
    evidence = (variances * gradients**2 - np.log1p(steps * strengths)).sum(axis=1) / 2
    evidence[1:] -= np.log(_MOVED * len(_STEPS) * len(_Courses._fields))
    return _Walk(basis, gradients, variances, evidence)


def _misses(scores: Floats, cells: Ints) -> Floats:
    return scores - (np.bincount(cells, scores) / np.bincount(cells))[cells]


def _from_each(values: Floats) -> Floats:
    """From [cell, period, ...] to [split, cell, ...]: the sums from each period on, but the first."""
    return values[:, ::-1].cumsum(axis=1)[:, -2::-1].swapaxes(0, 1)


def _evidence(gradients: Floats, strengths: Floats, size: float) -> Floats:
    """The log Bayes factor for independent normal effects of this size along the last axis, against none."""
    return (gradients**2 * size**2 / (1 + size**2 * strengths) - np.log1p(size**2 * strengths)).sum(
        axis=-1
    ) / 2
