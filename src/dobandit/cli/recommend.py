"""`dobandit recommend`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dobandit.cli.inputs import (
    PATH,
    as_json,
    assignments,
    assignments_option,
    check_writable,
    tolerance_option,
)
from dobandit.cli.output import note, say, show_json, show_table
from dobandit.cli.study import on_study
from dobandit.errors import DataError, InputError, listing, plural
from dobandit.reports.cells import cell

if TYPE_CHECKING:
    from dobandit.live.agent import Agent
    from dobandit.problems.problem import Problem


@click.command()
@on_study
@assignments_option("--context", "Recommend for this context.")
@assignments_option("--baseline", 'Add the difference from this arm, or from "observe".')
@tolerance_option
@click.option(
    "--contexts", type=PATH, metavar="FILE", help="A table of contexts; each row gets its best arm."
)
@click.option("--out", type=PATH, metavar="FILE", help="Write that table with its arms to a new CSV file.")
@as_json
def recommend(
    agent: Agent,
    context: tuple[str, ...],
    baseline: tuple[str, ...],
    tolerance: str | None,
    contexts: Path | None,
    out: Path | None,
    json: bool,
) -> None:
    """The arm to ship and whether that is settled, or the rule to ship for a table of contexts."""
    from dobandit.analysis.wording import Quantity

    problem = agent.problem
    reference = assignments(baseline, problem)
    if contexts is not None:
        if context:
            raise InputError("--contexts gives each row its context, so leave out --context.")
        if tolerance is not None:
            raise InputError("--tolerance is for the verdict on one arm, so leave it out with --contexts.")
        return _ship(agent, contexts, reference, out, json)
    if out is not None:
        raise InputError("--out writes an arm for each row of --contexts FILE, so give that too.")
    found = agent.recommend(
        assignments(context, problem), reference, Quantity.of(problem).tolerance(tolerance)
    )
    return show_json(asdict(found)) if json else say(str(found))


def _ship(agent: Agent, file: Path, baseline: dict[str, Any] | None, out: Path | None, json: bool) -> None:
    from dobandit.live import rule, sheets
    from dobandit.live.intake import read_cases

    check_writable(out, new=True)
    if out is not None:
        sheets.check_format(out)
    setup = agent.setup
    contexts, cases = read_cases(file, setup.problem)
    if not contexts:
        raise DataError(f"{file} has no rows to recommend for.")
    unknown = [
        place for place, row in enumerate(contexts, 1) if row and all(own is None for own in row.values())
    ]
    if unknown:  # Such a row may hold no case at all, like a row of units of measurement under the header.
        note(f"Warning: {file} gives no context in these rows, counted from the header: {listing(unknown)}.")
    found = agent.recommend_many(contexts, baseline)
    if found["note"][0]:
        note(f"Warning: {found['note'][0]}")
    if out is not None:
        sheets.write(sheets.shipped(setup, found, cases), out)
        note(f"Wrote {plural(len(found), 'row')} to {out}.")
    if json:
        return show_json(rule.as_json(found))
    if out is None:
        show_table(sheets.shipped(setup, found, cases).to_dicts())
        say()
    return say(_in_words(setup.problem, rule.worth(found), found["arm"].to_list(), baseline))


def _in_words(
    problem: Problem, worth: Mapping[str, Any], arms: list[str], baseline: Mapping[str, Any] | None
) -> str:
    from dobandit.problems.problem import label

    def figure(name: str) -> str:
        low, high = worth[f"{name}_low"], worth[f"{name}_high"]
        interval = f"{cell(low)} to {cell(high)}" if isfinite(high - low) else "no interval yet"
        return f"{cell(worth[name])} ({interval})"

    these = "this row" if len(arms) == 1 else f"these {len(arms):,} rows"
    lines = [
        f"Over {these}, the rule has a mean {problem.reward} of {figure('value')}.",
        f"It gives every row the best single arm, {arms[0]}."
        if set(arms) == {worth["single_arm"]}
        else f"Its lead over the best single arm, {worth['single_arm']}, is {figure('lead')}.",
    ]
    if baseline is not None:
        lines.append(
            f"Its lead over the baseline, {label(problem.arm(baseline))}, is {figure('difference')}."
        )
    lines.append("In brackets are 95% intervals.")
    if problem.minimize:
        lines[-1] += " Lower is better, so a lead below 0 favours the rule."
    if any(problem.costs.values()):
        lines[-1] += " The arms are chosen after costs, and the means are before costs."
    return "\n".join(lines)
