"""The commands that run a real study."""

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
    PATH,
    Flags,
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
)
from dobandit.cli.logs import LogFlags, log_flags
from dobandit.cli.output import note, say, show_json, show_table
from dobandit.errors import InputError, extra, listing

if TYPE_CHECKING:
    from dobandit.live.agent import Agent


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
            command(agent, **options)

    return run


@click.command()
@click.argument("source", metavar="PROBLEM")
@click.argument("store")
@click.option("--policy", default="auto", show_default=True, metavar="NAME", help="A name, or module:name.")
@click.option("--arms", metavar="KIND", help="pomis, mis or all.  [default: those worth trying]")
@count_option("--seed", None, "The same seed and results give the same decisions.")
@floor_option
@click.option(
    "--expire-after", metavar="TIME", help='Without a result after this long, such as "2 days", ...'
)
@click.option("--default-reward", metavar="VALUE", help="... a decision counts as having got this reward.")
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
    default = (
        assignments([] if default_reward is None else [f"{problem.reward}={default_reward}"], problem) or {}
    )

    from dobandit.live.agent import Agent

    with Agent(
        problem,
        tables,
        policy=load_policy(policy),
        store=store,
        default_reward=default.get(problem.reward),
        **options,
    ) as agent:
        if json:
            return show_json(
                {"arms": agent.arms, "policy": agent.policy.name, "seed": agent.seed, "floor": agent.floor}
            )
        return say(f"Started a study of {len(agent.arms):,} arms. Ask for a decision with dobandit next.")


@click.command("next")
@on_study
@count_option("--count", 1, "How many decisions.")
@assignments_option("--context", "The context of these decisions.")
@click.option("--contexts", type=PATH, metavar="FILE", help="A table of contexts; each row gets a decision.")
@click.option("--out", type=PATH, metavar="FILE", help="Write a new CSV file, to fill in and give to record.")
@as_json
def next_(
    agent: Agent, count: int, context: list[str] | None, contexts: Path | None, out: Path | None, json: bool
) -> None:
    """The next decision, or a batch."""
    import polars as pl

    from dobandit.errors import whole_number
    from dobandit.live import sheets
    from dobandit.live.agent import MAX_BATCH
    from dobandit.problems.problem import label

    check_writable(out, new=True)
    if contexts is not None and (context or count != 1):
        raise InputError("--contexts gives one decision for each row, so leave out --count and --context.")
    asked = [assignments(context, agent.problem)] * whole_number(count, "--count", 1, MAX_BATCH)
    others = pl.DataFrame()
    if out is not None:
        sheets.check_format(out)
    if contexts is not None:
        rows, others = sheets.read_contexts(contexts, agent.problem)
        asked = [*rows]
    decisions = agent.choose_many(asked)
    unknown = [
        decision.id
        for decision, row in zip(decisions, asked, strict=True)
        if contexts is not None and row and all(value is None for value in row.values())
    ]
    if unknown:  # Such a row may be no row at all, as one of units is.
        note(f"Warning: {contexts} gives no context for these decisions: {listing(unknown)}.")
    if out is not None:
        sheets.write(sheets.batch(agent.setup, decisions, asked, others), out)
        note(f"Wrote {len(decisions):,} decisions to {out}. Fill in {agent.problem.reward}, then record it.")
    if json:
        show_json([decision._asdict() for decision in decisions])
    elif out is None:
        show_table(
            [
                {"decision": str(own.id), "arm": label(own.action), "propensity": own.propensity}
                for own in decisions
            ]
        )


@click.command()
@on_study
@click.argument("values", nargs=-1, metavar="[DECISION NAME=VALUE...]")
@click.option(
    "--file", type=PATH, metavar="FILE", help="A filled-in batch. All of its rows are recorded, or none."
)
@as_json
def record(agent: Agent, values: tuple[str, ...], file: Path | None, json: bool) -> None:
    """Record one result, as in `record study.db 7 sale=1`, or a file of them."""
    from dobandit.live.sheets import read_results

    if file is not None and not values:
        reports, waiting = read_results(file, agent.setup)
    elif file is None and values and values[0].isdecimal() and len(values[0]) < 20:
        reports, waiting = [(int(values[0]), assignments(list(values[1:]), agent.problem) or {})], 0
    else:
        raise InputError("Give a decision's number and then name=value for each variable, or else --file.")
    new = agent.update_many(reports)
    if json:
        return show_json({"new": new, "known": len(reports) - new, "without_reward": waiting})
    return say(
        f"Recorded {new:,} new; {len(reports) - new:,} known already; {waiting:,} without a reward yet."
    )


@click.command()
@on_study
@assignments_option("--context", "Means within this context.")
@assignments_option("--baseline", 'Add differences from this arm, or from "observe".')
@grouping_options
@click.option("--report", type=PATH, metavar="FILE", help="Also write an HTML page.")
@as_json
def status(
    agent: Agent,
    context: list[str] | None,
    baseline: list[str] | None,
    by: str | None,
    of: str | None,
    report: Path | None,
    json: bool,
) -> None:
    """Each arm's mean and chance of being best, and anything that looks wrong."""
    check_writable(report)
    if report is not None and (by or of):
        raise InputError("A report shows the reward of each arm, so leave out --by and --of.")
    reading = agent.reading()
    found = reading.status(
        context=assignments(context, agent.problem),
        baseline=assignments(baseline, agent.problem),
        by=by,
        of=of,
    )
    if report is not None:
        from dobandit.reports import pages

        note(f"Wrote {pages.write(report, pages.status_page(agent.problem, found, reading.transfer))}")
    if json:
        return show_json(found)
    say(
        "{decisions:,} decisions: {results:,} with results, {expired:,} expired, {pending:,} pending.\n".format(
            **found
        )
    )
    show_table([{name: row[name] for name in row if name not in ("action", "note")} for row in found["arms"]])
    return say("".join(f"\nWarning: {text}" for text in found["warnings"]))


@click.command()
@on_study
@click.argument("file", type=PATH)
@as_json
def export(agent: Agent, file: Path, json: bool) -> None:
    """Write the results to a new CSV or Parquet file, which can warm the next study as a log."""
    check_writable(file, new=True)
    rows = agent.export(file).height
    return show_json({"rows": rows}) if json else say(f"Wrote {rows:,} rows to {file}.")


@click.command()
@store_options
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token."
)
@click.option("--port", type=click.IntRange(0, 65_535), default=8000, show_default=True)
@click.option("--token", envvar="DOBANDIT_TOKEN", show_envvar=True, help="What every request must present.")
def serve(store: str, policy: str | None, host: str, port: int, token: str | None) -> None:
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
        uvicorn.run(create_app(agent, reporter, token or None), host=host, port=port, access_log=False)
