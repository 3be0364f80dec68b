"""What every built-in policy must do, on a diagram or with a proxy."""

import copy
import pickle
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import dobandit as db
from dobandit.compiler import drivers
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.data.streams import generator
from dobandit.experiments import loop
from dobandit.policies.catalogue import POLICIES, resolve

LEARNERS = [name for name in POLICIES if "transport" not in name and name not in ("posterior", "random")]
NUMERIC = db.World.from_equations(
    {"C": "A", "X": "U", "Y": "N + (X == C) + 0.5 * U"},
    {"A": [0.2, 0.3, 0.5], "U": 0.4, "N": [0.25] * 4},
    reward="Y",
    context=["C"],
    levels={"C": float, "Y": float},
)
WORLDS = {
    "diagram": db.World.named("four-variable"),
    "numbers": NUMERIC,
    "proxy": db.World.named("binary-proxy", source=0.1, target=0.9),
}
CASES = [
    *((name, "diagram") for name in [*LEARNERS, "random"]),
    *((name, "numbers") for name in ("auto", "thompson", "linucb")),
    *((name, "proxy") for name in ("auto", "binary-transport")),
    pytest.param(
        (db.VAETransport(epochs=5), "proxy"),
        marks=pytest.mark.skipif(not find_spec("jax"), reason="needs the extra neural"),
    ),
]


@pytest.fixture(params=CASES, ids=lambda case: f"{resolve(case[0]).name} on {case[1]}")
def case(request):
    """A policy, a world, and the setup of a study there."""
    world = WORLDS[request.param[1]]
    logs = [log.read(world.problem) for log in world.logs(generator(0))]
    return resolve(request.param[0]), world, replace(db.Setup.of(world.problem), logs=logs, seed=5)


@pytest.fixture(params=LEARNERS)
def name(request):
    return request.param


def rows_of(world, setup, count):
    rng = generator(1)
    arms, contexts, observations = rng.integers(len(setup.arms), size=count), [], []
    for arm in arms:
        context = world.sample_context(rng)
        contexts.append(setup.encoding.context(context))
        result = world.sample(rng, setup.arms[arm], context)
        observations.append(setup.encoding.observation(setup.arms[arm], contexts[-1], result))
    rows = setup.rows(arms, np.array(contexts, dtype=float), np.array(observations), np.ones(count))
    return rows._replace(order=np.arange(1, count + 1))


def part(rows, which):
    actions = Actions(*(column[which] for column in rows.actions))
    return Rows(*(actions if column is rows.actions else column[which] for column in rows))


def means_after(policy, setup, contexts, *blocks):
    rule, rng = policy.rule(setup), generator(2)
    for rows in blocks:
        rule.update(rng, rows)
    model = rule.belief().model
    for _ in range(30):
        model.refresh(rng)
    return model.draw(rng, setup.actions, contexts, 500).mean(axis=1)


def steps(agent, world, rounds, peek=False):
    taken = []
    for step in rounds:
        if peek and step % 25 == 0:
            assert agent.summary().equals(agent.summary())
        context = world.sample_context(rng := generator(step))
        taken.append(agent.choose(context))
        agent.update(taken[-1], world.sample(rng, taken[-1].action, context))
    return taken


def test_chances_sum_to_one_and_neither_they_nor_draws_change_anything(case):
    policy, world, setup = case
    rule, rows = policy.rule(setup), rows_of(world, setup, 30)
    rule.update(generator(0), rows)
    twin, contexts = copy.deepcopy(rule), rows.contexts[:3]
    chances = rule.chances(generator(3), contexts)
    assert chances.shape == (3, len(setup.arms))
    assert chances.min() >= 0
    assert chances.sum(axis=1) == pytest.approx(1)
    last = Actions(*(column[:0:-1].copy() for column in setup.actions))
    drawn = rule.belief().model.draw(generator(4), last, contexts, 7)
    assert drawn.shape == (3, 7, len(setup.arms) - 1)
    assert np.isfinite(drawn).all()
    for own in (rule, twin):
        own.update(generator(5), rows)
    assert np.array_equal(rule.chances(generator(6), contexts), twin.chances(generator(6), contexts))


