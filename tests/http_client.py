"""A served study on loopback, and calls to it."""

import http.client
import json
from contextlib import closing

from benchmarks.servers import http_server


def serving(store, *flags):
    return http_server("-m", "dobandit", "serve", str(store), *flags)


def connect(port):
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120))


def call(connection, path, body=None, **headers):
    headers = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    connection.request(
        "GET" if body is None else "POST",
        path,
        body if isinstance(body, str | None) else json.dumps(body),
        headers,
    )
    response = connection.getresponse()
    is_json = response.getheader("Content-Type") == "application/json"
    return response.status, json.loads(response.read()) if is_json else response.read().decode()
