"""`dobandit estimate`."""

import click

from dobandit.cli.inputs import (
    Flags,
    arms_option,
    as_json,
    assignments,
    assignments_option,
    grouping_options,
    load_problem,
    problem_flags,
)
from dobandit.cli.logs import LogFlags, log_flags
from dobandit.cli.output import say, show_json, show_table


@click.command()
@click.argument("source", metavar="PROBLEM")
@log_flags
@arms_option
@assignments_option("--context", "Estimate within this context.")
@assignments_option("--baseline", 'Add differences from this arm, or from "observe".')
@grouping_options
@problem_flags
@as_json
def estimate(
    source: str,
    flags: Flags,
    logs: LogFlags,
    arms: str | None,
    context: tuple[str, ...],
    baseline: tuple[str, ...],
    by: str | None,
    of: str | None,
    json: bool,
) -> None:
    """What logs already say about each arm."""
    logs.require()
    problem, tables = logs.load(load_problem(source, flags))

    from dobandit.analysis.estimate import estimate
    from dobandit.analysis.table import as_rows

    table = estimate(
        problem,
        tables,
        arms=arms,
        context=assignments(context, problem),
        baseline=assignments(baseline, problem),
        by=by,
        of=of,
    )
    rows = as_rows(table)
    if json:
        return show_json(rows)
    legend: dict[str, int] = {}
    warning = rows[0].get("contradicted")
    for row in rows:
        del row["action"]
        row.pop("contradicted", None)
        how = "\n    ".join(filter(None, [row.pop("formula"), row.pop("note")]))
        row["how"] = f"[{legend.setdefault(how, len(legend) + 1)}]"
    show_table(rows)
    say("\nlow and high are a 95% interval or, for an arm that is not identified, bounds.")
    say("\n".join(f"[{number}] {how}" for how, number in legend.items()))
    return say(f"\nWarning: {warning}") if warning else None
