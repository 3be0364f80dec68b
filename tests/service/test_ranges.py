import pytest
from http_client import call, connect, serving

import dobandit as db

pytest.importorskip("fastapi", reason="needs the extra service")

ODD = "<b>$heat$"
LAB = db.Problem(db.Diagram([(ODD, "y")]), "y", levels={ODD: db.Range(60, 140), "y": float})


def test_a_range_is_served_from_its_first_run_to_an_amendment(tmp_path):
    db.Agent(LAB, store=tmp_path / "s.db", seed=0).close()
    with serving(tmp_path / "s.db") as port, connect(port) as client:
        stated = call(client, "/openapi.json")[1]["components"]["schemas"]["Action"]["properties"][ODD]
        assert (stated["minimum"], stated["maximum"]) == (60, 140)
        assert call(client, "/status")[1]["verdict"] == "Not settled: there are no results yet."
        made = call(client, "/decisions/batch", {"count": 12})[1]
        heats = {own["id"]: round(own["action"][ODD]) for own in made}
        results = [
            {"decision": number, "result": {ODD: heat, "y": -((heat - 90) ** 2)}}
            for number, heat in heats.items()
        ]
        assert call(client, "/results/batch", results) == (200, {"new": 12})
        assert call(client, "/recommendation")[1]["action"][ODD] == pytest.approx(90, abs=1)
        client.request("GET", "/")
        page = client.getresponse().read().decode()
        assert "What each lever does" in page
        assert ODD not in page
        change = {"settable": {ODD: {"low": 100, "high": 120, "step": 5}}, "allow_observe": False}
        assert call(client, "/amendments", change)[0] == 200
        assert call(client, "/recommendation")[1]["action"] == {ODD: 100}
