"""Values of variables from text that a person typed, in a flag or a form."""

from typing import Any

from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher, as_number, is_blank


def typed(problem: Problem, name: str, text: str) -> Any:
    """It may be spelt as in a log, and a blank is unrecorded. Text that fits nothing is returned as it is."""
    if name in problem.codes:
        found: list[Any] = Matcher((level, level) for level in problem.codes[name]).find(text)
    else:
        found = [number] if (number := as_number(text)) is not None else []
    return found[0] if found else None if is_blank(text) else text
