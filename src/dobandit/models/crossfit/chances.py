"""The chance of each kind of row, such as "played this arm" or "has its reward", given the row's other values."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from dobandit.arrays import Floats, Ints
from dobandit.models.crossfit.holes import Holes
from dobandit.models.crossfit.learner import Learner
from dobandit.models.regressions.terms import Input

# Holes are looked for if the least likely cases have less than this share of the average chance.
_RARE = 0.25
_NOTABLE_SHARE = 0.03  # of the cases that must be uncovered for it to be said,
_NOTABLE_ROWS = 10.0  # and the rows that even coverage would have put among them.


class Chances:
    """Cross-fitted, and then calibrated by isotonic regression (van der Laan et al. 2024).

    So cases among which no row is of a kind get a chance of 0 for it, however smooth the learner is.
    Only the first `count` kinds get chances.
    """

    def __init__(
        self, inputs: Sequence[Input], values: Floats, kinds: Ints, count: int, weights: Floats, folds: Ints
    ) -> None:
        flags = 1.0 * (kinds == np.arange(count)[:, None])
        self.rows = flags @ weights
        shares = self.rows / weights.sum()
        self._is_pair = count == 2 and bool((kinds < 2).all())
        self._learners = [
            Learner(inputs, values, own, weights, folds) for own in flags[: count - self._is_pair]
        ]
        raw = self._whole([own.fitted for own in self._learners])
        # A row may count for more as the rows grow, but for ever less of their total. So bias and noise both vanish.
        self.least = np.maximum(shares / np.maximum(np.sqrt(self.rows) / 2, 2), 1e-12)[:, None]
        """Weights are the inverses of chances, but of none below this."""
        self.gains = (
            _log_score(flags, raw.clip(self.least / 2, 1 - self.least / 2))
            - _log_score(flags, shares[:, None])
        ) @ weights
        """How much better the held-out rows are predicted than by a constant, as a log likelihood ratio."""
        self._holes, self._curves = dict[int, Holes](), []
        for kind, own in enumerate(flags):
            points, chances = _calibration(raw[kind], own, weights)
            rarest = np.interp(np.quantile(raw[kind], _NOTABLE_SHARE), points, chances)
            if len(values) and rarest < _RARE * shares[kind] and self.rows[kind] > 2 * _NOTABLE_ROWS:
                self._holes[kind] = Holes(
                    self._learners[0 if self._is_pair else kind].leading, values, own, weights, folds
                )
                points, chances = _calibration(
                    self._holes[kind].ranked(raw[kind], values, folds), own, weights
                )
                chances[(points < 0) & (chances < self.least[kind])] = (
                    0  # What is left lies on a hole's edge.
                )
            self._curves.append((points, chances))
        self.fitted = self._calibrated(raw, values, folds)
        """[kind, row], for the rows that it was given."""

    def predict(self, values: Floats, folds: Ints) -> Floats:
        """[kind, row]"""
        return self._calibrated(
            self._whole([own.predict(values, folds) for own in self._learners]), values, folds
        )

    def uncovered(self, chances: Floats) -> Floats:
        """From 0 for a case that weighting reaches, to 1 for one that no row of the kind is like."""
        return np.square((1 - chances / self.least).clip(0))

    def _whole(self, raw: list[Floats]) -> Floats:
        return np.array([raw[0], 1 - raw[0]] if self._is_pair else raw)

    def _calibrated(self, raw: Floats, values: Floats, folds: Ints) -> Floats:
        for kind, holes in self._holes.items():
            raw[kind] = holes.ranked(raw[kind], values, folds)
        return np.array([np.interp(own, *curve) for own, curve in zip(raw, self._curves, strict=True)])


def is_notable(uncovered: float, rows: float) -> bool:
    """Whether this share of uncovered cases is more than chance would leave beside so many rows."""
    return uncovered >= _NOTABLE_SHARE and uncovered * rows >= _NOTABLE_ROWS


def _calibration(raw: Floats, flags: Floats, weights: Floats) -> tuple[Floats, Floats]:
    points, same = np.unique(raw, return_inverse=True)
    totals = np.bincount(same, weights)
    return points, isotonic_regression(np.bincount(same, weights * flags) / totals, weights=totals).x


def _log_score(flags: Floats, chances: Floats) -> Floats:
    return xlogy(flags, chances) + xlogy(1 - flags, 1 - chances)
