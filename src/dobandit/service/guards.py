"""What every request must pass: its size, its origin, and the token."""

import base64
import ipaddress
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from dobandit.service.address import SETTING, Address, origin_of

MAX_BYTES = 8 << 20
OPEN_PATH = "/health"
"""The one route that needs no token."""

_HINT = f"Behind a proxy, name the public address in {SETTING}."


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


class Guards:
    def __init__(self, app: ASGIApp, token: str | None, public: Address | None) -> None:
        self.app, self.token = app, token
        self.origin = public.origin if public else None
        self.prefix = public.prefix if public else ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if f"{scope['path']}/".startswith(f"{self.prefix}/"):  # Some proxies strip it, and others do not.
            scope = {**scope, "path": scope["path"].removeprefix(self.prefix) or "/"}
        refusal, parts, size, more = self._refusal(scope), [], 0, True
        while more and refusal is None:
            message = await receive()
            # Half a body may still be a valid request, and nobody is left to hear its answer.
            if message["type"] == "http.disconnect":
                return None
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
            is_public = self.origin is not None and name == self.origin.host
            # X-Forwarded-Host is never believed, since any client can send it.
            foreign = origin is not None and not (
                origin_of(origin) == self.origin
                or (urlsplit(origin).netloc == host and (is_loopback(name) or not is_public))
            )
        except ValueError:
            return 400, "The Host or Origin header cannot be read."
        if foreign or (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        ):
            return 403, f"Pages from other origins cannot use this service. {_HINT}"
        if self.token is None:
            # A page can point its own name at this machine, and would then be of the same origin.
            if is_loopback(name) or is_public:
                return None
            return 403, f"Without a token, use localhost or a loopback address. {_HINT}"
        if scope["path"] == OPEN_PATH or secrets.compare_digest(_offered(headers), self.token.encode()):
            return None
        return 401, "Send the token as 'Authorization: Bearer TOKEN', or as the password in a browser."


def _offered(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
