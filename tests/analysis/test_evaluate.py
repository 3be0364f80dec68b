from pathlib import Path

import numpy as np
import polars as pl
import pytest

import dobandit as db
from benchmarks import observational as worlds

PROBLEM = db.Problem("{member coupon} -> sale", "sale", context=["member"])
RATES = np.array([[0.2, 0.4], [0.6, 0.5]])  # [member, coupon]


def bandit(seed, rows=8_000):
    rng = np.random.default_rng(seed)
    member, score = rng.integers(2, size=rows), rng.random(rows)
    coupon = 1 * (rng.random(rows) < (chance := 0.1 + 0.4 * member + 0.4 * score))
    sale = rng.random(rows) < RATES[member, coupon] + 0.3 * (score - 0.5)
    return pl.DataFrame(
        {"member": member, "coupon": coupon, "sale": sale, "p": np.where(coupon, chance, 1 - chance)}
    )


def logged(table):
    return db.Log(table, do=["coupon"], propensity="p")


def newcomers_only(context):
    return {"coupon": 1 - context["member"]}


def test_a_rules_value_and_lead_are_covered_at_their_rate():
    tables = [
        db.evaluate(PROBLEM, logged(bandit(seed, 1_500)), newcomers_only, {"coupon": 0}) for seed in range(40)
    ]
    found = pl.concat(tables)
    assert found.columns == ["mean", "low", "high", "difference", "difference_low", "difference_high", "note"]
    assert ((found["low"] < 0.5) & (found["high"] > 0.5)).sum() >= 35
    assert ((found["difference_low"] < 0.1) & (found["difference_high"] > 0.1)).sum() >= 35
    assert (found["high"] - found["low"]).mean() < 1.4 * 3.92 * found["mean"].std()


def test_features_make_it_more_exact_than_inverse_weighting():
    ours, plain = [], []
    for seed in range(3):
        own, rule, value, picked = worlds.past_bandit(seed, floor=0.3, seen=6, binary=False, rows=2_000)
        ours.append(db.evaluate(own.problem, own.log, rule)["mean"][0] - value)
        plain.append(np.mean((own.columns["x"] == picked) / own.columns["p"] * own.columns["y"]) - value)
    assert np.linalg.norm(ours) < 0.6 * np.linalg.norm(plain)


def test_one_arm_gets_the_answer_of_estimate():
    own = worlds.confounded(0, 1_000, 5, curved=False)
    row, table = db.evaluate(own.problem, own.log, {"x": 1}, {"x": 0}).row(0, named=True), own.estimate()
    for column in ("mean", "low", "high", "difference", "difference_low"):
        assert row[column] == pytest.approx(table[column][1], abs=0.03)


def test_an_agent_stands_for_its_recommendations():
    agent, log = db.Agent(PROBLEM, logged(bandit(0)), seed=0), logged(bandit(1))
    assert db.evaluate(PROBLEM, log, agent)["mean"].equals(db.evaluate(PROBLEM, log, newcomers_only)["mean"])
    dear = db.Agent(PROBLEM.replace(costs={"coupon": 5}), logged(bandit(0)), arms="mis", seed=0)
    assert db.evaluate(PROBLEM, log, dear)["note"][0].startswith("Not identifiable")  # It only observes.


def test_an_agent_is_not_flattered_by_the_rows_that_it_learned():
    problem, values = db.Problem("x -> y", "y", levels={"x": list("abcdefghijklmnopqrst")}), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        log = db.Log(
            {"x": rng.choice(problem.levels["x"], 1_000), "y": rng.integers(2, size=1_000)}, do=["x"]
        )
        values.append(db.evaluate(problem, log, db.Agent(problem, log, seed=0))["mean"][0])
    assert np.mean(values) == pytest.approx(0.5, abs=0.07)  # The luckiest arm's own mean is about 0.63.


