"""Contexts and results as rows of numbers, which is how policies see them.

A value is its level's position, or itself when numeric, or NaN when unrecorded. A context row follows
`problem.context`. An observation follows `problem.diagram.nodes`, and ends with the score: the reward as a
number, negated if it is to be minimised.
"""

import warnings
from collections.abc import Mapping, Sequence
from math import hypot, isnan, nan
from operator import itemgetter
from typing import Any

import numpy as np

from dobandit.arrays import Floats
from dobandit.errors import DataError, listing, quote, suggestion
from dobandit.problems.levels import Array
from dobandit.problems.numbers import MAX_REWARD, number
from dobandit.problems.problem import Problem, label
from dobandit.problems.ranges import Range

_LABEL_LENGTH = 200  # Characters of a stray label that are kept.
_FLOAT = frozenset([float, np.float64])


def _is_absent(value: Any) -> bool:
    """Only NaN and NaT differ from themselves, and pandas's NA answers any comparison with itself."""
    return (
        value is None
        or (differs := value != value) is True
        or differs is np.True_
        or type(differs).__name__ == "NAType"
    )


class _Stray(list[float]):
    """A context with labels that fit no level, and so count as not known."""

    labels: dict[str, str]


def unmatched(context: Sequence[float]) -> dict[str, str]:
    return context.labels if isinstance(context, _Stray) else {}


def outside(problem: Problem, name: str, value: float) -> str:
    return (
        f"{value:g} is far outside the range of {quote(name)}, which is {problem.levels[name]}. Correct it, or "
        "widen the range"
    )


