"""From what a user calls a store to an engine, and to a name that holds no secret."""

import re
import sqlite3
from os import PathLike, fspath
from pathlib import Path

import sqlalchemy as sa

from dobandit.errors import InputError, StoreError, extra

WAIT_SECONDS = 30
"""How long a call waits for another process's lock."""

_CONNECT_SECONDS = 10  # An unreachable server gives an error, not a hang.
_OLDEST_SQLITE = (3, 35)  # It brought RETURNING and DROP COLUMN.
_URL_FORM = "postgresql://user:password@host/database"
_CONNECTION_STRING = re.compile(
    r"(?:^|[\s;])(?:dbname|host|hostaddr|user|password|service)\s*=|^postgres(?:ql)?:", re.I
)


def engine_for(location: str | PathLike[str], must_exist: bool) -> tuple[sa.Engine, str]:
    if not isinstance(location, str | PathLike) or not (name := fspath(location)):
        raise InputError(f"A store is the path of a file, or a URL such as {_URL_FORM}.")
    if "://" in name:
        return _postgresql(name)
    path = Path(name).absolute()
    if _CONNECTION_STRING.search(name) and not path.is_file():
        raise InputError(f"The store looks like a connection string. Write it as the text {_URL_FORM}.")
    if must_exist and not path.is_file():
        raise StoreError(f"There is no study at {name}. Start one first.")
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(f"A store needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}.")
    # Connecting again never leaves an empty file in a moved one's place.
    modes = iter([] if must_exist else ["rwc"])

    def connect() -> sqlite3.Connection:
        address = f"{path.as_uri()}?mode={next(modes, 'rw')}"
        connection = sqlite3.connect(address, timeout=WAIT_SECONDS, check_same_thread=False, uri=True)
        try:
            connection.execute("PRAGMA synchronous=FULL")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool), name


def _postgresql(text: str) -> tuple[sa.Engine, str]:
    """A URL that could be split in two ways is refused unseen, since either half might be the password."""
    unreadable = InputError(
        f"The store's URL cannot be read. Write {_URL_FORM}, with %40 for any @ in a password."
    )
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise unreadable from None
    after_password = text.partition("://")[2].partition(":")[2].partition("@")[2]
    if (url.password and "@" in after_password) or re.search(r"[?&]\w*password=.*@", text):
        raise unreadable
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(f"A store is the path of a file, or a URL such as {_URL_FORM}.")
    name = url.set(query={key: url.query[key] for key in url.query.keys() & {"host"}}).render_as_string(
        hide_password=True
    )
    with extra("postgresql"):
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            # Behind a pooler each transaction may reach another session, so none can hold prepared statements.
            connect_args={
                "connect_timeout": _CONNECT_SECONDS,
                "prepare_threshold": None,
                "client_encoding": "utf8",
            },
            isolation_level="READ COMMITTED",  # A writer must see what the one before it added.
            paramstyle="format",
            poolclass=sa.NullPool,
        )
    return engine, name
