import copy
import os
import subprocess
import sys
from collections import Counter
from itertools import cycle

import numpy as np
import polars as pl
import pytest

import dobandit as db
from dobandit.live.store import replica
from dobandit.live.store.database import Database
from dobandit.live.terms import Terms

LEVELS = {"X": ["a", "b"], "C": ["n", "s"], "M": ["lo", "hi"]}
FIRST = db.Problem(
    "X -> M -> Y <- C", "Y", context=["C"], manipulable=["X"], levels=LEVELS, allow_observe=False
)
GROWN = FIRST.replace(levels={"X": ["new", "b", "a"], "C": ["w", "n", "s"], "M": ["mid", "hi", "lo"]})
RETIRED = GROWN.replace(settable={"X": ["new", "b"]})
SIMPLE = db.Problem("X -> Y", "Y", levels={"X": ["a", "b"]}, allow_observe=False)
QUICK = {"policy": "thompson", "seed": 0}
RATES = {"a": 0.2, "b": 0.5, "new": 0.9}


class Cycling(db.Policy):
    """Its choices depend on every call that its state has had."""

    def start(self, setup):
        if len(setup.arms) > 3:
            raise db.ProblemError("Cycling takes three arms at most.")
        return Cycle(len(setup.arms))


class Cycle:
    def __init__(self, arms):
        self.arms, self.sum = arms, 0

    def choose(self, rng, context):
        return (self.sum + int(rng.integers(2))) % self.arms

    def update(self, arm, context, observation):
        self.sum += int(observation[-1])


def play(agent, rng, rounds, unanswered=0.1):
    """Gives each decision with its context and result."""
    played = []
    for _ in range(rounds):
        context = {"C": str(rng.choice(agent.problem.levels["C"]))}
        decision = agent.choose(context)
        high = rng.random() < RATES[decision.action["X"]]
        result = {"M": "hi" if high else "lo", "Y": int(rng.random() < (0.9 if high else 0.1))}
        if rng.random() >= unanswered:
            agent.update(decision, result)
            played.append((decision, context, result))
    return played


def run_sql(store, statement):
    with Database(store, must_exist=True).engine.begin() as connection:
        found = connection.exec_driver_sql(statement)
        return found.all() if found.returns_rows else None


def old_log():
    return db.Log({"X": ["a", "a", "b"], "C": ["n", "s", "s"], "M": ["lo", "hi", "hi"], "Y": [0, 1, 1]})


def test_ids_and_rows_carry_on_and_the_new_best_arm_is_found(anywhere):
    with db.Agent(FIRST, store=anywhere, seed=0) as agent:
        rng = np.random.default_rng(0)
        played = play(agent, rng, 60)
        pending = next(own for own in agent.history() if own.observation is None and own.action == {"X": "a"})
        change = agent.amend(RETIRED)
        assert (change.added, change.retired) == ([{"X": "new"}], [{"X": "a"}])
        played += (late := play(agent, rng, 200))
        assert Counter(decision.action["X"] for decision, *_ in late)["new"] > 0.7 * len(late)
        assert "a" not in {decision.action["X"] for decision, *_ in late}
        agent.update(pending.id, {"Y": 1})
        rows = agent.export().filter(pl.col("decision") != pending.id).select("decision", "X", "C", "M", "Y")
        assert rows.rows() == [
            (own.id, own.action["X"], context["C"], result["M"], result["Y"])
            for own, context, result in played
        ]
        assert agent.progress() == (260, len(played) + 1, 0)


def test_the_rows_of_a_retired_arm_still_teach_the_model():
    problem = db.Problem("X -> M -> Y", "Y", manipulable=["X"])
    agent = db.Agent(problem, seed=0)
    agent.update_many((own, {"M": own.id % 2, "Y": own.id % 2}) for own in agent.choose_many(300))
    assert agent.amend(problem.replace(manipulable=["X", "M"])).retired == [{"X": 0}, {"X": 1}]
    assert Counter(own.action["M"] for own in agent.choose_many(500))[1] > 400


