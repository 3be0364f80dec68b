"""`dobandit reproduce`."""

from pathlib import Path

import click

from dobandit.cli.inputs import PATH, as_json, check_writable, count_option
from dobandit.cli.output import note, show_json, show_table


@click.group()
def reproduce() -> None:
    """Every experiment of a paper, beside its published figures."""


@reproduce.command()
@count_option("--runs", 1_000, "Runs of each experiment.")
@count_option("--rounds", 10_000, "Decisions in each run; the published figures are for the default.")
@count_option("--seed", 0, "The same seed gives the same results.")
@click.option(
    "--report", type=PATH, default="lee2019.html", show_default=True, metavar="FILE", help="The HTML report."
)
@as_json
def lee2019(runs: int, rounds: int, seed: int, report: Path, json: bool) -> None:
    """Lee and Bareinboim 2019: three tasks, four strategies, two algorithms."""
    check_writable(report)

    from dobandit.experiments import lee2019

    found = lee2019.reproduce(runs=runs, rounds=rounds, seed=seed)
    (show_json if json else show_table)(found.summary.to_dicts())
    note(f"Wrote {found.report(report)}")
