"""What a policy is, and all that it is told."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.errors import ProblemError, quote
from dobandit.problems.counting import playable_arms
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import Arm, Problem

if TYPE_CHECKING:
    from dobandit.data.logs.counts import Counts

Plan = TypeVar("Plan")


class State(Protocol):
    """What a policy has learned. Arms are positions in `Setup.arms`; `dobandit.problems.encoding` lays out rows.

    A state whose draws lag behind its results also has `advance(rng)`, which a summary calls on a copy before
    each draw.
    """

    def choose(self, rng: Generator, context: Floats) -> int: ...

    def update(self, arm: int, context: Floats, observation: Floats) -> None: ...

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        """One plausible mean score for each arm, before costs. It changes nothing."""


@dataclass(frozen=True, eq=False)
class Setup:
    """A problem with its arms listed, the logs to start from, and a seed for any randomness in starting."""

    problem: Problem
    arms: Sequence[Arm]
    logs: Sequence[Counts] = ()
    seed: int = 0
    _plans: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, problem: Problem, arms: str | None = None) -> Setup:
        if len(problem.reward_values or ()) == 1 and not problem.states_levels(problem.reward):
            raise ProblemError(
                f"Only one level of the reward {quote(problem.reward)} is known. "
                "State its levels, or use problem.with_levels_from(logs)."
            )
        return cls(problem, playable_arms(problem, arms))

    def once(self, plan: Callable[..., Plan], *arguments: Hashable) -> Plan:
        """`plan(self, *arguments)`, worked out once for all runs. It must not look at the logs or the seed."""
        if (key := (plan, arguments)) not in self._plans:
            self._plans[key] = plan(self, *arguments)
        result: Plan = self._plans[key]
        return result

    @cached_property
    def encoding(self) -> Encoding:
        return self.once(_encoding)

    @property
    def costs(self) -> Floats:
        """Each arm's cost, to be subtracted from its score."""
        return self.once(_costs)

    @property
    def settings(self) -> Ints:
        """For each arm and variable, the position of the level that it sets, or -1."""
        return self.once(_settings)


class Policy(ABC):
    """A policy's settings. What it learns lives in the state that `start` returns."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def start(self, setup: Setup) -> State:
        """A fresh state, which shares nothing that changes with any other."""


def generator(seed: int | None, *key: int) -> Generator:
    """An independent stream for each key."""
    return Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def _encoding(setup: Setup) -> Encoding:
    return Encoding(setup.problem)


def _costs(setup: Setup) -> Floats:
    return np.array([setup.problem.cost(arm) for arm in setup.arms], dtype=np.float64)


def _settings(setup: Setup) -> Ints:
    slots, codes = setup.encoding.slots, setup.problem.codes
    settings = np.full((len(setup.arms), len(slots)), -1)
    for row, arm in zip(settings, setup.arms, strict=True):
        for name, level in arm.items():
            row[slots[name]] = codes[name][level]
    return settings
