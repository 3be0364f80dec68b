"""Ways to estimate a mean as a function of the hidden context. Each gives the rows' weights at some points."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dobandit.arrays import Floats
from dobandit.models.proxy.particles import squared_distances

Smoother = Callable[[Floats, Floats, Floats], Floats]
"""From the rows' points, their counts and the points asked about, to weights [point, row]."""


def smoothers(dimensions: int, discrete: bool) -> dict[str, Smoother]:
    """Simplest first."""
    if discrete:
        return {"level means": _level_means}
    splines = {"line": 0, "spline": 3, "fine spline": 7}
    return {name: partial(_spline, knots) for name, knots in splines.items()} | {
        f"kernel {width}": partial(_kernel, width * max(dimensions, 1) ** 0.3) for width in (0.25, 0.15)
    }


def _level_means(rows: Floats, counts: Floats, points: Floats) -> Floats:
    weights = points @ rows.T * counts + counts / counts.sum()
    return weights / weights.sum(axis=1, keepdims=True)


def _spline(knots: int, rows: Floats, counts: Floats, points: Floats) -> Floats:
    """Additive and piecewise linear, so it carries on in a straight line beyond the log."""
    places = np.quantile(rows, np.arange(1, knots + 1) / (knots + 1), axis=0)

    def basis(at: Floats) -> Floats:
        return np.hstack([np.ones((len(at), 1)), at, *(np.maximum(at - place, 0) for place in places)])

    design = basis(rows)
    ridge = np.diag([1e-9] + [0.1] * rows.shape[1] + [1.0] * (knots * rows.shape[1]))
    return basis(points) @ np.linalg.solve(design.T * counts @ design + ridge, design.T * counts)


def _kernel(width: float, rows: Floats, counts: Floats, points: Floats) -> Floats:
    """Nadaraya and Watson's, with a tenth of a row at the overall mean.

    Far from the log it therefore expects anything, and claims the proxies that look like none in the log.
    """
    distances = squared_distances(points, rows).astype(np.float32)
    weights = (np.exp(np.maximum(distances / np.float32(-2 * width**2), -50)) + 0.1 / counts.sum()) * counts
    return weights / weights.sum(axis=1, keepdims=True)
