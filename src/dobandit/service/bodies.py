"""What requests and answers hold."""

import re
from typing import Annotated, Any

from fastapi import Header
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt
from typing_extensions import TypeAliasType

from dobandit.errors import DataError
from dobandit.service.examples import Examples

MAX_BATCH = 10_000

# The agent checks these. Each is a named schema, which `schemas.py` fills in from the study's problem.
Context = TypeAliasType("Context", dict[str, Any])
Action = TypeAliasType("Action", dict[str, Any])
Result = TypeAliasType("Result", dict[str, Any])
Status = TypeAliasType("Status", dict[str, Any])


def _unquoted(key: str | None) -> str | None:
    """The IETF draft makes the key a string of RFC 8941, 3.3.3. Many clients send it bare."""
    if key is None or not key.startswith('"'):
        return key
    if (quoted := re.fullmatch(r'"((?:[^"\\]|\\["\\])*)"', key)) is None:
        raise ValueError(r"a key in quotes must end with one, and have \" and \\ as its only escapes")
    return re.sub(r"\\(.)", r"\1", quoted[1])


Key = Annotated[
    str | None,
    AfterValidator(_unquoted),
    Header(
        alias="Idempotency-Key",
        description="Up to 200 characters, bare or in double quotes. Repeating a key returns the same decisions.",
    ),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        """What one study adds to this body's JSON Schema: `examples` that it accepts, and any further limits."""
        raise NotImplementedError


_NEEDS_CONTEXT = {"required": ["context"], "properties": {"context": {"type": "object"}}}


class Ask(Body):
    context: Context | None = None

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        if not examples.context:
            return {"examples": [{}]}
        return {"examples": [{"context": examples.context}], "allOf": [_NEEDS_CONTEXT]}


class AskMany(Body):
    count: StrictInt | None = Field(None, ge=1, le=MAX_BATCH)
    context: Context | None = Field(None, description="With count, the context of every decision.")
    contexts: list[Context] | None = Field(None, max_length=MAX_BATCH)

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        counted = {"required": ["count"]} | ({"allOf": [_NEEDS_CONTEXT]} if examples.context else {})
        shared = {"context": examples.context} if examples.context else {}
        return {
            "examples": [{"count": 2, **shared}, {"contexts": [examples.context] * 2}],
            "oneOf": [counted, {"required": ["contexts"]}],
        }

    def each_context(self) -> list[Context | None]:
        if (self.count is None) == (self.contexts is None) or (self.context and self.count is None):
            raise DataError("Give either count, with a context if the problem has one, or contexts.")
        return [self.context] * self.count if self.count else list(self.contexts or [])


class Report(Body):
    decision: StrictInt = Field(description="The id of a decision that was made.")
    result: Result

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        return {"examples": [{"decision": examples.decision, "result": examples.result}]}


class Made(BaseModel):
    id: int
    action: Action
    propensity: float | None = Field(
        description="The chance with which this action was drawn, if it is known."
    )
    unmatched: dict[str, str] | None = Field(
        None,
        description="Only if there are any: the context's labels that fit no level, and were taken as not known.",
    )


class Recorded(BaseModel):
    new: int = Field(description="Results that were not known already.")


class Health(BaseModel):
    ok: bool
