"""Speed with contexts and proxies

Live rows are one `choose` and one `update` with 25 named features. The authors' PyTorch program is not a package,
so it was not run: its 15 s is the figure reported for a machine of this kind. JAX may use both cores.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

import dobandit as db
from benchmarks.live_speed import Step, per_round
from benchmarks.measure import Figure, data, faster, side_by_side
from benchmarks.simulation_speed import growth


def ours(agent: db.Agent) -> Step:
    return lambda item: agent.update(agent.choose(item[0]), {"y": item[1]})


def river_linucb(arms: int) -> Step:
    from river import bandit

    agent, names = bandit.LinUCBDisjoint(seed=0), list(range(arms))
    return lambda item: agent.update(agent.pull(names, context=item[0]), item[0], item[1])


def mabwiser_linucb(rows: list[Any]) -> Step:
    from mabwiser.mab import MAB, LearningPolicy

    agent = MAB([0, 1], LearningPolicy.LinUCB(), seed=0)
    agent.fit([0, 1], [0.0, 0.0], [list(row[0].values()) for row in rows[:2]])

    def step(item: Any) -> None:
        context = [list(item[0].values())]
        agent.partial_fit([agent.predict(context)], [item[1]], context)

    return step


def figures() -> Iterator[Figure]:
    world, rng = (
        db.Pool.read(data("transfer/ihdp_pool.csv.gz")).world("high-to-low", name="ihdp"),
        np.random.default_rng(0),
    )
    units = world.target(rng, 1_000)
    rows = [
        (dict(zip(world.problem.context, row, strict=True)), rng.normal()) for row in units.contexts.tolist()
    ]
    for arms in (2, 16):
        problem = world.problem.replace(levels={**world.problem.levels, "x": range(arms)})
        times = per_round(
            [lambda p=problem: ours(db.Agent(p, policy="linucb")), lambda n=arms: river_linucb(n)], rows, 3
        )
        yield faster(f"LinUCB, {arms} arms", times[0], "river", times[1], 2, 8)
    logs = world.logs(rng)
    times = per_round(
        [lambda: ours(db.Agent(world.problem, logs=logs)), lambda: mabwiser_linucb(rows)], rows, 3
    )
    yield faster("The default on IHDP", times[0], "MABWiser's LinUCB", times[1], 1, 30)
    yield from growth(world)
    (seconds,) = side_by_side(lambda: db.simulate(world, "vae-transport", runs=1), repeats=2)
    yield faster(
        "vae-transport on IHDP, once compiled: fit and 1,000 rounds",
        seconds,
        "the authors' program about",
        15,
        5,
        30,
    )
