"""`dobandit evaluate`."""

from __future__ import annotations

from contextlib import ExitStack
from os.path import isfile
from typing import TYPE_CHECKING, Any

import click

from dobandit.cli.inputs import Flags, as_json, assignments, load_named, load_problem, problem_flags
from dobandit.cli.logs import LogFlags, log_flags
from dobandit.cli.output import say, show_json, show_table
from dobandit.errors import InputError, quote

if TYPE_CHECKING:
    from dobandit.problems.problem import Problem


@click.command()
@click.argument("source", metavar="PROBLEM")
@log_flags
@click.option(
    "--rule",
    required=True,
    metavar="RULE",
    help='An arm as NAME=VALUE,... or "observe"; a function as MODULE:NAME; or a study\'s store.',
)
@click.option("--baseline", metavar="RULE", help="Add the lead over this rule.")
@problem_flags
@as_json
def evaluate(source: str, flags: Flags, logs: LogFlags, rule: str, baseline: str | None, json: bool) -> None:
    """What a rule would have earned, from logs."""
    logs.require()
    problem, tables = logs.load(load_problem(source, flags))

    from dobandit.analysis.evaluate import evaluate

    with ExitStack() as stores:
        rules = [_rule(stated, problem, stores) for stated in (rule, baseline) if stated is not None]
        (row,) = evaluate(problem, tables, *rules).to_dicts()
    if json:
        return show_json(row)
    note = row.pop("note")
    show_table([row])
    return say(f"\nlow and high are a 95% interval or, without a mean, bounds.\n{note or ''}".rstrip())


def _rule(stated: str, problem: Problem, stores: ExitStack) -> Any:
    is_arm = stated == "observe" or any(stated.startswith(f"{name}=") for name in problem.diagram.nodes)
    if not is_arm and ("://" in stated or isfile(stated)):
        from dobandit.live.agent import Agent

        return stores.enter_context(Agent.open(stated))
    if is_arm or "=" in stated:
        return assignments([stated], problem)
    if ":" not in stated:
        raise InputError(
            f"The rule {quote(stated)} is no NAME=VALUE, no MODULE:NAME, and no store that exists."
        )
    return load_named(stated, "rule")
