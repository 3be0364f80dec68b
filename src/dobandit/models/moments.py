"""A running count, mean and sum of squared deviations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled

Moments = NDArray[np.void]

_FIELDS = np.dtype([("count", np.float64), ("mean", np.float64), ("squares", np.float64)], align=True)
_ROUNDING = 1e-12  # When a row is taken back, this share of the squares may be left over by rounding.


def no_moments(*shape: int) -> Moments:
    return np.zeros(shape, _FIELDS)


@compiled
def accumulate(moments: Any, value: float, weight: float) -> None:
    """Welford's update of one record, which stays exact when the mean dwarfs the spread."""
    moments["count"] += weight
    surprise = value - moments["mean"]
    moments["mean"] += weight * surprise / moments["count"]
    squares = moments["squares"] + weight * surprise * (value - moments["mean"])
    moments["squares"] = squares if squares > _ROUNDING * moments["squares"] else 0.0


def accumulate_all(moments: Any, values: Floats, weights: Floats) -> None:
    """The same for many values, less those that are NaN."""
    known = ~np.isnan(values)
    values, weights, (before, origin, squares) = values[known], weights[known], moments.item()
    if len(values) and (count := before + weights.sum()) > 0:
        origin = origin if before else values[0]
        deviations = values - origin
        shift = weights @ deviations / count
        squares += weights @ (deviations * deviations) - count * shift * shift
        moments["count"], moments["mean"], moments["squares"] = count, origin + shift, max(squares, 0.0)
