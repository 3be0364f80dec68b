"""Values that one study accepts as it now stands."""

from typing import Any, NamedTuple

import numpy as np

from dobandit.data.space import action_of
from dobandit.live.agent import Agent
from dobandit.problems.levels import Array, Domain
from dobandit.problems.problem import Arm, Problem
from dobandit.problems.ranges import Range

_SEARCHED = 100  # The earliest decisions, which are the likeliest to have a result.


class Examples(NamedTuple):
    problem: Problem
    goal: str
    floor: float
    context: dict[str, Any]
    arm: Arm
    known: dict[str, Any] | None
    """A decision with the result that it already has, so that sending it again invents no data."""
    made_up: dict[str, Any]
    """A result for the first decision."""


def examples_of(agent: Agent) -> Examples:
    setup, floor = agent.setup, agent.floor
    problem, encoding = setup.problem, setup.encoding
    known = (
        {
            "decision": entry.id,
            "result": {
                name: value
                for name, slot in encoding.slots.items()
                if name not in entry.action
                and (value := encoding.decode(name, entry.observation[slot])) is not None
            },
        }
        for entry in agent.history(_SEARCHED)
        if entry.observation is not None
    )
    return Examples(
        problem=problem,
        goal=setup.goal,
        floor=floor,
        context={name: _value(problem.levels[name]) for name in problem.context},
        arm=action_of(problem, setup.space.values(np.where(setup.space.sets[0], 0.5, np.nan)))
        if setup.searched
        else setup.arms[0],
        known=next(known, None),
        made_up={"decision": 1, "result": {problem.reward: _value(problem.levels[problem.reward])}},
    )


def _value(domain: Domain) -> Any:
    if isinstance(domain, Array):
        return np.zeros(domain.shape).tolist()
    if isinstance(domain, Range):
        return domain.low
    return domain[0] if isinstance(domain, tuple) else 1.0
