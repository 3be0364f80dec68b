import random
from contextlib import suppress

import numpy as np
import pytest
import truth
from hypothesis import given, settings
from hypothesis import strategies as st

import dobandit as db
from dobandit.worlds.expressions import Expression


@pytest.mark.parametrize(
    ("name", "counts", "best"),
    [
        ("front-door", [3, 3, 3], 0.56),
        ("four-variable", [5, 5, 9], 0.5625),
        ("six-variable", [15, 19, 27], 0.63328),
        ("markovian", [4, 49, 81], 1),
        ("instrument", [4, 5, 9], 0.773),
        ("two-confounders", [16, 75, 243], 0.7996928),
    ],
)
def test_built_in_tasks_have_the_published_arms_and_means(name, counts, best):
    world = db.World.named(name)
    assert [len(list(world.problem.arms(kind))) for kind in ("pomis", "mis", "all")] == counts
    assert max(map(world.mean, world.problem.arms())) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "sets", "arms", "top"),
    [("alarm", 3, 48, [0.24769, 0.41711]), ("child", 6, 28, [0.55091, 0.575])],
)
def test_real_networks_have_the_known_arms_and_means(data, name, sets, arms, top):
    from benchmarks.real_networks import network

    world = network(name)
    means = [round(world.mean(arm), 5) for arm in world.problem.arms()]
    assert (len(list(world.problem.intervention_sets())), len(means), sorted(set(means))[-2:]) == (
        sets,
        arms,
        top,
    )


def test_exact_means_match_the_full_joint_table():
    rng = random.Random(0)
    for seed in range(60):
        diagram = truth.random_diagram(rng, 4, hidden=rng.randrange(2))
        levels = {name: range(rng.randint(2, 3)) for name in diagram.nodes}
        world = db.World.random(
            diagram, seed=seed, levels=levels, mechanisms=rng.choice(["tables", "parity"])
        )
        arms = list(world.problem.arms("all"))
        expected = [truth.marginal(world, ["V3"], arm) @ levels["V3"] for arm in arms]
        assert np.allclose(world.means(arms), expected)
        assert world.mean(arms[-1]) == pytest.approx(expected[-1])


def test_both_samplers_follow_the_model():
    diagram = db.Diagram.parse("C -> X -> M -> Y; C <-> Y; X <-> Y")
    world = db.World.random(diagram, "Y", seed=1, levels={"M": range(3)}, context=["C"])
    setup, rng = db.Setup(world.problem, [{}, {"X": 1}]), np.random.default_rng(0)
    state = world.start(setup, rng)
    for index, arm in enumerate(setup.arms):
        counts = np.zeros((2, 2, 2, 3, 2))
        rows = setup.rows(np.full(400, index), np.empty((400, 1)), np.empty((400, 5)), np.ones(400))
        for _ in range(10):
            state.begin(rng, rows.contexts)
            state.respond(rng, rows, np.empty(400))
            np.add.at(counts[0], tuple(rows.observations[:, :4].astype(int).T), 1)
        for _ in range(4_000):
            counts[(1, *world.sample(rng, arm, world.sample_context(rng)).values())] += 1
        assert np.abs(counts / 4_000 - truth.marginal(world, diagram.nodes, arm)).max() < 0.025


def test_functions_and_expressions_give_the_same_world():
    noise = {"U": 0.3, "N": [0.5, 0.25, 0.25]}
    written = {"X": "'hi' if U else 'lo'", "Z": "U", "Y": "(X == 'hi') + U * N"}
    coded = {"X": lambda U: "hi" if U else "lo", "Z": lambda U: U, "Y": lambda X, U, N: (X == "hi") + U * N}
    for equations in (written, coded):
        world = db.World.from_equations(equations, noise, reward="Y")
        assert world.problem.diagram.hidden == ("U",)
        assert [world.mean({}), world.mean({"X": "hi"})] == pytest.approx([0.3 + 0.225, 1.225])


def test_bif_rows_are_matched_by_their_labels(tmp_path):
    head = "variable a {type discrete [2] {y, n};} variable b {type discrete [2] {y, n};}"
    head += " probability (a) {table .3, .7;}"
    for rows in [
        "(y) .1, .9; (n) .6, .4;",
        "(n) .6, .4; (y) .1, .9;",
        "table .1, .6, .9, .4;",
        "default .6, .4; (y) .1, .9;",
    ]:
        (tmp_path / "n.bif").write_text(f"{head} probability (b | a) {{ {rows} }}")
        world = db.World.read(tmp_path / "n.bif", reward="b", success="y")
        assert [world.mean({"a": "y"}), world.mean({})] == pytest.approx([0.1, 0.45])


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("__import__('os').getcwd()", "not allowed"),
        ("U.real", "not allowed"),
        ("9 ** 9 ** 9", "range error"),
        ("'a' * 999999999999", "only be compared"),
        ("1 / U", "U=0"),
        ("u", 'did you mean "U"'),
        ("Y", "cycle"),
        ("U +", "not an expression"),
        ("-" * 500 + "U", "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_equation_is_refused(equation, message):
    with pytest.raises(db.InputError, match=message):
        db.World.from_equations({"Y": equation}, {"U": 0.5}, reward="Y")


def test_unusual_names_work_in_expressions():
    expression = Expression("`Blood pressure` - µ * (x == 'é `a`')")
    assert (expression.inputs, expression(5, 2, "é `a`")) == (["Blood pressure", "µ", "x"], 3)


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from(["U", "1", "0.5", "'a'", "`", "max", "not", "if", "else", "or", *"+-*/%^<(),."]),
        max_size=8,
    )
)
def test_any_expression_gives_a_world_or_a_refusal(words):
    with suppress(db.InputError):
        world = db.World.from_equations({"Y": " ".join(words)}, {"U": 0.5}, reward="Y")
        assert np.isfinite(world.mean({}))
