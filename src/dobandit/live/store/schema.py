"""The tables of format 2. `docs/store.md` describes them."""

from enum import IntEnum
from typing import Any

import sqlalchemy as sa

FORMAT = 2
KEY_LENGTH = 200

NO_DECISION = 0
"""What an amendment has for its decision, so that the index finds it."""


class Kind(IntEnum):
    """Of an event."""

    DECISION = 0
    RESULT = 1
    EXPIRY = 2
    CORRECTION = 3
    AMENDMENT = 4


METADATA = sa.MetaData()
_BIG = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(name: str, key: str, /, *optional: sa.Column[Any], **columns: Any) -> sa.Table:
    required = [
        sa.Column(column, kind, primary_key=column == key, autoincrement=False, nullable=False)
        for column, kind in columns.items()
    ]
    return sa.Table(f"dobandit_{name}", METADATA, *required, *optional)


OF_DECISIONS: list[sa.Column[Any]] = [
    sa.Column("action", sa.Text),
    sa.Column("propensity", sa.Double),
    sa.Column("floor", sa.Double),
    sa.Column("chances", sa.Text),
    sa.Column("unit", sa.Text),
]
OF_REQUESTS: list[sa.Column[Any]] = [sa.Column("decisions", sa.Text)]

STUDY = _table("study", "format", format=sa.Integer, definition=sa.Text)
HEAD = _table("head", "id", id=sa.Integer, turn=_BIG)  # Updating its one row is how a writer takes its turn.
LOGS = _table("logs", "number", number=sa.Integer, definition=sa.Text, counts=sa.LargeBinary)
EVENTS = _table(
    "events",
    "seq",
    *OF_DECISIONS,
    seq=_BIG,
    decision=_BIG,
    kind=sa.SmallInteger,
    time=sa.Double,
    body=sa.Text,
)
REQUESTS = _table(
    "requests", "key", *OF_REQUESTS, key=sa.String(KEY_LENGTH), digest=sa.String(64), first=_BIG
)
SNAPSHOT = _table("snapshot", "id", id=sa.Integer, content=sa.LargeBinary)

# A decision may be corrected many times, and only the latest is read.
sa.Index("dobandit_events_of_decision", EVENTS.c.decision, EVENTS.c.kind, EVENTS.c.seq)
_HAS_UNIT = EVENTS.c.unit.is_not(None)
sa.Index("dobandit_events_of_unit", EVENTS.c.unit, sqlite_where=_HAS_UNIT, postgresql_where=_HAS_UNIT)
