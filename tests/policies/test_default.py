from pathlib import Path

import numpy as np
import pytest

import dobandit as db

INSTRUMENT = db.World.named("instrument")


def played(world, rounds, seed=0, **keywords):
    rng = np.random.default_rng(seed)
    agent = db.Agent(world.problem, logs=world.logs(rng), seed=seed, **keywords)
    for _ in range(rounds):
        context = world.sample_context(rng)
        decision = agent.choose(context)
        agent.update(decision, world.sample(rng, decision.action, context))
    return agent


def regrets(world, *policies, **keywords):
    return (
        db.simulate(world, policies, **{"rounds": 3_000, "runs": 12} | keywords).summary()["regret"].to_list()
    )


def test_it_is_far_below_thompson_and_a_log_lowers_it_further():
    world = db.World.named("six-variable")
    ours, plain = regrets(world, "auto", "thompson", runs=6)
    assert regrets(world.with_log(50_000), "auto", runs=6)[0] < ours < 0.4 * plain


def test_the_guard_escapes_a_wrong_diagram_and_the_bare_posterior_does_not():
    ours, bare = regrets(
        INSTRUMENT.believing("Z -> X -> Y"), "auto", db.CausalPosterior(guard=False), arms="mis"
    )
    assert ours < 120
    assert bare > 600


def test_the_summary_and_the_report_name_the_contradicted_assumption(cli):
    said = played(INSTRUMENT.believing("Z -> X -> Y"), 1_500, arms="mis").summary()["contradicted"][0]
    assert '"Y" ' in said
    assert "hidden cause" in said
    cli(
        "simulate",
        "instrument",
        "--believed",
        "Z -> X -> Y",
        "--arms",
        "mis",
        "--runs",
        2,
        "--log-rows",
        500,
        "--report",
        "r.html",
    )
    assert "hidden cause" in Path("r.html").read_text().partition('class="warning"')[2]


@pytest.mark.parametrize("declared", [True, False])
def test_only_an_undeclared_shift_is_reported(declared):
    def model(chance):
        return db.World.from_equations(
            {"X": "A", "M": "X ^ B", "Y": "M ^ C"},
            {"A": 0.5, "B": chance, "C": 0.1},
            reward="Y",
            manipulable=["X"],
        )

    agent = played(model(0.2).with_log(5_000, shifted=["M"], source=model(0.8), declared=declared), 600)
    assert agent.summary().sort("chance_best")["arm"][-1] == "do(X=1)"
    assert [text[:32] for text in agent.contradictions()[:1]] == (
        [] if declared else ['"M" behaves differently in log 1']
    )


class Shop(db.World):
    """Revenue with a long tail, through a mediator; the better price depends on a numeric context."""

    def __init__(self, scale, offset=0.0, context=()):
        self.scale, self.offset = scale, offset
        levels = {"price": [0, 1, 2], "revenue": float, "age": float}
        self.problem = db.Problem(
            "price -> buys -> revenue; age -> buys",
            "revenue",
            levels=levels,
            manipulable=["price"],
            context=context,
        )

    def chance(self, arm, age):
        return [0.1, 0.1 + 0.5 * age, 0.5 - 0.5 * age][arm.get("price", 0)]

    def sample_context(self, rng):
        return {"age": 1e6 + rng.random()} if self.problem.context else {}

    def mean(self, arm, context=None):
        return self.offset + self.scale * np.exp(0.5) * self.chance(
            arm, context["age"] - 1e6 if context else 0.5
        )

    def sample(self, rng, arm, context=None):
        age = context["age"] if context else 1e6 + rng.random()
        buys = rng.random() < self.chance(arm, age - 1e6)
        return {"age": age, "buys": buys, "revenue": self.offset + self.scale * buys * rng.lognormal()}


@pytest.mark.parametrize("policy", ["auto", "thompson"])
def test_a_numeric_reward_is_learned_in_any_units(policy):
    found = [
        regrets(Shop(scale, offset), policy, runs=3, workers=1)[0] / scale
        for scale, offset in [(1, 0), (1e-6, 0), (1e5, -1e9)]
    ]
    assert max(found) < 150  # Choosing at random loses 580.
    assert max(found) < 2 * min(found)


def test_a_numeric_context_changes_the_best_arm():
    ours, plain = regrets(Shop(1, context=["age"]), "auto", "thompson", runs=1, workers=1)
    assert max(ours, plain) < 200  # The best single arm loses 400.
    agent = played(Shop(1, context=["age"]), 2_000)
    assert [agent.summary(context={"age": 1e6 + age})["mean"].arg_max() for age in (0.05, 0.95)] == [2, 1]


def test_contexts_are_pooled_over_what_does_not_matter():
    noise = {"A": [1 / 40] * 40, "B": 0.5, "N": [0.25] * 4, "U": [0.1] * 10}
    equations = {"town": "A", "kind": "B", "X": "N", "Y": "U < 3 + 3 * (X == kind) + 0 * town"}
    world = db.World.from_equations(equations, noise, reward="Y", context=["town", "kind"])
    ours, plain = regrets(world, "auto", "thompson", runs=6)
    assert ours < 0.3 * plain
    problem = world.problem.replace(levels={**world.problem.levels, "town": range(41)})
    agent = db.Agent(problem, logs=db.Log(world.table(np.random.default_rng(0), 3_000)), seed=0)
    assert [agent.choose({"town": 40, "kind": kind}).action for kind in (0, 1)] == [{"X": 0}, {"X": 1}]


