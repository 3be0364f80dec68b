"""Keys that make it safe to ask for decisions again."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from dobandit.data.setup import Setup
from dobandit.errors import Conflict, DataError, InputError
from dobandit.live.recoding import context_values
from dobandit.live.records import Decision, Row
from dobandit.live.store.schema import KEY_LENGTH, REQUESTS


class Request:
    """It is known by its contexts' values, since an amendment may move their codes."""

    def __init__(
        self, key: str, setup: Setup, contexts: Sequence[Row], units: Sequence[str | None] | None
    ) -> None:
        if not (isinstance(key, str) and 0 < len(key) <= KEY_LENGTH and key.isprintable()):
            raise InputError(f"A key must be printable text of at most {KEY_LENGTH} characters.")
        self._key, self._units = key, units if units and any(units) else None
        self._contexts = [context_values(setup.encoding, context) for context in contexts]
        self._digest = _digest([self._contexts, self._units])

    def answer(self, connection: sa.Connection, first: Setup) -> Sequence[int] | None:
        """The decisions that this key has got before, if it has. The study began with the setup `first`."""
        earlier = connection.execute(REQUESTS.select().where(REQUESTS.c.key == self._key)).first()
        if earlier is None:
            return None
        if earlier.digest != self._digest and earlier.digest != self._digest_in_format_1(first):
            raise Conflict("This key was already used for a different request.")
        if earlier.decisions is None:
            return range(earlier.first, earlier.first + len(self._contexts))
        return list(json.loads(earlier.decisions))

    def keep(self, connection: sa.Connection, made: Sequence[Decision]) -> None:
        """Only with units can the decisions be other than consecutive."""
        connection.execute(
            REQUESTS.insert().values(
                key=self._key,
                digest=self._digest,
                first=made[0].id if made else 0,
                decisions=self._units and json.dumps([decision.id for decision in made]),
            )
        )

    def _digest_in_format_1(self, first: Setup) -> str | None:
        with suppress(DataError):
            if self._units is None:
                return _digest([first.encoding.context(values, warn=False) for values in self._contexts])
        return None


def _digest(request: Any) -> str:
    return hashlib.sha256(json.dumps(request).encode()).hexdigest()
