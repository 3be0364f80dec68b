"""What bad input raises, and the wording that all such messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral


class InputError(ValueError):
    """The input cannot be used, and nothing was changed. It is a `ValueError`, and the base of dobandit's errors."""


class DiagramError(InputError):
    """A diagram is unreadable, cyclic or not fully directed, or it lacks a variable that was named."""


class ProblemError(InputError):
    """A problem, world or policy is stated wrongly."""


class DataError(InputError):
    """A result, context or log does not fit the problem."""


class Conflict(DataError):
    """A result or request differs from one that is already recorded. It is a kind of `DataError`."""


class StoreError(InputError):
    """A store is absent, foreign, damaged or too new, or its database failed."""


class TooLarge(InputError):
    """The input is past a limit on its size, which the message states."""


class NotIdentifiable(InputError):
    """No formula gives an effect from the sources. The message says what obstructs it.

    Attributes
    ----------
    district
        The variables whose joint mechanism no source gives.
    """

    def __init__(self, message: str, district: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.district = frozenset(district)


def braces(names: Iterable[str]) -> str:
    return f"{{{', '.join(names)}}}"


def quote(value: object) -> str:
    """A name or value as messages show it: text in quotes, so that "1" and 1 differ."""
    if not isinstance(value, str):
        return str(value)
    return f'"{value}"' if len(value) <= 80 else f'"{value[:77]}..."'


def listing(values: Iterable[object], most: int = 12) -> str:
    shown = [quote(value) for value in islice(values, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown) or "none"


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def suggestion(name: object, known: Iterable[str]) -> str:
    """The nearest known name in brackets, or else the known names."""
    from difflib import get_close_matches

    folded = {option.casefold(): option for option in known}
    if close := get_close_matches(str(name).casefold(), folded, n=1):
        return f"(did you mean {quote(folded[close[0]])}?)"
    return f"(known: {listing(folded.values())})"


def whole_number(value: object, what: str, least: int = 0, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {quote(value)}.")
    if most is not None and int(value) > most:
        raise TooLarge(f"{what} is {int(value):,}; the limit is {most:,}.")
    return int(value)


@contextmanager
def prefixed(where: str) -> Iterator[None]:
    """Put this before the message of any bad input."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from None


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports of an optional part of the package."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, from the extra {name}: in dobandit's folder, pip install '.[{name}]'."
        ) from None
