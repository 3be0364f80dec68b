from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import dobandit as db
from dobandit.worlds.expressions import Expression

SHOP = db.World.from_equations(
    {
        "age": "years",
        "offer": "'big' if keen > 0 else 'small'",
        "spend": "(luck < age / 100) * exp(keen) * (1 + (offer == 'big'))",
    },
    {"years": "uniform(20, 60)", "keen": "normal(0, 0.5)", "luck": "uniform"},
    reward="spend",
    context=["age"],
)


def test_equations_give_the_diagram_the_kinds_and_the_means():
    assert SHOP.problem.diagram.bidirected == (("offer", "spend"),)
    assert dict(SHOP.problem.levels) == {"age": float, "offer": ("big", "small"), "spend": float}
    observed = np.exp(0.125) * (1 + stats.norm.cdf(0.5))
    assert SHOP.mean({"offer": "big"}) == pytest.approx(0.8 * np.exp(0.125), rel=0.002)
    assert SHOP.mean({}, {"age": 30}) == pytest.approx(0.3 * observed, rel=0.002)


@pytest.mark.parametrize("reward", [float, [0, 1], [1, 2, 5], "amount"])
def test_a_random_worlds_means_are_those_of_its_rows(reward):
    levels = {"X": list("abc"), "M": float, "C": float, "Y": float if reward == "amount" else reward}
    keywords = {"levels": levels, "context": ["C"], "amounts": ["Y"] * (reward == "amount")}
    world, rng = (
        db.World.random("X -> M -> Y; C -> {X M Y}; X <-> Y", "Y", **keywords),
        np.random.default_rng(0),
    )
    tried, seen = world.table(rng, 300_000, ["X"]), world.table(rng, 100_000)
    for arm in world.problem.arms():
        rows = (tried.filter(**arm) if arm else seen)["Y"]
        assert world.mean(arm) == pytest.approx(rows.mean(), abs=4 * rows.std() / len(rows) ** 0.5)
    assert ((seen["Y"] == 0).mean() > 0.6) == (reward == "amount") or reward == [0, 1]


def test_a_simulations_regret_is_that_of_the_true_means():
    arms = list(SHOP.problem.arms())
    means = np.array([SHOP.mean(arm) for arm in arms])
    found = db.simulate(SHOP, ["random", "auto"], rounds=1_500, runs=2).summary()["regret"]
    assert found[0] == pytest.approx(1_500 * (means.max() - means.mean()), rel=0.08)
    assert found[1] < found[0] / 2


def test_a_shift_changes_only_its_own_variable():
    rng = np.random.default_rng(0)
    for name, other in [("spend", "offer"), ("offer", "age")]:
        (log,) = SHOP.with_log(20_000, shifted=[name]).logs(rng)
        old, new = (
            own.with_columns(offer=own["offer"] == "big").mean()
            for own in (log.source, SHOP.table(rng, 20_000))
        )
        assert old[name][0] != pytest.approx(new[name][0], rel=0.05)
        assert old[other][0] == pytest.approx(new[other][0], rel=0.04)


@pytest.mark.parametrize(
    ("equations", "noise", "message"),
    [
        ({"Y": "E"}, "gaussian", r"normal\(0, 1\)"),
        ({"Y": "E"}, "normal(1)", "needs chances"),
        ({"Y": "log(E)"}, "normal", "neither a finite number"),
        ({"Y": lambda E: 1 if E > 0 else 0}, "normal", "NumPy arrays"),
        ({"C": "E", "Y": "E + C"}, "normal", "Put it in the context"),
    ],
)
def test_what_cannot_be_simulated_is_refused(equations, noise, message):
    with pytest.raises(db.ProblemError, match=message):
        db.World.from_equations(equations, {"E": noise}, reward="Y", context=["C"] * ("C" in equations))


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(
            [
                "u",
                "u",
                "2",
                "0.5",
                "max(",
                "exp(",
                "round(",
                "not",
                "if",
                "else",
                "or",
                "and",
                "**",
                *"+-*/%<(),",
            ]
        ),
        max_size=8,
    )
)
def test_an_expression_gives_the_same_for_an_array_as_for_each_value(words):
    values = [-1.5, 0.0, 2.0]
    with suppress(db.InputError, ArithmeticError, TypeError, ValueError):
        expression = Expression(" ".join(words))
        each = [expression(*[value] * len(expression.inputs)) for value in values]
        with np.errstate(all="ignore"):
            assert np.broadcast_to(
                expression(*[np.array(values)] * len(expression.inputs)), 3
            ) == pytest.approx(each)


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(["normal", "exponential", "lognormal", "1", "-", "e9", ".", " ", *"(,)"]), max_size=8
    )
)
def test_any_noise_gives_a_world_or_a_refusal(words):
    with suppress(db.InputError):
        assert np.isfinite(db.World.from_equations({"Y": "E"}, {"E": "".join(words)}, reward="Y").mean({}))
