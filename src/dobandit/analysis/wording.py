"""Arms, contexts and means in the words of the user's own problem."""

from collections.abc import Mapping, Sequence
from math import floor, inf, log10
from typing import Any, NamedTuple

from dobandit.errors import DataError, quote
from dobandit.problems.numbers import non_negative
from dobandit.problems.problem import Problem
from dobandit.problems.spelling import as_number

_MOST_NAMED = 8  # A context of more variables than this is not spelt out.


class Quantity(NamedTuple):
    """A reward's mean. That of a reward which is 0 or 1 is a rate, and is shown in percent."""

    name: str
    is_rate: bool

    @classmethod
    def of(cls, problem: Problem) -> "Quantity":
        values = problem.reward_values or {}
        good = [level for level, value in values.items() if value == 1]
        if set(values.values()) != {0, 1} or len(good) > 1:
            return cls(f"mean {problem.reward}", is_rate=False)
        event = f"of {problem.reward}" if good[0] == 1 else f"that {problem.reward} is {good[0]}"
        return cls(f"chance {event}", is_rate=True)

    def level(self, values: Sequence[float]) -> tuple[str, str]:
        """A mean, and its interval if it has one. `values` are the mean and that interval's ends."""
        centre, *ends = (text + "%" * self.is_rate for text in self._rounded(values, sign=""))
        return centre, " to ".join(ends)

    def gap(self, values: Sequence[float], sign: str = "") -> tuple[str, str]:
        """The same for a difference. With the `sign` "+", a positive number shows it."""
        centre, *ends = self._rounded(values, sign)
        return centre + (" point" if centre.lstrip("+-") == "1" else " points") * self.is_rate, " to ".join(
            ends
        )

    def amount(self, value: float) -> str:
        return f"{100 * value:g} point{'s' * (value != 0.01)}" if self.is_rate else f"{value:g}"

    def tolerance(self, typed: str | None) -> float:
        """From a flag or a form. That of a rate may be in percent."""
        text = "0" if typed is None else typed.strip()
        is_percent = self.is_rate and text.endswith("%")
        if (number := as_number(text[:-1] if is_percent else text)) is None:
            raise DataError(f"The tolerance must be a number, not {quote(text)}.")
        non_negative(number, "tolerance")
        tolerance = number / 100 if is_percent else number
        if self.is_rate and tolerance >= 1:
            raise DataError(
                f"A tolerance of {text} would allow any loss. For one percentage point, write 1%."
            )
        return tolerance

    def _rounded(self, values: Sequence[float], sign: str) -> list[str]:
        """To the second digit of the interval's width."""
        centre, low, high = (value * (100 if self.is_rate else 1) for value in values)
        if not 0 < high - low < inf:
            return [f"{float(f'{centre:.4g}'):{sign}z,.15g}"]
        places = max(1 - floor(log10(high - low)), 0)
        return [f"{value:{sign}z,.{places}f}" for value in (centre, low, high)]


def doing(arm: Mapping[str, Any]) -> str:
    """As it follows "to" or "you"."""
    return (
        "set " + _and([f"{name} to {_named(level)}" for name, level in arm.items()])
        if arm
        else "change nothing"
    )


def choice(arm: Mapping[str, Any]) -> str:
    """As it stands alone, in a table."""
    return ", ".join(f"{name}: {_shown(level)}" for name, level in arm.items()) or "change nothing"


def where(context: Mapping[str, Any]) -> str:
    known = {name: value for name, value in context.items() if value is not None}
    if len(known) > _MOST_NAMED or any(isinstance(value, list) for value in known.values()):
        return "in the given context"
    return "where " + _and([f"{name} is {_named(value)}" for name, value in known.items()])


def _named(value: Any) -> str:
    """A label of several words would run into the sentence."""
    return f'"{value}"' if isinstance(value, str) and len(value.split()) != 1 else _shown(value)


def _shown(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _and(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
