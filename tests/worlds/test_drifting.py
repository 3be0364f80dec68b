import math

import numpy as np
import pytest

import dobandit as db
from dobandit.data.setup import Setup
from dobandit.experiments.contest import Contest
from dobandit.policies.catalogue import resolve

ROUNDS = 400
SHARES = {
    "round > 150": lambda round: float(round > 150),
    "round / 400": lambda round: round / 400,
    "(1 - cos(2 * pi * round / 70)) / 2": lambda round: (1 - math.cos(2 * math.pi * round / 70)) / 2,
}
OLD, NEW = (0.2, 0.6), (0.7, 0.3)


def tables(means, **keywords):
    noise = {"a": means[0], "b": means[1]}
    return db.World.from_equations({"X": "0", "Y": "b if X else a"}, noise, reward="Y", **keywords)


def numbers(means, **keywords):
    equations = {"X": "0", "Y": f"({means[1]} if X else {means[0]}) + noise"}
    return db.World.from_equations(equations, {"noise": "uniform(-1, 1)"}, reward="Y", **keywords)


class Own(db.World):
    def __init__(self, means, **keywords):
        self.means, self.problem = means, db.Problem("X -> Y", "Y", **keywords)

    def mean(self, arm, context=None):
        return self.means[arm.get("X", 0)]

    def sample(self, rng, arm, context=None):
        return {"Y": int(rng.random() < self.mean(arm))}


def played(world, rounds=ROUNDS):
    """Each round's observation, by name, and its regret, under random arms."""
    setup = Setup.of(world.problem)
    record = Contest(world, resolve("random"), setup, 0, 0, np.arange(1, rounds + 1)).play(0, rounds).record
    columns = {name: record.first_observations[:, slot] for name, slot in setup.encoding.slots.items()}
    return columns, np.diff(record.regret, prepend=0)


@pytest.mark.parametrize("kind", [tables, numbers, Own])
@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("sign", [1, -1])
def test_regret_is_against_each_rounds_best_arm(kind, share, sign):
    before, after = (kind(means, minimize=sign < 0) for means in (OLD, NEW))
    shares = np.array([SHARES[share](round) for round in range(1, ROUNDS + 1)])
    means = np.outer(1 - shares, OLD) + np.outer(shares, NEW)
    for stated in (share, SHARES[share]):
        world = db.World.drifting(before, after, stated)
        columns, regrets = played(world)
        own = sign * means[np.arange(ROUNDS), columns["X"].astype(int)]
        assert regrets == pytest.approx((sign * means).max(axis=1) - own, abs=1e-4)
        for round in (1, 150, 151, 333):
            assert world.at(round).mean({"X": 1}) == pytest.approx(means[round - 1, 1], abs=1e-4)
        assert world.mean({"X": 1}) == world.at(1).mean({"X": 1})


@pytest.mark.parametrize("kind", [tables, numbers, Own])
def test_results_come_from_each_rounds_mixture(kind):
    world = db.World.drifting(kind(OLD), kind(NEW), "0.25 if round <= 4000 else 1")
    columns, _ = played(world, 8000)
    for rounds, means in ((slice(4000), (0.325, 0.525)), (slice(4000, None), NEW)):
        found = [columns["Y"][rounds][columns["X"][rounds] == arm].mean() for arm in (0, 1)]
        assert found == pytest.approx(means, abs=0.04)
    rng, early = np.random.default_rng(0), world.at(10)
    assert np.mean([early.sample(rng, {"X": 0})["Y"] for _ in range(3000)]) == pytest.approx(0.325, abs=0.04)


@pytest.mark.parametrize("kind", [tables, numbers, Own])
def test_arms_that_the_mixture_ties_have_no_regret(kind):
    assert not played(db.World.drifting(kind((0.1, 0.3)), kind((0.9, 0.7)), 0.5))[1].any()


@pytest.mark.parametrize(("later", "weights"), [(0.9, (1 / 9, 9 / 11)), (1.0, (0, 5 / 6))])
def test_a_drifting_context_is_a_clue_to_the_rounds_world(later, weights):
    before, after = (
        db.World.from_equations(
            {"C": "c", "X": "0", "Y": f"X == {best} and C >= 0"}, {"c": chance}, reward="Y", context=["C"]
        )
        for best, chance in ((0, 0.2), (1, later))
    )
    world = db.World.drifting(before, after, 0.5)
    assert [world.mean({"X": 1}, {"C": value}) for value in (0, 1)] == pytest.approx(weights)
    columns, regrets = played(world, 4000)
    weight = np.array(weights)[columns["C"].astype(int)]
    means = np.where(columns["X"] == 1, weight, 1 - weight)
    assert regrets == pytest.approx(np.maximum(weight, 1 - weight) - means)
    assert columns["C"].mean() == pytest.approx((0.2 + later) / 2, abs=0.03)
    assert columns["Y"][(columns["C"] == 1) & (columns["X"] == 1)].mean() == pytest.approx(
        weights[1], abs=0.04
    )


def test_a_numeric_context_may_drift_with_its_effect():
    before, after = (
        db.World.from_equations(
            {"age": "u", "X": "0", "Y": f"X * ({effect})"}, {"u": ages}, reward="Y", context=["age"]
        )
        for effect, ages in (("age - 1", "uniform(0, 2)"), ("3 - age", "uniform(2, 4)"))
    )
    columns, regrets = played(db.World.drifting(before, after, "min(1, max(0, round / 200 - 0.5))"))
    shares, age = (np.arange(1, ROUNDS + 1) / 200 - 0.5).clip(0, 1), columns["age"]
    effects = (1 - shares) * (age - 1) + shares * (3 - age)
    assert regrets == pytest.approx(effects.clip(0) - columns["X"] * effects)
    assert age[:100].max() < 2 < age[300:].min()
    assert columns["Y"][300:] == pytest.approx((columns["X"] * (3 - age))[300:])


