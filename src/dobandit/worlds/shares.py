"""How far a drift has gone in each round."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from dobandit.arrays import Floats
from dobandit.errors import ProblemError, prefixed, quote, suggestion
from dobandit.worlds.expressions import Expression

_NAMES = ("round", "pi")


class Share:
    """From an expression of `round`, a function of it, or a constant."""

    def __init__(self, stated: str | float | Callable[[int], float]) -> None:
        if not isinstance(stated, str | Real) and not callable(stated):
            raise ProblemError(
                f'share must be text such as "round > 1000", or a function of the round, not {quote(stated)}.'
            )
        self._stated: Any = _expression(stated) if isinstance(stated, str) else stated

    def between(self, first: int, last: int) -> Floats:
        """The shares of these rounds, both included."""
        try:
            found = self._evaluate(first, last)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise ProblemError(f"The share cannot be worked out: {error}.") from error
        shares = np.broadcast_to(found, last - first + 1).astype(np.float64)
        if len(outside := np.flatnonzero(~((shares >= 0) & (shares <= 1)))):
            raise ProblemError(
                f"The share must lie from 0 to 1, but in round {first + outside[0]:,} it is {shares[outside[0]]}. "
                "A ramp stops at its end with min(1, ...)."
            )
        return shares

    def _evaluate(self, first: int, last: int) -> Any:
        found = stated = self._stated
        if isinstance(stated, Expression):
            values = {"round": np.arange(first, last + 1), "pi": math.pi}
            with np.errstate(all="ignore"):  # Both sides of an if are worked out, and one may be undefined.
                found = stated(*(values[name] for name in stated.inputs))
        elif callable(stated):
            found = [stated(number) for number in range(first, last + 1)]
        if (found := np.asarray(found)).dtype.kind not in "biuf" or found.ndim > 1:
            raise TypeError("it must be one number for each round")
        return found


def _expression(text: str) -> Expression:
    with prefixed("The share"):
        expression = Expression(text)
    for name in expression.inputs:
        if name not in _NAMES:
            raise ProblemError(f"The share uses {quote(name)} {suggestion(name, _NAMES)}.")
    return expression
