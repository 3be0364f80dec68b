"""`dobandit simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dobandit.cli.inputs import (
    Flags,
    Json,
    check_writable,
    load_policy,
    load_world,
    split,
    with_problem_flags,
)
from dobandit.cli.output import note, show_json, show_table
from dobandit.worlds.catalogue import TASKS


@with_problem_flags
def simulate(
    source: Annotated[
        str,
        Argument(
            metavar="WORLD", help=f"A TOML file, a BIF network with flags, or one of: {', '.join(TASKS)}."
        ),
    ],
    flags: Flags,
    policy: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Policies to compare, by name or as module:name. [default: auto]"),
    ] = None,
    arms: Annotated[
        list[str] | None,
        Option(metavar="KINDS", help="Any of pomis, mis and all. [default: those worth trying]"),
    ] = None,
    rounds: Annotated[int, Option(metavar="N", help="Decisions in each run.")] = 10_000,
    runs: Annotated[int, Option(metavar="N", help="Independent runs to average.")] = 100,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same results.")] = 0,
    workers: Annotated[
        int | None, Option(metavar="N", help="Parallel workers. [default: every core]")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report.")] = None,
    json: Json = False,
) -> None:
    """Compare policies in a simulated world."""
    world = load_world(source, flags)
    check_writable(report)

    from dobandit.experiments import simulation

    policies = [load_policy(name) for name in split(policy) or ["auto"]]
    results = simulation.simulate(
        world, policies, arms=split(arms) or None, rounds=rounds, runs=runs, seed=seed, workers=workers
    )
    (show_json if json else show_table)(results.summary().to_dicts())
    if report is not None:
        note(f"Wrote {results.report(report)}")
