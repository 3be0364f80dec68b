import csv
import multiprocessing
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import dobandit as db
from benchmarks.propensities import error, first_decisions, misses, play, ties, worlds
from dobandit.policies.rules.choice import win_shares

WORLDS = worlds()
SIMPLE = db.Problem("X -> Y", "Y", levels={"X": range(4)})


class Stubborn(db.Policy):
    def start(self, setup):
        return self

    def choose(self, rng, context):
        return 0

    def update(self, arm, context, observation):
        pass


@pytest.mark.parametrize("batch", [1, 200])
@pytest.mark.parametrize("world", WORLDS.values(), ids=list(WORLDS))
def test_with_a_floor_each_arms_weights_add_up_to_the_number_of_decisions(world, batch):
    rng = np.random.default_rng(0)
    agent = db.Agent(world.problem, world.logs(rng), floor=0.3, seed=0)
    made = play(agent, world, rng, 6_000, batch)
    assert min(decision.propensity for decision in made) >= 0.3 / len(agent.arms) - 1e-12
    assert np.abs(misses(made, agent.arms)).max() < 3.5


def play_stored(store, seed):
    with db.Agent.open(store) as agent:
        return play(agent, db.World.named("front-door"), np.random.default_rng(seed), 600, batch=3)


def test_two_processes_on_one_store_weigh_as_one_does(store):
    with db.Agent(db.World.named("front-door").problem, store=store, floor=0.3, seed=0) as agent:
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            one, other = pool.starmap(play_stored, [(store, 1), (store, 2)])
        assert sorted(one + other) == [entry.decision() for entry in agent.history()]
        assert np.abs(misses(one + other, agent.arms)).max() < 3.5


def test_even_at_a_tie_a_propensity_is_how_often_other_seeds_draw_that_action():
    _, *study = next(ties())
    assert error(first_decisions(*study, 100)) < 0.05


@pytest.mark.parametrize("world", WORLDS.values(), ids=list(WORLDS))
def test_a_propensity_is_how_often_a_large_batch_draws_that_action(world):
    rng = np.random.default_rng(0)
    play(agent := db.Agent(world.problem, world.logs(rng), seed=0), world, rng, 30)
    assert error(agent.choose_many([world.sample_context(rng)] * 20_000)) < 0.05


def test_thompsons_propensity_is_the_posterior_chance_of_being_best():
    log = db.Log({"X": [0] * 20 + [1] * 10, "Y": [1] * 12 + [0] * 14 + [1] * 4}, do=["X"])
    exact = integrate.quad(lambda x: stats.beta.pdf(x, 13, 9) * stats.beta.cdf(x, 5, 7), 0, 1)[0]
    made = db.Agent(db.Problem("X -> Y", "Y"), log, policy="thompson", seed=0).choose_many(30_000)
    own = [decision.propensity for decision in made if decision.action == {"X": 0}]
    assert (np.mean(own), len(own) / len(made)) == pytest.approx((exact, exact), abs=0.02)


def test_a_policy_that_does_not_draw_says_so():
    agent = db.Agent(SIMPLE, policy="ucb", floor=0.2, seed=0)
    for _ in range(50):
        agent.update(decision := agent.choose(), {"Y": int(decision.action == {"X": 2})})
    assert {round(decision.propensity, 9) for decision in agent.choose_many(300)} == {0.05, 0.85}


def test_your_own_choose_has_no_propensity_but_gets_the_floor():
    made = db.Agent(SIMPLE, policy=Stubborn(), floor=0.4, seed=0).choose_many(4_000)
    assert {decision.propensity for decision in made} == {None}
    drawn = Counter(decision.action["X"] for decision in made)
    assert [drawn[level] / 4_000 for level in range(4)] == pytest.approx([0.7, 0.1, 0.1, 0.1], abs=0.025)


