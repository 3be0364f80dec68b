import json
from collections import Counter

import numpy as np
import pytest

import dobandit as db
from dobandit.live.store.database import Database

MEDIATED = db.Problem("X -> M -> Y", "Y", manipulable=["X"], levels={"Y": float})
SIMPLE = db.Problem("X -> Y", "Y")
QUICK = {"policy": "thompson", "seed": 0}


class Greedy(db.Policy):
    """It plays the arm with the highest total, and cannot unlearn."""

    def start(self, setup):
        return Totals(np.zeros(len(setup.arms)))


class Totals:
    def __init__(self, totals):
        self.totals = totals

    def choose(self, rng, context):
        return int(self.totals.argmax())

    def update(self, arm, context, observation):
        self.totals[arm] += observation[-1]


def test_a_correction_is_the_whole_new_result(anywhere):
    with db.Agent(MEDIATED, store=anywhere, **QUICK) as agent:
        agent.choose_many(4)
        agent.update_many({3: {"Y": 3, "M": 1}, 2: {"Y": 2}, 1: {"Y": 100}})
        agent.correct(1, {"Y": 10})
        assert agent.correct_many({1: {"Y": 1}, 2: {"Y": 2, "M": 0}, 3: {"Y": 3}, 4: {"Y": 4}}) == 4
        assert agent.correct_many({1: {"Y": 1}, 4: {"Y": 4}}) == 0
        rows = agent.export().select("decision", "M", "Y").rows()
        assert rows == [(1, None, 1), (2, 0, 2), (3, None, 3), (4, None, 4)]
        assert agent.progress() == (4, 4, 0)


def test_the_store_keeps_every_result(store):
    with db.Agent(MEDIATED, store=store, **QUICK) as agent:
        decision = agent.choose()
        for total in (1, 2, 2, 3):
            agent.correct(decision, {"Y": total})
    with Database(store, must_exist=True).engine.connect() as connection:
        events = connection.exec_driver_sql("SELECT kind, body FROM dobandit_events ORDER BY seq").all()
    assert [(kind, json.loads(body)["Y"]) for kind, body in events[1:]] == [(1, 1), (3, 2), (3, 3)]


def test_the_original_sent_again_is_harmless_and_any_other_result_points_to_correct(anywhere):
    with db.Agent(MEDIATED, store=anywhere, **QUICK) as agent:
        agent.update(agent.choose(), {"Y": 100, "M": 1})
        agent.correct(1, {"Y": 10})
        agent.correct(1, {"Y": 1})
        agent.amend(MEDIATED.replace(levels={"M": [2, 1, 0]}))
        assert agent.update_many([(1, {"Y": 100, "M": 1}), (1, {"Y": 1})]) == 0
        with pytest.raises(db.Conflict, match="use correct"):
            agent.update(1, {"Y": 5})
        assert agent.export()["Y"].to_list() == [1]


def test_a_correction_replaces_an_expirys_default(anywhere):
    with db.Agent(MEDIATED, store=anywhere, expire_after=0, default_reward=0, **QUICK) as agent:
        agent.choose_many(3)
        assert agent.progress() == (3, 0, 3)
        assert agent.correct_many({1: {"Y": 0}, 2: {"Y": 5}}) == 2
        agent.correct(2, {"Y": 7})
        assert (agent.progress(), agent.export()["Y"].to_list()) == ((3, 2, 1), [0, 7, 0])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ((9, {"Y": 1}), "no decision 9"),
        ((2, {"M": 1}), "Decision 2: .*needs the reward"),
        ((2, {"Y": 1, "M": 7}), "7 is not a level"),
        ((1, {"Y": 6}), "two different results"),
        ((3, {"Y": 6}), "two different results"),
        (2, "correct_many takes pairs"),
    ],
)
def test_one_bad_correction_keeps_all_out(anywhere, bad, message):
    with db.Agent(MEDIATED, store=anywhere, **QUICK) as agent:
        agent.update_many((decision, {"Y": 1}) for decision in agent.choose_many(3))
        with pytest.raises(db.DataError, match=message):
            agent.correct_many([(1, {"Y": 5}), (3, {"Y": 1}), bad])
        assert agent.export()["Y"].to_list() == [1, 1, 1]


@pytest.mark.parametrize("policy", ["auto", "thompson", "kl-ucb", Greedy()], ids=["auto", "ts", "ucb", "own"])
def test_the_policy_unlearns_what_was_corrected(policy):
    agent = db.Agent(SIMPLE, policy=policy, floor=1, seed=0)
    decisions = agent.choose_many(400)
    agent.amend(floor=0)
    agent.update_many((decision, {"Y": 1 - decision.action["X"]}) for decision in decisions)
    assert Counter(decision.action["X"] for decision in agent.choose_many(100))[0] > 90
    agent.correct_many((decision, {"Y": decision.action["X"]}) for decision in decisions)
    assert Counter(decision.action["X"] for decision in agent.choose_many(100))[1] > 90


@pytest.mark.parametrize("policy", ["auto", "thompson"])
@pytest.mark.parametrize("typo", [1e3, 1e12])
def test_the_best_arm_is_found_once_a_huge_typo_is_corrected(policy, typo):
    agent, rng = db.Agent(MEDIATED, policy=policy, seed=0), np.random.default_rng(0)
    played = []
    for round_ in range(500):
        decision = agent.choose()
        played.append(arm := decision.action["X"])
        result = {"Y": arm + rng.normal()}
        agent.update(decision, {"Y": typo} if round_ == 5 else result)
        if round_ == 50:
            agent.correct(6, {"Y": played[5]})
    assert np.mean(played[-200:]) > 0.9
