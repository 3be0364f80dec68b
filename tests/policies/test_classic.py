import numpy as np
import pytest
from scipy import optimize, special, stats

import dobandit as db
from dobandit.models.moments import no_moments
from dobandit.policies.catalogue import POLICIES, is_deterministic, resolve
from dobandit.policies.rules.divergence import entropy, share_highest, upper_bound


def exact_bound(mean, radius):
    def excess(q):
        return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - radius

    return (
        1.0
        if mean == 1 or excess(1 - 1e-14) < 0
        else optimize.brentq(excess, max(mean, 1e-300), 1 - 1e-14, xtol=1e-14)
    )


@pytest.mark.parametrize("mean", [0, 1e-4, 0.2, 0.5, 0.9, 0.9999, 1])
def test_the_kl_bound_is_the_root(mean):
    for radius in (1e-7, 1e-3, 0.1, 2, 30):
        assert upper_bound(mean, entropy(mean), radius) == pytest.approx(exact_bound(mean, radius), abs=1e-7)


def test_kl_ucb_shares_its_chance_between_the_highest_bounds():
    rng = np.random.default_rng(0)
    for _ in range(500):
        plays = rng.integers(1, 60, 6)
        means, costs = rng.binomial(plays, rng.random(6)) / plays, rng.choice([0, 0, 0.1, 0.3], 6)
        allowance = np.log(plays.sum()) + 3 * np.log(np.log(plays.sum()))
        bounds = np.array([exact_bound(m, allowance / n) for m, n in zip(means, plays, strict=True)]) - costs
        moments, chances = no_moments(6), np.zeros(6)
        moments["count"], moments["mean"] = plays, means
        share_highest(moments, np.array(list(map(entropy, means))), costs, plays.sum(), chances)
        assert chances.sum() == pytest.approx(1)
        assert chances @ bounds == pytest.approx(bounds.max(), abs=1e-6)
        assert len(set(chances[bounds == bounds.max()])) == 1


def test_thompson_plays_each_arm_as_often_as_it_is_best():
    agent = db.Agent(db.Problem("X -> Y", "Y"), policy="thompson", seed=0)
    batch = agent.choose_many(60)
    for level, results in {0: [1, 1, 1, 0], 1: [1, 0, 0]}.items():
        for decision, result in zip((d for d in batch if d.action["X"] == level), results, strict=False):
            agent.update(decision, {"Y": result})
    chance = stats.beta(4, 2).expect(stats.beta(2, 3).cdf)
    assert np.mean([d.action["X"] == 0 for d in agent.choose_many(20_000)]) == pytest.approx(chance, abs=0.01)


@pytest.mark.parametrize("name", [name for name in POLICIES if is_deterministic(resolve(name))])
def test_a_deterministic_rule_draws_nothing_since_agents_give_it_no_stream(name):
    problem = db.Problem("{C X} -> Y", "Y", context=["C"], allow_observe=False)
    rule = resolve(name).rule(db.Setup(problem, [{"X": 0}, {"X": 1}]))
    rng = np.random.default_rng(0)
    assert rule.chances(rng, np.zeros((1, 1))).tolist() == [[0.5, 0.5]]
    assert rng.random() == np.random.default_rng(0).random()
