"""Speed of stores and the service

The default policy on `six-variable`. The bare commit inserts one row through SQLAlchemy into the same database,
with the same durability; the bare route is a FastAPI route that does only that. HTTP has one client on loopback.
A batch's time is the median of 20, each after the last one's results.
Stores for opening hold a result for every decision.
"""

import http.client
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import sqlalchemy as sa

import dobandit as db
from benchmarks.measure import Figure, Unavailable, faster, side_by_side, within
from benchmarks.servers import http_server, postgresql_server
from dobandit.live.store.database import Database

CALLS = 500
WORLD = db.World.named("six-variable")


def bare_commit(store: str) -> Callable[[], None]:
    connection = Database(store, must_exist=True).engine.connect()
    table = sa.Table(
        "bare", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True), sa.Column("arm", sa.Integer)
    )
    table.create(connection, checkfirst=True)
    connection.commit()
    insert = table.insert()

    def commit() -> None:
        connection.execute(insert, {"arm": 1})
        connection.commit()

    return commit


def repeated(job: Callable[[], object]) -> Callable[[], object]:
    return lambda: [job() for _ in range(CALLS)]


def posting(connection: http.client.HTTPConnection) -> Callable[[], object]:
    def post() -> None:
        connection.request("POST", "/decisions", "{}", {"Content-Type": "application/json"})
        response = connection.getresponse()
        assert response.read()
        assert response.status == 200

    return repeated(post)


def typical_batch(agent: db.Agent) -> float:
    rng, times = np.random.default_rng(0), []
    for _ in range(21):
        start = perf_counter()
        made = agent.choose_many(CALLS)
        times.append(perf_counter() - start)
        agent.update_many((decision, WORLD.sample(rng, decision.action)) for decision in made)
    return float(np.median(times[1:]))


def on_database(name: str, store: str) -> Iterator[Figure]:
    with db.Agent(WORLD.problem, store=store, seed=0) as agent:
        single, bare = side_by_side(repeated(agent.choose), repeated(bare_commit(store)))
        batch = typical_batch(agent)
    yield within(f"A durable decision, {name}", single / CALLS, "a bare commit", bare / CALLS, 1.5)
    yield faster(f"In batches of {CALLS}, {name}", batch / CALLS, "one at a time", single / CALLS, 20)
    with (
        http_server("-m", "dobandit", "serve", store) as ours,
        http_server("-m", "benchmarks.store_speed", store) as theirs,
        closing(http.client.HTTPConnection("127.0.0.1", ours)) as one,
        closing(http.client.HTTPConnection("127.0.0.1", theirs)) as other,
    ):
        times = side_by_side(posting(one), posting(other), repeats=3)
    yield within(f"A decision over HTTP, {name}", times[0] / CALLS, "the bare route", times[1] / CALLS, 2)


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        yield from on_database("SQLite", f"{folder}/study.db")
        rng, times = np.random.default_rng(0), []
        with db.Agent(db.Problem("X -> Y", "Y"), store=(path := f"{folder}/long.db"), seed=0) as agent:
            for batches in (100, 900):
                for _ in range(batches):
                    agent.update_many(
                        (d.id, {"Y": int(y)})
                        for d, y in zip(agent.choose_many(1_000), rng.integers(2, size=1_000), strict=True)
                    )
                times += side_by_side(lambda: db.Agent.open(path).close())
        yield within("Opening a store of a million decisions", times[1], "of 100,000", times[0], 2)
    if not (programs := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        raise Unavailable("PostgreSQL is not installed")
    with postgresql_server(programs[-1]) as folder:
        yield from on_database("PostgreSQL", f"postgresql://postgres@/postgres?host={folder}")


if __name__ == "__main__":
    import fastapi
    import uvicorn

    app = fastapi.FastAPI()
    app.post("/decisions")(bare_commit(sys.argv[1]))
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[3]), access_log=False)
