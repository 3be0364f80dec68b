"""The ledger of an agent without a store."""

import time
from collections.abc import Sequence
from threading import Lock
from typing import Any

from dobandit.errors import InputError
from dobandit.live.ledger import Moment, Offer
from dobandit.live.records import Decision, Entry, Progress, Report, Row, checked, number_of
from dobandit.live.terms import Terms


class Memory:
    keeps_times = False

    def __init__(self, terms: Terms) -> None:
        self._setup = terms.setup
        self._expiry = terms.expiry
        self._learner = terms.learner()
        self._lock = Lock()
        self._entries: list[Entry] = []
        self._answered = 0
        self._expired: set[int] = set()
        self._swept = 0  # No decision up to this one can expire any more.

    def decide(self, contexts: Sequence[Row], key: str | None = None) -> list[Decision]:
        if key is not None:
            raise InputError("A key for safe retries needs an agent with a store.")
        with self._lock:
            now, made, entries = self._expiry and self._expire(), [], self._entries
            for context, (arm, propensity, rivals) in zip(
                contexts, self._learner.choose(len(entries) + 1, contexts), strict=True
            ):
                entry = tuple.__new__(
                    Entry, (len(entries) + 1, self._setup.arms[arm], propensity, context, None, now, rivals)
                )
                entries.append(entry)
                made.append(entry.decision())
            return made

    def record(self, reports: Sequence[Report]) -> int:
        with self._lock:
            new: dict[int, Entry] = {}
            for report in reports:
                entry = self._entries[(number := number_of(report[0], len(self._entries))) - 1]
                known = new.get(number) or (entry.answered(None) if number in self._expired else entry)
                if answered := checked(self._setup.encoding, report, known, len(reports) > 1):
                    new[number] = answered
            for answered in new.values():
                self._learn(answered)
            return len(new)

    def progress(self) -> Progress:
        with self._lock:
            return self._progress()

    def moment(self) -> Moment:
        with self._lock:
            return Moment(self._progress(), self._learner.frozen(), [Offer(1, self._setup.arms)])

    def entries(self, first: int, last: int) -> list[Entry]:
        with self._lock:
            return self._entries[first - 1 : last]

    def close(self) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())

    def _learn(self, entry: Entry) -> None:
        if entry.id in self._expired:
            self._learner.learn(entry, replaced=self._entries[entry.id - 1])
            self._expired.remove(entry.id)
        else:
            self._learner.learn(entry)
            self._answered += 1
        self._entries[entry.id - 1] = entry

    def _progress(self) -> Progress:
        self._expire()
        return Progress(len(self._entries), self._answered - len(self._expired), len(self._expired))

    def _expire(self) -> float:
        """Give the default reward to the decisions that are due for it. Returns the time."""
        now, expiry = time.time(), self._expiry
        while expiry is not None and self._swept < len(self._entries):
            entry = self._entries[self._swept]
            if (entry.decided_at or 0.0) > now - expiry.seconds:
                break
            if entry.observation is None:
                self._learn(expiry.applied(entry, self._setup.encoding))
                self._expired.add(entry.id)
            self._swept += 1
        return now
