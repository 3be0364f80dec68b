"""Speed of live decisions

One `choose` and one `update` from Python, with the propensity and all of our checks, over 5,000 rounds
from a fresh agent.
"""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np

import dobandit as db
from benchmarks.measure import Figure, faster

ROUNDS = 5_000

Step = Callable[[Any], None]


def per_round(starts: list[Callable[[], Step]], inputs: list[Any], repeats: int = 5) -> list[float]:
    """The best time per input of each player, started afresh for every turn."""
    best = [float("inf")] * len(starts)
    for _ in range(repeats):
        for index, start in enumerate(starts):
            step = start()
            began = perf_counter()
            for item in inputs:
                step(item)
            best[index] = min(best[index], (perf_counter() - began) / len(inputs))
    return best


def our_thompson(arms: int) -> Step:
    agent = db.Agent(db.Problem("X -> Y", "Y", levels={"X": range(arms)}), policy="thompson", seed=0)

    def step(rewards: list[int]) -> None:
        decision = agent.choose()
        agent.update(decision, {"Y": rewards[decision.action["X"]]})

    return step


def causalrl_thompson(arms: int) -> Step:
    from causalrl.agents.scbandit import BruteForceInterventionTS

    agent = BruteForceInterventionTS([{"X": level} for level in range(arms)], seed=0)

    def step(rewards: list[int]) -> None:
        arm = agent.act({})
        agent.update({}, arm, rewards[arm])

    return step


def river_thompson(arms: int) -> Step:
    from river import bandit, proba

    agent, names = bandit.ThompsonSampling(proba.Beta(), seed=0), list(range(arms))

    def step(rewards: list[int]) -> None:
        arm = agent.pull(names)
        agent.update(arm, rewards[arm])

    return step


def mabwiser_thompson(arms: int) -> Step:
    from mabwiser.mab import MAB, LearningPolicy

    agent = MAB(list(range(arms)), LearningPolicy.ThompsonSampling(), seed=0)
    agent.fit([], [])

    def step(rewards: list[int]) -> None:
        arm = agent.predict()
        agent.partial_fit([arm], [rewards[arm]])

    return step


def coin_flips(arms: int) -> list[list[int]]:
    rng = np.random.default_rng(arms)
    return (rng.random((ROUNDS, arms)) < rng.uniform(0.1, 0.7, arms)).astype(int).tolist()


def our_default(world: db.World) -> Step:
    agent = db.Agent(world.problem, seed=0)
    place = {tuple(arm.items()): index for index, arm in enumerate(agent.arms)}

    def step(results: list[dict[str, int]]) -> None:
        decision = agent.choose()
        agent.update(decision, results[place[tuple(decision.action.items())]])

    return step


def default_on_a_diagram() -> Figure:
    world, rng = db.World.named("six-variable"), np.random.default_rng(0)
    results = [[world.sample(rng, arm) for arm in db.Setup.of(world.problem).arms] for _ in range(500)] * 10
    (ours,) = per_round([lambda: our_default(world)], results)
    (theirs,) = per_round(
        [lambda: mabwiser_thompson(15)], [[row["Y"] for row in rows] for rows in results], 1
    )
    return faster("The default on `six-variable`", ours, "MABWiser's Thompson", theirs, 2, 20)


def figures() -> Iterator[Figure]:
    yield default_on_a_diagram()
    for arms in (16, 256):
        rewards = coin_flips(arms)
        ours, causalrl = per_round(
            [lambda n=arms: our_thompson(n), lambda n=arms: causalrl_thompson(n)], rewards
        )
        yield faster(f"Thompson, {arms} arms", ours, "causalrl", causalrl, 1, 2)
        for name, peer in {"river": river_thompson, "MABWiser": mabwiser_thompson}.items():
            (theirs,) = per_round([lambda n=arms, peer=peer: peer(n)], rewards, repeats=1)
            yield faster(f"Thompson, {arms} arms", ours, name, theirs, None)
