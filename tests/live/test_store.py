import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

import dobandit as db
from dobandit.live.learners.ruled import RuledLearner
from dobandit.live.store import replica, snapshots

PROBLEM = db.Problem(
    db.Diagram([("=1+1", "<script>"), ("Größe", "<script>")]),
    "<script>",
    context=["Größe"],
    levels={"=1+1": [1, 2]},
)
SIMPLE = db.Problem("X -> Y", "Y")


def test_a_new_process_continues_with_names_and_levels_intact(store):
    with db.Agent(PROBLEM, store=store, seed=1, policy="thompson") as agent:
        agent.update(agent.choose({"Größe": 1}), {"<script>": 1})
    code = f"import dobandit as db; print(db.Agent.open({store!r}).choose_many([{{'Größe': 1}}] * 9))"
    twin = db.Agent(PROBLEM, seed=1, policy="thompson")
    twin.update(twin.choose({"Größe": 1}), {"<script>": 1})
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(
        twin.choose_many([{"Größe": 1}] * 9)
    )


def test_two_agents_share_one_stream_and_each_others_results(store):
    one = db.Agent(SIMPLE, store=store, seed=1, policy="thompson")
    with one, db.Agent.open(store) as other:
        made = [agent.choose() for agent in [one, other, other, one] * 5]
        assert made == db.Agent(SIMPLE, seed=1, policy="thompson").choose_many(20)
        other.update(made[0], {"Y": 1})
        one.update(1, {"Y": 1})
        with pytest.raises(db.Conflict):
            one.update_many([(2, {"Y": 1}), (1, {"Y": 0})])
        assert one.progress() == other.progress() == (20, 1, 0)
        assert one.choose_many(2, key="k") == other.choose_many(2, key="k")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_killing_a_writer_at_50_moments_loses_and_repeats_nothing(store, monkeypatch):
    monkeypatch.setattr(replica, "_SNAPSHOT_EVENTS", 40)
    db.Agent(SIMPLE, store=store, seed=0, policy="thompson").close()
    rng, acknowledged = random.Random(0), []
    for _ in range(50):
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                agent = db.Agent.open(store)
                while True:
                    decision = agent.choose()
                    os.write(writing, f"{decision.id} {decision.action['X']} 0\n".encode())
                    agent.update(decision, {"Y": decision.id % 2})
                    os.write(writing, f"{decision.id} {decision.action['X']} 1\n".encode())
            finally:
                os._exit(1)
        os.close(writing)
        with open(reading) as pipe:
            first = pipe.readline()
            time.sleep(rng.uniform(0, 0.01))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            acknowledged += [tuple(map(int, line.split())) for line in (first, *pipe)]
    with db.Agent.open(store) as agent:
        entries = agent.history()
        assert len(set(acknowledged)) == len(acknowledged) >= 50
        for number, arm, answered in acknowledged:
            assert entries[number - 1].action == {"X": arm}
            assert not answered or entries[number - 1].observation[-1] == number % 2
        assert agent.summary()["plays"].sum() == sum(entry.observation is not None for entry in entries)


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    with db.Agent(SIMPLE, store=tmp_path / "s.db", seed=0, policy="thompson") as agent:
        before, limits = agent.choose_many(5), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        try:
            with pytest.raises(db.StoreError, match="disk may be full"):
                agent.choose_many(20_000)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert before + agent.choose_many(20) == db.Agent(SIMPLE, seed=0, policy="thompson").choose_many(25)


def test_a_dropped_connection_is_named_and_the_next_call_works(postgres):
    import psycopg

    with (
        db.Agent(SIMPLE, store=(url := postgres()), policy="thompson") as agent,
        psycopg.connect(url) as admin,
    ):
        agent.choose()
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
        with pytest.raises(db.StoreError, match="may be repeated"):
            agent.update(1, {"Y": 1})
        agent.update(1, {"Y": 1})
        assert agent.progress() == (1, 1, 0)


def test_a_study_is_never_overwritten(store):
    db.Agent(SIMPLE, store=store, policy="thompson").close()
    with pytest.raises(db.StoreError, match="never overwritten"):
        db.Agent(PROBLEM, store=store, policy="thompson")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE dobandit_study SET format = 3", "has format 3.*Upgrade"),
        ("UPDATE dobandit_study SET definition = '{'", "damaged"),
        ("DELETE FROM dobandit_events WHERE seq = 2", "damaged.*event 2"),
        ("UPDATE dobandit_events SET action = '{\"X\": 9}'", "damaged"),
        ("DROP TABLE dobandit_study", "not a dobandit study"),
        (lambda content: b"X,Y\n" * 100, "not a dobandit study"),
        (lambda content: content[:5_000], "damaged"),
    ],
)
def test_a_foreign_damaged_or_newer_file_is_named_and_left_alone(tmp_path, change, message):
    with db.Agent(SIMPLE, store=(path := tmp_path / "s.db"), policy="thompson") as agent:
        agent.choose_many(3)
    if callable(change):
        path.write_bytes(change(path.read_bytes()))
    else:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(change)
    content = path.read_bytes()
    with pytest.raises(db.StoreError, match=message):
        db.Agent.open(path)
    assert path.read_bytes() == content


