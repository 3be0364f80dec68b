"""The values that a variable can take, and how a user's value is matched to one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dobandit.errors import DataError, ProblemError, TooLarge, listing, quote, whole_number
from dobandit.problems.ranges import Range
from dobandit.problems.spelling import Matcher, written

MAX_LEVELS = 100_000

Level = str | int | float | bool


@dataclass(frozen=True)
class Array:
    """In a problem's `levels`, marks a proxy that holds an array of numbers in each row, such as an image.

    Parameters
    ----------
    shape
        The shape of one row's array, such as `(28, 28)`. It may hold at most 100,000 numbers.
    """

    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "shape", tuple(whole_number(size, "An array's size", 1) for size in self.shape)
        )
        whole_number(self.size, "The number of values in an array", most=MAX_LEVELS)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Domain = tuple[Level, ...] | type[float] | Range | Array
"""A variable's levels, `float` or a range when it is numeric, or an array's shape."""


def domain(name: str, stated: Any) -> Domain:
    """Check what was stated as a variable's levels."""
    if stated is float or (isinstance(stated, str) and stated == "float"):
        return float
    if isinstance(stated, Array | Range):
        return stated
    if isinstance(stated, Mapping) and stated.keys() & {"low", "high"}:
        if not {"low", "high"} <= stated.keys() <= {"low", "high", "step", "log"}:
            raise ProblemError(
                f"The range of {quote(name)} takes low and high, and perhaps step and log, not {listing(stated)}."
            )
        try:
            return Range(**stated)
        except ProblemError as error:
            raise ProblemError(f"{quote(name)}: {error}") from None
    if (
        isinstance(stated, Mapping)
        and list(stated) == ["shape"]
        and isinstance(stated["shape"], list | tuple)
    ):
        return Array(tuple(stated["shape"]))
    if isinstance(stated, str | Mapping) or not isinstance(stated, Iterable):
        raise ProblemError(
            f"The levels of {quote(name)} must be a list, a range, or float for a numeric variable."
        )
    levels: list[Level] = []
    for level in stated:
        level = level.item() if hasattr(level, "item") else level
        if not isinstance(level, Level) or (isinstance(level, float) and not math.isfinite(level)):
            raise ProblemError(f"A level of {quote(name)} must be text or a finite number, not {level!r}.")
        levels.append(level)
        if len(levels) > MAX_LEVELS:
            raise TooLarge(
                f"{quote(name)} has more than {MAX_LEVELS:,} levels. Group them, or mark it float."
            )
    if not levels or min(len(set(levels)), len(set(map(str, levels)))) < len(levels):
        raise ProblemError(
            f"{quote(name)} needs one level or more, all different, but has {listing(levels)}."
        )
    return tuple(sorted(levels, key=str) if isinstance(stated, set | frozenset) else levels)


class Codes(dict[Any, int]):
    """Each level's position. A level also answers to its text, matched as in a log."""

    def __init__(self, name: str, levels: tuple[Level, ...]) -> None:
        super().__init__((level, code) for code, level in enumerate(levels))
        self.name, self.levels = name, levels

    def of(self, value: Any, error: type[ValueError] = DataError) -> int:
        try:
            return self[value]
        except (KeyError, TypeError):
            found = self._matcher.find(written(value))
        if not found:
            raise error(
                f"{quote(value)} is not a level of {quote(self.name)} (known: {listing(self.levels)})."
            )
        return found[0]

    @cached_property
    def _matcher(self) -> Matcher[int]:
        return Matcher((level, code) for code, level in enumerate(self.levels))
