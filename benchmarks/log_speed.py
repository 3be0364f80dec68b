"""Growth with the size of a log

A fresh process reads a CSV file of `six-variable` rows, estimates every arm and starts a default agent. Time leaves
out the imports; memory is the whole process's peak. Polars uses both cores.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import dobandit as db
from benchmarks.measure import Figure, within

PROGRAM = """
import re, sys, time
import dobandit as db
problem = db.World.named("six-variable").problem.replace(levels={"Y": float} if sys.argv[2] == "numeric" else {})
def job(source):
    db.estimate(problem, [db.Log(source)])
    db.Agent(problem, logs=[db.Log(source)])
job(dict.fromkeys(problem.variables, [0, 1]))
start = time.perf_counter()
job(sys.argv[1])
print([time.perf_counter() - start, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e6])
"""


def figures() -> Iterator[Figure]:
    world, rng = db.World.named("six-variable"), np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for reward in ("binary", "numeric"):
            measured = []
            for rows in (1_000_000, 10_000_000):
                table = world.table(rng, rows)
                table.with_columns(pl.col("Y") + (rng.random(rows) if reward == "numeric" else 0)).write_csv(
                    path
                )
                measured.append(
                    json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, path, reward]))
                )
            (small, _), (large, memory) = measured
            yield within(f"10 million rows, {reward} reward", large, "a million", small, 12)
            yield Figure(f"Its memory, {reward} reward", "", memory, 2, unit=" GB")
