"""What every world has, built in or not."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError, TooLarge
from dobandit.problems.counting import playable_arms
from dobandit.problems.problem import Arm, Problem

if TYPE_CHECKING:
    from dobandit.data.logs.log import Log


class WorldState(Protocol):
    """One run of a world, on the rows of `problems/encoding.py`. It deals a block of rounds at a time."""

    def begin(self, rng: Generator, contexts: Floats) -> None:
        """Start these rounds by writing their contexts."""

    def respond(self, rng: Generator, rows: Rows, regrets: Floats) -> None:
        """Write the observation and the regret of each round's action."""


class Truth(ABC):
    """The truth behind a problem."""

    problem: Problem
    name: str
    rounds = 10_000
    runs = 100
    """What a simulation does unless it is told otherwise."""

    @abstractmethod
    def mean(self, arm: Arm, context: Mapping[str, Any] | None = None) -> float:
        """Return an arm's true expected reward, before costs.

        Parameters
        ----------
        arm
            The value of each variable to set.
        context
            The context within which the mean holds, if the problem has one.
        """

    @abstractmethod
    def sample(self, rng: Generator, arm: Arm, context: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
        """Play an arm once, and return the result as `Agent.update` takes it.

        Parameters
        ----------
        rng
            The NumPy generator from which to take all randomness.
        arm, context
            As for `World.mean`.
        """

    def means_of(self, arms: Sequence[Arm], context: Mapping[str, Any], exact: bool) -> Floats:
        """Unless they must be `exact`, a world may be quicker and rougher."""
        return each_mean(self, arms, context)

    def sample_context(self, rng: Generator) -> Mapping[str, Any]:
        """Draw one context with the NumPy generator `rng`, as `Agent.choose` takes it."""
        return {}

    def at(self, round: int) -> Self:
        """Return the world as it stands in this `round`, counted from 1. Only a drifting world ever differs."""
        return self

    def lasting(self, rounds: int) -> Self:
        """The world, ready for runs of so many rounds."""
        return self

    def logs(self, rng: Generator) -> list[Log]:
        """The logs that one run starts from."""
        return []

    def start(self, setup: Setup, rng: Generator) -> WorldState:
        """The state for one run. Override it with a compiled one for speed."""
        return _PlainState(self, setup)

    def contenders(self, setup: Setup) -> list[Arm]:
        """The arms whose best sets the regret: those on offer first, then the problem's default ones."""
        try:
            default = playable_arms(self.problem, None)
        except TooLarge as error:
            raise TooLarge(f"Regret needs the best feasible arm. {error}") from None
        offered = {tuple(arm.items()) for arm in setup.arms}
        return [*setup.arms, *(arm for arm in default if tuple(arm.items()) not in offered)]

    def _repr_svg_(self) -> str:
        return self.problem.to_svg()


def is_world(stated: object) -> bool:
    return isinstance(stated, Truth) and hasattr(stated, "problem")


def name_of(world: Truth) -> str:
    return getattr(world, "name", type(world).__name__)


def each_mean(world: Truth, arms: Sequence[Arm], context: Mapping[str, Any]) -> Floats:
    """One arm at a time, and each as a copy, since a user's world may change it."""
    return np.array([world.mean(dict(arm), context) for arm in arms], dtype=np.float64)


def regrets(problem: Problem, arms: Sequence[Arm], means: Floats) -> Floats:
    """How far each arm falls short of the best, along the last axis. Ties within rounding have none."""
    net = (-means if problem.minimize else means) - np.array([problem.cost(arm) for arm in arms])
    if not np.isfinite(net).all():
        raise ProblemError("A world's means must be finite numbers.")
    shortfall = net.max(axis=-1, keepdims=True) - net
    return np.where(shortfall > 1e-12 * np.abs(net).max(), shortfall, 0.0)


def is_same(context: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether the means of one context can serve for the other. Arrays have no truth value, so they count as new."""
    try:
        return context == other
    except ValueError:
        return False


class _Round(NamedTuple):
    context: Mapping[str, Any]
    row: list[float]
    regrets: Floats


class _PlainState:
    def __init__(self, world: Truth, setup: Setup) -> None:
        self.world, self.encoding = world, setup.encoding
        self.arms = setup.once(world.contenders)
        self.last: _Round | None = None
        self.rounds: list[_Round] = []

    def begin(self, rng: Generator, contexts: Floats) -> None:
        self.rounds.clear()
        for context in contexts:
            drawn = self.world.sample_context(rng)
            if self.last is None or not is_same(drawn, self.last.context):
                row = self.encoding.context(drawn)
                means = each_mean(self.world, self.arms, drawn)
                self.last = _Round(dict(drawn), row, regrets(self.world.problem, self.arms, means))
            self.rounds.append(self.last)
            context[:] = self.last.row

    def respond(self, rng: Generator, rows: Rows, regrets: Floats) -> None:
        for index, (arm, dealt) in enumerate(zip(rows.actions.arms.tolist(), self.rounds, strict=True)):
            result = self.world.sample(rng, dict(self.arms[arm]), dealt.context)
            rows.observations[index] = self.encoding.observation(self.arms[arm], dealt.row, result)
            regrets[index] = dealt.regrets[arm]
