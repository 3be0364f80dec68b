"""Follow the baseline from block to block, by how far the rewards are from their forecasts."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Bools, Floats, Ints
from dobandit.models.tilting import are_growing

_BLOCKS, _SCORES = 64, 4_000  # the latest that are kept
_EVENTS = 10  # High scores, and low ones, before sums of them are nearly normal.
_AHEAD = 0.5  # standard deviations of the delays
_ALARM = 4.0  # Standard errors, for both forecasts. Few stable studies ever get there.
_STEADY = 2.5  # standard errors that a further move takes


class Offset(NamedTuple):
    """Of the baseline from the forecasts."""

    mean: float
    error: float

    @property
    def low(self) -> float:
        return self.mean - _STEADY * self.error


@dataclass
class Tracker:
    scores: Floats = field(default_factory=lambda: np.empty(0))
    delays: Floats = field(default_factory=lambda: np.empty(0))
    """For each of those, by how many decisions its result had been overtaken."""
    misses: Floats = field(default_factory=lambda: np.empty((0, 3, 2)))
    """[block, the rows or their misses' sum or its variance, forecast], from the latest back."""
    has_moved: bool = False
    is_uneven: bool = False
    """Whether high scores come sooner than low ones, or later."""
    corrections: float = 0.0
    """About how many came along with the scores."""

    @property
    def is_blind(self) -> bool:
        """Whether a block's first results are no fair sample of its time."""
        return self.is_uneven or (self.corrections > 1 and are_growing(self.corrections, self.scores))

    def note(
        self, scores: Floats, delays: Ints, forecasts: Floats, doubts: Floats, trusted: int
    ) -> Offset | None:
        """`None` while nothing is known to have moved. `forecasts` is [forecast, row], with the `doubts` of its sums.

        A wrong model misses in a stable world too, so a first move must show in both forecasts.
        """
        self.scores = np.concatenate([self.scores[-_SCORES:], scores])
        self.delays = np.concatenate([self.delays[-_SCORES:], delays])
        self.corrections *= np.exp(-len(scores) / _SCORES)
        deviations = self.scores - self.scores.sum() / len(self.scores)
        is_high, variance = deviations > 0, deviations @ deviations / len(deviations)
        if not _EVENTS <= np.count_nonzero(is_high) <= len(is_high) - _EVENTS:
            return None
        self.is_uneven = self.is_uneven or (bool(self.delays.any()) and _differs(self.delays, is_high))
        if self.is_blind:
            return None
        misses = scores - forecasts
        # A run of equal scores has next to no spread of its own.
        variances = np.maximum(np.square(misses).sum(axis=1), len(scores) * variance) + doubts
        block = [[len(scores)] * 2, misses.sum(axis=1), variances]
        self.misses = np.concatenate([[block], self.misses[: _BLOCKS - 1]])
        counts, sums, variances = self.misses.cumsum(axis=0).transpose(1, 2, 0)
        self.has_moved |= bool(
            ((sums[0] * sums[1] > 0) & (sums**2 > _ALARM**2 * variances).all(axis=0)).any()
        )
        if not self.has_moved:
            return None
        return _latest(sums[trusted] / counts[trusted], np.sqrt(variances[trusted]) / counts[trusted])

    @property
    def variance(self) -> float:
        """Of one miss."""
        return float(self.misses[:, 2].min(axis=1).sum() / self.misses[:, 0, 0].sum())


def _differs(delays: Floats, is_high: Bools) -> bool:
    high, low = delays[is_high], delays[~is_high]
    bar = max(_AHEAD, _ALARM * (1 / len(high) + 1 / len(low)) ** 0.5)
    return bool(abs(high.mean() - low.mean()) > bar * delays.std())


def _latest(means: Floats, errors: Floats) -> Offset:
    """Of ever longer stretches back, the one since the last plain change, by binary segmentation."""
    end = len(means) - 1
    while end:
        variances = (errors[:end] ** 2 - errors[end] ** 2).clip(errors[end] ** 2 / 8)
        if (deviates := np.abs(means[:end] - means[end]) / np.sqrt(variances)).max() < _STEADY:
            break
        end = int(deviates.argmax())
    return Offset(float(means[end]), float(errors[end]))
