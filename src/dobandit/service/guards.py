"""What every request must pass: its size, its origin, and the token."""

import base64
import binascii
import ipaddress
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_BYTES = 8 << 20


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


class Guards:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        refusal, parts, size, more = self._refusal(scope), [], 0, True
        while more and refusal is None:
            message = await receive()
            parts.append(message.get("body", b""))
            size, more = size + len(parts[-1]), message.get("more_body", False)
            if size > MAX_BYTES:
                refusal = 413, f"A request may have at most {MAX_BYTES:,} bytes. Send it in parts."
        if refusal is not None:
            headers = {"WWW-Authenticate": 'Basic realm="dobandit"'} if refusal[0] == 401 else None
            return await JSONResponse({"detail": refusal[1]}, refusal[0], headers)(scope, receive, send)
        unread: list[Any] = [{"type": "http.request", "body": b"".join(parts)}]

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname
            foreign = origin is not None and urlsplit(origin).netloc != host
        except ValueError:
            return 400, "The Host or Origin header cannot be read."
        if foreign or (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        ):
            return 403, "Pages from other origins cannot use this service."
        if self.token is None:
            # A page can point its own name at this machine, and would then be of the same origin.
            return (
                None if is_loopback(name) else (403, "Without a token, use localhost or a loopback address.")
            )
        if scope["path"] == "/health" or secrets.compare_digest(_offered(headers), self.token.encode()):
            return None
        return 401, "Send the token as 'Authorization: Bearer TOKEN', or as the password in a browser."


def _offered(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(binascii.Error, ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
