"""Bring a store of format 1 to format 2. It is one transaction, so a store is always wholly in one of them."""

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from dobandit.data.setup import Setup
from dobandit.errors import InputError, StoreError
from dobandit.live.store.database import Database
from dobandit.live.store.schema import EVENTS, OF_DECISIONS, OF_REQUESTS, REQUESTS, SNAPSHOT, STUDY, Kind
from dobandit.live.terms import Terms
from dobandit.problems.counting import playable_arms
from dobandit.problems.problem import Arm
from dobandit.problems.sets import KINDS

_ARMS = sa.Table(
    "dobandit_arms_of_format_1",
    sa.MetaData(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("action", sa.Text),
)


def kind_of_arms(setup: Setup) -> str | None:
    """Format 1 did not say. Where several kinds give these arms, the default is the likeliest to have been asked."""
    for kind in (None, *KINDS):
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            if playable_arms(setup.problem, kind) == setup.arms:
                return kind
    return None


def from_format_1(database: Database, terms: Terms) -> None:
    """Format 1 gave each action as its position among the arms, and had no propensities, floor or goal."""
    try:
        with database.transaction(writing=True) as connection:
            database.take_turn(connection)
            version, described = connection.execute(STUDY.select()).one()
            if version == 1:  # Another process may have come first.
                _actions_by_value(database, connection, terms.setup.arms)
                connection.execute(SNAPSHOT.delete())
                added = {"floor": terms.floor, "goal": terms.setup.goal, "kind": terms.kind}
                connection.execute(
                    STUDY.update().values(format=2, definition=json.dumps(json.loads(described) | added))
                )
    except StoreError as error:
        raise StoreError(
            f"{error} This store is still in format 1; to open it is to upgrade it, which needs write access."
        ) from error


def _actions_by_value(database: Database, connection: sa.Connection, arms: Sequence[Arm]) -> None:
    run = connection.exec_driver_sql
    run("DROP INDEX dobandit_events_by_decision")
    for table, columns in ((EVENTS, OF_DECISIONS), (REQUESTS, OF_REQUESTS)):
        for column in columns:
            run(
                f"ALTER TABLE {table.name} ADD COLUMN {column.name} {column.type.compile(connection.dialect)}"
            )
    _ARMS.create(connection)
    connection.execute(
        _ARMS.insert(), [{"position": place, "action": json.dumps(arm)} for place, arm in enumerate(arms)]
    )
    action = sa.select(_ARMS.c.action).where(_ARMS.c.position == sa.literal_column("arm")).scalar_subquery()
    decisions = EVENTS.c.kind == Kind.DECISION
    connection.execute(EVENTS.update().where(decisions).values(action=action, floor=0.0))
    if lost := connection.scalar(
        sa.select(sa.func.min(EVENTS.c.decision)).where(decisions, EVENTS.c.action.is_(None))
    ):
        raise database.damaged(f"decision {lost} has no arm")
    _ARMS.drop(connection)
    run(f"ALTER TABLE {EVENTS.name} DROP COLUMN arm")
    for index in EVENTS.indexes:
        index.create(connection)
