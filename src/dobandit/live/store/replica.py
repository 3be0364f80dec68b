"""What one process has made of a store's events so far."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from dobandit.live.learners.blocks import BlockLearner
from dobandit.live.learners.learner import Learner
from dobandit.live.records import Entry, Progress
from dobandit.live.store import snapshots
from dobandit.live.store.amendments import Amendments
from dobandit.live.store.database import Database
from dobandit.live.store.events import Event, Events
from dobandit.live.store.schema import SNAPSHOT, Kind

_SNAPSHOT_EVENTS = 10_000  # A snapshot is due after so many events,
_SNAPSHOT_SECONDS = 0.2  # or after so much work.
_SAVING_SHARE = 0.1  # A large state is saved less often, so that saving takes this share of the time at most.
_WAITING = 20_000  # decisions without a result that are kept at hand


@dataclass
class Counts:
    events: int = 0
    decisions: int = 0
    results: int = 0
    expired: int = 0
    swept: int = 0
    """No decision up to this one can expire any more."""


class Replica:
    def __init__(self, events: Events, learner: Learner, counts: Counts, unsaved: float = 0.0) -> None:
        self.events, self.learner, self.counts = events, learner, counts
        self.waiting: dict[int, Entry] = {}
        self.unsaved = unsaved
        """The seconds that another process would need to get here from the snapshot."""
        self._saved, self._can_save = counts.events, True

    @classmethod
    def restored(cls, database: Database, connection: sa.Connection, amendments: Amendments) -> "Replica":
        """From the snapshot or, without a fitting one, from the last amendment or the start."""
        # This is read first, so that it cannot be of newer terms than those that are read next.
        snapshot = connection.scalar(sa.select(SNAPSHOT.c.content))
        amended = amendments.latest(connection)
        events, terms = Events(database, amended.terms, amended.seq), amended.terms
        if (found := snapshots.loads(snapshot or b"")) and found[1].events >= amended.seq:
            return cls(events, terms.resumed(found[0]), found[1])
        return cls.relearned(events, amended.decisions, amended.events, connection)

    @classmethod
    def relearned(
        cls, events: Events, decisions: int, until: int, within: sa.Connection | None = None
    ) -> "Replica":
        """From these first decisions, as they stood after the event `until`."""
        counts, start = Counts(events=until, decisions=decisions), time.perf_counter()

        def counted() -> Iterator[Entry]:
            for entry, expired, _ in events.streamed(range(1, decisions + 1), until, within):
                if expired:
                    counts.expired += 1
                elif entry.observation is not None:
                    counts.results += 1
                if counts.results + counts.expired == entry.id:
                    counts.swept = entry.id
                yield entry

        learner = events.terms.learner(counted())
        return cls(events, learner, counts, time.perf_counter() - start)

    def give_way(self, successor: "Replica", events: Events) -> None:
        """Take over what was relearned under new terms. It is saved at once, so that no other process relearns it."""
        self.events, self.learner, self.counts = events, successor.learner, successor.counts
        self.waiting, self.unsaved = {}, math.inf

    @property
    def progress(self) -> Progress:
        return Progress(self.counts.decisions, self.counts.results, self.counts.expired)

    @property
    def snapshot_is_due(self) -> bool:
        due = self.unsaved > _SNAPSHOT_SECONDS or self.counts.events >= self._saved + _SNAPSHOT_EVENTS
        return due and self._can_save

    def decided(self, made: list[Entry]) -> None:
        """Count the decisions that this process has just made."""
        if len(self.waiting) > _WAITING:
            self.waiting.clear()
        self.waiting.update((entry.id, entry) for entry in made)
        self.counts.decisions += len(made)
        self.counts.events += len(made)

    def apply(self, events: Iterable[Event | None]) -> None:
        counts, start = self.counts, time.perf_counter()
        for event in events:
            counts.events += 1
            if event is None:
                continue
            kind, entry, replaced = event
            if kind == Kind.DECISION:
                counts.decisions += 1
                self.learner.recall(entry)
                continue
            self.waiting.pop(entry.id, None)
            self.learner.learn(entry, replaced)
            if kind == Kind.EXPIRY:
                counts.expired, counts.swept = counts.expired + 1, max(counts.swept, entry.id)
            elif kind == Kind.RESULT:
                counts.results += 1
                if replaced is not None:
                    counts.expired -= 1
        self.unsaved += time.perf_counter() - start

    def save(self, connection: sa.Connection) -> None:
        """What holds a user's code is never saved."""
        start, self._can_save = time.perf_counter(), False
        if isinstance(self.learner, BlockLearner):
            try:
                content = snapshots.dumps((self.learner.learned, self.counts))
            except snapshots.Foreign:
                return
            connection.execute(SNAPSHOT.delete())
            connection.execute(SNAPSHOT.insert().values(id=1, content=content))
            self._saved, self._can_save = self.counts.events, True
            self.unsaved = -(time.perf_counter() - start) / _SAVING_SHARE
