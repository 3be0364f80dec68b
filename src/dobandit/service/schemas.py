"""A problem's contexts, actions and results as JSON Schema.

Users' names and levels appear only as keys and values. Viewers render a description as Markdown.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from dobandit.live.units import MAX_LENGTH
from dobandit.problems.levels import Array, Domain
from dobandit.problems.problem import Problem
from dobandit.problems.ranges import Range

Schema = dict[str, Any]

_TEXT, _WHOLE, _NUMBER = {"type": "string"}, {"type": "integer"}, {"type": ["number", "null"]}
_TEXT_OR_NULL: Schema = {"type": ["string", "null"]}


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def study_schemas(problem: Problem) -> dict[str, Schema]:
    levels = problem.levels
    recorded = {
        name: _values(levels[name], optional=name != problem.reward) for name in problem.diagram.nodes
    }
    return {
        "Context": _closed(
            {name: _values(levels[name], optional=True) for name in problem.context},
            problem.context,
            "What is known before a decision. A value that is not known is null.",
        ),
        "Action": _closed(
            {name: _values(own, optional=False) for name, own in problem.settable.items()},
            (),
            "The variables to set. An empty action means: only observe.",
        ),
        "Result": _closed(
            {name: own for name, own in recorded.items() if not isinstance(levels[name], Array)},
            [problem.reward],
            "The reward, and whatever else was recorded. It must agree with the decision's action and context.",
        ),
        "Unit": {
            "type": ["string", "integer"],
            "minLength": 1,
            "maxLength": MAX_LENGTH,
            "description": "Whom a decision is for. The same unit gets the same one again, until its arm is retired.",
        },
        "Status": _STATUS,
        "Recommendation": _RECOMMENDATION,
        "Rule": _RULE,
        "Error": _closed({"detail": _TEXT}, ["detail"], "What was wrong, in words."),
    }


def _closed(properties: Mapping[str, Schema], required: Iterable[str], description: str) -> Schema:
    return _open(properties, required) | {"additionalProperties": False, "description": description}


def _open(properties: Mapping[str, Schema], required: Iterable[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _values(domain: Domain, optional: bool) -> Schema:
    if isinstance(domain, tuple):
        return {"enum": [*domain, None] if optional else list(domain)}
    schema: Schema = {"type": "number"}
    if isinstance(domain, Range):  # Only an action keeps within the ends exactly.
        schema |= zip(
            ("minimum", "maximum"), domain.reach() if optional else (domain.low, domain.high), strict=True
        )
    for size in reversed(domain.shape if isinstance(domain, Array) else ()):
        schema = _array(schema) | {"minItems": size, "maxItems": size}
    return schema | {"type": [schema["type"], "null"]} if optional else schema


_ARM = {
    "arm": _TEXT,
    "action": reference("Action"),
    "plays": _WHOLE,
    **dict.fromkeys(["mean", "low", "high"], _NUMBER),
}
_COUNTS = dict.fromkeys(["decisions", "results", "expired", "pending"], _WHOLE)
_STATUS = _open(
    {
        "verdict": _TEXT_OR_NULL | {"description": "The recommendation's sentence, or null with by or of."},
        "study": _TEXT,
        "policy": _TEXT,
        "goal": _TEXT,
        "floor": {"type": "number"},
        **_COUNTS,
        "unmatched": {"type": "object", "additionalProperties": _WHOLE},
        "arms": _array(_open(_ARM | {"chance_best": _NUMBER}, _ARM)),
        "warnings": _array(_TEXT),
        "latest_pending": _array(_open({"decision": _WHOLE, "arm": _TEXT}, ["decision", "arm"])),
    },
    [*_COUNTS, "arms", "warnings"],
)


def _interval(name: str) -> dict[str, Schema]:
    return dict.fromkeys([name, f"{name}_low", f"{name}_high"], _NUMBER)


_UNMATCHED = {"unmatched": {"type": "object", "additionalProperties": _TEXT}}
_FOUND = {
    "action": reference("Action"),
    **dict.fromkeys(["mean", "low", "high"], _NUMBER),
    "settled": {"type": "boolean"},
    "rests_on_diagram": {"type": "boolean"},
    "rounds_left": {"type": ["integer", "null"]},
    "drift": _TEXT_OR_NULL,
    "sentence": _TEXT,
    "compared_with": {"type": ["object", "null"], "description": "The arm that the sentence compares with."},
    **_interval("difference"),
}
_RECOMMENDATION = _open(_FOUND | _UNMATCHED, _FOUND)
_CASE = {"arm": _TEXT, "action": reference("Action"), "mean": _NUMBER}
_WORTH = {
    **_interval("value"),
    "single_arm": _TEXT,
    **_interval("lead"),
    "note": _TEXT_OR_NULL,
    "rows": _array(_open(_CASE | _UNMATCHED, _CASE)),
}
_RULE = _open(_WORTH | _interval("difference"), _WORTH)
