"""Checks of the numbers that users state."""

import math
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

from dobandit.errors import ProblemError, quote

MAX_REWARD = 1e100  # Squares of rewards must stay finite.


def number(value: Any, what: str, error: type[ValueError] = ProblemError) -> float:
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(value, Real | Decimal):
        with suppress(OverflowError, ValueError):
            if math.isfinite(value):
                return float(value)
    raise error(f"{what} must be a finite number, not {quote(value)}.")


def non_negative(value: Any, what: str) -> None:
    if number(value, what) < 0:
        raise ProblemError(f"{what} cannot be negative.")


def share(value: Any, what: str) -> float:
    if isinstance(value, bool) or not 0 <= (found := number(value, what)) <= 1:
        raise ProblemError(f"{what} must be a share from 0 to 1, such as 0.05, not {quote(value)}.")
    return found
