"""Counts, and the weights of a survey."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from intervals import covers, width

import dobandit as db
from benchmarks import observational as worlds


@pytest.mark.parametrize("count", [1, 7])
def test_a_table_of_counts_gives_the_answer_of_its_rows(count):
    rng, names = np.random.default_rng(0), [f"z{index}" for index in range(count)]
    z = rng.integers(2, size=(count, 30_000))
    x = rng.random(30_000) < 0.2 + 0.6 * z.mean(axis=0)
    rows = pl.DataFrame(
        dict(zip(names, z, strict=True)) | {"x": x, "y": rng.random(30_000) < 0.1 * x + 0.8 * z[0]}
    )
    counts = rows.group_by(pl.all(), maintain_order=True).len("Freq")
    problem = db.Problem(f"{{{' '.join(names)}}} -> {{x y}}; x -> y", "y", manipulable=["x"])
    whole, counted = (db.estimate(problem, log) for log in (db.Log(rows), db.Log(counts, weight="Freq")))
    assert counted.equals(whole)

    fewer = db.estimate(problem, db.Log(counts.with_columns(pl.col("Freq") // 4), weight="Freq"))
    assert (fewer["high"] - fewer["low"]).to_list() == pytest.approx(
        (2 * (whole["high"] - whole["low"])).to_list(), rel=0.2
    )
    with pytest.raises(db.DataError, match='Does its column "Freq" hold counts'):
        db.estimate(problem, db.Log(counts))


def test_only_what_looks_like_counts_is_asked_about():
    problem, grid = (
        db.Problem("x -> y", "y"),
        pl.DataFrame(list(product([0, 1], repeat=2)), ["x", "y"], orient="row"),
    )
    with pytest.raises(db.DataError, match='"patients"'):
        db.Log(grid.with_columns(patients=pl.Series([30, 4, 9, 21]))).read(problem)
    assert len(db.Log(grid.with_columns(patients=pl.Series([30, 4, 9, 21])), weight="").read(problem)) == 4
    assert len(db.Log(grid.with_row_index("id")).read(problem)) == 4
    assert len(db.Log(pl.concat([grid] * 5).with_columns(n=pl.int_range(20) % 7)).read(problem)) == 20


@pytest.mark.parametrize("rate", [0.0005, 0.003, 0.2])
def test_counts_that_are_split_by_day_stay_counts(rate):
    rng, problem = np.random.default_rng(0), db.Problem("x -> y", "y")
    rows = pl.DataFrame({"day": rng.integers(100, size=200_000), "x": rng.integers(2, size=200_000)})
    rows = rows.with_columns(y=rng.random(200_000) < rate)
    counts = db.Log(rows.group_by(pl.all(), maintain_order=True).len("n"), weight="n", do=["x"])
    assert db.estimate(problem, counts).equals(db.estimate(problem, db.Log(rows, do=["x"])))


@pytest.mark.parametrize("numeric", [False, True])
def test_a_surveys_weights_correct_its_sample_and_claim_no_more_rows(numeric):
    survey = worlds.survey(0, numeric)
    plain, table = survey._replace(keywords={"weight": ""}).estimate(), survey.estimate()
    assert covers(table, survey.truth)
    assert table["difference"][1] < plain["difference"][1]
    assert 1 < width(table) / width(plain) < 1.5

    rounded = worlds.survey(0, numeric, rounded=True)
    with pytest.warns(UserWarning, match="taken as a survey's"):
        rounded.log.read(rounded.problem)
    assert width(rounded.estimate()) == pytest.approx(width(table), rel=0.1)


def test_a_group_that_was_seldom_sampled_claims_no_more_rows_than_it_has():
    survey = worlds.undersampled(0)
    plain = survey._replace(keywords={"do": ["x"], "weight": ""})
    assert width(survey.estimate()) == pytest.approx(width(plain.estimate()), rel=0.1)


def test_a_table_of_weighted_totals_settles_nothing():
    totals = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "w": [2.1e6 + 0.5, 4.1e5, 2.1e6, 4.2e5]}
    agent = db.Agent(db.Problem("x -> y", "y"), db.Log(totals, weight="w", do=["x"]), seed=0)
    assert not agent.recommend().settled


def test_a_stored_study_keeps_its_surveys_weights(tmp_path):
    survey, store = worlds.survey(0, numeric=False), tmp_path / "study.db"
    with db.Agent(survey.problem, survey.log, store=store, seed=0) as agent:
        before = agent.summary()
    with db.Agent.open(store) as agent:
        assert agent.summary().equals(before)
    assert covers(before.filter(pl.col("arm") != "observe"), survey.truth)
