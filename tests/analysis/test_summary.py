"""Summaries of problems with numbers, revenue and many contexts, against truths that are known."""

from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from intervals import covers

import dobandit as db
from benchmarks import studies


def test_a_numeric_confounder_does_not_flip_the_sign():
    rng = np.random.default_rng(0)
    z = rng.normal(size=50_000)
    x = rng.random(50_000) < studies.sigmoid(1.5 * z)
    log = db.Log({"z": z, "x": x, "y": 2 * z - 0.15 * x + rng.normal(size=50_000)})
    problem = db.Problem("z -> {x y}; x -> y", "y", levels={"z": float, "y": float})
    for table in (
        db.Agent(problem, log).summary(baseline={"x": 0}),
        db.estimate(problem, log, baseline={"x": 0}),
    ):
        assert table["difference"][-1] == pytest.approx(-0.15, abs=0.03)
        assert table["difference_low"][-1] < -0.15 < table["difference_high"][-1] < -0.1


@pytest.mark.parametrize("context", [["store", "member"], ["member", "store"]])
def test_the_mean_is_over_all_contexts_whatever_their_order(context):
    rng = np.random.default_rng(0)
    store, member, x = rng.integers(16, size=20_000), rng.random(20_000) < 0.4, rng.integers(2, size=20_000)
    sale = rng.random(20_000) < np.array([[0.35, 0.1], [0.25, 0.7]])[x, 1 * member]
    problem = db.Problem("{x store member} -> sale", "sale", context=context, levels={"store": range(16)})
    agent = db.Agent(problem, db.Log({"store": store, "member": member, "x": x, "sale": sale}, do=["x"]))
    assert agent.summary()["mean"].to_list() == pytest.approx([0.25, 0.43], abs=0.012)
    by = agent.summary(by="member")
    assert by["member", "arm"].rows() == list(product([0, 1], ["do(x=0)", "do(x=1)"]))
    assert by["mean"].to_list() == pytest.approx([0.35, 0.25, 0.1, 0.7], abs=0.02)
    assert by["chance_best"].to_list() == [1, 0, 0, 1]
    assert agent.summary(context={"member": 1, "store": None})["mean"][1] == pytest.approx(0.7, abs=0.02)


def test_an_arm_without_a_sale_stays_open_and_is_found():
    problem = db.Problem("offer -> revenue", "revenue", levels={"revenue": float})
    log = db.Log({"offer": [0] * 2_000 + [1] * 33, "revenue": [*range(45, 55), *[0] * 2_023]}, do=["offer"])
    late = []
    for seed in range(6):
        rng, agent = np.random.default_rng(seed), db.Agent(problem, log, seed=seed)
        row = agent.summary().row(1, named=True)
        assert row["low"] < row["mean"] < 0.5 < row["high"]
        studies.run(
            agent,
            8_000,
            lambda _, a, rng=rng: {"revenue": 50 * (rng.random(100) < 0.005 * (1 + a["offer"]))},
            batch=100,
        )
        late.append(agent.export()["offer"][-2_000:].mean())
    assert np.mean(late) > 0.65


@pytest.mark.parametrize("policy", ["auto", "thompson"])
def test_revenue_intervals_cover_whichever_policy_chose(policy):
    cases = [studies.baskets(seed, [0.05] * 3, [20, 24, 30], 600, policy).cases[0] for seed in range(14)]
    hits = [
        (table["low"].to_numpy() <= truth) & (truth <= table["high"].to_numpy()) for table, truth, _ in cases
    ]
    assert np.mean(hits) >= 0.88


def test_regions_with_opposite_tastes_are_not_both_given_one_winner():
    for seed in range(3):
        for table, truth, _ in studies.regions(seed).cases:
            leader = table["chance_best"].arg_max()
            assert truth[leader] == truth.max() or table["chance_best"][leader] < 0.9


@pytest.mark.parametrize("context", [[], ["position"]])
def test_rare_clicks_are_not_inflated(data, context):
    table = pl.read_csv(data / "tables/open_bandit_random_men.csv.gz")
    log = db.Log(table, do=["item_id"])
    problem = db.Problem(
        f"{{item_id {' '.join(context)}}} -> click", "click", context=context
    ).with_levels_from(log)
    assert db.Agent(problem, log).summary()["mean"].mean() == pytest.approx(0.0046, abs=0.0004)


