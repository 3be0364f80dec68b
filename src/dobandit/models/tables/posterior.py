"""The posterior over all tables, as a population of Gibbs chains that are swept together.

A sweep draws each chain's tables, and then splits each cell's count over its unknown values (Tanner and Wong
1987). One chain is slow to cross what the rows leave open. Many lie all over it, so their draws are a fair sample.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints, no_ints
from dobandit.data.rows import Actions, Rows
from dobandit.models import tape
from dobandit.models.moments import accumulate_all
from dobandit.models.tables.coder import Coder, Observed
from dobandit.models.tables.counting import Counter
from dobandit.models.tables.hashing import distinct, hashed
from dobandit.models.tables.incidence import incidence
from dobandit.models.tables.pooling import gammas

MOST_CELLS, MOST_STATES = 4_096, 400_000
"""Cells past these limits are split once and for all, so that a sweep's cost is bounded."""

_PRIOR = 0.5  # Jeffreys's, for each entry
# In cells a log counts as this plus the study's rows at most. More would freeze the chains.
_LOG_ROWS = 300.0
_EFFORT = 900.0  # The chains are at most this over the root of one chain's work, so large models get fewer,
_FEWEST_CHAINS = 4  # down to so many.
_LATEST = 16  # Draws that a refresh keeps, so that whoever needs no more computes nothing.
_KEPT_ROWS = 512  # Bins follow the first rows until there are so many.
_REWEIGH_GROWTH = 1.15  # Pooled tables' views are weighed again when the rows have grown by this factor.
_VALUES = 2_000_000  # Registers that are filled at one time, which bounds a draw's memory.


class _Plain(NamedTuple):
    """What is fixed about the plain tables' entries."""

    rows: Ints  # each entry's row
    sums: Any  # [row, entry]
    inputs: Ints  # the entries that the arms' means need, except those of the context
    registers: Ints  # theirs