@pytest.mark.filterwarnings("ignore:.*empty cells")
def test_the_logs_are_as_if_read_under_the_new_levels(anywhere):
    many = GROWN.replace(
        levels={"M": [*map(str, range(300)), "hi", "lo"]} | {"X": ["b", "a"], "C": ["s", "n"]}
    )
    log = db.Log({"X": ["a", "a", "b"], "C": ["n", "s", "s"], "M": ["lo", None, "hi"], "Y": [0, 1, 1]})
    with db.Agent(FIRST, [log], store=anywhere, **QUICK) as agent:
        for problem in (GROWN, many):
            agent.amend(problem)
            fresh = db.Agent(problem, [log], **QUICK)
            assert agent.setup.logs[0].table.rows() == fresh.setup.logs[0].table.rows()
        assert agent.choose_many([{"C": "n"}] * 30) == fresh.choose_many([{"C": "n"}] * 30)


def live_through(agents, after_each=lambda: None):
    """The steps are taken by these agents in turn. Gives what they decided, and the export."""
    rng, played, of_units, turns = np.random.default_rng(1), [], [], cycle(agents)
    for change in ({"problem": GROWN}, {"floor": 0.2}, {"problem": RETIRED.replace(costs={"X": 0.1})}, {}):
        played += play(next(turns), rng, 25)
        for decision, _, result in played[::7]:
            next(turns).correct(decision, {"Y": int(rng.integers(2)), "M": result["M"]})
        of_units += next(turns).choose_many([{"C": "n"}] * 8, units=range(8))
        next(turns).amend(**change)
        after_each()
    return played + of_units, next(turns).export().drop("decided_at", strict=False)


@pytest.mark.parametrize("policy", ["auto", Cycling()], ids=["auto", "own"])
@pytest.mark.parametrize("snapshots", [True, False], ids=["snapshots", "none"])
def test_memory_and_the_agents_of_a_store_decide_alike(store, policy, snapshots):
    def forget():
        if not snapshots:
            run_sql(store, "DELETE FROM dobandit_snapshot")

    twin = db.Agent(FIRST, [old_log()], policy=policy, seed=0)
    with (
        db.Agent(FIRST, [old_log()], policy=policy, seed=0, store=store) as one,
        db.Agent.open(store, policy=policy) as other,
    ):
        found, expected = live_through([one, other, other], forget), live_through([twin])
    assert (found[0] == expected[0], found[1].equals(expected[1])) == (True, True)
    with db.Agent.open(store, policy=policy) as reopened:
        assert (reopened.floor, reopened.arms, reopened.progress()) == (0.2, twin.arms, twin.progress())
        assert reopened.choose_many([{"C": "w"}] * 40) == twin.choose_many([{"C": "w"}] * 40)
        assert reopened.summary().equals(twin.summary())


def test_expiries_carry_on_alike(store):
    keywords = {"expire_after": 0, "default_reward": 0, **QUICK}
    twin = db.Agent(FIRST, **keywords)
    with db.Agent(FIRST, store=store, **keywords) as agent:
        for own in (agent, twin):
            own.choose_many([{"C": "s"}] * 20)
            own.amend(GROWN)
            own.update_many((number, {"Y": 1}) for number in range(5, 15))
    run_sql(store, "DELETE FROM dobandit_snapshot")
    with db.Agent.open(store) as agent:
        assert agent.progress() == twin.progress() == (20, 10, 10)
        assert agent.choose_many([{"C": "s"}] * 40) == twin.choose_many([{"C": "s"}] * 40)


def test_another_process_sees_an_amendment_before_it_encodes_or_decides(store):
    with db.Agent(FIRST, store=store, floor=1, **QUICK) as agent, db.Agent.open(store) as onlooker:
        pending = agent.choose({"C": "s"})
        code = (
            f"import dobandit as db; agent = db.Agent.open({store!r}); "
            f"agent.amend(agent.problem.replace(levels={dict(GROWN.keywords['levels'])}, "
            "settable={'X': ['new']}), floor=0.5, goal='best')"
        )
        subprocess.run([sys.executable, "-c", code], check=True)
        agent.update(pending, {"Y": 1, "M": "mid"})
        agent.update(decision := agent.choose({"C": "w"}), {"Y": 0})
        assert decision.action == {"X": "new"}
        assert (onlooker.arms, onlooker.floor, onlooker.goal) == ([{"X": "new"}], 0.5, "best")
        assert onlooker.export().select("C", "M").rows() == [("s", "mid"), ("w", None)]


