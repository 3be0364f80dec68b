"""The commands that start a real study, amend it, report on it and serve it."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dobandit.cli.inputs import (
    GOALS,
    PATH,
    Flags,
    arms_option,
    as_json,
    assignments,
    assignments_option,
    check_writable,
    count_option,
    floor_option,
    grouping_options,
    load_policy,
    load_problem,
    problem_flags,
    tolerance_option,
    with_roles_of,
)
from dobandit.cli.logs import LogFlags, log_flags
from dobandit.cli.output import note, say, show_json, show_table
from dobandit.errors import InputError, extra, plural
from dobandit.service.address import VARIABLE

if TYPE_CHECKING:
    from dobandit.analysis.question import Asked
    from dobandit.live.agent import Agent
    from dobandit.live.reading import Reading

_MOST_ARMS = 20  # that a status prints, for each group
_GOAL_HELP = "Earn most while the study runs, or learn the best arm soonest."


def _opened(store: str, policy: str | None) -> Agent:
    from dobandit.live.agent import Agent

    return Agent.open(store, policy=policy and load_policy(policy))


def store_options(command: Callable[..., None]) -> Callable[..., None]:
    policy = click.option(
        "--policy", metavar="MODULE:NAME", help="Your own policy, if the study was started with one."
    )
    return click.argument("store")(policy(command))


def on_study(command: Callable[..., None]) -> Callable[..., None]:
    """Open STORE, and hand the command its agent."""

    @store_options
    @wraps(command)
    def run(store: str, policy: str | None, **options: Any) -> None:
        with _opened(store, policy) as agent:
            command(agent=agent, **options)

    return run


@click.command()
@click.argument("source", metavar="PROBLEM")
@click.argument("store")
@click.option("--policy", default="auto", show_default=True, metavar="NAME", help="A name, or module:name.")
@arms_option
@count_option("--seed", None, "The same seed and results give the same decisions.")
@floor_option
@click.option("--goal", type=GOALS, default="reward", show_default=True, help=_GOAL_HELP)
@click.option(
    "--expire-after",
    metavar="TIME",
    help='After this long without a result, such as "2 days", a decision expires.',
)
@click.option("--default-reward", metavar="VALUE", help="The reward that an expired decision counts as.")
@log_flags
@problem_flags
@as_json
def start(
    source: str,
    store: str,
    flags: Flags,
    logs: LogFlags,
    policy: str,
    default_reward: str | None,
    json: bool,
    **options: Any,
) -> None:
    """Start a study in STORE, a new file or a postgresql:// URL."""
    problem, tables = logs.load(load_problem(source, flags))

    from dobandit.live.agent import Agent
    from dobandit.problems.typed import typed

    default = None if default_reward is None else typed(problem, problem.reward, default_reward)
    with Agent(
        problem, tables, policy=load_policy(policy), store=store, default_reward=default, **options
    ) as agent:
        if json:
            return show_json(_terms(agent))
        if list(agent.setup.by_set) == [()]:
            note(
                "By the diagram, no setting can do better than changing nothing, so the study only observes."
            )
        return say(f"Started a study of {agent.setup.in_words}. Ask for a decision with dobandit next.")


@click.command()
@on_study
@click.argument("source", metavar="[PROBLEM]", required=False)
@click.option("--goal", type=GOALS, help=_GOAL_HELP)
@click.option(
    "--floor", type=float, metavar="SHARE", help="This share of decisions is uniform over the arms."
)
@problem_flags
@as_json
def amend(
    agent: Agent, source: str | None, flags: Flags, goal: str | None, floor: float | None, json: bool
) -> None:
    """Add or retire levels, or change costs, the goal or the floor. Ids and results carry on."""
    from dataclasses import asdict

    if source is None and flags:
        raise InputError("The flags that describe a problem need PROBLEM too.")
    if source is None and goal is None and floor is None:
        raise InputError("Give the amended PROBLEM, --goal or --floor.")
    amendment = agent.amend(
        None if source is None else load_problem(source, with_roles_of(agent.problem, source, flags)),
        goal=goal,
        floor=floor,
    )
    return show_json(asdict(amendment) | _terms(agent)) if json else say(str(amendment))


def _terms(agent: Agent) -> dict[str, Any]:
    return {
        "arms": agent.arms,
        "policy": agent.policy.name,
        "seed": agent.seed,
        "floor": agent.floor,
        "goal": agent.goal,
    }


