"""Forecasts of each score from earlier rows alone. A good one brings a verdict sooner, and a bad one only later."""

from collections.abc import Sequence

import numpy as np

from dobandit.arrays import Floats

_RECENT = 200  # rows
_MOST_FEATURES, _MOST_LEVELS = 100, 32
_GROWTH = 1.5  # of the rows, from one fit to the next
_MOST_FITTED = 20_000  # More rows would hardly improve the fit.


def misses(scores: Floats, contexts: Floats, sizes: Sequence[int]) -> Floats:
    """The scores, less a ridge regression on the context and the latest rows' mean. The first has no forecast."""
    left = scores - scores[0]
    labels = [
        (entry, level)
        for entry, size in enumerate(sizes)
        if size <= _MOST_LEVELS
        for level in range(size or 1)
    ]
    if len(labels := labels[:_MOST_FEATURES]):
        columns = [
            contexts[:, entry] == level if sizes[entry] else contexts[:, entry] for entry, level in labels
        ]
        left = left - _regressed(left, np.column_stack(columns).astype(np.float64))
    return left - trailing(left, 0.0)


def trailing(values: Floats, first: float) -> Floats:
    """For each row, the mean of the latest ones before it."""
    sums, rows = np.r_[0, values.cumsum()], np.arange(1, len(values))
    starts = np.maximum(rows - _RECENT, 0)
    return np.r_[first, (sums[rows] - sums[starts]) / (rows - starts)]


def _regressed(scores: Floats, features: Floats) -> Floats:
    known = ~np.isnan(features)
    features = np.nan_to_num(features - np.nansum(features, axis=0) / known.sum(axis=0).clip(1))
    features = (features / features.std(axis=0).clip(1e-300)).clip(-4, 4)
    found, end, width = np.zeros(len(scores)), _RECENT, features.shape[1]
    while end < len(scores):
        earlier = slice(max(end - _MOST_FITTED, 0), end)
        x, y = features[earlier], scores[earlier] - scores[earlier].mean()
        later = slice(end, end := int(end * _GROWTH))
        found[later] = features[later] @ np.linalg.solve(x.T @ x + 10 * width * np.eye(width), x.T @ y)
    return found
