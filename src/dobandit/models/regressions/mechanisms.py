"""How each kind of variable depends on its inputs: which regressions it has, and what their predictors mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.models.regressions.bases import TINY, is_long_tailed
from dobandit.models.regressions.regression import Link, Regression, expit, spread_of
from dobandit.models.regressions.sample import Sample

Fit = Callable[[Link, Sample], Regression]

_COMMON = 0.05  # The share of the rows from which the lowest or highest value is a mass of its own.
_LEAST_REACH = 20.0  # A mean size may be this multiple of the typical one, or as large as any size seen.
_QUANTILES = 512  # of the noise that are kept


@dataclass
class Labelled:
    """A level is reached by halving the list of levels. The fork is one more input of one logistic regression.

    Effects that all forks share move an ordered variable up or down; the others give a label any distribution.
    """

    regressions: list[Regression]
    size: int

    def samples(self, sample: Sample) -> list[Sample]:
        if self.size <= 2:
            return [sample]
        forks, sides = (own[sample.targets.astype(np.intp)] for own in _paths(self.size))
        rows, depths = np.nonzero(forks >= 0)
        split = sample.only(rows)
        values = np.vstack([split.values, forks[rows, depths][split.owners]])
        return [split._replace(values=values, targets=sides[rows, depths].astype(np.float64))]

    def chances(self, predictors: Sequence[Any]) -> Any:
        """[level, ...], from predictors that are [fork, ...]."""
        upper = expit(predictors[0])
        forks, sides = _paths(self.size)
        both = np.stack([1 - upper, upper])
        if self.size == 2:
            return both[:, 0]
        return np.stack(
            [
                both[side[fork >= 0], fork[fork >= 0]].prod(axis=0)
                for fork, side in zip(forks, sides, strict=True)
            ]
        )


@dataclass
class Bounded:
    """A reward with levels. Only its mean matters, which is a share of the way from its lowest value to its highest."""

    regressions: list[Regression]
    values: Floats

    def samples(self, sample: Sample) -> list[Sample]:
        shares = (self.values - self.values.min()) / (np.ptp(self.values) or 1.0)
        return [sample._replace(targets=shares[sample.targets.astype(np.intp)])]

    @property
    def units(self) -> tuple[float, float]:
        return float(self.values.min()), float(np.ptp(self.values))

    def mean(self, predictors: Sequence[Any]) -> Any:
        return expit(predictors[0])


@dataclass
class Numeric:
    """A mean plus noise."""

    regressions: list[Regression]
    units: tuple[float, float]
    """Means and outcomes are the first of these, plus so many of the second."""
    noise: Floats

    def samples(self, sample: Sample) -> list[Sample]:
        return [sample._replace(targets=(sample.targets - self.units[0]) / self.units[1])]

    def mean(self, predictors: Sequence[Any]) -> Any:
        return predictors[0]

    def outcome(self, predictors: Sequence[Any], noise: Any) -> Any:
        return predictors[0] + (noise * np.sqrt(spread_of(predictors[1])) if len(predictors) > 1 else noise)


@dataclass
class Amount:
    """A positive size with a log link. If it is often zero, a second regression is of the chance that it is not."""

    regressions: list[Regression]
    units: tuple[float, float]
    noise: Floats
    most: float
    """The largest log size, without which one far context could outweigh all others."""

    def samples(self, sample: Sample) -> list[Sample]:
        sizes = (sample.targets - self.units[0]) / self.units[1]
        if len(self.regressions) == 1:
            return [sample._replace(targets=sizes)]
        return [
            sample._replace(targets=sizes).only(np.flatnonzero(sizes)),
            sample._replace(targets=1.0 * (sizes != 0)),
        ]

    def mean(self, predictors: Sequence[Any]) -> Any:
        size = self.outcome(predictors, 1)
        return size * expit(predictors[1]) if len(predictors) > 1 else size

    def outcome(self, predictors: Sequence[Any], noise: Any) -> Any:
        """The size, given that it is not zero."""
        return np.exp(np.minimum(predictors[0], self.most)) * noise


Mechanism = Labelled | Bounded | Numeric | Amount


def labelled(size: int, sample: Sample, fit: Fit) -> Labelled:
    mechanism = Labelled([], size)
    mechanism.regressions.append(fit("logit", *mechanism.samples(sample)))
    return mechanism


def bounded(values: Floats, sample: Sample, fit: Fit) -> Bounded:
    mechanism = Bounded([], values)
    link: Link = "logit" if len(set(values.tolist())) <= 2 else "share"
    mechanism.regressions.append(fit(link, *mechanism.samples(sample)))
    return mechanism


def numeric(sample: Sample, fit: Fit, fallback_scale: float) -> Numeric | Amount:
    """The kind of number is told from its values."""
    values, weights = sample.targets, sample.weights
    if not len(values) or np.ptp(values) < TINY:
        centre = float(values[0]) if len(values) else 0.0
        return _numeric(sample, fit, (centre, max(abs(centre), fallback_scale)))
    centre = float(np.average(values, weights=weights))
    spread = float(np.average(np.square(values - centre), weights=weights)) ** 0.5
    for end in sorted(
        (float(values.min()), float(values.max())), key=lambda end: -weights[values == end].sum()
    ):
        if weights[values == end].sum() > max(_COMMON * weights.sum(), 1):
            typical = float(np.average(values[values != end], weights=weights[values != end]))
            return _amount(sample, fit, (end, typical - end), often_zero=True)
    if values.min() > 0 and is_long_tailed(values, weights):
        return _amount(sample, fit, (0.0, centre), often_zero=False)
    return _numeric(sample, fit, (centre, spread))


def points(noise: Floats, count: int) -> Floats:
    """So many equally likely values, with the noise's mean and variance."""
    means = np.diff(
        np.interp(np.linspace(0, len(noise), count + 1), np.arange(len(noise) + 1), np.r_[0, noise.cumsum()])
    )
    means *= count / len(noise)
    stretched = means.mean() + (means - means.mean()) * (noise.std() / (means.std() or 1.0))
    return stretched.clip(noise[0], noise[-1])


