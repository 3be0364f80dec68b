"""Speed of graph questions

Diagrams from `db.Diagram.random`: 1.5n directed and n/2 bidirected edges, every variable an ancestor of the reward.
So that the peer finishes, POMISs are listed for the first three seeds that have 100 to 2,000 of them, and MISs for
the first that has at most 20,000. Both programs start from lists of edges, and their sets are checked
to be equal.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count, islice
from random import Random
from time import perf_counter

import numpy as np
from causalrl.identification.id_algorithm import estimate_effect, identify_effect_with_experiments
from causalrl.identification.intervention_sets import minimal_intervention_sets, pomis
from causalrl.scm.graph import CausalGraph

import dobandit as db
from benchmarks.measure import Figure, faster, side_by_side
from dobandit.identification.samples import Sample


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


def identifying(size: int = 50) -> Figure:
    """The first 20 seeds at which three of the reward's causes have an effect that six experiments identify."""
    questions = []
    for seed in count():
        rng, diagram = Random(seed), db.Diagram.random(size, seed=seed)
        do, experiments = (
            rng.sample(diagram.nodes[:-1], 3),
            [[name] for name in rng.sample(diagram.nodes[:-1], 6)],
        )
        with suppress(db.NotIdentifiable):
            sources = [db.Source(), *map(db.Source, experiments)]
            db.identify(diagram, [diagram.outcome], do, sources=sources)
            questions.append((diagram, peer_graph(diagram), do, experiments, sources))
        if len(questions) == 20:
            break
    ours, theirs = side_by_side(
        lambda: [db.identify(d, [d.outcome], do, sources=sources) for d, _, do, _, sources in questions],
        lambda: [
            identify_effect_with_experiments(graph, do, [d.outcome], sets)
            for d, graph, do, sets, _ in questions
        ],
        repeats=2,
    )
    return faster(f"Identify from experiments, {size} variables", ours / 20, "causalrl", theirs / 20, 5, 20)


def evaluating(size: int = 30, rows: int = 20_000) -> Figure:
    """From columns of rows to the effect's table, identification included, at the first three identifiable seeds."""
    questions = []
    for seed in count():
        diagram = db.Diagram.random(size, seed=seed)
        do = [min(diagram.parents([diagram.outcome]))]
        with suppress(db.NotIdentifiable):
            db.identify(diagram, [diagram.outcome], do)
            world, rng = db.World.random(diagram, seed=seed), np.random.default_rng(seed)
            columns = {name: values.to_numpy() for name, values in world.table(rng, rows).to_dict().items()}
            questions.append((diagram, do, columns))
        if len(questions) == 3:
            break

    def ours() -> None:
        for diagram, do, columns in questions:
            formula = db.identify(diagram, [diagram.outcome], do)
            formula.evaluate([Sample(columns, np.ones(rows))], dict.fromkeys(columns, 2))

    start = perf_counter()
    for diagram, do, columns in questions:
        estimate_effect(peer_graph(diagram), do, [diagram.outcome], columns, do=dict.fromkeys(do, 1))
    theirs = perf_counter() - start
    return faster(
        f"Evaluate a formula on {rows:,} rows, {size} variables",
        side_by_side(ours)[0] / 3,
        "causalrl",
        theirs / 3,
        200,
        2_000,
    )


def listing(kind: str, size: int, seeds: int = 3, most: int = 2_000) -> Figure:
    drawn = (db.Diagram.random(size, seed=seed) for seed in count())
    diagrams = list(islice((d for d in drawn if 100 <= len(first_sets(d, kind, most + 1)) <= most), seeds))
    (ours,) = side_by_side(partial(our_sets, diagrams, kind))
    start = perf_counter()
    found = peer_sets(diagrams, kind)
    theirs = perf_counter() - start
    assert found == our_sets(diagrams, kind)
    work = f"List {sum(map(len, found)):,} {kind.upper()}s, {size} variables"
    return faster(work, ours, "causalrl", theirs, 50, 300)


def figures() -> Iterator[Figure]:
    for size in (20, 35, 50):
        yield listing("pomis", size)
    yield listing("mis", 20, seeds=1, most=20_000)
    yield identifying()
    yield evaluating()
