"""Every feature through every interface

A usual input beside one ten times as large, on random diagrams that no other section uses; each is timed once, with
compiled code cached. A command is a whole process, and its memory is that process's peak. The study has 12 variables
and one context. The last rows start from an empty cache.
"""

import http.client
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

import dobandit as db
from benchmarks.measure import Figure, duration
from benchmarks.servers import http_server

SEED = 77
Timing = tuple[str, float, float | None]  # the work, its seconds, and a process's peak in MB
MEASURED = """
import atexit, re, sys
from dobandit.cli.app import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main(sys.argv[1:])
"""


def timed(work: str, job: Callable[[], Any]) -> Timing:
    start = perf_counter()
    job()
    return work, perf_counter() - start, None


def command(work: str, line: str, **environment: str) -> Timing:
    start, installed = perf_counter(), os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *line.split()], capture_output=True, text=True, env=installed
    )
    assert done.returncode == 0, done.stderr
    return f"{work}: `dobandit {line.split()[0]}`", perf_counter() - start, int(done.stdout.split()[-1]) / 1e3


@contextmanager
def served(store: str) -> Iterator[Callable[..., Any]]:
    """Gives a function of a path and any body, which returns the answer: JSON as values, and a page as bytes."""
    with (
        http_server("-m", "dobandit", "serve", store) as port,
        closing(http.client.HTTPConnection("127.0.0.1", port)) as connection,
    ):

        def call(path: str, body: Any = None) -> Any:
            method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert response.status == 200
            return response.read() if path == "/" else json.load(response)

        yield call


