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

TINY = 1e-100
"""Numbers that differ by less than this count as equal, since their squares would vanish."""

_SKEWED = 1.5
_FEWEST_ORDERED = 5  # With fewer levels, a curve through them shares nothing.
_ORDERED_EDGES = (0, 2, 5)  # cosines: a trend and a bend; a peak; the rest
_NUMERIC_EDGES = (0, 1, 7, 15)  # a line; a logarithm, a square and four waves; eight faster waves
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
    """A line, and curves of the standardised value: itself, its square, and rational Chebyshev functions (Boyd 1987).

    Those level off beyond the rows. For a size with a long tail, the curves are of its logarithm.
    """

    low: float
    high: float
    mean: float
    deviation: float
    least: float
    """The smallest positive value, if curves are of the logarithm, or else 0."""
    median: float
    spread: float
    """A standard deviation that outliers do not move."""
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
        found = self.waves(np.minimum(np.maximum(values, self.low), self.high), count)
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

    def waves(self, values: Floats, count: int) -> Singles:
        found = np.empty((count, *values.shape), dtype=np.float32)
        found[0] = (values - self.mean) / self.deviation
        if count > 1:
            found[1] = (
                (np.log(np.maximum(values, self.least)) if self.least else values) - self.median
            ) / self.spread
            np.square(found[1], out=found[2])
            angles = np.float32(np.pi / 2) - np.arctan(found[1] / _WAVE_WIDTH)
            np.cos(np.multiply.outer(_DEGREES[: count - 3], angles), out=found[3:])
        return found


Basis = Levels | Number


def levels(stated: tuple[object, ...]) -> Levels:
    """Levels that are numbers, and rise or fall as listed, are taken to be ordered."""
    numbers = [level for level in stated if isinstance(level, int | float)]
    ordered = len(numbers) == len(stated) >= _FEWEST_ORDERED and sorted(numbers) in (numbers, numbers[::-1])
    return Levels(len(stated), ordered)


def number(values: Floats, jumps: tuple[float, ...] = ()) -> Number:
    """The basis that suits these values."""
    known, nothing = np.sort(values[~np.isnan(values)]), np.zeros(_NUMERIC_EDGES[-1], dtype=np.float32)
    if not len(known) or known[-1] - known[0] < TINY:
        return Number(0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, nothing, nothing)
    mean, deviation, positive = float(known.mean()), float(known.std()), known[known > 0]
    is_size = known[0] >= 0 and positive[0] < positive[-1] and is_long_tailed(known, np.ones(len(known)))
    bent = np.log(positive) if is_size else known
    low, median, high = bent[(np.array([0.16, 0.5, 0.84]) * len(bent)).astype(int)].tolist()
    basis = Number(
        low=float(known[0]) - _MARGIN * deviation,
        high=float(known[-1]) + _MARGIN * deviation,
        mean=mean,
        deviation=deviation,
        least=float(positive[0]) if is_size else 0.0,
        median=median,
        spread=max((high - low) / 2, float(bent.std()) * 1e-4) if high > low else float(bent.std()),
        means=nothing,
        scales=nothing,
        jumps=jumps,
    )
    waves = basis.waves(known, _NUMERIC_EDGES[-1])
    scales = np.array([1.0, 2.0 * is_size, 0.5, *[0.7] * 4, *[0.5] * 8], dtype=np.float32)
    scales[1:3] /= np.maximum(waves[1:3].std(axis=1, dtype=np.float64), 1.0)
    return basis._replace(means=waves.mean(axis=1), scales=scales)


def is_long_tailed(values: Floats, weights: Floats) -> bool:
    """Whether a size varies so much, and so unevenly, that effects on it or of it probably multiply."""
    mean = np.average(values, weights=weights)
    deviation = np.average(np.square(values - mean), weights=weights) ** 0.5
    return bool(
        deviation > mean / 2 and np.average(((values - mean) / deviation) ** 3, weights=weights) > _SKEWED
    )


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
