"""Data that are unlike what the regressions assume, on which a summary must still be right."""

import numpy as np
import pytest

import dobandit as db
from benchmarks.studies import sigmoid


def unequal_variances(rng, rows):
    x = rng.random(rows) < 0.2
    return "x -> y", {"x": x, "y": 0.3 * x + np.where(x, 8, 1) * rng.normal(size=rows)}, 0.3


def unequal_tails(rng, rows):
    x = rng.random(rows) < 0.3
    spreads = np.where(x, 1.0, 0.2)
    return "x -> y", {"x": x, "y": (rng.random(rows) < 0.9) * rng.lognormal(-(spreads**2) / 2, spreads)}, 0.0


def a_mediators_spread(rng, rows):
    x = rng.random(rows) < 0.5
    m = rng.normal(size=rows) * (1 + x)
    return "x -> m -> y", {"x": x, "m": m, "y": m**2 + rng.normal(size=rows)}, 3.0


def a_mediators_skew(rng, rows):
    x = rng.random(rows) < 0.5
    m = (rng.exponential(size=rows) - 1) * (2 * x - 1)
    return "x -> m -> y", {"x": x, "m": m, "y": (m > 0) + 0.3 * rng.normal(size=rows)}, 2 / np.e - 1


def a_threshold(rng, rows):
    age = rng.uniform(20, 90, rows)
    x = rng.random(rows) < np.where(age >= 65, 0.8, 0.2)
    return "age -> {x y}; x -> y", {"age": age, "x": x, "y": 2.0 * (age >= 65) + rng.normal(size=rows)}, 0.0


def a_confounder_with_gaps(rng, rows):
    z = rng.normal(size=rows)
    x = rng.random(rows) < sigmoid(1.5 * z)
    y = 2 * z - 0.2 * x + rng.normal(size=rows)
    return "z -> {x y}; x -> y", {"z": np.where(rng.random(rows) < 0.3, np.nan, z), "x": x, "y": y}, -0.2


def a_confounder_with_many_levels(rng, rows):
    store, quality = rng.integers(500, size=rows), rng.normal(size=500)
    x = rng.random(rows) < sigmoid(1.5 * quality[store])
    return (
        "store -> {x y}; x -> y",
        {"store": store, "x": x, "y": quality[store] + 0.1 * x + rng.normal(size=rows)},
        0.1,
    )


def revenue_that_follows_income(rng, rows):
    x, income = rng.random(rows) < 0.5, rng.lognormal(10, 1, rows)
    y = (rng.random(rows) < 0.1 + 0.03 * x) * income / 1_000 * rng.lognormal(-0.125, 0.5, rows)
    return "{x income} -> y", {"income": income, "x": x, "y": y}, 0.03 * np.exp(10.5) / 1_000


FAMILIES = [
    unequal_variances,
    unequal_tails,
    a_mediators_spread,
    a_mediators_skew,
    a_threshold,
    a_confounder_with_gaps,
    a_confounder_with_many_levels,
    revenue_that_follows_income,
]


@pytest.mark.filterwarnings("ignore:.*empty cells")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_difference_is_covered_by_an_interval_of_sensible_width(family):
    found = []
    for seed in range(8):
        diagram, columns, truth = family(np.random.default_rng(seed), 3_000)
        levels = {name: range(500) if name == "store" else float for name in columns if name != "x"}
        problem = db.Problem(diagram, "y", manipulable=["x"], levels=levels)
        table = db.estimate(problem, db.Log(columns), baseline={"x": 0}, seed=seed)
        found.append(table["difference", "difference_low", "difference_high"].row(-1))
    means, lows, highs = np.transpose(found)
    assert ((lows < truth) & (truth < highs)).sum() >= 7
    assert (highs - lows).max() < 10 * np.sqrt(np.mean((means - truth) ** 2))


def test_an_effect_that_flips_at_a_threshold_is_right_on_both_sides():
    rng = np.random.default_rng(0)
    age, x = rng.uniform(20, 90, 10_000), rng.integers(2, size=10_000)
    log = db.Log(
        {"age": age, "x": x, "y": np.where(age >= 65, 0.8, -0.3) * x + rng.normal(size=10_000)}, do=["x"]
    )
    problem = db.Problem("{x age} -> y", "y", context=["age"], levels={"age": float, "y": float})
    found = [
        db.estimate(problem, log, context={"age": age}, baseline={"x": 0})["difference"][1]
        for age in (63, 67)
    ]
    assert found == pytest.approx([-0.3, 0.8], abs=0.2)


def test_a_hidden_cause_shows_even_if_both_logs_have_the_same_mean():
    rng = np.random.default_rng(0)

    def rows(chosen):
        z, u = rng.normal(size=(2, 3_000))
        x = rng.random(3_000) < sigmoid(2 * u * chosen)
        return {"z": z, "x": x, "y": z + u - 0.2 * x + rng.normal(size=3_000)}

    problem = db.Problem("{z x} -> y", "y", levels={"z": float, "y": float})
    table = db.estimate(problem, [db.Log(rows(True)), db.Log(rows(False), do=["x"])], baseline={"x": 0})
    assert table["difference_low"][-1] < -0.2 < table["difference_high"][-1] < 0
    assert '"y" behaves differently' in table["contradicted"][0]


@pytest.mark.parametrize("unit", [0, 1e-200])
def test_a_reward_that_never_varies_has_no_finite_interval(unit):
    log = db.Log({"x": [0, 1] * 20, "y": unit * np.arange(40.0)}, do=["x"])
    table = db.Agent(db.Problem("x -> y", "y", levels={"y": float}), log).summary()
    assert table["mean", "low", "high"].row(0) == (0, -np.inf, np.inf)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_reward_in_proportion_to_revenue_is_no_contradiction(noise):
    problem = db.Problem("x -> revenue -> profit", "profit", levels={"revenue": float, "profit": float})
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.integers(2, size=20_000)
        revenue = (rng.random(20_000) < 0.1 + 0.2 * x) * rng.lognormal(2.5, 1, 20_000)
        profit = 0.3 * revenue * rng.lognormal(-(noise**2) / 2, noise, 20_000)
        table = db.estimate(problem, db.Log({"x": x, "revenue": revenue, "profit": profit}, do=["x"]))
        assert table["mean"].to_list() == pytest.approx([0.03 * np.exp(3), 0.09 * np.exp(3)], rel=0.15)
        assert "contradicted" not in table.columns