@pytest.mark.parametrize("family", [studies.many_levels, studies.many_parents, studies.many_coins])
def test_a_right_wide_diagram_is_not_called_contradicted(family):
    assert not family(0).contradicted


def test_neighbouring_levels_inform_each_other():
    problem = db.Problem(
        "{heat time} -> crop", "crop", levels={"heat": range(9), "time": range(9), "crop": float}
    )
    shortfalls, tried = [], []
    for seed in range(8):
        rng, agent = np.random.default_rng(seed), db.Agent(problem, seed=seed)
        peak = rng.uniform(2, 6, 2)

        def crop(action, peak=peak):
            return np.exp(-((action["heat"] - peak[0]) ** 2 + (action["time"] - peak[1]) ** 2) / 12)

        studies.run(
            agent, 60, lambda _, action, rng=rng: {"crop": crop(action) + 0.1 * rng.normal(size=1)}, batch=1
        )
        table = agent.summary()
        shortfalls.append(max(map(crop, agent.arms)) - crop(table["action"][table["chance_best"].arg_max()]))
        tried.append((table["plays"] > 0).sum())
    assert np.mean(shortfalls) < 0.08
    assert min(tried) > 10


@pytest.mark.parametrize("kind", ["tables", "numbers", "contexts"])
def test_the_same_rows_give_the_same_answer_as_a_log_and_as_a_study(kind):
    keywords = {
        "levels": {"M": float, "Y": float, "C": float} if kind != "tables" else {},
        "manipulable": ["X"],
    }
    diagram = db.Diagram.parse("X -> M -> Y; C -> {M Y}; X <-> Y")
    world = db.World.random(diagram, "Y", seed=1, context=["C"] * (kind == "contexts"), **keywords)
    rng, agent = np.random.default_rng(0), db.Agent(world.problem, floor=0.3, seed=0)
    for _ in range(600):
        decision = agent.choose(context := world.sample_context(rng))
        agent.update(decision, world.sample(rng, decision.action, context))
    ours, theirs = agent.summary(), db.estimate(world.problem, db.Log(agent.export()), seed=1)
    assert ours["action"].equals(theirs["action"])
    gaps = np.abs(ours["mean", "low", "high"].to_numpy() - theirs["mean", "low", "high"].to_numpy())
    assert (gaps.max(axis=1) < 0.1 * (ours["high"] - ours["low"]).to_numpy()).all()


def test_a_front_door_through_a_number_is_used():
    rng = np.random.default_rng(0)
    keen = rng.normal(size=20_000)
    advert = rng.random(20_000) < studies.sigmoid(2 * keen)
    minutes = advert + rng.normal(size=20_000)
    sale = rng.random(20_000) < studies.sigmoid(minutes + 1.5 * keen - 2)
    problem = db.Problem("advert -> minutes -> sale; advert <-> sale", "sale", levels={"minutes": float})
    table = db.estimate(problem, db.Log({"advert": advert, "minutes": minutes, "sale": sale}))
    noise = np.sqrt(1 + 1.5**2) * rng.normal(size=1_000_000)
    truth = [sale.mean(), *(studies.sigmoid(level + noise - 2).mean() for level in (0, 1))]
    assert table["mean"].to_list() == pytest.approx(truth, abs=0.012)
    assert table["identified"].all()


@pytest.mark.parametrize("levels", [[0, 1], float])
def test_what_a_confounded_log_cannot_show_stays_open(levels):
    """With x = u and y = [x = u], the log has y = 1 throughout, and both interventions give a half."""
    rng = np.random.default_rng(0)
    problem = db.Problem("{x age} -> y; x <-> y", "y", context=["age"], levels={"age": float, "y": levels})
    y = np.ones(5_000) if levels is not float else 1 + 0.5 * rng.normal(size=5_000)
    log = db.Log({"age": rng.normal(size=5_000), "x": rng.integers(2, size=5_000), "y": y})
    assert covers(db.Agent(problem, log, seed=0).summary()[1:], 0.5)
    assert db.estimate(problem, log)["identified"].to_list() == [True, False, False]


