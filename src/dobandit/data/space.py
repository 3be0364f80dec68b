"""The actions of a problem whose arms are not listed. A *position* has each lever's setting as a share from 0 to 1."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Bools, Floats, Ints
from dobandit.problems.problem import Arm, Problem
from dobandit.problems.ranges import Range


class Space(NamedTuple):
    """Arrays end with the levers, and hold NaN for one that is left alone. Adding `0 * x` passes on the NaNs of `x`."""

    axes: tuple[Range | Floats, ...]
    """For each lever, its range, or the values that it can be set to as rows hold them, in rising order."""
    labelled: Bools
    """Whether a lever's neighbouring values have nothing in common."""
    sets: Bools  # [intervention set, lever]
    costs: Floats

    def values(self, positions: Floats) -> Floats:
        found = np.empty_like(positions)
        for lever, axis in enumerate(self.axes):
            shares = positions[..., lever]
            if not isinstance(axis, Range):
                places = (np.nan_to_num(shares) * len(axis)).astype(np.intp)
                found[..., lever] = axis.take(places, mode="clip") + 0 * shares
                continue
            low, high, step = axis.low, axis.high, axis.step
            own = low * (high / low) ** shares if axis.log else low + (high - low) * shares
            if step is not None:
                own = low + step * np.minimum(np.rint((own - low) / step), axis.steps)
            found[..., lever] = own
        return found

    def positions(self, values: Floats) -> Floats:
        """Of the nearest settings that can be set."""
        found = np.empty_like(values)
        for lever, axis in enumerate(self.axes):
            if isinstance(axis, Range):
                scale: Any = np.log if axis.log else np.asarray
                low, high, own = map(
                    scale, (axis.low, axis.high, values[..., lever].clip(axis.low, axis.high))
                )
                found[..., lever] = (own - low) / (high - low)
            else:
                places = np.searchsorted((axis[:-1] + axis[1:]) / 2, values[..., lever])
                found[..., lever] = (places + 0.5) / len(axis) + 0 * values[..., lever]
        return found

    def cost(self, positions: Floats) -> Floats:
        return ~np.isnan(positions) @ self.costs

    def holds(self, positions: Floats) -> Bools:
        """For [position, lever], whether the levers that are set make up one of the sets."""
        return np.isin(_as_bytes(~np.isnan(positions)), _as_bytes(self.sets))

    def distances(self, positions: Floats, mark: Floats) -> Floats:
        """The largest gap along any range. It is infinite where a label differs, or what is set."""
        gaps = np.nan_to_num(np.abs(positions - mark))
        is_other = (self.labelled & (gaps > 0)) | (np.isnan(positions) != np.isnan(mark))
        return np.where(is_other, np.inf, gaps).max(axis=-1, initial=0)

    def random(self, rng: Generator, shape: tuple[int, ...]) -> Floats:
        """Each set is as likely as any other, and so is each position within it."""
        sets = self.sets[rng.integers(len(self.sets), size=shape)]
        return np.where(sets, rng.random(sets.shape), np.nan)

    def spread(self, rng: Generator, numbers: Sequence[int] | Ints) -> Floats:
        """These members of a sequence in which the sets take turns, and any stretch of a set's covers it evenly."""
        laps, turns = np.divmod(np.array(numbers), len(self.sets))
        shares = evenly(laps, len(self.axes)) + rng.random(self.sets.shape)[turns]
        return np.where(self.sets[rng.permutation(len(self.sets))[turns]], shares % 1, np.nan)

    @property
    def labels(self) -> float:
        """The most combinations of labels that one set has."""
        sizes = [1 if isinstance(axis, Range) else len(axis) for axis in self.axes]
        return float(np.exp(min((self.sets @ (np.log(sizes) * self.labelled)).max(), math.log(1e300))))


def space(problem: Problem, sets: Sequence[tuple[str, ...]]) -> Space:
    levers, axes = problem.manipulable, list[Range | Floats]()
    for name, own in problem.settable.items():
        if isinstance(own, Range):
            axes.append(own)
        else:
            axes.append(
                np.array(
                    [problem.codes[name][level] for level in own] if name in problem.codes else own, float
                )
            )
    return Space(
        axes=tuple(axes),
        labelled=np.array([name in problem.codes for name in levers], dtype=bool),
        sets=np.array([[name in names for name in levers] for names in sets], dtype=bool),
        costs=np.array([problem.cost([name]) for name in levers], dtype=np.float64),
    )


def action_of(problem: Problem, values: Floats) -> Arm:
    """The action as a user gets it, from one row of values."""
    action: Arm = {}
    for (name, own), value in zip(problem.settable.items(), values.tolist(), strict=True):
        if math.isnan(value):
            continue
        if name in problem.codes:
            action[name] = problem.codes[name].levels[int(value)]
        else:
            action[name] = own.nearest(value) if isinstance(own, Range) else value
    return action


def _as_bytes(flags: Bools) -> Any:
    return np.ascontiguousarray(flags).view(f"V{flags.shape[1]}")[:, 0]


def evenly(numbers: Floats, dimensions: int) -> Floats:
    """[number, dimension]: points of a Kronecker sequence, which leaves no large gap in the unit cube."""
    return np.multiply.outer(numbers, _roots_of_primes(dimensions)) % 1


@cache
def _roots_of_primes(count: int) -> Floats:
    primes = [n for n in range(2, 20 * count + 2) if all(n % k for k in range(2, math.isqrt(n) + 1))]
    return np.sqrt(primes[:count])
