"""The routes."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import FastAPI, Header, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from dobandit import __version__
from dobandit.errors import Conflict, DataError, InputError, StoreError, TooLarge
from dobandit.live.agent import Agent
from dobandit.problems.encoding import unmatched
from dobandit.service.guards import Guards
from dobandit.service.reporter import Reporter

MAX_BATCH = 10_000

_STATUSES = {Conflict: 409, TooLarge: 413, StoreError: 503}
_PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
}

Key = Annotated[
    str | None, Header(alias="Idempotency-Key", description="Repeating a key returns the same decisions.")
]
Values = dict[str, Any]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Ask(_Body):
    context: Values | None = None


class AskMany(_Body):
    count: StrictInt | None = Field(None, ge=1, le=MAX_BATCH)
    context: Values | None = Field(None, description="With count, the context of every decision.")
    contexts: list[Values] | None = Field(None, max_length=MAX_BATCH)


class Made(BaseModel):
    id: int
    action: Values
    propensity: float | None = Field(
        description="The chance with which this action was drawn, if it is known."
    )
    unmatched: dict[str, str] | None = Field(
        None,
        description="Only if there are any: the context's labels that fit no level, and were taken as not known.",
    )


class Result(_Body):
    decision: StrictInt
    result: Values


class Recorded(BaseModel):
    new: int = Field(description="Results that were not known already.")


def create_app(agent: Agent, reporter: Reporter, token: str | None = None) -> FastAPI:
    app = FastAPI(title="dobandit", version=__version__, redoc_url=None)
    app.add_middleware(Guards, token=token)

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

    def made(contexts: Sequence[Values | None], key: str | None) -> list[Made]:
        replies = [Made(**decision._asdict()) for decision in agent.choose_many(contexts, key=key)]
        for reply, context in zip(replies, contexts, strict=True):
            if context and (labels := unmatched(agent.setup.encoding.context(context, warn=False))):
                reply.unmatched = labels
        return replies

    @app.post("/decisions", response_model_exclude_unset=True)
    def decide(ask: Ask | None = None, key: Key = None) -> Made:
        """One decision."""
        return made([ask.context if ask else None], key)[0]

    @app.post("/decisions/batch", response_model_exclude_unset=True)
    def decide_many(ask: AskMany, key: Key = None) -> list[Made]:
        """So many decisions, or one for each context."""
        if (ask.count is None) == (ask.contexts is None) or (ask.context and ask.count is None):
            raise DataError("Give either count, with a context if the problem has one, or contexts.")
        return made([ask.context] * ask.count if ask.count else ask.contexts or [], key)

    @app.post("/results")
    def record(body: Result) -> Recorded:
        """One result. Sending it again is safe; a different one gets 409."""
        return record_many([body])

    @app.post("/results/batch")
    def record_many(body: Annotated[list[Result], Field(max_length=MAX_BATCH)]) -> Recorded:
        """Several results, all or none."""
        return Recorded(new=agent.update_many([(item.decision, item.result) for item in body]))

    @app.get("/status")
    async def report(
        context: str | None = None, baseline: str | None = None, by: str | None = None, of: str | None = None
    ) -> Values:
        """The arms, counts and warnings. `context` and `baseline` are JSON objects; `by` and `of` name variables."""
        try:
            given = [None if text is None else json.loads(text) for text in (context, baseline)]
        except (ValueError, RecursionError):
            raise DataError("context and baseline must be JSON objects.") from None
        return await reporter.status(context=given[0], baseline=given[1], by=by, of=of)

    @app.get("/health")
    def health() -> Values:
        """200 while the store answers."""
        try:
            agent.progress()
        except StoreError:  # This route needs no token, so it does not say where the store is.
            raise StoreError("The store does not answer.") from None
        return {"ok": True}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(await reporter.page(), headers=_PAGE_POLICY)

    return app
