"""The best settings of many functions at once, by random search with refinement."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.space import Space

_KEPT = 6  # of the best positions so far, from which new ones are made
_STRIDES = 0.25, 0.01  # The longest step of the first and last rounds, as shares of a range.
_SHORTER = 20.0  # A round's shortest steps are so much shorter than its longest.


class Peaks(NamedTuple):
    positions: Floats  # [*functions, lever]
    merits: Floats
    """The scores there, after costs."""


def climbed(
    space: Space, scores: Callable[[Floats], Floats], starts: Floats, rng: Generator, effort: int = 1
) -> Peaks:
    """`scores` takes values as [candidate, *functions, lever]. `starts` are positions in that shape, to try first."""
    shape, levers = starts.shape[1:-1], int(space.sets.sum(axis=1).max())

    def judged(positions: Floats) -> Peaks:
        return Peaks(positions, scores(space.values(positions)) - space.cost(positions))

    count = effort * min(24 * levers + 8 * len(space.sets), 256)
    scattered = space.spread(rng, range(count)).reshape(count, *[1] * len(shape), -1)
    found = judged(np.concatenate([starts, np.broadcast_to(scattered, (count, *starts.shape[1:]))]))
    for stride in np.geomspace(*_STRIDES, min(1 + 2 * levers, 10) * (1 + (effort > 1))):
        kept = _best(found, _KEPT)
        tried = judged(_moved(space, kept.positions, stride, effort * (6 + 5 * levers), rng))
        found = Peaks(*map(np.concatenate, zip(kept, tried, strict=True)))
    return Peaks(*(own[0] for own in _best(found, 1)))


def _best(found: Peaks, count: int) -> Peaks:
    """Equal merits count once, so that copies of one position do not crowd out the others."""
    order = np.argsort(-found.merits, axis=0, kind="stable")
    merits = np.take_along_axis(found.merits, order, axis=0)
    is_copy = np.diff(merits, axis=0, prepend=np.inf) == 0
    order = np.take_along_axis(order, np.argsort(is_copy, axis=0, kind="stable")[:count], axis=0)
    return Peaks(
        np.take_along_axis(found.positions, order[..., None], axis=0),
        np.take_along_axis(found.merits, order, axis=0),
    )


def _moved(space: Space, kept: Floats, stride: float, count: int, rng: Generator) -> Floats:
    """New positions from the kept ones, the best of which comes first. Each function gets the same kinds of move."""
    shape = (count, *[1] * (kept.ndim - 2), kept.shape[-1])
    ranks = (len(kept) * rng.random((3, count)) ** [[3], [1], [1]]).astype(np.intp)
    parent, one, other = kept[ranks]
    kinds, coins = np.arange(count).reshape(*shape[:-1], 1) % 4, rng.random(shape) < 0.5
    # One lever anew; a step; a mix with another position; a step as far as two others are apart.
    keys = np.where(np.isnan(parent), -1, rng.random(shape))
    anew = np.where(keys == keys.max(axis=-1, keepdims=True), rng.random(parent.shape), parent)
    steps = (
        stride
        * _SHORTER ** -rng.random(kinds.shape)
        * rng.standard_normal(shape)
        * (coins | (rng.random(kinds.shape) < 0.5))
    )
    stepped = np.where(space.labelled, anew, parent + steps)
    mixed = np.where(coins, one, parent)
    leaped = np.where(
        space.labelled, np.where(coins, other, anew), parent + rng.random(kinds.shape) * (one - other)
    )
    moved = np.choose(kinds, [anew, stepped, mixed, leaped])
    moved = np.where(np.isnan(moved), stepped, moved).clip(0, 1)
    is_set = ~np.isnan(parent)
    if len(space.sets) > 1:  # Now and then another set, which keeps the settings that it shares.
        others = space.random(rng, shape[:-1])
        is_set = np.where(rng.random(kinds.shape) < 0.2, ~np.isnan(others), is_set)
        moved = np.where(np.isnan(moved), others, moved)
    return np.where(is_set, moved, np.nan)
