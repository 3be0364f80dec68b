from pathlib import Path

import numpy as np
import pytest
import truth
from scipy import optimize

import dobandit as db
from dobandit.models.weights import least_variance


def test_the_weights_give_the_least_variance():
    rng = np.random.default_rng(0)
    for _ in range(100):
        covariance = np.cov(rng.normal(size=(4, 30)) * rng.uniform(0.2, 2, (4, 1)) + rng.normal(size=30))
        weights = np.empty(4)
        least_variance(covariance, 4, weights)
        best = optimize.minimize(
            lambda w, c=covariance: w @ c @ w,
            np.full(4, 0.25),
            bounds=[(0, 1)] * 4,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        )
        assert (weights.sum(), weights.min() >= 0) == (pytest.approx(1), True)
        assert weights @ covariance @ weights <= best.fun * 1.01


@pytest.mark.parametrize("task", ["front-door", "four-variable", "six-variable"])
def test_observation_alone_teaches_every_identifiable_arm(task):
    world = db.World.named(task)
    log = db.Log(truth.rows(world, 200_000, np.random.default_rng(0)))
    agent = db.Agent(world.problem, logs=[log], policy="z2-thompson", seed=0)
    assert agent.summary()["mean"].to_list() == pytest.approx(
        [world.mean(arm) for arm in agent.arms], abs=0.03
    )


def test_sharing_beats_the_same_algorithm_without_it():
    policies = ["z2-thompson", "thompson", "z2-kl-ucb", "kl-ucb"]
    shared, plain, shared_kl, plain_kl = db.simulate(
        "four-variable", policies, rounds=2_000, runs=40
    ).summary()["regret"]
    assert shared < 0.8 * plain
    assert shared_kl < 0.8 * plain_kl


def test_the_reproduction_puts_published_figures_beside_ours(cli):
    rows = cli("reproduce", "lee2019", "--runs", 3, "--rounds", 1_000, "--json")
    assert len(rows) == 24
    assert [row["published"] for row in rows[16:20]] == [63, 70, 84, 102]
    assert "POMIS+" in Path("lee2019.html").read_text()


@pytest.mark.parametrize("levels", [300, 100_000])
def test_a_parent_with_many_levels_neither_biases_nor_silences_a_log(levels):
    rng = np.random.default_rng(0)
    x = rng.random(3_000) < 0.9
    log = db.Log(
        {"Z": rng.integers(levels, size=3_000), "X": x, "Y": rng.random(3_000) < 0.01 + 0.05 * x}, do=["X"]
    )
    problem = db.Problem("{X Z} -> Y", "Y", manipulable=["X"], levels={"Z": range(levels)})
    summary = db.Agent(problem, logs=log, policy="z2-thompson", seed=0).summary()
    assert summary["mean"].to_list() == pytest.approx([0.01, 0.06], abs=0.02)
