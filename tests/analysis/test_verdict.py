"""Verdicts, against the truth of simulated studies that are looked at again and again."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import dobandit as db
from benchmarks import verdict_studies as studies
from benchmarks.verdict_studies import arms, ending, rising, segments, steady
from dobandit.analysis.trial import ERROR, boundary

SALE = db.Problem("x -> y", "y")


def filled(problem, rates, rounds=2_000, seed=0, **keywords):
    agent, rng = db.Agent(problem, seed=seed, **{"policy": "random"} | keywords), np.random.default_rng(seed)
    decisions = agent.choose_many(rounds)
    agent.update_many((own, {"y": int(rng.random() < rates[own.action.get("x", 0)])}) for own in decisions)
    return agent


@pytest.mark.parametrize("count", [2, 8])
def test_a_fair_walk_seldom_ever_crosses_the_boundary(count):
    steps = np.arange(1.0, 5_001)
    walks = np.random.default_rng(0).standard_normal((2_000, len(steps)), np.float32).cumsum(axis=1)
    crossed = (walks >= boundary(steps, count) * np.sqrt(steps)).any(axis=1).mean()
    assert 0.2 * ERROR / count < crossed < ERROR / count


@pytest.mark.parametrize(
    "trial",
    [
        partial(arms, means=steady(0.3, 0.3)),
        partial(arms, means=rising(2_000, [0, 0])),
        partial(arms, means=steady(0.02, 0.02), basket=50),
    ],
    ids=["steady", "rising", "revenue"],
)
def test_a_tie_is_seldom_settled(trial):
    assert sum(ending(trial(seed, goal="best"), 2_000, 5).is_wrong for seed in range(10)) <= 1


def test_a_clear_lead_is_settled_by_the_randomisation_about_when_it_was_foreseen():
    found = [ending(arms(seed, steady(0.2, 0.2, 0.3), goal="best"), 8_000, 20) for seed in range(5)]
    assert not any(own.is_wrong for own in found)
    assert np.median([own.rounds for own in found]) <= 2_400
    assert 0.3 < np.median([own.rounds / own.foreseen for own in found if own.foreseen]) < 3


def test_the_contexts_in_which_arms_nearly_tie_do_not_count_for_more():
    """Arm 0 is better overall, and worse in three contexts of four."""
    for seed in range(3):
        trial = segments(seed, [(0.9, 0.1)] + [(0.3, 0.4)] * 3, goal="best")
        found = ending(trial, 8_000, 8)
        assert found.rounds < np.inf
        assert not found.is_wrong
    assert trial.agent.recommend({"c": 0}).action == {"x": 0}
    assert trial.agent.recommend({"c": 1}).action == {"x": 1}


def test_a_wrong_diagram_does_not_settle_on_the_arm_that_it_favours():
    trial = studies.missing_edge(0, direct=0.2, goal="best")
    assert ending(trial, 8_000, 8).rounds < np.inf
    assert trial.agent.recommend().action == {"x": 0}


def test_a_tolerance_ends_a_tie():
    agent = filled(SALE, [0.3, 0.3], 4_000)
    assert not agent.recommend().settled
    assert not agent.recommend(tolerance=0.005).settled
    found = agent.recommend(tolerance=0.1)
    assert (found.settled, found.rests_on_diagram, found.rounds_left) == (True, False, None)
    assert str(found).startswith("Settled: it is best, to within")


@pytest.mark.parametrize(("minimize", "best"), [(False, 1), (True, 0)])
def test_the_verdict_has_the_mean_and_the_difference(minimize, best):
    found = filled(SALE.replace(minimize=minimize), [0.3, 0.5]).recommend(baseline={"x": 1 - best})
    assert (found.action, found.settled) == ({"x": best}, True)
    assert found.low < [0.3, 0.5][best] < found.high
    assert found.difference_low < [-0.2, 0.2][best] < found.difference_high


@pytest.mark.parametrize(("cost", "best"), [(0.05, {"x": 1}), (0.4, {})])
def test_the_verdict_is_after_costs_and_the_mean_before_them(cost, best):
    found = filled(SALE.replace(settable={"x": [1]}, costs={"x": cost}), [0.3, 0.5]).recommend()
    assert (found.action, found.settled) == (best, True)
    assert found.low < (0.5 if best else 0.3) < found.high


def test_a_log_settles_only_through_the_diagram_and_says_so():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=3_000)
    log = db.Log(pl.DataFrame({"x": x, "y": 1 * (rng.random(3_000) < 0.3 + 0.2 * x)}))
    found = db.Agent(SALE, [log]).recommend()
    assert (found.action, found.settled, found.rests_on_diagram) == ({"x": 1}, True, True)
    assert "rests on the diagram" in str(found)
    assert not db.Agent(db.Problem("x -> y; x <-> y", "y"), [log]).recommend().settled


def test_under_the_default_goal_it_says_what_the_other_would_take():
    trial = arms(0, steady(0.1, 0.11))
    trial.play(1_000)
    found = trial.agent.recommend()
    assert f'about {found.rounds_left:,} more decisions with goal="best"' in str(found)
    trial.agent.amend(goal="best")
    assert "goal" not in str(trial.agent.recommend())


@pytest.mark.parametrize(
    ("rates", "keywords", "rivals"),
    [
        ([0.1, 0.5, 0.2, 0.5], {}, {1, 3}),
        ([0.9, 0.5, 0.5, 0.8], {"minimize": True}, {1, 2}),
    ],
)
def test_an_open_verdict_names_the_rival_that_keeps_it_open(rates, keywords, rivals):
    agent = filled(SALE.replace(levels={"x": range(4)}, allow_observe=False, **keywords), rates)
    found = agent.recommend()
    (rival,) = rivals - {found.action["x"]}
    assert f"the closest rival is to set x to {rival};" in str(found)
    assert "rival" not in str(agent.recommend(baseline={"x": rival}))
    assert "rival" not in str(agent.recommend(tolerance=0.3))


def test_costs_decide_the_rival_and_stand_beside_the_gain_in_its_units():
    problem = SALE.replace(costs={"x": 0.3}, levels={"x": range(3)}, settable={"x": [1, 2]})
    agent = filled(problem, [0.5, 0.75, 0.65], rounds=600, arms="all")
    assert "lower than if you set x to 2, and costs 30 points less;" in str(
        agent.recommend(baseline={"x": 2})
    )
    assert "the closest rival is to set x to 1;" in str(agent.recommend(baseline={}))


def test_costs_that_differ_only_by_rounding_are_equal():
    problem = db.Problem("{a b x} -> y", "y", costs={"a": 0.1, "b": 0.2, "x": 0.3}, allow_observe=False)
    log = db.Log(
        {"a": [0, 1] * 400, "b": [0, 0, 1, 1] * 200, "x": [0, 1, 1, 1, 0] * 160} | {"y": [0, 0, 0, 1] * 200}
    )
    found = db.Agent(problem, log, arms="all", seed=0).recommend(baseline={"x": 0})
    assert found.action == {"a": 1, "b": 1}
    assert "than if you set x to 0" in str(found)
    assert "and costs" not in str(found)


def test_the_rounds_to_a_verdict_count_what_a_log_has_shown():
    log = db.Log(
        {
            "x": np.repeat([0, 1], 4_000),
            "y": 1 * (np.arange(8_000) % 4_000 < np.repeat([1_200, 1_300], 4_000)),
        }
    )
    found = db.Agent(SALE.replace(allow_observe=False), log, seed=0).recommend()
    # Three standard errors of a gap of .025 take 12,400 rows, and the log has 8,000.
    assert 2_000 < found.rounds_left < 9_000


def test_a_tie_at_the_top_starves_no_other_arm():
    assert ending(arms(0, steady(0.4, 0.4, 0.25, 0.25), goal="best"), 8_000, 8, 0.08).rounds <= 6_000


def test_nothing_is_settled_without_results_or_while_all_are_equal():
    assert str(db.Agent(SALE).recommend(tolerance=0.1)) == "Not settled: there are no results yet."
    assert not filled(SALE, [0, 0]).recommend().settled


@pytest.mark.parametrize("tolerance", [-0.1, float("nan"), "1%", None])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(db.InputError, match="tolerance"):
        db.Agent(SALE).recommend(tolerance=tolerance)


@pytest.mark.parametrize("keywords", [{"goal": "soon"}, {"goal": "best", "policy": "ucb"}])
def test_a_goal_that_cannot_be_served_is_refused(keywords):
    with pytest.raises(db.InputError, match="goal"):
        db.Agent(SALE, **keywords)


def test_the_rule_to_ship_has_each_contexts_best_arm_and_its_true_worth():
    means = np.array([(0.6, 0.2), (0.3, 0.5), (0.2, 0.45)])
    trial = segments(0, means, goal="best")
    trial.play(3_000)
    contexts = [0, 1, 1, 2, 2]
    rule = trial.agent.recommend_many({"c": contexts, "name": [*"abcde"]}, baseline={"x": 0})
    assert rule["action"].struct.field("x").to_list() == [0, 1, 1, 1, 1]
    assert rule["mean"].to_numpy() == pytest.approx(means[contexts].max(axis=1), abs=0.07)
    told, value = rule.row(0, named=True), means[contexts].max(axis=1).mean()
    assert (told["single_arm"], told["note"]) == ("do(x=1)", None)
    for name, other in (("value", 0), ("lead", means[contexts, 1]), ("difference", means[contexts, 0])):
        assert (
            value - 0.1 < told[f"{name}_low"] + np.mean(other) < value < told[f"{name}_high"] + np.mean(other)
        )


@pytest.mark.parametrize(("contexts", "cause"), [([], "no contexts"), ([{"name": "ann"}], 'lacks "c"')])
def test_a_rule_needs_contexts(contexts, cause):
    with pytest.raises(db.InputError, match=cause):
        segments(0, [(0.5, 0.5)] * 2).agent.recommend_many(contexts)


def test_a_large_effect_needs_few_rows():
    assert filled(SALE, [0.05, 0.95], 60).recommend().settled


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("levels", [{}, {"y": float}])
def test_a_log_that_the_study_shows_to_be_stale_no_longer_counts(copies, levels):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000)
    log = db.Log(pl.DataFrame({"x": x, "y": 1 * (rng.random(20_000) < 0.4 - 0.1 * x)}), do=["x"])
    found = filled(SALE.replace(levels=levels), [0.3, 0.4], logs=[log] * copies).recommend(baseline={"x": 0})
    assert (found.action, found.settled, found.rests_on_diagram) == ({"x": 1}, True, False)
    assert found.difference_low < 0.1 < found.difference_high
    assert "contradict" in str(found)


@pytest.mark.parametrize("context", [[], ["c"]])
def test_a_retired_arm_can_be_the_baseline_but_is_never_recommended(context):
    problem = db.Problem("{x c} -> y", "y", manipulable=["x"], context=context, levels={"x": range(3)})
    agent, rng = db.Agent(problem, policy="random", seed=0), np.random.default_rng(0)
    cases, rates, retired = (
        [dict.fromkeys(context, own % 2) for own in range(3_000)],
        [0.6, 0.2, 0.4],
        {"x": 0},
    )
    agent.update_many(
        (own, {"y": int(rng.random() < rates[own.action["x"]])}) for own in agent.choose_many(cases)
    )
    agent.amend(problem.replace(settable={"x": [1, 2]}, allow_observe=False))
    found, rule = agent.recommend(baseline=retired), agent.recommend_many(cases[:2], retired)
    assert [found.action, *rule["action"]] == [{"x": 2}] * 3
    assert found.difference_low < -0.2 < found.difference_high
    assert rule["difference_low"][0] < -0.2 < rule["difference_high"][0]
    assert agent.summary(baseline=retired)["difference"].to_list() == pytest.approx([-0.4, -0.2], abs=0.05)


def test_a_rule_names_the_arms_that_the_study_has_not_tried():
    agent = filled(SALE, [0.02, 0.02], 200)
    agent.amend(SALE.replace(levels={"x": range(3)}))
    assert agent.recommend_many([{}])["arm", "note"].row(0) == (
        "do(x=2)",
        'The study has no result yet of "do(x=2)".',
    )


def test_nothing_is_settled_while_one_arm_lacks_more_results():
    """Both arms sell 30%, but the second's failures are seldom reported."""
    agent, rng = db.Agent(db.Problem("x -> y", "y"), policy="random", seed=0), np.random.default_rng(0)
    sales = [(own, int(rng.random() < 0.3)) for own in agent.choose_many(2_000)]
    agent.update_many((own, {"y": y}) for own, y in sales if y or rng.random() < [0.9, 0.2][own.action["x"]])
    assert "more results are missing where you set x to 1" in str(found := agent.recommend())
    assert found.settled is False


def test_results_that_go_missing_by_context_bar_no_verdict():
    problem = db.Problem("{x c} -> y", "y", context=["c"])
    agent, rng = db.Agent(problem, floor=0.2, seed=0), np.random.default_rng(0)
    for _ in range(10):
        made = zip(agent.choose_many({"c": [0, 1] * 100}), [0, 1] * 100, strict=True)
        agent.update_many(
            (own, {"y": int(rng.random() < 0.2 + (0.6 - 0.4 * c) * (own.action["x"] == c))})
            for own, c in made
            if rng.random() < [0.95, 0.4][c]
        )
    assert agent.recommend().settled


@pytest.mark.parametrize("floor", [0, 0.2])
def test_a_policy_that_draws_nothing_at_random_is_told_to_take_a_floor(floor):
    agent = db.Agent(db.Problem("x -> y", "y"), policy="ucb", floor=floor, seed=0)
    for turn in range(20):
        agent.update(agent.choose(), {"y": turn % 2})
    found = agent.recommend()
    assert ("needs a floor" in str(found)) == (found.rounds_left is None) == (not floor)
