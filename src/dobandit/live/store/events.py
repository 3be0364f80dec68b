"""Write and read the record. Actions, contexts and results are stored as the values that users know, in JSON."""

import json
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from dobandit.live.records import Entry, Row
from dobandit.live.store.database import Database
from dobandit.live.store.schema import EVENTS, Kind
from dobandit.live.terms import Terms
from dobandit.problems.encoding import unmatched
from dobandit.problems.problem import Arm

_PAGE = 2_000  # rows that are fetched at one time
_REMEMBERED = 4_096  # Texts whose meaning is kept, since most studies repeat a few.

_MADE, _RESULT, _EXPIRY = (EVENTS.alias(name) for name in ("made", "result", "expiry"))


def _of(alias: Any, kind: Kind, decision: Any) -> Any:
    return sa.and_(alias.c.decision == decision, alias.c.kind == sa.literal_column(str(kind.value)))


_DECISION = _MADE.c.decision, _MADE.c.action, _MADE.c.propensity, _MADE.c.body, _MADE.c.time, _MADE.c.chances
_REPLAY = (
    sa.select(EVENTS.c.seq, EVENTS.c.kind, EVENTS.c.body, _EXPIRY.c.body, *_DECISION)
    .outerjoin_from(EVENTS, _MADE, _of(_MADE, Kind.DECISION, EVENTS.c.decision))
    .outerjoin(_EXPIRY, _of(_EXPIRY, Kind.EXPIRY, EVENTS.c.decision))
    .where(EVENTS.c.seq > sa.bindparam("after"))
    .order_by(EVENTS.c.seq)
    .limit(_PAGE)
)
_ENTRIES = (
    sa.select(_RESULT.c.body, _EXPIRY.c.body, *_DECISION)
    .outerjoin_from(_MADE, _RESULT, _of(_RESULT, Kind.RESULT, _MADE.c.decision))
    .outerjoin(_EXPIRY, _of(_EXPIRY, Kind.EXPIRY, _MADE.c.decision))
    .where(_MADE.c.kind == Kind.DECISION.value)
    .order_by(_MADE.c.decision)
)
_IN_RANGE = _MADE.c.decision.between(sa.bindparam("first"), sa.bindparam("last"))
_BETWEEN = _ENTRIES.where(_IN_RANGE)
_FIRST_LATER = (
    sa.select(_MADE.c.decision)
    .where(_IN_RANGE, _MADE.c.kind == Kind.DECISION.value, _MADE.c.time > sa.bindparam("moment"))
    .order_by(_MADE.c.decision)
    .limit(1)
)
_BY_ID = _ENTRIES.where(_MADE.c.decision.in_(sa.bindparam("numbers", expanding=True)))


class Event(NamedTuple):
    kind: int
    entry: Entry
    replaced: Entry | None = None
    """For a result that came after its decision had expired, that decision with the default reward."""


class Stored(NamedTuple):
    entry: Entry
    expired: bool
    """Whether the entry's result is only the default."""


