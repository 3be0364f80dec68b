"""A diagram that lacks an edge on the way from a lever to the reward."""

import numpy as np
import polars as pl
import pytest
from intervals import covers, errors

import dobandit as db
from benchmarks import observational as worlds
from benchmarks.studies import run


def test_a_cause_that_the_diagram_left_out_hides_no_effect_that_it_carries():
    found = errors(map(worlds.unlinked, range(8)))
    assert np.abs(found).max() < 3


@pytest.mark.parametrize("kind", ["trial", "targeted"])
@pytest.mark.parametrize("numeric", [False, True])
def test_an_effect_of_a_lever_that_was_set_is_not_held_fixed(kind, numeric):
    world = worlds.forgotten(0, kind, numeric)
    table, effect = world.estimate(), world.truth[1] - world.truth[0]
    assert 0.3 < table["difference_low"][1] < effect < table["difference_high"][1]
    assert '"m" depends on "x"' in table["contradicted"][0]


@pytest.mark.parametrize("kind", ["observed", "confounder"])
def test_where_the_lever_was_observed_the_interval_allows_for_either_direction(kind):
    world = worlds.forgotten(0, kind)
    table = world.estimate()
    assert covers(table, world.truth)
    assert "whose direction the logs cannot show" in table["note"][1]


def test_a_studys_summary_agrees_with_its_verdict():
    rng = np.random.default_rng(0)
    problem = db.Problem("{x clicked} -> y", "y", manipulable=["x"], levels={"y": float})
    agent = db.Agent(problem, seed=0, goal="best")

    def respond(_, action):
        clicked = 1 * (rng.random(100) < 0.2 + 0.5 * action["x"])
        return {"clicked": clicked, "y": 2 * clicked - 0.5 * action["x"] + rng.normal(size=100)}

    run(agent, 800, respond, batch=100)
    found = agent.recommend(baseline={"x": 0})
    assert (found.settled, found.action) == (True, {"x": 1})
    assert 0 < found.difference_low < 0.5 < found.difference_high


@pytest.mark.parametrize("diagram", ["x -> m; y", "x; m -> y"])
def test_a_lever_without_a_path_to_the_reward_may_still_matter(diagram):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=2_000)
    m = rng.random(2_000) < 0.2 + 0.25 * x
    log = db.Log({"x": x, "m": m, "y": rng.random(2_000) < 0.03 + 0.4 * m}, do=["x"])
    table = db.estimate(db.Problem(diagram, "y", manipulable=["x"]), log, arms="all")
    assert covers(table.filter(pl.col("arm") != "observe"), np.array([0.11, 0.21]))
