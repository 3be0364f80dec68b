"""Fit p(y | z, x) on the log."""

from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.models.proxy.particles import Particles
from dobandit.models.proxy.smoothers import Smoother, smoothers
from dobandit.models.proxy.source import SourceRows

_FOLDS = 5


class Payoffs(NamedTuple):
    """Scores are in units of `spread`, around `centre`."""

    means: Floats  # [particle, arm]
    weights: Floats  # [particle, arm]: the rows that a mean is worth, or infinity if it is not learned alone
    doubts: Floats  # [arm]: the variance of an error that all of the arm's means share
    noise: float  # the variance of a score around its mean
    centre: float
    spread: float


def fit_payoffs(source: SourceRows, particles: Particles, arms: int) -> Payoffs:
    used = (source.arms >= 0) & ~np.isnan(source.scores)
    arm = source.arms[used]
    counts = source.counts[used]
    rows = particles.rows[used]
    nearest = particles.nearest[used]
    centre = float(np.average(source.scores[used], weights=counts))
    spread = float(np.average((source.scores[used] - centre) ** 2, weights=counts)) ** 0.5 or 1.0
    scores, shape = (source.scores[used] - centre) / spread, (len(particles.prior), arms)
    if particles.discrete:
        plays, sums = (
            np.bincount(nearest * arms + arm, own, np.prod(shape)).reshape(shape)
            for own in (counts, counts * scores)
        )
        squares = counts @ (scores - (sums / np.maximum(plays, 1))[nearest, arm]) ** 2
        noise = (squares + 1) / (counts.sum() - (plays > 0).sum() + 1)
        prior = noise / max(1 - noise, 0.05)  # A cell's prior is worth less, the more cells differ.
        return Payoffs(sums / (plays + prior), plays + prior, np.zeros(arms), float(noise), centre, spread)
    means, doubts, errors = np.zeros(shape), np.ones(arms), 1.0
    for index in range(arms):
        own = arm == index
        if own.sum() >= _FOLDS:
            smoother, error = _chosen(rows[own], counts[own], scores[own])
            means[:, index] = smoother(rows[own], counts[own], particles.points) @ scores[own]
            doubts[index], errors = 1 / counts[own].sum(), errors + error
    return Payoffs(means, np.full(shape, np.inf), doubts, errors / (counts.sum() + 1), centre, spread)


def _chosen(rows: Floats, counts: Floats, scores: Floats) -> tuple[Smoother, float]:
    """The simplest smoother that none beats by a standard error on held-out rows, since it must extrapolate."""
    folds = np.arange(len(scores)) % _FOLDS
    candidates = [
        _constant,
        *(_along(axis) for axis in range(rows.shape[1] * (rows.shape[1] > 1))),
        *(
            _around_line(own) if name.startswith("kernel") else own
            for name, own in smoothers(rows.shape[1], False).items()
        ),
    ]
    errors = np.empty((len(candidates), len(scores)))
    for own, smoother in zip(errors, candidates, strict=True):
        for fold in range(_FOLDS):
            rest = folds != fold
            own[~rest] = (
                counts[~rest]
                * (smoother(rows[rest], counts[rest], rows[~rest]) @ scores[rest] - scores[~rest]) ** 2
            )
    excess = errors - errors[errors.sum(axis=1).argmin()]
    first = int(np.argmax(excess.sum(axis=1) <= excess.std(axis=1) * len(scores) ** 0.5))
    return candidates[first], float(errors[first].sum())


def _constant(rows: Floats, counts: Floats, points: Floats) -> Floats:
    return np.tile(counts / counts.sum(), (len(points), 1))


def _around_line(kernel: Smoother) -> Smoother:
    """The kernel smooths what a line leaves. Alone, it would fall back to the overall mean beyond the log."""
    line = smoothers(1, False)["line"]

    def smoother(rows: Floats, counts: Floats, points: Floats) -> Floats:
        weights = kernel(rows, counts, points)
        # A line's weighted mean over the rows is its value at their weighted mean.
        return weights + line(rows, counts, points) - line(rows, counts, weights @ rows)

    return smoother


def _along(axis: int) -> Smoother:
    line = smoothers(1, False)["line"]
    return lambda rows, counts, points: line(rows[:, [axis]], counts, points[:, [axis]])
