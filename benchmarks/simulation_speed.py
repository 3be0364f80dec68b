"""Speed of simulation

Time per round of `db.simulate`, with its set-up, once compiled. causalrl 3.0.0 plays the same equations through its
own environment and agent. A simulation keeps one number for each run; its peak is what Python and NumPy allocate
in 3,000 runs against 300.
"""

import copy
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

import dobandit as db
from benchmarks.measure import Figure, faster, side_by_side, within
from benchmarks.real_networks import network
from dobandit.live.store import snapshots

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
    """A live agent's time per round over the 2,000 rounds up to each of two moments, and its model's size."""
    rng, times, sizes = np.random.default_rng(0), [], []
    agent = db.Agent(world.problem, world.logs(rng), seed=0)
    contexts = [world.sample_context(rng) for _ in range(50)]
    results = [
        [world.sample(rng, arm, context) for arm in agent.arms for _ in range(20)] for context in contexts
    ]
    throwaway = copy.deepcopy(agent)  # It takes the pause in which the rounds' code is compiled.
    for own, rounds in [(throwaway, 30_000), *((agent, rounds) for rounds in (8_000, 2_000, 88_000, 2_000))]:
        picks, start = rng.integers([len(contexts), 20], size=(rounds, 2)).tolist(), perf_counter()
        for unit, draw in picks:
            decision = own.choose(contexts[unit])
            own.update(decision, results[unit][20 * own.setup.position(decision.action) + draw])
        times.append((perf_counter() - start) / rounds)
        sizes.append(len(snapshots.dumps(own._keeper._learner.learned.rule.belief().model)))
    yield within(f"auto on `{world.name}`, a round at t = 100,000", times[4], "at 10,000", times[2], 1.5)
    yield Figure(
        "Its model then, as a snapshot",
        f"{sizes[4]:,} bytes against {sizes[2]:,}",
        sizes[4] / sizes[2],
        1.5,
        unit="×",
    )


def figures() -> Iterator[Figure]:
    ours, theirs = side_by_side(simulating("instrument", "thompson", 100), causalrl_on_instrument(2_000))
    yield faster("Thompson on `instrument`", ours / 100 / ROUNDS, "causalrl", theirs / 2_000, 500, 2_000)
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
    yield within("auto on `alarm`", ours / 50_000, "on `six-variable`", six / 50_000, 10, 1.5)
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
