"""Speed on wide problems

`Campaign` is played through a live agent, beside Vowpal Wabbit through Python. For growth, the base is a study of 2,000
rounds in batches of 100, and its summary. It has 2 levers of 3 levels, 4 numeric contexts and 2 of 200 levels, and
revenue that is mostly zero. Memory is the peak of Python's and NumPy's allocations.
"""

import tracemalloc
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np

import dobandit as db
from benchmarks import studies
from benchmarks.measure import Figure, duration, side_by_side, within
from benchmarks.vowpal import SETTINGS, Vowpal


def grown(rounds: int = 2_000, contexts: int = 4, levels: int = 200, levers: int = 2) -> None:
    """With more than two levers, one is set at a time, since their combinations could not be listed."""
    rng = np.random.default_rng(0)
    numbers, knobs = [f"c{index}" for index in range(contexts)], [f"x{index}" for index in range(levers)]
    problem = db.Problem(
        f"{{{' '.join([*numbers, *knobs])} town shop}} -> revenue",
        "revenue",
        context=[*numbers, "town", "shop"],
        levels=dict.fromkeys([*numbers, "revenue"], float)
        | dict.fromkeys(knobs, range(3))
        | dict.fromkeys(["town", "shop"], range(levels)),
        max_set_size=2 if levers == 2 else 1,
    )

    def respond(drawn: studies.Columns, actions: studies.Columns) -> studies.Columns:
        values = {name: np.where(own < 0, rng.integers(3, size=100), own) for name, own in actions.items()}
        bought = rng.random(100) < studies.sigmoid(-2 + 0.3 * values["x0"] * drawn["c0"] + 0.2 * values["x1"])
        return values | {"revenue": bought * rng.lognormal(3, 1, 100)}

    def drawn(count: int) -> studies.Columns:
        labels = {name: rng.integers(levels, size=count) for name in ("town", "shop")}
        return labels | {name: rng.normal(size=count) for name in numbers}

    agent = db.Agent(problem, seed=0)
    studies.run(agent, rounds, respond, drawn, batch=100)
    agent.summary()


def cost(**sizes: int) -> tuple[float, int]:
    start = perf_counter()
    grown(**sizes)
    seconds = perf_counter() - start
    tracemalloc.start()
    grown(**sizes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def figures() -> Iterator[Figure]:
    worlds, agents = studies.wide_worlds(), dict[str, Any]()
    world = worlds.Campaign(0)
    problem = db.Problem(**world.problem)

    def played(name: str) -> None:
        agents[name] = db.Agent(problem, seed=0) if name == "ours" else Vowpal(problem, SETTINGS[0], 0)
        worlds.play(world, agents[name], 20_000, 100, np.random.default_rng(0))

    run, peer = side_by_side(lambda: played("ours"), lambda: played("peer"), repeats=2)
    yield within("A `Campaign` run", run, "Vowpal Wabbit", peer, 1, 0.25)
    (summary,) = side_by_side(agents["ours"].summary, repeats=2)
    yield within("Its summary", summary, "the run", run, 0.3, 0.05)
    rng = np.random.default_rng(1)
    (verdict,) = side_by_side(agents["ours"].recommend, repeats=2)
    yield within("Its verdict", verdict, "the run", run, None)
    customers = world.contexts(rng, 100_000)
    (rule,) = side_by_side(lambda: agents["ours"].recommend_many(customers), repeats=2)
    yield within("Its rule for 100,000 customers", rule, "the run", run, 1, 0.2)

    def decide(name: str) -> None:
        for _ in range(200):
            agents[name].choose({name: own.item() for name, own in world.contexts(rng, 1).items()})

    ours, theirs = side_by_side(lambda: decide("ours"), lambda: decide("peer"))
    yield within(
        "One live decision there, with its propensity", ours / 200, "Vowpal Wabbit", theirs / 200, 3, 0.5
    )
    grown()
    seconds, peak = cost()
    for what, sizes in {
        "rows": {"rounds": 20_000},
        "numeric contexts": {"contexts": 40},
        "levels": {"levels": 2_000},
        "levers": {"levers": 20},
    }.items():
        longer, higher = cost(**sizes)
        yield Figure(
            f"Ten times the {what}: time",
            f"{duration(longer)}; {duration(seconds)}",
            longer / seconds,
            unit="×",
        )
        yield Figure("Memory", f"{higher / 1e6:.0f} MB; {peak / 1e6:.0f} MB", higher / peak, unit="×")
