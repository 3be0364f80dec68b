import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import truth

import dobandit as db


def covered(table, world, arms, **context):
    return [
        low - 1e-9 <= world.mean(arm, context) <= high + 1e-9
        for arm, (low, high) in zip(arms, table["low", "high"].rows(), strict=True)
    ]


def arms_of(world, kind=None):
    return db.Setup.of(world.problem, kind).arms


def test_intervals_and_bounds_cover_at_their_rate():
    rng, chance, hits = random.Random(0), np.random.default_rng(0), {True: [], False: []}
    for seed in range(90):
        diagram = truth.random_diagram(rng, 4)
        world = db.World.random(
            diagram,
            seed=seed,
            levels={name: range(rng.choice([2, 2, 3])) for name in diagram.nodes},
            max_set_size=1,
        )
        size = rng.choice([100, 1_000, 20_000])
        experiment = truth.stacked(*(truth.rows(world, size // 2, chance, {"V0": level}) for level in (0, 1)))
        logs = [db.Log(truth.rows(world, size, chance)), db.Log(experiment, do=["V0"])][: rng.randint(1, 2)]
        table = db.estimate(world.problem, logs, arms="mis")
        for identified, hit in zip(
            table["identified"], covered(table, world, arms_of(world, "mis")), strict=True
        ):
            hits[identified].append(hit)
    assert min(map(len, hits.values())) > 50
    assert 0.93 <= np.mean(hits[True]) <= 0.985
    assert np.mean(hits[False]) >= 0.95


def test_on_exact_distributions_estimates_are_exact_and_bounds_always_hold(monkeypatch):
    rng, informative = random.Random(1), 0
    for seed in range(60):
        diagram = truth.random_diagram(rng, 4)
        context = ["V0"] * (seed % 3 == 0)
        world = db.World.random(diagram, seed=seed, context=context, max_set_size=2)
        chances = truth.marginal(world, diagram.nodes)
        counts = db.Log(dict(zip(diagram.nodes, np.indices(chances.shape).reshape(4, -1), strict=True))).read(
            world.problem
        )
        counts = type(counts)(
            "exact",
            counts.table.with_columns(count=np.round(chances.ravel() * 1e15).astype(int)),
            counts.sets,
        )
        given = dict.fromkeys(context, 1)
        with monkeypatch.context() as patch:
            patch.setattr(db.Log, "read", lambda *_, counts=counts: counts)
            table = db.estimate(world.problem, db.Log({}), arms="mis", context=given)
        assert all(covered(table, world, arms_of(world, "mis"), **given))
        widths = table["high"] - table["low"]
        assert (widths.filter(table["identified"]) < 1e-4).all()
        informative += (widths.filter(~table["identified"]) < 0.99).sum()
    assert informative > 25


def test_the_bow_gets_manskis_bounds_and_the_experiment_that_settles_it():
    log = db.Log({"X": [1] * 7_000 + [0] * 3_000, "Y": [1] * 4_000 + [0] * 6_000})
    row = db.estimate(db.Problem("X -> Y; X <-> Y", "Y"), [log]).row(2, named=True)
    assert (row["arm"], row["mean"], row["identified"]) == ("do(X=1)", None, False)
    assert (row["low"], row["high"]) == pytest.approx((0.39, 0.71), abs=0.005)
    assert "An experiment on X" in row["note"]


def test_a_level_that_was_never_set_is_said_to_lack_data():
    table = db.estimate(db.Problem("X -> Y", "Y"), [db.Log({"X": [0] * 20, "Y": [0] * 20}, do=["X"])])
    assert table["mean", "low", "identified"].rows() == [(0, 0, True), (None, 0, False)]
    assert table["high"].to_list() == [pytest.approx(0.14, abs=0.03), 1]
    assert "Data are lacking" in table["note"][1]


def test_arms_chosen_by_looking_are_adjusted_for():
    rng = np.random.default_rng(0)
    c = rng.random(40_000) < 0.5
    x, set_ = rng.random(40_000) < 0.1 + 0.8 * c, rng.random(40_000) < 0.2 + 0.7 * c
    columns = {
        "C": c,
        "X": x,
        "Y": rng.random(40_000) < 0.1 + 0.6 * c + 0.1 * x,
        "set": np.where(set_, "X", ""),
    }
    problem = db.Problem("C -> X -> Y; C <-> Y; X <-> Y", "Y", manipulable=["X"])
    table = db.estimate(problem, db.Log(columns, do_column="set", chosen_on=["C"]), baseline={"X": 0})
    assert table["mean"].to_list() == pytest.approx([0.45, 0.4, 0.5], abs=0.02)
    assert table["difference_low"][2] < 0.1 < table["difference_high"][2]


def test_a_shifted_log_gives_only_what_did_not_shift():
    world = db.World.random(db.Diagram.parse("Z -> X -> Y; Z -> Y"), "Y", seed=3, manipulable=["X"])
    rng = np.random.default_rng(0)
    old = db.Log(
        truth.stacked(truth.rows(world, 9_000, rng, {"Z": 0}), truth.rows(world, 3_000, rng, {"Z": 1})),
        shifted=["Z"],
    )
    assert not db.estimate(world.problem, [old])["identified"].any()
    now = db.Log({"Z": truth.rows(world, 5_000, rng)["Z"]}, unrecorded=["X", "Y"])
    assert db.estimate(world.problem, [old, now])["mean"].to_list() == pytest.approx(
        [world.mean(arm) for arm in arms_of(world)], abs=0.03
    )


def test_a_numeric_reward_is_adjusted_for_a_numeric_confounder():
    rng, hits = np.random.default_rng(0), []
    problem = db.Problem("age -> X -> Y; age -> Y", "Y", levels={"age": float, "Y": float})
    for _ in range(8):
        age = rng.normal(size=4_000)
        x = rng.random(4_000) < 1 / (1 + np.exp(-age))
        table = db.estimate(
            problem, db.Log({"age": age, "X": x, "Y": 100 * (x + age + rng.lognormal(size=4_000))})
        )
        hits.append(table["low"][-1] < 100 * (1 + np.exp(0.5)) < table["high"][-1])
    assert sum(hits) >= 7
    assert "sum_{age}" in table["formula"][-1]
    assert table["high"][-1] - table["low"][-1] < 35


def test_numbers_and_labels_give_the_same_answers():
    rng = np.random.default_rng(0)
    x, y = rng.integers(3, size=200), rng.integers(2, size=200)
    logs = [db.Log({"X": x, "Y": y}), db.Log({"X": np.array(list("nsw"))[x], "Y": y})]
    one, other = (
        db.estimate(db.Problem("X -> Y", "Y").with_levels_from(log), log).drop("arm", "action")
        for log in logs
    )
    assert one.equals(other)


def test_each_sachs_row_counts_as_set_to_its_own_value(data):
    path = data / "tables/sachs.interventional.txt"
    table = pl.read_csv(path, separator="\t")
    log = db.Log(path, do_column="INT", recode={"INT": dict(enumerate(["", *table.columns[:-1]]))})
    problem = db.Problem(
        "PKC -> Akt; PKC <-> Akt; Mek; PIP2; PKA", "Akt", levels={"Akt": [1, 2, 3]}
    ).with_levels_from(log)
    found = dict(db.estimate(problem, log)["arm", "mean"].rows())
    for level in table.filter(INT=9)["PKC"].unique():
        assert found[f"do(PKC={level})"] == pytest.approx(table.filter(INT=9, PKC=level)["Akt"].mean())


def test_the_commands_print_estimates_formulas_and_obstructions(cli):
    Path("d.dag").write_text("X -> Y; X <-> Y")
    Path("old.csv").write_text("X,Y\n" + "a,1\nb,0\n" * 20)
    Path("old.toml").write_text('file = "old.csv"\ndo = ["X"]')
    common = "d.dag", "--reward", "Y"
    rows = cli("estimate", *common, "--log", "old.toml", "--levels-from-logs", "--baseline", "X=b", "--json")
    assert [row["difference"] for row in rows] == [None, 1, 0]
    assert "An experiment on X would settle it" in cli(
        "estimate", *common, "--log", "old.csv", "--levels-from-logs"
    )
    assert "(a hedge)" in cli("identify", *common, "--do", "X")
    assert cli("identify", *common, "--do", "X", "--source", "do=X") == "P(Y | do(X)) = P(Y | do(X))\n"
    assert "row 2" in cli("estimate", *common, "--log", "old.csv", status=2)


def test_several_numeric_confounders_leave_no_bias():
    rng, hits = np.random.default_rng(0), 0
    for count in [1, 3, 5]:
        names = [f"Z{index}" for index in range(count)]
        z = rng.normal(size=(count, 20_000))
        score = z.sum(0) / count**0.5
        x = rng.random(20_000) < 1 / (1 + np.exp(-1.5 * score))
        log = db.Log(
            dict(zip(names, z, strict=True))
            | {"X": x, "Y": 2 * score - 0.2 * x + 0.5 * rng.normal(size=20_000)}
        )
        problem = db.Problem(
            f"{{{' '.join(names)}}} -> {{X Y}}; X -> Y", "Y", levels=dict.fromkeys([*names, "Y"], float)
        )
        row = db.estimate(problem, log, baseline={"X": 0}).row(-1, named=True)
        assert row["difference"] == pytest.approx(-0.2, abs=0.06)
        hits += row["difference_low"] < -0.2 < row["difference_high"]
    assert hits == 3


def test_a_further_log_never_spoils_an_experiment():
    diagram = db.Diagram([(name, "Y") for name in "XABCDEF"])
    world = db.World.random(diagram, "Y", manipulable=["X"], levels=dict.fromkeys("ABCDEF", range(3)))
    rng = np.random.default_rng(0)
    logs = [db.Log(world.table(rng, 1_000, ["X"]), do=["X"]), db.Log(world.table(rng, 1))]
    assert db.estimate(world.problem, logs)["mean"].to_list() == pytest.approx(
        db.estimate(world.problem, logs[:1])["mean"].to_list(), abs=0.01
    )


def test_an_arms_own_rows_win_when_they_contradict_the_diagram():
    seen = db.Log({"X": [0, 1] * 2_000, "Y": [0, 1] * 2_000})
    tried = db.Log({"X": [1] * 200, "Y": [0, 1] * 100}, do=["X"])
    row = db.estimate(db.Problem("X -> Y", "Y"), [seen, tried]).row(1, named=True)
    assert row["mean"] == 0.5
    assert "contradict" in row["note"]


def test_the_remedy_names_what_the_log_did_not_record():
    log = db.Log({"X": [0, 1] * 20, "Y": [0, 1, 1, 1] * 10}, unrecorded=["Z"])
    assert "with Z recorded" in db.estimate(db.World.named("front-door").problem, log)["note"][-1]


@pytest.mark.parametrize("reward", [[0, 1], float])
def test_a_baseline_need_not_be_feasible(reward):
    log = db.Log({"X": [0, 1, 2] * 200, "Y": [0, 0, 1, 0, 1, 1] * 100}, do=["X"])
    problem = db.Problem(
        "X -> Y", "Y", levels={"X": range(3), "Y": reward}, settable={"X": [1, 2]}, allow_observe=False
    )
    assert db.estimate(problem, log, baseline={"X": 0})["difference"].to_list() == pytest.approx(
        [0.5, 1], abs=0.03
    )
