"""Worlds from pools of rows with a known hidden context, under the four shifts of Deng, Kyrki and Baumann 2025."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit

from dobandit.arrays import Floats, Ints
from dobandit.errors import DataError, ProblemError, quote, suggestion, whole_number
from dobandit.problems.levels import Array
from dobandit.problems.problem import Problem
from dobandit.worlds.catalogue import SHIFTS
from dobandit.worlds.proxy import LOG_ROWS, ProxyWorld, Units

_FEWEST = 200
_GROUPS = 10  # of a pool's rows by their hidden context, in each of which the share of arm 1 is counted


@dataclass(frozen=True, eq=False)
class Pool:
    """Examples of a hidden context and its proxy, from which to build the worlds of Deng, Kyrki and Baumann 2025.

    Parameters
    ----------
    z
        The hidden context, as an array [row, dimension] of at least 200 rows. It should be standard normal.
    proxy
        Each row's proxy, as a table of numbers [row, column] or as images [row, height, width].
    arms
        Each row's arm, 0 or 1, if logs are to choose their arms as these rows did.

    Methods
    -------
    read, generate, write, world
    """

    z: Floats
    proxy: Any
    arms: Any = None

    def __post_init__(self) -> None:
        try:
            z, proxy = np.asarray(self.z, dtype=np.float64), np.asarray(self.proxy)
            usable = (
                proxy.ndim > 1
                and len(z) == len(proxy) >= _FEWEST
                and np.isfinite(z).all()
                and not np.isinf(proxy).any()
            )
        except (TypeError, ValueError):
            usable = False
        if not usable:
            raise DataError(
                f"A pool needs finite numbers for z and the proxy, in at least {_FEWEST} rows each."
            )
        if self.arms is not None and not (
            np.shape(self.arms) == (len(z),) and np.isin(self.arms, (0, 1)).all()
        ):
            raise DataError("A pool's arms must be one 0 or 1 for each row.")
        vars(self).update(z=z.reshape(len(z), -1), proxy=proxy)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Pool:
        """Read a pool from a file.

        Parameters
        ----------
        path
            A `.npz` archive of `z` and one other array, or a CSV file. That has the hidden context in columns
            named `z` or `z0`, `z1` and so on, and the proxy likewise in `w`. The archive may also hold
            `arms`, and the file a column `x` of 0 and 1 for them.
        """
        try:
            if Path(path).suffix == ".npz":
                with np.load(path, allow_pickle=False) as archive:
                    (other,) = set(archive) - {"z", "arms"}
                    return cls(archive["z"], archive[other], archive.get("arms"))
            table = pl.read_csv(Path(path), glob=False, infer_schema_length=None)
            z, proxy = (table.select(pl.col(f"^{letter}\\d*$")).to_numpy() for letter in "zw")
            has_arms = "x" in table and set(table["x"]) == {0, 1}
            return cls(z, proxy, table["x"].to_numpy() if has_arms else None)
        except (OSError, KeyError, ValueError, BadZipFile, pl.exceptions.PolarsError) as error:
            raise DataError(
                f"Cannot read the pool {path}: {getattr(error, 'strerror', None) or error}"
            ) from None

    @classmethod
    def generate(
        cls, data: Any, *, dimensions: int = 1, rows: int = 20_000, epochs: int = 100, seed: int = 0
    ) -> Pool:
        """Make a pool by fitting a variational autoencoder to data, and drawing from it. It needs the extra `neural`.

        Parameters
        ----------
        data
            At least 200 rows, as a table of numbers or as images [row, height, width].
        dimensions
            The number of dimensions of the hidden context.
        rows
            The number of rows to draw.
        epochs
            The length of the fit.
        seed
            It fixes the randomness of the fit and the draws.
        """
        from dobandit.models.neural.loading import neural

        cls(np.zeros(len(data)), data)  # Refuses unusable data before the long fit.
        counts = (whole_number(count, "Each setting", 1, 1_000_000) for count in (dimensions, rows, epochs))
        return cls(
            *neural().generate(np.asarray(data, dtype=np.float64), *counts, whole_number(seed, "seed"))
        )

    def write(self, path: str | PathLike[str]) -> None:
        """Save the pool to `path` as a NumPy archive, adding `.npz` to a name that lacks it."""
        arms: dict[str, Any] = {} if self.arms is None else {"arms": self.arms}
        np.savez_compressed(path, z=self.z, proxy=self.proxy, **arms)

    def world(self, shift: str, *, seed: int = 0, name: str = "pool") -> ProxyWorld:
        """Build a world whose log and present population come from different halves of the pool.

        The lever `x` is 0 or 1, and the reward `y` is `x` times the first dimension of `z`, plus standard normal
        noise. The log's arms depend on that dimension as the pool's own `arms` do. Without those, they are uniform
        for a table, and follow the paper's rule for images.

        Parameters
        ----------
        shift
            Where that dimension lies in the log, and where now: `"high-to-low"`, `"low-to-high"`,
            `"positive-to-negative"` or `"negative-to-positive"`.
        seed
            It fixes the split into halves.
        name
            The start of the world's name, which ends in the shift.
        """
        if shift not in SHIFTS:
            raise ProblemError(f"There is no shift {quote(shift)} {suggestion(shift, SHIFTS)}.")
        images = self.proxy.ndim > 2
        hidden = ["z"] if self.z.shape[1] == 1 else [f"z{index}" for index in range(self.z.shape[1])]
        proxy: Mapping[str, Any] = (
            {"image": Array(self.proxy.shape[1:])}
            if images
            else {f"w{index}": float for index in range(self.proxy.shape[1])}
        )
        levels = {"x": (0, 1), **proxy} | dict.fromkeys([*hidden, "y"], float)
        halves = np.array_split(np.random.default_rng(whole_number(seed, "seed")).permutation(len(self.z)), 2)
        source, target = (
            partial(self._units, *pair) for pair in zip(halves, shift.split("-to-"), strict=True)
        )
        problem = Problem.with_proxy("x", "y", hidden, proxy, levels=levels)
        return ProxyWorld(problem, f"{name} {shift}", source, target, 1.0, self._logging())

    def _logging(self) -> Callable[[Floats], Floats] | None:
        if self.arms is None:
            return _following if self.proxy.ndim > 2 else None
        groups = np.array_split(np.argsort(self.z[:, 0]), _GROUPS)
        centres, shares = (
            [np.asarray(own)[rows].mean() for rows in groups] for own in (self.z[:, 0], self.arms)
        )
        return lambda hidden: np.interp(hidden[:, 0], centres, shares)

    def _units(self, half: Ints, population: str, rng: Generator, count: int) -> Units:
        """Weighted draws without replacement (Gumbel top-k), of so few rows that the pool is not drained."""
        z = self.z[half, 0] * (1 if population in ("high", "positive") else -1)
        log_weights = z.clip(-3, 3) if population in ("high", "low") else np.where(z > 0, 0, -np.inf)
        count = min(count, LOG_ROWS, int(np.isfinite(log_weights).sum()))
        rows = half[np.argsort(-(log_weights + rng.gumbel(size=len(z))))[:count]]
        payoffs = np.c_[np.zeros(count), self.z[rows, 0]]
        return Units(
            self.z[rows], self.proxy[rows].reshape(count, -1) * 1.0, payoffs, payoffs, np.arange(count)
        )


def _following(hidden: Floats) -> Floats:
    return expit(hidden[:, 0] + 0.5)
