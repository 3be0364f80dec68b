"""Write and read the record. Contexts and results are stored as the values that users gave, in JSON."""

import json
import time
from collections.abc import Iterator, Sequence
from itertools import count, repeat
from typing import Any, NamedTuple

import sqlalchemy as sa

from dobandit.live.ledger import Entry, Row
from dobandit.live.store.database import DECISION, EVENTS, EXPIRY, RESULT, Database
from dobandit.policies.policy import Setup

_PAGE = 5_000

_MADE, _EXPIRED = EVENTS.alias("made"), EVENTS.alias("expired")
_LATE = sa.and_(EVENTS.c.kind == RESULT, _EXPIRED.c.seq.is_not(None))
_REPLAY = (
    sa.select(
        EVENTS.c.seq, EVENTS.c.kind, EVENTS.c.decision, EVENTS.c.arm, _MADE.c.body, EVENTS.c.body, _LATE
    )
    .outerjoin(_MADE, sa.and_(_MADE.c.decision == EVENTS.c.decision, _MADE.c.kind == DECISION))
    .outerjoin(_EXPIRED, sa.and_(_EXPIRED.c.decision == EVENTS.c.decision, _EXPIRED.c.kind == EXPIRY))
    .where(EVENTS.c.seq > sa.bindparam("after"), EVENTS.c.seq <= sa.bindparam("last"))
    .order_by(EVENTS.c.seq)
    .limit(_PAGE)
)
_OF_DECISIONS = sa.select(EVENTS.c.kind, EVENTS.c.decision, EVENTS.c.arm, EVENTS.c.body).order_by(
    EVENTS.c.decision, EVENTS.c.seq
)
_BY_ID = _OF_DECISIONS.where(EVENTS.c.decision.in_(sa.bindparam("numbers", expanding=True)))


class Event(NamedTuple):
    kind: int
    decision: int
    arm: int
    context: Row
    observation: Row
    late: bool
    """Whether this result came after its decision had expired."""


class Events:
    def __init__(self, database: Database, setup: Setup) -> None:
        self._database, self._setup, self._rows = database, setup, setup.encoding
        self._results = [
            (name, slot) for name, slot in setup.encoding.slots.items() if name not in setup.encoding.arrays
        ]

    def append_decisions(
        self, connection: sa.Connection, after: int, first: int, arms: Sequence[int], contexts: Sequence[Row]
    ) -> None:
        values = self._rows.context_values
        bodies = [json.dumps(values(context)) if context else "{}" for context in contexts]
        rows = zip(count(after + 1), count(first), repeat(DECISION), arms, repeat(time.time()), bodies)
        self._database.append(connection, list(rows))

    def append_results(self, connection: sa.Connection, after: int, events: Sequence[Event]) -> None:
        now = time.time()
        rows = [
            (seq, event.decision, event.kind, event.arm, now, self._body(event.observation))
            for seq, event in enumerate(events, start=after + 1)
        ]
        self._database.append(connection, rows)

    def after(
        self, connection: sa.Connection, seq: int, last: int = 2**62, only_late: bool = False
    ) -> Iterator[Event]:
        query = _REPLAY.where(_LATE) if only_late else _REPLAY
        while True:
            page = connection.execute(query, {"after": seq, "last": last}).all()
            for number, kind, decision, arm, made, body, late in page:
                if number != seq + 1 and not only_late:
                    raise self._database.damaged(f"event {seq + 1} is missing")
                seq, context = number, self._context(arm, made)
                yield Event(
                    kind,
                    decision,
                    arm,
                    context,
                    () if kind == DECISION else self._observation(arm, context, body),
                    bool(late),
                )
            if len(page) < _PAGE:
                return

    def entries(self, connection: sa.Connection, first: int, last: int) -> list[Entry]:
        found = self._folded(connection.execute(_OF_DECISIONS.where(EVENTS.c.decision.between(first, last))))
        return [entry for entry, _ in found.values()]

    def by_id(self, connection: sa.Connection, numbers: list[int]) -> dict[int, tuple[Entry, bool]]:
        """Each decision, and whether its result is only the default."""
        found: dict[int, tuple[Entry, bool]] = {}
        for first in range(0, len(numbers), _PAGE):
            found |= self._folded(connection.execute(_BY_ID, {"numbers": numbers[first : first + _PAGE]}))
        if missing := set(numbers) - found.keys():
            raise self._database.damaged(f"decision {min(missing)} is missing")
        return found

    def time_of(self, connection: sa.Connection, number: int) -> float:
        return connection.scalar(sa.select(EVENTS.c.time).filter_by(decision=number, kind=DECISION)) or 0.0

    def last_before(self, connection: sa.Connection, after: int, moment: float) -> int:
        """The last decision of the unbroken run, following `after`, that was made by this moment."""
        later = sa.select(EVENTS.c.decision).where(
            EVENTS.c.decision > after, EVENTS.c.kind == DECISION, EVENTS.c.time > moment
        )
        first = connection.scalar(later.order_by(EVENTS.c.decision).limit(1))
        return first - 1 if first else connection.scalar(sa.select(sa.func.max(EVENTS.c.decision))) or 0

    def _folded(self, events: Any) -> dict[int, tuple[Entry, bool]]:
        found: dict[int, tuple[Entry, bool]] = {}
        for kind, decision, arm, body in events:
            context = found[decision][0].context if decision in found else self._context(arm, body)
            observation = None if kind == DECISION else self._observation(arm, context, body)
            found[decision] = Entry(decision, arm, context, observation), kind == EXPIRY
        return found

    def _body(self, row: Row) -> str:
        decode = self._rows.decode
        return json.dumps(
            {name: decode(name, row[slot]) for name, slot in self._results if row[slot] == row[slot]}
        )

    def _context(self, arm: int, body: str) -> Row:
        try:
            if not 0 <= arm < len(self._setup.arms):
                raise ValueError(f"there is no arm {arm}")
            return (
                () if body == "{}" and not self._rows.context_names else self._rows.context(json.loads(body))
            )
        except (TypeError, ValueError) as error:
            raise self._database.damaged(error) from None

    def _observation(self, arm: int, context: Row, body: str) -> Row:
        action = self._setup.arms[arm]
        try:
            return self._rows.observation(action, context, json.loads(body))
        except (TypeError, ValueError) as error:
            raise self._database.damaged(error) from None
