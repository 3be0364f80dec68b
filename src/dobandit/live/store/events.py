"""Write and read the record. Actions, contexts and results are stored as the values that users know, in JSON."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from dobandit.live.recoding import context_values, result_from, result_values
from dobandit.live.records import Entry, Row
from dobandit.live.results import Standing
from dobandit.live.store.database import Database
from dobandit.live.store.schema import EVENTS, Kind
from dobandit.live.terms import Terms
from dobandit.problems.problem import Arm

SHORT_PAGE = 500
"""Decisions that are read, or looked at for expiry, before other calls get their turn."""

_PAGE = 2_000  # rows that are fetched at one time
_REMEMBERED = 4_096  # Texts whose meaning is kept, since most studies repeat a few.

_MADE, _RESULT, _EXPIRY, _CORRECTION = (
    EVENTS.alias(name) for name in ("made", "result", "expiry", "correction")
)
_UNTIL: Any = sa.bindparam("until")


def is_of(alias: Any, kind: Kind, decision: Any) -> Any:
    return sa.and_(alias.c.decision == decision, alias.c.kind == sa.literal_column(str(kind.value)))


def _last_correction(decision: Any, in_time: Any) -> Any:
    found = sa.select(_CORRECTION.c.body).where(is_of(_CORRECTION, Kind.CORRECTION, decision), in_time)
    return found.order_by(_CORRECTION.c.seq.desc()).limit(1).scalar_subquery()


_DECISION = [
    _MADE.c[name] for name in ("decision", "action", "propensity", "body", "time", "chances", "unit")
]
_REPLACED = sa.case(
    (EVENTS.c.kind == Kind.RESULT.value, _EXPIRY.c.body),
    (
        EVENTS.c.kind == Kind.CORRECTION.value,
        sa.func.coalesce(
            _last_correction(EVENTS.c.decision, _CORRECTION.c.seq < EVENTS.c.seq),
            sa.select(_RESULT.c.body).where(is_of(_RESULT, Kind.RESULT, EVENTS.c.decision)).scalar_subquery(),
        ),
    ),
)
_REPLAY = (
    sa.select(EVENTS.c.seq, EVENTS.c.kind, EVENTS.c.body, _REPLACED, *_DECISION)
    .outerjoin_from(EVENTS, _MADE, is_of(_MADE, Kind.DECISION, EVENTS.c.decision))
    .outerjoin(_EXPIRY, is_of(_EXPIRY, Kind.EXPIRY, EVENTS.c.decision))
    .where(EVENTS.c.seq > sa.bindparam("after"))
    .order_by(EVENTS.c.seq)
    .limit(_PAGE)
)


def _in_range(alias: Any) -> Any:
    return alias.c.decision.between(sa.bindparam("first"), sa.bindparam("last"))


def _standing(*bounds: Callable[[Any], Any]) -> Any:
    """The bounds are repeated for each join, or else PostgreSQL may scan the whole table for it."""
    correction = _last_correction(_MADE.c.decision, _CORRECTION.c.seq <= _UNTIL)
    query = sa.select(correction, _RESULT.c.body, _EXPIRY.c.body, *_DECISION).select_from(_MADE)
    for alias, kind in ((_RESULT, Kind.RESULT), (_EXPIRY, Kind.EXPIRY)):
        is_known = is_of(alias, kind, _MADE.c.decision), alias.c.seq <= _UNTIL
        query = query.outerjoin(alias, sa.and_(*is_known, *(bound(alias) for bound in bounds)))
    wanted = _MADE.c.kind == Kind.DECISION.value, *(bound(_MADE) for bound in bounds)
    return query.where(*wanted).order_by(_MADE.c.decision)


_BETWEEN = _standing(_in_range)
_FIRST_LATER = (
    sa.select(_MADE.c.decision)
    .where(_in_range(_MADE), _MADE.c.kind == Kind.DECISION.value, _MADE.c.time > sa.bindparam("moment"))
    .order_by(_MADE.c.decision)
    .limit(1)
)
_BY_ID = _standing().where(_MADE.c.decision.in_(sa.bindparam("numbers", expanding=True)))
_LATEST_OF_UNITS = (
    sa.select(sa.func.max(EVENTS.c.decision))
    .where(EVENTS.c.unit.is_not(None), EVENTS.c.unit.in_(sa.bindparam("units", expanding=True)))
    .group_by(EVENTS.c.unit)
)


class Event(NamedTuple):
    kind: int
    entry: Entry
    replaced: Entry | None = None
    """The decision with the result that this one takes the place of: an expiry's default, or what is corrected."""


class Outdated(Exception):
    """The next event amends the terms under which the events are being read."""


