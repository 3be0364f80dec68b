"""Speed with continuous levers

A suggestion's time is that of a whole study of the section `continuous` over its runs, so it includes learning each
result. It is the mean of seeds 0 and 1. Then `coating` goes through each interface, with a log of 10 runs and 20
results, and with ten times as many of each. A command is a whole process.
"""

import tracemalloc
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import dobandit as db
from benchmarks.continuous import PUBLISHED, logged, optimised, problem_of, result, runs_of, studied
from benchmarks.interfaces import Timing, command, compared, served, timed
from benchmarks.measure import Figure, side_by_side, within
from benchmarks.processes import PROCESSES, process


def suggestion(name: str) -> list[float]:
    """Our seconds, and those of Optuna's GP sampler."""
    times = []
    for seed in range(2):
        process(name, seed)  # Finding its true optimum takes time, once.
        jobs = partial(studied, name, seed, "best"), partial(optimised, name, seed, "GPSampler")
        times.append([timed(name, job)[1] for job in jobs])
    return list(np.mean(times, axis=0) / runs_of(name))


def grown(rows: int, rounds: int) -> tuple[float, int]:
    """The seconds and peak bytes of one decision on `coating`, after a log and so many rounds."""
    task, rng = process("coating", 0), np.random.default_rng(0)
    agent = db.Agent(problem_of(task), db.Log(logged(task, rows, rng), do=list(task.ranges)), seed=0)
    for _ in range(rounds // 100):
        agent.update_many((own, result(task, own.action, rng)) for own in agent.choose_many(100))
    (seconds,) = side_by_side(agent.choose)
    tracemalloc.start()
    agent.choose()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def interfaces(scale: int) -> Iterator[Timing]:
    task, rng, count = process("coating", 77), np.random.default_rng(77), 10 * scale
    levels = [f"{name} = {{ low = {low}, high = {high} }}" for name, (low, high) in task.ranges.items()]
    levels += [f'{name} = "float"' for name, *_ in task.steps]
    Path("p.toml").write_text("\n".join([f'diagram = "{task.diagram}"', 'reward = "y"', "[levels]", *levels]))
    pl.DataFrame(logged(task, count, rng)).write_csv("old.csv")
    log, flags = db.Log("old.csv", do=list(task.ranges)), f"--log old.csv --do {','.join(task.ranges)}"
    yield timed("The log: `estimate`", lambda: db.estimate(problem_of(task), log))
    yield command("The log", f"estimate p.toml {flags}")
    yield command("The log", f"start p.toml s.db --goal best {flags}")
    made: list[Any] = []
    with db.Agent.open("s.db") as agent:
        yield timed("A batch of 10: `choose_many`", lambda: made.extend(agent.choose_many(count)))
        agent.update_many((own, result(task, own.action, rng)) for own in made)
    yield command("A batch of 10", f"next s.db --count {count} --out batch.csv")
    with served("s.db") as call:
        yield timed(
            "A batch of 10: `POST /decisions/batch`",
            lambda: made.append(call("/decisions/batch", {"count": count})),
        )
        results = [{"decision": own["id"], "result": result(task, own["action"], rng)} for own in made[-1]]
        yield timed("A batch of 10: `POST /results/batch`", lambda: call("/results/batch", results))
        call("/recommendation")
        for path in ("/recommendation?tolerance=0.2", "/"):
            yield timed(f"The study: `GET {path}`", partial(call, path))
    with db.Agent.open("s.db") as agent:
        yield timed("The study: `recommend`", partial(agent.recommend, tolerance=0.2))
    for line in ("next s.db", "recommend s.db --tolerance 0.2", "status s.db --report s.html"):
        yield command("The study", line)


def measured(scale: int) -> list[Timing]:
    with TemporaryDirectory() as folder, chdir(folder):
        return list(interfaces(scale))


def figures() -> Iterator[Figure]:
    suggestion("toy")  # Both load their libraries.
    for name in (*PUBLISHED, *PROCESSES):
        ours, theirs = suggestion(name)
        yield within(f"A suggestion on `{name}`", ours, "GP", theirs, 1, 0.33)
    usual, _ = grown(1_000, 0)
    for work, sizes in {"a log of 100,000 rows": (100_000, 0), "10,000 rounds": (10, 10_000)}.items():
        seconds, peak = grown(*sizes)
        yield within(
            f"A decision after {work}, in {peak / 1e6:.0f} MB", seconds, "after 1,000 rows", usual, None
        )
    yield from compared(measured)
