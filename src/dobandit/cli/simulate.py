"""`dobandit simulate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dobandit.cli.inputs import (
    GOALS,
    PATH,
    Flags,
    as_json,
    check_writable,
    count_option,
    floor_option,
    load_policy,
    load_world,
    names_option,
    problem_flags,
)
from dobandit.cli.output import note, say, show_json, show_table
from dobandit.worlds.catalogue import NAMES

if TYPE_CHECKING:
    import polars as pl


@click.command(epilog=f"Built-in worlds: {', '.join(NAMES)}.")
@click.argument("source", metavar="WORLD")
@names_option(
    "--policy", "Policies to compare, by name or as module:name, separated by commas.  [default: auto]"
)
@names_option("--arms", "Any of pomis, mis and all.  [default: those worth trying]", "KINDS")
@count_option(
    "--rounds", None, "Decisions in each run.  [default: 10000; numeric 2000; proxy 1000; range 100]"
)
@count_option("--runs", None, "Independent runs to average.  [default: 100; proxy 20; numeric or range 10]")
@count_option("--seed", 0, "The same seed gives the same results.")
@floor_option
@click.option(
    "--goal",
    type=GOALS,
    default="reward",
    show_default=True,
    help="With best, seek the best arm soonest, and report how long a verdict takes.",
)
@click.option(
    "--tolerance",
    metavar="X",
    help="With --goal best: settle for an arm that no other beats by more than X, as in 1% for a rate.  [default: 0]",
)
@count_option("--workers", None, "Parallel workers.  [default: every core, unless the job is small]")
@click.option(
    "--believed",
    metavar="DIAGRAM",
    help="Tell the policies this diagram, as text or a file, not the true one.",
)
@count_option("--log-rows", None, "Start each run from a fresh observational log of N rows.")
@click.option("--report", type=PATH, metavar="FILE", help="Also write an HTML report.")
@problem_flags
@as_json
def simulate(
    source: str,
    flags: Flags,
    policy: list[str] | None,
    believed: str | None,
    log_rows: int | None,
    tolerance: str | None,
    report: Path | None,
    json: bool,
    **options: Any,
) -> None:
    """Compare policies in a simulated world.

    WORLD is a built-in name, a TOML file, or a BIF network with flags.
    """
    if believed is not None:
        flags["believed"] = str(Path(believed).resolve()) if os.path.isfile(believed) else believed
    if log_rows is not None:
        flags["logs"] = [{"rows": log_rows}]
    world = load_world(source, flags)
    check_writable(report)

    from dobandit.analysis.wording import Quantity
    from dobandit.experiments import simulation

    policies = [load_policy(name) for name in policy or ["auto"]]
    allowed = Quantity.of(world.problem).tolerance(tolerance)
    results = simulation.simulate(world, policies, tolerance=allowed, **options)
    show_summary(results.summary(), json)
    if report is not None:
        note(f"Wrote {results.report(report)}")


def show_summary(summary: "pl.DataFrame", json: bool) -> None:
    from dobandit.reports.verdicts import durations, split, winners

    sentences = durations(summary)
    if json:
        rows = summary.to_dicts()
        for row, sentence in zip(rows, sentences, strict=False):
            row["sentence"] = sentence
        show_json(rows)
        return
    if won := winners(summary):
        say("\n".join([*won, ""]))
    regrets, *verdicts = split(summary)
    show_table(regrets.to_dicts())
    for table in verdicts:
        say()
        show_table(table.to_dicts())
        say("\n".join(["", *sentences]))
