"""How right propensities are

The default policy. *Weighting* plays 20 studies of 2,000 decisions with `floor=0.1`, and gives the arm whose sum of
1/propensity is furthest from the number of decisions, in standard errors. *Error* is the mean distance between a
decision's propensity and how often its action is drawn: by 200 agents that have the same log and other seeds, or
in a batch of 20,000 that follows 10, 100 and 1,000 results (10 studies). The last rows are no averages over a study,
but its hardest moment: two arms that are exactly tied.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import dobandit as db
from benchmarks.measure import Figure
from dobandit.problems.problem import label


def worlds() -> dict[str, db.World]:
    contexts = db.World.random(
        db.Diagram.parse("C -> Y <- M <- X; C -> M; X <-> Y"), "Y", context=["C"], seed=1
    )
    numbers = db.World.from_equations(
        {"C": "A", "X": "U", "Y": "N + 0.3 * (X == C) + 0.5 * U"},
        {"A": [0.2, 0.3, 0.5], "U": 0.4, "N": [0.25] * 4},
        reward="Y",
        context=["C"],
        levels={"C": float, "Y": float},
    )
    return {
        "a diagram": db.World.named("six-variable").with_log(200),
        "contexts": contexts.with_log(200),
        "numbers": numbers.with_log(200),
        "a proxy": db.World.named("binary-proxy", source=0.1, target=0.9),
    }


def play(
    agent: db.Agent, world: db.World, rng: np.random.Generator, rounds: int, batch: int = 1
) -> list[db.Decision]:
    made: list[db.Decision] = []
    for _ in range(rounds // batch):
        contexts = [world.sample_context(rng) for _ in range(batch)]
        made += agent.choose_many(contexts)
        agent.update_many(
            (own, world.sample(rng, own.action, context))
            for own, context in zip(made[-batch:], contexts, strict=True)
        )
    return made


def misses(made: Sequence[db.Decision], arms: Sequence[Any]) -> np.ndarray:
    """For each arm, its sum of 1/propensity less the number of decisions, in standard errors."""
    own = np.array([[decision.action == arm for decision in made] for arm in arms])
    weights = own / np.array([decision.propensity for decision in made])
    return (weights.sum(axis=1) - len(made)) / np.sqrt(((weights - 1) ** 2).sum(axis=1))


def error(made: Sequence[db.Decision]) -> float:
    """The decisions must have been drawn with the same knowledge and context."""
    drawn = Counter(label(decision.action) for decision in made)
    return float(np.mean([abs(own.propensity - drawn[label(own.action)] / len(made)) for own in made]))


def first_decisions(problem: db.Problem, logs: Any, context: Any, agents: int) -> list[db.Decision]:
    started = (db.Agent(problem, logs, seed=seed) for seed in range(agents))
    return [decision for agent in started for decision in agent.choose_many([context] * 100)]


def ties() -> Iterator[tuple[str, db.Problem, db.Log, Any]]:
    """Logs after which two arms are exactly tied, which is the hardest case."""
    for arms in (2, 15, 100):
        played, unit = np.divmod(np.arange(100 * arms), 100)
        log = db.Log({"X": played, "Y": 1 * (unit < np.where(played < 2, 50, 20))}, do=["X"])
        yield f"of {arms} arms", db.Problem("X -> Y", "Y", levels={"X": range(arms)}), log, None
    z, misread, noise = np.random.default_rng(0).normal(size=(3, 300)).repeat(2, axis=1)
    log = db.Log({"z": z, "x": [0, 1] * 300, "w": z + misread / 2, "y": z + noise})
    yield "with a proxy", db.Problem.with_proxy("x", "y", ["z"], ["w"], levels={"y": float}), log, {"w": 0.1}


def figures() -> Iterator[Figure]:
    for name, world in worlds().items():
        rng = np.random.default_rng(0)
        for batch in (1, 100):
            agents = [db.Agent(world.problem, world.logs(rng), floor=0.1, seed=seed) for seed in range(20)]
            made = [decision for agent in agents for decision in play(agent, world, rng, 2_000, batch)]
            worst = np.abs(misses(made, agents[0].arms)).max()
            yield Figure(
                f"Weighting with {name}, batches of {batch}",
                f"{len(agents[0].arms)} arms",
                worst,
                4,
                unit=" se",
            )
        made = first_decisions(world.problem, world.logs(rng), world.sample_context(rng), 200)
        yield Figure("Its error, over seeds", "", error(made), 0.05)
        errors = []
        for results in (10, 100, 1_000):
            for seed in range(10):
                play(agent := db.Agent(world.problem, world.logs(rng), seed=seed), world, rng, results)
                errors.append(error(agent.choose_many([world.sample_context(rng)] * 20_000)))
        yield Figure(
            "Its error, within a study", f"worst study {max(errors):.3f}", float(np.mean(errors)), 0.05
        )
    for name, *study in ties():
        yield Figure(f"Error over seeds at a tie, {name}", "", error(first_decisions(*study, 200)), goal=0.05)
