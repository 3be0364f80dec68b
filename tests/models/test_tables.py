"""The sampler against exact posteriors, and the default policy on what real problems have."""

import numpy as np
import pytest

import dobandit as db
from dobandit.models.tables import posterior, start


def draws_of(problem, *logs):
    """[draw, arm]"""
    setup, rng = db.Agent(problem, logs=logs, seed=0).setup, np.random.default_rng(0)
    model, parts = start.start(setup, 128, rng), []
    for _ in range(50):
        model.refresh(rng)
        parts.append(model.draw(rng, setup.actions, np.empty((1, 0)), 80)[0])
    return np.concatenate(parts)


def posterior_of(problem, *logs):
    draws = draws_of(problem, *logs)
    return np.c_[draws.mean(axis=0), np.quantile(draws, [0.025, 0.975], axis=0).T]


def weighted(values, weights):
    order = np.argsort(values)
    ends = values[order][np.searchsorted(np.cumsum(weights[order]) / weights.sum(), [0.025, 0.975])]
    return [np.average(values, weights=weights), *ends]


def test_a_confounded_posterior_matches_importance_sampling_from_the_prior():
    rng, draws = np.random.default_rng(0), 400_000
    u, x, y = (
        rng.dirichlet([0.5] * 3, draws),
        rng.beta(0.5, 0.5, (draws, 3)),
        rng.beta(0.5, 0.5, (2, draws, 3)),
    )
    do = (u * y).sum(-1)
    seen = {(1, 1): (u * x * y[1]).sum(-1), (0, 0): (u * (1 - x) * (1 - y[0])).sum(-1)}
    observe = (u * (x * y[1] + (1 - x) * y[0])).sum(-1)
    weights = seen[1, 1] ** 30 * seen[0, 0] ** 5 * (1 - do[1]) ** 2 * do[0] * observe
    observed = db.Log({"X": [1] * 30 + [0] * 5 + [None], "Y": [1] * 30 + [0] * 5 + [1]})
    with pytest.warns(UserWarning, match="empty cell"):
        found = posterior_of(
            db.Problem("X -> Y; X <-> Y", "Y"), observed, db.Log({"X": [1, 1, 0], "Y": [0, 0, 1]}, do=["X"])
        )
    assert found == pytest.approx(
        np.array([weighted(values, weights) for values in (observe, *do)]), abs=0.06
    )


def test_a_shifted_log_with_a_variable_that_is_hidden_now_matches_too():
    rng, draws = np.random.default_rng(0), 400_000
    z, w, y = (
        rng.beta(0.5, 0.5, draws),
        rng.beta([[0.5], [20.5]], [[20.5], [0.5]], (2, draws)),
        rng.beta([[0.5], [20.5]], [[20.5], [0.5]], (2, draws)),
    )
    weights = (z * w[1] + (1 - z) * w[0]) ** 2 * (z * (1 - w[1]) + (1 - z) * (1 - w[0])) ** 8
    problem = db.Problem("Z [latent]; Z -> {W Y}", "Y", manipulable=[])
    old = db.Log(dict.fromkeys("ZWY", [0, 1] * 20), shifted=["Z"])
    now = db.Log({"W": [1] * 2 + [0] * 8}, unrecorded=["Y"])
    assert posterior_of(problem, old, now)[0] == pytest.approx(
        weighted(z * y[1] + (1 - z) * y[0], weights), abs=0.03
    )


def test_intervals_hold_the_truth_at_about_their_rate():
    hits, rng = [], np.random.default_rng(0)
    for seed in range(12):
        world = db.World.random(db.World.named("four-variable").problem.diagram, "Y", seed=seed)
        agent = db.Agent(world.problem, seed=seed)
        for _ in range(300):
            decision = agent.choose()
            agent.update(decision, world.sample(rng, decision.action))
        summary = agent.summary()
        assert "contradicted" not in summary.columns
        hits += [
            low <= world.mean(arm) <= high
            for arm, (low, high) in zip(agent.arms, summary["low", "high"].rows(), strict=True)
        ]
    assert 0.9 <= np.mean(hits) <= 0.995


def test_a_batch_is_spread_as_the_posterior_says_but_leans_to_the_leader():
    world = db.World.named("six-variable")
    log = db.Log(world.table(np.random.default_rng(0), 40))
    agent, draws = db.Agent(world.problem, logs=log, seed=0), draws_of(world.problem, log)
    chances = np.bincount(draws.argmax(axis=1), minlength=len(agent.arms)) / len(draws)
    actions = [decision.action for decision in agent.choose_many(3_000)]
    shares = [actions.count(arm) / 3_000 for arm in agent.arms]
    likely = [share / chance for share, chance in zip(shares, chances, strict=True) if chance > 0.1]
    assert (len(likely) > 1, min(likely) > 0.25) == (True, True)
    assert sum(share for share, chance in zip(shares, chances, strict=True) if chance < 0.01) < 0.02
    assert shares[chances.argmax()] > chances.max()


def test_a_cause_with_many_states_can_make_observing_best():
    world = db.World.from_equations({"X": "U", "Y": "X == U"}, {"U": [1 / 8] * 8}, reward="Y")
    assert db.simulate(world, rounds=2_000, runs=5, workers=1).summary()["regret"][0] < 80


def test_rows_still_count_when_the_cells_are_full(monkeypatch):
    for module in (start, posterior):
        monkeypatch.setattr(module, "MOST_CELLS", 16)
    for world in (db.World.named("four-variable"), db.World.named("four-variable").with_log(2_000)):
        assert db.simulate(world, rounds=3_000, runs=10).summary()["best_rate"][0] > 0.7


def test_hidden_variables_in_any_number_get_an_affordable_model():
    diagram = db.Diagram.random(14, seed=1, bidirected=16)
    world = db.World.random(diagram, max_set_size=1)
    ours, plain = db.simulate(world, ["auto", "thompson"], rounds=1_500, runs=2, workers=1).summary()[
        "regret"
    ]
    assert ours < 1.5 * plain
