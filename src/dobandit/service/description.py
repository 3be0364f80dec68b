"""The OpenAPI description: what FastAPI reads off the routes, completed with one study as it now stands.

A new route needs nothing here. Its body is a `Body`, and if it can answer 409 it says `responses=CONFLICT`.
"""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from dobandit.problems.levels import Array
from dobandit.service.bodies import Body
from dobandit.service.examples import Examples
from dobandit.service.guards import MAX_BYTES, OPEN_PATH
from dobandit.service.schemas import Schema, reference, study_schemas

_REFUSALS = {
    "400": "The request cannot be read.",
    "401": "The token is missing or wrong.",
    "403": "The request came from a page of another origin, or names a host that is not this service's.",
    "409": "It differs from what is already recorded, which stands.",
    "413": f"It is past a limit, such as {MAX_BYTES:,} bytes.",
    "422": "It does not fit this route or this study. Nothing was changed.",
    "503": "The store, or the process that makes reports, failed. The request may be repeated.",
}
CONFLICT: dict[int | str, dict[str, Any]] = {409: {}}

_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic", "description": "Any name, with the token as the password."},
}


def describe(app: FastAPI, examples: Examples, prefix: str, has_token: bool) -> dict[str, Any]:
    description = get_openapi(
        title=app.title,
        version=app.version,
        routes=app.routes,
        # Without a host, it holds both in front of a proxy and behind it.
        servers=[{"url": prefix or "/"}],
    )
    schemas = description["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]  # FastAPI's own errors, which we reword
    schemas |= study_schemas(examples.problem)
    for body in Body.__subclasses__():
        if body.__name__ in schemas:
            schemas[body.__name__] |= body.in_study(examples)
    for path, operations in description["paths"].items():
        for operation in operations.values():
            guarded = has_token and path != OPEN_PATH
            _add_refusals(operation, guarded)
            _add_queries(operation, examples)
            if "requestBody" in operation:
                _add_examples(operation["requestBody"], schemas)
            if guarded:
                operation["security"] = [{name: []} for name in _SCHEMES]
    if has_token:
        description["components"]["securitySchemes"] = _SCHEMES
    return description


def _add_refusals(operation: Schema, guarded: bool) -> None:
    responses = operation["responses"]
    statuses = {"400", "403", "503", *responses}
    statuses |= {"413"} if "422" in responses else set()
    statuses |= {"401"} if guarded else set()
    operation["responses"] = {
        status: {
            "description": _REFUSALS[status],
            "content": {"application/json": {"schema": reference("Error")}},
        }
        if status in _REFUSALS
        else responses[status]
        for status in sorted(statuses)
    }


def _add_queries(operation: Schema, examples: Examples) -> None:
    """A query's name means the same on every route."""
    problem = examples.problem
    groupings = [name for name in problem.context if not isinstance(problem.levels[name], Array)]
    in_json = {"context": ("Context", examples.context), "baseline": ("Action", examples.arm)}
    for query in (own for own in operation.get("parameters", ()) if own["in"] == "query"):
        if query["name"] in in_json:
            name, example = in_json[query["name"]]
            query["content"] = {"application/json": {"schema": reference(name), "example": example}}
            del query["schema"]
        elif query["name"] == "by" and groupings:
            query["schema"] = {"type": "string", "enum": groupings}


def _add_examples(request: Schema, schemas: dict[str, Schema]) -> None:
    """Viewers offer the examples of the request, so those of its body, or of a list's items, are put there."""
    content = request["content"]["application/json"]
    stated = content["schema"].get("anyOf", [content["schema"]])[0]  # A body that may be left out is a union.
    found = schemas[stated.get("items", stated)["$ref"].rpartition("/")[2]]["examples"]
    content["examples"] = {
        " and ".join(example) or "empty": {"value": [example] if "items" in stated else example}
        for example in found
    }
    if {} not in found:
        request["required"], content["schema"] = True, stated