@pytest.mark.parametrize("gone", ["at random", "after no opening", "always"])
def test_an_unrecorded_mediator_biases_nothing(gone):
    rng, problem = (
        np.random.default_rng(0),
        db.Problem(
            "subject -> opened -> clicked -> spend", "spend", manipulable=["subject"], levels={"spend": float}
        ),
    )
    agent = db.Agent(problem, policy="random", seed=0)

    def respond(_, actions):
        opened = rng.random(6_000) < 0.2 + 0.4 * actions["subject"]
        clicked = opened & (rng.random(6_000) < 0.5)
        lost = {"at random": rng.random(6_000) < 0.5, "after no opening": ~opened, "always": opened | True}[
            gone
        ]
        return {
            "opened": opened,
            "clicked": np.where(lost, np.nan, clicked),
            "spend": clicked * rng.gamma(4, 2.5, 6_000),
        }

    studies.run(agent, 6_000, respond, batch=6_000)
    table = agent.summary()
    assert table["mean"].to_list() == pytest.approx([1, 3], abs=0.2)
    assert "contradicted" not in table.columns


@pytest.mark.parametrize(
    ("diagram", "shifted", "said"),
    [
        ("x -> m -> y; {x z} -> y", ["m"], None),
        ("x -> m -> y; z -> y", ["m"], '"y" depends on "x"'),
        ("x -> m -> y; {x z} -> y", [], '"m" behaves differently in log 1'),
    ],
)
def test_a_fault_among_numbers_is_named_once_and_does_not_spoil_the_means(diagram, shifted, said):
    rng = np.random.default_rng(0)

    def rows(count, offset):
        x, z = rng.integers(2, size=count), rng.normal(size=count)
        m = x + offset + rng.normal(size=count)
        return {"x": x, "z": z, "m": m, "y": 0.5 * m - x + np.tanh(z) + rng.normal(size=count)}

    logs = [db.Log(rows(5_000, 1), do=["x"], shifted=shifted), db.Log(rows(3_000, 0), do=["x"])]
    agent = db.Agent(db.Problem(diagram, "y", levels=dict.fromkeys("mzy", float)), logs, seed=0)
    assert [text[: len(said)] for text in agent.contradictions()] == ([said] if said else [])
    assert agent.summary()["mean"].to_list() == pytest.approx([0, -0.5], abs=0.08)


