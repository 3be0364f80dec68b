"""The routes that change a study: decisions, results, corrections and amendments."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

from fastapi import FastAPI
from pydantic import Field

from dobandit.live.agent import Agent
from dobandit.problems.encoding import unmatched
from dobandit.service.bodies import (
    MAX_BATCH,
    Amend,
    Amended,
    Ask,
    AskMany,
    Context,
    Corrected,
    Correction,
    Key,
    Made,
    Recorded,
    Report,
    Unit,
)
from dobandit.service.description import CONFLICT


def add_routes(app: FastAPI, agent: Agent) -> None:
    def made(
        contexts: Sequence[Context | None], units: Sequence[Unit | None] | None, key: str | None
    ) -> list[Made]:
        replies = [Made(**own._asdict()) for own in agent.choose_many(contexts, units=units, key=key)]
        if any(contexts):
            encoding = agent.setup.encoding  # Each look is a query.
            for reply, context in zip(replies, contexts, strict=True):
                if labels := unmatched(encoding.context(context, warn=False)):
                    reply.unmatched = labels
        return replies

    @app.post("/decisions", responses=CONFLICT, response_model_exclude_unset=True)
    def decide(ask: Ask | None = None, key: Key = None) -> Made:
        """One decision. A unit that already has one gets that again."""
        ask = ask or Ask()
        return made([ask.context], None if ask.unit is None else [ask.unit], key)[0]

    @app.post("/decisions/batch", responses=CONFLICT, response_model_exclude_unset=True)
    def decide_many(ask: AskMany, key: Key = None) -> list[Made]:
        """So many decisions, or one for each context or unit."""
        return made(ask.each_context(), ask.units, key)

    @app.post("/results", responses=CONFLICT)
    def record(body: Report) -> Recorded:
        """One result. Sending it again is safe; a different one gets 409, and belongs in /corrections."""
        return record_many([body])

    @app.post("/results/batch", responses=CONFLICT)
    def record_many(body: Annotated[list[Report], Field(max_length=MAX_BATCH)]) -> Recorded:
        """Several results, all or none."""
        return Recorded(new=agent.update_many([(item.decision, item.result) for item in body]))

    @app.post("/corrections")
    def correct(body: Correction) -> Corrected:
        """Replace a decision's result, or give it its first."""
        return correct_many([body])

    @app.post("/corrections/batch", responses=CONFLICT)
    def correct_many(body: Annotated[list[Correction], Field(max_length=MAX_BATCH)]) -> Corrected:
        """Several corrections, all or none."""
        return Corrected(changed=agent.correct_many([(item.decision, item.result) for item in body]))

    @app.post("/amendments")
    def amend(body: Amend) -> Amended:
        """Add or retire levels, or change costs, the goal or the floor. Ids and results carry on."""
        amendment = agent.amend(body.applied_to, goal=body.goal, floor=body.floor)
        return Amended(**asdict(amendment))
