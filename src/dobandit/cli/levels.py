"""`--levels-from-logs`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dobandit.cli.output import note

if TYPE_CHECKING:
    from dobandit.data.logs.log import Log
    from dobandit.problems.problem import Problem


def with_reported_levels(problem: Problem, logs: list[Log]) -> Problem:
    """`Problem.with_levels_from`, which reports every choice in place of warning of some."""
    from dobandit.problems.discovery import doubts, report

    if choices := problem.choices_in(logs, problem.diagram.nodes):
        note(f"Levels from the logs. {report(choices)}.")
    if doubts(choices):
        note(
            "To choose otherwise, state levels in the problem's file, or name the levers with --manipulable."
        )
    return problem.with_choices(choices)
