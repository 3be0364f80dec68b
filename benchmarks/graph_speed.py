"""Speed of graph questions

Diagrams from `db.Diagram.random`: 1.5n directed and n/2 bidirected edges, every variable an ancestor of the reward.
Both programs start from lists of edges, and their sets are checked to be equal.
"""

from collections.abc import Iterator
from functools import partial

from causalrl.identification.intervention_sets import minimal_intervention_sets, pomis
from causalrl.scm.graph import CausalGraph

import dobandit as db
from benchmarks.measure import Figure, faster, side_by_side


def peer_graph(diagram: db.Diagram) -> CausalGraph:
    return CausalGraph(list(diagram.directed), list(diagram.bidirected), list(diagram.nodes))


def our_sets(diagrams: list[db.Diagram], kind: str) -> list[set[frozenset[str]]]:
    problems = (db.Problem(db.Diagram(d.directed, d.bidirected, d.nodes), d.outcome) for d in diagrams)
    return [set(problem.intervention_sets(kind)) for problem in problems]


def peer_sets(diagrams: list[db.Diagram], kind: str) -> list[set[frozenset[str]]]:
    lister = pomis if kind == "pomis" else minimal_intervention_sets
    return [set(lister(peer_graph(diagram), diagram.outcome)) for diagram in diagrams]


def figures() -> Iterator[Figure]:
    for kind, size, count in [("pomis", 20, 10), ("pomis", 35, 10), ("pomis", 50, 5), ("mis", 20, 3)]:
        diagrams = [db.Diagram.random(size, seed=seed) for seed in range(count)]
        found = our_sets(diagrams, kind)
        assert found == peer_sets(diagrams, kind)
        ours, theirs = side_by_side(
            partial(our_sets, diagrams, kind), partial(peer_sets, diagrams, kind), repeats=1
        )
        work = f"List {sum(map(len, found)):,} {kind.upper()}s of {count} diagrams of {size} variables"
        yield faster(work, ours, "causalrl", theirs, 20, 100)