def questions(scale: int) -> Iterator[Timing]:
    diagram = db.Diagram.random(20 * scale, seed=SEED)
    Path("wide.dag").write_text(diagram.to_dagitty())
    work, cause = "20 variables", diagram.nodes[len(diagram.nodes) // 2]
    yield timed(
        f"{work}: 50 POMISs", lambda: list(islice(db.Problem.read("wide.dag").intervention_sets(), 50))
    )
    yield command(work, "arms wide.dag")
    sources = [db.Source(), *(db.Source(do=[name]) for name in diagram.nodes[:-1])]
    yield timed(
        f"{work}: `identify`", lambda: db.identify(diagram, [diagram.outcome], [cause], sources=sources)
    )
    yield command(work, f"identify wide.dag --do {cause}")


def simulations(scale: int) -> Iterator[Timing]:
    world, work = db.World.random(db.Diagram.random(9, seed=SEED), seed=SEED), "10 runs of 10,000 rounds"
    yield timed(f"{work}: `simulate`", lambda: db.simulate(world, runs=10 * scale))
    yield command(f"{work}, with a report", f"simulate two-confounders --runs {10 * scale} --report r.html")
    Path("g.toml").write_text(f'worlds = "markovian"\nruns = 10\nseeds = {list(range(4 * scale))}')
    yield command("4 cells of those", "sweep g.toml")


def transfer(scale: int) -> Iterator[Timing]:
    rng, rows = np.random.default_rng(SEED), 2_000 * scale
    z, x = rng.normal(size=rows), rng.integers(2, size=rows)
    proxies = {f"w{index}": np.sin(z + index) + rng.normal(size=rows) for index in range(10 * scale)}
    pl.DataFrame({"z": z, "x": x, "y": z * x + rng.normal(size=rows), **proxies}).write_csv("proxy.csv")
    roles = f'action = "x"\nreward = "y"\nhidden = ["z"]\nproxy = {list(proxies)}\nlevels = {{ y = "float" }}'
    Path("proxy.toml").write_text(roles)
    work = "2,000 rows of 10 proxies, both growing"
    yield timed(f"{work}: `Agent`", lambda: db.Agent(db.Problem.read("proxy.toml"), db.Log("proxy.csv")))
    yield command(work, "start proxy.toml proxy.db --log proxy.csv")
    yield command(work, "status proxy.db")


def study(scale: int) -> Iterator[Timing]:
    rng, diagram = np.random.default_rng(SEED), db.Diagram.random(12, seed=SEED)
    roles = {"context": ["V0"], "manipulable": list(diagram.nodes[6:-1])}
    world = db.World.random(diagram, seed=SEED, **roles)
    Path("d.dag").write_text(diagram.to_dagitty())
    Path("p.toml").write_text('diagram = "d.dag"\n' + "".join(f"{key} = {roles[key]}\n" for key in roles))
    world.table(rng, 100_000 * scale).write_csv("old.csv")
    work = "A log of 100,000 rows"
    yield timed(f"{work}: `estimate`", lambda: db.estimate(world.problem, db.Log("old.csv")))
    yield command(work, "estimate p.toml --log old.csv")
    yield timed(f"{work}: `Agent`", lambda: db.Agent(world.problem, db.Log("old.csv")))
    yield command(work, "start p.toml s.db --log old.csv")

    size, made, answers = 1_000 * scale, [], []
    work, contexts = "A batch of 1,000", [{"V0": 1}] * size

    def result_of(action: dict[str, Any]) -> dict[str, Any]:
        return next(row for row in iter(lambda: world.sample(rng, action), None) if row["V0"] == 1)

    with db.Agent.open("s.db") as agent:
        yield timed(f"{work}: `choose_many`", lambda: made.extend(agent.choose_many(contexts)))
        results = [(decision, result_of(decision.action)) for decision in made]
        yield timed(f"{work}: `update_many`", lambda: agent.update_many(results))
        results = [(decision, result_of(decision.action)) for decision in made]
        yield timed(f"{work}: `correct_many`", lambda: agent.correct_many(results))
    yield command(work, f"next s.db --count {size} --context V0=1 --out batch.csv")
    rows = pl.read_csv("batch.csv", infer_schema_length=None).to_dicts()
    for own, flag in ((work, ""), (f"{work} corrections", "--correct")):
        filled = [
            row | result_of({name: row[name] for name in diagram.nodes[1:] if row[name] is not None})
            for row in rows
        ]
        pl.DataFrame(filled, infer_schema_length=None).write_csv("batch.csv")
        yield command(own, f"record s.db --file batch.csv {flag}")
    with served("s.db") as call:
        asked = {"contexts": contexts}
        yield timed(
            f"{work}: `POST /decisions/batch`", lambda: answers.append(call("/decisions/batch", asked))
        )
        for path in ("/results/batch", "/corrections/batch"):
            body = [{"decision": one["id"], "result": result_of(one["action"])} for one in answers[0]]
            yield timed(f"{work}: `POST {path}`", partial(call, path, body))
        work = "A study of 3,000 results"
        call("/")
        yield timed(f"{work}: `GET /status`", lambda: call("/status"))
        yield timed(f"{work}: `GET /`", lambda: call("/"))
        yield timed(f"{work}: `GET /recommendation`", lambda: call("/recommendation?tolerance=0.01"))
        yield timed(f"{work}: `POST /recommendation/batch`", lambda: call("/recommendation/batch", asked))
        yield timed(f"{work}: `POST /amendments`", lambda: call("/amendments", {"floor": 0.1}))
    with db.Agent.open("s.db") as agent:
        yield timed(f"{work}: `summary`", agent.summary)
        yield timed(f"{work}: `recommend`", agent.recommend)
        yield timed(f"{work}: `recommend_many`", lambda: agent.recommend_many(contexts))
        yield timed(f"{work}: `amend`", lambda: agent.amend(goal="best"))
        yield timed(f"{work}: `export`", agent.export)
    for line in (
        "next s.db --context V0=0",
        "status s.db",
        "recommend s.db",
        "amend s.db --goal reward",
        "export s.db out.csv",
    ):
        yield command(work, line)


def measured(scale: int) -> list[Timing]:
    with TemporaryDirectory() as folder, chdir(folder):
        return [timing for part in (questions, simulations, transfer, study) for timing in part(scale)]


def shown(seconds: float, memory: float | None) -> str:
    return duration(seconds) + ("" if memory is None else f", {memory:.0f} MB")


def compared(timings: Callable[[int], list[Timing]]) -> Iterator[Figure]:
    timings(1)  # This fills the cache.
    for (work, *usual), (_, *large) in zip(timings(1), timings(10), strict=True):
        yield Figure(work, f"{shown(*usual)}; ten times: {shown(*large)}", large[0] / usual[0], unit="×")


def figures() -> Iterator[Figure]:
    yield from compared(measured)
    for line in ("simulate six-variable --runs 1", "simulate digits --runs 1", "start six-variable s.db"):
        with TemporaryDirectory() as folder, chdir(folder):
            work, seconds, memory = command(f"First use, `{line.split()[1]}`", line, NUMBA_CACHE_DIR=folder)
        yield Figure(work, f"{memory:.0f} MB", seconds, unit=" s")
