"""Summaries and decisions in worlds that move, and in those that only seem to."""

import numpy as np
import pytest

import dobandit as db
from benchmarks.verdict_studies import arms, flipping, rising, steady, weekly

BEFORE, AFTER = [0.5, 0.25, 0.25], [0.25, 0.25, 0.5]


@pytest.mark.parametrize("means", [rising(8_000, [0, 0.02]), weekly(500, [0, 0.02])], ids=["rise", "cycle"])
def test_a_moving_baseline_is_reported_and_biases_no_difference(means):
    covered = 0
    for seed in range(6):
        trial = arms(seed, means)
        trial.play(8_000)
        row = trial.agent.summary(baseline={"x": 0}).row(1, named=True)
        assert "baseline has moved" in row["drift"]
        assert row["difference_high"] - row["difference_low"] < 0.15
        covered += row["difference_low"] < 0.02 < row["difference_high"]
    assert covered >= 5


def test_an_arm_that_was_played_in_good_times_gains_nothing_by_it():
    """Arm 1 is the worse, and comes in late. Its plain mean is far above the other's."""
    problem, rng = db.Problem("x -> y", "y", allow_observe=False), np.random.default_rng(0)
    agent = db.Agent(problem.replace(settable={"x": [0]}), policy="random", seed=0)
    for stage in range(12):
        if stage == 8:
            agent.amend(problem)
        decisions = agent.choose_many(1_000)
        agent.update_many(
            (own, {"y": int(rng.random() < 0.1 + 0.04 * stage - 0.08 * own.action["x"])}) for own in decisions
        )
    plain = dict(agent.export()["x", "y"].group_by("x").mean().rows())
    assert plain[1] > plain[0] + 0.1
    found = agent.recommend(baseline={"x": 1})
    assert (found.action, found.settled) == ({"x": 0}, True)
    assert found.difference_low < 0.08 < found.difference_high
    assert found.low < 0.55 < found.high + 0.02


@pytest.mark.parametrize("goal", ["reward", "best"])
def test_a_changed_ranking_is_followed_and_reported(goal):
    trial = arms(0, flipping(3_000, BEFORE, AFTER), goal=goal)
    trial.play(3_000)
    assert trial.agent.recommend().action == {"x": 0}
    trial.play(3_000)
    found = trial.agent.recommend()
    assert found.action == {"x": 2}
    assert found.low < 0.5 < found.high
    assert "ranking changed" in found.drift
    assert any("ranking changed" in own for own in trial.agent.reading().status()["warnings"])
    assert (trial.agent.export()["x"].tail(1_000) == 2).mean() > (0.8 if goal == "reward" else 0.35)


def test_a_stable_study_reports_no_drift_and_pays_nothing_for_watching():
    for seed in range(6):
        trial = arms(seed, steady(*BEFORE))
        trial.play(4_000)
        assert "drift" not in trial.agent.summary().columns
        assert (trial.agent.export()["x"].tail(2_000) == 0).mean() > 0.97


def test_successes_that_come_before_the_failures_are_no_drift():
    agent, rng, late = db.Agent(db.Problem("x -> y", "y"), seed=0), np.random.default_rng(0), []
    for _ in range(40):
        results = [
            (own, {"y": int(rng.random() < BEFORE[own.action["x"]])}) for own in agent.choose_many(100)
        ]
        late.append([pair for pair in results if not pair[1]["y"]])
        agent.update_many(pair for pair in results if pair[1]["y"])
        if len(late) > 4:
            agent.update_many(late.pop(0))
    found = agent.recommend()
    assert (found.action, found.drift) == ({"x": 0}, None)


def test_an_outage_leaves_no_trace_once_it_is_corrected():
    agent, rng, lost = db.Agent(db.Problem("x -> y", "y"), seed=0), np.random.default_rng(0), []
    for day in range(50):
        results = [
            (own, {"y": int(rng.random() < BEFORE[own.action["x"]])}) for own in agent.choose_many(100)
        ]
        if 20 <= day < 25:
            lost, results = lost + results, [(own, {"y": 0}) for own, _ in results]
        if day == 25:
            assert agent.recommend().drift
            agent.correct_many(lost)
        agent.update_many(results)
    found = agent.recommend()
    assert (found.action, found.drift) == ({"x": 0}, None)
    assert found.low < 0.5 < found.high
    assert (agent.export()["x"].tail(1_000) == 0).mean() > 0.7


@pytest.mark.parametrize("goal", ["reward", "best"])
def test_a_stored_study_that_is_reopened_follows_drift_as_one_in_memory_does(tmp_path, goal):
    problem, path = db.Problem("x -> y", "y", levels={"x": range(3)}), tmp_path / "study.db"
    kept, rng = db.Agent(problem, seed=0, goal=goal), np.random.default_rng(0)
    db.Agent(problem, seed=0, goal=goal, store=path).close()
    for day in range(30):
        with db.Agent.open(path) as stored:
            decisions = kept.choose_many(200)
            assert stored.choose_many(200) == decisions
            rates = BEFORE if day < 15 else AFTER
            results = [(own, {"y": int(rng.random() < rates[own.action["x"]])}) for own in decisions]
            kept.update_many(results)
            stored.update_many(results)
    with db.Agent.open(path) as stored:
        assert stored.recommend() == kept.recommend()
        assert stored.recommend().drift
