"""The question that a URL's query asks."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from dobandit.analysis.question import Asked
from dobandit.analysis.wording import Quantity
from dobandit.errors import DataError, quote, suggestion
from dobandit.problems.problem import Problem
from dobandit.problems.typed import typed


def check_known(names: Iterable[str], known: Collection[str]) -> None:
    """A mistyped parameter would get the answer to another question."""
    if unknown := sorted(set(names) - set(known)):
        raise DataError(f"There is no parameter {quote(unknown[0])} {suggestion(unknown[0], known)}.")


def parsed(**queries: str | None) -> dict[str, Any]:
    try:
        return {name: None if text is None else json.loads(text) for name, text in queries.items()}
    except (ValueError, RecursionError):
        raise DataError(f"{' and '.join(queries)} must be JSON objects.") from None


def asked_in(fields: Mapping[str, str], problem: Problem) -> Asked:
    """From the status page's form, which has a field such as `context.region` for each value, or from JSON."""
    parts = {"context": problem.context, "baseline": problem.manipulable}
    check_known(fields, [*Asked._fields, *(f"{part}.{name}" for part in parts for name in parts[part])])
    filled = {name: text for name, text in fields.items() if text}
    found = parsed(context=filled.get("context"), baseline=filled.get("baseline"))
    for part, names in parts.items():
        given = {
            name: typed(problem, name, filled[key]) for name in names if (key := f"{part}.{name}") in filled
        }
        if given:
            found[part] = dict.fromkeys(names if part == "context" else ()) | given
    by = None if f"context.{filled.get('by')}" in filled else filled.get("by")
    tolerance = Quantity.of(problem).tolerance(filled.get("tolerance"))
    return Asked(**found, by=by, of=filled.get("of"), tolerance=tolerance)