class Encoding:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.slots = problem.diagram.graph.position
        self.width = len(self.slots) + 1
        self.sign = -1.0 if problem.minimize else 1.0
        values = problem.reward_values
        self.scores = None if values is None else [self.sign * value for value in values.values()]
        """The score of each of the reward's levels."""
        low = min(self.scores or [0.0])
        self.scale = low, max(self.scores or [1.0]) - low or 1e-9
        """The lowest score and the span of the scores, or 0 and 1 for a numeric reward."""
        self.arrays = {name: kind for name, kind in problem.levels.items() if isinstance(kind, Array)}
        self.context_names = [
            name
            for name in problem.context
            for _ in range(self.arrays[name].size if name in self.arrays else 1)
        ]
        self.context_sizes = [len(problem.codes.get(name, ())) for name in self.context_names]
        """The number of levels of each entry of a context, or 0 for a number."""
        self._reward = self.slots[problem.reward]
        entries = {name: entry for entry, name in enumerate(self.context_names) if name not in self.arrays}
        self._from_context = itemgetter(*(entries.get(name, -1) for name in self.slots), -1)
        self._reaches = {name: own.reach() for name, own in problem.levels.items() if isinstance(own, Range)}
        self._all_numeric = all(problem.levels[name] is float for name in problem.context)
        self._exact = {name: (slot, dict(problem.codes.get(name, ()))) for name, slot in self.slots.items()}

    def encode(self, name: str, value: Any) -> float:
        if (codes := self.problem.codes.get(name)) is None:
            return self._number(name, value)
        return nan if _is_absent(value) else codes.of(value)

    def _number(self, name: str, value: Any) -> float:
        """An array is in the context alone, so an observation has nothing in its place."""
        if name in self.arrays or _is_absent(value):
            return nan
        if type(value) in (float, int) and abs(value) <= MAX_REWARD and name not in self._reaches:
            return float(value)
        if abs(value := number(value, f"The value of {quote(name)}", DataError)) > MAX_REWARD:
            raise DataError(
                f"The value of {quote(name)} is past the limit of {MAX_REWARD:g}. Use larger units."
            )
        if name in self._reaches and not self._reaches[name][0] <= value <= self._reaches[name][1]:
            raise DataError(f"{outside(self.problem, name, value)}.")
        return value

    def decode(self, name: str, code: float) -> Any:
        if isnan(code):
            return None
        return float(code) if (codes := self.problem.codes.get(name)) is None else codes.levels[int(code)]

    def score(self, rewards: Floats) -> Floats:
        """The scores of a column of encoded rewards."""
        if self.scores is None:
            return self.sign * rewards
        return np.array([*self.scores, nan])[np.nan_to_num(rewards, nan=-1).astype(int)]

    def context(self, values: Mapping[str, Any] | None, warn: bool = True) -> list[float]:
        """A new value of a variable whose levels were stated counts as unrecorded. `unmatched` recalls it."""
        names = self.problem.context
        if self._all_numeric and type(values) is dict and len(values) == len(names):
            plain: list[Any] = list(map(values.get, names))
            if _FLOAT.issuperset(map(type, plain)) and hypot(*plain) <= MAX_REWARD:
                return plain
        values = {} if values is None else values
        if not isinstance(values, Mapping):
            raise DataError(f"A context must map names to values, not be {type(values).__name__}.")
        if len(values) != len(names) or not all(map(values.__contains__, names)):
            for name in values:
                if name not in names:
                    raise DataError(
                        f"{quote(name)} is not in the problem's context {suggestion(name, names)}."
                    )
            absent = listing(name for name in names if name not in values)
            raise DataError(
                f"The context lacks {absent}. A value that is not known is None, null in JSON, or blank in a flag."
            )
        row: list[float] = []
        labels = {}
        for name in names:
            value = values[name]
            if name in self.arrays:
                row += self._array(name, value)
            elif (code := self._context_code(name, value, warn)) is None:
                row.append(nan)
                labels[name] = value[:_LABEL_LENGTH] if isinstance(value, str) else quote(value)
            else:
                row.append(code)
        if labels:
            row = _Stray(row)
            row.labels = labels
        return row

    def context_values(self, row: Sequence[float]) -> dict[str, Any]:
        """The context that a row stands for, with arrays as nested lists."""
        values, entry = {}, 0
        for name in self.problem.context:
            kind = self.arrays.get(name)
            values[name] = (
                np.reshape(row[entry : entry + kind.size], kind.shape).tolist()
                if kind
                else self.decode(name, row[entry])
            )
            entry += kind.size if kind else 1
        return values

    def _context_code(self, name: str, value: Any, warn: bool) -> float | None:
        try:
            return self.encode(name, value)
        except DataError as error:
            if name not in self.problem.codes and isinstance(value, str):
                raise DataError(f"{error} If it holds labels, state its levels.") from None
            if (
                name not in self.problem.codes
                or not self.problem.states_levels(name)
                or isinstance(value, list | dict)
            ):
                raise
            if warn:
                warnings.warn(f"{error} Deciding as if it were not known.", stacklevel=5)
            return None

    def _array(self, name: str, value: Any) -> list[float]:
        shape = self.arrays[name].shape
        try:
            array = np.full(shape, nan) if value is None else np.asarray(value, dtype=np.float64)
        except (TypeError, ValueError):
            raise DataError(f"{quote(name)} must be an array of numbers of shape {shape}.") from None
        if array.shape != shape or (np.abs(array) > MAX_REWARD).any():
            raise DataError(
                f"{quote(name)} must be a finite array of shape {shape}, but its shape is {array.shape}."
            )
        return array.ravel().tolist()

    def known(self, arm: Mapping[str, Any], context: Sequence[float] = ()) -> list[float]:
        """An observation that holds only what is known before the result."""
        row = [*self._from_context([*context, nan])] if context else [nan] * self.width
        for name, level in arm.items():
            slot, codes = self._exact[name]
            row[slot] = codes[level] if codes else float(level)
        return row

    def observation(
        self, arm: Mapping[str, Any], context: Sequence[float], result: Mapping[str, Any]
    ) -> list[float]:
        row = self.known(arm, context)
        try:
            items = result.items()
        except AttributeError:
            raise DataError(
                f"A result must map names to values, such as {{{quote(self.problem.reward)}: 1}}."
            ) from None
        for name, value in items:
            try:
                slot, codes = self._exact[name]
                code = codes[value] if codes else self._number(name, value)
            except (KeyError, TypeError):
                slot, code = self._inexact(name, value)
            if isnan(row[slot]):
                row[slot] = code
            elif row[slot] != code and code is not nan:
                if name not in arm or not self.problem.stands_for(name, code, row[slot]):
                    raise self._contradiction(arm, name, row[slot], value)
                row[slot] = code
        reward = row[self._reward]
        if reward is nan:
            raise DataError(
                f"A result needs the reward {quote(self.problem.reward)}, and it cannot be None or NaN."
            )
        row[-1] = self.scores[int(reward)] if self.scores else self.sign * reward
        return row

    def _inexact(self, name: str, value: Any) -> tuple[int, float]:
        if name not in self.slots:
            raise DataError(f"The diagram has no {quote(name)} {suggestion(name, self.slots)}.") from None
        return self.slots[name], self.encode(name, value)

    def _contradiction(self, arm: Mapping[str, Any], name: str, code: float, value: Any) -> DataError:
        if name not in arm:
            return DataError(
                f"The decision's context had {name}={self.decode(name, code)}, not {quote(value)}."
            )
        if name not in self.problem.codes:
            return DataError(
                f"The decision was {label(arm)}, but the result has {name}={value}, which is more than a rounding "
                "away. A setting may be off by a twentieth of its range. Check the value and the decision's number."
            )
        return DataError(
            f"The decision was {label(arm)}, but the result has {name}={value}. If what is asked is not always "
            f"done, model that non-compliance: add a manipulable variable for the request, with an edge into "
            f"{quote(name)}, and make {quote(name)} non-manipulable."
        )
