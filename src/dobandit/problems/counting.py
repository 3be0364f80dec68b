"""Count arms without listing them, and list them only when there are few enough to play."""

import heapq
import warnings
from collections import defaultdict
from collections.abc import Sequence
from math import inf, prod
from typing import Any, NamedTuple

from dobandit.diagrams.graph import members, neighbours
from dobandit.errors import InputError, ProblemError, TooLarge, quote
from dobandit.problems.problem import Arm, Problem
from dobandit.problems.ranges import Range

MAX_ARMS = 100_000
"""With more, the arms are searched rather than listed."""

MAX_SETS = 2_000
"""The most intervention sets whose settings can be searched."""

_STATES = 300_000  # Partial counts that one pass may handle: a fraction of a second.
_WAY_OUT = "Set max_set_size (2 is a good start), or make fewer variables manipulable."


class Count(NamedTuple):
    """When `exact` is false, the count was cut short and both numbers are lower bounds."""

    sets: int
    arms: float
    """A whole number, or infinity with a range."""
    exact: bool


def count(problem: Problem, kind: str | None) -> Count:
    search = problem.search
    widths = _widths(problem)
    if kind not in ("all", "mis"):
        sets = 0
        arms: float = 0
        for examined, bits in enumerate(search.candidates(kind)):
            if examined > search.patience // 4:
                return Count(sets, arms, exact=False)
            if bits is not None:
                sets, arms = sets + 1, arms + _size(widths, bits)
        return Count(sets, arms, exact=True)
    if kind == "all":
        found = _walk(problem, search.manipulable, [0] * len(widths))
        idle = 0 if problem.allow_observe else None
    else:
        found = _walk(problem, neighbours(search.graph.parents, search.reward), search.graph.parents)
        idle = search.idle
    if idle is None:
        return Count(found.sets - 1, found.arms - 1, found.exact)
    return found._replace(arms=found.arms - 1 + _size(widths, idle))


class Offered(NamedTuple):
    """One of the two is empty."""

    arms: list[Arm]
    searched: tuple[tuple[str, ...], ...]
    """The sets whose settings are searched, since they hold a number or are too many to list."""


def playable_arms(problem: Problem, kind: str | None) -> list[Arm]:
    found = offered(problem, kind)
    if found.searched:
        raise unlisted(problem, found.searched, "This")
    return found.arms


def unlisted(problem: Problem, sets: Sequence[tuple[str, ...]], subject: str) -> InputError:
    """Why something that needs a list of arms cannot have one."""
    if numbers := [name for name in problem.numeric_levers if any(name in names for names in sets)]:
        return ProblemError(
            f"{subject} needs a list of arms, but {quote(numbers[0])} is a number or a range. Give it a few levels, "
            'or use an agent with policy="auto".'
        )
    widths = _widths(problem)
    arms = sum(_size(widths, problem.diagram.graph.bits(names)) for names in sets)
    return TooLarge(
        f"{subject} needs a list of arms, but there are at least {min(arms, 10**15):,}, and the limit is {MAX_ARMS:,}. "
        f'Use an agent with policy="auto". Or else: {_WAY_OUT}'
    )


def offered(problem: Problem, kind: str | None) -> Offered:
    """Those that set fewer variables come first. Too many sets are refused quickly."""
    search = problem.search
    widths, numbers = _widths(problem), search.graph.bits(problem.numeric_levers)
    found: list[int] = []
    arms, in_vain = 0.0, 0
    for bits in search.candidates(kind):
        if bits is None:
            in_vain += 1
        else:
            found.append(bits)
            arms += inf if bits & numbers else min(_size(widths, bits), MAX_ARMS + 1)
        if arms > MAX_ARMS and len(found) > MAX_SETS:
            raise TooLarge(
                f"This problem's arms cannot be listed, since the limit is {MAX_ARMS:,}, and they fall into more than "
                f"the {MAX_SETS:,} sets that can be searched. {_WAY_OUT}"
            )
        if in_vain > search.patience:
            raise TooLarge(f"The search for arms passed its limit of {search.patience:,} sets. {_WAY_OUT}")
    if not found:
        raise ProblemError("No POMIS is feasible under this problem's limits. Use the default arms.")
    if kind is not None and kind.lower() == "pomis" and not search.pomis_is_safe:
        warnings.warn(
            "Under this problem's limits the POMISs may miss the best arm; the default cannot.", stacklevel=2
        )
    found.sort(key=small_first)
    if arms > MAX_ARMS:
        return Offered([], tuple(map(search.graph.named, found)))
    return Offered([arm for bits in found for arm in problem.settings(bits)], ())


def settings_of(problem: Problem, name: str) -> float:
    """How many settings a variable has: infinitely many for a range without steps."""
    own = problem.settable.get(name, ())
    return own.steps + 1 if isinstance(own, Range) else len(own)


def small_first(bits: int) -> tuple[int, list[int]]:
    return bits.bit_count(), list(members(bits))


def _widths(problem: Problem) -> list[float]:
    return [settings_of(problem, name) for name in problem.diagram.nodes]


def _size(widths: Sequence[float], bits: int) -> float:
    return prod([widths[position] for position in members(bits)])


def _walk(problem: Problem, start: int, parents: Sequence[int]) -> Count:
    """Count the walks back from the reward that list the MISs, merging those with the same frontier."""
    search = problem.search
    widths = _widths(problem)
    step = 1 if search.largest < len(problem.manipulable) else 0  # Sizes are tracked only if limited.
    room = max(_STATES // max(1, len(problem.manipulable)), 50)
    states: dict[tuple[int, int], list[Any]] = {(start, 0): [1, 1]}
    exact = True
    for position in reversed(list(members(search.manipulable))):
        merged: defaultdict[tuple[int, int], list[Any]] = defaultdict(lambda: [0, 0])
        for (frontier, size), (sets, arms) in states.items():
            branches: list[tuple[int, int, float]] = [(frontier, size, 1)]
            if frontier >> position & 1:
                rest = frontier ^ 1 << position
                branches = [(rest | parents[position], size, 1), (rest, size + step, widths[position])]
            for onward, grown, width in branches:
                if grown <= search.largest:
                    totals = merged[onward if grown < search.largest else 0, grown]
                    totals[0] += sets
                    totals[1] += arms * width
        states = merged
        if len(states) > room:
            states, exact = dict(heapq.nlargest(room, states.items(), key=lambda state: state[1][1])), False
    return Count(sum(sets for sets, _ in states.values()), sum(arms for _, arms in states.values()), exact)
