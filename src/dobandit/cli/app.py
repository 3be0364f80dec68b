"""The `dobandit` program."""

import sys
import warnings
from typing import Annotated

import typer

from dobandit import __version__
from dobandit.cli.arms import arms
from dobandit.cli.output import note
from dobandit.cli.simulate import simulate
from dobandit.errors import InputError

# Plain help starts in half the time that Rich's takes.
app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in (arms, simulate):
    app.command()(command)


@app.callback(invoke_without_command=True)
def dobandit(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Causal bandits: find the interventions worth trying, and learn the best one."""
    if version:
        print(__version__)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
        try:
            app(arguments, prog_name="dobandit")
        except InputError as error:
            note(f"Error: {error}")
            sys.exit(2)
