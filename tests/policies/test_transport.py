import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import dobandit as db
from dobandit.data.streams import generator
from dobandit.models.proxy import payoffs

BINARY = db.World.named("binary-proxy", source=0.1, target=0.9)
PROBLEM = db.Problem.with_proxy("x", "y", ["z"], ["w0", "w1"], levels={"x": [0, 1], "y": float, "z": float})


def pool(seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=6_000)
    return db.Pool(z, np.c_[np.tanh(z), z**2, z > 0.5] + 0.2 * rng.normal(size=(6_000, 3)))


def old_rows(count=600):
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=count), rng.integers(2, size=count)
    w1 = np.where(z + rng.normal(size=count) > 0, "north", "south")
    return {
        "z": z,
        "w0": z + 0.3 * rng.normal(size=count),
        "w1": w1,
        "x": x,
        "y": z * x + 0.3 * rng.normal(size=count),
    }


def regrets(world, *policies, runs=6):
    return db.simulate(world, policies, runs=runs, workers=1).summary()["regret"].to_list()


def test_naive_transfer_harms_and_transport_does_not():
    ours, paper, cold, naive = regrets(
        BINARY, "auto", "binary-transport", "thompson", db.Thompson(warm="naive"), runs=30
    )
    assert ours < cold < naive
    assert paper < naive / 3


def test_binary_transport_says_when_it_cannot_restore_the_population():
    problem, rows = BINARY.problem, {"z": [0, 0, 1, 1] * 50, "x": [0, 1] * 100, "y": [0, 1, 1, 0] * 50}
    with pytest.warns(UserWarning, match="says nothing"):
        db.Agent(problem, logs=db.Log(rows | {"w": [0, 1] * 100}), policy="binary-transport")
    agent = db.Agent(
        problem, logs=db.Log(rows | {"w": [0, 0, 1, 1] * 40 + [1, 1, 0, 0] * 10}), policy="binary-transport"
    )
    agent.update_many((decision, {"y": 1}) for decision in agent.choose_many({"w": [1] * 20}))
    assert agent.choose({"w": 1}).action == {"x": 0}
    assert "clipped" in agent.contradictions()[0]


def test_the_default_beats_linucb_and_survives_what_the_log_cannot_tell():
    world = pool().world("high-to-low")
    ours, *rivals = regrets(world, "auto", db.LinUCB(warm="naive"), db.LinUCB(warm="cold"))
    assert ours < min(rivals)
    for broken, words in [
        (world.negated(), "mechanism has changed"),
        (pool().world("positive-to-negative"), "does not cover"),
    ]:
        results = db.simulate(broken, runs=4)
        assert results.summary()["regret"][0] < 50
        assert words in results.contradictions()[broken.name][0]


def test_digits_need_no_download_and_the_report_shows_the_population(cli):
    ours, cold = cli(
        "simulate", "digits", "--policy", "auto,linucb", "--runs", 2, "--report", "r.html", "--json"
    )
    assert ours["regret"] < 0.4 * cold["regret"]
    assert "is trusted 100%" in Path("r.html").read_text()


@pytest.mark.parametrize("policy", ["auto", db.ProxyTransport(Ridge())], ids=["ours", "scikit-learn's"])
def test_mixed_proxies_with_gaps_and_new_labels(policy):
    rows = pd.DataFrame(old_rows())
    rows.loc[::7, "w0"] = None
    with pytest.warns(UserWarning, match="empty cells"):
        agent = db.Agent(PROBLEM, logs=[db.Log(rows)], policy=policy, seed=0)
    contexts = [{"w0": 1.5, "w1": "north"}, {"w0": None, "w1": "north"}, {"w0": -1.5, "w1": "south"}]
    assert [agent.summary(context=context)["mean"].arg_max() for context in contexts] == [1, 1, 0]
    with pytest.warns(UserWarning, match='"west" is not a level'):
        agent.update(agent.choose({"w0": 2.0, "w1": "west"}), {"y": 1.2})
    assert 0.7 < agent.transfer().explained < 0.95


