"""The posterior over all tables, as a population of Gibbs chains that are swept together.

A sweep draws each chain's tables, and then splits each cell's count over its unknown values (Tanner and Wong
1987). One chain is slow to cross what the rows leave open. Many lie all over it, so their draws are a fair sample.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.data.rows import Actions, Rows
from dobandit.models import tape
from dobandit.models.tables.cells import Cells
from dobandit.models.tables.counting import Counter, coded
from dobandit.models.tables.incidence import incidence

MOST_CELLS, MOST_STATES = 4_096, 400_000
"""Cells past these limits are split once and for all, so that a sweep's cost is bounded."""

_PRIOR = 0.5  # Jeffreys's, for each entry
# In cells a log counts as this plus the study's rows at most. More would freeze the chains.
_LOG_ROWS = 300.0
_EFFORT = 900.0  # The chains are at most this over the root of one chain's work, so large models get fewer,
_FEWEST_CHAINS = 4  # down to so many.
_LATEST = 16  # Draws that a refresh keeps, so that whoever needs no more computes nothing.
_VALUES = 2_000_000  # Registers that are filled at one time, which bounds a draw's memory.


class _Entries(NamedTuple):
    """What is fixed about the tables' entries."""

    rows: Ints  # each entry's row
    sums: Any  # [row, entry]
    inputs: Ints  # the entries that the arms' means need
    registers: Ints  # theirs


@dataclass
class Posterior:
    counter: Counter
    scores: Floats
    """Of each of the reward's levels."""
    chances: Floats
    """[entry, chain]: each chain's tables."""
    imputed: Floats
    """The same shape: what the latest sweep made of the cells."""
    retired: Floats
    """The same for cells that found no room."""
    logged: Floats
    """The rows that each population has in cells. The present one has none that count here."""
    latest: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """[chain, arm]: the means in the first chains. Whoever needs only a few draws gets these."""
    rounds: float = 0.0

    def learn(self, rows: Rows) -> None:
        counter, layout = self.counter, self.counter.layout
        was_set = np.zeros((len(rows.weights), len(layout.sizes) + 1), dtype=bool)  # NONE is the last column.
        was_set[:, layout.levers] = ~np.isnan(rows.actions.values)
        self.rounds += float(rows.weights.sum())
        own = coded(layout, len(self.logged) - 1, rows.observations, was_set[:, :-1], rows.weights)
        factors = counter.factors(own)
        counter.count_known(own, factors)
        counter.count_cells(own, factors)

    def refresh(self, rng: Generator) -> None:
        counter = self.counter
        work = len(counter.counts) + counter.cells.states.sum()
        chains = min(self.chances.shape[1], max(int(_EFFORT / work**0.5), _FEWEST_CHAINS))
        self.imputed, self.retired = self.imputed[:, :chains], self.retired[:, :chains]
        if len(counter.cells.counts):
            self._impute(rng, self.chances[:, :chains])
        self.chances = self._tables(rng, np.arange(chains))
        self.latest = self._means(self.chances[:, :_LATEST])

    def forget(self) -> None:
        self.counter.cells, self.rounds = Cells(), 0.0
        for counts in (self.counter.counts, self.imputed, self.retired, self.logged):
            counts[:] = 0

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        means = self.latest[:draws]
        if draws > len(means):
            step = max(_VALUES // self.counter.layout.program.registers, 1)
            parts = (np.arange(start, min(start + step, draws)) for start in range(0, draws, step))
            means = np.concatenate([self._means(self._tables(rng, part)) for part in parts])
        return means.take(actions.arms, axis=1)[None].repeat(len(contexts), axis=0)

    def _impute(self, rng: Generator, chances: Floats) -> None:
        counter, cells = self.counter, self.counter.cells
        tempering = np.minimum((_LOG_ROWS + self.rounds) / np.maximum(self.logged, 1.0), 1.0)
        if (room := min(int((cells.states.cumsum() <= MOST_STATES).sum()), MOST_CELLS)) < len(cells.counts):
            counter.cells, rest = cells, rest = cells.cut(room)
            self.retired = self.retired + rest.impute(rng, chances, rest.counts * tempering[rest.populations])
        self.imputed = cells.impute(rng, chances, cells.counts * tempering[cells.populations])

    def _tables(self, rng: Generator, draws: Ints) -> Floats:
        """[entry, draw]. Draws take turns among the chains."""
        totals = np.maximum(self.counter.counts[:, None] + self.imputed + self.retired, 0.0)
        drawn = rng.standard_gamma(totals[:, draws % totals.shape[1]] + _PRIOR) + 1e-100  # Never all zero.
        return drawn / (self._entries.sums @ drawn)[self._entries.rows]

    def _means(self, tables: Floats) -> Floats:
        """[draw, arm]"""
        program = self.counter.layout.program
        registers = np.empty((program.registers, tables.shape[1]))
        registers[self._entries.registers] = tables[self._entries.inputs]
        registers[program.scores] = self.scores[:, None]
        tape.run_stages(program.stages, registers)
        return registers[program.arms].T

    @cached_property
    def _entries(self) -> _Entries:
        layout = self.counter.layout
        sizes = np.repeat([table.size for table in layout.tables], [table.rows for table in layout.tables])
        inputs = layout.program.inputs
        return _Entries(
            rows=np.repeat(np.arange(len(sizes)), sizes),
            sums=incidence(np.arange(layout.entries), sizes, layout.entries),
            inputs=np.concatenate(
                [layout.tables[variable].start + np.arange(len(own)) for variable, own in inputs.items()]
            ),
            registers=np.concatenate(list(inputs.values())),
        )
