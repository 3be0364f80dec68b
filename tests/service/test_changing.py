from concurrent.futures import ThreadPoolExecutor

import pytest
from http_client import call, connect, serving

import dobandit as db

pytest.importorskip("fastapi", reason="needs the extra service")

SETTINGS = {"diagram": "{ad price} -> spend", "reward": "spend", "allow_observe": False}
PROBLEM = db.Problem(**SETTINGS, levels={"ad": ["a", "b"], "spend": float}, costs={"price": 0.5})


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("changes") / "s.db"
    with db.Agent(PROBLEM, store=path, policy="thompson", seed=0) as agent, serving(path) as port:
        agent.choose_many(40)
        yield port, agent


@pytest.fixture
def agent(served):
    yield served[1]
    served[1].amend(PROBLEM, goal="reward", floor=0)


@pytest.fixture
def client(served):
    with connect(served[0]) as connection:
        yield connection


def at_once(ports, path, bodies):
    def send(port, body):
        with connect(port) as client:
            return call(client, path, body)

    with ThreadPoolExecutor(len(bodies)) as pool:
        return list(pool.map(send, ports, bodies))


def test_clients_of_two_servers_get_one_decision_for_one_unit(store):
    db.Agent(PROBLEM, store=store, policy="thompson", seed=0).close()
    with serving(store) as one, serving(store) as other, db.Agent.open(store) as agent:
        for number in range(1, 6):
            answers = at_once([one, other] * 4, "/decisions", [{"unit": f"customer-{number}"}] * 8)
            assert answers == [(200, agent.choose(unit=f"customer-{number}")._asdict())] * 8
            assert agent.progress().decisions == number


def test_a_batch_names_its_units(client):
    first = call(client, "/decisions", {"unit": 17})[1]["id"]
    _, made = call(client, "/decisions/batch", {"units": ["ann", "17", None, "ann"]})
    assert [own["id"] - first for own in made] == [1, 0, 2, 1]
    assert call(client, "/decisions/batch", {"contexts": [{}], "units": ["ann"]})[1] == made[:1]


def test_a_correction_replaces_a_result_and_a_retry_does_not_undo_it(client, agent):
    typo, mended = ({"decision": 1, "result": {"spend": spend}} for spend in (450, 4.5))
    call(client, "/results", typo)
    status, refusal = call(client, "/results", mended)
    assert (status, "/corrections" in refusal["detail"]) == (409, True)
    assert [call(client, "/corrections", mended)[1] for _ in range(2)] == [{"changed": 1}, {"changed": 0}]
    assert call(client, "/results", typo)[1] == {"new": 0}
    assert call(client, "/corrections/batch", [mended, typo])[0] == 409
    assert call(client, "/corrections/batch", [mended, typo | {"decision": 2}])[1] == {"changed": 1}
    assert agent.export()["spend"].to_list() == [4.5, 450]


def test_an_amendment_changes_only_what_it_names(client, agent):
    change = {
        "levels": {"ad": ["a", "b", "c"]},
        "settable": {"ad": ["b", "c"]},
        "costs": {"ad": 1},
        "floor": 0.1,
    }
    problem = PROBLEM.replace(
        levels={"ad": ["a", "b", "c"], "spend": float},
        settable=change["settable"],
        costs={"ad": 1, "price": 0.5},
    )
    expected = db.Agent(PROBLEM, policy="thompson").amend(problem, floor=0.1)
    _, found = call(client, "/amendments", change)
    assert (found["added"], found["retired"]) == (expected.added, expected.retired)
    assert (found["changed"].keys(), found["changed"]["floor"]) == (expected.changed.keys(), [0, 0.1])
    assert {"ad": "c", "price": 0} in agent.arms
    assert call(client, "/amendments", change)[1] == {"added": [], "retired": [], "changed": {}}
    _, found = call(client, "/amendments", {"settable": {"ad": None}, "costs": {"price": None}})
    assert found["changed"] == {"settable levels of ad": [["b", "c"], None], "cost of price": [0.5, 0]}


def test_an_amendment_may_be_a_whole_problem(client, agent):
    whole = SETTINGS | {"levels": {"ad": ["a", "b", "c"], "spend": "float"}}
    assert call(client, "/amendments", {"problem": whole, "goal": "best"})[0] == 200
    assert (agent.problem.levels["ad"], agent.problem.costs, agent.goal) == (("a", "b", "c"), {}, "best")


def test_amendments_that_arrive_together_all_count(served, agent):
    at_once([served[0]] * 2, "/amendments", [{"costs": {"ad": 2}}, {"costs": {"price": 3}}])
    assert agent.problem.costs == {"ad": 2, "price": 3}


def test_a_diagram_is_never_read_from_a_file(client, tmp_path):
    (path := tmp_path / "diagram.txt").write_text(SETTINGS["diagram"])
    body = {"problem": SETTINGS | {"diagram": str(path)}}
    present = call(client, "/amendments", body)
    path.unlink()
    assert (present[0], call(client, "/amendments", body)) == (422, present)


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/decisions", {"unit": 1.5}, "text or a whole number"),
        ("/decisions", {"unit": ""}, "blank"),
        ("/decisions/batch", {"count": 3, "units": ["x"]}, "1 units for 3"),
        ("/decisions/batch", {"units": ["x", True]}, "text or a whole number"),
        ("/decisions/batch", {}, "Give either"),
        ("/corrections", {"decision": 999, "result": {"spend": 1}}, "no decision 999"),
        (
            "/corrections/batch",
            [{"decision": 3, "result": {"spend": 1}}, {"decision": 4, "result": {}}],
            "Decision 4",
        ),
        ("/amendments", {"goal": "most"}, "goal"),
        ("/amendments", {"goal": "best", "floor": 2}, "share from 0 to 1"),
        ("/amendments", {"goal": "best", "levels": {"ad": ["a"]}}, "leave it out of settable"),
        ("/amendments", {"levels": {"ad": ["a", "b", "\ud800"]}}, "surrogates"),
        ("/amendments", {"costs": {"prize": None}}, 'did you mean "price"'),
        ("/amendments", {"costs": {"ad": -1}}, "negative"),
        ("/amendments", {"policy": "module:name"}, "policy"),
        ("/amendments", {"problem": SETTINGS, "costs": {}}, "not both"),
        ("/amendments", {"problem": SETTINGS | {"diagram": "ad -> spend"}}, "keeps its diagram"),
        ("/amendments", {"problem": SETTINGS | {"logs": ["old.csv"]}}, 'no setting "logs"'),
        ("/amendments", {"problem": {}}, "needs diagram"),
    ],
)
def test_bad_input_gets_its_cause_and_changes_nothing(client, agent, path, body, message):
    before = agent.progress(), agent.setup
    status, answer = call(client, path, body)
    assert (status, message in answer["detail"]) == (422, True), answer
    assert (agent.progress(), agent.setup) == before