def test_a_measured_context_moves_the_inferred_population():
    agent = db.Agent(
        BINARY.problem, logs=BINARY.logs(generator(0)), policy=db.ProxyTransport(LogisticRegression()), seed=0
    )
    for decision in agent.choose_many({"w": [0] * 50}):
        agent.update(decision, {"y": 1 - decision.action["x"], "z": 1})
    assert agent.transfer().shares["log", "inferred"].row(1) == pytest.approx((0.1, 1), abs=0.05)


def test_what_is_missing_or_misshapen_is_named(monkeypatch):
    rows = old_rows()
    with pytest.raises(db.DataError, match='does not record the hidden context "z"'):
        db.Agent(PROBLEM, logs=db.Log({name: rows[name] for name in rows.keys() - {"z"}}))
    with pytest.raises(db.DataError, match='no column "w1"'):
        db.Agent(PROBLEM, logs=db.Log({name: rows[name] for name in rows.keys() - {"w1"}}))
    images = pd.DataFrame(rows | {"w0": [np.full((2, 3), value) for value in rows["w0"]]})
    agent = db.Agent(PROBLEM, logs=db.Log(images), seed=0)
    assert agent.summary(context={"w0": np.full((2, 3), 2.0), "w1": None})["mean"].arg_max() == 1
    with pytest.raises(db.DataError, match=r"shape \(2, 3\), but its shape is \(3, 2\)"):
        agent.choose({"w0": np.zeros((3, 2)), "w1": "north"})
    with pytest.raises(db.ProblemError, match="one binary"):
        db.Agent(PROBLEM, logs=db.Log(rows), policy="binary-transport")
    monkeypatch.setitem(sys.modules, "dobandit.models.neural.vae", None)
    with pytest.raises(db.InputError, match=r"pip install '\.\[neural\]'"):
        db.Agent(PROBLEM, logs=db.Log(rows), policy="vae-transport")


def test_without_a_log_it_is_a_cold_start():
    assert db.Agent(PROBLEM).choose({"w0": 0.3, "w1": 1}).action in ({"x": 0}, {"x": 1})


def test_the_reproduction_resumes(cli):
    first = cli("reproduce", "deng2025", "--runs", 1, "--json")
    parts = sorted(Path("deng2025.parts").iterdir())
    parts[0].unlink()
    stamps = [part.stat().st_mtime_ns for part in parts[1:]]
    assert cli("reproduce", "deng2025", "--runs", 1, "--json") == first
    assert [part.stat().st_mtime_ns for part in parts[1:]] == stamps


def test_one_ordinary_result_leaves_the_log_trusted():
    agent = db.Agent(PROBLEM, logs=db.Log(old_rows()), seed=0)
    decision = agent.choose({"w0": -1.2, "w1": "south"})
    agent.update(decision, {"y": -1.2 * decision.action["x"]})
    assert agent.transfer().trust > 0.7


def test_a_pools_log_chooses_its_arms_as_the_pools_rows_did(tmp_path):
    rng = np.random.default_rng(0)
    z = rng.normal(size=6_000)
    rows = {"z": z, "w": z, "x": 1 * (rng.random(6_000) < np.where(z > 0, 0.2, 0.9))}
    pl.DataFrame(rows).write_csv(tmp_path / "pool.csv")
    db.Pool.read(tmp_path / "pool.csv").write(tmp_path / "pool.npz")
    for shift, share in ("positive-to-negative", 0.2), ("negative-to-positive", 0.9):
        (log,) = db.Pool.read(tmp_path / "pool.npz").world(shift).logs(rng)
        assert log.source["x"].mean() == pytest.approx(share, abs=0.06)


def test_a_wiggly_payoff_keeps_its_trend_beyond_the_log():
    rng = np.random.default_rng(0)
    z, ones = rng.uniform(0, 8, (600, 1)), np.ones(600)
    scores = z[:, 0] + 3 * np.sin(7 * z[:, 0]) + rng.normal(0, 0.3, 600)
    smoother, error = payoffs._chosen(z, ones, scores)
    assert error / 600 < 2  # A line or a spline would leave about 4.5.
    assert smoother(z, ones, np.array([[-4.0]])) @ scores == pytest.approx([-4], abs=1.5)
