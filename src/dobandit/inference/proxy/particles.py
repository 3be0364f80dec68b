"""The values that the hidden context may take: its levels, a grid, or points from the log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.errors import TooLarge
from dobandit.identification.factors import Floats, Ints
from dobandit.inference.proxy.features import NUMBER, Features, encoded, features_of

MAX_LEVELS = 500

_GRID, _POINTS = 64, 400
_REACH = 2.5  # How far beyond the log's own spread the present population may lie.
_BEYOND = 0.1  # The prior chance of that.


class Particles(NamedTuple):
    values: Floats  # [particle, hidden variable]
    points: Floats  # the same as features
    rows: Floats  # the log's rows as features
    nearest: Ints  # each row's particle
    prior: Floats
    outside: Floats  # 1 for a particle beyond what the log covers
    discrete: bool
    features: Features


def particles_of(hidden: Floats, sizes: Sequence[int], counts: Floats, rng: Generator) -> Particles:
    if all(sizes):
        values, nearest = np.unique(hidden, axis=0, return_inverse=True)
        if len(values) > MAX_LEVELS:
            raise TooLarge(
                f"The hidden context has {len(values):,} levels, and the limit is {MAX_LEVELS}. Mark it float."
            )
        points, flat = np.eye(len(values)), np.full(len(values), 1 / len(values))
        return Particles(
            values, points, points[nearest], nearest, flat, 0 * flat, True, features_of(hidden, sizes)
        )
    features = features_of(hidden, sizes)
    if (features.kinds == NUMBER).sum() == hidden.shape[1] == 1:
        low, high, spread = hidden.min(), hidden.max(), hidden.std()
        values = np.linspace(low - _REACH * spread, high + _REACH * spread, _GRID)[:, None]
        outside = (values[:, 0] < low) | (values[:, 0] > high)
    else:
        inside = hidden[rng.choice(len(hidden), min(_POINTS, len(hidden)), replace=False)]
        centre = np.average(hidden, axis=0, weights=counts)
        wider = inside[: _POINTS // 2]
        values = np.r_[inside, np.where(np.equal(sizes, 0), centre + _REACH * (wider - centre), wider)]
        outside = ((values < hidden.min(axis=0)) | (values > hidden.max(axis=0))).any(axis=1)
    prior = np.where(outside, _BEYOND / max(outside.sum(), 1), (1 - _BEYOND) / (~outside).sum())
    points, rows = encoded(features, values), encoded(features, hidden)
    nearest = squared_distances(rows, points).argmin(axis=1)
    return Particles(
        values, points, rows, nearest, prior / prior.sum(), outside.astype(float), False, features
    )


def squared_distances(one: Floats, other: Floats) -> Floats:
    return np.maximum((one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T, 0)