@click.command()
@on_study
@assignments_option("--context", "Means within this context.")
@assignments_option("--baseline", 'Add differences from this arm, or from "observe".')
@grouping_options
@tolerance_option
@click.option("--report", type=PATH, metavar="FILE", help="Also write an HTML page.")
@as_json
def status(
    agent: Agent,
    context: tuple[str, ...],
    baseline: tuple[str, ...],
    by: str | None,
    of: str | None,
    tolerance: str | None,
    report: Path | None,
    json: bool,
) -> None:
    """What to do and whether that is settled, how the arms compare, and anything that looks wrong."""
    from dobandit.analysis.question import Asked
    from dobandit.analysis.wording import Quantity

    check_writable(report)
    reading, problem = agent.reading(), agent.problem
    allowed = Quantity.of(problem).tolerance(tolerance)
    asked = Asked(assignments(context, problem), assignments(baseline, problem), by, of, allowed)
    found = reading.status(asked)
    if report is not None:
        from dobandit.reports.pages import write
        from dobandit.reports.status import status_page

        note(f"Wrote {write(report, status_page(reading, asked))}")
    if json:
        return show_json(found)
    if verdict := found["verdict"]:
        say(f"{verdict}\n")
    counts = "{decisions:,} decisions: {results:,} with results, {expired:,} expired, {pending:,} pending.\n"
    say(counts.format(**found))
    if reading.has_rows:
        _show_arms(found["arms"], reading, asked)
    elif found["pending"]:
        say("Next, give their results to dobandit record.")
    else:
        say("Next, ask for a decision with dobandit next.")
    return say("".join(f"\nWarning: {text}" for text in found["warnings"]))


def _show_arms(rows: list[dict[str, Any]], reading: Reading, asked: Asked) -> None:
    """In each group the best come first. The means of another variable have no best, so the highest do."""
    import polars as pl

    from dobandit.reports.choices import leading, ranked

    problem, (context, baseline, by, of, tolerance) = reading.setup.problem, asked
    shown = [{name: row[name] for name in row if name not in ("action", "note")} for row in rows]
    table = pl.DataFrame(shown, infer_schema_length=None)
    groups = table.partition_by(table.columns[0]) if by else [table]
    if of in (None, problem.reward):
        best = None if by or of else reading.recommend(context, baseline, tolerance).action
        groups = [ranked(own, problem, best) for own in groups]
    else:
        groups = [own.sort("mean", descending=True, maintain_order=True) for own in groups]
    reference = None if baseline is None else problem.arm(baseline)
    kept = pl.concat(leading(own, _MOST_ARMS, reference) for own in groups)
    show_table(kept.to_dicts())
    if kept.height < table.height:
        say(f"... and {table.height - kept.height:,} more; --json lists them all.")
    if reading.change:
        say(f"\nThe plays include those before the change near decision {reading.change:,}.")


@click.command()
@on_study
@click.argument("file", type=PATH)
@as_json
def export(agent: Agent, file: Path, json: bool) -> None:
    """Write the results to a new CSV or Parquet file, which can warm the next study as a log."""
    check_writable(file, new=True)
    rows = agent.export(file).height
    return show_json({"rows": rows}) if json else say(f"Wrote {plural(rows, 'row')} to {file}.")


@click.command()
@store_options
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token."
)
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=8000, show_default=True, help="The port to listen on."
)
@click.option("--token", envvar="DOBANDIT_TOKEN", show_envvar=True, help="What every request must present.")
@click.option(
    "--public-url", envvar=VARIABLE, show_envvar=True, metavar="URL", help="Where a proxy offers the service."
)
def serve(
    store: str, policy: str | None, host: str, port: int, token: str | None, public_url: str | None
) -> None:
    """Serve a study over HTTP, with a status page at / and the API's documentation at /docs."""
    with extra("service"):
        import uvicorn

        from dobandit.service.app import create_app
        from dobandit.service.guards import is_loopback
        from dobandit.service.reporter import Reporter

    if not token and not is_loopback(host):
        raise InputError(f"Other machines could reach {host}, so set a token in DOBANDIT_TOKEN.")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Uvicorn passes it on; the store is then closed.
    with _opened(store, policy) as agent, closing(Reporter(partial(_opened, store, policy))) as reporter:
        app = create_app(agent, reporter, token or None, public_url=public_url)
        uvicorn.run(app, host=host, port=port, access_log=False)
