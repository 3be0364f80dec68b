"""Kernel ridge regressions of a score on many numbers, on a few of the rows as centres (Williams and Seeger 2001)."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats

FITS = 16
CENTRES = 128
_RIDGE = 0.1  # the noise's variance, over the signal's
_JITTER = (
    0.3  # Each fit sees the scores with so many standard deviations of noise added, so that the fits differ.
)


class Scaling(NamedTuple):
    """It gives the numbers a total variance of 1, whatever their units are."""

    means: Floats
    factors: Floats

    @classmethod
    def of(cls, numbers: Floats) -> "Scaling":
        """A number's range counts beside its variance, or one that is nearly constant would dwarf the others."""
        known = np.ma.masked_invalid(numbers)
        variances = known.var(axis=0).filled(0)
        squares = variances + np.square(known.ptp(axis=0).filled(0) / 4)
        inverses = np.divide(1, squares, out=np.zeros(len(squares)), where=variances > 1e-100)
        return cls(known.mean(axis=0).filled(0), np.sqrt(inverses / max(variances @ inverses, 1e-9)))

    def points(self, numbers: Floats) -> Floats:
        """An unknown value is put at the mean."""
        return np.where(np.isfinite(numbers), numbers - self.means, 0.0) * self.factors


class KernelRidge(NamedTuple):
    scaling: Scaling
    centres: Floats  # [centre, number]
    weights: Floats  # [centre, fit]

    def predict(self, numbers: Floats) -> Floats:
        """[row, fit]"""
        return _kernel(self.scaling.points(numbers), self.centres) @ self.weights


def kernel_ridge(rng: Generator, scaling: Scaling, numbers: Floats, scores: Floats) -> KernelRidge:
    points, chosen = scaling.points(numbers), rng.permutation(len(scores))[:CENTRES]
    design = _kernel(points, points[chosen])
    targets = scores[:, None] - scores.mean() + rng.normal(0, _JITTER * scores.std(), (len(scores), FITS))
    precision = design.T @ design + _RIDGE * design[chosen] + 1e-6 * np.eye(len(chosen))
    return KernelRidge(scaling, points[chosen], np.linalg.solve(precision, design.T @ targets))


def _kernel(points: Floats, centres: Floats) -> Floats:
    squares = np.square(points).sum(axis=1)[:, None] + np.square(centres).sum(axis=1)
    return np.exp(np.minimum(2 * points @ centres.T - squares, 0))
