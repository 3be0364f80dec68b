"""Values of variables from text that a person typed, in a flag or a form."""

from typing import Any

from dobandit.problems.problem import Problem
from dobandit.problems.spelling import Matcher, as_number, is_blank


def typed(problem: Problem, name: str, text: str) -> Any:
    """It may be spelt as in a log, and a blank is unrecorded. Text that fits nothing is returned as it is."""
    if name in problem.codes:
        if found := Matcher((level, level) for level in problem.codes[name]).find(text):
            return found[0]
    elif (number := as_number(text)) is not None:
        return number
    return None if is_blank(text) else text
