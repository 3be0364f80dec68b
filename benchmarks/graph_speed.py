"""Speed of graph questions

Diagrams from `db.Diagram.random`: 1.5n directed and n/2 bidirected edges, every variable an ancestor of the reward.
Sets are listed for the first three seeds that have 100 to 2,000 of them, so that the peer finishes.
Both programs start from lists of edges, and their sets are checked to be equal.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from time import perf_counter

from causalrl.identification.intervention_sets import minimal_intervention_sets, pomis
from causalrl.scm.graph import CausalGraph

import dobandit as db
from benchmarks.measure import Figure, faster, side_by_side


def peer_graph(diagram: db.Diagram) -> CausalGraph:
    return CausalGraph(list(diagram.directed), list(diagram.bidirected), list(diagram.nodes))


def first_sets(diagram: db.Diagram, kind: str, most: int) -> list[frozenset[str]]:
    return list(islice(db.Problem(diagram).intervention_sets(kind), most))


def our_sets(diagrams: list[db.Diagram], kind: str) -> list[set[frozenset[str]]]:
    problems = (db.Problem(db.Diagram(d.directed, d.bidirected, d.nodes), d.outcome) for d in diagrams)
    return [set(problem.intervention_sets(kind)) for problem in problems]


def peer_sets(diagrams: list[db.Diagram], kind: str) -> list[set[frozenset[str]]]:
    lister = pomis if kind == "pomis" else minimal_intervention_sets
    return [set(lister(peer_graph(diagram), diagram.outcome)) for diagram in diagrams]


def figures() -> Iterator[Figure]:
    for kind, size in [("pomis", 20), ("pomis", 35), ("pomis", 50), ("mis", 20)]:
        drawn = (db.Diagram.random(size, seed=seed) for seed in range(1_000))
        diagrams = list(islice((d for d in drawn if 100 <= len(first_sets(d, kind, 2_001)) <= 2_000), 3))
        (ours,) = side_by_side(partial(our_sets, diagrams, kind))
        start = perf_counter()
        found = peer_sets(diagrams, kind)
        theirs = perf_counter() - start
        assert found == our_sets(diagrams, kind)
        work = f"List {sum(map(len, found)):,} {kind.upper()}s, {size} variables"
        yield faster(work, ours, "causalrl", theirs, 20, 100)
