"""The numbers between two ends, as a lever's levels."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dobandit.errors import ProblemError, quote
from dobandit.problems.numbers import MAX_REWARD, number

_DIGITS = 4  # A setting is given to so many digits of the range's width, or of itself on a log scale.
_NEAR = 0.05  # The share of a range by which a setting may be missed.
_BEYOND = 0.5  # A value that is further outside, as a share of the range, is taken for a slip.
_COARSEST = 0.25  # A rounding that moves a setting by a larger share of its range is another setting.
_SLACK = 1e-9  # For rounding errors, so that 0.3 / 0.1 is three whole steps.


@dataclass(frozen=True, repr=False)
class Range:
    """The numbers between two ends, for a variable in a problem's `levels` or `settable`.

    An agent searches a lever's range for its best setting. See `docs/levers.md` for a guide.

    Parameters
    ----------
    low, high
        The ends, which are both included.
    step
        If it is given, only `low`, `low + step` and so on can be set.
    log
        Whether ratios matter rather than differences, as with a concentration from 0.001 to 10. It needs `low`
        above 0.

    Examples
    --------
    >>> import dobandit as db
    >>> problem = db.Problem("heat -> yield", "yield", levels={"heat": db.Range(60, 140, step=5), "yield": float})
    >>> print(problem.settable["heat"])
    60 to 140 in steps of 5
    """

    low: float
    high: float
    step: float | None = None
    log: bool = False

    def __post_init__(self) -> None:
        for name in ("low", "high") if self.step is None else ("low", "high", "step"):
            if isinstance(stated := getattr(self, name), bool):
                raise ProblemError(f"A range's {name} must be a number, not {quote(stated)}.")
            object.__setattr__(self, name, number(stated, f"A range's {name}"))
        if (largest := max(-self.low, self.high)) > MAX_REWARD:
            raise ProblemError(f"A range's ends may be at most {MAX_REWARD:g} from 0. Use larger units.")
        if self.high <= self.low:
            raise ProblemError(f"A range needs low below high, but has {self.low:g} and {self.high:g}.")
        if self.high - self.low <= max(1e-9 * largest, 1 / MAX_REWARD):
            raise ProblemError(
                f"The range {self!r} is too narrow for the size of its ends. Subtract low from both."
            )
        if self.log not in (True, False):
            raise ProblemError(f"A range's log must be true or false, not {quote(self.log)}.")
        object.__setattr__(self, "log", bool(self.log))
        if self.log and self.low < 1 / MAX_REWARD:
            raise ProblemError(f"A range on a log scale needs low above 0, not {self.low:g}.")
        if self.step is not None and not 1e-12 * largest < self.step <= (self.high - self.low) * (1 + _SLACK):
            raise ProblemError(
                f"A range's step must be above 0 and fit between its ends, but is {self.step:g}."
            )

    @property
    def steps(self) -> float:
        """How many settings lie above the lowest."""
        return math.inf if self.step is None else math.floor((self.high - self.low) / self.step + _SLACK)

    def nearest(self, value: float) -> float:
        """The closest setting that can be asked for, in no more digits than matter."""
        if self.step is not None:
            steps = int(min(max(round((value - self.low) / self.step), 0), self.steps))
            return min(float(Decimal(repr(self.low)) + steps * Decimal(repr(self.step))), self.high)
        width = min(self.high - self.low, value if self.log and value > 0 else math.inf)
        rounded = round(value, _DIGITS - 1 - math.floor(math.log10(width)))
        return min(max(rounded, self.low), self.high) + 0.0  # The sum turns -0.0 into 0.0.

    def within(self, part: "Range") -> "Range":
        """A part of this range, with this one's scale, and its steps unless the part has its own."""
        low, step = part.low, part.step
        if step is None and self.step is not None:
            first = math.ceil((part.low - self.low) / self.step - _SLACK)
            low, step = self.nearest(self.low + first * self.step), self.step
            if low + step > part.high + _SLACK * step:
                raise ProblemError(
                    f"The part {part} holds under two steps of the range {self}. Give a list instead."
                )
        return Range(low, part.high, step, self.log or part.log)

    def reach(self) -> tuple[float, float]:
        """The lowest and highest values that may be recorded, which lie beyond the ends, as old runs may."""
        if self.log:
            factor = (self.high / self.low) ** _BEYOND
            return self.low / factor, self.high * factor
        margin = _BEYOND * (self.high - self.low)
        return self.low - margin, self.high + margin

    def stands_for(self, recorded: float, asked: float) -> bool:
        """Whether the one is close to the other, or is the other in fewer decimals."""
        if self.log and min(recorded, asked) <= 0:
            return recorded == asked
        scale: Any = math.log if self.log else float
        share = abs(scale(recorded) - scale(asked)) / (scale(self.high) - scale(self.low))
        last_digit = 10.0 ** min(int(Decimal(repr(recorded)).normalize().as_tuple().exponent), 0)
        return share <= _NEAR or (
            share <= _COARSEST and abs(recorded - asked) <= last_digit / 2 * (1 + _SLACK)
        )

    def __str__(self) -> str:
        steps = "" if self.step is None else f" in steps of {self.step:g}"
        scale = " on a log scale" if self.log else ""
        return f"{self.low:g} to {self.high:g}{steps}{scale}"

    def __repr__(self) -> str:
        step = "" if self.step is None else f", step={self.step!r}"
        log = ", log=True" if self.log else ""
        return f"Range({self.low!r}, {self.high!r}{step}{log})"
