"""Lay a network's tables out, entry by entry.

A table has a row for each setting of its parents outside the context, and in it an entry for each level. A table
with parents in the context is *pooled*: each context has a copy. An entry's *address* counts through the plain
tables first, and then through one *stripe* of all pooled tables for each context.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Bools, Ints
from dobandit.diagrams.graph import neighbours
from dobandit.errors import TooLarge
from dobandit.identification.sources import Source
from dobandit.models.tables.program import Program, program
from dobandit.models.tables.structure import Node, networks
from dobandit.problems.problem import Arm, Problem

NONE = -1

_MOST_ENTRIES = 250_000  # in one copy of each table
_MOST_POOLED = 2_000_000  # entries in all stripes
_MOST_CONTEXTS = 4_096
_MOST_SETS = 2_000
_MOST_PAIRED = 4  # With more context parents than this, no view is of a pair of them.
_WIDTHS = (1, 4, 8)  # how many neighbouring bins of a numeric context a view may join


class Table(NamedTuple):
    variable: int
    rows: int
    size: int
    start: int
    views: Ints
    """[view, context entry]: what divides the entry's level, or 0 to ignore it. A plain table has no views."""


class Layout(NamedTuple):
    """Variables come causes first. The present population's table of variable v is table v."""

    sizes: Ints
    columns: Ints
    """Each variable's place in an observation, or `NONE` for a hidden cause without a name."""
    context: Ints
    levers: Ints
    """The variable of each of `problem.context` and `problem.manipulable`, or `NONE` if it does not matter."""
    reward: int
    modelled: Bools
    parents: tuple[tuple[int, ...], ...]
    strides: Ints
    """[variable, variable]: a row of levels times this gives each variable's entry within its table."""
    tables: tuple[Table, ...]
    table_of: Ints
    """[population, variable]: those of the logs' sources, and last the present one."""
    plain: int
    stripe: int
    contexts: int
    """How many there is room for."""
    program: Program


def lay_out(problem: Problem, arms: Sequence[Arm], logged: Sequence[Source]) -> Layout | None:
    """The most detailed network that fits the limits, if any does."""
    if len(set(map(tuple, arms))) > _MOST_SETS:
        return None
    hidden = {name for source in logged for name in source.recorded or () if name in problem.diagram.hidden}
    for nodes in networks(problem, hidden, [name for source in logged for name in source.chosen_on]):
        try:
            return _layout(problem, nodes, arms, logged)
        except TooLarge:
            continue
    return None


def _layout(problem: Problem, nodes: list[Node], arms: Sequence[Arm], logged: Sequence[Source]) -> Layout:
    number = {
        problem.diagram.nodes[node.position]: index for index, node in enumerate(nodes) if node.position >= 0
    }
    context, sizes = [number[name] for name in problem.context], [node.size for node in nodes]
    parents = tuple(tuple(parent for parent in node.parents if parent not in context) for node in nodes)
    # Context with no other parents says nothing about anything else, so it needs no table.
    modelled = {index: own for index, own in enumerate(parents) if own or index not in context}
    rows = [
        math.prod(sizes[parent] for parent in own) if index in modelled else 0
        for index, own in enumerate(parents)
    ]
    if sum(count * size for count, size in zip(rows, sizes, strict=True)) > _MOST_ENTRIES:
        raise TooLarge("The tables are too large.")
    strides = np.eye(len(nodes), dtype=np.int64)
    for index, own in enumerate(parents):
        strides[list(own), index] = np.cumprod([sizes[index], *(sizes[parent] for parent in reversed(own))])[
            -2::-1
        ]

    owners, table_of = _populations(problem, number, len(nodes), logged)
    views = [_views(problem, context, nodes[owner].parents if owner in modelled else ()) for owner in owners]
    entries = np.array([rows[owner] * sizes[owner] for owner in owners])
    pooled = np.array([len(own) > 0 for own in views])
    order, starts = np.argsort(pooled, kind="stable"), np.zeros(len(owners), dtype=np.int64)
    starts[order] = entries[order].cumsum() - entries[order]
    stripe = int(entries[pooled].sum())
    return Layout(
        sizes=np.array(sizes),
        columns=np.array([node.position for node in nodes]),
        context=np.array(context, dtype=np.int64),
        levers=np.array([number.get(name, NONE) for name in problem.manipulable], dtype=np.int64),
        reward=number[problem.reward],
        modelled=np.array([index in modelled for index in range(len(nodes))]),
        parents=parents,
        strides=strides,
        tables=tuple(
            Table(variable=owner, rows=rows[owner], size=sizes[owner], start=int(start), views=own)
            for owner, start, own in zip(owners, starts, views, strict=True)
        ),
        table_of=table_of,
        plain=int(entries[~pooled].sum()),
        stripe=stripe,
        contexts=max(min(_MOST_CONTEXTS, _MOST_POOLED // max(stripe, 1)), 1),
        program=program(problem, arms, number, sizes, modelled),
    )


def _populations(
    problem: Problem, number: dict[str, int], variables: int, logged: Sequence[Source]
) -> tuple[list[int], Ints]:
    """Each table's variable, and each population's tables. A log has its own for the variables shifted in it."""
    graph = problem.diagram.graph
    removed = graph.everything & ~graph.bits(number)
    owners = list(range(variables))
    table_of = np.tile(owners, (len(logged) + 1, 1))
    for row, source in zip(table_of, logged, strict=False):
        do = graph.bits(source.do)
        changed = graph.bits(source.shifted) | do & removed
        changed |= neighbours(graph.children, graph.descendants(changed & removed, removed))
        for name in graph.named(changed & ~removed & ~do):
            row[number[name]] = len(owners)
            owners.append(number[name])
        row[[number[name] for name in graph.named(do & ~removed)]] = NONE
    return owners, table_of


def _views(problem: Problem, context: list[int], parents: Sequence[int]) -> Ints:
    """Each context parent alone, pairs of them if they are few, and all together; numbers at several widths."""
    own = [parent for parent in parents if parent in context]
    subsets = [*combinations(own, 1), *(combinations(own, 2) if len(own) <= _MOST_PAIRED else ()), tuple(own)]
    views = {
        tuple(
            0 if variable not in subset else 1 if name in problem.codes else width
            for variable, name in zip(context, problem.context, strict=True)
        ): None
        for subset in (subsets if own else ())
        for width in _WIDTHS
    }
    return np.array(list(views), dtype=np.int64).reshape(len(views), len(context))
