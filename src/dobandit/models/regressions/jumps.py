"""Thresholds in a number's effect, such as an age limit, which smooth terms would blur."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.models.regressions.bases import BROAD, Number
from dobandit.models.regressions.regression import Regression

_WINDOWS = 1 / 32, 1 / 10  # shares of the rows, on each side of a threshold, whose residuals are compared
_FEWEST_ROWS = 15  # in a window
_DEVIATES = 5.3  # Standard errors. The largest of the many thousands that a study tries is seldom so large.
_CONTRASTS = 4  # of the actions' levels, whose own effects may be what jumps
_SIDES = 4  # of thresholds that were found already


class Jump(NamedTuple):
    deviate: float
    input: int
    threshold: float


def jumps(regression: Regression, values: Floats, scores: Floats, variances: Floats) -> Iterator[Jump]:
    """`values` is [input, row]. Each row has a score, and that score's variance under the model."""
    inputs, rows = regression.terms.inputs, len(scores)
    contrasts = [np.ones((1, rows))] + [
        own.basis.features(values[index], {BROAD})[BROAD]
        for index, own in enumerate(inputs)
        if own.basis.size and not own.given and BROAD in own.basis.widths()
    ]
    # A rule may have several conditions, and then the next threshold is plainest on one side of the last.
    sides = [
        side
        for index, own in enumerate(inputs)
        for threshold in getattr(own.basis, "jumps", ())
        for side in (values[index] > threshold, values[index] <= threshold)
    ]
    factors: Any = np.vstack([np.concatenate(contrasts)[: 1 + _CONTRASTS], *sides[:_SIDES]])
    columns = np.array([factors * scores, factors**2 * variances, np.square(factors * scores)])
    for index, (basis, *_) in enumerate(inputs):
        if not isinstance(basis, Number) or regression.terms.is_process:
            continue
        order = np.argsort(values[index])[: np.count_nonzero(~np.isnan(values[index]))]
        ordered, sums = (
            values[index, order],
            np.pad(columns[..., order].cumsum(axis=2), ((0, 0), (0, 0), (1, 0))),
        )
        for window in {max(int(share * len(order)), _FEWEST_ROWS) for share in _WINDOWS}:
            if len(order) <= 2 * window:
                continue
            before, at, after = sums[..., : -2 * window], sums[..., window:-window], sums[..., 2 * window :]
            spreads = np.sqrt((after[1:] - before[1:]).max(axis=0).clip(1e-12))
            deviates = (np.abs(after[0] - 2 * at[0] + before[0]) / spreads).max(axis=0)
            below, above = ordered[window - 1 : -window], ordered[window : len(order) - window + 1]
            deviates[below == above] = 0
            for known in ordered.searchsorted(basis.jumps):  # What its step has left is no new threshold.
                deviates[max(known - 2 * window, 0) : known] = 0
            if deviates[best := int(deviates.argmax())] > _DEVIATES:
                yield Jump(float(deviates[best]), index, float(below[best] + above[best]) / 2)
