import numpy as np
import pytest

import dobandit as db
from dobandit.experiments.searched import Optimum

PUBLISHED = {"toy": 2.172, "toy-narrow": 1.464, "psa": -5.155, "dropwave": 0.743, "alpine": 48.335}
LAB = {"levels": {"x": db.Range(0, 4)}, "reward": "y"}
PEAK = db.World.from_equations(
    {"x": "u", "y": "noise - (x - 3) ** 2"}, {"u": "uniform(0, 4)", "noise": "normal(0, 0.3)"}, **LAB
)


@pytest.mark.parametrize(("name", "best"), PUBLISHED.items())
def test_regret_is_against_the_published_best(name, best):
    world = db.World.named(name)
    setup = db.Setup.of(world.problem)
    arm = dict.fromkeys(setup.searched[-1], 0.5)
    assert Optimum(setup, world).shortfall(arm, {})[0] + world.mean(arm) == pytest.approx(best, rel=0.01)


def test_a_simulation_counts_the_true_regret_of_each_setting():
    results = db.simulate(PEAK, ["auto", "random"], rounds=25, runs=2, traces=True)
    traces = results.traces().filter(policy="auto", run=0)
    settings = traces["arm"].str.extract("=(.*)\\)").cast(float).to_numpy()
    assert traces["regret"].to_numpy() == pytest.approx(np.square(settings - 3).cumsum(), abs=0.01)
    auto, random = results.summary()["regret"]
    assert auto < random / 2


def test_the_goal_best_ends_with_a_shortfall_and_a_verdict(tmp_path):
    results = db.simulate(PEAK.with_log(10, do=["x"]), goal="best", tolerance=0.5, rounds=20, runs=1)
    (row,) = results.summary().to_dicts()
    assert (row["settled"], row["wrong"]) == (1, 0)
    assert row["shortfall"] < 0.1
    assert "How long a study takes" in results.report(tmp_path / "r.html").read_text()


def test_a_random_world_keeps_a_range_within_its_ends():
    world = db.World.random("x -> y; x <-> y", "y", levels={"x": db.Range(2, 3)})
    for do in ([], ["x"]):
        settings = world.table(np.random.default_rng(0), 500, do)["x"]
        assert 2 <= settings.min() < 2.2 < 2.8 < settings.max() <= 3
