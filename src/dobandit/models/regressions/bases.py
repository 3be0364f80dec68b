"""One input's features, in bands that run from its broad shape to its detail.

Each band is centred, and its features' variances add up to about 1. An unknown value has no features but `ABSENT`.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints, Singles

BROAD, CURVED, FINE, EXTRA, ABSENT, EACH = range(6)
"""The bands. `EXTRA` is learned from the rows, `ABSENT` flags an unknown value, and `EACH` flags each level."""

MOST_CONTRASTS = 64
"""A label with more levels gets no features. Its levels are `Cells`, whose cost grows only with their number."""

_FEWEST_ORDERED = 5  # With fewer levels, a curve through them shares nothing.
_ORDERED_EDGES = (0, 2, 5)  # cosines: a trend and a bend; a peak; the rest
_NUMERIC_EDGES = (0, 1, 7, 15)  # a line; a square, a logarithm and four waves; eight faster waves
_DEGREES = np.arange(1, _NUMERIC_EDGES[-1] - 2, dtype=np.float32)
_WAVE_WIDTH = 2.0  # standard deviations from the median, within which half of a wave's turns lie
_MARGIN = 1.0  # A line is followed for so many standard deviations beyond the values seen.


class Levels(NamedTuple):
    """Cosine contrasts. For labels they are one band, and so treat all levels alike."""

    size: int
    ordered: bool
    profile: Singles | None = None
    """[feature, code]: what is typical of each level's rows."""

    def widths(self) -> dict[int, int]:
        return {band: len(table) for band, table in self._tables().items() if band < ABSENT}

    def codes(self, values: Floats) -> Ints:
        """An unknown value comes after the last level."""
        return np.fmin(values, self.size).astype(np.intp)

    def features(self, values: Floats, bands: set[int]) -> dict[int, Singles]:
        codes, tables = self.codes(values), self._tables()
        return {band: tables[band].take(codes, axis=1) for band in bands}

    def _tables(self) -> dict[int, Singles]:
        tables = _tables(self.size, self.ordered)
        return tables if self.profile is None else tables | {EXTRA: self.profile}


class Number(NamedTuple):
    """A line, a square, a logarithm, and rational Chebyshev functions (Boyd 1987), which level off beyond the rows."""

    median: float
    spread: float
    """A standard deviation that outliers do not move."""
    low: float
    high: float
    means: Singles
    scales: Singles
    jumps: tuple[float, ...] = ()
    size: int = 0

    def widths(self) -> dict[int, int]:
        return dict(enumerate(np.diff(_NUMERIC_EDGES).tolist())) | (
            {EXTRA: len(self.jumps)} if self.jumps else {}
        )

    def features(self, values: Floats, bands: set[int]) -> dict[int, Singles]:
        absent, count = np.isnan(values), _NUMERIC_EDGES[max(bands - {EXTRA, ABSENT}, default=BROAD) + 1]
        found = _waves(
            (np.minimum(np.maximum(values, self.low), self.high) - self.median) / self.spread, count
        )
        shape = (count,) + (1,) * values.ndim
        found -= self.means[:count].reshape(shape)
        found *= self.scales[:count].reshape(shape)
        if np.count_nonzero(absent):
            found[:, absent] = 0
        features = {
            band: found[_NUMERIC_EDGES[band] : _NUMERIC_EDGES[band + 1]] for band in bands if band < EXTRA
        }
        if EXTRA in bands:
            features[EXTRA] = np.array(
                [np.float32(0.5) * (values > own) - np.float32(0.5) * (values <= own) for own in self.jumps]
            )
        if ABSENT in bands:
            features[ABSENT] = absent[None].astype(np.float32)
        return features


Basis = Levels | Number


def levels(stated: tuple[object, ...]) -> Levels:
    """Levels that are numbers, and rise or fall as listed, are taken to be ordered."""
    numbers = [level for level in stated if isinstance(level, int | float)]
    ordered = len(numbers) == len(stated) >= _FEWEST_ORDERED and sorted(numbers) in (numbers, numbers[::-1])
    return Levels(len(stated), ordered)


def number(values: Floats, jumps: tuple[float, ...] = ()) -> Number:
    """The basis that suits these values."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or known[-1] - known[0] < 1e-100:
        nothing = np.zeros(_NUMERIC_EDGES[-1], dtype=np.float32)
        return Number(0.0, 1.0, 0.0, 0.0, nothing, nothing)
    low, median, high = known[(np.array([0.16, 0.5, 0.84]) * len(known)).astype(int)].tolist()
    deviation = float(known.std())
    spread = max((high - low) / 2, deviation * 1e-4) if high > low else deviation
    waves = _waves((known[:: len(known) // 2_000 + 1] - median) / spread, _NUMERIC_EDGES[-1])
    scales = np.concatenate([[spread / deviation], np.full(6, 0.7), np.full(8, 0.5)])
    scales[1] = 0.5 / max(float(waves[1].std()), 1.0)
    ends = float(known[0]) - _MARGIN * deviation, float(known[-1]) + _MARGIN * deviation
    return Number(median, spread, *ends, waves.mean(axis=1), scales.astype(np.float32), jumps)


def _waves(standardised: Floats, count: int) -> Singles:
    found = np.empty((count, *standardised.shape), dtype=np.float32)
    found[0] = standardised
    if count > 1:
        np.square(found[0], out=found[1])
        angles = np.float32(np.pi / 2) - np.arctan(found[0] / _WAVE_WIDTH)
        np.arcsinh(found[0], out=found[2])
        np.cos(np.multiply.outer(_DEGREES[: count - 3], angles), out=found[3:])
    return found


@lru_cache(maxsize=256)
def _tables(size: int, ordered: bool) -> dict[int, Singles]:
    """For each band, [feature, code]."""
    dense = size <= MOST_CONTRASTS
    count = size - 1 if dense else _ORDERED_EDGES[-1] * ordered
    cosines = np.cos(np.outer(np.arange(1, count + 1), np.arange(size) + 0.5) * np.pi / size)
    bands = np.split(np.pad(cosines, ((0, 0), (0, 1))), _ORDERED_EDGES[1:] if ordered else [])
    tables = {band: own * (2 / len(own)) ** 0.5 for band, own in enumerate(bands) if len(own)}
    tables[ABSENT] = np.eye(1, size + 1, size)
    if dense:
        tables[EACH] = np.eye(size, size + 1)
    return {band: table.astype(np.float32) for band, table in tables.items()}