def _numeric(sample: Sample, fit: Fit, units: tuple[float, float]) -> Numeric:
    sample = sample._replace(targets=(sample.targets - units[0]) / units[1])
    mean = fit("identity", sample)
    misses = sample.targets - sample.averaged(mean.central(sample.values))
    if mean.spread is not None:
        misses /= np.sqrt(sample.averaged(spread_of(mean.spread.central(sample.values))))
    noise = _quantiles(misses, sample.weights) if len(misses) > 1 else np.zeros(1)
    noise = noise - noise.mean() if noise.std() > 1e-9 else np.array([-1.0, 1.0])
    return Numeric([mean], units, noise * mean.dispersion**0.5 / noise.std())


def _amount(sample: Sample, fit: Fit, units: tuple[float, float], often_zero: bool) -> Amount:
    sizes = (sample.targets - units[0]) / units[1]
    positive = sample._replace(targets=sizes).only(np.flatnonzero(sizes))
    size = fit("log", positive)
    chance = [fit("logit", sample._replace(targets=1.0 * (sizes != 0)))] if often_zero else []
    noise = _quantiles(
        positive.targets / positive.averaged(np.exp(size.central(positive.values).clip(-50, 50))),
        positive.weights,
    )
    return Amount([size, *chance], units, noise / noise.mean(), math.log(max(sizes.max(), _LEAST_REACH)))


def drawn_for_outcomes(mechanism: Mechanism) -> list[Regression]:
    """The regressions whose predictors give a mechanism's outcomes. Its mean needs only its own."""
    spread = mechanism.regressions[0].spread
    return [*mechanism.regressions, *([spread] if isinstance(mechanism, Numeric) and spread else [])]


def _quantiles(values: Floats, weights: Floats) -> Floats:
    """The means of equally likely slices of the values."""
    order = np.argsort(values)
    totals, sums = (np.r_[0, own[order].cumsum()] / weights.sum() for own in (weights, weights * values))
    return np.diff(np.interp(np.linspace(0, 1, _QUANTILES + 1), totals, sums)) * _QUANTILES


class _Paths(NamedTuple):
    forks: Ints  # [level, depth]: the forks on the way to each level, and then -1
    sides: Ints


@lru_cache(maxsize=64)
def _paths(size: int) -> _Paths:
    """Fork k lies between levels k and k + 1."""
    levels, low, high = np.arange(size), np.zeros(size, dtype=np.int64), np.full(size, size)
    forks, sides = [], []
    for _ in range(max(size - 1, 1).bit_length()):
        middle, is_open = (low + high) // 2, high - low > 1
        forks.append(np.where(is_open, middle - 1, -1))
        sides.append(upper := levels >= middle)
        low, high = np.where(upper, middle, low), np.where(upper, high, middle)
    return _Paths(np.array(forks).T, np.array(sides, dtype=np.int64).T)
