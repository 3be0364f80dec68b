"""Speed of simulation

Time per round of `db.simulate`, with its set-up, once compiled. causalrl 3.0.0 plays the same equations through its
own environment and agent. A simulation keeps one number for each run; its peak is what Python and NumPy allocate
in 3,000 runs against 300.
"""

import pickle
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

import dobandit as db
from benchmarks.measure import Figure, faster, side_by_side, within
from benchmarks.real_networks import network
from dobandit.data.logs.log import read_logs
from dobandit.experiments import loop
from dobandit.policies.catalogue import resolve, started

ROUNDS = 10_000


def simulating(
    world: Any, policy: str, runs: int, workers: int = 1, rounds: int = ROUNDS
) -> Callable[[], Any]:
    world = db.World.named(world) if isinstance(world, str) else world
    return partial(db.simulate, world, policy, rounds=rounds, runs=runs, workers=workers, progress=False)


def causalrl_on_instrument(rounds: int) -> Callable[[], None]:
    from causalrl.agents.scbandit import POMISThompsonSampling
    from causalrl.envs.suite.scbandit import StructuralCausalBanditEnv
    from causalrl.scm.graph import CausalGraph
    from causalrl.scm.mechanisms import FunctionalMechanism
    from causalrl.scm.scm import StructuralCausalModel
    from torch.distributions import Bernoulli

    model = StructuralCausalModel(
        CausalGraph([("U", "X"), ("U", "Y"), ("Z", "X"), ("X", "Y")]),
        {
            "U": FunctionalMechanism([], lambda _, noise: noise),
            "Z": FunctionalMechanism([], lambda _, noise: noise),
            "X": FunctionalMechanism(
                ["U", "Z"], lambda parents, noise: (noise + parents["U"] + parents["Z"]) % 2
            ),
            "Y": FunctionalMechanism(
                ["U", "X"], lambda parents, noise: (1 + noise + parents["U"] + parents["X"]) % 2
            ),
        },
        {"U": Bernoulli(0.51), "Z": Bernoulli(0.6), "X": Bernoulli(0.11), "Y": Bernoulli(0.15)},
    )
    graph = CausalGraph([("Z", "X"), ("X", "Y")], [("X", "Y")])
    world = StructuralCausalBanditEnv(model, graph, "Y", ["Z", "X"], {"Z": [0, 1], "X": [0, 1]}, seed=0)

    def run() -> None:
        agent = POMISThompsonSampling(graph, "Y", world.arms, seed=0, manipulable=["Z", "X"])
        seen, _ = world.reset(seed=0)
        for _ in range(rounds):
            arm = agent.act(seen)
            agent.update(seen, arm, world.step(arm)[1])

    return run


def peak_memory(job: Callable[[], Any]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(world: db.World) -> Iterator[Figure]:
    """The time per round over the 2,000 rounds up to each of two moments."""
    name, rng = world.name, np.random.default_rng(0)
    setup = db.Setup.of(world.problem)
    truth = world.start(setup, rng)
    state = started(resolve("auto"), replace(setup, logs=read_logs(world.logs(rng), world.problem)))
    times, sizes = [], []
    for rounds in (8_000, 2_000, 88_000, 2_000):
        start = perf_counter()
        loop.run(resolve("auto"), state, truth, setup, (rng, rng), np.array([rounds]))
        times.append((perf_counter() - start) / rounds)
        sizes.append(len(pickle.dumps(state)))
    yield within(f"auto on `{name}`, a round at t = 100,000", times[3], "at 10,000", times[1], 1.5)
    yield Figure(
        "Its state then", f"{sizes[3]:,} bytes against {sizes[1]:,}", sizes[3] / sizes[1], 1, unit="×"
    )


def figures() -> Iterator[Figure]:
    ours, theirs = side_by_side(simulating("instrument", "thompson", 100), causalrl_on_instrument(2_000))
    yield faster("Thompson on `instrument`", ours / 100 / ROUNDS, "causalrl", theirs / 2_000, 150, 500)
    for task in ("instrument", "six-variable"):
        ours, thompson = side_by_side(simulating(task, "kl-ucb", 50), simulating(task, "thompson", 50))
        yield within(f"kl-UCB on `{task}`", ours / 50 / ROUNDS, "our Thompson", thompson / 50 / ROUNDS, 2, 1)

    for task in ("front-door", "four-variable", "six-variable"):
        policies = ["z2-thompson", "z2-kl-ucb", "auto"]
        thompson, *times = side_by_side(
            *(simulating(task, policy, 20) for policy in ["thompson", *policies]), repeats=2
        )
        for policy, ours in zip(policies, times, strict=True):
            yield within(
                f"{policy} on `{task}`", ours / 20 / ROUNDS, "our Thompson", thompson / 20 / ROUNDS, 25, 8
            )

    ours, six = side_by_side(
        *(simulating(w, "auto", 10, rounds=5_000) for w in (network("alarm"), "six-variable")), repeats=2
    )
    yield within("auto on `alarm`", ours / 50_000, "on `six-variable`", six / 50_000, 30, 10)
    yield from growth(db.World.named("six-variable"))

    two, one = (simulating("six-variable", "thompson", 500, workers) for workers in (2, 1))
    assert two().runs().equals(one().runs())
    ours, theirs = side_by_side(two, one, repeats=3)
    yield faster("500 runs on two workers, with identical results", ours, "one worker", theirs, 1.8)
    small, large = (peak_memory(simulating("instrument", "thompson", n, rounds=n * 3)) for n in (300, 3_000))
    yield Figure(
        "Peak memory with 100 times the runs × rounds",
        f"{large:,} bytes against {small:,}",
        large / small,
        1.5,
        unit="×",
    )
