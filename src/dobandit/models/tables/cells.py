"""The parts of rows that involve unknown values, counted. A cell's likelihood sums over their joint states."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints, no_ints
from dobandit.models.tables.incidence import incidence


class _Incidence(NamedTuple):
    forward: Any  # [joint state, slot]
    backward: Any  # its transpose
    alike: list[
        tuple[Ints, Ints]
    ]  # the cells that have equally many states, and those states as [cell, state]


@dataclass
class Cells:
    keys: Ints = field(default_factory=no_ints)
    counts: Floats = field(default_factory=lambda: np.empty(0))
    populations: Ints = field(default_factory=no_ints)
    states: Ints = field(default_factory=no_ints)
    factors: Ints = field(default_factory=no_ints)
    slots: Ints = field(default_factory=no_ints)
    """For each cell and joint state in turn, the entry of each factor."""

    def __post_init__(self) -> None:
        self.numbers = {key: number for number, key in enumerate(self.keys.tolist())}

    def extended(self, keys: Sequence[int], population: int, slots: Sequence[Ints]) -> "Cells":
        """With new, empty cells. Each one's slots are [joint state, factor]."""
        return Cells(
            keys=np.append(self.keys, keys),
            counts=np.append(self.counts, [0.0] * len(keys)),
            populations=np.append(self.populations, [population] * len(keys)),
            states=np.append(self.states, [len(own) for own in slots]),
            factors=np.append(self.factors, [own.shape[1] for own in slots]),
            slots=np.concatenate([self.slots, *(own.ravel() for own in slots)]),
        )

    def cut(self, count: int) -> tuple["Cells", "Cells"]:
        """The first so many cells, and the rest."""
        end = self.states[:count] @ self.factors[:count]
        first, rest = (
            Cells(
                self.keys[own],
                self.counts[own],
                self.populations[own],
                self.states[own],
                self.factors[own],
                slots,
            )
            for own, slots in ((slice(count), self.slots[:end]), (slice(count, None), self.slots[end:]))
        )
        return first, rest

    def impute(self, rng: Generator, chances: Floats, counts: Floats) -> Floats:
        """Split each count over its cell's joint states, by each chain's tables. In and out are [slot, chain]."""
        forward, backward, alike = self._incidence
        shares = np.exp(forward @ np.log(chances[: forward.shape[1]])) + 1e-300
        # A count with a fraction is split as the next whole number is.
        wholes = np.ceil(np.abs(counts) - 1e-9)
        scales = counts / np.maximum(wholes, 1)
        for cells, states in alike:
            weights = shares[states].transpose(0, 2, 1)
            drawn = rng.multinomial(
                wholes[cells, None].astype(np.int64), weights / weights.sum(axis=2, keepdims=True)
            )
            shares[states] = drawn.transpose(0, 2, 1) * scales[cells, None, None]
        imputed = np.zeros(chances.shape)
        imputed[: forward.shape[1]] = backward @ shares
        return imputed

    @cached_property
    def _incidence(self) -> _Incidence:
        forward = incidence(self.slots, self.factors.repeat(self.states), int(self.slots.max()) + 1)
        firsts, alike = self.states.cumsum() - self.states, []
        for size in sorted(set(self.states.tolist())):
            cells = np.flatnonzero(self.states == size)
            alike.append((cells, firsts[cells, None] + np.arange(size)))
        return _Incidence(forward, forward.T, alike)
