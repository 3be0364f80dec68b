"""Simulations with the goal "best"."""

import numpy as np
import polars as pl
import pytest

import dobandit as db
from dobandit.data.setup import Setup
from dobandit.experiments import loop
from dobandit.experiments.endings import Ending, ending_summary, ending_table
from dobandit.experiments.judge import Judge
from dobandit.experiments.looks import Looks
from dobandit.experiments.recorder import Recorder
from dobandit.policies.catalogue import resolve, rule_of
from dobandit.reports.verdicts import durations


def coins(*means, **keywords):
    """Arm i pays 1 with the chance `means[i]`."""
    reward = " else ".join([*(f"u{arm} if X == {arm}" for arm in range(len(means))), "0"])
    noise = {f"u{arm}": mean for arm, mean in enumerate(means)}
    levels = {"X": list(range(len(means)))}
    return db.World.from_equations({"X": "0", "Y": reward}, noise, reward="Y", levels=levels, **keywords)


def crossing(share):
    """The arm that equals the context pays 0.9, and the other 0.1."""
    equations = {"C": "c", "X": "0", "Y": "high if X == C else low"}
    noise = {"c": share, "high": 0.9, "low": 0.1}
    return db.World.from_equations(equations, noise, reward="Y", context=["C"], levels={"X": [0, 1]})


class OwnCrossing(db.World):
    problem = db.Problem("{C X} -> Y", "Y", context=["C"])

    def __init__(self, share):
        self.share = share

    def sample_context(self, rng):
        return {"C": int(rng.random() < self.share)}

    def mean(self, arm, context=None):
        return 0.9 if arm["X"] == context["C"] else 0.1

    def sample(self, rng, arm, context=None):
        return {"Y": int(rng.random() < self.mean(arm, context))}


class Tossing(db.Policy):
    def start(self, setup):
        return self

    def choose(self, rng, context):
        return int(rng.integers(2))

    def update(self, arm, context, observation):
        pass


def best(world, policies="thompson", **keywords):
    return db.simulate(world, policies, **{"goal": "best", "workers": 1} | keywords)


def judge(world, tolerance=0.0, rounds=1_000):
    return Judge(world, Setup.of(world.problem), rounds, tolerance)


def test_the_rounds_to_a_verdict_are_those_of_real_agents():
    world, runs = coins(0.3, 0.7, 0.4), 10

    def rounds_of_agent(seed):
        agent = db.Agent(world.problem, policy="thompson", goal="best", seed=seed)
        rng = np.random.default_rng(seed)
        while True:
            decision = agent.choose()
            agent.update(decision, world.sample(rng, decision.action))
            if decision.id in looks and agent.recommend().settled:
                return decision.id

    looks = set(np.geomspace(100, 10_000, 49).astype(int))
    simulated = best(world, rounds=1_500, runs=runs).runs()["rounds_to_verdict"].to_numpy()
    real = [rounds_of_agent(seed) for seed in range(runs)]
    assert np.log(simulated).mean() == pytest.approx(np.log(real).mean(), abs=0.25)


@pytest.mark.parametrize(("policy", "tolerance"), [("thompson", 0.0), ("random", 0.3)])
def test_asking_the_trial_first_changes_no_verdict(monkeypatch, policy, tolerance):
    def runs():
        return best(
            coins(0.4, 0.8, 0.8 if tolerance else 0.3), policy, rounds=1_000, runs=3, tolerance=tolerance
        ).runs()

    filtered = runs()
    monkeypatch.setattr(Looks, "_may_settle", lambda *_: True)
    assert filtered["settled"].all()
    assert runs().equals(filtered)


@pytest.mark.parametrize("minimize", [False, True])
def test_a_shortfall_is_the_exact_gap_of_the_recommended_arm(minimize):
    results = best(coins(0.45, 0.55, minimize=minimize), rounds=20, runs=12)
    shortfalls, row = results.runs()["shortfall"], results.summary().row(0, named=True)
    assert sorted(set(shortfalls)) == pytest.approx([0, 0.1])
    assert (row["shortfall"], row["shortfall_se"]) == pytest.approx(
        (shortfalls.mean(), shortfalls.std() / 12**0.5)
    )
    assert (row["settled"], row["rounds_to_verdict"], row["wrong"]) == (0, None, 0)


def test_a_tie_ends_only_with_a_tolerance():
    world = coins(0.5, 0.5)
    assert not best(world, rounds=1_500, runs=3).runs()["settled"].any()
    assert best(world, rounds=1_500, runs=3, tolerance=0.2).summary()["settled", "wrong"].row(0) == (1, 0)


def test_a_verdict_is_wrong_beyond_the_tolerance_or_for_a_tie_without_one():
    world = coins(0.6, 0.6, 0.5, 0.4)
    assert [judge(world).is_wrong(arm, 1) for arm in range(4)] == [True] * 4
    assert [judge(world, 0.1).is_wrong(arm, 1) for arm in range(4)] == [False, False, False, True]
    assert [judge(coins(0.6, 0.5, minimize=True)).is_wrong(arm, 1) for arm in range(2)] == [True, False]


def test_a_log_from_another_population_that_is_not_declared_gives_wrong_verdicts():
    world = coins(0.55, 0.45).with_log(5_000, do=["X"], source=coins(0.2, 0.8), declared=False)
    runs = best(world, rounds=12, runs=6).runs()
    assert runs["settled"].any()
    assert runs["wrong"].equals(runs["settled"])
    assert runs["shortfall"].to_list() == pytest.approx([0.1] * 6)


