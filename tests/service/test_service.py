import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from http_client import call, connect, serving

import dobandit as db

pytest.importorskip("fastapi", reason="needs the extra service")

PROBLEM = db.Problem(db.Diagram([("<script>alert(1)</script>", "Y")]), "Y")


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    db.Agent(PROBLEM, store=(path := tmp_path_factory.mktemp("service") / "s.db"), policy="thompson").close()
    with serving(path) as port:
        yield port


@pytest.fixture
def client(port):
    with connect(port) as connection:
        yield connection


def test_retries_are_safe_and_conflicts_refused(client):
    _, first = call(client, "/decisions", {}, Idempotency_Key="a")
    assert call(client, "/decisions", {}, Idempotency_Key="a") == (200, first)
    assert 0.3 < first["propensity"] < 0.7
    assert call(client, "/decisions/batch", {"count": 2}, Idempotency_Key="a")[0] == 409
    result = {"decision": first["id"], "result": {"Y": 1}}
    assert [call(client, "/results", result)[1] for _ in range(2)] == [{"new": 1}, {"new": 0}]
    assert call(client, "/results/batch", [result | {"result": {"Y": 0}}])[0] == 409
    assert call(client, "/health") == (200, {"ok": True})
    assert "/results/batch" in call(client, "/openapi.json")[1]["paths"]


@pytest.mark.parametrize(("bare", "quoted"), [("order 7", '"order 7"'), (r'a"b\c', r'"a\"b\\c"')])
def test_a_key_in_quotes_is_the_same_key(client, bare, quoted):
    first = call(client, "/decisions", {}, Idempotency_Key=bare)
    assert first[0] == 200
    assert call(client, "/decisions", {}, Idempotency_Key=quoted) == first


@pytest.mark.parametrize(
    ("path", "rest"),
    [
        ("/decisions", "Content-Length: 2\r\n\r\n"),
        ("/decisions/batch", 'Content-Length: 99\r\n\r\n{"count": 5}'),
        ("/decisions", "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n"),
    ],
    ids=["no body", "half a body", "no last chunk"],
)
def test_a_client_that_leaves_before_its_body_ends_makes_no_decision(port, client, path, rest):
    last = call(client, "/decisions", {})[1]["id"]
    with socket.create_connection(("127.0.0.1", port)) as leaving:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        leaving.sendall((head + rest).encode())
        call(client, "/health")  # Meanwhile the service reads what has come.
    assert call(client, "/status")[1]["decisions"] == last
    assert call(client, "/decisions", {})[1]["id"] == last + 1


def test_retries_that_overtake_a_client_that_left_get_its_decisions(port, client):
    last, body = call(client, "/decisions", {})[1]["id"], {"count": 500}

    def retry(key):
        with connect(port) as other:
            return call(other, "/decisions/batch", body, Idempotency_Key=key)

    with connect(port) as leaving:
        headers = {"Content-Type": "application/json", "Idempotency-Key": "slow"}
        leaving.request("POST", "/decisions/batch", '{"count": 500}', headers)
        call(client, "/health")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(retry, ["slow", '"slow"'] * 3))
    assert answers == [(200, answers[0][1])] * 6
    assert call(client, "/decisions", {})[1]["id"] == last + 501


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/decisions", {}, {"Origin": "http://elsewhere.example"}, 403),
        ("/decisions", {}, {"Host": "rebound.example"}, 403),
        ("/decisions", {}, {"Idempotency-Key": '"open'}, 422),
        ("/decisions", {}, {"Idempotency-Key": '""'}, 422),
        ("/decisions", {"contxt": {}}, {}, 422),
        ("/decisions/batch", {"count": 10**9}, {}, 422),
        ("/results", '{"decision": 1, "result": {"Y": NaN}}', {}, 422),
        ("/results", "[" * 100_000, {}, 400),
        ("/results", " " * (8 << 20) + "{}", {}, 413),
    ],
    ids=range(9),
)
def test_a_bad_request_is_refused_and_changes_nothing(port, client, path, body, headers, status):
    before = call(client, "/status")[1]["decisions"]
    with connect(port) as other:
        assert call(other, path, body, **headers)[0] == status
    assert call(client, "/status")[1]["decisions"] == before


