"""Count rows. What one shows in full goes straight to the tables; each knot of unknown values becomes a cell."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Bools, Floats, Ints
from dobandit.models.tables.cells import Cells
from dobandit.models.tables.hashing import distinct, hashed, multipliers
from dobandit.models.tables.layout import NONE, Layout
from dobandit.models.tables.pooling import Contexts, Pool

UNKNOWN = -1

_MOST_STATES = 1_024  # of one cell. Leaving a larger one's factor out loses information, but biases nothing.

_IDLE, _KNOWN = -2, -1  # In place of a group: the row says nothing about a table, or shows one entry of it.


class Coded(NamedTuple):
    """Distinct rows of one population."""

    population: int
    levels: Ints  # [row, variable]
    was_set: Bools  # [row, variable]
    weights: Floats


class Factors(NamedTuple):
    """The same rows as factors of the likelihood. All three are [row, variable]."""

    addresses: Ints  # with unknown values at their first level
    unknown: Bools
    groups: Ints  # the first variable of the unknowns that a factor shares, or else _IDLE or _KNOWN


@dataclass
class Counter:
    """Counts lie in *slots*. A plain entry's slot is its address, and a pooled one gets a slot when it is needed."""

    layout: Layout
    counts: Floats
    cells: Cells
    contexts: Contexts
    pools: dict[int, Pool]
    """By their tables' numbers."""

    def __post_init__(self) -> None:
        self._starts = np.array([table.start for table in self.layout.tables])[self.layout.table_of]
        self._stripes = np.isin(self.layout.table_of, list(self.pools)) * self.layout.stripe
        self._network = self.layout.parents, tuple(self.layout.modelled.tolist())
        self._pooled = {
            pool.table.start + context * self.layout.stripe + row * pool.table.size: start
            for pool in self.pools.values()
            for context, row, start in zip(
                pool.contexts.tolist(), pool.rows.tolist(), pool.starts.tolist(), strict=True
            )
        }

    def factors(self, rows: Coded) -> Factors:
        layout, unknown = self.layout, rows.levels == UNKNOWN
        addresses = np.maximum(rows.levels, 0) @ layout.strides + self._starts[rows.population]
        if self.pools:
            addresses += (
                self.contexts.numbers(rows.levels[:, layout.context])[:, None]
                * self._stripes[rows.population]
            )
        seen = ~(unknown | rows.was_set)
        patterns = np.concatenate([unknown, seen], axis=1).view(f"V{2 * unknown.shape[1]}").ravel().tolist()
        found = {pattern: _groups(self._network, pattern) for pattern in set(patterns)}
        return Factors(addresses, unknown, np.array(list(map(found.__getitem__, patterns))))

    def count_known(self, rows: Coded, factors: Factors) -> None:
        which, variables = np.nonzero(factors.groups == _KNOWN)
        slots = self._slots(
            factors.addresses[which, variables], self.layout.table_of[rows.population, variables]
        )
        np.add.at(self.counts, slots, rows.weights[which])

    def count_cells(self, rows: Coded, factors: Factors) -> None:
        which, groups, keys = cell_keys(rows.population, factors)
        new = {}
        for row, group, key in zip(which.tolist(), groups.tolist(), keys, strict=True):
            if key not in self.cells.numbers and key not in new:
                new[key] = self._cell(rows.population, factors, row, group)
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

    def _cell(self, population: int, factors: Factors, row: int, group: int) -> Ints | None:
        members = np.flatnonzero(factors.groups[row] == group)
        unknown = members[factors.unknown[row, members]]
        if math.prod(sizes := self.layout.sizes[unknown].tolist()) > _MOST_STATES:
            return None
        offsets = np.indices(sizes).reshape(len(sizes), -1).T @ self.layout.strides[unknown][:, members]
        return self._slots(
            factors.addresses[row, members] + offsets, self.layout.table_of[population, members]
        )

    def _slots(self, addresses: Ints, tables: Ints) -> Ints:
        slots = addresses.copy()
        for number, pool in self.pools.items():
            if not (own := np.broadcast_to(tables == number, addresses.shape)).any():
                continue
            table, stripe = pool.table, self.layout.stripe
            levels = (addresses[own] - table.start) % stripe % table.size
            firsts = (addresses[own] - levels).tolist()
            if new := [first for first in dict.fromkeys(firsts) if first not in self._pooled]:
                starts = len(self.counts) + table.size * np.arange(len(new))
                contexts, entries = np.divmod(np.array(new) - table.start, stripe)
                self._pooled.update(zip(new, starts.tolist(), strict=True))
                self.counts = np.append(self.counts, np.zeros(len(new) * table.size))
                pool.contexts = np.append(pool.contexts, contexts)
                pool.starts = np.append(pool.starts, starts)
                pool.rows = np.append(pool.rows, entries // table.size)
            slots[own] = np.array(list(map(self._pooled.__getitem__, firsts))) + levels
        return slots


def counter(layout: Layout) -> Counter:
    return Counter(
        layout=layout,
        counts=np.zeros(layout.plain),
        cells=Cells(),
        contexts=Contexts(np.empty((0, len(layout.context)), dtype=np.int64), layout.contexts),
        pools={number: Pool(table) for number, table in enumerate(layout.tables) if len(table.views)},
    )


def merged(population: int, levels: Ints, was_set: Bools, weights: Floats) -> Coded:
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
def _groups(network: tuple[tuple[tuple[int, ...], ...], tuple[bool, ...]], pattern: bytes) -> Ints:
    """`pattern` flags the unknown variables, and then the seen ones. An unknown with no known effect is left out."""
    parents, modelled = network
    unknown, seen = pattern[: len(parents)], pattern[len(parents) :]
    groups = [_KNOWN if own and has_table else _IDLE for own, has_table in zip(seen, modelled, strict=True)]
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
