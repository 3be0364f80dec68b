"""Growth with the size of a log

A fresh process reads a CSV file, estimates every arm and starts a default agent. The rows are of `six-variable`, or
have numeric confounders, which doubly robust scores adjust for. Time leaves out the imports; memory is the whole
process's peak. Polars uses both cores.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import dobandit as db
from benchmarks.measure import Figure, within

PROGRAM = """
import re, sys, time
import dobandit as db
problem = db.Problem.read(sys.argv[1])
def job(source):
    start = time.perf_counter()
    db.estimate(problem, [db.Log(source)])
    middle = time.perf_counter()
    db.Agent(problem, logs=[db.Log(source)])
    return [middle - start, time.perf_counter() - start]
job(sys.argv[2])
print([*job(sys.argv[3]), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e6])
"""


def figures() -> Iterator[Figure]:
    world, rng = db.World.named("six-variable"), np.random.default_rng(0)

    def with_noise(rows: int) -> pl.DataFrame:
        return world.table(rng, rows).with_columns(pl.col("Y") + rng.random(rows))

    for kind, problem, table in (
        ("binary reward", world.problem, lambda rows: world.table(rng, rows)),
        ("numeric reward", world.problem.replace(levels={"Y": float}), with_noise),
        ("two numeric confounders", *_confounded(2)),
    ):
        (_, small, _), (_, large, memory) = (_run(problem, table(rows)) for rows in (1_000_000, 10_000_000))
        yield within(f"10 million rows, {kind}", large, "a million", small, 12)
        yield Figure(f"Its memory, {kind}", "", memory, 2, unit=" GB")
    problem, table = _confounded(30)
    small, large = (_run(problem, table(rows)) for rows in (100_000, 1_000_000))
    yield within("A million rows with 30 confounders, the estimate", large[0], "100,000", small[0], 10)
    yield within("The same, and an agent", large[1], "100,000", small[1], 10)
    yield Figure("Its memory", "", large[2], unit=" GB")


def _confounded(count: int) -> tuple[db.Problem, Callable[[int], pl.DataFrame]]:
    rng, names = np.random.default_rng(0), [f"z{index}" for index in range(count)]

    def table(rows: int) -> pl.DataFrame:
        z = rng.normal(size=(count, rows))
        push = z.sum(axis=0) / count**0.5 + (z[0] > 0.5)
        x = 1 * (rng.logistic(size=rows) < push)
        columns = dict(zip(names, z, strict=True)) | {
            "x": x,
            "y": push + x + z[1] ** 2 + rng.normal(size=rows),
        }
        return pl.DataFrame(columns).select(pl.all().round(5))

    diagram = f"{{{' '.join(names)}}} -> {{x y}}; x -> y"
    return db.Problem(diagram, "y", levels=dict.fromkeys([*names, "y"], float)), table


def _run(problem: db.Problem, table: pl.DataFrame) -> list[float]:
    """The seconds for the estimate, those for the agent too, and the gigabytes."""
    numeric = ", ".join(f'{name} = "float"' for name, kind in problem.levels.items() if kind is float)
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("problem.toml", "few.csv", "log.csv")]
        stated = {
            "diagram": problem.diagram.to_dagitty(),
            "reward": problem.reward,
            "manipulable": problem.manipulable,
        }
        lines = [f"{key} = {json.dumps(value)}" for key, value in stated.items()]
        paths[0].write_text("\n".join([*lines, f"levels = {{{numeric}}}"]))
        table.head(300).write_csv(paths[1])
        table.write_csv(paths[2])
        return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, *paths]))
