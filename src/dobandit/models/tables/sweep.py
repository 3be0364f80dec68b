"""One Gibbs sweep: split each cell's count over its unknown values, then redraw every table."""

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import inlined, kernel
from dobandit.models.tables.contexts import (
    choose_view,
    concentration,
    gather,
    row_total,
    share,
    weigh_views,
)
from dobandit.models.tables.state import (
    BLOCK,
    CELLS,
    CONTEXT,
    DRAW,
    END_OF_FACTORS,
    END_OF_VIEWS,
    FIRST_FACTOR,
    IMPUTED,
    LIVE,
    LOGGED,
    MEAN,
    OFFSET,
    ORIGIN,
    PATTERN,
    SIZE,
    START,
    STATES,
    TABLE,
    TOTAL,
    VARIABLE,
    Cells,
    Contexts,
    Network,
    Tables,
)

_TINY = 1e-100


@kernel
def split_cells(
    network: Network, tables: Tables, cells: Cells, contexts: Contexts, rng: Generator, most_logged: float
) -> None:
    """In cells, a log counts as at most `most_logged` rows. More would freeze the chain in what it leaves open."""
    imputed = tables.counts[IMPUTED]
    for table in range(len(network.tables)):
        if contexts.has_cells[table]:
            start, blocks = (
                network.tables[table, START],
                1 + (contexts.used[0] if network.tables[table, END_OF_VIEWS] else 0),
            )
            for entry in range(start, start + blocks * network.tables[table, BLOCK]):
                imputed[entry] = 0.0
    for cell in range(cells.used[CELLS]):
        count, origin = cells.counts[cell], cells.cells[cell, ORIGIN]
        if origin >= 0:
            count *= min(1.0, most_logged / cells.regime_rows[origin])
        if count > 0:
            total = weigh_states(network, tables, cells, contexts, cell)
            _split(rng, count, cells.weights, total, cells.cells[cell, STATES], cells.shares)
            impute(network, cells, cell, imputed)


@kernel
def redraw_tables(
    network: Network, tables: Tables, contexts: Contexts, rng: Generator, reweigh: bool
) -> None:
    for table in range(len(network.tables)):
        if reweigh and network.tables[table, END_OF_VIEWS]:
            weigh_views(network, tables, contexts, table)
        _redraw(network, tables, contexts, rng, table)


@inlined
def weigh_states(network: Network, tables: Tables, cells: Cells, contexts: Contexts, cell: int) -> float:
    """Each joint state's chance under the present draw, up to the total that is returned."""
    weights, drawn, states = cells.weights, tables.chances[DRAW], cells.cells[cell, STATES]
    for state in range(states):
        weights[state] = 1.0
    for factor in range(cells.cells[cell, FIRST_FACTOR], cells.cells[cell, END_OF_FACTORS]):
        table, pattern = cells.factors[factor, TABLE], cells.factors[factor, PATTERN]
        first, view = network.tables[table, START] + cells.factors[factor, OFFSET], contexts.chosen[table, 0]
        if view >= 0:
            first += network.tables[table, BLOCK] * (contexts.groups[view, cells.cells[cell, CONTEXT]] + 1)
        for state in range(states):
            weights[state] *= drawn[first + cells.patterns[pattern + state]]
    total = 0.0
    for state in range(states):
        weights[state] += 1e-300
        total += weights[state]
    return total


@inlined
def impute(network: Network, cells: Cells, cell: int, counts: Floats) -> None:
    """Add each joint state's share to the entries that it involves."""
    for factor in range(cells.cells[cell, FIRST_FACTOR], cells.cells[cell, END_OF_FACTORS]):
        table, pattern = network.tables[cells.factors[factor, TABLE]], cells.factors[factor, PATTERN]
        first = table[START] + cells.factors[factor, OFFSET]
        first += table[BLOCK] * (cells.cells[cell, CONTEXT] + 1) if table[END_OF_VIEWS] else 0
        for state in range(cells.cells[cell, STATES]):
            counts[first + cells.patterns[pattern + state]] += cells.shares[state]


@kernel
def _split(rng: Generator, count: float, weights: Floats, total: float, states: int, shares: Floats) -> None:
    """A multinomial draw. A fraction of a row goes to one state."""
    whole, rest = int(count), total
    fraction = count - whole
    for state in range(states):
        shares[state] = 0.0
    if whole > 24:
        for state in range(states):
            taken = (
                whole
                if weights[state] >= rest or state == states - 1
                else rng.binomial(whole, weights[state] / rest)
            )
            shares[state], whole, rest = taken, whole - taken, rest - weights[state]
            if whole == 0:
                break
    for row in range(whole + int(fraction > 0)):
        chance, state = rng.random() * total - weights[0], 0
        while chance > 0 and state < states - 1:
            state += 1
            chance -= weights[state]
        shares[state] += 1.0 if row < whole else fraction


@inlined
def _redraw(network: Network, tables: Tables, contexts: Contexts, rng: Generator, table: int) -> None:
    start, block, counts = network.tables[table, START], network.tables[table, BLOCK], tables.counts
    variable = network.tables[table, VARIABLE]
    size, prior, totals = network.variables[variable, SIZE], tables.priors[variable], tables.counts[TOTAL]
    drawn, means = tables.chances[DRAW], tables.chances[MEAN]
    if network.tables[table, END_OF_VIEWS]:
        choose_view(network, contexts, rng, table)
        gather(network, tables, contexts, table, contexts.chosen[table, 0])
    else:
        for entry in range(start, start + block):
            totals[entry] = counts[LOGGED, entry] + counts[LIVE, entry] + counts[IMPUTED, entry]
    view, strength = contexts.chosen[table, 0], concentration(contexts.chosen[table, 1], size)
    if view >= 0:
        share(network, tables, contexts, table, view, strength)
    for row in range(start, start + block, size):
        draw_row(rng, totals[row : row + size], 1.0, prior, 1.0, drawn[row : row + size])
        mean_row(totals[row : row + size], 1.0, prior, 1.0, means[row : row + size])
    for context in range(contexts.used[0] if view >= 0 and contexts.has_cells[table] else 0):
        if contexts.groups[view, context] == context:
            for row in range(start, start + block, size):
                own = row + block * (context + 1)
                draw_row(
                    rng,
                    totals[own : own + size],
                    1.0,
                    drawn[row : row + size],
                    strength,
                    drawn[own : own + size],
                )


@kernel
def draw_row(
    rng: Generator, counts: Floats, weight: float, prior: Floats, strength: float, out: Floats
) -> None:
    """A Dirichlet draw. If every Gamma underflows, the mean stands in."""
    total = 0.0
    for level in range(len(out)):
        shape = weight * counts[level] + strength * prior[level]
        out[level] = rng.standard_gamma(shape) + _TINY * shape
        total += out[level]
    for level in range(len(out)):
        out[level] /= max(total, 1e-300)


@inlined
def mean_row(counts: Floats, weight: float, prior: Floats, strength: float, out: Floats) -> None:
    total = weight * row_total(counts, 0, len(out)) + strength * row_total(prior, 0, len(out))
    for level in range(len(out)):
        out[level] = (weight * counts[level] + strength * prior[level]) / max(total, 1e-300)
