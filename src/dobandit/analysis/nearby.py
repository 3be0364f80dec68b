"""A model's means at some settings, held against the runs that were made near them.

A model is smooth, and its mediators' noise is rough, so it can be off by the same amount in all the runs near a sharp
peak. Their mean miss measures that. It is shrunk by how few they are, and no mean is left surer than that measure.
The move is also a doubt of the same size.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.space import Space

_RUNS = 12  # The nearest so many count as near,
_REACH = 0.05  # and so do all within this share of each range.
_BATCHES = 64  # Runs share so many random numbers, so that close settings get like errors.


class Misses(NamedTuple):
    """Of the runs in which just the levers of some arm were set."""

    positions: Floats  # [run, lever]
    forecasts: Floats
    rewards: Floats
    weights: Floats


def held_against(space: Space, runs: Misses, positions: Floats, draws: Floats, rng: Generator) -> Floats:
    """`draws` are [draw, arm], for the arms at these positions."""
    if runs.weights.sum() < _RUNS:
        return draws
    misses, found = runs.rewards - runs.forecasts, draws.copy()
    noises, batches = rng.standard_normal((len(draws), _BATCHES)), np.arange(len(misses)) % _BATCHES
    for arm, position in enumerate(positions):
        distances = space.distances(runs.positions, position)
        order = np.argsort(distances, kind="stable")[: np.isfinite(distances).sum()]
        if not len(order):
            continue
        alike = runs.weights * (np.isnan(runs.positions) == np.isnan(position)).all(axis=1)
        pooled, signal = (
            np.average(misses**2, weights=alike),
            float(np.cov(runs.forecasts, aweights=alike, ddof=0)),
        )
        last = order[min(int(runs.weights[order].cumsum().searchsorted(_RUNS)), len(order) - 1)]
        nearness = np.exp(-((distances / max(distances[last], _REACH)) ** 4))
        shares = runs.weights * nearness / (runs.weights @ nearness)
        bias = shares @ misses
        noise = max(shares @ np.square(misses - bias), pooled, 1e-300)
        variance, prior = noise * (shares**2 / runs.weights).sum(), min(noise, signal)
        trust = prior / (prior + variance)
        mixing = np.bincount(batches, shares, _BATCHES)
        lacking = (max(trust * variance - draws[:, arm].var(), 0.0) + (trust * bias) ** 2) ** 0.5
        found[:, arm] += trust * bias + lacking * noises @ mixing / np.linalg.norm(mixing)
    return found
