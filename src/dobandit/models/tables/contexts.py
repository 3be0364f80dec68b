"""Pooling over contexts: each group's rows scatter around shared ones, by as much as the data suggest."""

import math

from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import inlined, kernel
from dobandit.models.tables.hashing import mixed, place_of
from dobandit.models.tables.state import (
    BLOCK,
    END_OF_VIEWS,
    FIRST_VIEW,
    IMPUTED,
    LIVE,
    LOGGED,
    SIZE,
    START,
    TOTAL,
    VARIABLE,
    Contexts,
    Network,
    Tables,
)

CONCENTRATIONS = 5


@inlined
def concentration(step: int, size: int) -> float:
    """How many rows the shared chances are worth within one group."""
    return 0.5 * min(size, 4) * 5.0**step


@kernel
def group_of(contexts: Contexts, view: int, levels: Ints, new: int) -> int:
    """The first context seen that this view does not tell from `levels`. Without one, `new` becomes it."""
    key = mixed(0, view)
    for feature in range(len(levels)):
        if contexts.views[view, feature]:
            key = mixed(key, levels[feature] // contexts.views[view, feature])
    place = place_of(contexts.places, key)
    if contexts.places[place, 0] == 0:
        if new < 0:
            return -1
        contexts.places[place, 0], contexts.places[place, 1] = key, new
    return contexts.places[place, 1]


@kernel
def context_of(contexts: Contexts, levels: Ints) -> int:
    """The number of a context. Once there is no room for another, the most similar one stands in."""
    found = group_of(contexts, 0, levels, -1)
    if found >= 0:
        return found
    if contexts.used[0] < len(contexts.levels):
        found = contexts.used[0]
        contexts.used[0] += 1
        for feature in range(len(levels)):
            contexts.levels[found, feature] = levels[feature]
        for view in range(len(contexts.views)):
            contexts.groups[view, found] = group_of(contexts, view, levels, found)
        return found
    least = 1 << 60
    for context in range(len(contexts.levels)):
        distance = 0
        for feature in range(len(levels)):
            distance += (
                min(abs(contexts.levels[context, feature] - levels[feature]), 4) * contexts.views[0, feature]
            )
        if distance < least:
            found, least = context, distance
    return found


@kernel
def gather(network: Network, tables: Tables, contexts: Contexts, table: int, view: int) -> None:
    """Total a pooled table's counts in each group's block or, for view -1, in the shared block."""
    start, block, counts = network.tables[table, START], network.tables[table, BLOCK], tables.counts
    for entry in range(start, start + block * (1 + (contexts.used[0] if view >= 0 else 0))):
        counts[TOTAL, entry] = 0.0
    for context in range(contexts.used[0]):
        own = start + block * (context + 1)
        group = start + block * (contexts.groups[view, context] + 1) if view >= 0 else start
        for entry in range(block):
            counts[TOTAL, group + entry] += (
                counts[LOGGED, own + entry] + counts[LIVE, own + entry] + counts[IMPUTED, own + entry]
            )


@kernel
def share(
    network: Network, tables: Tables, contexts: Contexts, table: int, view: int, strength: float
) -> None:
    """What the gathered groups say about the shared block. One group can be worth only `strength` + 1 rows."""
    start, block, totals = network.tables[table, START], network.tables[table, BLOCK], tables.counts[TOTAL]
    size = network.variables[network.tables[table, VARIABLE], SIZE]
    for entry in range(start, start + block):
        totals[entry] = 0.0
    for context in range(contexts.used[0]):
        if contexts.groups[view, context] == context:
            for row in range(0, block, size):
                first = start + block * (context + 1) + row
                weight = (strength + 1) / (strength + max(row_total(totals, first, size), 1.0))
                for level in range(size):
                    totals[start + row + level] += weight * totals[first + level]


@kernel
def weigh_views(network: Network, tables: Tables, contexts: Contexts, table: int) -> None:
    """The posterior over views and concentrations, with the shared chances at their estimate."""
    start, block, totals = network.tables[table, START], network.tables[table, BLOCK], tables.counts[TOTAL]
    variable = network.tables[table, VARIABLE]
    size, prior = network.variables[variable, SIZE], tables.priors[variable]
    first_view, end = network.tables[table, FIRST_VIEW], network.tables[table, END_OF_VIEWS]
    gather(network, tables, contexts, table, -1)
    # Half of the prior says that context does not matter.
    plain = math.log((end - first_view) * CONCENTRATIONS)
    for row in range(start, start + block, size):
        plain += _fit(totals, row, row, size, prior, math.inf)
    highest = plain
    for view in range(first_view, end):
        gather(network, tables, contexts, table, view)
        for step in range(CONCENTRATIONS):
            strength, fit = concentration(step, size), 0.0
            share(network, tables, contexts, table, view, strength)
            for context in range(contexts.used[0]):
                if contexts.groups[view, context] == context:
                    for row in range(start, start + block, size):
                        fit += _fit(totals, row + block * (context + 1), row, size, prior, strength)
            contexts.belief[view, step], highest = fit, max(highest, fit)
    total = math.exp(plain - highest)
    for view in range(first_view, end):
        for step in range(CONCENTRATIONS):
            contexts.belief[view, step] = math.exp(contexts.belief[view, step] - highest)
            total += contexts.belief[view, step]
    for view in range(first_view, end):
        for step in range(CONCENTRATIONS):
            contexts.belief[view, step] /= total


@kernel
def choose_view(network: Network, contexts: Contexts, rng: Generator, table: int) -> None:
    contexts.chosen[table, 0] = -1
    chance = rng.random()
    for view in range(network.tables[table, FIRST_VIEW], network.tables[table, END_OF_VIEWS]):
        for step in range(CONCENTRATIONS):
            chance -= contexts.belief[view, step]
            if chance < 0:
                contexts.chosen[table, 0], contexts.chosen[table, 1] = view, step
                return


@inlined
def row_total(values: Floats, first: int, size: int) -> float:
    total = 0.0
    for entry in range(first, first + size):
        total += values[entry]
    return total


@kernel
def _fit(totals: Floats, own: int, shared: int, size: int, prior: Floats, strength: float) -> float:
    """The Dirichlet-multinomial log likelihood of one row's counts."""
    count = row_total(totals, own, size)
    if count == 0:
        return 0.0
    whole = row_total(totals, shared, size) + row_total(prior, 0, size)
    fit = 0.0 if strength == math.inf else -_log_rising(strength, count)
    for level in range(size):
        if totals[own + level] > 0:
            chance = (totals[shared + level] + prior[level]) / whole
            seen = totals[own + level]
            fit += seen * math.log(chance) if strength == math.inf else _log_rising(strength * chance, seen)
    return fit


@inlined
def _log_rising(base: float, count: float) -> float:
    return math.log(base) if count == 1 else math.lgamma(base + count) - math.lgamma(base)
