"""The ledger in a database.

The events are the truth, and the learner is what replaying them gives. A writer takes its turn, replays what
others have added, and only then decides. So all processes walk one stream of random numbers, and none repeats it.
"""

import hashlib
import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

import sqlalchemy as sa

from dobandit.errors import Conflict, InputError, StoreError
from dobandit.live.learner import Learner
from dobandit.live.ledger import Decision, Entry, Progress, Report, Row, checked, number_of, numbered
from dobandit.live.store import snapshots
from dobandit.live.store.database import DECISION, EXPIRY, REQUESTS, RESULT, SNAPSHOT, Database
from dobandit.live.store.definition import Definition
from dobandit.live.store.events import Event, Events
from dobandit.policies.policy import generator

_SNAPSHOT_EVENTS, _SNAPSHOT_SECONDS = 10_000, 0.2
_COUNTERS = "events", "decisions", "results", "expired", "late", "swept"
_WAITING = 20_000  # decisions without a result that are kept at hand
_LATE_SHARE = 1 / 2_000  # Late results are swapped in together, once they are this share of the events.


class Study:
    def __init__(self, database: Database, definition: Definition, learner: Learner | None = None) -> None:
        self._database, self._definition, self._setup = database, definition, definition.setup
        self._events = Events(database, definition.setup)
        self._fresh, self._sound = learner, False
        self._last_turn: int = -2
        self._saved: int = 0
        self._unsaved = self._since = 0.0
        self.current()
        if learner is not None and definition.setup.logs:
            with self._turn():
                self._unsaved = math.inf  # No later process has to learn the logs again.

    def decide(self, contexts: Sequence[Row], key: str | None = None) -> list[Decision]:
        if key is not None and not (isinstance(key, str) and 0 < len(key) <= 200 and key.isprintable()):
            raise InputError("A key must be printable text of at most 200 characters.")
        with self._turn() as connection:
            first = self._count["decisions"] + 1
            if key is not None:
                digest = hashlib.sha256(json.dumps(contexts).encode()).hexdigest()
                if (
                    earlier := connection.execute(REQUESTS.select().where(REQUESTS.c.key == key)).first()
                ) is not None:
                    if earlier.digest != digest:
                        raise Conflict("This key was already used for a different request.")
                    entries = self._events.entries(
                        connection, earlier.first, earlier.first + len(contexts) - 1
                    )
                    return [numbered(self._setup, entry.id, entry.arm) for entry in entries]
                connection.execute(REQUESTS.insert().values(key=key, digest=digest, first=first))
            self._expire(connection)
            self._sound = False
            with self._learning():
                arms = list(map(self._learner.choose, contexts))
            self._events.append_decisions(connection, self._count["events"], first, arms, contexts)
            self._decided(arms, contexts)
        return [numbered(self._setup, number, arm) for number, arm in enumerate(arms, first)]

    def record(self, reports: Sequence[Report]) -> int:
        with self._turn() as connection:
            numbers = [number_of(report[0], self._count["decisions"]) for report in reports]
            found = self._events.by_id(
                connection, [number for number in numbers if number not in self._waiting]
            )
            new: dict[int, Event] = {}
            for number, report in zip(numbers, reports, strict=True):
                entry, expired = found.get(number) or (Entry(number, *self._waiting[number], None), False)
                if number in new or expired:
                    entry = entry._replace(observation=new[number].observation if number in new else None)
                if observation := checked(self._setup, report, entry, len(reports) > 1):
                    new[number] = Event(RESULT, number, entry.arm, entry.context, observation, expired)
            self._settle(connection, list(new.values()))
        return len(new)

    def current(self) -> tuple[Learner, Progress]:
        """Unlike a decision, this never waits to swap in late results."""
        with self._database.transaction() as connection:
            self._catch_up(connection)
            due = self._due(connection)
        if due:
            with self._turn() as connection:
                self._expire(connection)
        learner, count = self._learner, self._count
        if count["late"]:
            with self._database.transaction() as connection:
                learner = self._replayed(connection, deepcopy(learner.rng))
        return learner, Progress(count["decisions"], count["results"], count["expired"])

    def latest(self, most: int) -> list[Entry]:
        last = self.current()[1].decisions
        with self._database.transaction() as connection:
            return self._events.entries(connection, max(last - most, 0) + 1, last)

    def close(self) -> None:
        if self._database.engine.name == "sqlite":
            # SQLite skips this itself if the file was moved while open.
            with suppress(StoreError), self._database.transaction() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
        self._database.close()

    @contextmanager
    def _turn(self) -> Iterator[sa.Connection]:
        """If a write fails after the learner has changed, the next call starts again from the store."""
        with self._database.transaction() as connection:
            turn = self._database.take_turn(connection)
            if not self._sound or turn != self._last_turn + 1:
                self._catch_up(connection)
            yield connection
            due = self._unsaved > _SNAPSHOT_SECONDS or self._count["events"] >= self._saved + _SNAPSHOT_EVENTS
            if due and snapshots.can_save(self._learner):
                self._save(connection)
        self._sound, self._last_turn = True, turn

    def _catch_up(self, connection: sa.Connection) -> None:
        with self._learning():
            if not self._sound:
                self._restart(connection)
            self._sound = False
            for event in self._events.after(connection, self._count["events"]):
                if event.kind != DECISION:
                    self._learned(connection, event)
                elif event.decision == self._count["decisions"] + 1:
                    self._learner.choose(event.context)  # This moves it on, but what was recorded stands.
                    self._decided([event.arm], [event.context])
                else:
                    raise self._database.damaged("a decision is missing")
        self._sound = True

    def _restart(self, connection: sa.Connection) -> None:
        policy, setup = self._definition.policy, self._setup
        content = connection.scalar(sa.select(SNAPSHOT.c.content))
        restored = content and snapshots.restore(policy, setup, content)
        self._learner, self._count = restored or (
            self._fresh or Learner(policy, setup, generator(setup.seed)),
            dict.fromkeys(_COUNTERS, 0),
        )
        self._waiting: dict[int, tuple[int, Row]] = {}
        self._fresh, self._saved = None, self._count["events"]
        self._last_turn, self._next_expiry = -2, 0.0
        if restored:  # Loading compiled code is no work that a newer snapshot would save.
            self._since = time.perf_counter()

    @contextmanager
    def _learning(self) -> Iterator[None]:
        """Count the time that a process would need to get here from the snapshot."""
        self._since = time.perf_counter()
        yield
        self._unsaved += time.perf_counter() - self._since

    def _save(self, connection: sa.Connection) -> None:
        start = time.perf_counter()
        connection.execute(SNAPSHOT.delete())
        connection.execute(SNAPSHOT.insert().values(id=1, content=snapshots.save(self._learner, self._count)))
        # A large state is saved less often, so that saving takes a tenth of the time at most.
        self._saved, self._unsaved = self._count["events"], -10 * (time.perf_counter() - start)

    def _decided(self, arms: Sequence[int], contexts: Sequence[Row]) -> None:
        count = self._count
        if len(self._waiting) > _WAITING:
            self._waiting.clear()
        self._waiting.update(enumerate(zip(arms, contexts, strict=True), count["decisions"] + 1))
        count["decisions"] += len(arms)
        count["events"] += len(arms)

    def _learned(self, connection: sa.Connection, event: Event) -> None:
        count = self._count
        count["events"] += 1
        count["expired" if event.kind == EXPIRY else "results"] += 1
        self._waiting.pop(event.decision, None)
        if not event.late:
            return self._learner.learn(event.arm, event.context, event.observation)
        count["expired"] -= 1
        count["late"] += 1
        if count["late"] >= _LATE_SHARE * count["events"]:
            # A policy cannot unlearn a default, so it starts again.
            self._learner, count["late"] = self._replayed(connection, self._learner.rng), 0
        return None

    def _replayed(self, connection: sa.Connection, rng: Any) -> Learner:
        """A new learner that has seen each late result in place of its default."""
        learner, last = Learner(self._definition.policy, self._setup, rng), self._count["events"]
        late = {event.decision: event for event in self._events.after(connection, 0, last, only_late=True)}
        for event in self._events.after(connection, 0, last):
            if event.kind == DECISION:
                learner.choose(event.context)
            elif not event.late:
                learner.learn(event.arm, event.context, late.get(event.decision, event).observation)
        return learner

    def _settle(self, connection: sa.Connection, events: list[Event]) -> None:
        self._events.append_results(connection, self._count["events"], events)
        self._sound = False
        with self._learning():
            for event in events:
                self._learned(connection, event)

    def _due(self, connection: sa.Connection) -> bool:
        expiry = self._definition.expiry
        if (
            expiry is None
            or self._count["swept"] == self._count["decisions"]
            or time.time() < self._next_expiry
        ):
            return False
        self._next_expiry = self._events.time_of(connection, self._count["swept"] + 1) + expiry.seconds
        return time.time() >= self._next_expiry

    def _expire(self, connection: sa.Connection) -> None:
        if (expiry := self._definition.expiry) is None or not self._due(connection):
            return
        last = self._events.last_before(connection, self._count["swept"], time.time() - expiry.seconds)
        default, events = {self._setup.problem.reward: expiry.reward}, []
        for entry in self._events.entries(connection, self._count["swept"] + 1, last):
            if entry.observation is None and (
                observation := checked(self._setup, (entry.id, default), entry, False)
            ):
                events.append(Event(EXPIRY, entry.id, entry.arm, entry.context, observation, False))
        self._settle(connection, events)
        self._count["swept"] = last
