"""A user's state as a rule without a belief. Its choice has all the chance, since its real one is unknown."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.drivers import driver, explained
from dobandit.compiler.marks import can_compile, compiled
from dobandit.data.rows import Rows
from dobandit.errors import ProblemError
from dobandit.policies.policy import State
from dobandit.policies.rules.rule import Lag


class BadChoice(ProblemError):
    """It takes the choice and the number of arms, since compiled code cannot put a message together."""

    def __str__(self) -> str:
        choice, arms = self.args
        return f"The policy chose {choice!r}, but a choice is an arm's position, from 0 to {arms - 1}."


@compiled
class Own(NamedTuple):
    state: State
    arms: int
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        for row in range(len(rows.weights)):
            self.state.update(int(rows.actions.arms[row]), rows.contexts[row], rows.observations[row])

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        chances = np.zeros((len(contexts), self.arms))
        for row in range(len(contexts)):
            arm = self.state.choose(rng, contexts[row])
            if not 0 <= arm < self.arms:
                raise BadChoice(arm, self.arms)
            chances[row, arm] = 1.0
        return chances


class Called:
    """A user's state as Python calls it: compiled if it is marked so, and otherwise given copies that it may keep."""

    def __init__(self, state: State, arms: int) -> None:
        self.state, self._arms, self._compiled = state, arms, can_compile(state)

    def choose(self, rng: Generator, context: Floats) -> int:
        if self._compiled:
            with explained():
                arm = driver(_choose, self.state)(self.state, rng, context)
        else:
            arm = self.state.choose(rng, context.copy())
        if not isinstance(arm, Integral) or not 0 <= int(arm) < self._arms:
            raise BadChoice(arm, self._arms)
        return int(arm)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        if self._compiled:
            with explained():
                driver(_update, self.state)(self.state, arm, context, observation)
        else:
            self.state.update(arm, context.copy(), observation.copy())


def _choose(state: State, rng: Generator, context: Floats) -> int:
    return state.choose(rng, context)


def _update(state: State, arm: int, context: Floats, observation: Floats) -> None:
    state.update(arm, context, observation)
