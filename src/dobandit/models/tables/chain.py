"""The posterior as a policy's state: a Gibbs chain that is swept as often as new rows make worthwhile."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.models.moments import accumulate
from dobandit.models.tables.bins import between_knots, knot_priors, level_of, place_from_kept
from dobandit.models.tables.contexts import context_of
from dobandit.models.tables.counting import count_row
from dobandit.models.tables.means import Program, evaluate
from dobandit.models.tables.state import (
    BLOCK,
    CELLS,
    DRAW,
    END_OF_VIEWS,
    FEATURE,
    LIVE,
    MEAN,
    ORIGIN,
    SLOT,
    WORK,
    Bins,
    Cells,
    Contexts,
    Network,
    Tables,
)
from dobandit.models.tables.sweep import redraw_tables, split_cells

ROUNDS, OWED, UNANSWERED, REWEIGH_AT, FRESH_DRAW, FRESH_MEAN, BANKED, TABLE_WORK = range(8)

# Up to this round every round has a sweep; later, the rows grow by 1 part in this between sweeps.
_PACE = 200.0
_BATCH_PACE = 16.0  # The same within a batch, however long the study is.
_EASY_WORK = 10_000.0  # A sweep that takes more steps than this comes round less often.
_LOG_ROWS = 300.0


@compiled
class Posterior(NamedTuple):
    network: Network
    tables: Tables
    cells: Cells
    contexts: Contexts
    bins: Bins
    program: Program
    arm_regimes: Ints
    clock: Floats  # [ROUNDS | ...]
    means: Floats  # [DRAW | MEAN, arm]
    bank: Floats  # [draw, arm]: the latest draws for a batch without a context
    asked: Ints  # the levels of the context that `means` are for
    pull: float  # how far a draw is drawn towards the mean
    values: Ints  # scratch, as are the rest
    levels: Ints
    registers: Floats
    row: Floats

    def draw(self, rng: Generator, context: Floats, out: Floats) -> None:
        """One draw of the arms' means. Decisions that wait for results get sweeps too, and draws as they are.

        Between a large batch's sweeps each decision still has a draw of its own, or neighbouring rows would share
        an arm: one from the bank or, with a context, from tables drawn anew.
        """
        clock, means = self.clock, self.means
        waiting = clock[UNANSWERED]
        clock[UNANSWERED] += 1
        if waiting:
            clock[OWED] += max(_sweeps_at(self, clock[ROUNDS] + waiting), min(1.0, _BATCH_PACE / waiting))
        if waiting and clock[OWED] < 1:
            if not len(context):
                _copy(self.bank[int(rng.random() * min(clock[BANKED], len(self.bank)))], out)
                return
            _redraw(self, rng, False)
        self.run_owed_sweeps(rng)
        _ask(self, context)
        if not clock[FRESH_DRAW]:
            _evaluate(self, rng, self.asked, self.registers, self.row, means[DRAW])
            clock[FRESH_DRAW] = 1.0
        if waiting:
            _copy(means[DRAW], out)
            _copy(out, self.bank[int(clock[BANKED]) % len(self.bank)])
            clock[BANKED] += 1
            return
        self.expect(0, context)
        for arm in range(len(out)):
            out[arm] = means[DRAW, arm] + self.pull * (means[MEAN, arm] - means[DRAW, arm])
        clock[BANKED] = 0.0

    def expect(self, arm: int, context: Floats) -> float:
        _ask(self, context)
        if not self.clock[FRESH_MEAN]:
            _evaluate(self, None, self.asked, self.registers, self.row, self.means[MEAN])
            self.clock[FRESH_MEAN] = 1.0
        return self.means[MEAN, arm]

    def run_owed_sweeps(self, rng: Generator) -> None:
        while self.clock[OWED] >= 1:
            self.clock[OWED] -= 1
            self.advance(rng)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        clock = self.clock
        observe(self, self.arm_regimes[arm], observation, 1.0)
        clock[ROUNDS] += 1
        clock[OWED], clock[UNANSWERED] = clock[OWED] + _sweeps_at(self, clock[ROUNDS]), 0.0

    def ease_of_sweeps(self) -> float:
        """1 for a small model, and less in proportion as a sweep costs more."""
        return min(1.0, _EASY_WORK / (self.cells.used[WORK] + self.clock[TABLE_WORK]))

    def advance(self, rng: Generator) -> None:
        _advance(self, rng)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        out, levels = np.empty(self.means.shape[1]), np.zeros(len(context), dtype=np.int64)
        _read_context(self.network, self.bins, context, levels)
        _evaluate(self, rng, levels, np.ones(self.registers.shape), np.empty(len(self.row)), out)
        return out


@kernel
def _advance(state: Posterior, rng: Generator) -> None:
    clock, network = state.clock, state.network
    if state.bins.interpolated:
        knot_priors(state.bins, state.tables.priors[network.reward])
    reweigh = clock[ROUNDS] >= clock[REWEIGH_AT]
    if reweigh:
        # Before the first round the count runs up from below zero, so that a log is weighed a few times.
        clock[REWEIGH_AT] = clock[REWEIGH_AT] + 1 if clock[REWEIGH_AT] < 0 else 1.15 * clock[ROUNDS] + 1
        clock[TABLE_WORK] = len(state.program.instructions)
        for table in network.tables:
            clock[TABLE_WORK] += table[BLOCK] * (10 + (state.contexts.used[0] if table[END_OF_VIEWS] else 0))
    split_cells(network, state.tables, state.cells, state.contexts, rng, _LOG_ROWS + clock[ROUNDS])
    _redraw(state, rng, reweigh)


@inlined
def _redraw(state: Posterior, rng: Generator, reweigh: bool) -> None:
    redraw_tables(state.network, state.tables, state.contexts, rng, reweigh)
    state.clock[FRESH_DRAW] = state.clock[FRESH_MEAN] = 0.0


@inlined
def _sweeps_at(state: Posterior, round_: float) -> float:
    return min(1.0, _PACE * max(state.ease_of_sweeps(), 0.05) / round_)


@inlined
def _copy(source: Floats, out: Floats) -> None:
    for index in range(len(out)):
        out[index] = source[index]


@inlined
def _evaluate(
    state: Posterior, rng: Generator | None, levels: Ints, registers: Floats, row: Floats, out: Floats
) -> None:
    evaluate(
        state.network,
        state.tables,
        state.contexts,
        state.program,
        rng,
        state.bins.knots,
        levels,
        registers,
        row,
        out,
    )


@inlined
def _ask(state: Posterior, context: Floats) -> None:
    if len(context) and _read_context(state.network, state.bins, context, state.asked):
        state.clock[FRESH_DRAW] = state.clock[FRESH_MEAN] = 0.0


@kernel
def _read_context(network: Network, bins: Bins, context: Floats, levels: Ints) -> bool:
    """Whether the levels changed."""
    changed = False
    for variable in range(len(network.variables)):
        feature = network.variables[variable, FEATURE]
        if feature >= 0:
            level = level_of(network, bins, variable, context[feature])
            changed, levels[feature] = changed or level != levels[feature], level
    return changed


@kernel
def observe(state: Posterior, regime: int, observation: Floats, count: float) -> None:
    """Count a row. While the bins are still moving, keep it too, and count all kept rows again as they double."""
    bins = state.bins
    if bins.interpolated and not math.isnan(observation[-1]):
        accumulate(bins.moments, observation[-1], count)
    kept = bins.used[0]
    if kept < len(bins.kept):
        for slot in range(len(observation)):
            bins.kept[kept, slot] = observation[slot]
        bins.kept_as[kept, 0], bins.kept_as[kept, 1], bins.used[0] = regime, count, kept + 1
    if kept >= len(bins.kept) or kept & kept + 1:
        count_observation(state, regime, -1, observation, count, count)
        return
    place_from_kept(state.network, bins)
    for entry in range(state.tables.counts.shape[1]):
        state.tables.counts[LIVE, entry] = 0.0
    for cell in range(state.cells.used[CELLS]):
        state.cells.counts[cell] *= state.cells.cells[cell, ORIGIN] >= 0
    for row in range(kept + 1):
        count_observation(
            state, int(bins.kept_as[row, 0]), -1, bins.kept[row], bins.kept_as[row, 1], bins.kept_as[row, 1]
        )
    state.clock[OWED] += 3
    state.clock[REWEIGH_AT] = min(state.clock[REWEIGH_AT], 0.0)


@kernel
def count_observation(
    state: Posterior, regime: int, origin: int, observation: Floats, count: float, cell_count: float
) -> None:
    network, values = state.network, state.values
    for variable in range(len(values)):
        slot, feature = network.variables[variable, SLOT], network.variables[variable, FEATURE]
        split = variable == network.reward and state.bins.interpolated
        values[variable] = (
            -1 if slot < 0 or split else level_of(network, state.bins, variable, observation[slot])
        )
        if feature >= 0:
            state.levels[feature] = values[variable]
    context = context_of(state.contexts, state.levels) if len(state.contexts.views) > 1 else 0
    below, above, upper = values[network.reward], 0, 0.0
    if state.bins.interpolated and not math.isnan(observation[-1]):
        below, above, upper = between_knots(state.bins.knots, observation[-1])
    for level, part in ((below, 1 - upper), (above, upper)):
        if part > 0:
            values[network.reward] = level
            count_row(
                network,
                state.tables,
                state.cells,
                state.contexts,
                values,
                context,
                regime,
                origin,
                part * count,
                part * cell_count,
            )
