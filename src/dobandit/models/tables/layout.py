"""Lay a network's tables out, entry by entry.

A table has a row for each setting of its parents, and in it an entry for each level. An entry's *address* counts
through all the tables.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Ints
from dobandit.diagrams.graph import neighbours
from dobandit.errors import TooLarge
from dobandit.identification.sources import Source
from dobandit.models.tables.program import Program, program
from dobandit.models.tables.structure import Node, networks, suits_tables
from dobandit.problems.problem import Arm, Problem

NONE = -1

_MOST_ENTRIES = 250_000  # Every chain holds them all, and draws them after every block.
_MOST_SETS = 2_000  # Each has its own plan of elimination.


class Table(NamedTuple):
    variable: int
    rows: int
    size: int
    start: int


class Layout(NamedTuple):
    """Variables come causes first. The present population's table of variable v is table v."""

    sizes: Ints
    columns: Ints
    """Each variable's place in an observation, or `NONE` for a hidden cause without a name."""
    levers: Ints
    """The variable of each of `problem.manipulable`, or `NONE` if it does not matter."""
    parents: tuple[tuple[int, ...], ...]
    strides: Ints
    """[variable, variable]: a row of levels times this gives each variable's entry within its table."""
    tables: tuple[Table, ...]
    table_of: Ints
    """[population, variable]: those of the logs' sources, and last the present one."""
    entries: int
    program: Program


def lay_out(problem: Problem, arms: Sequence[Arm], logged: Sequence[Source]) -> Layout | None:
    """The most detailed network that fits the limits, or `None` if the problem is one for regressions."""
    hidden = {name for source in logged for name in source.recorded or () if name in problem.diagram.hidden}
    chosen_on = [name for source in logged for name in source.chosen_on]
    if not suits_tables(problem, hidden, chosen_on) or len(set(map(tuple, arms))) > _MOST_SETS:
        return None
    for nodes in networks(problem, hidden, chosen_on):
        try:
            return _layout(problem, nodes, arms, logged)
        except TooLarge:
            continue
    return None


def _layout(problem: Problem, nodes: list[Node], arms: Sequence[Arm], logged: Sequence[Source]) -> Layout:
    number = {
        problem.diagram.nodes[node.position]: index for index, node in enumerate(nodes) if node.position >= 0
    }
    sizes, parents = [node.size for node in nodes], tuple(node.parents for node in nodes)
    rows = [math.prod(sizes[parent] for parent in own) for own in parents]
    if sum(count * size for count, size in zip(rows, sizes, strict=True)) > _MOST_ENTRIES:
        raise TooLarge("The tables are too large.")
    strides = np.eye(len(nodes), dtype=np.int64)
    for index, own in enumerate(parents):
        strides[list(own), index] = np.cumprod([sizes[index], *(sizes[parent] for parent in reversed(own))])[
            -2::-1
        ]

    owners, table_of = _populations(problem, number, len(nodes), logged)
    entries = np.array([rows[owner] * sizes[owner] for owner in owners])
    return Layout(
        sizes=np.array(sizes),
        columns=np.array([node.position for node in nodes]),
        levers=np.array([number.get(name, NONE) for name in problem.manipulable], dtype=np.int64),
        parents=parents,
        strides=strides,
        tables=tuple(
            Table(variable=owner, rows=rows[owner], size=sizes[owner], start=start)
            for owner, start in zip(owners, (entries.cumsum() - entries).tolist(), strict=True)
        ),
        table_of=table_of,
        entries=int(entries.sum()),
        program=program(problem, arms, number, sizes, parents),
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
