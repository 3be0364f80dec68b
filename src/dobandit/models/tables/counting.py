"""Count a row. What it shows in full goes straight to the tables; each knot of unknown values becomes a cell."""

from dobandit.arrays import Ints
from dobandit.compiler.kernels import inlined, kernel
from dobandit.models.tables.hashing import mixed, place_of
from dobandit.models.tables.state import (
    BLOCK,
    CELLS,
    CONTEXT,
    END_OF_FACTORS,
    END_OF_PARENTS,
    END_OF_VIEWS,
    FACTORS,
    FIRST_FACTOR,
    FIRST_PARENT,
    LIVE,
    LOGGED,
    MODELLED,
    OFFSET,
    ORIGIN,
    OVERFLOWS,
    PATTERN,
    PATTERNS,
    SIZE,
    START,
    STATES,
    TABLE,
    WORK,
    Cells,
    Contexts,
    Network,
    Tables,
)
from dobandit.models.tables.sweep import impute, weigh_states

_NEEDED, _GROUP, _PERIOD = range(3)
_KNOWN = -1


@kernel
def count_row(
    network: Network,
    tables: Tables,
    cells: Cells,
    contexts: Contexts,
    values: Ints,
    context: int,
    regime: int,
    origin: int,
    count: float,
    cell_count: float,
) -> None:
    """`values` are levels, or -1. `origin` is the regime for a log's row, and -1 for one that may be counted again."""
    _group_unknowns(network, cells.marks, values, regime)
    groups = cells.marks[_GROUP]
    for variable in range(len(values)):
        if cells.marks[_NEEDED, variable] and groups[variable] == _KNOWN:
            table = network.table_of[regime, variable]
            entry = block_start(network, table, context) + _offset(network, values, variable)
            tables.counts[LIVE if origin < 0 else LOGGED, entry] += count
        elif groups[variable] == variable and cell_count > 0:
            _count_cell(
                network, tables, cells, contexts, values, context, regime, origin, variable, cell_count
            )


@inlined
def block_start(network: Network, table: int, context: int) -> int:
    row = network.tables[table]
    return row[START] + (row[BLOCK] * (context + 1) if row[END_OF_VIEWS] else 0)


@inlined
def _offset(network: Network, values: Ints, variable: int) -> int:
    """The entry in a block, with unknown values at their first level."""
    offset = max(values[variable], 0)
    for link in range(network.variables[variable, FIRST_PARENT], network.variables[variable, END_OF_PARENTS]):
        offset += max(values[network.parents[link, 0]], 0) * network.parents[link, 1]
    return offset


@inlined
def _group_unknowns(network: Network, marks: Ints, values: Ints, regime: int) -> None:
    """Mark the tables that the row involves, and name each by the first variable of the unknowns that it shares.

    An unknown value with no known effect sums to one, and is left out.
    """
    needed, groups = marks[_NEEDED], marks[_GROUP]
    for variable in range(len(values)):
        needed[variable] = (
            values[variable] >= 0
            and network.table_of[regime, variable] >= 0
            and network.variables[variable, MODELLED] > 0
        )
        groups[variable] = _KNOWN
    for variable in range(len(values) - 1, -1, -1):
        if needed[variable]:
            for link in range(
                network.variables[variable, FIRST_PARENT], network.variables[variable, END_OF_PARENTS]
            ):
                parent = network.parents[link, 0]
                if values[parent] < 0:
                    needed[parent] = 1
                    one, other = _root(groups, variable), _root(groups, parent)
                    groups[one] = groups[other] = min(one, other)
    for variable in range(len(values)):
        if groups[variable] != _KNOWN:
            groups[variable] = groups[groups[variable]]


@inlined
def _root(groups: Ints, variable: int) -> int:
    while groups[variable] != _KNOWN and groups[variable] != variable:
        variable = groups[variable]
    return variable


@kernel
def _count_cell(
    network: Network,
    tables: Tables,
    cells: Cells,
    contexts: Contexts,
    values: Ints,
    context: int,
    regime: int,
    origin: int,
    group: int,
    count: float,
) -> None:
    groups, periods = cells.marks[_GROUP], cells.marks[_PERIOD]
    key, unknowns, states, factors = mixed(1, origin + 1), 2, 1, 0
    for variable in range(group, len(values)):
        if groups[variable] == group:
            table = network.table_of[regime, variable]
            key = mixed(
                key,
                2 * (block_start(network, table, context) + _offset(network, values, variable))
                + int(values[variable] < 0),
            )
            factors += 1
            if values[variable] < 0:
                unknowns, periods[variable] = mixed(unknowns, variable), states
                states *= network.variables[variable, SIZE]
                if states > len(cells.weights):
                    return  # Leaving a factor of the likelihood out loses information, but biases nothing.
    place = place_of(cells.places, key)
    if cells.places[place, 0]:
        cells.counts[cells.places[place, 1]] += count
        return
    used = cells.used
    cell, first = used[CELLS], used[FACTORS]
    cells.cells[cell, FIRST_FACTOR], cells.cells[cell, END_OF_FACTORS] = first, first + factors
    cells.cells[cell, STATES], cells.cells[cell, CONTEXT], cells.cells[cell, ORIGIN] = states, context, origin
    factor = first
    for variable in range(group, len(values)):
        if groups[variable] == group:
            table = network.table_of[regime, variable]
            cells.factors[factor, TABLE], cells.factors[factor, OFFSET] = (
                table,
                _offset(network, values, variable),
            )
            cells.factors[factor, PATTERN] = _pattern(
                network, cells, values, variable, mixed(unknowns, variable), states
            )
            if cells.factors[factor, PATTERN] < 0:
                return
            contexts.has_cells[table] = 1
            factor += 1
    if cell + 1 < len(cells.cells) and factor + len(values) <= len(cells.factors):
        place = place_of(cells.places, key)
        cells.places[place, 0], cells.places[place, 1] = key, cell
        cells.counts[cell], used[CELLS], used[FACTORS] = count, cell + 1, factor
        used[WORK] += states * factors
        return
    used[OVERFLOWS] += 1
    if origin < 0:  # With no room left, the row is split once and for all, as the present draw suggests.
        total = weigh_states(network, tables, cells, contexts, cell)
        for state in range(states):
            cells.shares[state] = count * cells.weights[state] / total
        impute(network, cells, cell, tables.counts[LIVE])


@kernel
def _pattern(network: Network, cells: Cells, values: Ints, variable: int, key: int, states: int) -> int:
    """Where a table's offsets for each joint state of these unknowns begin, or -1 if there is no room."""
    place = place_of(cells.places, key)
    if cells.places[place, 0]:
        return cells.places[place, 1]
    start, periods = cells.used[PATTERNS], cells.marks[_PERIOD]
    # No more patterns than cells, so the map never fills.
    room = max(states, len(cells.patterns) // len(cells.cells))
    if start + room > len(cells.patterns):
        return -1
    for state in range(states):
        offset = state // periods[variable] % network.variables[variable, SIZE] if values[variable] < 0 else 0
        for link in range(
            network.variables[variable, FIRST_PARENT], network.variables[variable, END_OF_PARENTS]
        ):
            parent = network.parents[link, 0]
            if values[parent] < 0:
                offset += (
                    state // periods[parent] % network.variables[parent, SIZE] * network.parents[link, 1]
                )
        cells.patterns[start + state] = offset
    cells.places[place, 0], cells.places[place, 1], cells.used[PATTERNS] = key, start, start + room
    return start
