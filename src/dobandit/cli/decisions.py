"""The commands that hand out a study's decisions and take in their results."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dobandit.cli.inputs import (
    PATH,
    as_json,
    assignments,
    assignments_option,
    check_writable,
    count_option,
    named_values,
)
from dobandit.cli.output import note, say, show_json, show_table
from dobandit.cli.study import on_study
from dobandit.errors import InputError, listing, plural, whole_number

if TYPE_CHECKING:
    from dobandit.live.agent import Agent
    from dobandit.live.intake import Batch
    from dobandit.problems.problem import Problem

_MOST_DIGITS = 19  # of a 64-bit id


@click.command("next")
@on_study
@count_option("--count", 1, "How many decisions.")
@assignments_option("--context", "The context of these decisions.")
@click.option(
    "--unit", metavar="NAME", help="Whom the decision is for. The same unit gets the same one again."
)
@click.option("--contexts", type=PATH, metavar="FILE", help="A table of contexts; each row gets a decision.")
@click.option("--unit-column", metavar="NAME", help="The column of that table that names each row's unit.")
@click.option("--out", type=PATH, metavar="FILE", help="Write a new CSV file, to fill in and give to record.")
@as_json
def next_(agent: Agent, contexts: Path | None, out: Path | None, json: bool, **asking: Any) -> None:
    """The next decision, or a batch."""
    from dobandit.live import sheets
    from dobandit.problems.problem import label

    check_writable(out, new=True)
    if out is not None:
        sheets.check_format(out)
    batch = _batch(agent.problem, contexts, **asking)
    decisions = agent.choose_many(batch.contexts, units=batch.units)
    unknown = [
        decision.id
        for decision, row in zip(decisions, batch.contexts, strict=True)
        if contexts is not None and row and all(value is None for value in row.values())
    ]
    if unknown:  # Such a row may hold no case at all, like a row of units of measurement under the header.
        note(f"Warning: {contexts} gives no context for these decisions: {listing(unknown)}.")
    if out is not None:
        ledger = agent.ledger()
        sheets.write(sheets.batch(ledger.terms.setup, ledger.entries_of(decisions), batch.others), out)
        note(
            f"Wrote {plural(len(decisions), 'decision')} to {out}. Fill in what you measure, then record it."
        )
    named = [{}] * len(decisions) if batch.units is None else [{"unit": unit} for unit in batch.units]
    if json:
        show_json([own._asdict() | unit for own, unit in zip(decisions, named, strict=True)])
    elif out is None:
        show_table(
            [
                {"decision": str(own.id), **unit, "arm": label(own.action), "propensity": own.propensity}
                for own, unit in zip(decisions, named, strict=True)
            ]
        )


def _batch(
    problem: Problem,
    file: Path | None,
    count: int,
    context: tuple[str, ...],
    unit: str | None,
    unit_column: str | None,
) -> Batch:
    import polars as pl

    from dobandit.data.logs.columns import own_columns
    from dobandit.live.agent import MAX_BATCH
    from dobandit.live.intake import Batch, read_contexts
    from dobandit.live.units import unit_of

    if file is not None:
        if context or count != 1:
            raise InputError(
                "--contexts gives one decision for each row, so leave out --count and --context."
            )
        if unit is not None:
            raise InputError(
                "With --contexts each row has its own unit, so name their column with --unit-column."
            )
        return read_contexts(file, problem, unit_column)
    if unit_column is not None:
        raise InputError("--unit-column names a column of --contexts FILE. For one unit, use --unit.")
    contexts = [assignments(context, problem) or {}] * whole_number(count, "--count", 1, MAX_BATCH)
    if unit is None:
        return Batch(contexts, units=None, others=pl.DataFrame())
    if count != 1:
        raise InputError("A unit has one decision, so leave out --count.")
    return Batch(contexts, units=[unit], others=pl.DataFrame({own_columns(problem).unit: [unit_of(unit)]}))


@click.command()
@on_study
@click.argument("values", nargs=-1, metavar="[DECISION NAME=VALUE...]")
@click.option(
    "--file", type=PATH, metavar="FILE", help="A filled-in batch. All of its rows are recorded, or none."
)
@click.option("--correct", is_flag=True, help="Replace the results that these decisions already have.")
@as_json
def record(agent: Agent, values: tuple[str, ...], file: Path | None, correct: bool, json: bool) -> None:
    """Record one result, as in `record study.db 7 sale=1`, or a file of them."""
    from dobandit.live.intake import read_results

    if file is not None and not values:
        reports, waiting = read_results(file, agent.setup)
    elif file is None and values and values[0].isdecimal() and len(values[0]) <= _MOST_DIGITS:
        reports, waiting = [(int(values[0]), named_values(values[1:], agent.problem))], 0
    else:
        raise InputError("Give a decision's number and then name=value for each variable, or else --file.")
    new = agent.correct_many(reports) if correct else agent.update_many(reports)
    if json:
        return show_json({"new": new, "known": len(reports) - new, "without_reward": waiting})
    return say(
        f"Recorded {new:,} {'new or corrected' if correct else 'new'}; {len(reports) - new:,} known already; "
        f"{waiting:,} without a reward yet."
    )
