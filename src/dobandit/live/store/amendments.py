"""The events that amend a study. Each holds all that may be amended, so only the latest is needed to go on."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from dobandit.live.amendment import succeeded
from dobandit.live.ledger import Offer, with_offer
from dobandit.live.store.database import Database
from dobandit.live.store.definition import amendable_from, amendable_json
from dobandit.live.store.events import is_of
from dobandit.live.store.schema import EVENTS, NO_DECISION, Kind
from dobandit.live.terms import Terms

_LATER = sa.select(EVENTS.c.seq, EVENTS.c.body).where(
    is_of(EVENTS, Kind.AMENDMENT, NO_DECISION), EVENTS.c.seq > sa.bindparam("after")
)
_LATEST = _LATER.order_by(EVENTS.c.seq.desc()).limit(1)
_UNTIL = _LATER.where(EVENTS.c.seq <= sa.bindparam("until")).order_by(EVENTS.c.seq)


class Amended(NamedTuple):
    terms: Terms
    seq: int = 0
    """Its event's number, or 0 for the terms that the study began with."""
    decisions: int = 0
    events: int = 0
    """The policy relearned so many decisions as they stood after so many events. It then replayed the rest."""


class Amendments:
    """Threads take turns with it, since each use of a connection holds the database's lock."""

    def __init__(self, database: Database, first: Terms) -> None:
        self.first, self.known, self._database = first, Amended(first), database
        self._offers, self._offers_until = [Offer(1, first.setup.arms)], 0

    def latest(self, connection: sa.Connection) -> Amended:
        if row := connection.execute(_LATEST, {"after": self.known.seq}).first():
            with self._reading(row.body) as body:
                terms, relearned = succeeded(self.first, *amendable_from(body)), body["relearned"]
                self.known = Amended(terms, row.seq, relearned["decisions"], relearned["events"])
        return self.known

    def offers(self, connection: sa.Connection, until: int) -> list[Offer]:
        """Up to this amendment, which is never earlier than the one last asked about."""
        if until > self._offers_until:
            for seq, text in connection.execute(_UNTIL, {"after": self._offers_until, "until": until}).all():
                with self._reading(text) as body:
                    self._offers = with_offer(self._offers, Offer(body["first"], body["arms"]))
                self._offers_until = seq
        return self._offers

    def append(self, connection: sa.Connection, amended: Amended, first: int) -> None:
        """`first` is the first decision under the new terms."""
        relearned = {"decisions": amended.decisions, "events": amended.events}
        body = json.dumps(amendable_json(amended.terms) | {"first": first, "relearned": relearned})
        event = amended.seq, NO_DECISION, Kind.AMENDMENT.value, time.time(), body
        self._database.append(connection, "seq, decision, kind, time, body", [event])

    def committed(self, amended: Amended) -> None:
        with self._database.lock:
            if amended.seq > self.known.seq:
                self.known = amended

    @contextmanager
    def _reading(self, text: str) -> Iterator[Any]:
        try:
            yield json.loads(text)
        except (LookupError, TypeError, ValueError) as error:
            raise self._database.damaged(error) from None
