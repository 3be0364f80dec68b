"""The ledger in a database.

The events are the truth, and a replica is what replaying them gives. A writer takes its turn, replays what others
have added, and only then decides. So all processes decide as one would.
"""

import hashlib
import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from typing import NoReturn

import sqlalchemy as sa

from dobandit.errors import Conflict, InputError, StoreError
from dobandit.live.ledger import Moment, Offer
from dobandit.live.records import Decision, Entry, Progress, Report, Row, checked, number_of
from dobandit.live.store import definition
from dobandit.live.store.database import Database
from dobandit.live.store.events import Event, Events, Stored
from dobandit.live.store.replica import Counts, Replica
from dobandit.live.store.schema import REQUESTS, Kind
from dobandit.live.terms import Terms
from dobandit.policies.policy import Policy

_PAGE = 500  # Decisions that are read, or looked at for expiry, before other calls get their turn.
# After so long a process may be far behind, so it catches up before it keeps others waiting.
_IDLE_SECONDS = 1.0


class Study:
    keeps_times = True

    def __init__(self, database: Database, terms: Terms, fresh: Replica | None = None) -> None:
        self.terms, self._database, self._events = terms, database, Events(database, terms)
        # While it may be ahead of the store it is `None` here, so a failure discards it.
        self._replica = fresh
        self._last_turn, self._last_call, self._next_expiry = -1, -math.inf, 0.0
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
            return cls(database, terms, Replica(learner, Counts(), math.inf if terms.setup.logs else 0.0))

    @classmethod
    def open(cls, location: str | PathLike[str], policy: Policy | str | None) -> "Study":
        database = Database(location, must_exist=True)
        with database.closed_on_error():
            return cls(database, definition.load(database, policy))

    def decide(self, contexts: Sequence[Row], key: str | None = None) -> list[Decision]:
        if key is not None and not (isinstance(key, str) and 0 < len(key) <= 200 and key.isprintable()):
            raise InputError("A key must be printable text of at most 200 characters.")
        with self._turn() as (connection, replica):
            first = replica.counts.decisions + 1
            if key is not None and (earlier := self._claim(connection, key, contexts, first)) is not None:
                found = self._events.between(connection, earlier, earlier + len(contexts) - 1)
                return [stored.entry.decision() for stored in found]
            while self._expiry_is_due(connection, replica):
                self._expire(connection, replica)
            self._replica = None
            choices, now, arms = replica.learner.choose(first, contexts), time.time(), self.terms.setup.arms
            made = [
                Entry(number, arms[arm], propensity, context, None, now, rivals)
                for number, (context, (arm, propensity, rivals)) in enumerate(
                    zip(contexts, choices, strict=True), first
                )
            ]
            self._events.append_decisions(
                connection, replica.counts.events, [arm for arm, *_ in choices], made
            )
            replica.decided(made)
        return [entry.decision() for entry in made]

    def record(self, reports: Sequence[Report]) -> int:
        with self._turn() as (connection, replica):
            numbers = [number_of(report[0], replica.counts.decisions) for report in reports]
            found = self._events.by_id(
                connection, {number for number in numbers if number not in replica.waiting}
            )
            new: dict[int, Event] = {}
            for number, report in zip(numbers, reports, strict=True):
                entry, expired = found.get(number) or Stored(replica.waiting[number], expired=False)
                known = new[number].entry if number in new else entry.answered(None) if expired else entry
                if answered := checked(self.terms.setup.encoding, report, known, len(reports) > 1):
                    new[number] = Event(Kind.RESULT, answered, entry if expired else None)
            self._append(connection, replica, list(new.values()))
        return len(new)

    def progress(self) -> Progress:
        with self._current() as replica:
            return replica.progress

    def moment(self) -> Moment:
        with self._current() as replica:
            return Moment(replica.progress, replica.learner.frozen(), [Offer(1, self.terms.setup.arms)])

    def entries(self, first: int, last: int) -> list[Entry]:
        entries: list[Entry] = []
        for start in range(first, last + 1, _PAGE):
            with self._database.transaction() as connection:
                page = self._events.between(connection, start, min(start + _PAGE - 1, last))
            entries += (stored.entry for stored in page)
        return entries

    def close(self) -> None:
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
    def _current(self) -> Iterator[Replica]:
        """The replica, with every event applied and every expiry that is due. It holds still meanwhile."""
        last = math.inf  # Decisions that come meanwhile may wait for the next call.
        while True:
            with self._database.transaction() as connection:
                replica = self._caught_up(connection)
                last = min(last, replica.counts.decisions)
                if replica.counts.swept >= last or not self._expiry_is_due(connection, replica):
                    yield replica
                    return
            with self._turn() as (connection, replica):
                self._expire(connection, replica)

    def _caught_up(self, connection: sa.Connection) -> Replica:
        replica, self._replica = self._replica, None
        if replica is None:
            replica, self._last_turn, self._next_expiry = Replica.restored(self.terms, connection), -1, 0.0
        replica.apply(self._events.after(connection, replica.counts.events))
        self._replica, self._last_call = replica, time.monotonic()
        return replica

    def _claim(self, connection: sa.Connection, key: str, contexts: Sequence[Row], first: int) -> int | None:
        """The first decision of the request that had this key, or `None` once the key is this one's."""
        digest = hashlib.sha256(json.dumps(contexts).encode()).hexdigest()
        if (earlier := connection.execute(REQUESTS.select().where(REQUESTS.c.key == key)).first()) is None:
            connection.execute(REQUESTS.insert().values(key=key, digest=digest, first=first))
            return None
        if earlier.digest != digest:
            raise Conflict("This key was already used for a different request.")
        return int(earlier.first)

    def _append(self, connection: sa.Connection, replica: Replica, events: list[Event]) -> None:
        self._events.append_results(connection, replica.counts.events, events)
        self._replica = None
        replica.apply(events)

    def _expiry_is_due(self, connection: sa.Connection, replica: Replica) -> bool:
        expiry, counts = self.terms.expiry, replica.counts
        if expiry is None or counts.swept == counts.decisions or time.time() < self._next_expiry:
            return False
        self._next_expiry = self._events.time_of(connection, counts.swept + 1) + expiry.seconds
        return time.time() >= self._next_expiry

    def _expire(self, connection: sa.Connection, replica: Replica) -> None:
        """Give the default reward to a page of the decisions that are due for it."""
        expiry, counts, start, events = self.terms.expiry, replica.counts, time.perf_counter(), []
        assert expiry is not None
        swept, made_by = counts.swept, time.time() - expiry.seconds
        last = self._events.last_made_by(connection, swept + 1, min(swept + _PAGE, counts.decisions), made_by)
        for entry, _ in self._events.between(connection, swept + 1, last):
            if entry.observation is None:
                events.append(Event(Kind.EXPIRY, expiry.applied(entry, self.terms.setup.encoding)))
        replica.unsaved += time.perf_counter() - start
        self._append(connection, replica, events)
        counts.swept = last
