"""The `format-1` files were written by release 0.2.0, and the CSV file is its export of the store of that name."""

import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

import dobandit as db
from dobandit.live.store.database import Database
from dobandit.live.store.migration import kind_of_arms

HERE = Path(__file__).parent


def restore(name, store):
    """Put a store of format 1 there. For PostgreSQL, its tables get the types that 0.2.0 gave them."""
    if "://" not in store:
        return shutil.copy(HERE / name, store)
    with (
        closing(sqlite3.connect(f"{(HERE / name).as_uri()}?immutable=1", uri=True)) as source,
        Database(store, must_exist=True).engine.begin() as target,
    ):
        for kind, table, sql in source.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL"
        ):
            for column in ("seq", "decision", "turn", "first"):
                sql = sql.replace(f"{column} INTEGER", f"{column} BIGINT")
            target.exec_driver_sql(sql.replace("BLOB", "BYTEA").replace("DOUBLE", "DOUBLE PRECISION"))
            for row in source.execute(f"SELECT * FROM {table}") if kind == "table" else ():
                target.exec_driver_sql(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)
    return store


def contents(store):
    with Database(store, must_exist=True).engine.connect() as connection:
        names = sorted(sa.inspect(connection).get_table_names())
        return {name: sorted(connection.exec_driver_sql(f"SELECT * FROM {name}").all()) for name in names}


def assert_whole(store):
    released = pl.read_csv(HERE / "format-1-default.csv")
    with db.Agent.open(store) as agent:
        assert (agent.progress(), agent.seed, agent.floor) == ((60, 48, 0), 7, 0)
        table = agent.export()
    assert table.select(released.columns).with_columns(pl.col("set").replace("", None)).equals(released)
    assert (table["propensity"].null_count(), table["decided_at"].null_count()) == (48, 0)


def test_results_pending_decisions_and_keys_carry_on(store):
    assert_whole(restore("format-1-default.db", store))
    with db.Agent.open(store) as agent:
        again = agent.choose_many([{"age": 30, "city": "b"}, {"age": None, "city": "a"}], key="order-1")
        assert again == [(1, {"advert": "none"}, None), (2, {}, None)]
        agent.update(again[0], {"spend": 2.5})
        decision = agent.choose({"age": 40, "city": "a"})
        assert (decision.id, decision.propensity > 0, agent.summary()["plays"].sum()) == (61, True, 49)


def test_logs_expiries_and_late_results_carry_on(store):
    with db.Agent.open(restore("format-1.db", store)) as agent:
        assert agent.progress() == (4, 2, 2)
        assert (len(agent.setup.logs[0]), agent.problem.levels["dose"]) == (6, (1, 2))
        assert agent.export()["outcome"].to_list() == ["well", "well", "ill", "ill"]
        assert agent.choose({"region": "south"}).id == 5


def test_several_processes_may_upgrade_at_once(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_whole, [restore("format-1-default.db", store)] * 4))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_kill_after_any_statement_of_the_upgrade_leaves_format_1_as_it_was(store):
    before = contents(restore("format-1-default.db", store))
    for survived in count():
        if (child := os.fork()) == 0:
            try:
                changes = count()

                @sa.event.listens_for(sa.Engine, "after_cursor_execute")
                def kill(connection, cursor, statement, *_, changes=changes, survived=survived):
                    if not statement.lstrip().startswith(("SELECT", "PRAGMA", "SET", "select", "show")):
                        os.kill(os.getpid(), signal.SIGKILL if next(changes) == survived else 0)
                    if statement.startswith("UPDATE dobandit_study"):
                        sa.event.listen(sa.Engine, "begin", lambda _: os._exit(0))

                db.Agent.open(store)
            finally:
                os._exit(1)
        if (status := os.waitpid(child, 0)[1]) != signal.SIGKILL:
            break
        assert contents(store) == before
    assert (status, survived > 10, contents(store) != before) == (0, True, True)
    assert_whole(store)


def test_a_damaged_store_is_named_and_not_upgraded(store):
    with Database(restore("format-1-default.db", store), must_exist=True).engine.begin() as connection:
        connection.exec_driver_sql("UPDATE dobandit_events SET arm = 99 WHERE decision = 5")
    before = contents(store)
    with pytest.raises(db.StoreError, match=r"damaged \(decision 5 has no arm"):
        db.Agent.open(store)
    assert contents(store) == before


def test_an_upgraded_store_can_be_amended_and_keeps_its_keys(store):
    with db.Agent.open(restore("format-1-default.db", store)) as agent:
        before, arms, levels = agent.export(), agent.arms, agent.problem.levels
        grown = {"advert": ["new", *levels["advert"]], "city": ["new", *levels["city"]]}
        change = agent.amend(agent.problem.replace(levels=grown))
        assert (change.added, change.retired, len(agent.arms)) == ([{"advert": "new"}], [], len(arms) + 1)
    with db.Agent.open(store) as agent:
        assert agent.export().equals(before)
        again = agent.choose_many([{"age": 30, "city": "b"}, {"age": None, "city": "a"}], key="order-1")
        assert [decision.id for decision in again] == [1, 2]
        assert agent.choose_many([{"age": 30, "city": "new"}], units=["ann"], key="order-2")[0].id == 61


def test_the_logs_and_expiries_of_an_upgraded_store_can_be_amended(store):
    with db.Agent.open(restore("format-1.db", store)) as agent:
        before = agent.export()
        assert agent.amend(agent.problem.replace(levels={"dose": [0, 1, 2]})).added == [{"dose": 0}]
        assert (agent.export().equals(before), len(agent.setup.logs[0])) == (True, 6)


@pytest.mark.parametrize("kind", [None, "mis", "all"])
def test_the_kind_of_arms_is_told_from_the_arms(kind):
    assert kind_of_arms(db.Setup.of(db.Problem("A -> B -> Y", "Y"), kind)) == kind
