import json
from dataclasses import asdict
from urllib.parse import urlencode

import pytest
from http_client import call, connect, serving
from regional import run_study

import dobandit as db

pytest.importorskip("fastapi", reason="needs the extra service")

NORTH, SOUTH, VIDEO = {"region": "north"}, {"region": "south"}, {"advert": "=video"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = run_study(tmp_path_factory.mktemp("reports") / "s.db")
    with serving(path) as port, db.Agent.open(path) as agent:
        yield port, agent


@pytest.fixture
def client(served):
    with connect(served[0]) as connection:
        yield connection


def query(**asked):
    return "/recommendation?" + urlencode({name: json.dumps(value) for name, value in asked.items()})


def test_a_recommendation_is_the_agents_and_true(served, client):
    asked = {"context": NORTH, "baseline": VIDEO, "tolerance": 0.01}
    status, found = call(client, query(**asked))
    assert (status, found) == (200, asdict(served[1].recommend(**asked)))
    assert (found["action"], found["settled"]) == ({"advert": "banner"}, True)
    assert found["low"] < 0.8 < found["high"]
    assert call(client, query(context=NORTH, baseline=VIDEO) + "&tolerance=1%25") == (200, found)


def test_the_rule_is_the_agents_and_true(served, client):
    _, found = call(client, "/recommendation/batch", {"contexts": [SOUTH, NORTH], "baseline": VIDEO})
    rows = found.pop("rows")
    assert [found | row for row in rows] == served[1].recommend_many([SOUTH, NORTH], VIDEO).to_dicts()
    assert [row["action"] for row in rows] == [VIDEO, {"advert": "banner"}]
    assert found["lead_low"] < 0.2 < found["lead_high"]


def test_a_label_that_fits_no_level_is_named(client):
    stray = {"region": "nroth"}
    assert call(client, query(context=stray))[1]["unmatched"] == stray
    _, found = call(client, "/recommendation/batch", {"contexts": [NORTH, stray]})
    assert [row.get("unmatched") for row in found["rows"]] == [None, stray]


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        (query(tolerance=-1), None, "tolerance"),
        (query(tolerance=1), None, "For one percentage point, write 1%"),
        ("/status?tolerance=1", None, "For one percentage point, write 1%"),
        ("/recommendation?tolerance=inf", None, 'must be a number, not "inf"'),
        ("/status?by=region&tolerance=-1", None, "tolerance"),
        ("/recommendation?context=north", None, "JSON objects"),
        (query(context=["north"]), None, "must map names"),
        (query(baseline={"advert": "quiz"}), None, '"quiz" is not a level'),
        ("/recommendation/batch", {"contexts": []}, "contexts"),
        ("/recommendation/batch", {"contexts": [{"regoin": "north"}]}, 'did you mean "region"'),
        ("/recommendation/batch", {"contexts": [NORTH], "baseline": {}}, "not among the arms"),
    ],
)
def test_a_bad_question_gets_its_cause(client, path, body, message):
    status, answer = call(client, path, body)
    assert (status, message in answer["detail"]) == (422, True), answer


def test_reports_follow_amendments_and_hold_nothing_infinite(tmp_path):
    problem = db.Problem("X -> Y", "Y", levels={"X": ["a", "b"], "Y": float}, allow_observe=False)
    db.Agent(problem, store=tmp_path / "s.db", policy="thompson", seed=0).close()
    with serving(tmp_path / "s.db") as port, connect(port) as client:
        assert call(client, "/recommendation")[1]["high"] is None
        assert call(client, "/recommendation/batch", {"contexts": [{}]})[1]["value_high"] is None
        call(
            client,
            "/amendments",
            {"levels": {"X": ["a", "b", "c"]}, "settable": {"X": ["c"]}, "goal": "best"},
        )
        assert call(client, "/recommendation")[1]["action"] == {"X": "c"}
        assert call(client, "/recommendation/batch", {"contexts": [{}]})[1]["single_arm"] == "do(X=c)"
        assert call(client, "/status")[1]["goal"] == "best"
        assert "find the best choice soonest" in call(client, "/")[1]


@pytest.mark.parametrize("path", ["/recommendation?tolerence=1", "/status?region=north"])
def test_an_unknown_parameter_is_refused(client, path):
    status, found = call(client, path)
    assert status == 422
    assert "There is no parameter" in found["detail"]
