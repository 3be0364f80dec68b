"""Keeps a study's record in a database.

The events are the truth, and a replica is what replaying them gives. A writer takes its turn, replays what others
have added, and only then decides. So all processes decide as one would.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import sqlalchemy as sa

from dobandit.errors import InputError, StoreError
from dobandit.live.amendment import check_nothing_is_lost
from dobandit.live.ledger import Ledger, Moment
from dobandit.live.records import Decision, Entry, Progress, Report, Row
from dobandit.live.results import new_results, number_of
from dobandit.live.store import definition
from dobandit.live.store.amendments import Amended, Amendments
from dobandit.live.store.database import Database
from dobandit.live.store.events import SHORT_PAGE, Event, Events, Outdated
from dobandit.live.store.replica import Counts, Replica
from dobandit.live.store.requests import Request
from dobandit.live.store.schema import Kind
from dobandit.live.terms import Terms
from dobandit.live.units import one_for_each_unit
from dobandit.policies.policy import Policy

# After so long a process may be far behind, so it catches up before it keeps others waiting.
_IDLE_SECONDS = 1.0


class Study:
    keeps_times = True

    def __init__(self, database: Database, first: Terms, fresh: Replica | None = None) -> None:
        self._database, self._amendments = database, Amendments(database, first)
        self.name = (
            Path(database.name).stem if database.is_sqlite else database.engine.url.database or "study"
        )
        # While it may be ahead of the store it is `None` here, so a failure discards it.
        self._replica = fresh
        self._last_turn, self._last_call, self._next_expiry = -1, -math.inf, 0.0
        self._closed = False
        with database.transaction() as connection:
            due = self._caught_up(connection).snapshot_is_due
        if due:
            with suppress(StoreError), self._turn():  # Whoever may only read can still read.
                pass

    @classmethod
    def create(cls, location: str | PathLike[str], terms: Terms) -> "Study":
        database = Database(location, must_exist=False)
        # This comes first, so that no store is made if the policy refuses the problem.
        learner = terms.learner()
        with database.closed_on_error():
            definition.create(database, terms)
            unsaved = math.inf if terms.setup.logs else 0.0
            return cls(database, terms, Replica(Events(database, terms, 0), learner, Counts(), unsaved))

    @classmethod
    def open(cls, location: str | PathLike[str], policy: Policy | str | None) -> "Study":
        database = Database(location, must_exist=True)
        with database.closed_on_error():
            return cls(database, definition.load(database, policy))

    def terms(self) -> Terms:
        """Once closed, as they were last seen, so that looking does not open the store again."""
        if self._closed:
            return self._amendments.known.terms
        with self._database.transaction() as connection:
            return self._amendments.latest(connection).terms

    def decide(
        self,
        contexts: Sequence[Mapping[str, Any] | None],
        units: Sequence[str | None] | None = None,
        key: str | None = None,
    ) -> list[Decision]:
        with self._turn() as (connection, replica):
            events, counts, setup = replica.events, replica.counts, replica.events.terms.setup
            encoded, has_context = setup.encoding.context, bool(setup.problem.context)
            rows = [encoded(own) if has_context or own is not None else () for own in contexts]
            request = None if key is None else Request(key, setup, rows, units)
            if request and (earlier := request.answer(connection, self._amendments.first.setup)) is not None:
                found = {entry.id: entry for entry, *_ in events.standing(connection, earlier, counts.events)}
                return [found[number].decision() for number in earlier]
            decide = partial(self._decide, connection, replica)
            if units is None:
                made = decide(rows, [None] * len(rows))
            else:
                latest = events.of_units(connection, set(filter(None, units)), counts.events)
                made = one_for_each_unit(setup, rows, units, latest, decide)
            if request:
                request.keep(connection, made)
        return made

    def record(self, reports: Sequence[Report], correcting: bool = False) -> int:
        with self._turn() as (connection, replica):
            events, counts, waiting = replica.events, replica.counts, replica.waiting
            numbers = {number_of(decision, counts.decisions) for decision, _ in reports}
            stored = events.standing(
                connection, [own for own in numbers if own not in waiting], counts.events
            )
            found = {standing[0].id: standing for standing in stored}
            found.update((own, (waiting[own], False, None)) for own in numbers if own in waiting)
            encoding, changes = events.terms.setup.encoding, []
            for entry in new_results(
                encoding, reports, found.__getitem__, counts.decisions, correcting
            ).values():
                before, expired, _ = found[entry.id]
                if before.observation is None:
                    changes.append(Event(Kind.RESULT, entry))
                else:
                    changes.append(Event(Kind.RESULT if expired else Kind.CORRECTION, entry, before))
            self._append(connection, replica, changes)
        return len(changes)

    def amend(self, change: Callable[[Terms], Terms]) -> tuple[Terms, Terms]:
        """Relearning a long study is slow, so it is done before taking a turn. What came meanwhile is replayed."""
        while True:
            with self._current() as (_, replica):
                old, decisions, until = replica.events, replica.counts.decisions, replica.counts.events
            if (terms := change(old.terms)) is old.terms:
                return terms, terms
            stood = (entry for entry, *_ in old.streamed(range(1, decisions + 1), until))
            check_nothing_is_lost(old.terms, terms.setup.problem, stood)
            successor = Replica.relearned(Events(self._database, terms, old.amended_at), decisions, until)
            with self._turn() as (connection, replica):
                if replica.events.amended_at != old.amended_at:
                    continue  # Another amendment came first.
                since = (event.entry for event in old.after(connection, until) if event)
                check_nothing_is_lost(old.terms, terms.setup.problem, since)
                amended = Amended(terms, replica.counts.events + 1, decisions, until)
                self._amendments.append(connection, amended, first=replica.counts.decisions + 1)
                events = Events(self._database, terms, amended.seq)
                successor.apply(events.after(connection, until))
                self._replica = None
                replica.give_way(successor, events)
            self._amendments.committed(amended)
            return old.terms, terms

    def progress(self) -> Progress:
        with self._current() as (_, replica):
            return replica.progress

    def ledger(self) -> Ledger:
        with self._current() as (connection, replica):
            events = replica.events
            moment = Moment(
                progress=replica.progress,
                belief=replica.learner.frozen(),
                offers=self._amendments.offers(connection, events.amended_at),
                corrected=partial(events.corrected, replica.counts.events),
            )
            return Ledger(events.terms, moment, partial(events.entries, until=replica.counts.events))

    def close(self) -> None:
        self._closed = True
        self._database.close()

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "An agent with a store cannot be copied or pickled. Open the store again with Agent.open."
        )

    @contextmanager
    def _turn(self) -> Iterator[tuple[sa.Connection, Replica]]:
        with self._database.lock:
            if self._replica is None or time.monotonic() > self._last_call + _IDLE_SECONDS:
                with self._database.transaction() as connection:
                    self._caught_up(connection)
            with self._database.transaction(writing=True) as connection:
                turn, replica = self._database.take_turn(connection), self._replica
                if replica is None or turn != self._last_turn + 1:
                    replica = self._caught_up(connection)
                yield connection, replica
                if replica.snapshot_is_due:
                    replica.save(connection)
            self._replica, self._last_turn, self._last_call = replica, turn, time.monotonic()

    @contextmanager
    def _current(self) -> Iterator[tuple[sa.Connection, Replica]]:
        """The replica, with every event applied and every expiry that is due. It holds still meanwhile."""
        last = math.inf  # Decisions that come meanwhile may wait for the next call.
        while True:
            with self._database.transaction() as connection:
                replica = self._caught_up(connection)
                last = min(last, replica.counts.decisions)
                if replica.counts.swept >= last or not self._expiry_is_due(connection, replica):
                    yield connection, replica
                    return
            with self._turn() as (connection, replica):
                self._expire(connection, replica)

    def _caught_up(self, connection: sa.Connection) -> Replica:
        replica, self._replica = self._replica, None
        while True:
            if replica is None:
                replica = Replica.restored(self._database, connection, self._amendments)
                self._last_turn, self._next_expiry = -1, 0.0
            try:
                replica.apply(replica.events.after(connection, replica.counts.events))
                break
            except Outdated:
                replica = None
        self._replica, self._last_call = replica, time.monotonic()
        return replica

    def _decide(
        self,
        connection: sa.Connection,
        replica: Replica,
        contexts: Sequence[Row],
        units: Sequence[str | None],
    ) -> list[Decision]:
        while self._expiry_is_due(connection, replica):
            self._expire(connection, replica)
        self._replica = None
        first = replica.counts.decisions + 1
        choices, now = replica.learner.choose(first, contexts), time.time()
        made = [
            Entry(number, action, propensity, context, None, now, rivals, unit)
            for number, (context, unit, (action, propensity, rivals)) in enumerate(
                zip(contexts, units, choices, strict=True), first
            )
        ]
        replica.events.append_decisions(connection, replica.counts.events, made)
        replica.decided(made)
        return [entry.decision() for entry in made]

    def _append(self, connection: sa.Connection, replica: Replica, events: list[Event]) -> None:
        replica.events.append_results(connection, replica.counts.events, events)
        self._replica = None
        replica.apply(events)

    def _expiry_is_due(self, connection: sa.Connection, replica: Replica) -> bool:
        expiry, counts = replica.events.terms.expiry, replica.counts
        if expiry is None or counts.swept == counts.decisions or time.time() < self._next_expiry:
            return False
        self._next_expiry = replica.events.time_of(connection, counts.swept + 1) + expiry.seconds
        return time.time() >= self._next_expiry

    def _expire(self, connection: sa.Connection, replica: Replica) -> None:
        """Give the default reward to a page of the decisions that are due for it."""
        events, counts, start = replica.events, replica.counts, time.perf_counter()
        expiry, swept = events.terms.expiry, counts.swept
        assert expiry is not None
        last = events.last_made_by(
            connection, swept + 1, min(swept + SHORT_PAGE, counts.decisions), time.time() - expiry.seconds
        )
        expired = [
            Event(Kind.EXPIRY, expiry.applied(entry, events.terms.setup.encoding))
            for entry, *_ in events.standing(connection, range(swept + 1, last + 1), counts.events)
            if entry.observation is None
        ]
        replica.unsaved += time.perf_counter() - start
        self._append(connection, replica, expired)
        counts.swept = last