def test_a_token_guards_all_but_the_health_check(tmp_path):
    db.Agent(PROBLEM, store=tmp_path / "s.db", policy="thompson").close()
    with serving(tmp_path / "s.db", "--token", "open") as port, connect(port) as client:
        tries = [
            {},
            {"Authorization": "Bearer shut"},
            {"Authorization": "Bearer open"},
            {"Authorization": "Basic dTpvcGVu"},
        ]
        assert [call(client, "/status", **headers)[0] for headers in tries] == [401, 401, 200, 200]
        assert call(client, "/health")[0] == 200


def test_eight_clients_on_two_servers_record_2_000_results_once_each(store):
    db.Agent(PROBLEM, store=store, policy="thompson").close()

    def work(port):
        with connect(port) as client:
            numbers = []
            for _ in range(10):
                made = [
                    call(client, "/decisions", {})[1],
                    *call(client, "/decisions/batch", {"count": 24})[1],
                ]
                results = [
                    {"decision": decision["id"], "result": {"Y": decision["id"] % 2}} for decision in made
                ]
                assert call(client, "/results", results[0])[1] == {"new": 1}
                assert call(client, "/results/batch", results)[1] == {"new": 24}
                numbers += [decision["id"] for decision in made]
            return numbers

    with serving(store) as one, serving(store) as other, ThreadPoolExecutor(8) as pool:
        assert sorted(number for numbers in pool.map(work, [one, other] * 4) for number in numbers) == list(
            range(1, 2_001)
        )
    with db.Agent.open(store) as agent:
        assert (agent.progress(), agent.summary()["plays"].sum()) == ((2_000, 2_000, 0), 2_000)


def test_a_batch_may_share_a_context_and_a_stopped_server_leaves_one_whole_file(tmp_path):
    problem = db.Problem("C -> Y <- X", "Y", context=["C"])
    db.Agent(problem, store=tmp_path / "s.db", policy="thompson").close()
    with serving(tmp_path / "s.db") as port, connect(port) as client:
        body = {"count": 3, "context": {"C": 1}}
        assert (
            "Content-Type" in call(client, "/decisions/batch", body, Content_Type="text/plain")[1]["detail"]
        )
        assert len(call(client, "/decisions/batch", body)[1]) == 3
    with db.Agent.open(shutil.copy(tmp_path / "s.db", tmp_path / "copy.db")) as agent:
        assert [entry.context for entry in agent.history()] == [[1]] * 3


def test_the_status_is_current_survives_its_process_and_leaves_none_behind(tmp_path):
    def reporters():
        """The spawned processes that have this store open."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if b"spawn_main" in (process / "cmdline").read_bytes():
                    found += [int(process.name)] * (
                        tmp_path / "s.db" in map(Path.readlink, process.glob("fd/*"))
                    )
        return found

    if not Path("/proc").is_dir():
        pytest.skip("needs /proc")
    db.Agent(PROBLEM, store=tmp_path / "s.db", policy="thompson", floor=0.2).close()
    with serving(tmp_path / "s.db") as port, connect(port) as client:
        assert call(client, "/status")[1]["floor"] == 0.2
        call(client, "/decisions/batch", {"count": 3})
        assert call(client, "/status")[1]["decisions"] == 3
        assert call(client, "/status?baseline=%7B%22Q%22:1%7D")[0] == 422
        (reporter,) = reporters()
        os.kill(reporter, signal.SIGKILL)
        assert [call(client, "/status")[0] for _ in range(2)] == [503, 200]
    assert not reporters()


def test_labels_are_matched_as_in_logs_and_a_stray_one_is_named_and_counted(tmp_path):
    levels = {"region": ["north", "south"]}
    problem = db.Problem("{price region} -> {sale back}", "sale", context=["region"], levels=levels)
    db.Agent(problem, store=tmp_path / "s.db").close()
    with serving(tmp_path / "s.db") as port, connect(port) as client:
        _, made = call(client, "/decisions/batch", {"contexts": [{"region": "North"}, {"region": "nroth"}]})
        assert [own.get("unmatched") for own in made] == [None, {"region": "nroth"}]
        call(client, "/results", {"decision": 1, "result": {"sale": 1, "back": 0}})
        _, status = call(client, "/status?by=region&of=back")
    assert status["unmatched"] == {"region": 1}
    assert '"nroth"' in status["warnings"][0]
    assert [(row["region"], row["action"]) for row in status["arms"] if row["plays"]] == [
        ("north", made[0]["action"])
    ]
