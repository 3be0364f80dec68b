"""Worlds on which the default policy is judged."""

from collections.abc import Iterator
from itertools import count, islice
from random import Random

import numpy as np

import dobandit as db
from dobandit.worlds.causal import CausalWorld
from dobandit.worlds.model import Mechanism

MOST_ARMS = 200


def problems() -> dict[str, db.Problem]:
    """Four of the papers' diagrams, and for four sizes the first random diagram with 3 to 10 POMISs."""
    found = {
        name: db.World.named(name).problem
        for name in ("front-door", "instrument", "four-variable", "six-variable")
    }
    for size in (5, 7, 8, 10):
        drawn = (db.Problem(db.Diagram.random(size, seed=seed)) for seed in count())
        found[f"random-{size}"] = next(
            p for p in drawn if 3 <= len(list(islice(p.intervention_sets(), 11))) <= 10
        )
    return found


def like_the_prior(problem: db.Problem, seed: int) -> CausalWorld:
    return db.World.random(problem.diagram, problem.reward, seed=seed, manipulable=problem.manipulable)


def unlike_the_prior(problem: db.Problem, seed: int) -> CausalWorld:
    """In turn: three variables with 3 to 6 levels; eight-state causes, one of three variables; noisy parity."""
    diagram, rng = problem.diagram, Random(seed)
    keywords = {"reward": problem.reward, "seed": seed, "manipulable": problem.manipulable}
    if seed % 3 == 0:
        while True:
            causes = [name for name in diagram.nodes if name != problem.reward]
            levels = {name: range(rng.randint(3, 6)) for name in rng.sample(causes, min(3, len(causes)))}
            if len(list(islice(problem.replace(levels=levels).arms(), MOST_ARMS + 1))) <= MOST_ARMS:
                return db.World.random(diagram, levels=levels, **keywords)
    if seed % 3 == 1:
        one, other = rng.choice(diagram.bidirected)
        three = [one, other, rng.choice([name for name in diagram.nodes if name not in (one, other)])]
        arcs = [arc for arc in diagram.bidirected if not set(arc) <= set(three)]
        joined = db.Diagram([*diagram.directed, *(("U", name) for name in three)], arcs, diagram.nodes, ["U"])
        world = db.World.random(
            joined, levels={"U": range(8)}, hidden_states=8 if len(arcs) < 4 else 4, **keywords
        )
        return world.believing(joined.project())
    return db.World.random(diagram, mechanisms="parity", **keywords)


def shifted_variable(world: CausalWorld, seed: int) -> list[str]:
    return [Random(seed).choice([name for name in world.problem.variables if name != world.problem.reward])]


def wrongly_believed(models: int) -> Iterator[tuple[str, list[CausalWorld], str | None]]:
    """A description, its worlds, and the kind of arms to play."""
    instrument, four, six = map(db.World.named, ("instrument", "four-variable", "six-variable"))

    def without(world: CausalWorld, *edge: str) -> CausalWorld:
        diagram = world.problem.diagram
        arrows = [e for e in diagram.directed if (e[0], "->", e[1]) != edge]
        arcs = [e for e in diagram.bidirected if (e[0], "<->", e[1]) != edge]
        assert len(arrows) + len(arcs) == len(diagram.directed) + len(diagram.bidirected) - 1
        return world.believing(db.Diagram(arrows, arcs, diagram.nodes))

    fours = [like_the_prior(four.problem, seed) for seed in range(models)]
    yield "`instrument` without X ↔ Y", [without(instrument, "X", "<->", "Y")] * models, "mis"
    yield "`six-variable` without B ↔ Y", [without(six, "B", "<->", "Y")] * models, "mis"
    yield "`six-variable` without D → Y", [without(six, "D", "->", "Y")] * models, "all"
    yield "random four-variable models without C → Y", [without(w, "C", "->", "Y") for w in fours], "all"
    yield "random four-variable models without B ↔ Y", [without(w, "B", "<->", "Y") for w in fours], "mis"
    for name in ("C", "Y"):
        worlds = [world.with_log(10_000, shifted=[name], declared=False) for world in fours]
        yield f"random four-variable models, 10,000 rows with {name} shifted undeclared", worlds, None


def rare_clicks(seed: int, contexts: int = 230, arms: int = 34) -> tuple[CausalWorld, CausalWorld]:
    """Click rates around 0.5% that ignore a long-tailed context; then the same world without the context."""
    rng = np.random.default_rng(seed)
    rates, shares = rng.gamma(2, 0.0025, arms), 1 / np.arange(1, contexts + 1)
    model = {
        "user": Mechanism(tuple(range(contexts)), (), shares / shares.sum()),
        "item": Mechanism(tuple(range(arms)), (), np.full(arms, 1 / arms)),
        "click": Mechanism((0, 1), ("item",), np.c_[1 - rates, rates]),
    }
    seen = db.Problem(
        "{user item} -> click", "click", context=["user"], levels={n: m.levels for n, m in model.items()}
    )
    ignored = db.Problem("item -> click", "click", levels={"item": range(arms)})
    return CausalWorld(model, seen, "clicks"), CausalWorld(model, ignored, "clicks")
