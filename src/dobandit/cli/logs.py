"""The flags that describe logs."""

from __future__ import annotations

from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from dobandit.cli.inputs import PATH, Command, names_option, with_options
from dobandit.cli.output import note
from dobandit.errors import InputError

if TYPE_CHECKING:
    from dobandit.data.logs.log import Log
    from dobandit.problems.problem import Problem

_KEYWORDS = {
    "do": names_option("--do", "The logs are experiments on these variables."),
    "do_column": click.option(
        "--do-column", metavar="NAME", help='The column that lists what each row set, split by ";".'
    ),
    "chosen_on": names_option("--chosen-on", "The logs' arms were chosen by looking at these."),
    "shifted": names_option("--shifted", "These variables' mechanisms may have changed since."),
    "weight": click.option(
        "--weight", metavar="NAME", help="The column that says how many units each row stands for."
    ),
    "propensity": click.option(
        "--propensity", metavar="NAME", help="The column with the chance of each row's arm."
    ),
    "unrecorded": names_option("--unrecorded", "Variables that the logs have no column for."),
}
_FILES = click.option(
    "--log",
    "files",
    type=PATH,
    metavar="FILE",
    multiple=True,
    help="A table, or a TOML file that describes one; repeat for several.",
)
_LEVELS = click.option("--levels-from-logs", is_flag=True, help="Take unstated levels from the logs.")


class LogFlags(NamedTuple):
    files: tuple[Path, ...]
    keywords: dict[str, Any]
    levels_from_logs: bool

    def require(self) -> None:
        if not self.files:
            raise InputError("Give at least one --log FILE.")

    def load(self, problem: Problem) -> tuple[Problem, list[Log]]:
        from dobandit.data.logs.log import Log

        logs = [
            (Log.described if path.suffix.lower() == ".toml" else Log)(path, **self.keywords)
            for path in self.files
        ]
        return _with_reported_levels(problem, logs) if self.levels_from_logs else problem, logs


def log_flags(command: Command) -> Command:
    """Offer the flags, and hand them to the command as `logs`."""

    @wraps(command)
    def run(files: tuple[Path, ...], levels_from_logs: bool, **options: Any) -> None:
        keywords = {name: value for name in _KEYWORDS if (value := options.pop(name)) is not None}
        command(logs=LogFlags(files, keywords, levels_from_logs), **options)

    return with_options(run, _FILES, *_KEYWORDS.values(), _LEVELS)


def _with_reported_levels(problem: Problem, logs: list[Log]) -> Problem:
    """`Problem.with_levels_from`, which reports every choice in place of warning of some."""
    from dobandit.problems.discovery import doubts, report

    if choices := problem.choices_in(logs, problem.diagram.nodes):
        note(f"Levels from the logs. {report(choices)}.")
    if doubts(choices):
        note(
            "To choose otherwise, state levels in the problem's file, or name the levers with --manipulable."
        )
    return problem.with_choices(choices)
