"""The tables, and a connection whose failures say what happened."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dobandit.errors import InputError, StoreError, extra

IN_MEMORY = ":memory:"
DECISION, RESULT, EXPIRY = range(3)

_WAIT_SECONDS = 60

METADATA = sa.MetaData()
_BIG = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(name: str, key: str, /, **columns: Any) -> sa.Table:
    made = [
        sa.Column(column, kind, primary_key=column == key, autoincrement=False, nullable=False)
        for column, kind in columns.items()
    ]
    return sa.Table(f"dobandit_{name}", METADATA, *made)


STUDY = _table("study", "format", format=sa.Integer, definition=sa.Text)
HEAD = _table("head", "id", id=sa.Integer, turn=_BIG)  # Updating its one row is how a writer takes its turn.
LOGS = _table("logs", "number", number=sa.Integer, definition=sa.Text, counts=sa.LargeBinary)
EVENTS = _table(
    "events",
    "seq",
    seq=_BIG,
    decision=_BIG,
    kind=sa.SmallInteger,
    arm=sa.Integer,
    time=sa.Double,
    body=sa.Text,
)
sa.Index("dobandit_events_by_decision", EVENTS.c.decision, EVENTS.c.kind, unique=True)
REQUESTS = _table("requests", "key", key=sa.String(200), digest=sa.String(64), first=_BIG)
SNAPSHOT = _table("snapshot", "id", id=sa.Integer, content=sa.LargeBinary)


class Database:
    """One connection, for one thread at a time. After a failure the next call connects again."""

    def __init__(self, location: str | PathLike[str], must_exist: bool) -> None:
        if not isinstance(location, str | PathLike) or not fspath(location):
            raise InputError("A store is the path of a file, or a postgresql:// URL.")
        self.name = fspath(location)
        if "://" in self.name:
            self.engine = self._postgresql()
        elif must_exist and not Path(self.name).is_file():
            raise StoreError(f"There is no study at {self.name}. Start one first.")
        else:
            url = sa.URL.create("sqlite", database=self.name)
            options = {"timeout": _WAIT_SECONDS, "check_same_thread": False}
            self.engine = sa.create_engine(url, connect_args=options, poolclass=sa.StaticPool)
            sa.event.listen(
                self.engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=FULL")
            )
        weakref.finalize(self, self.engine.dispose)
        self.lock = threading.RLock()
        with _FORKING:
            _OPEN.add(self)
        self._connection: sa.Connection | None = None
        self._errors = sa.exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error
        turn = HEAD.update().values(turn=HEAD.c.turn + sa.literal_column("1")).returning(HEAD.c.turn)
        self._take_turn, self._append = (
            str(statement.compile(self.engine)) for statement in (turn, EVENTS.insert())
        )

    def take_turn(self, connection: sa.Connection) -> int:
        """Wait for other writers. This and `append` are every write, so they go straight to the driver."""
        connection.begin()
        cursor = connection.connection.cursor()
        cursor.execute(self._take_turn)
        if not (turns := cursor.fetchall()):
            raise self.damaged("its head is missing")
        return int(turns[0][0])

    def append(self, connection: sa.Connection, events: list[tuple[Any, ...]]) -> None:
        cursor: Any = connection.connection.cursor()
        if len(events) == 1:
            cursor.execute(self._append, events[0])
        elif self.engine.name == "sqlite":
            cursor.executemany(self._append, events)
        elif events:
            with cursor.copy(f"COPY {EVENTS.name} FROM STDIN") as copy:
                for event in events:
                    copy.write_row(event)

    def damaged(self, cause: object) -> StoreError:
        return StoreError(f"{self.name} is damaged ({cause}). Restore it from a backup.")

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        self.lock.acquire()
        try:
            if self._connection is None:
                self._connection = self.engine.connect()
            try:
                yield self._connection
                self._connection.commit()
            except BaseException:
                with suppress(sa.exc.SQLAlchemyError):
                    self._connection.rollback()
                raise
        except self._errors as error:
            self.close()
            raise StoreError(self._explained(error)) from error
        finally:
            self.lock.release()

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):
            if self._connection is not None:
                self._connection.close()
            if self.name != IN_MEMORY:
                self.engine.dispose()
        self._connection = None

    def _postgresql(self) -> sa.Engine:
        try:
            url = sa.make_url(self.name)
        except (sa.exc.ArgumentError, ValueError):
            raise InputError(
                "The store's URL cannot be read. Write postgresql://user:password@host/database."
            ) from None
        self.name = url.difference_update_query(["password"]).render_as_string(hide_password=True)
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise InputError(f"{self.name}: a store is the path of a file, or a postgresql:// URL.")
        with extra("postgresql"):
            return sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": 10},
                paramstyle="format",
            )

    def _explained(self, error: Exception) -> str:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        if "not a database" in cause:
            return f"{self.name} is not a dobandit study, and was left as it is."
        if "malformed" in cause:
            return str(self.damaged(cause))
        hint = " The disk may be full." if "I/O" in cause or "full" in cause else ""
        return f"The store {self.name} failed: {cause}.{hint} Nothing acknowledged is lost; the call may be repeated."


_OPEN: weakref.WeakSet[Database] = weakref.WeakSet()
_FORKING = threading.RLock()
_HELD: list[Database] = []


def _before_fork() -> None:
    """No connection may cross a fork. SQLite would believe that it holds locks which the child does not have."""
    _FORKING.acquire()
    for database in list(_OPEN):
        database.lock.acquire()
        _HELD.append(database)
        if database.name != IN_MEMORY:
            database.close()


def _after_fork() -> None:
    while _HELD:
        _HELD.pop().lock.release()
    _FORKING.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