@pytest.mark.parametrize("kind", [tables, numbers])
def test_any_number_of_workers_gives_the_same(kind):
    world = db.World.drifting(kind(OLD), kind(NEW), lambda round: round > 50).with_log(20)
    one, two = (db.simulate(world, "thompson", rounds=100, runs=6, workers=count).runs() for count in (1, 2))
    assert one.equals(two)
    assert one["regret"].n_unique() > 1


def test_logs_come_from_before_and_survive_a_wrong_diagram():
    world = db.World.drifting(tables((0, 0)).with_log(30), tables((1, 1)), 1).believing("X -> Y; X <-> Y")
    rng = np.random.default_rng(0)
    assert (len(world.logs(rng)), world.table(rng, 30)["Y"].sum(), world.mean({})) == (1, 0, 1)


@pytest.mark.parametrize(
    ("after", "share", "message"),
    [
        (db.World.named("front-door"), 0, 'only one has "Z"'),
        (tables(NEW).believing("X -> Y; X <-> Y"), 0, "diagrams differ"),
        (numbers(NEW), 0, 'levels of "Y" differ'),
        (tables(NEW, minimize=True), 0, "minimize is False before and True after"),
        ("front-door", 0, "needs two worlds"),
        (db.World.drifting(tables(OLD), tables(NEW), 0), 0, "drifts already"),
        (tables(NEW), "rounds > 5", 'did you mean "round"'),
        (tables(NEW), "round >", "not an expression"),
        (tables(NEW), "open(round)", "not allowed"),
        (tables(NEW), "round / 50", "in round 51 it is 1.02"),
        (tables(NEW), "sqrt(1 - round)", "in round 2 it is nan"),
        (tables(NEW), -0.1, "from 0 to 1"),
        (tables(NEW), "'0.5'", "one number"),
        (tables(NEW), lambda round: None, "one number"),
        (tables(NEW), [0, 1], "share must be text"),
    ],
)
def test_bad_input_is_explained(after, share, message):
    with pytest.raises(db.ProblemError, match=message):
        db.simulate(db.World.drifting(tables(OLD), after, share), "random", rounds=100, runs=1)


FILE = """reward = "Y"
[equations]
X = "0"
Y = "luck"
[noise]
luck = 0.25
[drift]
"""


def test_a_file_drifts_and_its_diagram_has_the_edges_of_both_worlds(tmp_path, cli):
    path = tmp_path / "world.toml"
    path.write_text(FILE + 'share = "round > 100"\nequations = { Y = "X & luck" }\nnoise = { luck = 1 }')
    world = db.World.read(path)
    assert world.problem.diagram == db.Diagram.parse("X -> Y")
    assert [world.at(round).mean({"X": arm}) for round in (100, 101) for arm in (0, 1)] == [0.25, 0.25, 0, 1]
    (row,) = cli("simulate", path, "--policy", "random", "--rounds", 300, "--runs", 50, "--json")
    assert row["regret"] == pytest.approx(100, abs=4)


@pytest.mark.parametrize(
    ("drift", "message"),
    [
        ("noise = { luck = 1 }", "needs a share"),
        ("share = 1", "needs a share"),
        ("share = 1\nnoise = 3", "needs a share"),
        ("shares = 1", 'did you mean "share"'),
        ("share = 1\nnoise = { lukc = 1 }", 'did you mean "luck"'),
        ("share = 1\nequations = { y = '1' }", 'did you mean "Y"'),
        ("share = 1\nnoise = { luck = 2 }", "After the drift: The chances"),
        ("share = 1\nequations = { X = '2' }", 'levels of "X" differ'),
    ],
)
def test_a_bad_drift_table_is_explained(tmp_path, drift, message):
    (tmp_path / "world.toml").write_text(FILE + drift)
    with pytest.raises(db.ProblemError, match=message):
        db.World.read(tmp_path / "world.toml")


class Pictures(db.World):
    problem = db.Problem.with_proxy("x", "y", ["z"], ["w"], levels={"w": db.Array((2,))})

    def sample_context(self, rng):
        return {"w": rng.random(2)}

    def mean(self, arm, context=None):
        return context["w"][arm["x"]]

    def sample(self, rng, arm, context=None):
        return {"y": int(rng.random() < self.mean(arm, context))}


def test_a_world_of_ones_own_may_have_arrays_in_its_context():
    worlds = [Pictures(), db.World.drifting(Pictures(), Pictures(), 0.5)]
    assert (db.simulate(worlds, "random", rounds=20, runs=1).summary()["regret"] > 0).all()


class AgeComesLate(db.World):
    problem = db.Problem("{age x} -> y", "y", context=["age"], levels={"age": float})

    def sample_context(self, rng):
        return {"age": None}

    def mean(self, arm, context=None):
        return 0.5

    def sample(self, rng, arm, context=None):
        return {"age": 30, "y": 1}


def test_a_result_may_fill_in_a_context_that_was_not_known():
    world = db.World.drifting(AgeComesLate(), AgeComesLate(), 0.5)
    assert db.simulate(world, "random", rounds=5, runs=1).summary()["regret"][0] == 0
