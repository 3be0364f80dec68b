import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dobandit as db

SIMPLE = db.Problem("X -> Y", "Y", levels={"X": ["a", "b", "c"]}, allow_observe=False)
REGIONAL = db.Problem("C -> Y <- X", "Y", context=["C"], levels={"C": ["n", "s"]})
QUICK = {"policy": "thompson", "seed": 0}


def test_a_unit_that_returns_gets_its_decision_whatever_the_context(anywhere):
    with db.Agent(REGIONAL, store=anywhere, **QUICK) as agent:
        first = [agent.choose({"C": "n"}, unit=number) for number in range(20)]
        agent.update_many((decision, {"Y": decision.action["X"]}) for decision in first)
        assert [agent.choose({"C": "s"}, unit=str(number)) for number in range(20)] == first
        assert agent.choose({"C": "s"}).id == 21
        assert agent.export().select("unit", "C").rows() == [(str(number), "n") for number in range(20)]


def test_units_that_return_leave_the_others_decisions_as_they_would_be(anywhere):
    with db.Agent(SIMPLE, store=anywhere, **QUICK) as agent:
        made = agent.choose_many(3, units=["ann", "bob", "ann"])
        made += agent.choose_many(5, units=[None, "bob", "cy", None, "cy"])
    plain = db.Agent(SIMPLE, **QUICK).choose_many(5)
    assert made == [plain[number - 1] for number in (1, 2, 1, 3, 2, 4, 5, 4)]


def test_a_unit_whose_arm_is_retired_gets_a_new_decision_and_keeps_that(anywhere):
    with db.Agent(SIMPLE, store=anywhere, floor=1, **QUICK) as agent:
        before = agent.choose_many(30, units=range(30))
        agent.amend(SIMPLE.replace(settable={"X": ["a", "b"]}))
        after = agent.choose_many(30, units=range(30))
        moved = [old.action == {"X": "c"} for old in before]
        assert [new.id > 30 for new in after] == [new != old for new, old in zip(after, before, strict=True)]
        assert ([new.id > 30 for new in after], any(moved)) == (moved, True)
        assert {new.action["X"] for new in after} == {"a", "b"}
        agent.amend(SIMPLE)
        assert agent.choose_many(30, units=range(30)) == after


def test_a_key_gives_the_same_decisions_for_the_same_units(store):
    with db.Agent(SIMPLE, store=store, **QUICK) as agent:
        agent.choose(unit="bob"), agent.choose()
        units = ["ann", "bob", None, "ann"]
        made = agent.choose_many(4, units=units, key="k")
        assert [decision.id for decision in made] == [3, 1, 4, 3]
        assert agent.choose_many(4, units=units, key="k") == made
        for others in (None, ["cy", "bob", None, "ann"]):
            with pytest.raises(db.Conflict):
                agent.choose_many(4, units=others, key="k")
        assert agent.progress().decisions == 4


def ask_for_all(store):
    with db.Agent.open(store) as agent:
        return [agent.choose(unit=number) for number in range(60)]


def test_agents_that_race_give_each_unit_one_decision(store):
    with db.Agent(SIMPLE, store=store, **QUICK) as agent:
        with ThreadPoolExecutor(3) as pool:
            found = list(pool.map(ask_for_all, [store] * 3))
        assert found == [db.Agent(SIMPLE, **QUICK).choose_many(60)] * 3
        assert agent.progress().decisions == 60


def test_a_copy_knows_the_units():
    agent = db.Agent(SIMPLE, **QUICK)
    made = agent.choose(unit="ann")
    assert pickle.loads(pickle.dumps(agent)).choose(unit="ann") == made


@pytest.mark.parametrize("column", [np.array, pd.Series, pl.Series, pa.array, iter])
def test_units_may_be_a_column_of_any_library(column):
    made = db.Agent(SIMPLE, **QUICK).choose_many(3, units=column([7, 8, 7]))
    assert [decision.id for decision in made] == [1, 2, 1]


@pytest.mark.parametrize(
    ("units", "message"),
    [
        (["ann", 1.5], "text or a whole number, not the float 1.5"),
        (["ann", True], "not the bool"),
        (["ann", b"bob"], "not the bytes"),
        (["ann", " "], "blank"),
        (["ann", "b\0b"], "control characters"),
        (["ann", "\ud800"], "control characters"),
        (["ann", "b" * 201], "at most 200"),
        (["ann", 10**5000], "at most 200"),
        (["ann"], "1 units for 2 decisions"),
        ("ab", "a list or column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_unit_is_named_and_nothing_is_decided(units, message):
    agent = db.Agent(SIMPLE, **QUICK)
    with pytest.raises(db.DataError, match=message):
        agent.choose_many(2, units=units)
    assert agent.progress().decisions == 0


def test_a_table_gets_a_decision_for_each_row_whatever_else_it_holds():
    customers = pl.DataFrame({"name": ["ann", "bob", "ann"], "C": ["n", "s", "n"]})
    assert db.Agent(SIMPLE, **QUICK).choose_many(customers) == db.Agent(SIMPLE, **QUICK).choose_many(3)
    made = db.Agent(REGIONAL, **QUICK).choose_many(customers, units=customers["name"])
    assert [decision.id for decision in made] == [1, 2, 1]
    with pytest.raises(db.DataError, match="not in the problem's context"):
        db.Agent(SIMPLE, **QUICK).choose_many([{"C": "n"}])


@pytest.mark.parametrize(("lever", "column"), [("X", "unit"), ("Unit", "dobandit unit")])
def test_an_export_with_units_stays_text_and_is_read_as_a_log(tmp_path, lever, column):
    problem = db.Problem(f"{lever} -> Y", "Y")
    agent = db.Agent(problem, floor=1, **QUICK)
    for decision in agent.choose_many(200, units=["=1+1", "Total", *range(99), *[None] * 99]):
        agent.update(decision, {"Y": decision.action[lever]})
    assert agent.export(path := tmp_path / "out.csv")[column][[0, 2, 199]].to_list() == ["=1+1", "0", None]
    assert pl.read_csv(path)[column][0] == "'=1+1"
    assert db.Agent(problem, [db.Log(path)]).summary()["mean"].to_list() == pytest.approx([0, 1], abs=0.02)
    assert db.evaluate(problem, db.Log(path), {lever: 1})["mean"][0] == pytest.approx(1, abs=0.05)


def test_an_export_has_no_column_for_units_if_there_are_none():
    agent = db.Agent(SIMPLE, **QUICK)
    agent.update(agent.choose(), {"Y": 1})
    assert "unit" not in agent.export().columns
