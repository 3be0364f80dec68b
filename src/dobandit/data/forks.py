"""Polars' threads do not survive a fork. If they had started, whatever needs them in the child waits for ever."""

import os
import sys
from threading import Thread

from dobandit.errors import InputError

_PATIENCE = 3.0  # seconds, for a query that takes a millisecond

_probe: Thread | None = None  # only in a child of a process that had loaded Polars


def check_tables_work() -> None:
    if _probe is None:
        return
    if _probe.ident is None:
        _probe.start()
    _probe.join(_PATIENCE)
    if _probe.is_alive():
        raise InputError(
            "This process was forked after Polars had been used, so it can choose and update, but cannot read logs, "
            'summarise or write files. Do that in the parent, or start workers with multiprocessing\'s "spawn" method.'
        )


def _query() -> None:
    import polars as pl

    pl.DataFrame({"key": [0, 1]}).group_by("key").len()


def _note_fork() -> None:
    global _probe
    _probe = Thread(target=_query, daemon=True) if "polars" in sys.modules else None


if os.name == "posix":
    os.register_at_fork(after_in_child=_note_fork)
