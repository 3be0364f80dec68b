"""Summaries and decisions in worlds that move, and in those that only seem to."""

import numpy as np
import pytest

import dobandit as db
from benchmarks.verdict_studies import LEAD, arms, doubling, flipping, rising, steady, weekly

BEFORE, AFTER = [0.5, 0.25, 0.25], [0.25, 0.25, 0.5]


@pytest.mark.parametrize("means", [rising(8_000, [0, 0.02]), weekly(500, [0, 0.02])], ids=["rise", "cycle"])
def test_a_moving_baseline_is_reported_and_biases_no_difference(means):
    covered = 0
    for seed in range(6):
        trial = arms(seed, means)
        trial.play(8_000)
        row = trial.agent.summary(baseline={"x": 0}).row(1, named=True)
        assert "level has moved" in row["drift"]
        assert row["difference_high"] - row["difference_low"] < 0.2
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


def test_a_change_that_is_new_settles_nothing_until_it_has_lasted():
    trial = arms(0, flipping(6_000, [0.4, 0.2], [0.2, 0.6]), goal="best")
    trial.play(6_600)
    found = trial.agent.recommend()
    assert (found.action, found.settled) == ({"x": 1}, False)
    assert "too soon to tell" in str(found)
    trial.play(found.rounds_left + 200)
    assert trial.agent.recommend().settled


def test_rates_that_triple_have_their_present_difference():
    for seed in range(3):
        trial = arms(seed, flipping(4_000, [0.1, 0.2], [0.3, 0.6]), goal="best")
        trial.play(8_000)
        assert trial.agent.recommend(baseline={"x": 0}).difference == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("grows", [False, True])
def test_an_amount_that_doubles_has_its_present_difference(grows):
    found = doubling(0, grows).recommend(baseline={"x": 0})
    assert found.drift
    assert found.difference_low < LEAD < found.difference_high


def test_a_rule_that_reverses_along_a_number_is_followed_though_no_arms_mean_moves():
    problem = db.Problem("{x age} -> y", "y", context=["age"], levels={"age": float})
    agent, rng = db.Agent(problem, policy="random", seed=0), np.random.default_rng(0)
    for slope in (1, 1, -1):
        ages = rng.uniform(20, 80, 2_500).round()
        decisions = agent.choose_many({"age": ages})
        rates = 0.3 + slope * (50 - ages) / 150 * [own.action["x"] for own in decisions]
        agent.update_many(zip(decisions, ({"y": int(own)} for own in rng.random(2_500) < rates), strict=True))
    rule = agent.recommend_many({"age": [25, 75]})
    assert rule["action"].to_list() == [{"x": 0}, {"x": 1}]
    assert "differences changed" in rule["note"][0]


@pytest.mark.parametrize("stored", [False, True])
def test_running_totals_are_not_taken_for_a_change(stored, tmp_path):
    """Arm 1 sells more on a customer's first day, and less in all eight."""
    problem, rng = db.Problem("x -> y", "y", levels={"y": float}), np.random.default_rng(0)
    agent, cohorts = db.Agent(problem, goal="best", seed=0, store=tmp_path / "s.db" if stored else None), []
    for day in range(30):
        decisions = agent.choose_many(100, units=range(100 * day, 100 * day + 100))
        cohorts = [(decisions, np.zeros(100)), *cohorts[:7]]
        for age, (own, totals) in enumerate(cohorts):
            buys = rng.random(100) < [(0.02 if age else 0.4) if each.action["x"] else 0.11 for each in own]
            totals += buys * rng.gamma(4, 5, 100)
            agent.correct_many((own[row], {"y": totals[row]}) for row in np.flatnonzero(buys | (not age)))
    found = agent.recommend()
    assert (found.action, found.settled) == ({"x": 0}, True)
    assert found.low < agent.export().filter(x=0)["y"].mean() < found.high
    assert "running totals" in found.drift
    agent.close()


def test_running_totals_do_not_send_the_policy_probing():
    problem, rng = db.Problem("x -> y", "y", levels={"y": float}), np.random.default_rng(0)
    agent, earlier = db.Agent(problem, seed=0), []
    for _ in range(40):
        agent.correct_many((own, {"y": rng.normal(5 + 3 * own.action["x"])}) for own in earlier)
        earlier = agent.choose_many(100)
        agent.update_many((own, {"y": rng.normal(1 + own.action["x"])}) for own in earlier)
    assert agent.export()["x"].tail(2_000).mean() > 0.97
