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


@reproduce.command()
@click.option(
    "--data",
    type=PATH,
    metavar="DIR",
    help="Holds ihdp_pool.csv.gz, mnist_pool.npz and published_regret.csv.",
)
@count_option("--runs", 5, "Runs of each experiment on a pool; the synthetic ones have 20 times as many.")
@click.option(
    "--steps",
    type=click.Choice(["ihdp", "all", "200"]),
    default="ihdp",
    show_default=True,
    help="Vary the gradient steps on IHDP only, on both pools, or on neither.",
)
@count_option("--seed", 0, "The same seed gives the same results.")
@click.option(
    "--report", type=PATH, default="deng2025.html", show_default=True, metavar="FILE", help="The HTML report."
)
@as_json
def deng2025(data: Path | None, runs: int, steps: str, seed: int, report: Path, json: bool) -> None:
    """Deng, Kyrki and Baumann 2025: transfer through a proxy.

    Finished parts are kept in a folder beside the report, so an interrupted run resumes.
    """
    check_writable(report)

    from dobandit.experiments import deng2025

    if data is None:
        note("Without --data, only the synthetic tasks run.")
    found = deng2025.reproduce(data, report.with_suffix(".parts"), runs=runs, steps=steps, seed=seed)
    (show_json if json else show_table)(found.summary.to_dicts())
    note(f"Wrote {found.report(report)}")
