"""What a study is, as JSON and Parquet. `docs/store.md` describes the format."""

import json
from dataclasses import asdict, fields, is_dataclass, replace
from io import BytesIO
from typing import Any

import polars as pl
import sqlalchemy as sa

from dobandit.data.forks import check_tables_work
from dobandit.data.logs.counts import Counts
from dobandit.data.setup import Setup, goal_of
from dobandit.diagrams.diagram import Diagram
from dobandit.errors import InputError, StoreError, quote
from dobandit.live.expiry import Expiry
from dobandit.live.store import migration
from dobandit.live.store.database import Database
from dobandit.live.store.schema import FORMAT, HEAD, LOGS, METADATA, STUDY
from dobandit.live.terms import Terms
from dobandit.policies.catalogue import POLICIES, built_in, configured, resolve
from dobandit.policies.policy import Policy
from dobandit.problems.levels import Array, Domain
from dobandit.problems.numbers import share
from dobandit.problems.problem import Problem
from dobandit.problems.ranges import Range


def create(database: Database, terms: Terms) -> None:
    setup, policy = terms.setup, terms.policy
    described = amendable_json(terms) | {
        "kind": terms.kind,
        "seed": setup.seed,
        "policy": {"name": policy.name, "settings": _settings(policy)},
        "expiry": terms.expiry,
    }
    sqlite = database.is_sqlite
    with database.transaction() as connection:
        if sqlite:  # Its driver would otherwise commit each new table on its own.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        elif (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise StoreError(
                f"{database.name} has the encoding {encoding}. Use a database created with ENCODING 'UTF8'."
            )
        tables = sa.inspect(connection).get_table_names()
        if STUDY.name in tables or (sqlite and tables):
            raise StoreError(
                f"{database.name} already holds a study or other data, which is never overwritten."
            )
        METADATA.create_all(connection, checkfirst=False)
        connection.execute(STUDY.insert().values(format=FORMAT, definition=json.dumps(described)))
        connection.execute(HEAD.insert().values(id=1, turn=0))
        for number, log in enumerate(setup.logs):
            log.table.write_parquet(counts := BytesIO())
            about = json.dumps(
                {
                    name: getattr(log, name)
                    for name in ("name", "sets", "shifted", "chosen_on", "chosen_on_more")
                }
            )
            connection.execute(
                LOGS.insert().values(number=number, definition=about, counts=counts.getvalue())
            )
    if sqlite:
        with database.transaction() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")


def load(database: Database, policy: Policy | str | None) -> Terms:
    """The terms that the study began with. A store in an earlier format is upgraded, once all else is in order."""
    with database.transaction() as connection:
        if not sa.inspect(connection).has_table(STUDY.name):
            raise StoreError(f"{database.name} is not a dobandit study, and was left as it is.")
        version, text = connection.execute(STUDY.select()).first() or (None, None)
        if isinstance(version, int) and version > FORMAT:
            raise StoreError(
                f"{database.name} has format {version}, and this dobandit reads up to {FORMAT}. Upgrade it."
            )
        logs = connection.execute(LOGS.select().order_by("number")).all()
    if logs:
        check_tables_work()
    try:
        described = json.loads(str(text))
        counts = [_counts(json.loads(log.definition), log.counts) for log in logs]
        if version == 1:
            described |= {"goal": "reward", "floor": 0.0, "kind": None}
        offer, floor = amendable_from(described)
        setup, kind = replace(offer, logs=counts, seed=described["seed"]), described["kind"]
        name, settings = described["policy"]["name"], described["policy"]["settings"]
        expiry = described["expiry"] and Expiry(*described["expiry"])
    except (LookupError, TypeError, ValueError, OSError, pl.exceptions.PolarsError) as error:
        raise database.damaged(error) from None
    if policy is None and settings is None:
        raise InputError(
            f"This study uses your own policy or estimator ({quote(name)}). Give it again, as policy= or --policy."
        )
    chosen = configured(name, settings) if policy is None else resolve(policy)
    if chosen.name != name or settings not in (None, _settings(chosen)):
        raise InputError(
            f"This study uses the policy {quote(name)}. To change it, export the study and start another."
        )
    terms = Terms(setup, chosen, floor, expiry, migration.kind_of_arms(setup) if version == 1 else kind)
    if version == 1:
        migration.from_format_1(database, terms)
    return terms


def amendable_json(terms: Terms) -> dict[str, Any]:
    setup = terms.setup
    return {
        "problem": _problem_json(setup.problem),
        "arms": setup.arms,
        "searched": setup.searched,
        "goal": setup.goal,
        "floor": terms.floor,
    }


def amendable_from(described: dict[str, Any]) -> tuple[Setup, float]:
    """A setup without logs or seed, and the floor."""
    searched = tuple(map(tuple, described.get("searched", ())))  # Format 1 always lists its arms.
    problem, goal = _problem(described["problem"]), goal_of(described["goal"])
    return Setup(problem, described["arms"], goal=goal, searched=searched), share(described["floor"], "floor")


def _settings(policy: Policy) -> dict[str, Any] | None:
    """`None` for what only the user can supply again. A store never names a user's code."""
    if policy.name not in POLICIES or type(policy) is not built_in(policy.name) or not is_dataclass(policy):
        return None
    settings = {field.name: getattr(policy, field.name) for field in fields(policy)}
    return (
        settings
        if all(value is None or type(value) in (str, int, float, bool) for value in settings.values())
        else None
    )


def _counts(about: dict[str, Any], table: bytes) -> Counts:
    sets = tuple(map(tuple, about["sets"]))
    return Counts(
        about["name"],
        pl.read_parquet(BytesIO(table)),
        sets,
        tuple(about["shifted"]),
        tuple(about["chosen_on"]),
        about.get("chosen_on_more", False),  # Format 1 has no propensities.
    )


def _problem_json(problem: Problem) -> dict[str, Any]:
    """Everything is spelt out, so that no later change of a default can change a stored problem."""
    diagram, values = problem.diagram, problem.reward_values
    return dict(problem.keywords) | {
        "diagram": {
            name: getattr(diagram, name)
            for name in ("directed", "bidirected", "nodes", "hidden", "outcome", "levels")
        },
        **{
            table: {name: _domain_json(kind) for name, kind in problem.keywords[table].items()}
            for table in ("levels", "settable")
        },
        "manipulable": problem.manipulable,
        "non_manipulable": None,
        "success": None,
        "reward_values": values and list(values.items()),
    }


def _domain_json(kind: Domain) -> Any:
    return "float" if kind is float else asdict(kind) if isinstance(kind, Array | Range) else kind


def _problem(stated: dict[str, Any]) -> Problem:
    values = stated["reward_values"]
    stated.update(diagram=Diagram(**stated["diagram"]), reward_values=values and dict(values))
    return Problem(**stated)