class Events:
    def __init__(self, database: Database, terms: Terms) -> None:
        self._database = database
        self._setup = terms.setup
        self._floor = terms.floor
        self._encoding = terms.setup.encoding
        self._results = [
            (name, slot) for name, slot in self._encoding.slots.items() if name not in self._encoding.arrays
        ]
        self._action_text = lru_cache(_REMEMBERED)(lambda arm: json.dumps(terms.setup.arms[arm]))
        self._rivals_text = lru_cache(_REMEMBERED)(json.dumps)
        self._rivals = lru_cache(_REMEMBERED)(lambda text: tuple(json.loads(text)))
        self._action = lru_cache(_REMEMBERED)(self._read_action)
        self._context = lru_cache(_REMEMBERED)(self._read_context)
        self._observation = lru_cache(_REMEMBERED)(self._read_observation)

    def append_decisions(
        self, connection: sa.Connection, after: int, arms: Sequence[int], made: Sequence[Entry]
    ) -> None:
        values, kind = self._encoding.context_values, Kind.DECISION.value
        rows = [
            (
                seq,
                own.id,
                kind,
                own.decided_at,
                json.dumps(values(own.context) | unmatched(own.context)) if own.context else "{}",
                self._action_text(arm),
                own.propensity,
                self._floor,
                own.rivals and self._rivals_text(own.rivals),
            )
            for seq, (arm, own) in enumerate(zip(arms, made, strict=True), after + 1)
        ]
        self._database.append(
            connection, "seq, decision, kind, time, body, action, propensity, floor, chances", rows
        )

    def append_results(self, connection: sa.Connection, after: int, events: Sequence[Event]) -> None:
        now = time.time()
        rows = [
            (seq, event.entry.id, int(event.kind), now, self._body(event.entry.observation or ()))
            for seq, event in enumerate(events, after + 1)
        ]
        self._database.append(connection, "seq, decision, kind, time, body", rows)

    def after(self, connection: sa.Connection, seq: int) -> Iterator[Event]:
        while True:
            page = connection.execute(_REPLAY, {"after": seq}).all()
            for number, kind, body, default, *made in page:
                if number != (seq := seq + 1):
                    raise self._database.damaged(f"event {seq} is missing")
                late = kind == Kind.RESULT and default is not None
                entry = self._entry(None if kind == Kind.DECISION else body, *made)
                yield Event(kind, entry, self._entry(default, *made) if late else None)
            if len(page) < _PAGE:
                return

    def between(self, connection: sa.Connection, first: int, last: int) -> Iterator[Stored]:
        """The rows are fetched at once, and made sense of as they are asked for."""
        return self._stored(
            connection.execute(_BETWEEN, {"first": first, "last": last}).all(), last - first + 1
        )

    def by_id(self, connection: sa.Connection, numbers: set[int]) -> dict[int, Stored]:
        listed = sorted(numbers)
        pages = (listed[start : start + _PAGE] for start in range(0, len(listed), _PAGE))
        rows = [row for page in pages for row in connection.execute(_BY_ID, {"numbers": page})]
        return {found.entry.id: found for found in self._stored(rows, len(listed))}

    def time_of(self, connection: sa.Connection, number: int) -> float:
        return (
            connection.scalar(sa.select(EVENTS.c.time).filter_by(decision=number, kind=Kind.DECISION.value))
            or 0.0
        )

    def last_made_by(self, connection: sa.Connection, first: int, last: int, moment: float) -> int:
        """The end of the unbroken run of these decisions that had been made by this moment."""
        return (
            int(connection.scalar(_FIRST_LATER, {"first": first, "last": last, "moment": moment}) or last + 1)
            - 1
        )

    def _stored(self, rows: Sequence[Any], expected: int) -> Iterator[Stored]:
        if len(rows) != expected:
            raise self._database.damaged("a decision is missing, or has two results")
        return (
            Stored(self._entry(result or default, *made), bool(default and not result))
            for result, default, *made in rows
        )

    def _entry(
        self,
        body: str | None,
        number: int,
        action: str,
        propensity: float | None,
        context: str,
        at: float,
        chances: str | None,
    ) -> Entry:
        try:
            observation = None if body is None else self._observation(action, context, body)
            rivals = None if chances is None else self._rivals(chances)
            return Entry(
                number, self._action(action), propensity, self._context(context), observation, at, rivals
            )
        except (TypeError, ValueError) as error:
            raise self._database.damaged(error) from None

    def _body(self, row: Row) -> str:
        decode = self._encoding.decode
        return json.dumps(
            {name: decode(name, row[slot]) for name, slot in self._results if row[slot] == row[slot]}
        )

    def _read_action(self, text: str) -> Arm:
        return self._setup.problem.arm(json.loads(text))

    def _read_context(self, text: str) -> Row:
        return self._encoding.context(json.loads(text), warn=False)

    def _read_observation(self, action: str, context: str, body: str) -> Row:
        return self._encoding.observation(self._action(action), self._context(context), json.loads(body))
