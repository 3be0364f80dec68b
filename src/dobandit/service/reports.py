"""The routes that report on a study. The reporter's process works out each of them."""

import json
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request
from fastapi.responses import HTMLResponse

from dobandit.errors import DataError, quote, suggestion
from dobandit.service.bodies import AskRule, Recommendation, Rule, Status
from dobandit.service.reporter import Reporter

_PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
}

_Within = Annotated[str | None, Query(description="The context within which the means hold.")]
_Baseline = Annotated[str | None, Query(description="An arm from which differences are added.")]


def add_routes(app: FastAPI, reporter: Reporter) -> None:
    @app.get("/status", dependencies=[_only("context", "baseline", "by", "of")])
    async def status(
        context: _Within = None,
        baseline: _Baseline = None,
        by: Annotated[
            str | None, Query(description="A variable of the context, to split the rows by.")
        ] = None,
        of: Annotated[
            str | None, Query(description="A recorded variable to take the reward's place.")
        ] = None,
    ) -> Status:
        """The verdict, arms, counts and warnings."""
        return await reporter.status(**_parsed(context=context, baseline=baseline), by=by, of=of)

    @app.get("/recommendation", dependencies=[_only("context", "baseline", "tolerance")])
    async def recommend(
        context: _Within = None,
        baseline: _Baseline = None,
        tolerance: Annotated[
            float, Query(ge=0, description="A shortfall, in the reward's units, that does not matter.")
        ] = 0,
    ) -> Recommendation:
        """The arm to ship, and whether the study has settled that."""
        return await reporter.recommendation(
            **_parsed(context=context, baseline=baseline), tolerance=tolerance
        )

    @app.post("/recommendation/batch")
    async def recommend_many(ask: AskRule) -> Rule:
        """The rule to ship: the best arm for each context, and what following it is worth. It changes nothing."""
        return await reporter.rule(ask.contexts, ask.baseline)

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(await reporter.page(), headers=_PAGE_POLICY)


def _only(*known: str) -> Any:
    """A mistyped parameter would get the answer to another question."""

    async def check(request: Request) -> None:
        if unknown := sorted(request.query_params.keys() - set(known)):
            raise DataError(f"There is no parameter {quote(unknown[0])} {suggestion(unknown[0], known)}.")

    return Depends(check)


def _parsed(**queries: str | None) -> dict[str, Any]:
    try:
        return {name: None if text is None else json.loads(text) for name, text in queries.items()}
    except (ValueError, RecursionError):
        raise DataError(f"{' and '.join(queries)} must be JSON objects.") from None
