"""The public address of a service that stands behind a proxy."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from dobandit.errors import InputError, quote

VARIABLE = "DOBANDIT_PUBLIC_URL"
SETTING = f"--public-url or {VARIABLE}"

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    """What a browser tells pages apart by (RFC 6454)."""

    scheme: str
    host: str | None
    port: int | None


class Address(NamedTuple):
    origin: Origin
    prefix: str
    """Empty, or a path with no slash at its end."""


def origin_of(url: str) -> Origin:
    parts = urlsplit(url)
    return Origin(parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme))


def public_address(url: str) -> Address:
    # Only ASCII, since browsers send any other name in its xn-- form, which would never match.
    shape = re.fullmatch(r"https?://[\w.:\[\]-]+((?:/[\w.~-]+)*)/?", url.strip(), re.ASCII | re.IGNORECASE)
    with suppress(ValueError):
        if shape and (origin := origin_of(shape[0])).host:
            return Address(origin, shape[1])
    raise InputError(
        f"{SETTING} must be an address in ASCII, such as https://example.org/study, not {quote(url)}."
    )