def meanwhile(monkeypatch, act):
    """Act once, at the moment when an amendment has relearned the study and not yet been written."""
    learner = Terms.learner

    def interrupted(*arguments):
        monkeypatch.setattr(Terms, "learner", learner)
        learned = learner(*arguments)
        act()
        return learned

    monkeypatch.setattr(Terms, "learner", interrupted)


@pytest.mark.parametrize("policy", ["auto", Cycling()], ids=["auto", "own"])
def test_others_go_on_while_an_amendment_relearns(store, monkeypatch, policy):
    with (
        db.Agent(FIRST, store=store, policy=policy, seed=0) as agent,
        db.Agent.open(store, policy=policy) as other,
    ):
        played = play(agent, rng := np.random.default_rng(0), 30)
        meanwhile(monkeypatch, lambda: (play(other, rng, 20), other.correct(played[0][0], {"Y": 1})))
        agent.amend(GROWN)
        assert [offer.first for offer in agent.ledger().moment.offers] == [1, 51]
        progress, made = agent.progress(), agent.choose_many([{"C": "w"}] * 30)
    run_sql(store, "DELETE FROM dobandit_snapshot")
    run_sql(store, "DELETE FROM dobandit_events WHERE decision > 50")
    with db.Agent.open(store, policy=policy) as reopened:
        assert (reopened.progress(), reopened.choose_many([{"C": "w"}] * 30)) == (progress, made)


def test_amendments_that_race_both_count(store, monkeypatch):
    with db.Agent(FIRST, store=store, **QUICK) as agent, db.Agent.open(store) as other:
        meanwhile(monkeypatch, lambda: other.amend(GROWN))
        assert agent.amend(floor=0.3).changed == {"floor": (0, 0.3)}
        assert (len(other.arms), other.floor) == (3, 0.3)


def test_a_level_that_comes_into_use_meanwhile_cannot_be_removed(store, monkeypatch):
    with db.Agent(GROWN, store=store, **QUICK) as agent, db.Agent.open(store) as other:
        meanwhile(monkeypatch, lambda: other.choose({"C": "w"}))
        with pytest.raises(db.ProblemError, match='Decision 1 uses the level "w"'):
            agent.amend(GROWN.replace(levels={"C": ["n", "s"]}))
        assert agent.choose({"C": "w"}).id == 2


@pytest.mark.parametrize(("snapshot", "relearnings"), [(True, 0), (False, 1)])
def test_opening_relearns_once_at_most(tmp_path, monkeypatch, snapshot, relearnings):
    with db.Agent(FIRST, store=(store := tmp_path / "s.db"), **QUICK) as agent:
        for floor in (0.1, 0.2, 0.3, 0.4):
            play(agent, np.random.default_rng(0), 5)
            agent.amend(floor=floor)
    if not snapshot:
        run_sql(store, "DELETE FROM dobandit_snapshot")
    floors, learner = [], Terms.learner
    monkeypatch.setattr(
        Terms, "learner", lambda terms, *rest: floors.append(terms.floor) or learner(terms, *rest)
    )
    db.Agent.open(store).close()
    assert floors == [0.4] * relearnings


def test_a_ledger_stays_as_it_stood(anywhere):
    with db.Agent(FIRST, store=anywhere, floor=1, **QUICK) as agent:
        play(agent, np.random.default_rng(0), 30, unanswered=0.3)
        reading, ledger, summary, history = agent.reading(), agent.ledger(), agent.summary(), agent.history()
        agent.amend(RETIRED, goal="best")
        agent.correct_many((number, {"Y": 1, "M": "mid"}) for number in range(1, 31))
        assert repr(ledger.history()) == repr(history)
        assert (reading.summary().equals(summary), reading.status()["goal"]) == (True, "reward")
        assert agent.reading().status()["goal"] == "best"


