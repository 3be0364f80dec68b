"""Count rows. What one shows in full goes straight to the tables; each tangle of unknown values becomes a cell."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Bools, Floats, Ints
from dobandit.data.streams import thinned
from dobandit.models.hashing import distinct, hashed, multipliers
from dobandit.models.tables.cells import Cells
from dobandit.models.tables.layout import NONE, Layout

UNKNOWN = -1

_MOST_STATES = 1_024  # of one cell. Leaving a larger one's factor out loses information, but biases nothing.

_IDLE, _KNOWN = -2, -1  # In place of a group: the row says nothing about a table, or shows one entry of it.


class Coded(NamedTuple):
    """Distinct rows of one population."""

    population: int
    levels: Ints  # [row, variable]
    was_set: Bools  # [row, variable]
    weights: Floats

    def thinned(self, share: float, rng: Generator) -> "Coded":
        counts = thinned(self.weights, share, rng)
        kept = counts > 0
        return Coded(self.population, self.levels[kept], self.was_set[kept], counts[kept])


class Factors(NamedTuple):
    """The same rows as factors of the likelihood. All three are [row, variable]."""

    addresses: Ints  # with unknown values at their first level
    unknown: Bools
    groups: Ints  # the first variable of the unknowns that a factor shares, or else _IDLE or _KNOWN


@dataclass
class Counter:
    layout: Layout
    counts: Floats
    cells: Cells

    def __post_init__(self) -> None:
        self._starts = np.array([table.start for table in self.layout.tables])[self.layout.table_of]

    def factors(self, rows: Coded) -> Factors:
        layout, unknown = self.layout, rows.levels == UNKNOWN
        addresses = np.maximum(rows.levels, 0) @ layout.strides + self._starts[rows.population]
        seen = ~(unknown | rows.was_set)
        patterns = np.concatenate([unknown, seen], axis=1).view(f"V{2 * unknown.shape[1]}").ravel().tolist()
        found = {pattern: _groups(layout.parents, pattern) for pattern in set(patterns)}
        return Factors(addresses, unknown, np.array(list(map(found.__getitem__, patterns))))

    def count_known(self, rows: Coded, factors: Factors) -> None:
        which, variables = np.nonzero(factors.groups == _KNOWN)
        np.add.at(self.counts, factors.addresses[which, variables], rows.weights[which])

    def count_cells(self, rows: Coded, factors: Factors) -> None:
        which, groups, keys = cell_keys(rows.population, factors)
        new = {}
        for row, group, key in zip(which.tolist(), groups.tolist(), keys, strict=True):
            if key not in self.cells.numbers and key not in new:
                new[key] = self._cell(factors, row, group)
        if kept := {key: slots for key, slots in new.items() if slots is not None}:
            self.cells = self.cells.extended(list(kept), rows.population, list(kept.values()))
        numbers = np.array([self.cells.numbers.get(key, NONE) for key in keys], dtype=np.int64)
        self.cells.counts += np.bincount(numbers - NONE, rows.weights[which], len(self.cells.counts) + 1)[1:]

    def cell_states(self, rows: Coded, factors: Factors) -> Floats:
        """The number of joint states of each different cell of these rows."""
        which, groups, keys = cell_keys(rows.population, factors)
        first = np.unique(keys, return_index=True)[1]
        members = (factors.groups[which[first]] == groups[first, None]) & factors.unknown[which[first]]
        states = np.where(members, self.layout.sizes, 1).prod(axis=1, dtype=np.float64)
        return states[states <= _MOST_STATES]

    def _cell(self, factors: Factors, row: int, group: int) -> Ints | None:
        members = np.flatnonzero(factors.groups[row] == group)
        unknown = members[factors.unknown[row, members]]
        if math.prod(sizes := self.layout.sizes[unknown].tolist()) > _MOST_STATES:
            return None
        offsets = np.indices(sizes).reshape(len(sizes), -1).T @ self.layout.strides[unknown][:, members]
        return factors.addresses[row, members] + offsets


def coded(layout: Layout, population: int, values: Floats, was_set: Bools, weights: Floats) -> Coded:
    """`values` is [row, variable of the diagram], and `was_set` [row, variable of the network]."""
    levels = np.fmax(values[:, layout.columns], UNKNOWN).astype(np.int64)  # This also replaces NaN.
    levels[:, layout.columns == NONE] = UNKNOWN
    first, same = distinct(hashed(2 * levels + was_set))
    return Coded(population, levels[first], was_set[first], np.bincount(same, weights).astype(np.float64))


def cell_keys(population: int, factors: Factors) -> tuple[Ints, Ints, list[int]]:
    """Each cell's row, its group in that row, and a hash of its factors."""
    variables = factors.groups.shape[1]
    which, groups = np.nonzero(factors.groups == np.arange(variables))
    terms = (2 * factors.addresses + factors.unknown + 1) * multipliers(variables)
    keys = (terms[which] * (factors.groups[which] == groups[:, None])).sum(axis=1) + population
    return which, groups, keys.tolist()


@lru_cache(maxsize=4_096)
def _groups(parents: tuple[tuple[int, ...], ...], pattern: bytes) -> Ints:
    """`pattern` flags the unknown variables, and then the seen ones. An unknown with no known effect is left out."""
    unknown, seen = pattern[: len(parents)], pattern[len(parents) :]
    groups = [_KNOWN if own else _IDLE for own in seen]
    for variable in reversed(range(len(parents))):
        if groups[variable] != _IDLE and (
            hidden := [parent for parent in parents[variable] if unknown[parent]]
        ):
            joined = {groups[member] for member in (variable, *hidden)} - {_IDLE, _KNOWN}
            first = min(*joined, *hidden, variable)
            groups = [first if group in joined else group for group in groups]
            for member in (variable, *hidden):
                groups[member] = first
        elif groups[variable] != _IDLE and unknown[variable]:
            groups[variable] = min(groups[variable], variable)
    return np.array(groups)
