"""The regressions against exact answers, and their limits."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import dobandit as db
from dobandit.models.regressions import bases, predictor, scales
from dobandit.models.regressions.model import regressions
from dobandit.models.regressions.terms import Input, choose_terms


def draws_of(problem, logs, context=(), draws=2_000):
    """[draw, arm]"""
    setup = db.Agent(problem, logs, policy="random").setup
    model = regressions(setup, mending=False)
    return model.draw(np.random.default_rng(0), setup.actions, np.array([context], dtype=float), draws)[0]


@pytest.mark.parametrize(
    "diagram", ["X -> M -> Y; X <-> Y", "Z -> {X Y}; X -> M -> Y; Z -> M", "X -> {A B} -> Y; A <-> B"]
)
def test_with_many_rows_they_give_the_exact_means_of_random_tables(diagram):
    for seed in range(4):
        diagram = db.Diagram.parse(diagram) if isinstance(diagram, str) else diagram
        levels = {
            name: range(2 + (seed + index) % 3) for index, name in enumerate(diagram.nodes) if name != "Y"
        }
        world = db.World.random(diagram, "Y", seed=seed, levels=levels, manipulable=["X"])
        found = draws_of(world.problem, db.Log(world.table(np.random.default_rng(0), 400_000)))
        assert found.mean(axis=0) == pytest.approx(list(map(world.mean, world.problem.arms())), abs=0.015)


def test_with_one_lever_and_many_rows_the_posterior_is_the_textbook_one():
    log = db.Log(
        {"X": [0] * 2_000 + [1] * 500, "Y": [1] * 100 + [0] * 1_900 + [1] * 100 + [0] * 400}, do=["X"]
    )
    found = np.quantile(draws_of(db.Problem("X -> Y", "Y"), log, draws=20_000), [0.025, 0.975], axis=0)
    assert found == pytest.approx(np.array(stats.beta([100, 100], [1_900, 400]).interval(0.95)), rel=0.03)


def test_a_groups_scale_matches_the_second_moment_of_the_mixture():
    estimates, precision = np.array([0.9, -0.2, 0.4]), 20.0
    variances = np.full(3, 1 / (1 + precision))
    (found,) = scales.matched(variances, variances * precision * estimates, np.array([3]), np.ones(1))

    def squares(scale):
        shrinkage = 1 / (1 + 1 / (scale**2 * precision))
        return (shrinkage / precision + (shrinkage * estimates) ** 2).sum()

    fits = stats.norm(0, np.sqrt(scales._GRID[:, None] ** 2 + 1 / precision)).pdf(estimates).prod(axis=1)
    wanted = np.average(list(map(squares, scales._GRID)), weights=fits * np.exp(scales._LOG_PRIOR))
    assert squares(found) == pytest.approx(wanted, rel=0.05)  # It interpolates on a coarse grid.


@pytest.mark.parametrize("sizes", [(), (0, 0, 3, 0), (2, 3, 2)])
def test_a_decision_has_the_very_features_that_were_fitted(sizes):
    rng = np.random.default_rng(0)
    values = [rng.integers(size, size=50) * 1.0 if size else rng.normal(size=50) for size in (*sizes, 2)]
    for own in values:
        own[rng.random(50) < 0.1] = np.nan
    inputs = [
        Input(bases.Levels(size, False) if size else bases.number(own), index < len(sizes), absent=True)
        for index, (size, own) in enumerate(zip((*sizes, 2), values, strict=True))
    ]
    terms = choose_terms(inputs, budget=500)
    features = {
        index: inputs[index].basis.features(values[index], bands)
        for index, bands in terms.bands[True].items()
    }
    assert np.array_equal(terms.given_side(features, 50), terms.side(True, values, (50,)))


def test_draws_through_a_numeric_mediator_are_the_same_in_pieces_of_any_size(monkeypatch):
    rng = np.random.default_rng(0)
    m = rng.normal(x := rng.integers(3, size=300))
    problem = db.Problem(
        "X -> M -> Y", "Y", manipulable=["X"], levels={"X": range(3), "M": float, "Y": float}
    )
    logs = [db.Log({"X": x, "M": m, "Y": rng.normal(np.sin(m))})]
    whole = draws_of(problem, logs, draws=50)
    monkeypatch.setattr(predictor, "_CACHED", 4_000)
    assert np.array_equal(draws_of(problem, logs, draws=50), whole)


def test_levels_past_those_of_a_dense_fit_are_still_told_apart():
    rng = np.random.default_rng(0)
    town, shop, x = rng.integers(2_000, size=(3, 40_000)) % [[2_000], [2_000], [2]]
    log = db.Log(
        {"town": town, "shop": shop, "x": x, "y": (x == town % 2) + 0.5 * rng.normal(size=40_000)}, do=["x"]
    )
    levels = {"town": range(2_000), "shop": range(2_000), "y": float}
    agent = db.Agent(
        db.Problem("{x town shop} -> y", "y", context=["town", "shop"], levels=levels), log, seed=0
    )
    made = agent.choose_many({"town": range(500), "shop": range(500)})
    assert np.mean([decision.action["x"] == town % 2 for town, decision in enumerate(made)]) > 0.97


def test_rows_past_those_that_are_kept_still_count(monkeypatch):
    monkeypatch.setattr("dobandit.models.regressions.model.MOST_KEPT", 500)
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=100_000)
    y = (rng.random(100_000) < 0.05 + 0.05 * x) * rng.gamma(2, 5, 100_000)
    found = draws_of(db.Problem("x -> y", "y", levels={"y": float}), db.Log({"x": x, "y": y}, do=["x"]))
    assert found.mean(axis=0) == pytest.approx([y[x == 0].mean(), y[x == 1].mean()], rel=0.02)
    assert found.std(axis=0) == pytest.approx(
        [y[x == level].std() / 50_000**0.5 for level in (0, 1)], rel=0.25
    )


def test_a_cause_that_the_diagram_leaves_out_is_found_and_used():
    equations = {"X": "A", "M": "0.5 * X + E", "S": "X + 5 * F", "Y": "2 * M - 0.2 * S + G"}
    noise = {"A": [0.25] * 4} | dict.fromkeys("EFG", "normal")
    world = db.World.from_equations(equations, noise, reward="Y").believing("X -> {M S}; S -> Y; M <-> S")
    ours, bare = db.simulate(world, ["auto", db.CausalPosterior(guard=False)], rounds=600, runs=4).summary()[
        "regret"
    ]
    assert ours < 100 < bare


def test_trees_learn_what_no_pair_of_causes_shows():
    equations = {"a": "A", "b": "B", "x": "U", "y": "x == (a * b > 0)"}
    world = db.World.from_equations(
        equations, {"A": "normal", "B": "normal", "U": 0.5}, reward="y", context=["a", "b"]
    )
    assert db.simulate(world, rounds=1_500, runs=2).summary()["best_rate"][0] > 0.93


def test_too_many_causes_and_too_many_groups_are_refused():
    names = [f"c{index}" for index in range(40)]
    problem = db.Problem(
        db.Diagram(product([*names, "x"], "y")), "y", context=names, levels=dict.fromkeys(names, range(60))
    )
    with pytest.raises(db.TooLarge, match="limit is 2,000"):
        db.Agent(problem)
    problem = db.Problem(
        "{x town} -> y", "y", context=["town"], levels={"x": range(60), "town": range(20_000)}
    )
    with pytest.raises(db.TooLarge, match="one context at a time"):
        db.Agent(problem).summary(by="town")
