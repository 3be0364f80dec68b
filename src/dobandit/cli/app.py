"""The `dobandit` program."""

import sys
import warnings

import click

from dobandit import __version__
from dobandit.cli import decisions, study
from dobandit.cli.arms import arms
from dobandit.cli.estimate import estimate
from dobandit.cli.evaluate import evaluate
from dobandit.cli.identify import identify
from dobandit.cli.output import note
from dobandit.cli.recommend import recommend
from dobandit.cli.reproduce import reproduce
from dobandit.cli.simulate import simulate
from dobandit.cli.sweep import sweep
from dobandit.errors import InputError


@click.group(
    commands=[
        arms,
        identify,
        estimate,
        evaluate,
        simulate,
        sweep,
        reproduce,
        study.start,
        decisions.next_,
        decisions.record,
        study.amend,
        study.status,
        recommend,
        study.export,
        study.serve,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
def app() -> None:
    """Causal bandits: find the interventions worth trying, and learn the best one."""


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
        try:
            app(arguments, prog_name="dobandit")
        except InputError as error:
            note(f"Error: {error}")
            sys.exit(2)
