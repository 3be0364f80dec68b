import json
from urllib.parse import urlencode

import pytest
from http_client import call, connect, serving

import dobandit as db

pytest.importorskip("fastapi", reason="needs the extra service")

ODD = "[a](b) <i>"
SHOP = db.Problem(
    db.Diagram([("region", "sale"), ("age", "sale"), (ODD, "minutes"), ("minutes", "sale")]),
    "sale",
    context=["region", "age"],
    manipulable=[ODD],
    levels={
        "region": ["north", "south"],
        "age": float,
        "minutes": float,
        ODD: ["x", "y"],
        "sale": ["no", "yes"],
    },
    success="yes",
)
PROBLEMS = {
    "plain": db.Problem("X -> Y", "Y", levels={"Y": float}),
    "shop": SHOP,
    "image": db.Problem.with_proxy("x", "y", ["z"], ["w"], levels={"w": {"shape": [2, 3]}, "z": float}),
}


def examples(description):
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            if method == "post":
                found = operation["requestBody"]["content"]["application/json"]["examples"].values()
                assert found or path.startswith("/corrections")
                yield from ((path, example["value"]) for example in found)
            else:
                queries = {
                    query["name"]: json.dumps(query["content"]["application/json"]["example"])
                    for query in operation.get("parameters", ())
                    if "content" in query
                }
                yield f"{path}?{urlencode(queries)}", None


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_example_works_as_it_is(tmp_path, name):
    db.Agent(PROBLEMS[name], store=tmp_path / "s.db", policy="thompson").close()
    with serving(tmp_path / "s.db") as port, connect(port) as client:
        for _ in ("before any decision", "with results"):
            sent = list(examples(description := call(client, "/openapi.json")[1]))
            assert len(sent) >= 7
            for path, body in sent:
                status, answer = call(client, path, body)
                assert status == 200, (path, body, answer)
        stated, status = description["components"]["schemas"]["Status"], call(client, "/status")[1]
        assert stated["properties"].keys() <= status.keys()
        assert stated["properties"]["arms"]["items"]["properties"].keys() <= status["arms"][0].keys()
        assert {path.partition("?")[0] for path, _ in sent} == description["paths"].keys()
        for schema, path in {"Recommendation": "/recommendation", "Rule": "/recommendation/batch"}.items():
            stated = description["components"]["schemas"][schema]["properties"]
            assert call(client, path, dict(sent).get(path))[1].keys() == stated.keys() - {"unmatched"}


def test_examples_invent_no_result_once_there_is_a_real_one_and_amend_nothing(tmp_path):
    with db.Agent(SHOP, store=tmp_path / "s.db", policy="thompson", floor=0.1, goal="best") as agent:
        agent.choose_many([{"region": "south", "age": None}] * 3)
    with serving(tmp_path / "s.db") as port, connect(port) as client:
        assert "/corrections" not in dict(examples(call(client, "/openapi.json")[1]))
        call(client, "/results", {"decision": 2, "result": {"sale": "no"}})
        call(client, "/corrections", {"decision": 2, "result": {"sale": "yes", "minutes": 0.1}})
        sent = dict(examples(call(client, "/openapi.json")[1]))
        for path in ("/results", "/results/batch"):
            assert call(client, path, sent[path]) == (200, {"new": 0})
        for path in ("/corrections", "/corrections/batch"):
            assert call(client, path, sent[path]) == (200, {"changed": 0})
        assert not any(call(client, "/amendments", sent["/amendments"])[1].values())


def test_fields_refusals_and_the_token_are_described_as_they_are(tmp_path):
    db.Agent(SHOP, store=tmp_path / "s.db", policy="thompson").close()
    token, ask = {"Authorization": "Bearer open"}, {"context": {"region": "north", "age": 30}}
    with serving(tmp_path / "s.db", "--token", "open") as port, connect(port) as client:
        description = call(client, "/openapi.json", **token)[1]
        call(client, "/decisions/batch", ask | {"count": 2}, Idempotency_Key="a", **token)
        refused = [
            call(client, "/decisions", "[" * 100_000, **token),
            call(client, "/decisions", ask),
            call(client, "/decisions", ask, Origin="http://other.example", **token),
            call(client, "/decisions", ask, Idempotency_Key="a", **token),
            call(client, "/decisions", {"context": 1}, **token),
        ]
    decide, schemas = description["paths"]["/decisions"]["post"], description["components"]["schemas"]
    assert [status for status, _ in refused] == [400, 401, 403, 409, 422]
    for status, body in refused:
        assert decide["responses"][str(status)]["content"]["application/json"]["schema"] == {
            "$ref": "#/components/schemas/Error"
        }
        assert {name: type(value) for name, value in body.items()} == {"detail": str}
    assert schemas["Error"]["properties"] == {"detail": {"type": "string"}}
    assert decide["requestBody"]["required"]
    assert decide["security"] == [{"bearer": []}, {"basic": []}]
    assert "security" not in description["paths"]["/health"]["get"]
    assert schemas["Context"]["properties"] == {
        "region": {"enum": ["north", "south", None]},
        "age": {"type": ["number", "null"]},
    }
    assert schemas["Action"]["properties"] == {ODD: {"enum": ["x", "y"]}}
    assert (schemas["Result"]["required"], schemas["Result"]["properties"]["sale"]) == (
        ["sale"],
        {"enum": ["no", "yes"]},
    )


def test_the_history_that_examples_come_from_can_be_limited():
    agent = db.Agent(PROBLEMS["plain"], policy="thompson")
    agent.choose_many(3)
    assert [[entry.id for entry in agent.history(limit)] for limit in (0, 2, 9)] == [[], [1, 2], [1, 2, 3]]


def test_the_description_follows_the_agents_problem():
    from dobandit.service.app import create_app

    agent = db.Agent(SHOP, policy="thompson")
    (describe,) = [own.endpoint for own in create_app(agent, None).routes if own.path == "/openapi.json"]
    assert "securitySchemes" not in describe()["components"]
    wider = SHOP.replace(levels={**SHOP.levels, ODD: ["x", "y", "z"]})
    agent.amend(wider)
    assert describe()["components"]["schemas"]["Action"]["properties"][ODD] == {"enum": ["x", "y", "z"]}
