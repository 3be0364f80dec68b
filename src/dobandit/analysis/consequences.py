"""What a missing edge at a lever means for the means. Sets of variables are bits.

To hold an effect of a lever fixed is to lose the part of the lever's effect that passes through it.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from dobandit.data.setup import Setup
from dobandit.diagrams.graph import neighbours
from dobandit.models.regressions.assumed import Mend


def moved(setup: Setup, mends: Sequence[Mend]) -> int:
    """Effects of the levers that the diagram does not show. What goes with a lever that is set cannot be its cause."""
    return _unforeseen(setup, _linked(mends, _mostly_set(setup))) if mends else 0


def untested(setup: Setup) -> int:
    """Variables that a set lever might affect unnoticed, since strata cannot hold their numeric causes fixed."""
    problem, graph = setup.problem, setup.problem.diagram.graph
    numbers = graph.bits(name for name in problem.variables if name not in problem.codes)
    found = _unforeseen(setup, neighbours(graph.children, numbers))
    return found if found and _mostly_set(setup) else 0


def undirected(setup: Setup, mends: Sequence[Mend]) -> int:
    """Variables that go with a lever that is mostly left alone, or that only the rows link to the reward.

    No such rows can tell whether they are confounders or mediators.
    """
    graph = setup.problem.diagram.graph
    if not mends or not (observed := _levers(setup) & ~_mostly_set(setup)):
        return 0
    unlinked = _linked(mends, graph.descendants(observed)) & ~_causes(setup)
    return _unforeseen(setup, _linked(mends, observed) | unlinked)


def shows_idle_lever(setup: Setup, mends: Sequence[Mend]) -> bool:
    """Whether a cause of the reward goes with a lever that the diagram gives no path to it."""
    return bool(_linked(mends, _levers(setup) & ~_causes(setup)) & _causes(setup))


def _unforeseen(setup: Setup, found: int) -> int:
    """These and their effects, less what the diagram already puts before or after the levers."""
    problem, graph, levers = setup.problem, setup.problem.diagram.graph, _levers(setup)
    seen = graph.bits([*problem.context, *(name for log in setup.logs for name in log.chosen_on)])
    placed = graph.ancestors(seen | levers) | graph.descendants(levers | graph.bits([problem.reward]))
    return graph.descendants(found & ~placed) & ~placed


def _linked(mends: Sequence[Mend], of: int) -> int:
    return sum({1 << one for one, other in _edges(mends) if of >> other & 1})


def _edges(mends: Sequence[Mend]) -> Iterator[tuple[int, int]]:
    for kind, variable, other, _ in mends:
        if kind == "edge":
            yield from ((variable, other), (other, variable))


def _levers(setup: Setup) -> int:
    return setup.problem.diagram.graph.bits(name for names in setup.by_set for name in names)


def _causes(setup: Setup) -> int:
    graph = setup.problem.diagram.graph
    return graph.ancestors(graph.bits([setup.problem.reward]))


def _mostly_set(setup: Setup) -> int:
    sizes = [
        (log.sets[index], rows)
        for log in setup.logs
        for index, rows in log.table.group_by("set").agg(pl.sum("count")).rows()
    ]
    return setup.problem.diagram.graph.bits(
        name
        for name in setup.problem.manipulable
        if sum(rows if name in names else -rows for names, rows in sizes) > 0
    )
