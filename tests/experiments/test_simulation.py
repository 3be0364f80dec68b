import gc
import signal
import subprocess
import sys
import time
from contextlib import suppress
from html.parser import HTMLParser
from typing import NamedTuple

import numpy as np
import pytest

import dobandit as db


class Always(db.Policy):
    def __init__(self, arm):
        self.arm = arm

    def start(self, setup):
        return self

    def choose(self, rng, context):
        return self.arm

    def update(self, arm, context, observation):
        pass


@db.compiled
class Turns(NamedTuple):
    count: np.ndarray

    def choose(self, generator, seen):
        return np.arange(5)[self.count[0] % 5]

    def update(self, arm, context, observation):
        self.count[0] += 1


class TakeTurns(db.Policy):
    def start(self, setup):
        return Turns(np.zeros(1, dtype=int))


def test_regret_is_the_sum_of_exact_gaps():
    row = db.simulate("front-door", Always(1), rounds=1_000, runs=3).summary().row(0, named=True)
    assert (row["regret"], row["se"], row["best_rate"]) == pytest.approx((1_000 * (0.56 - 0.44), 0, 0))


def test_regret_is_against_the_best_feasible_arm_even_if_it_is_not_offered():
    world = db.World.from_equations(
        {"Z": "U", "X": "Z", "Y": "X"}, {"U": 0.5}, reward="Y", settable={"X": [0]}
    )
    with pytest.warns(UserWarning, match="may miss"):
        assert db.simulate(world, arms="pomis", rounds=10, runs=1).summary()["regret"][0] == 10


def test_results_do_not_depend_on_the_workers_or_on_the_other_policies():
    def runs(policies, **keywords):
        return (
            db.simulate("instrument", policies, rounds=200, runs=40, **keywords)
            .runs()
            .filter(policy="thompson")
        )

    assert runs("thompson", workers=1).equals(runs(["ucb", "thompson"], workers=3))
    assert not runs("thompson").equals(runs("thompson", seed=1))


def test_the_summary_matches_the_runs():
    results = db.simulate("instrument", "thompson", rounds=301, runs=20)
    finals, row = results.runs()["regret"], results.summary().row(0, named=True)
    assert (row["regret"], row["se"], row["worst"]) == pytest.approx(
        (finals.mean(), finals.std() / 20**0.5, finals.max())
    )
    assert results.curves()["round"][-1] == 301


def test_a_short_run_matches_the_published_regret():
    summary = db.simulate("six-variable", ["thompson", "kl-ucb"], rounds=1_000, runs=100).summary()
    assert summary["regret"].to_list() == pytest.approx([70, 99], rel=0.06)


def test_an_outside_policy_can_be_compiled_and_may_allocate():
    traces = db.simulate("four-variable", TakeTurns(), rounds=10, runs=1, traces=True).traces()
    assert traces["arm"].value_counts()["count"].to_list() == [2] * 5
    assert db.Agent(db.World.named("four-variable").problem, policy=TakeTurns()).choose().action == {}


@pytest.mark.parametrize("choice", [-1, 3, None, 0.5])
def test_a_choice_that_is_no_arm_is_refused(choice):
    with pytest.raises(db.ProblemError, match="from 0 to 2"):
        db.simulate("front-door", Always(choice), rounds=5, runs=1)
    with pytest.raises(db.ProblemError, match="from 0 to 2"):
        db.Agent(db.World.named("front-door").problem, policy=Always(choice)).choose()


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    name = "<script>$\\x$"
    world = db.World.random(db.Diagram([(name, "=1+1")]), "=1+1", name=name)
    page = db.simulate(world, ["thompson", "ucb"], rounds=50, runs=3).report(tmp_path / "r.html").read_text()
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(page)
    assert [tag for tag, _ in tags if tag in ("script", "svg")] == ["svg", "svg"]
    assert all(
        value.startswith(("#", "data:"))
        for _, pairs in tags
        for key, value in pairs
        if key.endswith(("src", "href"))
    )
    assert {name, "=1+1", f"{name}: regret"} <= set(texts)


def test_a_finished_run_keeps_no_generator_alive():
    def generators():
        gc.collect()
        return sum(isinstance(item, np.random.SeedSequence) for item in gc.get_objects())

    before = generators()
    db.simulate("instrument", "thompson", rounds=10, runs=50, workers=1)
    assert generators() <= before


@pytest.mark.parametrize(
    ("policy", "rounds", "goal"),
    [
        ("thompson", 10**9, "reward"),
        ("thompson", 10**6, "reward"),
        ("auto", 10**5, "best"),
    ],
)
def test_ctrl_c_stops_one_long_run_or_many(policy, rounds, goal):
    """Left alone it would take hours, so the generous limit here only tells stopping from not stopping."""
    code = f"""
import signal, dobandit as db
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts out ignoring it.
db.simulate("front-door", "{policy}", rounds=100, runs=1)
print(flush=True)
db.simulate("front-door", "{policy}", rounds={rounds}, runs=100_000, workers=2, goal="{goal}")
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("instead", [None, RuntimeError])
def test_a_ctrl_c_that_other_code_swallows_still_stops_it(instead):
    class Swallowing(Always):
        def start(self, setup):
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            if instead:
                raise instead
            return self

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            db.simulate("front-door", Swallowing(0), rounds=5, runs=1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
