import time

import numpy as np
import pytest

import dobandit as db
from dobandit.live.learners.ruled import RuledLearner

SIMPLE = db.Problem("X -> Y", "Y")
AT_ONCE = {"expire_after": 0, "default_reward": 0, "seed": 0}


class Tally:
    """It counts the calls to all of its kind."""

    calls = 0

    def __init__(self):
        self.wins, self.plays = np.zeros(2), np.zeros(2)

    def choose(self, rng, context):
        Tally.calls += 1
        return int(rng.integers(2))

    def update(self, arm, context, observation):
        Tally.calls += 1
        self.wins[arm] += observation[-1]
        self.plays[arm] += 1

    def sample_means(self, rng, context):
        return self.wins / self.plays


class Tallying(db.Policy):
    def start(self, setup):
        return Tally()


@pytest.fixture(params=["memory", "sqlite"])
def kept(request, tmp_path):
    return None if request.param == "memory" else tmp_path / "s.db"


@pytest.mark.parametrize("policy", ["auto", "thompson", Tallying()], ids=["auto", "thompson", "own"])
def test_a_late_result_replaces_the_default(kept, policy):
    with db.Agent(SIMPLE, store=kept, policy=policy, floor=1, **AT_ONCE) as agent:
        decisions = agent.choose_many(80)
        assert (agent.summary()["mean"].max() < 0.1, agent.progress()) == (True, (80, 0, 80))
        agent.update_many((decision, {"Y": 1}) for decision in decisions)
        assert (agent.summary()["mean"].min() > 0.9, agent.progress()) == (True, (80, 80, 0))


def test_late_results_reach_decisions_alike_in_every_process(store):
    with db.Agent(SIMPLE, store=store, **AT_ONCE) as agent, db.Agent.open(store) as other:
        twin = db.Agent(SIMPLE, **AT_ONCE)
        for own in (agent, twin):
            decisions = own.choose_many(300)
            own.progress()
            own.update_many((decision, {"Y": decision.action["X"]}) for decision in decisions)
        assert other.summary().equals(twin.summary())
        assert (made := other.choose_many(100)) == twin.choose_many(100)
        assert np.mean([decision.action["X"] for decision in made]) > 0.9


def test_a_late_result_replays_nothing(kept, monkeypatch):
    with db.Agent(SIMPLE, store=kept, **AT_ONCE) as agent:
        first, *_ = agent.choose_many(3_000)
        agent.progress()
        learned, learn = [], RuledLearner.learn
        monkeypatch.setattr(RuledLearner, "learn", lambda *call, **more: learned.append(learn(*call, **more)))
        agent.update(first, {"Y": 1})
        agent.progress(), agent.summary(), agent.choose()
        assert len(learned) == 1


def test_your_own_state_catches_up_a_little_with_each_decision(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0.0)
    agent = db.Agent(SIMPLE, policy=Tallying(), expire_after=10, default_reward=0)
    decisions = agent.choose_many(10_000)
    monkeypatch.setattr(time, "time", lambda: 20.0)
    agent.progress()
    agent.update_many((decision, {"Y": 1}) for decision in decisions)
    calls = []
    for _ in range(1_500):
        Tally.calls = 0
        agent.choose()
        calls.append(Tally.calls)
    assert (max(calls) < 2_100, calls[-1]) == (True, 1)
    assert agent.summary()["mean"].to_list() == [1, 1]
