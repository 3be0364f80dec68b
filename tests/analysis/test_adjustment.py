"""Estimates from logs whose arms were not drawn blindly, against simulated truth."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import truth
from intervals import covers, errors, width

import dobandit as db
from benchmarks import observational as worlds
from dobandit.analysis.adjustment.plan import plan

pytestmark = pytest.mark.filterwarnings("ignore:.*empty cells")


@pytest.mark.parametrize(("count", "mediated"), [(20, False), (8, True)])
def test_many_curved_confounders_leave_errors_of_the_stated_size(count, mediated):
    found = errors(worlds.confounded(seed, 2_000, count, True, mediated) for seed in range(5))
    assert 0.4 < np.sqrt(np.mean(found**2)) < 1.5


def test_a_rule_of_two_conditions_is_adjusted_for():
    assert abs(errors(map(worlds.joint_threshold, range(3))).mean()) < 1.2


def test_an_adjustment_is_doubly_robust_and_a_warmed_agent_agrees():
    own = worlds.confounded(0, 2_000, 8, curved=True)
    table, agent = db.estimate(own.problem, own.log), db.Agent(own.problem, own.log, seed=0)
    assert all(note.startswith("Doubly robust") for note in table["note"])
    assert "contradicted" not in table.columns  # The confounders depend on each other, which changes nothing.
    assert agent.summary()["mean", "low", "high"].equals(table["mean", "low", "high"])
    assert sum(own.action == {"x": 1} for own in agent.choose_many(100)) > 80


def test_the_covariates_close_every_back_door_in_random_diagrams():
    rng, adjusted = random.Random(0), 0
    for seed in range(150):
        diagram = truth.random_diagram(rng, 5)
        world, lever = db.World.random(diagram, "V4", seed=seed), rng.choice(["V1", "V2", "V3"])
        chances, names = truth.marginal(world, diagram.nodes), diagram.nodes
        cells = dict(zip(names, np.indices(chances.shape).reshape(5, -1), strict=True))
        log = db.Log(cells | {"n": (chances.ravel() * 1e14).round()}, weight="n").read(world.problem)
        found = plan(db.Setup(world.problem, [{lever: 1}], [log]), (lever,), [], 0, by_design=True)
        if found is not None and found.adjusts:
            adjusted += found.covariates > 0
            keys = ["set", *(str(slot) for slot in range(5) if found.covariates >> slot & 1)]
            played = pl.col("count") * pl.col(str(names.index(lever)))
            mean = (played * pl.col(str(names.index("V4")))).sum() / played.sum()
            strata = log.table.group_by(keys).agg(part=mean * pl.sum("count"))
            assert strata["part"].sum() / 1e14 == pytest.approx(world.mean({lever: 1}))
    assert adjusted > 25


def test_a_mediator_narrows_the_interval_and_a_direct_effect_does_not_spoil_it():
    own = worlds.confounded(1, 4_000, 5, curved=False, mediated=True)
    direct = own.problem.replace(diagram=own.problem.diagram.to_dagitty().replace("}", "x -> y }"))
    assert width(own.estimate()) < 0.8 * width(own._replace(problem=direct).estimate())
    leaky = own._replace(columns=own.columns | {"y": own.columns["y"] + 0.3 * own.columns["x"]})
    assert covers(leaky.estimate(), own.truth + np.array([0, 0.3]))


def test_groups_and_single_contexts_get_their_own_effects():
    rng = np.random.default_rng(0)
    region, age, w = rng.integers(2, size=6_000), rng.uniform(20, 80, 6_000), rng.normal(size=6_000)
    x = (age < 25) | (rng.logistic(size=6_000) < w + region)
    log = db.Log(
        {"region": region, "age": age, "w": w, "x": x, "y": w + x * (2 * region - 1) + rng.normal(size=6_000)}
    )
    levels = dict.fromkeys(["age", "w", "y"], float)
    problem = db.Problem("{region age w} -> {x y}; x -> y", "y", levels=levels, context=["region", "age"])
    table = db.estimate(problem, log, by="region", baseline={"x": 0}).filter(arm="do(x=1)")
    assert table["difference"].to_list() == pytest.approx([-1, 1], abs=0.15)
    young, old, ancient = (
        db.estimate(problem, log, context={"region": 1, "age": age}).filter(arm="do(x=0)").row(0, named=True)
        for age in (22, 50, 120)
    )
    assert ["Overlap" in row["note"] for row in (young, old, ancient)] == [True, False, True]
    assert young["high"] - young["low"] > 5 * (old["high"] - old["low"])


@pytest.mark.parametrize(
    ("hole", "where"), [("tail", "w < -1"), ("middle", "w > 0.1"), ("corner", "v > 0.3")]
)
def test_a_lack_of_overlap_is_located_and_allowed_for(hole, where):
    logs = [worlds.without_overlap(seed, hole) for seed in range(6)]
    tables = [own.estimate() for own in logs]
    assert all(
        "Overlap is lacking" in table["note"][0] and "Overlap" not in table["note"][1] for table in tables
    )
    assert (
        sum(
            table["low"][0] < own.truth[0] < table["high"][0] for table, own in zip(tables, logs, strict=True)
        )
        >= 5
    )
    name, sign, bound = where.split()
    found = [float(table["note"][0].split(f"{name} {sign} ")[1].split()[0].rstrip(".")) for table in tables]
    assert found == pytest.approx([float(bound)] * 6, abs=0.1)
    assert "Overlap" in db.Agent(logs[0].problem, logs[0].log).summary()["note"].drop_nulls()[0]


def test_a_studys_status_warns_of_a_lack_of_overlap(cli):
    own = worlds.without_overlap(0, "tail")
    db.Agent(own.problem, own.log, store="study.db").close()
    assert "Warning: do(x=0): Overlap is lacking" in cli("status", "study.db", "--report", "status.html")
    assert Path("status.html").read_text(encoding="utf-8").count("Overlap is lacking") == 1


def test_observing_is_adjusted_for_what_it_was_chosen_on():
    rng = np.random.default_rng(0)
    c, u = rng.normal(size=(2, 6_000))
    was_set = rng.logistic(size=6_000) < c
    x = np.where(was_set, rng.random(6_000) < 0.5, u > 0)
    columns = {"c": c, "x": x, "y": 2 * c + x + u, "set": np.where(was_set, "x", "")}
    problem = db.Problem("{c x} -> y; x <-> y", "y", levels={"c": float, "y": float})
    log = db.Log(columns, do_column="set", chosen_on=["c"])
    for arm, mean in (({}, 0.5), ({"x": 1}, 1.0)):
        rule = db.evaluate(
            problem.replace(context=["c"]), log, lambda own, arm=arm: arm if own["c"] < 3 else {"x": 0}
        )
        assert rule["mean"][0] == pytest.approx(mean, abs=0.1)
    assert db.estimate(problem, log)["mean"].to_list() == pytest.approx([0.5, 0, 1], abs=0.1)


def test_a_label_that_is_always_treated_gets_bounds_and_is_named():
    rng = np.random.default_rng(0)
    ward = rng.choice(["north", "south", "west"], 900)
    log = db.Log({"ward": ward, "x": (ward == "west") | (rng.random(900) < 0.5), "y": rng.random(900) < 0.5})
    problem = db.Problem("ward -> {x y}; x -> y", "y", manipulable=["x"]).with_levels_from(log)
    row = db.estimate(problem, log).filter(arm="do(x=0)").row(0, named=True)
    assert row["mean"] is None
    assert row["note"].startswith("Data are lacking")
    assert 'ward is "west"' in row["note"]


def test_a_front_door_whose_mediator_separates_the_groups_says_so():
    near, far = worlds.front_door(0), worlds.front_door(0, step=7.0)
    assert covers(near.estimate(), near.truth)
    assert covers(far.estimate(), far.truth)
    assert ["Overlap" in own.estimate()["note"][0] for own in (near, far)] == [False, True]


@pytest.mark.parametrize("kind", ["label", "number", "side effect"])
def test_dropping_out_biases_no_estimate(kind):
    found = errors(worlds.dropouts(seed, kind) for seed in range(16))
    assert abs(found.mean()) < 0.6
    assert found.std() < 1.5


@pytest.mark.parametrize("policy", ["auto", "thompson"])
def test_dropping_out_misleads_no_agent(policy):
    rng = np.random.default_rng(0)
    frail, x = rng.integers(2, size=(2, 20_000))
    y = np.where(
        rng.random(20_000) < 0.85 * frail * x, np.nan, rng.random(20_000) < 0.1 + 0.1 * x + 0.6 * frail
    )
    assert np.nanmean(y[x == 1]) < np.nanmean(y[x == 0]) - 0.05
    problem = db.Problem("{x frail} -> y", "y", manipulable=["x"])
    agent = db.Agent(problem, db.Log({"frail": frail, "x": x, "y": y}, do=["x"]), policy=policy, seed=0)
    assert agent.summary()["mean"].to_list() == pytest.approx([0.4, 0.5], abs=0.025)
    assert sum(own.action["x"] for own in agent.choose_many(100)) > 85


def test_cases_whose_reward_is_never_recorded_are_named():
    own = worlds.dropouts(0, "all")
    table = own.estimate()
    assert covers(table, own.truth)
    assert '"y" is never recorded in 2' in table["note"][1]
    assert "frail is 1" in table["note"][1]


@pytest.mark.parametrize("numeric", [True, False])
def test_gaps_in_a_confounder_and_the_reward_bias_nothing(numeric):
    assert abs(errors(worlds.gaps(seed, numeric) for seed in range(6)).mean()) < 1


def test_propensities_stand_in_for_features_that_are_gone(tmp_path):
    own = worlds.past_bandit(0, floor=0.3, seen=0, rows=20_000).logged
    assert not covers(own._replace(keywords={"do": ["x"]}).estimate(), own.truth)
    assert own.estimate()["mean"].to_list() == pytest.approx(own.truth, abs=0.03)
    db.Agent(own.problem, own.log, store=tmp_path / "study.db", seed=0).close()
    with db.Agent.open(tmp_path / "study.db") as agent:
        assert agent.summary()["mean"].equals(own.estimate()["mean"])


def test_an_agent_is_not_fooled_by_a_bandit_that_gave_one_arm_the_best_customers():
    rng = np.random.default_rng(0)
    keen = rng.random(20_000) < 0.5
    x = rng.random(20_000) < (chance := 0.1 + 0.8 * keen)
    columns = {
        "x": x,
        "y": rng.random(20_000) < 0.2 + 0.5 * keen - 0.1 * x,
        "p": np.where(x, chance, 1 - chance),
    }
    agent = db.Agent(db.Problem("x -> y", "y"), db.Log(columns, do=["x"], propensity="p"), seed=0)
    assert sum(own.action["x"] for own in agent.choose_many(100)) < 15


def test_where_an_arm_had_no_chance_the_answer_says_so():
    own = worlds.past_bandit(0, floor=0.0, seen=0).logged
    table = own.estimate()
    assert covers(table, own.truth)
    assert all("had no chance" in note and "rests on the model" in note for note in table["note"])


def half_excluded(rng, rows=8_000, **columns):
    """The arm 1, whose mean is 0.35 against 0.4, was kept from the worse half by a score that is gone."""
    score = rng.random(rows)
    x = rng.random(rows) < (chance := 0.5 * (score > 0.5))
    y = rng.random(rows) < 0.1 + 0.6 * score - 0.05 * x
    return db.Log({"x": x, "y": y, "p": np.where(x, chance, 1 - chance)} | columns, do=["x"], propensity="p")


def test_a_log_without_chances_does_not_drown_an_experiment():
    rng, problem = np.random.default_rng(1), db.Problem("x -> y", "y")
    x = rng.integers(2, size=2_000)
    logs = [half_excluded(rng), db.Log({"x": x, "y": rng.random(2_000) < 0.4 - 0.05 * x}, do=["x"])]
    table = db.estimate(problem, logs)
    assert covers(table, np.array([0.4, 0.35]))
    assert table["high"][1] - table["low"][1] < 0.08
    assert "contradicted" not in table.columns
    assert 10 < sum(own.action["x"] for own in db.Agent(problem, logs[0], seed=0).choose_many(200)) < 190


def test_a_lack_of_chances_is_allowed_for_in_a_single_context_too():
    rng = np.random.default_rng(0)
    problem = db.Problem("{x c} -> y", "y", context=["c"], levels={"c": float})
    table = db.estimate(problem, half_excluded(rng, c=rng.random(8_000)), context={"c": 0.5})
    assert covers(table, np.array([0.4, 0.35]))
    assert ["no chance" in note for note in table["note"]] == [False, True]


def test_the_chance_of_treatment_is_not_taken_for_that_of_the_rows_own_arm():
    rng = np.random.default_rng(0)
    x = rng.random(2_000) < (chance := rng.uniform(0.1, 0.4, 2_000))
    with pytest.raises(db.DataError, match=r"rows of do\(x=0\) stand for 3"):
        db.estimate(
            db.Problem("x -> y", "y"), db.Log({"x": x, "y": x, "p": chance}, do=["x"], propensity="p")
        )


def test_dropping_out_past_a_threshold_leaves_the_other_arm_alone():
    problem = db.Problem("{z x} -> y", "y", manipulable=["x"], levels={"y": float, "z": float})
    for seed in range(54, 64):
        rng = np.random.default_rng(seed)
        z, x = rng.normal(size=5_000), rng.random(5_000) < 0.5
        y = x + 2 * z + rng.normal(size=5_000)
        y[x & (rng.random(5_000) < 0.8 * (z > 0.8))] = np.nan
        table = db.estimate(problem, db.Log({"z": z, "x": x, "y": y}, do=["x"]))
        assert (table["mean"] - 2 * z.mean()).to_list() == pytest.approx([0, 1], abs=0.1)
        assert "contradicted" not in table.columns


def test_a_long_log_without_a_confounder_does_not_spoil_a_short_one_with_it():
    own = worlds.confounded(0, 12_000, 5, curved=False)
    rows = pl.DataFrame(own.columns)
    table = db.estimate(
        own.problem, [db.Log(rows[:2_000]), db.Log(rows[2_000:], unrecorded=["z0"])], baseline={"x": 0}
    )
    assert table["difference_low"][-1] < 1 < table["difference_high"][-1]
    assert width(table) < 0.4


def test_an_export_stays_valid_without_its_context(tmp_path):
    rng, rates = np.random.default_rng(0), np.array([[0.1, 0.3], [0.8, 0.5]])
    agent = db.Agent(db.Problem("{x member} -> y", "y", context=["member"]), floor=0.3, seed=0)
    for _ in range(30):
        members = rng.integers(2, size=200)
        made = zip(agent.choose_many({"member": members}), members, strict=True)
        agent.update_many(
            (own, {"y": int(rng.random() < rates[member, own.action["x"]])}) for own, member in made
        )
    agent.export(tmp_path / "export.csv")
    table = db.estimate(db.Problem("x -> y", "y"), db.Log(tmp_path / "export.csv"))
    assert table["mean"].to_list() == pytest.approx([0.45, 0.4], abs=0.04)
    with pytest.raises(db.DataError, match=r'no propensities.*"member"'):
        db.estimate(db.Problem("x -> y", "y"), db.Log(agent.export().drop("propensity")))


@pytest.mark.parametrize(
    ("cells", "keywords", "message"),
    [
        ([0.5, 0], {"do": ["x"], "propensity": "p"}, "row 2.*from 1e-12 to 1"),
        ([50, 50], {"do": ["x"], "propensity": "p"}, "row 1.*from 1e-12 to 1"),
        ([0.5, None], {"do": ["x"], "propensity": "p"}, "row 2.*propensity"),
        ([0.5, 0.5], {"propensity": "p"}, "do or do_column"),
        ([0.5, 0.5], {"do": ["x"], "propensity": "q"}, 'no column "q"'),
        ([1, -1], {"weight": "p"}, "row 2.*weight"),
        ([None, 1], {"weight": "p"}, "row 1.*weight"),
        ([1, 1], {"weight": "y"}, "two jobs"),
        ([1, 1], {"weight": [1, 1]}, "name of one of the log's columns"),
    ],
)
def test_a_bad_weight_or_propensity_is_refused(cells, keywords, message):
    with pytest.raises(db.DataError, match=message):
        db.estimate(db.Problem("x -> y", "y"), db.Log({"x": [0, 1], "y": [1, 0], "p": cells}, **keywords))


def test_ihdp_is_covered(data):
    table = pl.read_csv(data / "tables/ihdp_npci_1.csv", has_header=False, infer_schema_length=None)
    log = db.Log(table.select(pl.nth(0).alias("x"), pl.nth(1).alias("y"), pl.nth(range(5, 30))))
    problem = db.Problem(f"{{{' '.join(table.columns[5:])}}} -> {{x y}}; x -> y", "y", manipulable=["x"])
    found = db.Agent(problem.with_levels_from(log), log, seed=0).summary(baseline={"x": 0})
    assert found["difference_low"][-1] < 4.02 < found["difference_high"][-1]
    assert width(found) < 3.92 * 0.2


@pytest.mark.parametrize("terminal", ["1", ""])
def test_long_steps_show_a_bar_on_a_terminal_alone(terminal):
    program = (
        "import dobandit.data.progress as p; p._PATIENCE = 0\n"
        "assert list(p.tracked(range(5), 'Reading [red]a.csv', 5)) == [0, 1, 2, 3, 4]"
    )
    environment = os.environ | {"TTY_COMPATIBLE": terminal or "0", "TERM": "xterm"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    )
    assert ("Reading [red]a.csv" in done.stderr) == bool(terminal)
