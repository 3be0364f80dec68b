"""Simulated studies that are looked at after every batch, with the truth that their verdicts should respect."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import dobandit as db
from benchmarks.studies import Case, Columns, Study, run

Means = Callable[[np.ndarray], np.ndarray]
"""[round, arm], from the rounds' numbers."""

LEAD = 2.0  # a tenth of the final spending


class Trial(NamedTuple):
    """An agent, and a function that plays so many more rounds with it."""

    agent: db.Agent
    play: Callable[[int], None]
    truth: Callable[[], Sequence[float]]
    """The arms' means at present."""


class Ending(NamedTuple):
    rounds: float
    """Infinite without a verdict."""
    is_wrong: bool
    foreseen: float | None = None
    """The rounds that `rounds_left` promised at the first look."""


def steady(*means: float) -> Means:
    return lambda rounds: np.tile(means, (len(rounds), 1))


def rising(rounds: int, lifts: Sequence[float]) -> Means:
    return lambda numbers: (0.05 + 0.15 * numbers / rounds)[:, None] + lifts


def weekly(day: int, lifts: Sequence[float]) -> Means:
    days = np.array([0.07, 0.08, 0.08, 0.1, 0.13, 0.2, 0.17])
    return lambda numbers: days[(numbers - 1) // day % 7][:, None] + lifts


def flipping(at: int, before: Sequence[float], after: Sequence[float]) -> Means:
    return lambda numbers: np.where(numbers[:, None] > at, after, before)


def doubling(seed: int, grows: bool) -> db.Agent:
    """Spending doubles in 3,000 rounds, and one arm's lead `grows` with it or stays. It ends at `LEAD`."""
    rng = np.random.default_rng(seed)
    agent = db.Agent(db.Problem("x -> y", "y", levels={"y": float}), seed=seed, floor=0.2)
    for level in np.linspace(10, 20, 30):
        lead = LEAD * level / 20 if grows else LEAD
        agent.update_many(
            (own, {"y": (level + lead * own.action["x"]) * rng.gamma(25, 1 / 25)})
            for own in agent.choose_many(100)
        )
    return agent


def arms(seed: int, means: Means, basket: float = 0.0, batch: int = 100, **keywords: Any) -> Trial:
    """One lever. With a `basket`, the means are chances of buying one of about that size."""
    rng, count = np.random.default_rng(seed), means(np.ones(1, dtype=int)).shape[1]
    levels = {"x": range(count)} | ({"y": float} if basket else {})
    agent = db.Agent(db.Problem("x -> y", "y", levels=levels), seed=seed, **keywords)

    def respond(_: Columns, actions: Columns) -> Columns:
        numbers = agent.progress().decisions + np.arange(1 - batch, 1)
        bought = rng.random(batch) < means(numbers)[np.arange(batch), actions["x"]]
        return {"y": bought * basket * rng.lognormal(-0.5, 1, batch) if basket else 1 * bought}

    return Trial(
        agent,
        lambda rounds: run(agent, rounds, respond, batch=batch),
        lambda: means(np.array([agent.progress().decisions]))[0] * (basket or 1),
    )


def logged(seed: int, means: Sequence[float], rows: int, **keywords: Any) -> Trial:
    """One lever, after a log of the same. A verdict may then rest on the model."""
    rng = np.random.default_rng([seed, 1])
    levels = rng.integers(len(means), size=rows)
    log = db.Log({"x": levels, "y": 1 * (rng.random(rows) < np.take(means, levels))})
    return arms(seed, steady(*means), logs=[log], **keywords)


def segments(seed: int, means: Sequence[Sequence[float]], blurred: bool = False, **keywords: Any) -> Trial:
    """`means` is [segment, arm]. If `blurred`, the context is a number whose whole part is the segment."""
    rng, table = np.random.default_rng(seed), np.array(means)
    levels = {"x": range(table.shape[1]), "c": float if blurred else range(len(table))}
    agent = db.Agent(db.Problem("{x c} -> y", "y", context=["c"], levels=levels), seed=seed, **keywords)

    def play(rounds: int) -> None:
        run(
            agent,
            rounds,
            lambda contexts, actions: {
                "y": 1 * (rng.random(100) < table[contexts["c"].astype(int), actions["x"]])
            },
            lambda count: {"c": (rng.random(count) * len(table)).astype(float if blurred else int)},
            batch=100,
        )

    return Trial(agent, play, lambda: table.mean(axis=0))


def missing_edge(seed: int, direct: float, **keywords: Any) -> Trial:
    """The diagram has the lever act through a mediator alone, which gains 0.12. It also costs `direct` by itself."""
    rng = np.random.default_rng(seed)
    agent = db.Agent(db.Problem("x -> m -> y", "y", manipulable=["x"]), seed=seed, **keywords)

    def respond(_: Columns, actions: Columns) -> Columns:
        m = rng.random(100) < 0.4 + 0.2 * actions["x"]
        return {"m": 1 * m, "y": 1 * (rng.random(100) < 0.25 + 0.6 * m - direct * actions["x"])}

    return Trial(agent, lambda rounds: run(agent, rounds, respond, batch=100), lambda: [0.49, 0.61 - direct])


def ending(trial: Trial, rounds: int, looks: int, tolerance: float = 0.0) -> Ending:
    foreseen = None
    for look in range(1, looks + 1):
        trial.play(rounds // looks)
        found = trial.agent.recommend(tolerance=tolerance)
        if found.settled:
            others = list(trial.truth())
            own = others.pop(trial.agent.arms.index(found.action))
            return Ending(look * rounds // looks, max(others) - own > tolerance - 1e-12, foreseen)
        foreseen = foreseen or (found.rounds_left and found.rounds_left + look * rounds // looks)
    return Ending(np.inf, False, foreseen)


def drifted(seed: int, means: Means, rounds: int, **keywords: Any) -> Study:
    trial = arms(seed, means, **keywords)
    trial.play(rounds)
    table = trial.agent.summary(baseline=trial.agent.arms[0])
    truth, leader = np.array(trial.truth()), table["chance_best"].arg_max()
    plays = (trial.agent.export()["x"].tail(rounds // 28) == leader).sum()
    width = 2 * 1.96 * (truth[leader] * (1 - truth[leader]) / max(plays, 1)) ** 0.5
    return Study(
        [Case(table, truth, width if "drift" in table.columns else None)], "contradicted" in table.columns
    )