def test_the_offers_say_what_each_decisions_rivals_were(anywhere):
    with db.Agent(FIRST, store=anywhere, **QUICK) as agent:
        rng = np.random.default_rng(0)
        for changes in ([{"floor": 0.1}], [{"problem": RETIRED}, {"problem": GROWN}], [{"problem": RETIRED}]):
            play(agent, rng, 10)
            for change in changes:
                agent.amend(**change)
        moment, entries = agent.ledger().moment, agent.history()
    assert [(first, [arm["X"] for arm in arms]) for first, arms in moment.offers] == [
        (1, ["a", "b"]),
        (21, ["new", "b", "a"]),
        (31, ["new", "b"]),
    ]
    for entry in entries:
        least, *others = entry.rivals
        position = moment.offers[entry.id > 20].arms.index(entry.action)
        chance = dict(zip(others[::2], others[1::2], strict=True)).get(position, least)
        assert chance == pytest.approx(entry.propensity, abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*as if it were not known")
def test_a_stray_label_counts_once_it_is_a_level(anywhere):
    with db.Agent(FIRST, store=anywhere, **QUICK) as agent:
        agent.choose_many([{"C": "w"}, {"C": "w"}, {"C": "typo"}])
        agent.update_many({1: {"Y": 1}, 2: {"Y": 1, "C": "n"}, 3: {"Y": 0}})
        agent.amend(GROWN)
        assert agent.export()["C"].to_list() == ["w", "n", None]
        assert agent.reading().status()["unmatched"] == {"C": 1}


@pytest.mark.filterwarnings("ignore:.*as if it were not known")
def test_a_stray_label_does_not_stop_snapshots(tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "_SNAPSHOT_EVENTS", 300)
    with db.Agent(FIRST, store=(store := tmp_path / "s.db"), **QUICK) as agent:
        agent.update_many((own, {"Y": 1}) for own in agent.choose_many([{"C": "typo"}] * 200))
    assert run_sql(store, "SELECT count(*) FROM dobandit_snapshot") == [(1,)]


def test_a_key_outlasts_an_amendment(store):
    with db.Agent(FIRST, store=store, **QUICK) as agent:
        made = agent.choose_many([{"C": "s"}], key="k")
        agent.amend(GROWN)
        assert agent.choose_many([{"C": "s"}], key="k") == made
        with pytest.raises(db.Conflict):
            agent.choose_many([{"C": "n"}], key="k")


def test_the_arms_keep_their_kind_and_the_goal_is_kept(store):
    chain = db.Problem("A -> B -> Y", "Y")
    db.Agent(chain, store=store, arms="mis", goal="best", **QUICK).close()
    with db.Agent.open(store) as agent:
        change = agent.amend(chain.replace(levels={"A": [0, 1, 2]}))
        assert (change.added, change.retired, len(agent.arms), agent.goal) == ([{"A": 2}], [], 6, "best")


def test_a_cost_changes_what_is_played():
    agent = db.Agent(SIMPLE.replace(allow_observe=True), arms="all", floor=1, **QUICK)
    agent.update_many((own, {"Y": int(own.action == {"X": "b"})}) for own in agent.choose_many(300))
    change = agent.amend(agent.problem.replace(costs={"X": 2}), floor=0)
    assert str(change) == "Changed the cost of X from 0 to 2.\nChanged the floor from 1 to 0."
    assert [own.action for own in agent.choose_many(20)] == [{}] * 20


def test_the_same_terms_change_nothing(anywhere):
    rewritten = db.Problem(
        "C -> Y; M -> Y; X -> M", "Y", context=["C"], manipulable=["X"], allow_observe=False
    )
    twin = db.Agent(FIRST, seed=0)
    with db.Agent(FIRST, store=anywhere, seed=0) as agent:
        for own in (agent, twin):
            play(own, np.random.default_rng(0), 30)
        assert not any([agent.amend(), agent.amend(FIRST, goal="reward", floor=0), agent.amend(rewritten)])
        assert agent.choose_many([{"C": "n"}] * 20) == twin.choose_many([{"C": "n"}] * 20)
    assert not anywhere or not run_sql(anywhere, "SELECT seq FROM dobandit_events WHERE kind = 4")


def test_a_level_that_only_a_corrected_result_had_may_be_removed(anywhere):
    with db.Agent(GROWN, store=anywhere, **QUICK) as agent:
        agent.update(agent.choose({"C": "n"}), {"Y": 1, "M": "mid"})
        agent.correct(1, {"Y": 1, "M": "hi"})
        agent.amend(GROWN.replace(levels={"M": ["lo", "hi"]}))
        with pytest.raises(db.Conflict):
            agent.update(1, {"Y": 1, "M": "lo"})
        agent.correct(1, {"Y": 0, "M": "lo"})
        assert agent.export().select("M", "Y").rows() == [("lo", 0)]


def test_the_reward_may_get_a_new_level(anywhere):
    with db.Agent(SIMPLE, store=anywhere, floor=1, **QUICK) as agent:
        agent.update_many((own, {"Y": 1}) for own in agent.choose_many(40))
        agent.amend(SIMPLE.replace(levels={"Y": [-1, 0, 1]}))
        agent.update(agent.choose(), {"Y": -1})
        assert [entry.observation[-1] for entry in agent.history()] == [1] * 40 + [-1]


def refusals():
    def stating(**levels):
        return {"problem": FIRST.replace(levels=levels)}

    yield stating(X=["b", "new"]), r'Decision \d uses the level "a" of "X".*settable'
    yield stating(C=["s"]), 'Decision 1 uses the level "n" of "C"'
    yield stating(M=["hi"]), 'Decision 1 uses the level "lo" of "M"'
    yield stating(M=["lo"]), 'The log .* uses the level "hi" of "M"'
    yield stating(Y=[1, 2]), 'The expiry uses the level 0 of "Y"'
    yield stating(M=float), '"M" has levels, not numbers'
    yield stating(X=["a", "b", "c", "d"]), "three arms at most"
    yield {"problem": FIRST.replace(diagram="X -> M -> Y <- C; X <-> Y")}, 'edges: "X <-> Y"'
    yield {"problem": FIRST.replace(diagram="X -> M -> Y <- C; Z")}, 'variables: "Z"'
    yield {"problem": FIRST.replace(reward="M", success="hi")}, 'reward is "Y", not "M"'
    yield {"problem": FIRST.replace(context=[])}, 'context is "C", not none'
    yield {"problem": FIRST.replace(minimize=True)}, "minimize=False"
    yield {"problem": FIRST.replace(success=0)}, "reward 0 is worth 0, not 1"
    yield {"problem": FIRST.replace(manipulable=["M"])}, 'Decision 1 set "X"'
    yield {"problem": "shop.toml"}, "takes a db.Problem"
    yield {"problem": GROWN, "goal": "fame"}, "goal must be"
    yield {"problem": GROWN, "floor": 2}, "floor must be"


def test_a_bad_amendment_is_named_and_changes_nothing(anywhere):
    keywords = {"policy": Cycling(), "seed": 0, "expire_after": "1 day", "default_reward": 0}
    twin = db.Agent(FIRST, [old_log()], **keywords)
    with db.Agent(FIRST, [old_log()], store=anywhere, **keywords) as agent:
        for own in (agent, twin):
            own.choose_many([{"C": "n"}] * 9)
            own.update(1, {"Y": 1, "M": "lo"})
        for change, message in refusals():
            with pytest.raises(db.ProblemError, match=message):
                agent.amend(**change)
        assert (agent.problem.levels, agent.floor) == (FIRST.levels, 0)
        assert agent.choose_many([{"C": "s"}] * 20) == twin.choose_many([{"C": "s"}] * 20)


def test_a_copy_of_an_amended_agent_decides_alike():
    agent = db.Agent(FIRST, [old_log()], seed=0)
    play(agent, np.random.default_rng(0), 20)
    agent.amend(GROWN)
    twin = copy.deepcopy(agent)
    assert play(twin, np.random.default_rng(1), 20) == play(agent, np.random.default_rng(1), 20)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_forked_worker_follows_an_amendment_without_touching_the_logs(tmp_path):
    with db.Agent(FIRST, [old_log()], store=(store := tmp_path / "s.db"), seed=0) as agent:
        with db.Agent.open(store) as other:
            other.amend(GROWN.replace(settable={"X": ["new"]}))
        if (child := os.fork()) == 0:
            try:
                os._exit(agent.choose({"C": "w"}).action != {"X": "new"})
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0
