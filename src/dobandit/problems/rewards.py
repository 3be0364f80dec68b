"""What `success` and `reward_values` say about a reward's levels."""

from collections.abc import Mapping
from typing import Any

from dobandit.errors import ProblemError, listing, quote
from dobandit.problems.levels import Codes, Domain, Level, domain
from dobandit.problems.numbers import number
from dobandit.problems.ranges import Range


def values_of(
    reward: str, codes: Codes | None, success: Level | None, stated: Mapping[Any, float] | None
) -> dict[Level, float] | None:
    """The number for each of the reward's levels, or `None` when it is numeric."""
    if success is not None and stated is not None:
        raise ProblemError("Give success or reward_values, not both.")
    if codes is None:
        if success is not None or stated is not None:
            raise ProblemError(f"{quote(reward)} is numeric, so it takes no success or reward_values.")
        return None
    if success is not None:
        winner = codes.of(success, ProblemError)
        return {level: float(code == winner) for code, level in enumerate(codes.levels)}
    if stated is None:
        if any(isinstance(level, str) for level in codes.levels):
            raise ProblemError(
                f"The reward {quote(reward)} has labels ({listing(codes.levels)}). "
                "Name the good one as success, or give each a number in reward_values."
            )
        return {level: number(level, "A level of the reward") for level in codes.levels}
    if not isinstance(stated, Mapping):
        raise ProblemError("reward_values must map each level of the reward to a number.")
    values = {codes.of(level, ProblemError): number(stated[level], "A reward value") for level in stated}
    if missing := [level for code, level in enumerate(codes.levels) if code not in values]:
        raise ProblemError(f"reward_values has no number for {listing(missing)}.")
    return {level: values[code] for code, level in enumerate(codes.levels)}


def implied_levels(
    reward: str, success: Any, values: Any, settable: Mapping[str, Domain]
) -> dict[str, Domain]:
    """Labels that other keywords mention. They stand in for 0 and 1 until levels are stated or read from a log."""
    mentioned = dict(settable)
    if success is not None or (values and isinstance(values, Mapping)):
        mentioned[reward] = domain(reward, values.keys() if success is None else [success])
    numbers: dict[str, Domain] = {name: float for name, own in settable.items() if isinstance(own, Range)}
    return numbers | {
        name: levels
        for name, levels in mentioned.items()
        if isinstance(levels, tuple) and not all(level in (0, 1, "0", "1") for level in levels)
    }
