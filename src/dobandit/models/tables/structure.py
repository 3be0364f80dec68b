"""Turn a diagram into a network of discrete variables, with explicit hidden causes of affordable size."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dobandit.diagrams.graph import Graph, members, neighbours
from dobandit.identification.algebra import connected
from dobandit.problems.problem import Problem

_MOST_LEVELS = 8  # Levels of a table share nothing, which is a waste when they are many.
# Settings of one variable's observed parents. Past them a regression learns sooner, unless there are hidden causes,
# of which tables make fuller use.
_MOST_SETTINGS, _MOST_CONFOUNDED_SETTINGS = 32, 512
_MOST_STATES = 128  # Joint states of the hidden variables that one row has to be split over.
_MOST_CAUSE_STATES = 16


class Node(NamedTuple):
    position: int
    """In the diagram, or -1 for a hidden cause that the diagram does not name."""
    size: int
    parents: tuple[int, ...]
    """Nodes that come before this one."""


class Sizes(NamedTuple):
    small_causes: bool
    """Whether the reward's recorded causes all have few levels, and each variable's parents few settings."""
    small_reward: bool
    confounded: bool


def suits_tables(problem: Problem, logged: Collection[str], chosen_on: Collection[str]) -> bool:
    sizes = table_sizes(problem, logged, chosen_on)
    return not problem.context and sizes.small_causes and sizes.small_reward


def table_sizes(problem: Problem, logged: Collection[str], chosen_on: Collection[str]) -> Sizes:
    graph = problem.diagram.graph
    causes = graph.ancestors(graph.bits([problem.reward, *problem.context, *chosen_on]))
    seen = causes & ~(graph.bits(problem.diagram.hidden) & ~graph.bits(logged))
    sizes = {position: len(problem.codes.get(graph.names[position], ())) for position in members(seen)}
    sizes[graph.position[problem.reward]] = 1
    confounded = any(graph.project(graph.everything & ~seen).siblings)
    settings = max(math.prod(map(sizes.__getitem__, members(graph.parents[own] & seen))) for own in sizes)
    few = settings <= (_MOST_CONFOUNDED_SETTINGS if confounded else _MOST_SETTINGS)
    return Sizes(
        small_causes=few and all(0 < size <= _MOST_LEVELS for size in sizes.values()),
        small_reward=0 < len(problem.codes.get(problem.reward, ())) <= _MOST_LEVELS,
        confounded=confounded,
    )


def networks(problem: Problem, logged: Collection[str], chosen_on: Collection[str]) -> Iterator[list[Node]]:
    """Networks that the diagram allows, from the most detailed. `logged` names the hidden variables in logs."""
    diagram = problem.diagram
    graph = diagram.graph
    seen = graph.bits([problem.reward, *chosen_on])
    causes = graph.ancestors(seen)
    numbers = graph.bits(name for name in diagram.nodes if name not in problem.codes)
    # What a logged hidden variable affects is kept too, since that shows how it is distributed now.
    witnesses = neighbours(graph.children, graph.bits(logged) & causes)
    witnesses &= ~graph.descendants(graph.bits([problem.reward]) | numbers & ~graph.bits(diagram.hidden))
    relevant = graph.ancestors(seen | witnesses)
    unseen = graph.bits(diagram.hidden) & ~graph.bits(logged) & ~seen
    idle = 0  # A hidden variable with one effect adds nothing to that effect's own noise.
    for position in reversed(list(members(unseen & relevant))):
        effects = neighbours(graph.children, graph.descendants(1 << position, idle)) & relevant & ~idle
        idle |= 1 << position if effects.bit_count() < 2 and not graph.siblings[position] else 0
    essential = seen | graph.bits(problem.manipulable)
    for kept in dict.fromkeys([relevant & ~idle, relevant & ~unseen, causes & essential]):
        if (
            network := _network(problem, graph.project(graph.everything & ~kept), kept, unseen & kept)
        ) is not None:
            yield network


def _network(problem: Problem, graph: Graph, kept: int, unseen: int) -> list[Node] | None:
    sizes = {position: len(problem.codes.get(graph.names[position], ())) for position in members(kept)}
    reward = graph.position[problem.reward]

    def states(effects: int) -> int:
        """One more than any effect has levels, so that a cause can fix each effect and still vary."""
        widths = (min(sizes[e], 4) if e == reward else sizes[e] for e in members(effects & ~unseen))
        return min(max(widths, default=2) + 1, _MOST_CAUSE_STATES)

    named = {
        position: sizes[position]
        if problem.states_levels(graph.names[position]) and sizes[position]
        else states(graph.children[position])
        for position in members(unseen)
    }
    causes: list[tuple[int, int]] = []
    cliques = _cliques(graph, kept)
    for group in connected([*cliques, *(1 << position | graph.children[position] for position in named)]):
        own = {clique: states(clique) for clique in cliques if clique & group}
        room = _MOST_STATES // math.prod(named[position] for position in members(unseen & group))
        while own and math.prod(own.values()) > room and max(own.values()) > 2:
            own[max(own, key=own.__getitem__)] -= 1
        if math.prod(own.values()) > room:
            if unseen & group:
                return None
            own = {group: _MOST_CAUSE_STATES}  # One cause of the whole district assumes less, and costs less.
        causes += own.items()
    nodes = [Node(-1, size, ()) for _, size in causes]
    number = {position: len(causes) + index for index, position in enumerate(members(kept))}
    for position in members(kept):
        confounders = [index for index, (effects, _) in enumerate(causes) if effects >> position & 1]
        parents = [number[parent] for parent in members(graph.parents[position])]
        nodes.append(Node(position, named.get(position, sizes[position]), (*parents, *confounders)))
    return nodes


def _cliques(graph: Graph, kept: int) -> list[int]:
    """Maximal cliques that cover the bidirected edges. Pairwise causes cannot stand for one cause of three."""
    cliques: list[int] = []
    for one in members(kept):
        for other in members(graph.siblings[one] >> one << one):
            clique = 1 << one | 1 << other
            if not any(found & clique == clique for found in cliques):
                common = graph.siblings[one] & graph.siblings[other]
                while common:
                    clique |= common & -common
                    common &= graph.siblings[(common & -common).bit_length() - 1]
                cliques.append(clique)
    return cliques
