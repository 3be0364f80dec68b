"""Continuous levers

The tasks of `../shared/continuous_worlds.py` with 100 runs, and four processes of our own (`benchmarks/processes.py`)
with 60; seeds 0 to 19, through a live agent with `goal="best"`. A shortfall is the best true mean less that of the last
recommendation. Optuna's samplers set every lever, see the reward alone, and answer with their best trial; the better of
the two is the peer. A suggestion's time is processor time, and includes learning its result. `chain` has a context, so
it is judged apart. The published tasks' intervals are checked with seeds 0 to 49. The diagrams are right and nothing
drifts, so every warning is false.
"""

import tracemalloc
from collections.abc import Iterator
from time import process_time
from typing import Any, NamedTuple

import joblib
import numpy as np

import dobandit as db
from benchmarks.measure import Figure, side_by_side, within
from benchmarks.processes import PROCESSES, mean, process
from benchmarks.ratios import geometric_mean
from benchmarks.wide_regret import each, regret

PUBLISHED = "toy", "toy-narrow", "synthetic", "psa", "dropwave", "alpine", "rosenbrock", "ackley"
SEEDS, STUDIES = 20, 50


class Ending(NamedTuple):
    shortfall: float
    seconds: float
    """For each suggestion."""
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


def ours(name: str, seed: int, goal: str = "best") -> Ending:
    task, rng = process(name, seed), np.random.default_rng(seed)
    agent, start = db.Agent(problem_of(task), goal=goal, seed=seed), process_time()
    for _ in range(runs_of(name)):
        decision = agent.choose()
        agent.update(decision, result(task, decision.action, rng))
    seconds, found = (process_time() - start) / runs_of(name), agent.recommend()
    truth = mean(task, found.action)
    warned = bool(found.drift or agent.contradictions())
    return Ending(max(task.best - truth, 0), seconds, found.low <= truth <= found.high, warned)


def theirs(name: str, seed: int, sampler: str) -> Ending:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    task, rng = process(name, seed), np.random.default_rng(seed)
    study = optuna.create_study(direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed))
    levers, start = task.ranges | task.settable, process_time()
    for _ in range(runs_of(name)):
        trial = study.ask()
        study.tell(
            trial, result(task, {own: trial.suggest_float(own, *levers[own]) for own in levers}, rng)["y"]
        )
    return Ending(max(task.best - mean(task, study.best_params), 0), (process_time() - start) / runs_of(name))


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


def grown(logged: int, rounds: int) -> tuple[float, int]:
    """The seconds and peak bytes of one decision on `coating`, after a log and so many rounds."""
    task, rng = process("coating", 0), np.random.default_rng(0)
    columns = {name: rng.uniform(*ends, logged) for name, ends in task.ranges.items()}
    for name, inputs, function, noise in task.steps:
        columns[name] = function(*map(columns.get, inputs.split())) + noise * rng.normal(size=logged)
    agent = db.Agent(problem_of(task), db.Log(columns, do=list(task.ranges)), seed=0)
    for _ in range(rounds // 100):
        agent.update_many((own, result(task, own.action, rng)) for own in agent.choose_many(100))
    (seconds,) = side_by_side(agent.choose)
    tracemalloc.start()
    agent.choose()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def shown(values: np.ndarray) -> str:
    return f"{values.mean():.3g} ± {values.std(ddof=1) / len(values) ** 0.5:.2g}"


def figures() -> Iterator[Figure]:
    ratios = []
    for name in (*PUBLISHED, *PROCESSES):
        own = endings(ours, name, STUDIES if name in PUBLISHED else SEEDS)
        tpe, gp = (endings(theirs, name, SEEDS, kind) for kind in ("TPESampler", "GPSampler"))
        shortfalls = own.shortfall[:SEEDS]
        ratios.append(max(shortfalls.mean() / min(tpe.shortfall.mean(), gp.shortfall.mean()), 0.01))
        detail = f"{shown(shortfalls)}; TPE {shown(tpe.shortfall)}; GP {shown(gp.shortfall)}"
        targets = (1.2, None) if name in PUBLISHED else (0.5, 0.15)
        yield Figure(f"`{name}`, shortfall over the peer's", detail, ratios[-1], *targets, unit="×")
        yield within("A suggestion", own.seconds.mean(), "GP", gp.seconds.mean(), 1, 0.33)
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
    usual, _ = grown(1_000, 0)
    for work, sizes in {"a log of 100,000 rows": (100_000, 0), "10,000 rounds": (10, 10_000)}.items():
        seconds, peak = grown(*sizes)
        yield within(
            f"A decision after {work}, in {peak / 1e6:.0f} MB", seconds, "after 1,000 rows", usual, None
        )
