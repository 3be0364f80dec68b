"""A Gaussian process as a group of terms: sine waves over the inputs, each with a standard normal coefficient.

The waves' frequencies follow the kernel's spectrum (Rahimi and Recht 2007). So a draw is a function that can be
searched, and neither it nor the posterior grows with the rows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from dobandit.arrays import Floats, Ints, Singles
from dobandit.data.space import evenly
from dobandit.models.regressions.bases import TINY, Basis, Levels
from dobandit.models.regressions.kernel import Scales

_SLOW = 0.02  # A wave of this frequency is a line, as far as any values reach.
_PAIRS = 32, 128  # of waves for the surface: the fewest, and the most
_MOST_ALONG = 48  # pairs of waves for one curve
_TAIL = 5.0  # standard deviations of a curve's spectrum that are kept
_MARGIN = 4.0  # lengths beyond the values seen, before a curve repeats itself
_BROADER = 1.3  # The surface's frequencies are drawn so much too widely, and weighted back.
_APART = 2**0.5  # Two labels are as far apart as two values of a number typically are.


class Extent(NamedTuple):
    """What a number can be, or be set to."""

    low: float
    high: float
    log: bool


class Axis(NamedTuple):
    """How one input becomes coordinates: its standardised value or a flag for each label, and a flag if unknown."""

    input: int
    labels: int
    absent: bool
    centre: float = 0.0
    spread: float = 1.0
    span: float = 0.0
    """Of the standardised values."""
    least: float = 0.0
    """Above 0, values are taken by their logarithm, and to be at least this."""

    def coordinates(self, values: Floats) -> list[Any]:
        found: list[Any] = [values == code for code in range(self.labels)]
        if not found:
            own = (np.log(np.maximum(values, self.least)) if self.least else values) - self.centre
            found = [np.fmin(np.fmax(own / self.spread, -1 / _SLOW), 1 / _SLOW) * (own == own)]
        return [*found, _APART * np.isnan(values)] if self.absent else found


class Waves(NamedTuple):
    axes: tuple[Axis, ...]
    logs: Floats
    """Of the kernel's scales."""
    frequencies: Singles  # [wave, coordinate]; the last column has the phases
    heights: Singles

    def features(self, values: Sequence[Floats]) -> Singles:
        """[wave, ...], for the inputs' values, which must broadcast."""
        found = self._unscaled(values)
        found *= self.heights.reshape(-1, *[1] * (found.ndim - 1))
        return found

    def drawn(self, values: Sequence[Floats], coefficients: Singles) -> Singles:
        """[..., draw], from [wave, draw]. The values' last axis is the draws' too, or has one entry for all."""
        waves, weights = self._unscaled(values), coefficients * self.heights[:, None]
        if waves.shape[-1] == 1:
            return (waves.reshape(len(waves), -1).T @ weights).reshape(*waves.shape[1:-1], -1)
        return np.einsum("w...d,wd->...d", waves, weights)

    def _unscaled(self, values: Sequence[Floats]) -> Singles:
        own = [part for axis in self.axes for part in axis.coordinates(values[axis.input])]
        stacked = np.ones(
            (len(own) + 1, *np.broadcast_shapes(*(part.shape for part in own))), dtype=np.float32
        )
        for place, part in enumerate(own):
            stacked[place] = part
        # With five columns and one point, OpenBLAS may flag a right product of finite numbers as invalid.
        with np.errstate(invalid="ignore"):
            angles = self.frequencies @ stacked.reshape(len(stacked), -1)
        return np.sin(angles, out=angles).reshape(len(angles), *stacked.shape[1:])


def axis(index: int, basis: Basis, absent: bool, values: Floats, extent: Extent | None) -> Axis:
    """A lever's whole range counts as much as the values seen, which may crowd around its best setting."""
    if isinstance(basis, Levels):
        if not basis.ordered:
            return Axis(index, basis.size, absent)
        extent = Extent(0, basis.size - 1, log=False)
    known = values[~np.isnan(values)]
    if extent is None:
        centre = float(known.mean()) if len(known) else 0.0
        spread = float(known.std()) if len(known) and np.ptp(known) > TINY else abs(centre) or 1.0
        return Axis(index, 0, absent, centre, spread, float(np.ptp(known)) / spread if len(known) else 0.0)
    ends, least = np.array([extent.low, extent.high]), 0.0
    if extent.log:
        least = float(known[known > 0].min(initial=extent.low)) / 2
        ends, known = np.log(ends), np.log(known.clip(least))
    known = np.r_[known, np.linspace(ends[0], ends[1], len(known) + 3)]
    low, centre, high = np.quantile(known, [0.16, 0.5, 0.84]).tolist()
    spread = max((high - low) / 2, float(np.ptp(ends)) / 12**0.5) or abs(centre) or 1.0
    return Axis(index, 0, absent, centre, spread, float(np.ptp(known)) / spread, least)


def owners_of(axes: Sequence[Axis]) -> Ints:
    """For each coordinate, the place of its axis."""
    return np.arange(len(axes)).repeat([max(own.labels, 1) + own.absent for own in axes])


def waves(axes: Sequence[Axis], logs: Floats, lines: bool = True) -> Waves:
    """`lines` can be left to other terms."""
    scales, owners = Scales.of(logs), owners_of(axes)
    frequencies, variances = [], []
    for place, own in enumerate(axes):
        if not own.labels:  # Along one number, evenly spaced frequencies give the kernel almost exactly.
            length = scales.lengths[place]
            step = 2 * np.pi * length / (1.5 * own.span + 1 + _MARGIN * length)
            grid = np.arange(0.5, min(_TAIL / step, _MOST_ALONG)) * max(step, _TAIL / 2 / _MOST_ALONG)
            frequencies.append(np.outer(grid / length, np.eye(len(owners))[owners.searchsorted(place)]))
            density = np.exp(-(grid**2) / 2)
            variances.append(scales.heights[place] ** 2 * density / density.sum())
    pairs = min(_PAIRS[0] * 3 ** (len(owners) - 1), _PAIRS[1])
    normals = ndtri(
        ((evenly(np.arange(pairs), len(owners)) + 0.5 / pairs) % 1).clip(0.5 / pairs, 1 - 0.5 / pairs)
    )
    broader = _BROADER ** (1 / len(owners) ** 0.5)
    weights = np.exp(-np.square(normals).sum(axis=1) * (broader**2 - 1) / 2)
    frequencies.append(normals * broader / scales.widths[owners])
    variances.append(scales.surface**2 * weights / weights.sum())
    both, heights = np.concatenate(frequencies), np.sqrt(np.concatenate(variances))
    phases = np.repeat([0, np.pi / 2, 0], [len(both), len(both), len(owners)])
    return Waves(
        axes=tuple(axes),
        logs=logs,
        frequencies=np.column_stack([np.vstack([both, both, _SLOW * np.eye(len(owners))]), phases]).astype(
            np.float32
        ),
        heights=np.r_[heights, heights, lines * scales.slopes[owners] / _SLOW].astype(np.float32),
    )