@pytest.mark.parametrize("policy", ["ucb", Stubborn()])
def test_a_simulation_pays_for_its_floor(policy):
    world = db.World.from_equations({"X": "U", "Y": "X == 0"}, {"U": 0.5}, reward="Y")
    regret = db.simulate(world, policy, floor=0.5, rounds=2_000, runs=4).summary()["regret"][0]
    assert regret == pytest.approx(500, rel=0.06)


@pytest.mark.parametrize("floor", [-0.1, 1.5, float("nan"), "0.1", True, None])
def test_a_floor_that_is_no_share_is_refused(floor):
    with pytest.raises(db.InputError, match="floor"):
        db.Agent(SIMPLE, floor=floor)


def test_an_export_has_propensities_and_with_a_store_times(store):
    before = datetime.now(UTC)
    for kept in (None, store):
        with db.Agent(SIMPLE, store=kept, floor=0.1, seed=0) as agent:
            made = agent.choose_many(30)
            agent.update_many((decision, {"Y": 1}) for decision in made)
            table = agent.export()
        assert table["propensity"].to_list() == [decision.propensity for decision in made]
        assert ("decided_at" in table.columns) == (kept is not None)
    assert table["decided_at"].is_between(before, datetime.now(UTC)).all()
    with db.Agent.open(store) as agent:
        assert (agent.floor, agent.export().equals(table)) == (0.1, True)


def test_variables_named_like_our_columns_keep_their_names_through_files(cli):
    Path("p.toml").write_text(
        'diagram = "Propensity -> decided_at <- X"\nreward = "decided_at"\ncontext = ["Propensity"]'
    )
    cli("start", "p.toml", "s.db", "--floor", 1, "--seed", 0)
    cli("next", "s.db", "--count", 5, "--context", "Propensity=1", "--out", "batch.csv")
    pl.read_csv("batch.csv").with_columns(decided_at=1).write_csv("back.csv")
    assert cli("record", "s.db", "--file", "back.csv", "--json")["new"] == 5
    cli("export", "s.db", "out.csv")
    row = next(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert (row["Propensity"], row["decided_at"], row["dobandit propensity"]) == ("1", "1", "0.5")
    assert datetime.fromisoformat(row["dobandit decided_at"]).tzinfo == UTC
    assert len(db.Log("out.csv").read(db.Problem.read("p.toml"))) == 5
    assert cli("status", "s.db", "--json")["floor"] == 1


@pytest.mark.parametrize("own", ["", ",Propensity"])
def test_an_earlier_batch_given_as_contexts_gets_its_new_propensities(cli, own):
    Path("p.toml").write_text('diagram = "C -> Y <- X"\nreward = "Y"\ncontext = ["C"]')
    Path("0.csv").write_text(f"C{own}\n" + f"1{own and ',7'}\n" * 4)
    cli("start", "p.toml", "s.db", "--seed", 0)
    for week in (1, 2, 3):
        made = cli("next", "s.db", "--contexts", f"{week - 1}.csv", "--out", f"{week}.csv", "--json")
        cli("record", "s.db", made[0]["id"], "Y=1")
        chances = [decision["propensity"] for decision in made]
        expected = {"dobandit propensity": chances, "Propensity": [7] * 4} if own else {"propensity": chances}
        assert pl.read_csv(f"{week}.csv").select("^.*ropensity$").to_dict(as_series=False) == expected


def test_a_first_batch_over_many_equal_arms_tries_nearly_all():
    made = db.Agent(db.Problem("X -> Y", "Y", levels={"X": range(100)}), seed=0).choose_many(1_000)
    drawn = Counter(decision.action["X"] for decision in made)
    assert (len(drawn) > 85, max(drawn.values()) < 60, error(made) < 0.05) == (True, True, True)


@pytest.mark.parametrize(
    ("drawn", "message"), [(np.full((1, 8, 4), np.nan), "NaN"), (np.ones((1, 4, 8)), "each action")]
)
def test_a_model_that_draws_nonsense_gives_no_chances(drawn, message):
    with pytest.raises(ValueError, match=message):
        win_shares(drawn, np.zeros(4))
