"""The routes that report on a study. The reporter's process works out each of them."""

from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request
from fastapi.responses import HTMLResponse

from dobandit.analysis.question import Asked
from dobandit.service.bodies import AskRule, Recommendation, Rule, Status
from dobandit.service.queries import check_known, parsed
from dobandit.service.reporter import Reporter

PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
}

_Within = Annotated[str | None, Query(description="The context within which the means hold.")]
_Baseline = Annotated[str | None, Query(description="An arm from which differences are added.")]
_Tolerance = Annotated[
    str | None,
    Query(
        description="A shortfall that does not matter, in the reward's units. For a rate it may be in percent."
    ),
]


def add_routes(app: FastAPI, reporter: Reporter) -> None:
    @app.get("/status", dependencies=[_only("context", "baseline", "by", "of", "tolerance")])
    async def status(
        context: _Within = None,
        baseline: _Baseline = None,
        by: Annotated[
            str | None, Query(description="A variable of the context, to split the rows by.")
        ] = None,
        of: Annotated[
            str | None, Query(description="A recorded variable to take the reward's place.")
        ] = None,
        tolerance: _Tolerance = None,
    ) -> Status:
        """The verdict, arms, counts and warnings."""
        return await reporter.status(
            Asked(**parsed(context=context, baseline=baseline), by=by, of=of), tolerance
        )

    @app.get("/recommendation", dependencies=[_only("context", "baseline", "tolerance")])
    async def recommend(
        context: _Within = None,
        baseline: _Baseline = None,
        tolerance: _Tolerance = None,
    ) -> Recommendation:
        """The arm to ship, and whether the study has settled that."""
        return await reporter.recommendation(Asked(**parsed(context=context, baseline=baseline)), tolerance)

    @app.post("/recommendation/batch")
    async def recommend_many(ask: AskRule) -> Rule:
        """The rule to ship: the best arm for each context, and what following it is worth. It changes nothing."""
        return await reporter.rule(ask.contexts, ask.baseline)

    @app.get("/", include_in_schema=False)
    async def page(request: Request) -> HTMLResponse:
        text, is_answered = await reporter.page(dict(request.query_params))
        return HTMLResponse(text, 200 if is_answered else 422, PAGE_POLICY)


def _only(*known: str) -> Any:
    async def check(request: Request) -> None:
        check_known(request.query_params, known)

    return Depends(check)
