"""Values that one study accepts as it now stands."""

from typing import Any, NamedTuple

import numpy as np

from dobandit.live.agent import Agent
from dobandit.problems.levels import Array, Domain
from dobandit.problems.problem import Arm, Problem

_SEARCHED = 100  # The earliest decisions, which are the likeliest to have a result.


class Examples(NamedTuple):
    problem: Problem
    context: dict[str, Any]
    arm: Arm
    decision: int
    result: dict[str, Any]
    """If it can be, the result that the decision already has, so that trying an example invents no data."""


def examples_of(agent: Agent) -> Examples:
    setup, entries = agent.setup, agent.history(_SEARCHED)
    problem, encoding = setup.problem, setup.encoding
    decision, result = 1, {problem.reward: _value(problem.levels[problem.reward])}
    for entry in entries:
        if entry.observation is not None:
            decision, result = (
                entry.id,
                {
                    name: value
                    for name, slot in encoding.slots.items()
                    if name not in entry.action
                    and (value := encoding.decode(name, entry.observation[slot])) is not None
                },
            )
            break
    return Examples(
        problem=problem,
        context={name: _value(problem.levels[name]) for name in problem.context},
        arm=setup.arms[0],
        decision=decision,
        result=result,
    )


def _value(domain: Domain) -> Any:
    if isinstance(domain, Array):
        return np.zeros(domain.shape).tolist()
    return domain[0] if isinstance(domain, tuple) else 1.0
