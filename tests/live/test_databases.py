"""Stores as they are really set up: behind a pooler, with other defaults, and with secrets in their URLs."""

import os
import shutil
import sqlite3
import subprocess
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import dobandit as db

psycopg = pytest.importorskip("psycopg", reason="needs the extra postgresql")

SIMPLE = db.Problem("X -> Y", "Y")


def run_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement.format(name=connection.info.dbname))


def share_a_study(url):
    db.Agent(SIMPLE, store=url, policy="thompson").close()

    def work(_):
        with db.Agent.open(url) as agent:
            for _ in range(25):
                agent.update(agent.choose().id, {"Y": 1})
                agent.update_many((decision, {"Y": 0}) for decision in agent.choose_many(3))
                agent.progress()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    with db.Agent.open(url) as agent:
        return agent.progress(), agent.export()["Y"].sum()


@pytest.fixture
def pooled(postgres):
    """The URL of PgBouncer in transaction mode, on a socket beside the server's."""
    if (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")) is None:
        pytest.skip("needs PgBouncer")
    url = postgres()
    folder = Path(url.partition("host=")[2])
    (folder / "pool.ini").write_text(
        f"[databases]\n* = host={folder} user=postgres\n[pgbouncer]\nunix_socket_dir = {folder}\n"
        "listen_port = 6432\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
    )
    user = "postgres" if os.geteuid() == 0 else None
    with subprocess.Popen([program, "-q", folder / "pool.ini"], user=user) as pooler:
        try:
            while not (folder / ".s.PGSQL.6432").exists():
                assert pooler.poll() is None
                time.sleep(0.05)
            yield f"{url}&port=6432"
        finally:
            pooler.kill()


def test_a_pooler_in_transaction_mode_works(pooled):
    assert share_a_study(pooled) == ((400, 400, 0), 100)


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_a_stricter_default_isolation_works(postgres, level):
    run_sql(url := postgres(), f"ALTER DATABASE {{name}} SET default_transaction_isolation = '{level}'")
    assert share_a_study(url) == ((400, 400, 0), 100)


def test_a_lock_that_is_never_released_gives_an_error_and_loses_nothing(store, monkeypatch):
    for module in ("database", "location"):
        monkeypatch.setattr(f"dobandit.live.store.{module}.WAIT_SECONDS", 1)
    connect = psycopg.connect if "://" in store else sqlite3.connect
    with db.Agent(SIMPLE, store=store, policy="thompson") as agent:
        agent.choose()
        with closing(connect(store)) as holder:
            holder.execute("UPDATE dobandit_head SET turn = turn")
            with pytest.raises(db.StoreError, match="held its lock for over 1 seconds"):
                agent.update(1, {"Y": 1})
            assert agent.progress() == (1, 0, 0)
        assert agent.update_many([(1, {"Y": 1})]) == 1


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@/shop?host={folder}",
        "postgresql://ann@/shop?host={folder}&sslpassword=hunter2",
        "postgresql://ann@/shop?host={folder}&password=hunter2",
        "postgresql://ann:x@hunter2@/shop?host={folder}",
        "postgresql://ann:x%40hunter2@/shop?host={folder}",
        "postgresql://ann:hunter2/x@/shop?host={folder}",
        "postgresql:///shop?host={folder}&password=x@hunter2",
        "mysql://ann:hunter2@/shop",
        "dbname=shop password=hunter2",
    ],
)
def test_a_failure_never_shows_a_secret(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = url.format(folder=tmp_path)
    for call in (lambda: db.Agent(SIMPLE, store=url, policy="thompson"), lambda: db.Agent.open(url)):
        with pytest.raises(db.InputError) as failure:
            call()
        assert "hunter2" not in "".join(traceback.format_exception(failure.value))
    assert not list(tmp_path.iterdir())


def test_a_connection_string_is_shown_the_url_form(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(db.InputError, match="postgresql://user:password@host/database"):
        db.Agent(SIMPLE, store="dbname=x password=y")


def test_an_old_sqlite_is_refused_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(db.StoreError, match=r"SQLite 3\.35"):
        db.Agent(SIMPLE, store=tmp_path / "s.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_refused_at_the_start(postgres, encoding):
    url = postgres()
    run_sql(url, f"CREATE DATABASE {{name}}_old ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(db.StoreError, match=f"encoding {encoding}.*UTF8"):
        db.Agent(SIMPLE, store=url.replace("?", "_old?"), policy="thompson")
