"""Requests go to loopback, with the headers that a proxy would pass on."""

import pytest
from http_client import call, connect, serving

import dobandit as db

pytest.importorskip("fastapi", reason="needs the extra service")

PROBLEM = db.Problem("X -> Y", "Y")
PUBLIC = "https://shop.example"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    db.Agent(PROBLEM, store=(path := tmp_path_factory.mktemp("proxy") / "s.db"), policy="thompson").close()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOBANDIT_PUBLIC_URL", "https://Shop.example:443/trials/advert/")
        with serving(path) as port:
            yield port


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": PUBLIC, "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": PUBLIC, "Host": "shop.example"}, 200),
        ({"Host": "shop.example:443"}, 200),
        ({"Origin": "http://localhost:1", "Host": "localhost:1"}, 200),
        ({"Origin": "http://shop.example", "Host": "shop.example"}, 403),
        ({"Origin": "https://shop.example:8443"}, 403),
        ({"Origin": "https://shop.example.other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://other.example", "X-Forwarded-Host": "other.example"}, 403),
        ({"Origin": "http://rebound.example", "Host": "rebound.example"}, 403),
        ({"Origin": PUBLIC, "Host": "rebound.example"}, 403),
        ({"Host": "shop.example", "Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_the_public_address_is_let_in_and_no_other(port, headers, status):
    with connect(port) as client:
        assert call(client, "/decisions", {}, **headers)[0] == status


@pytest.mark.parametrize("prefix", ["", "/trials/advert"])
def test_a_proxy_may_strip_the_prefix_or_keep_it(port, prefix):
    with connect(port) as client:
        assert call(client, f"{prefix}/decisions", {})[0] == 200
        assert call(client, f"{prefix}/openapi.json")[1]["servers"] == [{"url": "/trials/advert"}]
        assert 'href="openapi.json"' in call(client, f"{prefix}/docs")[1]
        assert "Causal diagram" in call(client, prefix or "/")[1]


def test_a_public_address_still_needs_the_token(tmp_path):
    db.Agent(PROBLEM, store=tmp_path / "s.db", policy="thompson").close()
    flags = "--token", "open", "--public-url", f"{PUBLIC}/advert"
    with serving(tmp_path / "s.db", *flags) as port, connect(port) as client:
        proxied = {"Origin": PUBLIC, "Host": "backend:8000"}
        assert call(client, "/advert/decisions", {}, **proxied)[0] == 401
        assert call(client, "/advert/decisions", {}, **proxied, Authorization="Bearer open")[0] == 200
        assert [call(client, path)[0] for path in ("/health", "/advert/health")] == [200, 200]


@pytest.mark.parametrize(
    "url", ["shop.example", "*", "https://*.example", "https://a:b", f"{PUBLIC}/?a=1", f"{PUBLIC}/status"]
)
def test_an_address_that_cannot_work_stops_the_start(cli, monkeypatch, url):
    db.Agent(PROBLEM, store="s.db", policy="thompson").close()
    monkeypatch.setenv("DOBANDIT_PUBLIC_URL", url)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert "DOBANDIT_PUBLIC_URL" in cli("serve", "s.db", "--port", 0, status=2)
