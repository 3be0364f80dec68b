"""Contexts and results as rows of numbers, which is how policies see them.

A value is its level's position, or itself when numeric, or NaN when unrecorded. A context row follows
`problem.context`. An observation follows `problem.diagram.nodes`, and ends with the score: the reward as a
number, negated if it is to be minimised.
"""

import warnings
from collections.abc import Mapping, Sequence
from math import isnan, nan
from typing import Any

import numpy as np

from dobandit.errors import DataError, listing, quote, suggestion
from dobandit.identification.factors import Floats
from dobandit.problems.levels import number
from dobandit.problems.problem import Problem, label

MAX_REWARD = 1e100  # Squares of rewards must stay finite.


class Rows:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.slots = problem.diagram.graph.position
        self.width = len(self.slots) + 1
        self.sign = -1.0 if problem.minimize else 1.0
        values = problem.reward_values
        self.scores = None if values is None else [self.sign * value for value in values.values()]
        """The score of each of the reward's levels."""
        self.context_sizes = [len(problem.codes.get(name, ())) for name in problem.context]
        """The number of levels of each entry of a context, or 0 for a number."""
        self._reward = self.slots[problem.reward]
        self._exact = {name: (slot, dict(problem.codes.get(name, ()))) for name, slot in self.slots.items()}

    def encode(self, name: str, value: Any) -> float:
        if value is None or (isinstance(value, float) and isnan(value)):
            return nan
        if (codes := self.problem.codes.get(name)) is None:
            return number(value, f"The value of {quote(name)}", DataError)
        return codes.of(value)

    def decode(self, name: str, code: float) -> Any:
        if isnan(code):
            return None
        return float(code) if (codes := self.problem.codes.get(name)) is None else codes.levels[int(code)]

    def score(self, rewards: Floats) -> Floats:
        """The scores of a column of encoded rewards."""
        if self.scores is None:
            return self.sign * rewards
        return np.array([*self.scores, nan])[np.nan_to_num(rewards, nan=-1).astype(int)]

    def context(self, values: Mapping[str, Any] | None) -> list[float]:
        """A new value of a variable whose levels were stated counts as unrecorded, with a warning."""
        names = self.problem.context
        values = {} if values is None else values
        if not isinstance(values, Mapping):
            raise DataError(f"A context must map names to values, not be {type(values).__name__}.")
        for name in values:
            if name not in names:
                raise DataError(f"{quote(name)} is not in the problem's context {suggestion(name, names)}.")
        if len(values) < len(names):
            absent = listing(name for name in names if name not in values)
            raise DataError(f"The context lacks {absent}. Give None for a value that is not known.")
        row = []
        for name in names:
            try:
                row.append(self.encode(name, values[name]))
            except DataError as error:
                if name not in self.problem.codes or not self.problem.states_levels(name):
                    raise
                warnings.warn(f"{error} Deciding as if it were not known.", stacklevel=3)
                row.append(nan)
        return row

    def known(self, arm: Mapping[str, Any], context: Sequence[float] = ()) -> list[float]:
        """An observation that holds only what is known before the result."""
        row = [nan] * self.width
        for name, level in arm.items():
            row[self.slots[name]] = self.problem.codes[name][level]
        for name, code in zip(self.problem.context, context, strict=False):
            row[self.slots[name]] = code
        return row

    def observation(
        self, known: list[float], arm: Mapping[str, Any], result: Mapping[str, Any]
    ) -> list[float]:
        """Complete a copy of `known` with a result."""
        row = known.copy()
        try:
            items = result.items()
        except AttributeError:
            raise DataError(
                f"A result must map names to values, such as {{{quote(self.problem.reward)}: 1}}."
            ) from None
        for name, value in items:
            try:
                slot, codes = self._exact[name]
                code = codes[value]
            except (KeyError, TypeError):
                slot, code = self._inexact(name, value)
            if row[slot] is nan:
                row[slot] = code
            elif row[slot] != code and code is not nan:
                raise self._contradiction(arm, name, row[slot], value)
        reward = row[self._reward]
        if reward is nan:
            raise DataError(
                f"A result needs the reward {quote(self.problem.reward)}, and it cannot be None or NaN."
            )
        if self.scores:
            row[-1] = self.scores[int(reward)]
        elif abs(reward) <= MAX_REWARD:
            row[-1] = self.sign * reward
        else:
            raise DataError(f"The reward {reward:g} is past the limit of {MAX_REWARD:g}. Use larger units.")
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
        return DataError(
            f"The decision was {label(arm)}, but the result has {name}={value}. If what is asked is not always "
            f"done, model that non-compliance: add a manipulable variable for the request, with an edge into "
            f"{quote(name)}, and make {quote(name)} non-manipulable."
        )