def test_a_negative_weight_takes_a_row_back(case):
    policy, world, setup = case
    if policy.name == "vae-transport":
        pytest.skip("a gradient step cannot be undone; test_vae.py checks its replay buffer")
    rows = rows_of(world, setup, 300)
    right, lowest = part(rows, slice(200, None)), rows.observations[rows.observations[:, -1].argmin()]
    wrong = right._replace(observations=right.observations.copy())
    wrong.observations[:, [setup.encoding.slots[setup.problem.reward], -1]] = lowest[
        [setup.encoding.slots[setup.problem.reward], -1]
    ]
    singly = [part(rows, slice(row, row + 20)) for row in range(0, 200, 20)]
    swaps = part(right, np.arange(100).repeat(2))
    swaps.observations[1::2], swaps.weights[1::2] = wrong.observations, -1
    expected, mended, unmended = (
        means_after(policy, setup, rows.contexts[:4], *singly, *later)
        for later in ([right], [wrong, swaps], [wrong])
    )
    assert np.abs(mended - expected).mean() <= max(0.3 * np.abs(unmended - expected).mean(), 0.03)


def test_a_row_whose_action_is_not_on_offer_is_no_play_of_another(case):
    policy, world, setup = case
    rows = rows_of(world, setup, 400)
    rows = part(rows, rows.actions.arms == 0)
    fewer = replace(setup, arms=setup.arms[1:], _plans={})
    retired = rows._replace(actions=Actions(rows.actions.values, np.full(len(rows.order), NOT_OFFERED)))
    before, after = (means_after(policy, fewer, rows.contexts[:1], *blocks) for blocks in ([], [retired]))
    if policy.name == "binary-transport" or (policy.name == "auto" and not setup.problem.has_proxy):
        # One learns from the proxy alone, and tables learn by value, from any action.
        assert not np.array_equal(after, before)
    else:
        assert after == pytest.approx(before, abs=0.05)


def test_a_run_is_the_same_interpreted_and_compiled(case, monkeypatch):
    policy, world, setup = case
    setup = replace(setup, propensities=False)

    def run():
        truth, rngs = world.start(setup, generator(1)), (generator(5), generator(6))
        record = loop.run(policy.rule(setup), truth, setup, rngs, np.arange(1, 121), floor=0.1)
        return record.arms.tolist(), record.regret.tolist()

    monkeypatch.setattr(drivers, "_is_worth_compiling", lambda *_: True)
    compiled = run()
    monkeypatch.setattr(drivers, "_is_worth_compiling", lambda *_: False)
    monkeypatch.setattr(loop, "can_compile", lambda _: False)
    assert run() == compiled
    assert len(set(compiled[0])) > 1


def test_seeds_decide_the_decisions_and_summaries_do_not(case):
    policy, world, _ = case

    def decisions(seed, peek=False):
        agent = db.Agent(world.problem, world.logs(generator(0)), policy=policy, seed=seed, floor=0.3)
        return steps(agent, world, range(50), peek)

    assert decisions(1) == decisions(1, peek=True) != decisions(2)


@pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))], ids=["deepcopy", "pickle"]
)
def test_a_copy_decides_alike(case, copied):
    policy, world, _ = case
    agent = db.Agent(world.problem, world.logs(generator(0)), policy=policy, seed=1)
    steps(agent, world, range(41))
    twin = copied(agent)
    assert steps(twin, world, range(41, 70)) == steps(agent, world, range(41, 70))


def test_a_reopened_study_decides_as_an_uninterrupted_one(case, tmp_path, monkeypatch):
    policy, world, _ = case
    monkeypatch.setattr("dobandit.live.store.replica._SNAPSHOT_EVENTS", 130)
    keywords = {"logs": world.logs(generator(0)), "policy": policy, "seed": 3, "floor": 0.1}
    db.Agent(world.problem, store=tmp_path / "s.db", **keywords).close()
    made = []
    for first in range(0, 120, 40):
        with db.Agent.open(tmp_path / "s.db") as agent:
            made += steps(agent, world, range(first, first + 40))
    assert made == steps(db.Agent(world.problem, **keywords), world, range(120))


def test_a_users_policy_can_build_on_it(case):
    policy, world, setup = case
    state, rows = policy.start(setup), rows_of(world, setup, 5)
    for arm, context, observation in zip(rows.actions.arms, rows.contexts, rows.observations, strict=True):
        assert 0 <= state.choose(generator(0), context) < len(setup.arms)
        state.update(arm, context, observation)
    assert state.sample_means(generator(0), rows.contexts[0]).shape == (len(setup.arms),)


def lever(values=(0, 1), **keywords):
    """X=2 is plainly best and X=0 plainly worst."""
    equations = {"X": "N", "Y": lambda X, U: values[U <= 3 * X]}
    return db.World.from_equations(equations, {"N": [0.3, 0.3, 0.4], "U": [0.1] * 10}, reward="Y", **keywords)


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
