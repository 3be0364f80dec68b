"""What requests and answers hold."""

import json
import re
from typing import Annotated, Any, Literal

from fastapi import Header
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    model_validator,
)
from typing_extensions import TypeAliasType

from dobandit.errors import DataError
from dobandit.problems.problem import Problem
from dobandit.service.examples import Examples

MAX_BATCH = 10_000

# The agent checks these. Each is a named schema, which `schemas.py` fills in from the study's problem.
Context = TypeAliasType("Context", dict[str, Any])
Action = TypeAliasType("Action", dict[str, Any])
Result = TypeAliasType("Result", dict[str, Any])
Unit = TypeAliasType("Unit", Any)
Status = TypeAliasType("Status", dict[str, Any])
Recommendation = TypeAliasType("Recommendation", dict[str, Any])
Rule = TypeAliasType("Rule", dict[str, Any])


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
    unit: Unit | None = None

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        plain = {"context": examples.context} if examples.context else {}
        needed = {"allOf": [_NEEDS_CONTEXT]} if examples.context else {}
        return {"examples": [plain, plain | {"unit": "nobody, for example"}], **needed}


class AskMany(Body):
    count: StrictInt | None = Field(None, ge=1, le=MAX_BATCH)
    context: Context | None = Field(None, description="Without contexts, the context of every decision.")
    contexts: list[Context] | None = Field(None, max_length=MAX_BATCH)
    units: list[Unit | None] | None = Field(
        None, max_length=MAX_BATCH, description="One for each decision, or null where there is none."
    )

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        counted = {
            "anyOf": [{"required": ["count"]}, {"required": ["units"], "not": {"required": ["contexts"]}}],
            **({"allOf": [_NEEDS_CONTEXT]} if examples.context else {}),
        }
        shared = {"context": examples.context} if examples.context else {}
        return {
            "examples": [{"count": 2, **shared}, {"contexts": [examples.context] * 2}],
            "oneOf": [counted, {"required": ["contexts"]}],
        }

    def each_context(self) -> list[Context | None]:
        if self.contexts is None and (self.count or self.units is not None):
            return [self.context] * (self.count or len(self.units or ()))
        if self.contexts is None or self.count or self.context:
            raise DataError(
                "Give either contexts, or else count or units, with a context if the problem has one."
            )
        return list(self.contexts)


class Report(Body):
    decision: StrictInt = Field(description="The id of a decision that was made.")
    result: Result

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        return {"examples": [examples.known or examples.made_up]}


class Correction(Body):
    decision: StrictInt = Field(description="The id of a decision that was made.")
    result: Result = Field(description="The whole result, in place of any that the decision has.")

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        # A made-up one could replace a real result that came after the description was read.
        return {"examples": [examples.known] if examples.known else []}


class Amend(Body):
    """What is left out stays as it is."""

    goal: Literal["reward", "best"] | None = None
    floor: StrictFloat | None = Field(None, description="This share of decisions is uniform over the arms.")
    levels: dict[str, list[Any] | dict[str, Any] | Literal["float"]] = Field(
        {}, description="All the levels of each variable that is named, or its range with low and high."
    )
    settable: dict[str, list[Any] | dict[str, Any] | None] = Field(
        {}, description="The levels or range to which each lever that is named may be set, or null for all."
    )
    costs: dict[str, StrictFloat | None] = Field(
        {}, description="The cost of each lever that is named, or null for none."
    )
    manipulable: list[str] = Field(default_factory=list, description="All the variables that can be set.")
    max_set_size: StrictInt | None = Field(None, description="Null lifts the limit.")
    allow_observe: StrictBool = Field(default_factory=bool)
    problem: dict[str, Any] | None = Field(
        None,
        description="In place of the changes above: a whole problem, with the keys of a TOML file. "
        "It holds its diagram itself, and cannot name a file.",
    )

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        return {"examples": [{"goal": examples.goal, "floor": examples.floor}]}

    @model_validator(mode="before")
    @classmethod
    def _is_text(cls, body: Any) -> Any:
        """JSON can spell half a character. As a level, that would break every answer that holds it."""
        json.dumps(body, ensure_ascii=False, default=str).encode()
        return body

    def applied_to(self, present: Problem) -> Problem | None:
        """The amended problem, if anything about it is stated."""
        changes = self.model_dump(exclude_unset=True, exclude={"goal", "floor", "problem"})
        if self.problem is not None:
            if changes:
                raise DataError(
                    f"Give either a whole problem or changes to it, such as {min(changes)}, not both."
                )
            return Problem.from_settings(self.problem)
        for table in changes.keys() & {"levels", "settable", "costs"}:
            present.diagram.known(changes[table], table)
            merged = {**present.keywords[table], **changes[table]}
            changes[table] = {name: value for name, value in merged.items() if value is not None}
        return present.replace(**changes) if changes else None


class AskRule(Body):
    contexts: list[Context] = Field(min_length=1, max_length=MAX_BATCH)
    baseline: Action | None = Field(None, description="An arm from which the rule's difference is added.")

    @classmethod
    def in_study(cls, examples: Examples) -> dict[str, Any]:
        return {"examples": [{"contexts": [examples.context] * 2, "baseline": examples.arm}]}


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


class Corrected(BaseModel):
    changed: int = Field(description="Decisions whose result was another, or was missing.")


class Amended(BaseModel):
    added: list[Action]
    retired: list[dict[str, Any]]
    changed: dict[str, tuple[Any, Any]] = Field(
        description="For each other change, the value before and after."
    )


class Health(BaseModel):
    ok: bool
