"""What every policy must do."""

import copy

import numpy as np
import pytest

import dobandit as db
from dobandit.experiments import loop
from dobandit.policies.catalogue import POLICIES, resolve
from dobandit.policies.policy import generator

LEARNERS = [name for name in POLICIES if "transport" not in name and name not in ("posterior", "random")]
pytestmark = pytest.mark.parametrize("name", LEARNERS)


def lever(values=(0, 1), **keywords):
    """X=2 is plainly best and X=0 plainly worst."""
    equations = {"X": "N", "Y": lambda X, U: values[U <= 3 * X]}
    return db.World.from_equations(equations, {"N": [0.3, 0.3, 0.4], "U": [0.1] * 10}, reward="Y", **keywords)


def arrays(state):
    return (
        [part for field in state for part in arrays(field)] if isinstance(state, tuple) else [np.array(state)]
    )


def test_decisions_are_the_same_interpreted_compiled_and_live(name):
    world, policy, rounds = db.World.named("four-variable"), resolve(name), 150
    setup, ends = db.Setup(world.problem, db.Setup.of(world.problem).arms, seed=5), np.arange(1, rounds + 1)
    compiled = loop.run(
        policy, policy.start(setup), world.start(setup, None), setup, (generator(5), generator(6)), ends
    )

    interpreted = loop.Record(ends, np.empty(rounds), np.empty(rounds), np.empty_like(ends), np.empty((0, 0)))
    context, row = np.empty(0), np.empty(setup.encoding.width)
    loop.play(
        policy.start(setup),
        world.start(setup, None),
        generator(5),
        generator(6),
        context,
        row,
        5,
        interpreted,
    )

    agent, truth, rng, live = (
        db.Agent(world.problem, policy=name, seed=5),
        world.start(setup, None),
        generator(6),
        [],
    )
    for _ in range(rounds):
        decision = agent.choose()
        live.append(setup.arms.index(decision.action))
        truth.respond(rng, live[-1], context, row)
        agent.update(decision, dict(zip(world.problem.diagram.nodes, row[:-1].astype(int), strict=True)))
    assert compiled.arms.tolist() == interpreted.arms.tolist() == live
    assert len(set(live)) > 1


@pytest.mark.parametrize(
    ("keywords", "best"),
    [
        ({}, "do(X=2)"),
        ({"minimize": True}, "do(X=0)"),
        ({"costs": {"X": 0.6}}, "observe"),
        ({"values": (-50, 900)}, "do(X=2)"),
    ],
)
def test_it_learns_the_best_arm(name, keywords, best):
    traces = db.simulate(lever(**keywords), name, rounds=1_500, runs=4, traces=True).traces()
    assert (traces.filter(traces["round"] > 1_000)["arm"] == best).mean() > 0.8


def test_sampling_means_changes_nothing(name):
    setup = db.Setup.of(lever().problem)
    state = resolve(name).start(setup)
    state.update(1, np.empty(0), np.array([1.0, 1.0, 1.0]))
    before = copy.deepcopy(arrays(state))
    means = state.sample_means(generator(0), np.empty(0))
    assert means.shape == (3,)
    assert np.isfinite(means).all()
    for old, new in zip(before, arrays(state), strict=True):
        np.testing.assert_array_equal(old, new)


def test_seeds_decide_the_decisions_and_summaries_do_not(name):
    world = lever()

    def actions(seed, peek=False):
        agent, rng, taken = db.Agent(world.problem, policy=name, seed=seed), generator(0), []
        for step in range(40):
            if peek and step % 15 == 0:
                assert agent.summary().equals(agent.summary())
            taken.append(agent.choose())
            agent.update(taken[-1], world.sample(rng, taken[-1].action))
        return taken

    assert actions(1) == actions(1, peek=True) != actions(2)


def test_it_needs_nothing_but_the_reward(name):
    agent = db.Agent(db.World.named("front-door").problem, policy=name, seed=0)
    for _ in range(400):
        decision = agent.choose()
        agent.update(decision, {"Y": int(decision.action == {"X": 0})})
    assert agent.summary().sort("plays")["arm"][-1] == "do(X=0)"


def test_a_log_warms_it_and_an_arm_without_rows_is_still_tried(name):
    log = db.Log({"X": [0] * 300 + [1] * 300, "Y": [1] * 30 + [0] * 420 + [1] * 150}, do=["X"])
    agent = db.Agent(lever().problem, logs=[log], policy=name, seed=0)
    assert agent.summary()["mean"].to_list()[:2] == pytest.approx([0.1, 0.5], abs=0.03)
    assert {"X": 2} in [decision.action for decision in agent.choose_many(50)]


def test_a_log_without_rows_is_a_cold_start(name, tmp_path):
    (tmp_path / "old.csv").write_text("X,Y\n")
    warm, cold = (
        db.Agent(lever().problem, logs=logs, policy=name, seed=0)
        for logs in ([db.Log(tmp_path / "old.csv")], [])
    )
    assert warm.choose_many(30) == cold.choose_many(30)


def test_a_confounded_or_shifted_log_does_not_pass_for_plays(name):
    columns = {"X": [0, 1] * 500, "Y": [1, 0] * 500}
    for diagram, log in [
        ("X -> Y; X <-> Y", db.Log(columns)),
        ("X -> Y", db.Log(columns, do=["X"], shifted=["Y"])),
    ]:
        last = (
            db.Agent(db.Problem(diagram, "Y"), logs=[log], policy=name, seed=0).summary().row(-1, named=True)
        )
        assert last["high"] > 0.35
