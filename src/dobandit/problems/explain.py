"""Why a set of variables is, or is not, worth setting."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from dobandit.errors import braces
from dobandit.problems.sets import Search


class Explanation(NamedTuple):
    variables: tuple[str, ...]
    verdict: Literal["worth trying", "equal", "dominated", "infeasible"]
    instead: tuple[str, ...] | None
    """The set among the default arms that makes this one needless."""
    reason: str


def described(names: Sequence[str]) -> str:
    return braces(names) if names else "observing"


def explain(search: Search, names: tuple[str, ...]) -> Explanation:
    named = search.graph.named
    (reward,) = named(search.reward)
    bits = search.graph.bits(names)
    subject = f"Setting {braces(names)}" if names else "Observing"

    def dominated(instead: tuple[str, ...], because: str) -> Explanation:
        reason = f"{subject} is dominated by {described(instead)}: {because}."
        return Explanation(names, "dominated", instead, reason)

    if barred := _barred(search, names):
        return Explanation(names, "infeasible", None, f"{subject} is not an option: {barred}.")

    minimal = search.minimal(bits)
    if (roots := search.unset_roots(minimal)) and not search.pomis_is_safe:
        because = f"nothing else bears on {braces(named(roots))}, so its best setting does at least as well as chance"
        if (minimal | roots).bit_count() > search.largest:
            roots &= -roots  # Only the first.
        wider = named(minimal | roots)
        return dominated(explain(search, wider).instead or wider, because)
    better = search.border(minimal)
    obstacle = search.obstacle(better, minimal) if better != minimal else None
    kept = search.feasible(minimal if obstacle else better)
    assert kept is not None  # A feasible set without effect is itself a stand-in for observing.
    if kept == bits:
        because = (
            f"{described(named(better))} would do as well, but {obstacle}"
            if obstacle
            else "it is the best choice in some model of this diagram"
        )
        return Explanation(names, "worth trying", None, f"{subject} is worth trying: {because}.")

    instead = named(kept)
    if obstacle or better == minimal:
        rest = " once the rest is set" if minimal else ""
        because = f"{braces(named(bits & ~minimal))} has no path to {reward}{rest}"
        return Explanation(names, "equal", instead, f"{subject} equals {described(instead)}: {because}.")
    because = (
        f"no hidden cause joins {braces(instead)} to what lies between it and {reward}, "
        "so its best setting does at least as well"
    )
    return dominated(instead, because)


def _barred(search: Search, names: tuple[str, ...]) -> str | None:
    if fixed := [name for name in names if not search.manipulable & search.graph.bits([name])]:
        return f"{', '.join(fixed)} cannot be set"
    if len(names) > search.largest:
        return f"max_set_size is {search.limits.max_set_size}"
    return None if names or search.limits.allow_observe else "allow_observe is false"
