"""Starting and serving

The default policy. A first answer is a whole process with an empty compiler cache. The study with late results has
60,000 decisions on `front-door`, of which the last 20,000 expired; each of 50 late results is followed by `progress`
and ten decisions, or by a summary, and the same calls are timed with no late result before them. The service has one
client that asks for 3,000 decisions on `six-variable` after 20,000 results, and another that asks for the status
without a pause.
"""

import http.client
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from tempfile import TemporaryDirectory
from threading import Event
from time import perf_counter

import numpy as np

import dobandit as db
from benchmarks.measure import Figure, side_by_side, within
from benchmarks.propensities import play
from benchmarks.servers import http_server

FIRST_ANSWER = """
import dobandit as db
agent = db.Agent(db.Problem("X -> M -> Y; X <-> Y", "Y", non_manipulable=["M"]), seed=0)
for step in range(50):
    agent.update(agent.choose(), {"M": step % 2, "Y": step % 3 % 2})
print(agent.summary())
"""


def cold(program: str) -> Callable[[], None]:
    def run() -> None:
        with TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
            subprocess.run([sys.executable, "-c", program], env=environment, check=True, capture_output=True)

    return run


def late_results(where: str, store: str | None) -> Iterator[Figure]:
    world, rng = db.World.named("front-door"), np.random.default_rng(0)
    with db.Agent(world.problem, store=store, seed=0, expire_after=0, default_reward=0) as agent:
        play(agent, world, rng, 40_000, 1_000)
        overdue = agent.choose_many(20_000)
        jobs = {
            "A read and ten decisions": lambda: (agent.progress(), [agent.choose() for _ in range(10)]),
            "A summary": agent.summary,
        }
        for work, job in jobs.items():
            job()
            times = {False: 0.0, True: 0.0}
            for late in [False, True] * 50:
                if late:
                    agent.update(decision := overdue.pop(), world.sample(rng, decision.action))
                start = perf_counter()
                job()
                times[late] += (perf_counter() - start) / 50
            yield within(f"{work} after a late result, {where}", times[True], "without", times[False], 5, 1.2)


def polled(store: str) -> Figure:
    world, done = db.World.named("six-variable"), Event()
    with db.Agent(world.problem, store=store, seed=0) as agent:
        play(agent, world, np.random.default_rng(0), 20_000, 100)

    def calls(method: str, path: str, go_on: Callable[[int], bool]) -> list[float]:
        times: list[float] = []
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            while go_on(len(times)):
                start = perf_counter()
                connection.request(method, path)
                response = connection.getresponse()
                assert response.read()
                assert response.status == 200
                times.append(perf_counter() - start)
        return times

    with http_server("-m", "dobandit", "serve", store) as port, ThreadPoolExecutor(1) as pool:
        calls("GET", "/status", lambda made: made < 3)
        alone = calls("POST", "/decisions", lambda made: made < 3_000)
        polling = pool.submit(calls, "GET", "/status", lambda _: not done.is_set())
        try:
            beside = calls("POST", "/decisions", lambda made: made < 3_000)
        finally:
            done.set()
    work = f"Decisions' 95th percentile during {len(polling.result())} calls of `/status`"
    return within(work, np.quantile(beside, 0.95), "alone", np.quantile(alone, 0.95), 3, 1.5)


def figures() -> Iterator[Figure]:
    ours, imports = side_by_side(cold(FIRST_ANSWER), cold("import numpy, scipy, polars, numba"))
    yield within(
        "50 decisions and a summary", ours, "importing NumPy, SciPy, Polars and Numba", imports, 8, 3
    )
    with TemporaryDirectory() as folder:
        yield from late_results("in memory", None)
        yield from late_results("on SQLite", f"{folder}/late.db")
        yield polled(f"{folder}/polled.db")
