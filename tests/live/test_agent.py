import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import dobandit as db


@pytest.fixture
def agent():
    problem = db.Problem("X -> M -> Y", "Y", manipulable=["X"], levels={"X": [1, 2, 3], "Y": float})
    return db.Agent(problem, policy="thompson", seed=0)


def test_each_result_reaches_its_own_decision(agent):
    decisions = agent.choose_many(60)
    for decision in decisions[40:] + decisions[:40]:
        agent.update(decision.id, {"Y": 10 * decision.action["X"]})
    assert [decision.id for decision in decisions] == list(range(1, 61))
    assert agent.summary()["mean"].to_list() == pytest.approx([10, 20, 30], abs=1)
    assert agent.summary(baseline={"X": 1})["difference"].to_list() == pytest.approx([0, 10, 20], abs=2)


def test_a_repeated_result_counts_once_and_a_conflicting_one_is_refused(agent):
    decision = agent.choose()
    agent.update(decision, {"Y": 1})
    agent.update(decision.id, {"Y": 1.0, "M": None, **decision.action})
    with pytest.raises(db.DataError, match="already has a different result"):
        agent.update(decision, {"Y": 2})
    assert agent.summary()["plays"].sum() == 1


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"Y": float("nan")}, "NaN"),
        ({"Y": float("inf")}, "finite"),
        ({"Y": "high"}, "finite number"),
        ({"Y": 1e200}, "limit"),
        ({"M": 1}, "needs the reward"),
        ({"Y": 1, "m": 0}, 'did you mean "M"'),
        ({"Y": 1, "M": 7}, r'7 is not a level of "M" \(known: 0, 1\)'),
        ({"Y": 1, "M": [1]}, "not a level"),
        (1, "must map names"),
    ],
)
def test_a_bad_result_is_refused_and_changes_nothing(agent, result, message):
    decision, before = agent.choose(), agent.summary()
    with pytest.raises(db.DataError, match=message):
        agent.update(decision, result)
    assert agent.summary().equals(before)
    agent.update(decision, {"Y": 0})


def test_a_result_that_contradicts_the_action_explains_non_compliance(agent):
    decision = agent.choose()
    with pytest.raises(db.DataError, match="non-compliance"):
        agent.update(decision, {"Y": 1, "X": decision.action["X"] % 3 + 1})


@pytest.mark.parametrize("decision", [0, 2, -1, True, "1", 1.0, db.Decision(1, {"X": 9})])
def test_only_this_agents_decisions_take_results(agent, decision):
    agent.choose()
    with pytest.raises(db.DataError, match="decision"):
        agent.update(decision, {"Y": 1})


def test_changing_an_action_does_not_change_the_arms(agent):
    agent.choose().action.clear()
    assert agent.arms == [{"X": 1}, {"X": 2}, {"X": 3}]


def test_threads_may_share_an_agent(agent):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: agent.update(agent.choose(), {"Y": 1}), range(2_000)))
    assert agent.summary()["plays"].sum() == 2_000


def test_contexts_are_checked_and_kept_with_their_decisions():
    problem = db.Problem("C -> Y <- X", "Y", context=["C"], levels={"C": ["n", "s"]})
    agent = db.Agent(problem, seed=0)
    contexts = ["n", "s"] * 100
    for context, decision in zip(contexts, agent.choose_many(pd.DataFrame({"C": contexts})), strict=True):
        agent.update(decision, {"Y": int(decision.action["X"] == (context == "s"))})
    assert [agent.summary(context={"C": c})["chance_best"].arg_max() for c in "ns"] == [0, 1]
    with pytest.raises(db.DataError, match='lacks "C"'):
        agent.choose()
    with pytest.warns(UserWarning, match='"w" is not a level'):
        assert agent.choose({"C": "w"}).id == 201


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_worker_forked_after_a_summary_decides_and_never_hangs(agent):
    agent.summary()
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            agent.update(agent.choose(), {"Y": 1})
            os._exit(0 if agent.summary()["plays"].sum() == 1 else 1)
        except db.InputError as error:
            os._exit(0 if "spawn" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
