"""The routes."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import Field

from dobandit import __version__
from dobandit.errors import Conflict, DataError, InputError, StoreError, TooLarge, quote
from dobandit.live.agent import Agent
from dobandit.problems.encoding import unmatched
from dobandit.service.address import SETTING, public_address
from dobandit.service.bodies import (
    MAX_BATCH,
    Ask,
    AskMany,
    Context,
    Health,
    Key,
    Made,
    Recorded,
    Report,
    Status,
)
from dobandit.service.description import CONFLICT, describe
from dobandit.service.examples import examples_of
from dobandit.service.guards import OPEN_PATH, Guards
from dobandit.service.reporter import Reporter

_STATUSES = {Conflict: 409, TooLarge: 413, StoreError: 503}
_PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
}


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

    def made(contexts: Sequence[Context | None], key: str | None) -> list[Made]:
        replies = [Made(**decision._asdict()) for decision in agent.choose_many(contexts, key=key)]
        if any(contexts):
            encoding = agent.setup.encoding  # Each look is a query.
            for reply, context in zip(replies, contexts, strict=True):
                if labels := unmatched(encoding.context(context, warn=False)):
                    reply.unmatched = labels
        return replies

    @app.post("/decisions", responses=CONFLICT, response_model_exclude_unset=True)
    def decide(ask: Ask | None = None, key: Key = None) -> Made:
        """One decision."""
        return made([ask.context if ask else None], key)[0]

    @app.post("/decisions/batch", responses=CONFLICT, response_model_exclude_unset=True)
    def decide_many(ask: AskMany, key: Key = None) -> list[Made]:
        """So many decisions, or one for each context."""
        return made(ask.each_context(), key)

    @app.post("/results", responses=CONFLICT)
    def record(body: Report) -> Recorded:
        """One result. Sending it again is safe; a different one gets 409."""
        return record_many([body])

    @app.post("/results/batch", responses=CONFLICT)
    def record_many(body: Annotated[list[Report], Field(max_length=MAX_BATCH)]) -> Recorded:
        """Several results, all or none."""
        return Recorded(new=agent.update_many([(item.decision, item.result) for item in body]))

    @app.get("/status")
    async def report(
        context: Annotated[str | None, Query(description="The context within which the means hold.")] = None,
        baseline: Annotated[str | None, Query(description="An arm from which differences are added.")] = None,
        by: Annotated[
            str | None, Query(description="A variable of the context, to split the rows by.")
        ] = None,
        of: Annotated[
            str | None, Query(description="A recorded variable to take the reward's place.")
        ] = None,
    ) -> Status:
        """The arms, counts and warnings."""
        try:
            given = [None if text is None else json.loads(text) for text in (context, baseline)]
        except (ValueError, RecursionError):
            raise DataError("context and baseline must be JSON objects.") from None
        return await reporter.status(context=given[0], baseline=given[1], by=by, of=of)

    @app.get(OPEN_PATH)
    def health() -> Health:
        """200 while the store answers."""
        try:
            agent.progress()
        except StoreError:  # This route needs no token, so it does not say where the store is.
            raise StoreError("The store does not answer.") from None
        return Health(ok=True)

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(await reporter.page(), headers=_PAGE_POLICY)

    @app.get("/openapi.json", include_in_schema=False)
    def description() -> dict[str, Any]:
        return describe(app, examples_of(agent), prefix, has_token=token is not None)

    @app.get("/docs", include_in_schema=False)
    def viewer() -> HTMLResponse:
        return get_swagger_ui_html(openapi_url="openapi.json", title=app.title)

    # A proxy may or may not strip the prefix, and with such a one the two could not be told apart.
    if prefix and any(f"{getattr(route, 'path', '')}/".startswith(f"{prefix}/") for route in app.routes):
        raise InputError(f"The path of {SETTING} is {quote(prefix)}, as a route's is. Choose another.")
    return app
