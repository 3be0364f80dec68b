"""When a decision without a result counts as having got a default reward."""

import re
from datetime import timedelta
from typing import Any, NamedTuple

from dobandit.errors import InputError, quote
from dobandit.live.records import Entry
from dobandit.problems.encoding import Encoding
from dobandit.problems.levels import Level
from dobandit.problems.numbers import number

_UNITS = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "min": 60,
    "minute": 60,
    "h": 3_600,
    "hour": 3_600,
    "d": 86_400,
    "day": 86_400,
    "week": 604_800,
}


class Expiry(NamedTuple):
    seconds: float
    reward: Level

    def applied(self, entry: Entry, encoding: Encoding) -> Entry:
        return entry.answered(
            encoding.observation(entry.action, entry.context, {encoding.problem.reward: self.reward})
        )


def expiry_of(after: Any, reward: Any, encoding: Encoding) -> Expiry | None:
    """`after` is text such as "2 days", a `timedelta`, or seconds."""
    if after is None and reward is None:
        return None
    name = encoding.problem.reward
    if after is None or (level := encoding.decode(name, encoding.encode(name, reward))) is None:
        raise InputError("An expiry needs both a time and a default reward.")
    if isinstance(after, str):
        stated = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]+?)s?\s*", after.lower())
        if not stated or stated[2] not in _UNITS:
            raise InputError(f'expire_after must be like "30 minutes" or "2 days", not {quote(after)}.')
        after = float(stated[1]) * _UNITS[stated[2]]
    seconds = number(after.total_seconds() if isinstance(after, timedelta) else after, "expire_after")
    if seconds < 0:
        raise InputError("expire_after cannot be negative.")
    return Expiry(seconds, level)
