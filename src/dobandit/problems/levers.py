"""What a problem may set, to which levels and at what cost, checked against its diagram."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from dobandit.diagrams.diagram import Diagram
from dobandit.errors import ProblemError, quote
from dobandit.problems.levels import Codes, Level, number


def manipulable_of(
    diagram: Diagram,
    reward: str,
    context: Collection[str],
    codes: Mapping[str, Codes],
    allowed: tuple[str, ...] | None,
    barred: Iterable[str] | None,
) -> tuple[str, ...]:
    if allowed is not None and barred is not None:
        raise ProblemError("Give manipulable or non_manipulable, not both.")
    if reward in diagram.ancestors(context):
        raise ProblemError(f"The reward {quote(reward)} and its effects cannot be context.")
    fixed = {name: "is numeric; give it levels" for name in diagram.observed if name not in codes}
    fixed |= dict.fromkeys(context, "is context") | {reward: "is the reward"}
    if allowed is None:
        barred = {*(barred or ()), *fixed}
        allowed = tuple(name for name in diagram.observed if name not in barred)
    for name in allowed:
        if name in fixed:
            raise ProblemError(f"{quote(name)} cannot be manipulable: it {fixed[name]}.")
    for name in context:
        if upstream := diagram.ancestors([name]).intersection(allowed):
            raise ProblemError(
                f"The context {quote(name)} is downstream of the manipulable {quote(min(upstream))}, "
                "so it cannot be seen before choosing. Make that variable non-manipulable."
            )
    return allowed


def settable_of(
    manipulable: Iterable[str], reward: str, codes: Mapping[str, Codes], stated: Mapping[str, Any]
) -> dict[str, tuple[Level, ...]]:
    settable = {name: codes[name].levels for name in manipulable}
    # A lab's list of what it can set may well include the reward.
    for name in stated.keys() - {reward}:
        if name not in settable:
            raise ProblemError(f"settable names {quote(name)}, which is not manipulable.")
        if not isinstance(values := stated[name], tuple):
            raise ProblemError(f"settable must list levels of {quote(name)}.")
        chosen = {codes[name].of(value, ProblemError) for value in values}
        settable[name] = tuple(settable[name][code] for code in sorted(chosen))
    return settable


def costs_of(settable: Collection[str], stated: Mapping[str, Any]) -> dict[str, float]:
    costs = {name: number(cost, f"The cost of {quote(name)}") for name, cost in stated.items()}
    for name, cost in costs.items():
        if name not in settable:
            raise ProblemError(f"costs names {quote(name)}, which is not manipulable.")
        if cost < 0:
            raise ProblemError(f"The cost of {quote(name)} is {cost}, and cannot be negative.")
    return costs
