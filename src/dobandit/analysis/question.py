"""What is asked of the rows, checked against the problem."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Bools, Floats
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError, listing, quote, suggestion
from dobandit.problems.levels import Level
from dobandit.problems.problem import Arm, Problem


class Asked(NamedTuple):
    """What a user asks of a study's status, before it is checked."""

    context: Mapping[str, Any] | None = None
    baseline: Mapping[str, Any] | None = None
    by: str | None = None
    of: str | None = None
    tolerance: float = 0


class Question(NamedTuple):
    context: Floats | None = None
    """NaN where it is not known."""
    baseline: Arm | None = None
    by: str | None = None
    all_counts: bool = False
    """Whether to add `plays_in_context`, which have the context's labels, and of those the `plays_since_change`."""


def labelled_alike(setup: Setup, context: Floats | None, contexts: Floats) -> Bools:
    """Which of these contexts have all the labels that the one states."""
    if context is None:
        return np.ones(len(contexts), dtype=bool)
    stated = ~np.isnan(context) & np.greater(setup.encoding.context_sizes, 0)
    return np.all(contexts[:, stated] == context[stated], axis=1)


def question(
    setup: Setup, context: Mapping[str, Any] | None, baseline: Mapping[str, Any] | None, by: Any
) -> Question:
    problem = setup.problem
    if by is not None and (by not in problem.context or by in setup.encoding.arrays):
        known = suggestion(by, problem.context) if problem.context else "(this problem has none)"
        raise ProblemError(f"by must name one variable of the context, not {quote(by)} {known}.")
    if by is not None and isinstance(context, Mapping):
        if context.get(by) is not None:
            raise ProblemError(f"The context fixes {quote(by)}, so it cannot be by as well.")
        context = {**context, by: None}
    row = None if context is None else np.array(setup.encoding.context(context), dtype=np.float64)
    return Question(
        context=None if row is None or np.isnan(row).all() else row,
        baseline=None if baseline is None else problem.arm(baseline),
        by=by,
    )


def _name_and_label(problem: Problem, of: Any) -> tuple[Any, Level | None]:
    if isinstance(of, str) and of not in problem.variables:
        for name, codes in problem.codes.items():
            if of.startswith(prefix := f"{name}="):
                return name, codes.levels[codes.of(of.removeprefix(prefix), ProblemError)]
    return of, None


def measuring(setup: Setup, of: Any) -> Setup:
    """The same arms and rows, with another variable in the reward's place. `name=label` is one label's share."""
    problem = setup.problem
    if of is None or of == problem.reward:
        return setup
    of, success = _name_and_label(problem, of)
    if of not in problem.variables:
        raise ProblemError(
            f"of must name one recorded variable, not {quote(of)} {suggestion(of, problem.variables)}."
        )
    if of in problem.diagram.ancestors(problem.context) or any(of in names for names in setup.by_set):
        raise ProblemError(
            f"{quote(of)} is settled by the context or by an arm, so it has no mean of each arm's."
        )
    levels = problem.levels[of]
    if success is None and isinstance(levels, tuple) and any(isinstance(level, str) for level in levels):
        raise ProblemError(
            f"{quote(of)} has labels ({listing(levels)}), so it has no mean. Ask for the share of one, as in "
            f"{quote(f'{of}={levels[-1]}')}."
        )
    other = problem.replace(
        reward=of,
        levels=dict(problem.levels),
        success=success,
        reward_values=None,
        manipulable=[name for name in problem.manipulable if name != of],
        minimize=False,
        costs={},
    )
    return replace(setup, problem=other, _plans={})