@dataclass
class Posterior:
    coder: Coder
    counter: Counter
    scores: Floats
    """Of each of the reward's levels, if it has no knots."""
    chances: Floats
    """[slot, chain]: each chain's tables."""
    imputed: Floats
    """The same shape: what the latest sweep made of the cells."""
    retired: Floats
    """The same for cells that found no room."""
    logged: Floats
    """The rows that each population has in cells. The present one has none that count here."""
    latest: Floats = field(default_factory=lambda: np.empty((0, 0, 0)))
    """Without a context, the arms' means in the first chains. Whoever needs only a few draws gets these."""
    rounds: float = 0.0
    reweigh_at: float = 0.0
    kept: list[Observed] = field(default_factory=list)
    """The rows to count again when the bins move."""

    def learn(self, rows: Rows) -> None:
        layout = self.coder.layout
        was_set = np.zeros((len(rows.weights), len(layout.sizes) + 1), dtype=bool)  # NONE is the last column.
        was_set[:, layout.levers] = ~np.isnan(rows.actions.values)
        self.rounds += float(rows.weights.sum())
        self.observe(
            Observed(len(self.logged) - 1, rows.observations.copy(), was_set[:, :-1], rows.weights.copy())
        )

    def observe(self, rows: Observed) -> None:
        """While the bins are moving, all rows so far are counted again whenever they have doubled."""
        if self.coder.knots is not None:
            accumulate_all(self.coder.knots.moments[0], rows.observations[:, -1], rows.weights)
        if not self.coder.moving:
            return self._count(rows)
        before = sum(len(own.weights) for own in self.kept)
        self.kept.append(rows)
        if (after := before + len(rows.weights)).bit_length() == before.bit_length():
            return self._count(rows)
        for own in self.kept[:-1]:
            self._count(own._replace(weights=-own.weights))
        self.coder.place(
            np.concatenate([own.observations for own in self.kept]), for_good=after >= _KEPT_ROWS
        )
        for own in self.kept:
            self._count(own)
        self.kept, self.reweigh_at = self.kept if self.coder.moving else [], 0.0
        return None

    def refresh(self, rng: Generator) -> None:
        counter = self.counter
        work = len(counter.counts) + counter.cells.states.sum()
        chains = min(self.chances.shape[1], max(int(_EFFORT / work**0.5), _FEWEST_CHAINS))
        self.chances, self.imputed, self.retired = (
            _resized(own, len(counter.counts), chains) for own in (self.chances, self.imputed, self.retired)
        )
        if len(counter.cells.counts):
            self._impute(rng)
        totals = self._totals()
        if counter.pools and self.rounds >= self.reweigh_at:
            self.reweigh_at = _REWEIGH_GROWTH * self.rounds
            for pool in counter.pools.values():
                pool.weigh(counter.contexts.levels, totals[:, 0], self._prior(pool.table.variable))
        for pool in counter.pools.values():
            pool.regroup(rng, counter.contexts.levels, totals)
        self.chances[: self.coder.layout.plain] = self._draw_plain(rng, np.arange(chains))
        if not len(self.coder.layout.context):
            self.latest = self._means(
                rng,
                np.zeros((1, 0), dtype=np.int64),
                self.chances[:, :_LATEST],
                np.arange(min(chains, _LATEST)),
            )

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        if draws <= self.latest.shape[1]:
            return self.latest[:, :draws].take(actions.arms, axis=2).repeat(len(contexts), axis=0)
        levels = self.coder.context_levels(contexts)
        first, same = distinct(hashed(levels))
        step = max(_VALUES // (self.coder.layout.program.registers * len(first)), 1)
        parts = [np.arange(start, min(start + step, draws)) for start in range(0, draws, step)]
        means = [self._means(rng, levels[first], self._draw_plain(rng, part), part) for part in parts]
        return np.concatenate(means, axis=1).take(actions.arms, axis=2)[same]

    def _count(self, rows: Observed) -> None:
        coded = self.coder.coded(rows)
        factors = self.counter.factors(coded)
        self.counter.count_known(coded, factors)
        self.counter.count_cells(coded, factors)

    def _totals(self) -> Floats:
        """[slot, chain]. Without cells all chains are alike, and one stands for them."""
        counts = self.counter.counts[:, None]
        return np.maximum(
            counts + self.imputed + self.retired if len(self.counter.cells.counts) else counts, 0.0
        )

    def _prior(self, variable: int) -> Floats:
        if variable == self.coder.layout.reward and self.coder.knots is not None:
            return self.coder.knots.priors()
        return np.full(self.coder.layout.sizes[variable], _PRIOR)

    def _impute(self, rng: Generator) -> None:
        counter, cells, chances = self.counter, self.counter.cells, self.chances
        for pool in counter.pools.values():
            levels, prior = counter.contexts.levels[pool.contexts], self._prior(pool.table.variable)
            chances[pool.slots] = pool.draw(rng, levels, pool.rows, prior, np.arange(chances.shape[1]))
        tempering = np.minimum((_LOG_ROWS + self.rounds) / np.maximum(self.logged, 1.0), 1.0)
        if (room := min(int((cells.states.cumsum() <= MOST_STATES).sum()), MOST_CELLS)) < len(cells.counts):
            counter.cells, rest = cells, rest = cells.cut(room)
            self.retired = self.retired + rest.impute(rng, chances, rest.counts * tempering[rest.populations])
        self.imputed = cells.impute(rng, chances, cells.counts * tempering[cells.populations])

    def _draw_plain(self, rng: Generator, draws: Ints) -> Floats:
        """[entry, draw] for all plain tables. Draws take turns among the chains."""
        layout, totals = self.coder.layout, self._totals()
        shapes = totals[: layout.plain, draws % totals.shape[1]] + _PRIOR
        for table in layout.tables if self.coder.knots is not None else ():
            if table.variable == layout.reward and not len(table.views):
                own = slice(table.start, table.start + table.rows * table.size)
                shapes[own] = (
                    totals[own, draws % totals.shape[1]]
                    + np.tile(self._prior(layout.reward), table.rows)[:, None]
                )
        drawn = gammas(rng, shapes)
        return drawn / (self._plain.sums @ drawn)[self._plain.rows]

    def _means(self, rng: Generator, levels: Ints, plain: Floats, draws: Ints) -> Floats:
        """[context, draw, arm], from these draws of the plain tables and new ones of the pooled tables."""
        layout, knots = self.coder.layout, self.coder.knots
        registers = np.empty((layout.program.registers, len(levels), len(draws)))
        registers[self._plain.registers] = plain[self._plain.inputs, None]
        registers[layout.program.scores] = (self.scores if knots is None else np.nan_to_num(knots.scores))[
            :, None, None
        ]
        for variable, own in layout.program.inputs.items() if levels.shape[1] else ():
            table, pool = layout.tables[variable], self.counter.pools.get(variable)
            if pool is not None:
                rows = np.tile(np.arange(table.rows), len(levels))
                drawn = pool.draw(rng, levels.repeat(table.rows, axis=0), rows, self._prior(variable), draws)
            elif variable in layout.context:
                drawn = np.tile(plain[table.start : table.start + table.rows * table.size], (len(levels), 1))
            else:
                continue
            drawn = drawn.reshape(len(levels), table.rows, table.size, len(draws))
            if variable in layout.context:  # Context is evidence: only the level that was seen counts.
                drawn = drawn[np.arange(len(levels)), :, levels[:, layout.context.tolist().index(variable)]]
            registers[own] = drawn.reshape(len(levels), -1, len(draws)).transpose(1, 0, 2)
        tape.run_stages(layout.program.stages, registers.reshape(len(registers), -1))
        return registers[layout.program.arms].transpose(1, 2, 0)

    @cached_property
    def _plain(self) -> _Plain:
        layout = self.coder.layout
        tables = [table for table in layout.tables if not len(table.views)]
        sizes = np.repeat([table.size for table in tables], [table.rows for table in tables]).astype(np.int64)
        inputs = {
            variable: registers
            for variable, registers in layout.program.inputs.items()
            if variable not in self.counter.pools and variable not in layout.context
        }
        entries = [layout.tables[variable].start + np.arange(len(own)) for variable, own in inputs.items()]
        return _Plain(
            rows=np.repeat(np.arange(len(sizes)), sizes),
            sums=incidence(np.arange(layout.plain), sizes, layout.plain),
            inputs=np.concatenate([no_ints(), *entries]),
            registers=np.concatenate([no_ints(), *inputs.values()]),
        )


def _resized(counts: Floats, slots: int, chains: int) -> Floats:
    if counts.shape == (slots, chains):
        return counts
    return np.concatenate([counts[:, :chains], np.zeros((slots - len(counts), chains))])
