from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dobandit as db

PROBLEM = db.Problem("X -> Y", "Y")
DAYS = [timedelta(10), timedelta(2), timedelta(1)]


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, lambda columns: pa.table(pd.DataFrame(columns))])
@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (pd.cut([500, 50, 7], [5, 10, 100, 1000]), ("(5, 10]", "(10, 100]", "(100, 1000]")),
        (pd.interval_range(8, 11)[::-1], ("(8, 9]", "(9, 10]", "(10, 11]")),
        (pd.period_range("2020-11", periods=3, freq="M")[::-1], ("2020-11", "2020-12", "2021-01")),
        (pd.to_timedelta(DAYS), ("1 day", "2 days", "10 days")),
        (DAYS, ("1 day", "2 days", "10 days")),
        ([date(2020, 1, day) for day in (3, 2, 1)], ("2020-01-01", "2020-01-02", "2020-01-03")),
        (
            [datetime(2020, 1, 1, hour) for hour in (9, 8, 0)],
            ("2020-01-01", "2020-01-01 08:00:00", "2020-01-01 09:00:00"),
        ),
        (
            pd.Categorical(["high", "mid", "low"], ["low", "mid", "high", "unused"], True),
            ("low", "mid", "high"),
        ),
        (pd.Categorical([10, 2.5, 1]), (1, 2.5, 10)),
    ],
)
def test_categories_and_times_are_labels_in_their_natural_order(kind, column, levels):
    log = db.Log(kind({"X": column, "Y": [0, 1, 1]}))
    problem = PROBLEM.with_levels_from(log)
    assert problem.levels["X"] == levels
    assert log.read(problem).column(0).tolist() == [2, 1, 0]
    assert problem.arm({"X": column[0]}) == {"X": levels[2]}


def test_a_category_of_many_numbers_stays_labels():
    log = db.Log(pd.DataFrame({"age": pd.Categorical(range(20, 60)), "X": [0, 1] * 20, "Y": 1}))
    assert db.Problem("{age X} -> Y", "Y").with_levels_from(log).levels["age"] == tuple(range(20, 60))


@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
@pytest.mark.parametrize(
    "odd",
    [
        [1, "a", None],
        [1j, 2, 3],
        [2**200, 1, 2],
        [object(), 1, "a"],
        [[1], "a", {"b": 2}],
        [{"a": 1}, {"a": "b"}, 3],
        [np.zeros(2), np.zeros(3), None],
        [b"\xff", "a", date(2020, 1, 1)],
        [pd.Timestamp(0), "soon", 3],
        pd.Categorical([1, "1", None]),
        pd.arrays.SparseArray([0, 1, 0]),
    ],
)
def test_an_unused_column_may_hold_anything(kind, odd):
    log = db.Log(kind({"X": [0, 1, 0], "Y": [0, 1, 1], "odd": odd, 7: odd}))
    assert len(log.read(PROBLEM.with_levels_from(log))) == 3


def test_a_repeated_name_matters_only_if_it_is_used():
    assert len(db.Log(pd.DataFrame([[0, 1, 2, 3]], columns=["X", "Y", "a", "a"])).read(PROBLEM)) == 1
    with pytest.raises(db.DataError, match="several columns"):
        db.Log(pd.DataFrame([[0, 1, 1]], columns=["X", "Y", "Y"])).read(PROBLEM)


def test_a_duration_is_no_number():
    with pytest.raises(db.DataError, match='row 1, column "Y": "10 days"'):
        db.Log(pl.DataFrame({"X": [0, 1, 0], "Y": DAYS})).read(PROBLEM.replace(levels={"Y": float}))


def test_periods_in_a_parquet_file_are_not_taken_for_their_numbers(tmp_path):
    months = pd.period_range("2020-11", periods=2, freq="M")
    pd.DataFrame({"X": months, "Y": [0, 1]}).to_parquet(tmp_path / "old.parquet")
    with pytest.raises(db.DataError, match=r"pandas\.period; save it as text"):
        PROBLEM.with_levels_from(db.Log(tmp_path / "old.parquet"))
