"""Count arms without listing them, and list them only when there are few enough to play."""

import heapq
import warnings
from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from dobandit.diagrams.graph import members, neighbours
from dobandit.errors import ProblemError, TooLarge
from dobandit.problems.problem import Arm, Problem

MAX_ARMS = 100_000

_STATES = 300_000  # Partial counts that one pass may handle: a fraction of a second.
_WAY_OUT = "Set max_set_size (2 is a good start), or make fewer variables manipulable."


class Count(NamedTuple):
    """When `exact` is false, the count was cut short and both numbers are lower bounds."""

    sets: int
    arms: int
    exact: bool


def count(problem: Problem, kind: str | None) -> Count:
    search = problem.search
    widths = _widths(problem)
    if kind not in ("all", "mis"):
        sets = arms = 0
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


def playable_arms(problem: Problem, kind: str | None) -> list[Arm]:
    """The arms of a kind, those that set fewer variables first, or a quick refusal if they are too many."""
    search = problem.search
    widths = _widths(problem)
    found: list[int] = []
    arms = in_vain = 0
    for bits in search.candidates(kind):
        if bits is None:
            in_vain += 1
        else:
            found.append(bits)
            arms += _size(widths, bits)
        if arms > MAX_ARMS:
            raise TooLarge(
                f"This problem has at least {arms:,} arms, and the limit is {MAX_ARMS:,}. {_WAY_OUT}"
            )
        if in_vain > search.patience:
            raise TooLarge(f"The search for arms passed its limit of {search.patience:,} sets. {_WAY_OUT}")
    if not found:
        raise ProblemError("No POMIS is feasible under this problem's limits. Use the default arms.")
    if kind is not None and kind.lower() == "pomis" and not search.pomis_is_safe:
        warnings.warn(
            "Under this problem's limits the POMISs may miss the best arm; the default cannot.", stacklevel=2
        )
    return [arm for bits in sorted(found, key=small_first) for arm in problem.settings(bits)]


def small_first(bits: int) -> tuple[int, list[int]]:
    return bits.bit_count(), list(members(bits))


def _widths(problem: Problem) -> list[int]:
    return [len(problem.settable.get(name, ())) for name in problem.diagram.nodes]


def _size(widths: Sequence[int], bits: int) -> int:
    return prod([widths[position] for position in members(bits)])


def _walk(problem: Problem, start: int, parents: Sequence[int]) -> Count:
    """Count the walks back from the reward that list the MISs, merging those with the same frontier."""
    search = problem.search
    widths = _widths(problem)
    step = search.largest < len(problem.manipulable)  # Sizes need tracking only when they are limited.
    room = max(_STATES // max(1, len(problem.manipulable)), 50)
    states = {(start, 0): [1, 1]}
    exact = True
    for position in reversed(list(members(search.manipulable))):
        merged: defaultdict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0])
        for (frontier, size), (sets, arms) in states.items():
            branches = [(frontier, size, 1)]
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
