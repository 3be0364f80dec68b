"""Regret on wide problems

The worlds of `../shared/wide_worlds.py`, and two of our own that no default was tuned on
(`benchmarks/own_worlds.py`); seeds 0 to 9, through a live agent. Vowpal Wabbit has its features crossed. It plays
seeds 0 to 3, with the best of six settings on those very seeds.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import joblib
import numpy as np

import dobandit as db
from benchmarks.measure import Figure
from benchmarks.own_worlds import Lending, Tutor
from benchmarks.ratios import described
from benchmarks.studies import wide_worlds
from benchmarks.vowpal import SETTINGS, Vowpal

LENGTHS = {"Campaign": (20_000, 100), "Clinic": (2_000, 10), "Layout": (20_000, 100), "Segments": (5_000, 10)}
OWN = {"Lending": Lending, "Tutor": Tutor}


def regret(
    name: str, seed: int, player: str = "auto", logged: int = 0, without: Any = None, *sizes: int
) -> float:
    """`player` is a policy or a setting of Vowpal Wabbit. `without` is a cause of the reward, or else "diagram"."""
    world, rng = (OWN.get(name) or getattr(wide_worlds(), name))(seed, *sizes), np.random.default_rng(seed)
    problem = db.Problem(**world.problem)
    if sizes:  # The world would list its million arms again for each batch.
        best = world.best({})
        world.best = lambda _: best
    diagram, reward = problem.diagram, problem.reward
    if without == "diagram":
        edges = [(cause, reward) for cause in (*problem.manipulable, *problem.context)]
        problem = problem.replace(diagram=db.Diagram(edges, nodes=diagram.nodes))
    elif without:
        edges = [edge for edge in diagram.directed if edge != (without, reward)]
        problem = problem.replace(diagram=db.Diagram(edges, diagram.bidirected, diagram.nodes))
    logs = [db.Log(world.log(rng, logged))] if logged else []
    agent = (
        Vowpal(problem, player, seed)
        if player in SETTINGS
        else db.Agent(problem, logs, policy=player, seed=seed)
    )
    return wide_worlds().play(world, agent, *LENGTHS.get(name) or (world.rounds, world.batch), rng)


def each(job: Callable[..., float], arguments: Iterable[tuple[Any, ...]]) -> np.ndarray:
    return np.array(joblib.Parallel(2)(joblib.delayed(job)(*own) for own in arguments))


def beside_vowpal(name: str, must: float | None, goal: float | None, share: float | None) -> Iterator[Figure]:
    ours = each(regret, ((name, seed) for seed in range(10)))
    trials = each(regret, ((name, seed, own) for own in SETTINGS for seed in range(4))).reshape(-1, 4)
    setting, theirs = SETTINGS[best := trials.mean(axis=1).argmin()], trials[best]
    yield Figure(f"`{name}`", described(ours), ours.mean(), must, goal)
    detail = f"{ours[:4].mean():,.0f}; Vowpal Wabbit {described(theirs)} with `{setting}`"
    yield Figure("The same over Vowpal Wabbit's", detail, ours[:4].mean() / theirs.mean(), share, unit="×")


def figures() -> Iterator[Figure]:
    yield from beside_vowpal("Campaign", 7_200, 4_500, 0.5)
    yield from beside_vowpal("Clinic", 150, 80, 0.25)
    logged = each(regret, (("Clinic", seed, "auto", 5_000) for seed in range(10)))
    yield Figure("`Clinic` after its log of 5,000 rows", described(logged), logged.mean(), 50, 15)
    for name, (must, goal) in {"Layout": (1_000, 600), "Segments": (500, 350)}.items():
        ours, plain = (
            each(regret, ((name, seed, policy) for seed in range(10))) for policy in ("auto", "thompson")
        )
        yield Figure(f"`{name}`", f"{described(ours)}; Thompson {described(plain)}", ours.mean(), must, goal)
    for name in OWN:
        yield from beside_vowpal(name, None, None, None)
