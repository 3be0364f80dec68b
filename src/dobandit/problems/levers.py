"""What a problem may set, to which levels and at what cost, checked against its diagram."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from dobandit.diagrams.diagram import Diagram
from dobandit.errors import ProblemError, quote
from dobandit.problems.levels import Codes, Domain, Level
from dobandit.problems.numbers import number
from dobandit.problems.ranges import Range

Settable = tuple[Level, ...] | Range


def manipulable_of(
    diagram: Diagram,
    reward: str,
    context: Collection[str],
    bounded: Collection[str],
    allowed: tuple[str, ...] | None,
    barred: Iterable[str] | None,
) -> tuple[str, ...]:
    """`bounded` are the variables that have levels or a range, or some that they can be set to."""
    if allowed is not None and barred is not None:
        raise ProblemError("Give manipulable or non_manipulable, not both.")
    if reward in diagram.ancestors(context):
        raise ProblemError(f"The reward {quote(reward)} and its effects cannot be context.")
    fixed = {
        name: "is numeric; give it levels or a range" for name in diagram.observed if name not in bounded
    }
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
    manipulable: Collection[str], reward: str, levels: Mapping[str, Domain], stated: Mapping[str, Domain]
) -> dict[str, Settable]:
    # A lab's list of what it can set may well include the reward.
    if strays := stated.keys() - {reward, *manipulable}:
        raise ProblemError(f"settable names {quote(min(strays))}, which is not manipulable.")
    return {name: _part(name, levels[name], stated.get(name, levels[name])) for name in manipulable}


def _part(name: str, whole: Domain, part: Domain) -> Settable:
    if not isinstance(part, tuple | Range):
        raise ProblemError(f"settable must list levels of {quote(name)}, or give a range.")
    if isinstance(whole, tuple):
        if isinstance(part, Range):
            raise ProblemError(
                f"{quote(name)} has levels, so settable must list some. For a range, make it float."
            )
        if part is whole:
            return whole
        codes = Codes(name, whole)
        return tuple(whole[code] for code in sorted({codes.of(value, ProblemError) for value in part}))
    if isinstance(part, tuple):
        part = tuple(sorted(number(value, f"A setting of {quote(name)}") for value in part))
    if isinstance(whole, Range) and not whole.low <= ends(part)[0] <= ends(part)[1] <= whole.high:
        raise ProblemError(f"settable goes beyond the range of {quote(name)}, which is {whole}.")
    return whole.within(part) if isinstance(whole, Range) and isinstance(part, Range) else part


def ends(settable: Settable) -> tuple[float, float]:
    """Of a numeric lever."""
    return (
        (settable.low, settable.high)
        if isinstance(settable, Range)
        else (float(settable[0]), float(settable[-1]))
    )


def setting(name: str, whole: Domain, stated: Any) -> float:
    value = number(stated, f"The setting of {quote(name)}")
    if isinstance(whole, Range) and not whole.reach()[0] <= value <= whole.reach()[1]:
        raise ProblemError(f"The arm sets {quote(name)} to {value:g}, outside its range of {whole}.")
    return value


def is_rounding(settable: Settable, recorded: float, asked: float) -> bool:
    """In a list of numbers, no other may be nearer."""
    if isinstance(settable, Range):
        return settable.stands_for(recorded, asked)
    nearest = min(settable, key=lambda value: abs(float(value) - recorded))
    return nearest == asked and len(settable) > 1 and Range(*ends(settable)).stands_for(recorded, asked)


def costs_of(settable: Collection[str], stated: Mapping[str, Any]) -> dict[str, float]:
    costs = {name: number(cost, f"The cost of {quote(name)}") for name, cost in stated.items()}
    for name, cost in costs.items():
        if name not in settable:
            raise ProblemError(f"costs names {quote(name)}, which is not manipulable.")
        if cost < 0:
            raise ProblemError(f"The cost of {quote(name)} is {cost}, and cannot be negative.")
    return costs
