"""The values that the hidden context may take: its levels, a grid, or points from the log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.errors import TooLarge
from dobandit.models.proxy.features import NUMBER, Features, encoded, features_of

MAX_LEVELS = 500

_GRID, _POINTS, _BINS = 96, 800, 32
_REACH = 2.0  # How many of the log's standard deviations beyond its range the present population may lie.


class Particles(NamedTuple):
    values: Floats  # [particle, hidden variable]
    points: Floats  # the same as features
    rows: Floats  # the log's rows as features
    nearest: Ints  # each row's particle
    prior: Floats
    outside: Floats  # 1 for a particle beyond what the log covers
    discrete: bool
    features: Features
    bins: Ints  # [particle, dimension]: P*(z) is learned one dimension at a time, in these bins
    spreads: Floats  # [dimension]: the log's standard deviation in bins, or 0 for levels


def particles_of(hidden: Floats, sizes: Sequence[int], rng: Generator) -> Particles:
    if all(sizes):
        values, nearest = np.unique(hidden, axis=0, return_inverse=True)
        if len(values) > MAX_LEVELS:
            raise TooLarge(
                f"The hidden context has {len(values):,} levels, and the limit is {MAX_LEVELS}. Mark it float."
            )
        points, flat = np.eye(len(values)), np.full(len(values), 1 / len(values))
        return Particles(
            values,
            points,
            points[nearest],
            nearest,
            flat,
            0 * flat,
            True,
            features_of(hidden, sizes),
            np.arange(len(values))[:, None],
            np.zeros(1),
        )
    features = features_of(hidden, sizes)
    low = hidden.min(axis=0) - _REACH * hidden.std(axis=0)
    high = hidden.max(axis=0) + _REACH * hidden.std(axis=0)
    if (features.kinds == NUMBER).sum() == hidden.shape[1] == 1:
        values = np.linspace(low, high, _GRID)
    else:
        inside = hidden[rng.choice(len(hidden), min(_POINTS, len(hidden)), replace=False)]
        # As many again are moved along one axis each, to anywhere within reach.
        moved, axes = inside.copy(), rng.choice(np.flatnonzero(np.equal(sizes, 0)), len(inside))
        moved[np.arange(len(moved)), axes] = rng.uniform(low[axes], high[axes])
        values = np.r_[inside, moved]
    outside = ((values < hidden.min(axis=0)) | (values > hidden.max(axis=0))).any(axis=1)
    prior = np.ones(len(values))
    numeric, width = np.equal(sizes, 0), (high - low + 1e-300) / _BINS
    bins = np.where(numeric, np.minimum((values - low) / width, _BINS - 1), values).astype(np.int64)
    spreads = np.where(numeric, hidden.std(axis=0) / width, 0)
    points, rows = encoded(features, values), encoded(features, hidden)
    nearest = (squared_distances(rows, points) + 1e9 * outside).argmin(axis=1)
    return Particles(
        values,
        points,
        rows,
        nearest,
        prior / prior.sum(),
        outside.astype(float),
        False,
        features,
        bins,
        spreads,
    )


def squared_distances(one: Floats, other: Floats) -> Floats:
    return np.maximum((one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T, 0)
