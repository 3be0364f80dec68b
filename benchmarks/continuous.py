"""Continuous levers

The tasks of `../shared/continuous_worlds.py` with 100 runs, and four processes of our own (`benchmarks/processes.py`)
with 60; seeds 0 to 19, through a live agent with `goal="best"`. A shortfall is the best true mean less that of the last
recommendation. Optuna's samplers set every lever, see the reward alone, and answer with their best trial; the better of
the two is the peer. `chain` has a context, so it is judged apart. The published tasks' intervals are checked with seeds
0 to 49. The diagrams are right and nothing drifts, so every warning is false.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import joblib
import numpy as np

import dobandit as db
from benchmarks.measure import Figure
from benchmarks.processes import PROCESSES, mean, process
from benchmarks.ratios import geometric_mean
from benchmarks.wide_regret import each, regret

PUBLISHED = "toy", "toy-narrow", "synthetic", "psa", "dropwave", "alpine", "rosenbrock", "ackley"
SEEDS, STUDIES = 20, 50


class Ending(NamedTuple):
    shortfall: float
    covered: bool = False
    warned: bool = False


def problem_of(task: Any) -> db.Problem:
    diagram = db.Diagram.parse(task.diagram)
    levels = dict.fromkeys(diagram.nodes, float) | {
        name: db.Range(*ends) for name, ends in task.ranges.items()
    }
    settable = {name: db.Range(*ends) for name, ends in task.settable.items()}
    return db.Problem(diagram, "y", levels=levels, settable=settable, context=task.context)


def runs_of(name: str) -> int:
    return 60 if name in PROCESSES else 100


def result(task: Any, given: dict[str, Any], rng: np.random.Generator) -> dict[str, float]:
    return {name: column.item() for name, column in task.run(given, rng).items()}


def logged(task: Any, rows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Runs with every lever set at random."""
    columns = {name: rng.uniform(*ends, rows) for name, ends in task.ranges.items()}
    for name, inputs, function, noise in task.steps:
        columns[name] = function(*map(columns.get, inputs.split())) + noise * rng.normal(size=rows)
    return columns


def studied(name: str, seed: int, goal: str) -> db.Agent:
    task, rng = process(name, seed), np.random.default_rng(seed)
    agent = db.Agent(problem_of(task), goal=goal, seed=seed)
    for _ in range(runs_of(name)):
        decision = agent.choose()
        agent.update(decision, result(task, decision.action, rng))
    return agent


def optimised(name: str, seed: int, sampler: str) -> dict[str, float]:
    """Optuna's best trial."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    task, rng = process(name, seed), np.random.default_rng(seed)
    study = optuna.create_study(direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed))
    levers = task.ranges | task.settable
    for _ in range(runs_of(name)):
        trial = study.ask()
        study.tell(
            trial, result(task, {own: trial.suggest_float(own, *levers[own]) for own in levers}, rng)["y"]
        )
    return study.best_params


def ours(name: str, seed: int, goal: str = "best") -> Ending:
    task, agent = process(name, seed), studied(name, seed, goal)
    found = agent.recommend()
    truth = mean(task, found.action)
    warned = bool(found.drift or agent.contradictions())
    return Ending(max(task.best - truth, 0), found.low <= truth <= found.high, warned)


def theirs(name: str, seed: int, sampler: str) -> Ending:
    task = process(name, seed)
    return Ending(max(task.best - mean(task, optimised(name, seed, sampler)), 0))


def endings(job: Any, name: str, seeds: int, *rest: Any) -> Ending:
    """With an array in each field."""
    found = joblib.Parallel(2)(joblib.delayed(job)(name, seed, *rest) for seed in range(seeds))
    return Ending(*np.array(found).T)


def chain(seed: int) -> float:
    """The true mean of the last 100 of 500 rounds."""
    task, rng, means = process("chain", seed), np.random.default_rng(seed), []
    agent = db.Agent(problem_of(task), seed=seed)
    for _ in range(500):
        decision = agent.choose(context := {"x": rng.normal()})
        agent.update(decision, result(task, context | decision.action, rng))
        means.append(
            decision.action.get("w", 0) + 3 * decision.action.get("z", -context["x"] / 2) * context["x"]
        )
    return float(np.mean(means[-100:]))


def shown(values: np.ndarray) -> str:
    error = values.std(ddof=1) / len(values) ** 0.5
    places = max(1 - int(np.floor(np.log10(error or 1))), 0)
    return f"{values.mean():,.{places}f} ± {error:,.{places}f}"


def figures() -> Iterator[Figure]:
    ratios = []
    for name in (*PUBLISHED, *PROCESSES):
        own = endings(ours, name, STUDIES if name in PUBLISHED else SEEDS)
        tpe, gp = (endings(theirs, name, SEEDS, kind) for kind in ("TPESampler", "GPSampler"))
        shortfalls = own.shortfall[:SEEDS]
        peer = min(tpe.shortfall.mean(), gp.shortfall.mean())
        ratios.append(max(shortfalls.mean() / peer, 0.01))
        detail = f"{shown(shortfalls)}; TPE {shown(tpe.shortfall)}; GP {shown(gp.shortfall)}"
        targets = (1.2, None) if name in PUBLISHED else (0.5, 0.15)
        yield Figure(f"`{name}`, shortfall over the peer's", detail, ratios[-1], *targets, unit="×")
        detail = f"{len(own.covered)} studies; {own.warned.mean():.0%} warned of drift or the diagram"
        targets = (88, 93) if name in PUBLISHED else (None, None)
        yield Figure(
            "Its interval holds the truth", detail, 100 * own.covered.mean(), *targets, higher=True, unit="%"
        )
    yield Figure(
        "The published tasks' geometric mean",
        "",
        geometric_mean(ratios[: len(PUBLISHED)]),
        0.33,
        0.1,
        unit="×",
    )
    means = each(chain, ((seed,) for seed in range(SEEDS)))
    yield Figure("`chain`, the last 100 of 500 rounds", shown(means), means.mean(), 3.0, 3.3, higher=True)
    six, ten = (
        each(regret, (("Layout", seed, "auto", 0, None, slots) for seed in range(10))) for slots in (6, 10)
    )
    yield Figure(
        "`Layout` with 10 slots, over 6",
        f"{shown(ten)}; {shown(six)}",
        ten.mean() / six.mean(),
        3,
        2,
        unit="×",
    )