def test_a_confounded_context_is_evidence():
    equations = {"C": "U ^ V", "X": "U", "Y": "(X ^ V) if C else (X == U) & W"}
    world = db.World.from_equations(equations, {"U": 0.5, "V": 0.3, "W": 0.8}, reward="Y", context=["C"])
    assert db.simulate(world, rounds=3_000, runs=8).summary()["best_rate"][0] > 0.9


def test_a_tiny_log_of_numbers_counts():
    log = db.Log({"X": [0, 1] * 6, "Y": [1.0, 50, 2, 52, 1.5, 49, 1, 51, 2, 48, 1, 50]})
    assert (
        db.Agent(db.Problem("X -> Y", "Y", levels={"Y": float}), logs=log).summary()["chance_best"][1] > 0.99
    )


def test_a_rare_jackpot_is_found():
    equations = {"X": "N", "Y": "500 * J if X else 10 * S"}
    world = db.World.from_equations(
        equations, {"N": 0.5, "J": 0.02, "S": 0.3}, reward="Y", levels={"Y": float}
    )
    assert db.simulate(world, rounds=10_000, runs=8, workers=1).summary()["best_rate"][0] > 0.75


def test_a_context_that_matters_is_no_contradiction_and_the_summary_averages_over_it():
    equations = {"C": "A", "X": "B", "Y": "U < (4 + 2 * X if C else 8 - 7 * X)"}
    world = db.World.from_equations(
        equations, {"A": 0.5, "B": 0.5, "U": [0.1] * 10}, reward="Y", context=["C"]
    )
    assert [played(world, 500, seed).contradictions() for seed in range(4)] == [[]] * 4
    agent = played(world.with_log(8_000, do=["X"]), 0)
    agent.choose_many([{"C": 1}] * 32)
    assert agent.summary()["low", "high"].to_numpy() == pytest.approx(
        np.array([[0.58, 0.62], [0.33, 0.37]]), abs=0.02
    )


@pytest.mark.parametrize("size", [20, 400])
def test_results_in_batches_do_not_discredit_a_right_diagram(size):
    for seed in range(5):
        rng, agent = np.random.default_rng(seed), db.Agent(db.Problem("X -> Y", "Y"), seed=seed)
        for _ in range(400 // size):
            made = agent.choose_many(size)
            agent.update_many((d, {"Y": rng.random() < 0.02 + 0.3 * d.action["X"]}) for d in made)
        assert agent.contradictions() == []


def test_a_large_batch_is_spread_as_the_posterior_says():
    log = db.Log({"X": [0] * 20 + [1] * 20, "Y": [1] * 10 + [0] * 10 + [1] * 12 + [0] * 8}, do=["X"])
    agent = db.Agent(db.Problem("X -> Y", "Y"), logs=log, policy=db.CausalPosterior(guard=False), seed=0)
    share = np.mean([decision.action["X"] for decision in agent.choose_many(3_000)])
    draws = np.random.default_rng(0).beta([10.5, 12.5], [10.5, 8.5], (100_000, 2))
    assert share == pytest.approx(draws.argmax(axis=1).mean(), abs=0.08)


def test_logged_plays_that_the_diagram_cannot_fit_decide_the_summary():
    rng = np.random.default_rng(0)
    logs = [db.Log(INSTRUMENT.table(rng, 2_000, [name]), do=[name]) for name in "XZ"]
    for diagram in (INSTRUMENT.problem.diagram, "Z -> X -> Y"):
        agent = db.Agent(db.Problem(diagram, "Y"), logs=logs, arms="mis", seed=0)
        truth = [INSTRUMENT.mean(arm) for arm in agent.arms if arm]
        assert agent.arms[0] == {}
        assert agent.summary()["mean"][1:].to_list() == pytest.approx(truth, abs=0.05)
        assert bool(agent.contradictions()) == isinstance(diagram, str)


@pytest.mark.parametrize("levels", [float, [0, 1, 1000]])
def test_a_jackpot_that_only_the_log_has_shown_is_still_played(levels):
    rng, x = np.random.default_rng(0), np.arange(200_000) % 2
    y = np.where(x * rng.random(len(x)) > 0.999, 1000, rng.random(len(x)) < 0.3 - 0.2 * x)
    problem = db.Problem("X -> Y", "Y", levels={"Y": levels})
    agent = db.Agent(problem, logs=db.Log({"X": x, "Y": y}, do=["X"]), seed=0)
    for _ in range(500):
        decision = agent.choose()
        agent.update(decision, {"Y": int(rng.random() < 0.3 - 0.2 * decision.action["X"])})
    assert agent.summary()["plays"][1] > 400


@pytest.mark.parametrize("context", [{}, {"C": 1}])
def test_neighbours_in_a_large_batch_get_their_arms_independently(context):
    agent = db.Agent(db.Problem("C -> Y <- X", "Y", manipulable=["X"], context=context), seed=0)
    arms = [decision.action["X"] for decision in agent.choose_many([context] * 3_000)]
    assert abs(np.corrcoef(arms[1:], arms[:-1])[0, 1]) < 0.1
