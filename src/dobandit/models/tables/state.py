"""The posterior's arrays. Their sizes are fixed at the start, so memory does not grow with time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import compiled

SIZE, SLOT, FIRST_PARENT, END_OF_PARENTS, FEATURE, MODELLED, REGISTER, EDGES = range(8)
VARIABLE, START, BLOCK, FIRST_VIEW, END_OF_VIEWS = range(5)
LOGGED, LIVE, IMPUTED, TOTAL = range(4)
DRAW, MEAN = range(2)
FIRST_FACTOR, END_OF_FACTORS, STATES, CONTEXT, ORIGIN = range(5)
TABLE, OFFSET, PATTERN = range(3)
CELLS, FACTORS, PATTERNS, WORK, OVERFLOWS = range(5)


@compiled
class Network(NamedTuple):
    """Variables come causes first. A *regime* is a population with a set of variables set in it.

    A table is a *block* of rows, one for each setting of the parents outside the context. A table with parents
    in the context is *pooled*: its first block is what all contexts share, and one for each context follows.
    """

    variables: Ints  # [variable, SIZE | ...]; SLOT is in an observation, FEATURE in a context, or -1
    parents: Ints  # [link, variable | stride], leaving out the context
    tables: Ints  # [table, VARIABLE | ...]; the present population's table of variable v is table v
    table_of: Ints  # [regime, variable], or -1 where the variable is set
    reward: int


@compiled
class Tables(NamedTuple):
    counts: Floats  # [LOGGED | LIVE | IMPUTED | TOTAL, entry]
    chances: Floats  # [DRAW | MEAN, entry]
    priors: Floats  # [variable, level]


@compiled
class Cells(NamedTuple):
    """The parts of rows that involve unknown values, counted. A cell's likelihood sums over their joint states."""

    cells: Ints  # [cell, FIRST_FACTOR | ...]; ORIGIN is a log's regime, or -1
    counts: Floats
    factors: Ints  # [factor, TABLE | OFFSET | PATTERN]
    patterns: NDArray[np.int32]  # for a factor, each joint state's further offset
    places: Ints  # a hash map, for cells and patterns
    used: Ints  # [CELLS | ...]
    regime_rows: Floats
    weights: Floats  # scratch, by joint state
    shares: Floats  # scratch, by joint state
    marks: Ints  # scratch, [3, variable]


@compiled
class Contexts(NamedTuple):
    """The contexts seen so far. A *view* groups them, by ignoring some features and coarsening others."""

    levels: Ints  # [context, feature]
    views: Ints  # [view, feature]: what divides the level, or 0 to ignore it; view 0 tells all contexts apart
    groups: Ints  # [view, context]: the first context of its group
    places: Ints  # a hash map from a view and levels to that first context
    used: Ints
    belief: Floats  # [view, concentration]: the posterior; the rest of 1 is "context does not matter"
    chosen: Ints  # [table, view | concentration], with view -1 for "does not matter"
    has_cells: Ints  # [table]


@compiled
class Bins(NamedTuple):
    """How numbers become levels. Until enough are seen, rows are kept so that they can be counted again."""

    edges: Floats  # [numeric variable, edge]
    settled: Ints  # [numeric variable], then the reward
    knots: Floats  # the score of each of the reward's levels, or NaN for a spare one
    interpolated: bool
    moments: Floats  # of all scores
    kept: Floats  # [row, observation]
    kept_as: Floats  # [row, regime | count]
    used: Ints
    sorted: Floats  # scratch
