"""All that a policy is told."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.data.space import Space, space
from dobandit.errors import ProblemError, listing, plural, quote
from dobandit.problems.counting import offered
from dobandit.problems.encoding import Encoding
from dobandit.problems.levels import Level
from dobandit.problems.problem import Arm, Problem
from dobandit.problems.ranges import Range

if TYPE_CHECKING:
    from dobandit.data.logs.counts import Counts

Plan = TypeVar("Plan")


@dataclass(frozen=True, eq=False)
class Setup:
    """What a policy is told when it starts. An agent or a simulation builds it for `Policy.start`.

    Attributes
    ----------
    problem
        The `Problem` to solve.
    arms
        The arms on offer, as dicts. A state names an arm by its position here.
    costs
        An array of each arm's cost, which the policy should subtract from its score.
    seed
        A seed for any randomness in starting.
    """

    problem: Problem
    arms: Sequence[Arm]
    logs: Sequence[Counts] = ()
    seed: int = 0
    propensities: bool = True
    """Whether anyone will read the decisions' chances. A simulation does not, so fewer draws do for it."""
    goal: str = "reward"
    """`"reward"` to earn most meanwhile, or `"best"` to learn the best arm soonest."""
    searched: tuple[tuple[str, ...], ...] = ()
    """If the arms cannot be listed: the sets of variables whose settings are searched.

    `arms` is then empty, except in a `listing`.
    """
    _plans: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, problem: Problem, arms: str | None = None) -> Setup:
        if len(problem.reward_values or ()) == 1 and not problem.states_levels(problem.reward):
            raise ProblemError(
                f"Only one level of the reward {quote(problem.reward)} is known. "
                "State its levels, or use problem.with_levels_from(logs)."
            )
        found = offered(problem, arms)
        return cls(problem, found.arms, searched=found.searched)

    def listing(self, arms: Sequence[Arm]) -> Setup:
        """The same, with some of the searched arms listed, so that they can be reported on."""
        return replace(self, arms=arms, _plans={})

    @property
    def in_words(self) -> str:
        levers = dict.fromkeys(name for names in self.searched for name in names)
        return f"the settings of {listing(levers)}" if self.searched else plural(len(self.arms), "arm")

    @cached_property
    def space(self) -> Space:
        return space(self.problem, list(self.by_set))

    def offers(self, action: Arm) -> bool:
        if not self.searched:
            return self.position(action) != NOT_OFFERED
        return tuple(action) in self.by_set and all(
            own.low <= float(level) <= own.high
            if isinstance(own := self.problem.settable[name], Range)
            else level in own
            for name, level in action.items()
        )

    def once(self, plan: Callable[..., Plan], *arguments: Hashable) -> Plan:
        """`plan(self, *arguments)`, worked out once for all runs. It must not look at the logs or the seed."""
        if (key := (plan, arguments)) not in self._plans:
            self._plans[key] = plan(self, *arguments)
        result: Plan = self._plans[key]
        return result

    @cached_property
    def encoding(self) -> Encoding:
        return self.once(_encoding)

    @cached_property
    def actions(self) -> Actions:
        """The arms on offer."""
        return self.once(_actions)

    @property
    def costs(self) -> Floats:
        """Each arm's cost, to be subtracted from its score."""
        return self.once(_costs)

    def net(self, means: Floats) -> Floats:
        """Mean rewards, with the arms on the last axis, as scores after costs: more is better."""
        return self.encoding.sign * means - self.costs

    @property
    def by_set(self) -> dict[tuple[str, ...], list[int]]:
        """The arms' positions, by the variables that they set."""
        return self.once(_by_set)

    def position(self, action: Arm) -> int:
        """Where an action stands among the arms, or `NOT_OFFERED`."""
        return self._positions.get(tuple(action.items()), NOT_OFFERED)

    def actions_of(self, actions: Sequence[Arm]) -> Actions:
        positions = list(map(self.position, actions))
        arms = np.array(positions, dtype=np.int64)
        if NOT_OFFERED in positions:
            return Actions(_values(self.problem, actions), arms)
        return Actions(self.actions.values.take(arms, axis=0), arms)

    @cached_property
    def _positions(self) -> dict[tuple[tuple[str, Level], ...], int]:
        return {tuple(arm.items()): position for position, arm in enumerate(self.arms)}

    def rows(self, arms: Ints, contexts: Floats, observations: Floats, weights: Floats) -> Rows:
        """Plays of these arms from before the study."""
        actions = Actions(self.actions.values[arms], arms)
        return Rows(np.zeros_like(arms), actions, contexts, observations, weights, np.full(len(arms), np.nan))


def goal_of(stated: Any) -> str:
    if stated not in ("reward", "best"):
        raise ProblemError(f'goal must be "reward" or "best", not {quote(stated)}.')
    return str(stated)


def _encoding(setup: Setup) -> Encoding:
    return Encoding(setup.problem)


def _actions(setup: Setup) -> Actions:
    return Actions(_values(setup.problem, setup.arms), np.arange(len(setup.arms)))


def _values(problem: Problem, actions: Sequence[Arm]) -> Floats:
    levers = {name: index for index, name in enumerate(problem.manipulable)}
    values = np.full((len(actions), len(levers)), np.nan)
    for row, action in zip(values, actions, strict=True):
        for name, level in action.items():
            row[levers[name]] = problem.codes[name][level] if name in problem.codes else level
    return values


def _by_set(setup: Setup) -> dict[tuple[str, ...], list[int]]:
    groups: dict[tuple[str, ...], list[int]] = {names: [] for names in setup.searched}
    for index, arm in enumerate(setup.arms):
        groups.setdefault(tuple(arm), []).append(index)
    return groups


def _costs(setup: Setup) -> Floats:
    return np.array([setup.problem.cost(arm) for arm in setup.arms], dtype=np.float64)
