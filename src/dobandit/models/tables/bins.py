"""Numbers as levels. A variable falls into quantile bins; a reward is split between two knots, keeping its mean."""

from dataclasses import dataclass

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.models.moments import Moments

_KNOT_QUANTILES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0)  # Long tails need more knots at the top.
_REACH = 2.0  # A spare knot lies so many spans beyond the others, so that a few last for any growth.


@dataclass
class Binned:
    variable: int
    column: int
    """In an observation."""
    edges: Floats
    settled: bool = False

    def place(self, values: Floats) -> None:
        if len(ordered := np.sort(values[~np.isnan(values)])):
            bins = len(self.edges) + 1
            self.edges = ordered[(len(ordered) - 1) * np.arange(1, bins) // bins]


@dataclass
class Knots:
    scores: Floats
    """Of each of the reward's levels, or NaN for a spare one."""
    moments: Moments
    """Of all scores."""
    settled: bool = False

    def place(self, scores: Floats) -> None:
        if len(known := scores[~np.isnan(scores)]):
            found = np.unique(np.quantile(known, _KNOT_QUANTILES, method="lower"))
            self.scores = np.r_[found, np.full(len(self.scores) - len(found), np.nan)]

    def split(self, scores: Floats) -> tuple[Ints, Ints, Floats]:
        """The knots below and above each score, and the upper one's share. A score outside them takes a spare."""
        for spare in np.flatnonzero(np.isnan(self.scores)):
            low, high = (np.nanmin(self.scores), np.nanmax(self.scores)) if spare else (np.inf, -np.inf)
            if not len(outside := scores[(scores < low) | (scores > high)]):
                break
            reach = _REACH * (high - low)
            self.scores[spare] = (
                max(outside[0], high + reach) if outside[0] > high else min(outside[0], low - reach)
            )
        order = np.argsort(self.scores)[: np.count_nonzero(~np.isnan(self.scores))]
        below, upper = np.divmod(np.interp(scores, self.scores[order], np.arange(len(order))), 1)
        return order[below.astype(int)], order[np.minimum(below.astype(int) + 1, len(order) - 1)], upper

    def priors(self) -> Floats:
        """Half a row at a typical knot and less at a far one, so that none adds much more variance than a row does."""
        (moments,) = self.moments
        variance = moments["squares"] / max(moments["count"], 1.0)
        distances = (self.scores - moments["mean"]) ** 2
        return np.nan_to_num(0.5 * (variance + 1e-300) / (variance + 1e-300 + distances) + 1e-9)
