"""The service: its guards, its errors, and the routes that are about the service itself."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from dobandit import __version__
from dobandit.errors import Conflict, DataError, InputError, StoreError, TooLarge, quote
from dobandit.live.agent import Agent
from dobandit.service import changes, reports
from dobandit.service.address import SETTING, public_address
from dobandit.service.bodies import Health
from dobandit.service.description import describe
from dobandit.service.examples import examples_of
from dobandit.service.guards import OPEN_PATH, Guards
from dobandit.service.reporter import Reporter

_STATUSES = {Conflict: 409, TooLarge: 413, StoreError: 503}


def create_app(
    agent: Agent, reporter: Reporter, token: str | None = None, public_url: str | None = None
) -> FastAPI:
    """`public_url` is where a proxy offers the service."""
    public = public_address(public_url) if public_url else None
    prefix = public.prefix if public else ""
    app = FastAPI(
        title="dobandit",
        version=__version__,
        openapi_url=None,  # FastAPI's own is worked out once, and on the thread that serves every request.
        redirect_slashes=public is None,  # A redirect would name the address behind the proxy.
    )
    app.add_middleware(Guards, token=token, public=public)

    @app.exception_handler(InputError)
    def refuse(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse(
            {"detail": str(error).encode(errors="replace").decode()}, _STATUSES.get(type(error), 422)
        )

    @app.exception_handler(RequestValidationError)
    def refuse_shape(request: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes):
            return refuse(request, DataError("Send the body as JSON, with 'Content-Type: application/json'."))
        first = error.errors()[0]
        return refuse(request, DataError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}."))

    changes.add_routes(app, agent)
    reports.add_routes(app, reporter)

    @app.get(OPEN_PATH)
    def health() -> Health:
        """200 while the store answers."""
        try:
            agent.progress()
        except StoreError:  # This route needs no token, so it does not say where the store is.
            raise StoreError("The store does not answer.") from None
        return Health(ok=True)

    @app.get("/openapi.json", include_in_schema=False)
    def description() -> dict[str, Any]:
        return describe(app, examples_of(agent), prefix, has_token=token is not None)

    @app.get("/docs", include_in_schema=False)
    def viewer() -> HTMLResponse:
        from dobandit.reports.pages import rendered

        return HTMLResponse(rendered("routes.html", description=description()), headers=reports.PAGE_POLICY)

    # A proxy may or may not strip the prefix, so one that is also a route's path would be ambiguous.
    if prefix and any(f"{getattr(route, 'path', '')}/".startswith(f"{prefix}/") for route in app.routes):
        raise InputError(f"The path of {SETTING} is {quote(prefix)}, as a route's is. Choose another.")
    return app