def test_a_snapshot_that_does_not_fit_is_rebuilt_from_the_events(tmp_path):
    with db.Agent(SIMPLE, store=(path := tmp_path / "s.db"), policy="thompson", seed=0) as agent:
        agent.choose_many(12_000)
    with closing(sqlite3.connect(path)) as connection, connection:
        assert (
            connection.execute("UPDATE dobandit_snapshot SET content = substr(content, 1, 300)").rowcount == 1
        )
    with db.Agent.open(path) as agent:
        assert agent.choose_many(9) == db.Agent(SIMPLE, policy="thompson", seed=0).choose_many(12_009)[-9:]


def test_after_an_upgrade_only_the_first_open_replays(tmp_path, monkeypatch):
    with db.Agent(SIMPLE, store=(path := tmp_path / "s.db"), policy="thompson", seed=0) as agent:
        agent.update_many((decision, {"Y": 1}) for decision in agent.choose_many(6_000))
    monkeypatch.setattr(snapshots, "source_digest", lambda: "another version")
    db.Agent.open(path).close()
    monkeypatch.setattr(RuledLearner, "learn", None)
    with db.Agent.open(path) as agent:
        assert agent.progress() == (6_000, 6_000, 0)


def test_reopening_learns_from_what_was_recorded_and_does_not_choose_again(tmp_path, monkeypatch):
    with db.Agent(SIMPLE, store=(path := tmp_path / "s.db"), policy="thompson", floor=1) as agent:
        agent.update_many((decision, {"Y": 1}) for decision in agent.choose_many(20))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("""UPDATE dobandit_events SET action = '{"X": 1}' WHERE kind = 0""")
        connection.execute("""UPDATE dobandit_events SET body = '{"Y": 1}' WHERE kind = 1""")
        connection.execute("DELETE FROM dobandit_snapshot")
    monkeypatch.delattr(RuledLearner, "choose")
    with db.Agent.open(path) as agent:
        assert agent.summary()["plays"].to_list() == [0, 20]


def test_your_own_policy_must_be_given_again(tmp_path):
    class Mine(db.Thompson):
        name = "mine"

    db.Agent(SIMPLE, store=tmp_path / "s.db", policy=Mine()).close()
    with pytest.raises(db.InputError, match="Give it again"):
        db.Agent.open(tmp_path / "s.db")
    with db.Agent.open(tmp_path / "s.db", policy=Mine()) as agent:
        assert agent.choose().id == 1


def test_with_expiry_a_shop_that_reports_only_clicks_does_nearly_as_well(monkeypatch):
    rates, regrets = [0.05, 0.1, 0.25], []
    problem = db.Problem("X -> Y", "Y", levels={"X": range(3)})
    for keywords in ({}, {"expire_after": "20 seconds", "default_reward": 0}):
        regrets.append(0)
        for seed in range(6):
            with db.Agent(problem, policy="thompson", seed=seed, **keywords) as agent:
                rng = np.random.default_rng(seed)
                for now in range(700):
                    monkeypatch.setattr(time, "time", lambda now=now: float(now))
                    decision = agent.choose()
                    regrets[-1] += 0.25 - (rate := rates[decision.action["X"]])
                    if (click := rng.random() < rate) or not keywords:
                        agent.update(decision, {"Y": click})
    assert regrets[1] < 1.6 * regrets[0]


def test_a_store_that_is_moved_while_open_keeps_everything(tmp_path):
    with db.Agent(SIMPLE, store=tmp_path / "a.db", policy="thompson") as agent:
        agent.choose_many(5)
        (tmp_path / "a.db").rename(tmp_path / "b.db")
    with db.Agent.open(tmp_path / "b.db") as agent:
        assert agent.progress().decisions == 5


def test_opening_does_not_learn_the_logs_again(tmp_path, monkeypatch):
    world = db.World.named("front-door").with_log(500)
    settings = {"logs": world.logs(np.random.default_rng(0)), "seed": 0}
    db.Agent(world.problem, store=tmp_path / "s.db", **settings).close()
    expected = db.Agent(world.problem, **settings).choose_many(50)
    monkeypatch.delattr(db.CausalPosterior, "rule")
    with db.Agent.open(tmp_path / "s.db") as agent:
        assert agent.choose_many(50) == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_workers_forked_from_an_open_agent_lose_and_repeat_nothing(store):
    agent, (reading, writing), children = db.Agent(SIMPLE, store=store, policy="thompson"), os.pipe(), []
    agent.update(agent.choose(), {"Y": 1})
    for _ in range(3):
        if (child := os.fork()) == 0:
            try:
                for _ in range(150):
                    decision = agent.choose()
                    agent.update(decision, {"Y": 1})
                    os.write(writing, f"{decision.id}\n".encode())
            finally:
                os._exit(0)
        children.append(child)
    os.close(writing)
    with open(reading) as pipe:
        acknowledged = [pipe.readline() for _ in range(30)]
        agent.close()
        acknowledged += pipe
    for child in children:
        os.waitpid(child, 0)
    assert sorted(map(int, acknowledged)) == list(range(2, 452))
    with db.Agent.open(store) as reopened:
        assert reopened.progress() == (451, 451, 0)
