import pickle

import numpy as np
import polars as pl
import pytest

import dobandit as db
from dobandit.live.store import snapshots

LEVELS = {"heat": db.Range(60, 140), "salt": ["a", "b", "c"], "purity": float, "yield": float}
LAB = db.Problem("{heat salt} -> purity -> yield", "yield", levels=LEVELS)


def purity(heat, salt):
    return {"a": 0.0, "b": 1.0, "c": 0.3}[salt] - ((heat - 105) / 25) ** 2


def result(rng, action):
    own = purity(**action) + rng.normal(0, 0.1)
    return {"purity": own, "yield": 50 + 10 * own + rng.normal()}


def play(agent, rounds, batch=4, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(rounds // batch):
        agent.update_many((own, result(rng, own.action)) for own in agent.choose_many(batch))
    return agent


def covered(table, truth):
    return np.mean((table["low"].to_numpy() < truth) & (truth < table["high"].to_numpy()))


@pytest.fixture(scope="module")
def played():
    return play(db.Agent(LAB, goal="best", seed=0), 48)


def test_it_recommends_the_peak_with_its_mean_and_lead(played):
    found = played.recommend(baseline=(usual := {"heat": 80, "salt": "a"}))
    truth = 50 + 10 * purity(**found.action)
    assert truth > 59.7
    assert abs(found.mean - truth) < 0.75 * (found.high - found.low) < 2  # three standard errors
    lead = truth - 50 - 10 * purity(**usual)
    assert abs(found.difference - lead) < 0.75 * (found.difference_high - found.difference_low) < 10


def test_a_verdict_needs_a_tolerance_and_says_what_it_rests_on(played):
    assert "needs a tolerance" in str(played.recommend())
    assert not played.recommend(tolerance=1e-3).settled
    found = played.recommend(tolerance=4)
    assert (found.settled, found.rests_on_diagram) == (True, True)


def test_a_summary_leads_with_the_recommendation(played):
    table, found = played.summary(), played.recommend()
    heats = table.unnest("action").filter(salt="b")["heat"].sort()
    assert len(table) <= 10
    assert (heats.diff().drop_nulls() > 3.9).all()
    assert (table["action"][0], table["mean"][0]) == (found.action, found.mean)
    assert 0 < table["plays"].sum() <= 48
    assert played.summary(of="purity")["mean"][0] == pytest.approx(purity(**found.action), abs=0.15)


def test_an_export_gives_the_curve_along_each_lever(played):
    table = db.estimate(LAB, db.Log(played.export())).unnest("action")
    truth = np.array([50 + 10 * purity(*row) for row in table["heat", "salt"].iter_rows()])
    assert table.filter(salt="b")["heat"].n_unique() >= 21
    assert set(table["salt"]) == {"a", "b", "c"}
    assert covered(table, truth) > 0.8


def test_a_batch_spreads_its_runs_before_and_after_results():
    agent = db.Agent(LAB, seed=0)
    heats = sorted(own.action["heat"] for own in agent.choose_many(8))
    assert np.diff([60, *heats, 140]).max() < 25
    assert len({own.action["heat"] for own in play(agent, 12).choose_many(8)}) >= 7


def test_a_rounded_setting_is_used_and_a_slip_is_refused():
    agent = db.Agent(LAB, seed=0)
    decision = agent.choose()
    assert decision.propensity is None
    with pytest.raises(db.DataError, match="more than a rounding"):
        agent.update(decision, {"heat": 60 + (decision.action["heat"] - 20) % 80, "yield": 1})
    agent.update(decision, {"heat": (made := round(decision.action["heat"])), "yield": 1})
    assert agent.export()["heat"].to_list() == [made]


def test_a_stored_study_decides_as_one_in_memory_across_restarts(store):
    kept, rng = db.Agent(LAB, seed=3), np.random.default_rng(0)
    db.Agent(LAB, seed=3, store=store).close()
    for day in range(6):
        with db.Agent.open(store) as agent:
            if day == 4:
                for own in (agent, kept):
                    assert own.amend(LAB.replace(settable={"heat": db.Range(100, 110)}, allow_observe=False))
            made = agent.choose_many(3)
            assert made == kept.choose_many(3)
            results = [
                (own, {"heat": round(own.action.get("heat", 70)), "salt": own.action["salt"]}) for own in made
            ]
            results = [(own, settings | result(rng, settings)) for own, settings in results]
            for own in (agent, kept):
                own.update_many(results)
            kept = pickle.loads(pickle.dumps(kept))
    assert all(100 <= own.action.get("heat", 100) <= 110 for own in made)


def test_a_snapshot_holds_all_that_a_search_has_learned(played):
    learner = played._keeper._learner
    restored = played._keeper.terms().resumed(snapshots.loads(snapshots.dumps(learner.learned)))
    assert restored.choose(49, [()] * 4) == learner.choose(49, [()] * 4)


def test_a_range_cannot_shrink_past_a_row(played):
    with pytest.raises(db.ProblemError, match=r"Decision \d+ has heat=.*use settable"):
        played.amend(LAB.replace(levels=LEVELS | {"heat": db.Range(100, 110)}))


def test_a_unit_keeps_its_setting_until_that_cannot_be_set():
    agent = db.Agent(LAB, seed=0)
    first = agent.choose(unit="oven")
    assert agent.choose(unit="oven") == first
    rest = db.Range(60, 61) if first.action["heat"] > 61 else db.Range(139, 140)
    agent.amend(LAB.replace(settable={"heat": rest}))
    assert agent.choose(unit="oven").id == 2


@pytest.mark.parametrize("policy", ["thompson", "kl-ucb", "ucb", "linucb", "z2-thompson", "z2-kl-ucb"])
def test_a_policy_that_needs_a_list_says_so(policy, tmp_path):
    with pytest.raises(db.ProblemError, match=f'"{policy}" needs a list of arms, but "heat"'):
        db.Agent(LAB, policy=policy, store=tmp_path / "s.db")
    assert not (tmp_path / "s.db").exists()


@pytest.mark.parametrize(("cost", "best"), [(0, {"dose"}), (3, set())])
def test_a_cost_can_make_leaving_the_lever_alone_best(cost, best):
    problem = db.Problem(
        "dose -> pain",
        "pain",
        levels={"dose": db.Range(0, 4), "pain": float},
        minimize=True,
        costs={"dose": cost},
    )
    agent, rng = db.Agent(problem, seed=0), np.random.default_rng(0)
    for _ in range(10):
        for decision in agent.choose_many(4):
            dose = decision.action.get("dose", rng.uniform(1, 3))
            agent.update(decision, {"dose": dose, "pain": (dose - 3) ** 2 + rng.normal(0, 0.2)})
    assert set(agent.recommend().action) == best


def test_the_best_price_follows_the_context():
    problem = db.Problem(
        "{price wealth} -> gain",
        "gain",
        context=["wealth"],
        levels={"price": db.Range(0, 10), "wealth": float, "gain": float},
    )
    agent, rng = db.Agent(problem, seed=0), np.random.default_rng(0)
    for _ in range(10):
        wealth = rng.uniform(2, 8, 10)
        made = agent.choose_many({"wealth": wealth})
        agent.update_many(
            (own, {"gain": rng.normal() - (own.action["price"] - w) ** 2})
            for own, w in zip(made, wealth, strict=True)
        )
    rule = agent.recommend_many({"wealth": [3.0, 5.0, 7.0]})
    assert rule["action"].struct.field("price").to_list() == pytest.approx([3, 5, 7], abs=0.5)
    assert rule["lead_low"][0] < 8 / 3 < rule["lead_high"][0]
    assert agent.recommend({"wealth": 6.0}).action["price"] == pytest.approx(6, abs=0.5)


def test_a_confounded_range_starts_without_a_log():
    agent = db.Agent(db.Problem("x -> y; x <-> y", "y", levels={"x": db.Range(0, 10)}), seed=0)
    agent.update_many((own, {"x": 5.0} | own.action | {"y": own.id % 2}) for own in agent.choose_many(6))
    assert set(agent.export()["x"]) > {5.0}
    assert 0 <= agent.choose().action.get("x", 0) <= 10
    found = agent.recommend(tolerance=1)
    assert found.settled is False
    assert "needs at least 20 results" in str(found)


def test_a_long_study_follows_a_peak_that_moves():
    agent, rng = (
        db.Agent(db.Problem("x -> y", "y", levels={"x": db.Range(0, 10), "y": float}), seed=0),
        np.random.default_rng(0),
    )
    for peak in [3] * 10 + [6] * 6:
        made = agent.choose_many(50)
        agent.update_many((own, {"y": rng.normal() - (own.action["x"] - peak) ** 2}) for own in made)
    assert np.median([own.action["x"] for own in made]) == pytest.approx(6, abs=0.7)
    found = agent.recommend()
    assert found.action["x"] == pytest.approx(6, abs=0.7)
    assert "changed near decision" in found.drift


@pytest.mark.parametrize(
    "levels", [np.sin(2 * np.pi * np.arange(24) / 7), np.arange(16) / 5], ids=["cycle", "rise"]
)
def test_a_weekly_cycle_or_a_rising_level_costs_no_rows(levels):
    problem = db.Problem("x -> y", "y", levels={"x": db.Range(0, 10), "y": float})
    agent, rng = db.Agent(problem, seed=0), np.random.default_rng(0)
    for level in levels:
        made = agent.choose_many(20)
        agent.update_many((own, {"y": level + rng.normal() - (own.action["x"] - 6) ** 2 / 8}) for own in made)
    found = agent.recommend()
    assert found.action["x"] == pytest.approx(6, abs=1)
    assert found.drift.startswith("the overall level has moved")


def test_arms_are_listed_while_no_set_holds_the_range():
    problem = db.Problem("dose -> z -> y", "y", levels={"dose": db.Range(0, 1)})
    agent = db.Agent(problem, seed=0)
    assert agent.arms == [{"z": 0}, {"z": 1}]
    for limit in ({}, {"z": [0]}, {}):
        agent.amend(problem.replace(settable=limit))
        for own in agent.choose_many(15):
            known = {"dose": 0.5, "z": 1} | own.action
            agent.update(own, known | {"y": known["z"]})
        assert bool(agent.arms) == (not limit)
    assert agent.recommend().action == {"z": 1}


def test_a_million_arms_are_searched():
    slots, rng = [f"slot{index}" for index in range(10)], np.random.default_rng(0)
    levels, effects = dict.fromkeys(slots, range(4)) | {"y": float}, rng.normal(size=(10, 4))
    agent = db.Agent(db.Problem(f"{{{' '.join(slots)}}} -> y", "y", levels=levels), seed=0)

    def mean(action):
        return effects[range(10), [action[name] for name in slots]].sum()

    for _ in range(8):
        agent.update_many((own, {"y": mean(own.action) + rng.normal()}) for own in agent.choose_many(50))
    assert mean(agent.recommend().action) > effects.max(axis=1).sum() - 1


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_confounded_log_gives_the_curve_only_with_its_confounder(is_recorded):
    rng = np.random.default_rng(0)
    frail = rng.normal(size=600)
    dose = (2 + 0.5 * frail + rng.normal(0, 0.8, 600)).clip(0, 4)
    table = pl.DataFrame(
        {"frail": frail, "dose": dose, "y": np.sin(dose) - 2 * frail + rng.normal(0, 0.3, 600)}
    )
    problem = db.Problem(
        "frail -> {dose y}; dose -> y", "y", levels={"frail": float, "dose": db.Range(0, 4), "y": float}
    )
    found = (
        db.estimate(problem, db.Log(table, unrecorded=[] if is_recorded else ["frail"]))
        .unnest("action")
        .drop_nulls("dose")
    )
    assert set(found["identified"]) == {is_recorded}
    truth = np.sin(found["dose"].to_numpy())
    assert covered(found, truth) > 0.9
    assert not is_recorded or (found["high"] - found["low"]).median() < 0.5
