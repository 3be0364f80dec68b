"""A connection to a store, whose failures say what happened."""

import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from typing import Any

import sqlalchemy as sa

from dobandit.errors import StoreError
from dobandit.live.store.location import WAIT_SECONDS, engine_for
from dobandit.live.store.schema import EVENTS, HEAD

_TAKE_TURN = f"UPDATE {HEAD.name} SET turn = turn + 1 RETURNING turn"


class Database:
    """One connection for each process, which its threads take in turn. After a failure it connects again."""

    def __init__(self, location: str | PathLike[str], must_exist: bool) -> None:
        self.engine, self.name = engine_for(location, must_exist)
        self.is_sqlite = self.engine.name == "sqlite"
        self.lock = threading.RLock()
        self._errors = sa.exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error
        self._patience = "" if self.is_sqlite else f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s';"
        self._connections: dict[int, sa.Connection] = {}  # by process; another's is never touched
        weakref.finalize(self, _disconnect, self._connections)
        with _FORKING:
            _OPEN.add(self)

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[sa.Connection]:
        """A writer must begin with `take_turn`."""
        with self.lock:
            try:
                connection = self._connections.get(os.getpid()) or self._connect()
                try:
                    if self._patience and not writing:
                        connection.exec_driver_sql(self._patience)
                    yield connection
                    connection.commit()
                except BaseException:
                    with suppress(sa.exc.SQLAlchemyError):
                        connection.rollback()
                    raise
            except self._errors as error:
                self.close()
                raise StoreError(self._explained(error)) from error

    def take_turn(self, connection: sa.Connection) -> int:
        """Wait for other writers. This and `append` are every write, so they go straight to the driver."""
        connection.begin()
        cursor = connection.connection.cursor()
        cursor.execute(self._patience + _TAKE_TURN)
        if self._patience:
            cursor.nextset()
        if not (turns := cursor.fetchall()):
            raise self.damaged("its head is missing")
        return int(turns[0][0])

    def append(self, connection: sa.Connection, columns: str, events: Sequence[tuple[Any, ...]]) -> None:
        cursor: Any = connection.connection.cursor()
        if len(events) > 1 and not self.is_sqlite:
            with cursor.copy(f"COPY {EVENTS.name} ({columns}) FROM STDIN") as copy:
                for event in events:
                    copy.write_row(event)
        elif events:
            marks = ", ".join(["?" if self.is_sqlite else "%s"] * len(events[0]))
            statement = f"INSERT INTO {EVENTS.name} ({columns}) VALUES ({marks})"
            if len(events) == 1:
                cursor.execute(statement, events[0])
            else:
                cursor.executemany(statement, events)

    def damaged(self, cause: object) -> StoreError:
        return StoreError(f"{self.name} is damaged ({cause}). Restore it from a backup.")

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self.lock:
            if self.is_sqlite and (connection := self._connections.get(os.getpid())) is not None:
                with suppress(*self._errors):  # SQLite skips this itself if the file was moved while open.
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
            _disconnect(self._connections)

    @property
    def is_busy(self) -> bool:
        return any(connection.in_transaction() for connection in self._connections.values())

    def _connect(self) -> sa.Connection:
        while self.is_sqlite and self._connections:  # It came through a fork that Python was not told of.
            self._connections.popitem()[1].close()
        connection = self._connections[os.getpid()] = self.engine.connect()
        return connection

    def _explained(self, error: Exception) -> str:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        if "not a database" in cause:
            return f"{self.name} is not a dobandit study, and was left as it is."
        if "malformed" in cause:
            return str(self.damaged(cause))
        if "lock timeout" in cause or "is locked" in cause:
            cause = f"another process has held its lock for over {WAIT_SECONDS} seconds"
        hint = " The disk may be full." if "I/O" in cause or "full" in cause else ""
        return f"The store {self.name} failed: {cause}.{hint} Nothing acknowledged is lost; the call may be repeated."


def _disconnect(connections: dict[int, sa.Connection]) -> None:
    if (connection := connections.pop(os.getpid(), None)) is not None:
        with suppress(sa.exc.SQLAlchemyError):
            connection.close()


_OPEN: weakref.WeakSet[Database] = weakref.WeakSet()
_FORKING = threading.RLock()
_HELD: list[Database] = []


def _before_fork() -> None:
    """No connection may cross a fork. SQLite would believe that it holds locks which the child does not have."""
    _FORKING.acquire()
    for database in list(_OPEN):
        database.lock.acquire()
        _HELD.append(database)
        if not database.is_busy:  # Or else a user's policy is forking, within this very thread's call.
            database.close()


def _after_fork() -> None:
    while _HELD:
        _HELD.pop().lock.release()
    _FORKING.release()


if os.name == "posix":
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
