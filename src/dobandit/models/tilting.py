"""Rows as they would have been at another baseline, in a form that any model can learn.

A reward with levels, or one that is often nothing, keeps its values. Its high and low rows are weighted instead,
which moves the log odds of a high one equally for every arm. Any other reward is shifted.
"""

from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.data.rows import Rows

_COMMON = 0.2  # The share of the scores from which the lowest or the highest is a mass of its own.
_REVISED = 0.1  # corrections for each score of the rarer kind. Slips are fewer.


class Halves(NamedTuple):
    """The scores as two kinds, split at their mean."""

    middle: float
    low: float
    high: float
    least: float
    """A share of either kind that is too small to have been seen."""

    def share(self, level: Floats) -> Floats:
        """Of high scores, where the mean is at this level."""
        return ((level - self.low) / (self.high - self.low)).clip(self.least, 1 - self.least)

    def variance(self, level: Floats) -> Floats:
        return self.share(level) * (1 - self.share(level))


def halves(scores: Floats, has_levels: bool) -> Halves | None:
    """`None` for scores that can be shifted. Those with levels must have varied."""
    if not has_levels and max((scores == end).mean() for end in (scores.min(), scores.max())) < _COMMON:
        return None
    is_high = scores > (middle := float(scores.mean()))
    return Halves(
        middle, float(scores[~is_high].mean()), float(scores[is_high].mean()), 2 / (len(scores) + 4)
    )


def are_growing(corrections: float, scores: Floats) -> bool:
    """Whether so many corrections among these scores are those of running totals, which time changes by itself."""
    high = int(np.count_nonzero(scores > scores.mean()))
    return bool(corrections > _REVISED * max(min(high, len(scores) - high), 1))


def tilts(kinds: Halves | None, levels: Floats, reference: float) -> Floats:
    """[level, 4]: what takes rows from each level to the reference. That is a score, the weights of the rows that are
    not above it and of those that are, and a shift. The weighted rows tell as much about log odds as they did."""
    if kinds is None:
        return np.column_stack(np.broadcast_arrays(0.0, 1.0, 1.0, reference - levels))
    shares, wanted = kinds.share(levels), kinds.share(np.array(reference))
    return np.column_stack(
        np.broadcast_arrays(kinds.middle, shares / wanted, (1 - shares) / (1 - wanted), 0.0)
    )


def tilted(rows: Rows, own: Floats, reward: int, sign: float) -> Rows:
    """`own` has each row's tilt, and `reward` is that variable's slot."""
    middles, low, high, shifts = own.T
    observations = rows.observations.copy()
    observations[:, -1] += shifts
    observations[:, reward] += sign * shifts
    weights = rows.weights * np.where(rows.observations[:, -1] > middles, high, low)
    return rows._replace(observations=observations, weights=weights)