def test_of_gives_another_variables_means_and_by_groups_a_number():
    rng = np.random.default_rng(0)
    age, offer = rng.uniform(20, 60, 8_000), rng.choice(["soft", "hard"], 8_000)
    left = rng.random(8_000) < np.where(offer == "hard", (age - 20) / 100, 0.05)
    problem = db.Problem(
        "{offer age} -> {sale left}",
        "sale",
        context=["age"],
        levels={"age": float, "offer": ["soft", "hard"]},
        costs={"offer": 0.1},
        manipulable=["offer"],
        allow_observe=False,
    )
    log = db.Log(
        {"age": age, "offer": offer, "left": left, "sale": rng.integers(2, size=8_000)}, do=["offer"]
    )
    for table in (
        db.Agent(problem, log).summary(by="age", of="left"),
        db.estimate(problem, log, by="age", of="left"),
    ):
        assert [round(float(text.split()[-1]), -1) for text in table["age"][::2]] == [30, 40, 50, 60]
        assert table["mean"].to_list() == pytest.approx(
            [0.05, 0.05, 0.05, 0.15, 0.05, 0.25, 0.05, 0.35], abs=0.03
        )
        assert table["action"][1] == {"offer": "hard"}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "Region"}, 'did you mean "region"'),
        ({"by": "region", "context": {"region": 1}}, "fixes"),
        ({"of": "price"}, "settled by"),
        ({"of": "mood"}, "has labels"),
        ({"of": "profit"}, "one recorded variable"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(asked, message):
    problem = db.Problem(
        "{price region} -> {sale mood}", "sale", context=["region"], levels={"mood": ["a", "b"]}
    )
    with pytest.raises(db.ProblemError, match=message):
        db.Agent(problem).summary(**asked)


def test_a_users_policy_gets_the_same_summary_without_sample_means():
    class Alternating(db.Policy):
        turn = 0

        def start(self, setup):
            return self

        def choose(self, rng, context):
            self.turn += 1
            return self.turn % 2

        def update(self, arm, context, observation):
            pass

    agent = db.Agent(db.Problem("x -> y", "y"), policy=Alternating())
    agent.update_many((made, {"y": made.action["x"] * (made.id < 20)}) for made in agent.choose_many(40))
    assert agent.summary()["mean"].to_list() == pytest.approx([0, 0.5])


def test_decimals_are_numbers_and_the_blanks_of_pandas_are_not_known():
    levels = {"region": ["north", "south"], "age": float, "y": float}
    agent = db.Agent(db.Problem("{x region age} -> y", "y", context=["region", "age"], levels=levels))
    agent.update(agent.choose({"region": pd.NA, "age": pd.NA}), {"y": Decimal("1.5")})
    agent.update(agent.choose({"region": " North", "age": Decimal(30)}), {"y": 2})
    assert agent.export()["region", "age", "y"].rows() == [(None, None, 1.5), ("north", 30, 2)]


def test_an_arm_that_a_study_dropped_gets_more_room_towards_the_leader():
    """The same rows, as a study's and as those of an experiment that was planned so."""
    rows = pl.DataFrame({"x": [0] * 100 + [1] * 2_000, "y": [1] * 20 + [0] * 80 + [1] * 600 + [0] * 1_400})
    problem = db.Problem("x -> y", "y")
    planned = db.estimate(problem, db.Log(rows, do=["x"]))
    export = rows.with_columns(set=pl.lit("x"), chosen_on=pl.lit(""), propensity=0.5)
    chosen = db.estimate(problem, db.Log(export.with_row_index("decision", 1)))
    assert chosen["mean"].to_list() == planned["mean"].to_list()
    assert chosen["high"][0] > planned["high"][0] + 0.015
    assert chosen["high"][1] == pytest.approx(planned["high"][1], abs=0.005)


@pytest.mark.parametrize("numeric", [True, False])
@pytest.mark.parametrize("told", ["never", "at random", "when the reward is high"])
def test_a_lever_need_not_be_reported_where_it_was_left_alone(numeric, told):
    """Left alone, each lever is 0."""
    levels = {"y": float} if numeric else {}
    problem = db.Problem("{a b} -> y", "y", levels=levels, settable={"a": [1], "b": [1]})
    agent, rng = db.Agent(problem, policy="random", seed=0), np.random.default_rng(0)
    for decision in agent.choose_many(2_000):
        mean = 0.2 + 0.25 * len(decision.action)
        y = rng.normal(mean, 0.3) if numeric else int(rng.random() < mean)
        is_told = {"never": False, "at random": rng.random() < 0.5, "when the reward is high": y > 0.4}[told]
        agent.update(decision, {"y": y} | ({"a": 0, "b": 0} | decision.action if is_told else {}))
    table = agent.summary()
    truth = [0.2 + 0.25 * len(arm) for arm in agent.arms]
    assert table["mean"].to_list() == pytest.approx(truth, abs=0.06)
    assert (table["high"] - table["low"]).max() < 0.15


def test_a_lever_without_a_path_to_another_variable_changes_it_by_nothing():
    world = db.World.random(
        db.Diagram.parse("a -> m -> y; b -> y; m <-> y"), "y", manipulable=["a", "b"], seed=0
    )
    agent, rng = db.Agent(world.problem, policy="random", seed=0), np.random.default_rng(0)
    agent.update_many((own, world.sample(rng, own.action)) for own in agent.choose_many(300))
    table = agent.summary(of="m", baseline={"a": 0, "b": 0})
    widths = (table["difference_high"] - table["difference_low"]).to_list()
    assert [width == 0 for width in widths] == [arm.get("a") == 0 for arm in agent.arms]