class Events:
    """Under one set of terms: those of the amendment `amended_at`, or the first ones.

    A read sees the study as it stood after the event `until`.
    """

    def __init__(self, database: Database, terms: Terms, amended_at: int) -> None:
        self.terms, self.amended_at, self._database = terms, amended_at, database
        self._encoding = terms.setup.encoding
        self._action_text = lru_cache(_REMEMBERED)(lambda items: json.dumps(dict(items)))
        self._rivals_text = lru_cache(_REMEMBERED)(json.dumps)
        self._rivals = lru_cache(_REMEMBERED)(lambda text: tuple(json.loads(text)))
        self._action = lru_cache(_REMEMBERED)(self._read_action)
        self._context = lru_cache(_REMEMBERED)(self._read_context)
        self._observation = lru_cache(_REMEMBERED)(self._read_observation)

    def append_decisions(self, connection: sa.Connection, after: int, made: Sequence[Entry]) -> None:
        encoding, floor, kind = self._encoding, self.terms.floor, Kind.DECISION.value
        rows = [
            (
                seq,
                own.id,
                kind,
                own.decided_at,
                json.dumps(context_values(encoding, own.context)) if own.context else "{}",
                self._action_text(tuple(own.action.items())),
                own.propensity,
                floor,
                own.rivals and self._rivals_text(own.rivals),
                own.unit,
            )
            for seq, own in enumerate(made, after + 1)
        ]
        self._database.append(
            connection, "seq, decision, kind, time, body, action, propensity, floor, chances, unit", rows
        )

    def append_results(self, connection: sa.Connection, after: int, events: Sequence[Event]) -> None:
        now = time.time()
        rows = [
            (
                seq,
                entry.id,
                int(kind),
                now,
                json.dumps(result_values(self._encoding, entry.observation or ())),
            )
            for seq, (kind, entry, _) in enumerate(events, after + 1)
        ]
        self._database.append(connection, "seq, decision, kind, time, body", rows)

    def after(self, connection: sa.Connection, seq: int) -> Iterator[Event | None]:
        """`None` stands for the amendment that made these terms."""
        while True:
            page = connection.execute(_REPLAY, {"after": seq}).all()
            for number, kind, body, replaced, *made in page:
                seq += 1
                if number != seq:
                    raise self._database.damaged(f"event {seq} is missing")
                if kind != Kind.AMENDMENT:
                    entry = self._entry(None if kind == Kind.DECISION else body, *made)
                    yield Event(kind, entry, None if replaced is None else self._entry(replaced, *made))
                elif number == self.amended_at:
                    yield None
                else:
                    raise Outdated
            if len(page) < _PAGE:
                return

    def standing(self, connection: sa.Connection, numbers: Collection[int], until: int) -> Iterator[Standing]:
        """Each of these decisions once, in order. The rows are fetched at once, and made sense of when asked for."""
        listed = sorted(set(numbers))
        if listed and listed[-1] - listed[0] < len(listed):
            rows = connection.execute(
                _BETWEEN, {"first": listed[0], "last": listed[-1], "until": until}
            ).all()
        else:
            rows = [
                row
                for page in pages(listed)
                for row in connection.execute(_BY_ID, {"numbers": page, "until": until})
            ]
        if len(rows) != len(listed):
            raise self._database.damaged("a decision is missing, or has two results")
        return (
            (
                self._entry(correction or result or default, *made),
                bool(default and not result),
                json.loads(result) if correction else None,
            )
            for correction, result, default, *made in rows
        )

    def streamed(
        self, numbers: Sequence[int], until: int, within: sa.Connection | None = None
    ) -> Iterator[Standing]:
        """The same, for numbers in order. Unless `within` a transaction, other calls get their turn in between."""
        for page in pages(numbers, SHORT_PAGE):
            with self._database.transaction() if within is None else nullcontext(within) as connection:
                found = self.standing(connection, page, until)
            yield from found

    def entries(self, numbers: Sequence[int], until: int) -> list[Entry]:
        found = {entry.id: entry for entry, *_ in self.streamed(sorted(set(numbers)), until)}
        return [found[number] for number in numbers]

    def corrected(self, until: int) -> Sequence[int]:
        query = (
            sa.select(EVENTS.c.decision).filter_by(kind=Kind.CORRECTION.value).where(EVENTS.c.seq <= until)
        )
        with self._database.transaction() as connection:
            return connection.scalars(query.distinct()).all()

    def of_units(self, connection: sa.Connection, units: Collection[str], until: int) -> dict[str, Entry]:
        """The latest decision of each unit that has one."""
        numbers = [
            number
            for page in pages(list(units))
            for number in connection.scalars(_LATEST_OF_UNITS, {"units": page})
        ]
        return {entry.unit: entry for entry, *_ in self.standing(connection, numbers, until) if entry.unit}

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

    def _entry(
        self,
        body: str | None,
        number: int,
        action: str,
        propensity: float | None,
        context: str,
        at: float,
        chances: str | None,
        unit: str | None,
    ) -> Entry:
        try:
            observation = None if body is None else self._observation(action, context, body)
            rivals = None if chances is None else self._rivals(chances)
            return Entry(
                number,
                self._action(action),
                propensity,
                self._context(context),
                observation,
                at,
                rivals,
                unit,
            )
        except (TypeError, ValueError) as error:
            raise self._database.damaged(error) from None

    def _read_action(self, text: str) -> Arm:
        return self._encoding.problem.arm(json.loads(text))

    def _read_context(self, text: str) -> Row:
        return self._encoding.context(json.loads(text), warn=False)

    def _read_observation(self, action: str, context: str, body: str) -> Row:
        return result_from(self._encoding, self._action(action), self._context(context), json.loads(body))


def pages(items: Sequence[Any], size: int = _PAGE) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))
