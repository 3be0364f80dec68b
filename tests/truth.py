"""Answers by brute force from the definitions, sharing no code with the package."""

from itertools import chain, combinations, product

import numpy as np

import dobandit as db


def subsets(names):
    names = list(names)
    return map(frozenset, chain.from_iterable(combinations(names, size) for size in range(len(names) + 1)))


def random_diagram(rng, size, hidden=0):
    names = [f"V{index}" for index in range(size)]
    arrows, arcs = rng.uniform(0.25, 0.7), rng.uniform(0.0, 0.45)
    pairs = list(combinations(names, 2))
    return db.Diagram(
        [pair for pair in pairs if rng.random() < arrows],
        [pair for pair in pairs if rng.random() < arcs],
        names,
        rng.sample(names[:-1], hidden),
        outcome=names[-1],
    )


def reach(start, edges):
    found = set(start)
    while new := {end for begin, end in edges if begin in found} - found:
        found |= new
    return found


def ancestors(directed, names, cut=()):
    return reach(names, [(effect, cause) for cause, effect in directed if effect not in cut])


def projection(diagram, removed):
    """Directed and bidirected edges, with each bidirected edge first made a hidden variable of its own."""
    edges = [*diagram.directed, *((arc, end) for arc in diagram.bidirected for end in arc)]
    hidden = {*removed, *diagram.bidirected}

    def first_seen(source):
        return (
            reach([source], [edge for edge in edges if edge[0] in hidden or edge[0] == source])
            - hidden
            - {source}
        )

    directed = {(cause, effect) for cause in set(diagram.nodes) - hidden for effect in first_seen(cause)}
    return directed, {frozenset(pair) for source in hidden for pair in combinations(first_seen(source), 2)}


def border(directed, bidirected, reward, cut):
    inside = ancestors(directed, [reward], cut) - cut
    links = [*directed, *(tuple(arc) for arc in bidirected), *(tuple(arc)[::-1] for arc in bidirected)]
    territory = reach([reward], [link for link in links if set(link) <= inside])
    return {cause for cause, effect in directed if effect in territory} - territory


def joint(world, arm=None):
    """The whole joint table of a world under an arm, and the names of its axes."""
    names = list(world.model)
    table = np.ones([len(world.model[name].levels) for name in names])
    grid = dict(zip(names, np.indices(table.shape), strict=True))
    for name, (levels, parents, chances) in world.model.items():
        if name in (arm or {}):
            table = table * (grid[name] == levels.index(arm[name]))
        else:
            table = table * chances[tuple(grid[member] for member in (*parents, name))]
    return table, names


def marginal(world, keep, arm=None):
    table, names = joint(world, arm)
    return np.einsum(table, range(len(names)), [names.index(name) for name in keep])


def feasible_arms(problem):
    for names in subsets(problem.manipulable):
        if len(names) <= (99 if problem.max_set_size is None else problem.max_set_size) and (
            names or problem.allow_observe
        ):
            for values in product(*(problem.settable[name] for name in sorted(names))):
                yield dict(zip(sorted(names), values, strict=True))


def rows(world, count, rng, arm=None):
    """Independent rows of a world's observed variables, as columns."""
    names = world.problem.variables
    table = marginal(world, names, arm)
    cells = np.unravel_index(rng.choice(table.size, count, p=table.ravel()), table.shape)
    return {name: np.array(world.model[name].levels)[codes] for name, codes in zip(names, cells, strict=True)}


def stacked(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