def test_under_drift_each_claim_is_held_against_its_own_round():
    world = db.World.drifting(coins(0.1, 0.9), coins(0.6, 0.3), "round > 300")
    runs = best(world, rounds=305, runs=2).runs()
    assert (runs["rounds_to_verdict"] < 300).all()
    assert not runs["wrong"].any()
    assert runs["shortfall"].to_list() == pytest.approx([0.3, 0.3])
    assert [judge(world).is_wrong(1, round) for round in (300, 301)] == [False, True]


@pytest.mark.parametrize("world", [crossing, OwnCrossing])
def test_with_a_context_the_verdict_is_on_one_arm_and_the_shortfall_on_the_rule(world):
    row = best(world(0.9), rounds=1_500, runs=2).summary().row(0, named=True)
    assert (row["settled"], row["wrong"], row["shortfall"]) == (1, 0, 0)
    assert [judge(world(0.6)).is_wrong(arm, 1) for arm in range(2)] == [True, False]
    assert [judge(world(0.5)).is_wrong(arm, 1) for arm in range(2)] == [True, True]
    always_1 = judge(world(0.6)).shortfall_of_rule(
        lambda rows: np.ones(len(rows), int), np.random.default_rng(0)
    )
    assert always_1 == pytest.approx(0.4 * 0.8, abs=0.05)


def test_a_proxy_world_is_judged_in_its_present_population():
    results = best(db.World.named("binary-proxy", target=0.1), "auto", rounds=150, runs=2)
    assert results.summary()["settled", "wrong"].row(0) == (1, 0)
    # Where the proxy is 1, the arms are nearly tied, and a mistake costs 0.01 over all units.
    assert results.summary()["shortfall"][0] < 0.02
    assert results.contradictions() == {"binary-proxy 0.9 to 0.1": []}


def test_only_policies_that_can_follow_the_goal_do():
    summary = best(coins(0.2, 0.8), ["thompson", "ucb", Tossing()], rounds=1_000, runs=2).summary()
    assert summary["regret"][0] == pytest.approx(0.6 * 500, rel=0.1)
    assert (
        summary["regret"][1]
        == db.simulate(coins(0.2, 0.8), "ucb", rounds=1_000, runs=2).summary()["regret"][0]
    )
    assert summary["settled"].to_list() == [1, 0, 1]


@pytest.mark.parametrize(("policy", "propensities"), [("ucb", [0.1, 0.5, 0.9]), (Tossing(), [np.nan])])
def test_recorded_chances_hold_the_floor_and_are_unknown_for_an_own_policy(policy, propensities):
    world, rng = coins(0.2, 0.8), np.random.default_rng(0)
    setup = Setup.of(world.problem)
    recorder = Recorder(rule_of(resolve(policy), setup), setup, 200, 0.2, None)
    loop.run(recorder, world.start(setup, rng), setup, (rng, rng), np.array([200]))
    assert np.unique(recorder.rows.propensities.round(9)) == pytest.approx(propensities, nan_ok=True)
    assert recorder.rows.order.tolist() == list(range(1, 201))


def test_any_number_of_workers_gives_the_same_verdicts():
    world = coins(0.3, 0.7).with_log(20, do=["X"])
    alone, shared = (best(world, rounds=150, runs=5, workers=workers).runs() for workers in (1, 2))
    assert alone["settled"].any()
    assert alone.equals(shared)


@pytest.mark.parametrize(
    ("unsettled", "median", "high", "sentence"),
    [
        (0, 505, 909, "within about 500 decisions, and nine in ten within 910."),
        (1, 505, 909, "within about 500 decisions, and nine in ten within 910."),
        (5, 505, None, "but 50% of the runs had none after 2,000."),
        (6, None, None, "only 40% of the runs reached a verdict in 2,000 decisions"),
    ],
)
def test_runs_without_a_verdict_count_as_the_longest(unsettled, median, high, sentence):
    rounds = [None] * unsettled + [101 * number for number in range(10 - unsettled, 0, -1)]
    table = ending_table([Ending(0.0, own, False) for own in rounds]).select(**ending_summary())
    assert table["rounds_to_verdict", "rounds_to_verdict_90"].row(0) == (median, high)
    keys = {name: pl.lit("a") for name in ("world", "policy", "arms")}
    assert sentence in durations(table.with_columns(**keys, rounds=2_000))[0]


def test_the_default_goal_looks_for_no_verdict():
    results = db.simulate("front-door", "thompson", rounds=10, runs=1)
    assert (results.summary().columns[-1], results.runs().columns[-1]) == ("best_rate", "regret")
    with pytest.raises(db.InputError, match='goal="best"'):
        results.durations()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"goal": "fastest"}, 'goal must be "reward" or "best"'),
        ({"tolerance": -1}, "tolerance cannot be negative"),
        ({"tolerance": "1%"}, "tolerance must be a finite number"),
        ({"goal": "reward", "tolerance": 0.1}, 'only with goal="best"'),
        ({"rounds": 10**9}, "at most .* rounds"),
    ],
)
def test_bad_settings_are_refused(keywords, message):
    with pytest.raises(db.InputError, match=message):
        best("front-door", **keywords)
