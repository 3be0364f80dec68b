"""Sums of scores, and the draws of their mean that a Bayesian bootstrap of batches of rows gives (Rubin 1981)."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import ndtri

from dobandit.analysis.adjustment.scores import Parts
from dobandit.analysis.adjustment.units import Units
from dobandit.arrays import Bools, Floats

BATCHES = 512

_CONFLICT = 0.01  # the chance that mediators which do carry the whole effect seem not to


class Mean(NamedTuple):
    """Each is [..., column]."""

    centres: Floats
    errors: Floats
    """[batch, column]: what each batch adds to the error."""
    shares: Floats
    """Of the cases that each column is about."""
    rows: Floats
    """Kish's effective number of those that played it."""
    uncovered: Floats
    unreached: Floats
    """The share of the cases by which the weights fall short, and its standard error."""


class Tally:
    """A column is an arm, or a rule for the cases in which it picks one of these arms."""

    def __init__(self, columns: int) -> None:
        self._totals = np.zeros((len(Parts._fields) + 2, columns))
        self._batches = np.zeros((len(self._totals), BATCHES, columns))
        self._squares, self._least = np.zeros(columns), np.full(BATCHES, np.inf)

    def add(self, own: Units, parts: Parts, applies: Bools) -> None:
        """`applies` is [column, row]. Where it is false, the parts are 0."""
        batches, rows = own.numbers % BATCHES, np.arange(len(own.numbers))
        spreads = sparse.csr_array((np.sqrt(own.counts) * own.weights, (batches, rows)), (BATCHES, len(rows)))
        for index, part in enumerate((*parts, 1.0 * applies, np.ones(applies.shape))):
            self._totals[index] += part @ (own.counts * own.weights)
            self._batches[index] += spreads @ part.T
        self._squares += np.square(parts.weights * own.weights) @ own.counts
        np.minimum.at(self._least, batches, own.counts)

    def mean(self) -> Mean:
        """Weights are scaled to add up to the cases, which takes out their own noise (Hájek 1971)."""
        total = self._totals[-1].clip(1e-300)
        predicted, weights, direct, smoothed, uncovered, shares, _ = means = self._totals / total
        errors = (self._batches - means[:, None] * self._batches[-1]) / total
        gap = np.abs(direct - smoothed) > -ndtri(_CONFLICT / 2 / len(direct)) * _sizes(errors[2] - errors[3])
        which = 2 if gap.any() or _sizes(errors[2]).sum() < _sizes(errors[3]).sum() else 3
        residual, stretch = (
            np.divide(own, weights, out=0 * own, where=weights > 0) for own in (means[which], shares)
        )
        return Mean(
            centres=predicted + residual * shares,
            errors=errors[0] + residual * errors[5] + stretch * (errors[which] - residual * errors[1]),
            shares=shares,
            rows=self._totals[1] ** 2 / self._squares.clip(1e-300),
            uncovered=uncovered,
            unreached=np.array([shares - weights, _sizes(errors[5] - errors[1])]),
        )

    def noise(self, normals: Floats) -> Floats:
        """[draw, batch], as standardised gamma variables (Wilson and Hilferty 1931). A rare event keeps its skew."""
        shapes = self._least.clip(1, 1e9)
        return np.sqrt(shapes) * ((1 - 1 / (9 * shapes) + normals / (3 * np.sqrt(shapes))) ** 3 - 1)


def unseen(mean: Mean, surprises: Floats, rng: Generator, count: int) -> Floats:
    """[draw, column]: one more row, with the lowest or highest of [2, column], for what has not happened yet."""
    shape = count, len(mean.rows)
    extremes = np.where(rng.random(shape) < 0.5, *surprises)
    return rng.standard_exponential(shape) * extremes * mean.shares / (mean.rows + 1)


def _sizes(errors: Floats) -> Floats:
    return np.sqrt(np.square(errors).sum(axis=0))