def test_a_rule_is_valued_through_a_front_door_and_may_observe():
    rng = np.random.default_rng(0)
    c, u = rng.integers(2, size=(2, 30_000))
    x = rng.random(30_000) < 0.2 + 0.6 * u
    m = rng.random(30_000) < 0.2 + 0.6 * x
    log = db.Log({"c": c, "x": x, "m": m, "y": rng.random(30_000) < 0.1 + 0.4 * u + 0.4 * (m == c)})
    problem = db.Problem("x -> m -> y; c -> y; x <-> y", "y", context=["c"], manipulable=["x"])
    row = db.evaluate(problem, log, lambda own: {"x": 1} if own["c"] else {}, baseline={}).row(0, named=True)
    assert (row["mean"], row["difference"]) == pytest.approx((0.56, 0.06), abs=0.015)


def test_what_the_logs_cannot_settle_gets_bounds():
    problem = db.Problem("{member coupon} -> sale; coupon <-> sale", "sale", context=["member"])
    log = db.Log(bandit(0))
    for rule in (newcomers_only, {"coupon": 1}):
        mean, low, high, note = db.evaluate(problem, log, rule).row(0)
        assert (mean, low < 0.45 < high, note[:16]) == (None, True, "Not identifiable")


def test_where_the_rule_had_no_chance_it_says_so():
    table = bandit(0).filter((pl.col("member") == 1) | (pl.col("coupon") == 0))
    log = logged(table.with_columns(p=pl.when(member=0).then(1.0).otherwise("p")))
    _, low, high, note = db.evaluate(PROBLEM, log, newcomers_only).row(0)
    assert "had no chance" in note
    assert "member is 0" in note
    assert high - low > 0.4


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("coupon", "A rule is an arm"),
        (lambda context: 1, "must give an arm"),
        (lambda context: {"coupon": 7}, "not a level"),
        (lambda context: {"coupon": context["age"]}, 'asks for "age"'),
        ({"member": 1}, "is context"),
        (db.Agent(db.Problem("{coupon age} -> sale", "sale", context=["age"])), 'context has "age"'),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(rule, message):
    with pytest.raises(db.InputError, match=message):
        db.evaluate(PROBLEM, logged(bandit(0, 100)), rule)


def test_the_command_takes_arms_functions_and_stores(cli):
    Path("p.toml").write_text('diagram = "{member coupon} -> sale"\nreward = "sale"\ncontext = ["member"]')
    Path("shipped_rules.py").write_text("def rule(context):\n    return {'coupon': 1 - context['member']}")
    bandit(0).write_csv("old.csv")
    db.Agent(PROBLEM, logged(bandit(1)), store="study.db").close()
    common = "evaluate", "p.toml", "--log", "old.csv", "--do", "coupon", "--propensity", "p"
    for rule in ("shipped_rules:rule", "study.db"):
        row = cli(*common, "--rule", rule, "--baseline", "coupon=0", "--json")
        assert row["difference"] == pytest.approx(0.1, abs=0.03)
    assert "Doubly robust" in cli(*common, "--rule", "coupon=1")
    assert "no store that exists" in cli(*common, "--rule", "absent.db", status=2)


def test_a_baseline_that_cannot_be_settled_leaves_the_rule_its_value():
    log = logged(bandit(0, 1_000))
    alone = db.evaluate(PROBLEM, log, newcomers_only).row(0, named=True)
    found = db.evaluate(PROBLEM, log, newcomers_only, baseline={}).row(0, named=True)
    assert (found["mean"], found["difference"]) == (alone["mean"], None)
    assert (found["difference_low"], found["difference_high"]) == (alone["low"] - 1, alone["high"])
    assert "The baseline: Not identifiable" in found["note"]


def test_a_column_of_propensities_is_not_passed_over_in_silence():
    table = bandit(0, 200).rename({"p": "Propensity"})
    with pytest.raises(db.DataError, match='propensity="Propensity"'):
        db.estimate(PROBLEM, db.Log(table, do=["coupon"]))
    plain = db.estimate(PROBLEM, db.Log(table.drop("Propensity"), do=["coupon"]))
    assert db.estimate(PROBLEM, db.Log(table, do=["coupon"], propensity="")).equals(plain)
