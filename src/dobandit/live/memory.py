"""Keeps the record of an agent without a store."""

import time
from collections.abc import Callable, Mapping, Sequence
from threading import Lock
from typing import Any

from dobandit.errors import InputError
from dobandit.live.amendment import check_nothing_is_lost
from dobandit.live.ledger import Ledger, Moment, Offer, with_offer
from dobandit.live.recoding import recoded_entries, result_values
from dobandit.live.records import Decision, Entry, Progress, Report, Row
from dobandit.live.results import Standing, new_results
from dobandit.live.terms import Terms
from dobandit.live.units import one_for_each_unit


class Memory:
    keeps_times = False
    name = "study"

    def __init__(self, terms: Terms) -> None:
        self._terms, self._setup, self._expiry = terms, terms.setup, terms.expiry
        self._learner = terms.learner()
        self._lock = Lock()
        self._entries: list[Entry] = []
        self._offers = [Offer(1, terms.setup.arms)]
        self._units: dict[str, int] = {}  # the number of each one's latest decision
        self._originals: dict[int, dict[str, Any]] = {}  # the first result of each corrected decision
        self._answered = 0
        self._expired: set[int] = set()
        self._swept = 0  # No decision up to this one can expire any more.

    def terms(self) -> Terms:
        return self._terms

    def decide(
        self,
        contexts: Sequence[Mapping[str, Any] | None],
        units: Sequence[str | None] | None = None,
        key: str | None = None,
    ) -> list[Decision]:
        if key is not None:
            raise InputError("A key for safe retries needs an agent with a store.")
        with self._lock:
            setup, rows = self._setup, []
            # Every decision passes here, and before Python 3.12 a comprehension costs a function call.
            for context in contexts:
                rows.append(
                    setup.encoding.context(context) if context is not None or setup.problem.context else ()
                )
            if units is None:
                return self._decide(rows)
            latest = {unit: self._entries[self._units[unit] - 1] for unit in units if unit in self._units}
            return one_for_each_unit(setup, rows, units, latest, self._decide_for)

    def record(self, reports: Sequence[Report], correcting: bool = False) -> int:
        with self._lock:
            new = new_results(self._setup.encoding, reports, self._standing, len(self._entries), correcting)
            for entry in new.values():
                self._learn(entry)
            return len(new)

    def amend(self, change: Callable[[Terms], Terms]) -> tuple[Terms, Terms]:
        with self._lock:
            self._expire()
            if (new := change(old := self._terms)) is not old:
                check_nothing_is_lost(old, new.setup.problem, self._entries)
                entries = recoded_entries(old.setup.encoding, new.setup.encoding, self._entries)
                self._learner = new.learner(entries)
                self._terms, self._setup, self._entries = new, new.setup, entries
                self._offers = with_offer(self._offers, Offer(len(entries) + 1, new.setup.arms))
            return old, new

    def progress(self) -> Progress:
        with self._lock:
            return self._progress()

    def ledger(self) -> Ledger:
        with self._lock:
            moment = Moment(
                self._progress(), self._learner.frozen(), self._offers, list(self._originals).copy
            )
            entries = self._entries.copy()
            return Ledger(self._terms, moment, lambda numbers: [entries[number - 1] for number in numbers])

    def close(self) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())

    def _decide(self, contexts: Sequence[Row]) -> list[Decision]:
        now = self._expire() if self._expiry else None  # Only an expiry needs the time.
        entries = self._entries
        made: list[Decision] = []
        for action, propensity, rivals in self._learner.choose(len(entries) + 1, contexts):
            number, context = len(entries) + 1, contexts[len(made)]
            entries.append(
                tuple.__new__(Entry, (number, action, propensity, context, None, now, rivals, None))
            )
            made.append(tuple.__new__(Decision, (number, action.copy(), propensity)))
        return made

    def _decide_for(self, contexts: Sequence[Row], units: Sequence[str | None]) -> list[Decision]:
        made = self._decide(contexts)
        for (number, *_), unit in zip(made, units, strict=True):
            if unit is not None:
                self._entries[number - 1] = self._entries[number - 1]._replace(unit=unit)
                self._units[unit] = number
        return made

    def _standing(self, number: int) -> Standing:
        return self._entries[number - 1], number in self._expired, self._originals.get(number)

    def _learn(self, entry: Entry) -> None:
        before = self._entries[entry.id - 1]
        if before.observation is None:
            self._learner.learn(entry)
            self._answered += 1
        else:
            self._learner.learn(entry, replaced=before)
            if entry.id in self._expired:
                self._expired.remove(entry.id)
            elif entry.id not in self._originals:
                self._originals[entry.id] = result_values(self._setup.encoding, before.observation)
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
