"""The arms' means in one context, under the present draw or at the tables' means."""

import math
from typing import NamedTuple

from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import compiled, kernel
from dobandit.models import tape
from dobandit.models.tables.contexts import concentration, group_of
from dobandit.models.tables.state import (
    BLOCK,
    DRAW,
    FEATURE,
    MEAN,
    REGISTER,
    SIZE,
    START,
    TOTAL,
    Contexts,
    Network,
    Tables,
)
from dobandit.models.tables.sweep import draw_row, mean_row


@compiled
class Program(NamedTuple):
    """Variable elimination for every arm, planned once."""

    instructions: Ints
    arms: Ints  # the register of each arm's mean
    scores: int  # the first register of the reward's scores


@kernel
def evaluate(
    network: Network,
    tables: Tables,
    contexts: Contexts,
    program: Program,
    rng: Generator | None,
    knots: Floats,
    levels: Ints,
    registers: Floats,
    row: Floats,
    out: Floats,
) -> None:
    """With a generator, write one draw of the arms' means, and without one their expectation. `row` is scratch."""
    chances, totals = tables.chances[MEAN if rng is None else DRAW], tables.counts[TOTAL]
    for variable in range(len(network.variables)):
        size, feature, register = (
            network.variables[variable, SIZE],
            network.variables[variable, FEATURE],
            network.variables[variable, REGISTER],
        )
        start, block, view = (
            network.tables[variable, START],
            network.tables[variable, BLOCK],
            contexts.chosen[variable, 0],
        )
        group = group_of(contexts, view, levels, -1) if view >= 0 else -1
        for first in range(start, start + block, size):
            source = chances[first : first + size]
            if view >= 0:
                own = first + block * (group + 1)
                strength, weight = (
                    concentration(contexts.chosen[variable, 1], size),
                    1.0 if group >= 0 else 0.0,
                )
                if rng is None:
                    mean_row(totals[own : own + size], weight, source, strength, row[:size])
                else:
                    draw_row(rng, totals[own : own + size], weight, source, strength, row[:size])
                source = row[:size]
            if feature >= 0:  # Context is evidence: only the level that was seen counts.
                source = source[levels[feature] : levels[feature] + 1]
            for level in range(len(source)):
                registers[register + level, 0] = source[level]
            register += len(source)
    for knot in range(len(knots)):
        registers[program.scores + knot, 0] = 0.0 if math.isnan(knots[knot]) else knots[knot]
    tape.run(program.instructions, registers)
    for arm in range(len(out)):
        out[arm] = registers[program.arms[arm], 0]
