"""Intervention sets: all, minimal (MIS) and possibly optimal (POMIS), as bit sets.

The definitions are Lee and Bareinboim's (2018, 2019); `docs/method-sets.md` proves the pruning under limits.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations, islice
from typing import NamedTuple

from dobandit.diagrams.graph import Graph, closure, members, neighbours
from dobandit.errors import ProblemError, quote, suggestion

KINDS = ("pomis", "mis", "all")

_WORK = 2_000_000  # Candidates examined times variables: about a second.


def given_context(graph: Graph, context: int) -> Graph:
    """The diagram within one value of the context, which has no parents outside itself.

    The context's variables become constants. Seeing a district of them makes its hidden causes depend on
    one another, so everything that shares a hidden cause with that district becomes confounded.
    """
    siblings = list(graph.siblings)
    for district in graph.districts(context):
        entangled = neighbours(graph.siblings, district) & ~context
        for position in members(entangled):
            siblings[position] |= entangled ^ 1 << position
    return Graph(
        graph.names, [bits & ~context for bits in graph.parents], [bits & ~context for bits in siblings]
    )


class Limits(NamedTuple):
    """What may be set. Sets of variables are bit sets."""

    manipulable: int
    restricted: int
    """The variables that cannot be set to every level."""
    max_set_size: int | None
    costs: Mapping[str, float]
    allow_observe: bool
    has_numeric_lever: bool
    """With one, each set costs many runs, so more is done to prune them."""


class Search:
    """A problem's diagram projected on its reward and manipulable variables, with its limits."""

    def __init__(self, whole: Graph, reward: int, context: int, limits: Limits) -> None:
        self.limits, self.reward, self.manipulable = limits, reward, limits.manipulable
        seen = self.reward | self.manipulable | context
        self.graph = given_context(whole.project(whole.everything & ~seen), context)
        self.causes = self.graph.ancestors(self.reward)
        self.largest = self.manipulable.bit_count() if limits.max_set_size is None else limits.max_set_size
        self.patience = _WORK // self.causes.bit_count()
        """How many candidates may be examined in vain before a search is given up."""
        self._spread = [a | b for a, b in zip(self.graph.children, self.graph.siblings, strict=True)]

    def minimal(self, bits: int) -> int:
        """The members of a set that still reach the reward once the edges into the set are cut."""
        return neighbours(self.graph.parents, self.graph.ancestors(self.reward, ~bits)) & bits

    def border(self, bits: int) -> int:
        """The variables just outside the reward's confounded territory, once the edges into a set are cut.

        Setting them well is at least as good as any setting of that set.
        """
        territory = closure(self._spread, self.reward, self.graph.ancestors(self.reward, ~bits))
        return neighbours(self.graph.parents, territory) & ~territory

    def cost(self, bits: int) -> float:
        return sum(cost for name, cost in self.limits.costs.items() if bits >> self.graph.position[name] & 1)

    @cached_property
    def idle(self) -> int | None:
        """The set that leaves the reward alone: the empty one or, if that is barred, a harmless variable."""
        if self.limits.allow_observe:
            return 0
        return min(
            (1 << other for other in members(self.manipulable & ~self.causes)), key=self.cost, default=None
        )

    def feasible(self, bits: int) -> int | None:
        """The set itself if it may be played, what stands in for it, or `None`."""
        if not bits:
            return self.idle
        return bits if bits.bit_count() <= self.largest else None

    def obstacle(self, better: int, bits: int) -> str | None:
        """Why the set `better` cannot always replace `bits`, although it dominates it."""
        if (played := self.feasible(better)) is None:
            return "sets too many variables" if better else "is not allowed"
        if better & self.limits.restricted:
            return "cannot be set to every level"
        return "costs more" if self.cost(played) > self.cost(bits) else None

    @cached_property
    def pomis_is_safe(self) -> bool:
        """Whether the POMISs are known to hold the best feasible arm."""
        limits = self.limits
        if any(limits.costs.values()):
            return False
        if not limits.restricted and limits.max_set_size is None and limits.allow_observe:
            return True
        found = self._possibly_optimal()
        blocked = any(
            self.obstacle(bits, 0) for bits in islice(found, self.patience // 4) if bits is not None
        )
        return not blocked and not list(islice(found, 1))  # One that is left unexamined might be blocked.

    def candidates(self, kind: str | None) -> Iterator[int | None]:
        """The feasible sets of a kind. `None` marks a candidate examined in vain, so callers can give up."""
        match kind.lower() if isinstance(kind, str) else kind:
            case "all":
                return self._all()
            case "mis":
                return map(self.feasible, self._minimal())
            case None if not self.pomis_is_safe:
                return map(self._unless_replaced, self._minimal())
            case "pomis" | None:
                return (None if bits is None else self.feasible(bits) for bits in self._possibly_optimal())
        raise ProblemError(f"There are no arms of the kind {quote(kind)} {suggestion(kind, KINDS)}.")

    def _unless_replaced(self, bits: int) -> int | None:
        if self.unset_roots(bits):
            return None
        better = self.border(bits)
        return self.feasible(bits) if better == bits or self.obstacle(better, bits) else None

    def unset_roots(self, bits: int) -> int:
        """The free roots that still affect the reward once this set is set, if it has room for one more.

        A root's natural value says nothing about any other cause, so its best setting does at least as well.
        """
        if bits.bit_count() >= self.largest:
            return 0
        return self._free_roots & self.graph.ancestors(self.reward, ~bits) & ~bits

    @cached_property
    def _free_roots(self) -> int:
        """The levers without a parent or a hidden cause that can be set to any level at no cost."""
        graph, limits = self.graph, self.limits
        whole = members(limits.manipulable & ~limits.restricted) if limits.has_numeric_lever else ()
        return sum(
            1 << own
            for own in whole
            if not (graph.parents[own] or graph.siblings[own] or self.cost(1 << own))
        )

    def _all(self) -> Iterator[int]:
        singles = [1 << position for position in members(self.manipulable)]
        for size in range(0 if self.limits.allow_observe else 1, min(self.largest, len(singles)) + 1):
            yield from map(sum, combinations(singles, size))

    def _minimal(self) -> Iterator[int]:
        """Walk back from the reward; each variable met is either set, or opens the way to its parents."""
        parents = self.graph.parents
        stack = [(0, neighbours(parents, self.reward))]
        while stack:
            chosen, frontier = stack.pop()
            yield chosen
            while frontier and chosen.bit_count() < self.largest:
                latest = frontier.bit_length() - 1
                frontier ^= 1 << latest
                stack.append((chosen | 1 << latest, frontier))
                frontier |= parents[latest]

    def _possibly_optimal(self) -> Iterator[int | None]:
        """Each POMIS is the border of one territory, and smaller territories come from cutting larger ones.

        A branch cuts one variable and keeps those tried before it, so no territory is reached twice.
        """
        parents, children, spread, reward = self.graph.parents, self.graph.children, self._spread, self.reward
        stack = [(closure(spread, reward, self.causes), reward, neighbours(parents, reward))]
        while stack:
            territory, kept, touching = stack.pop()
            undecided = territory & ~kept
            yield (touching | neighbours(parents, undecided)) & ~territory
            while undecided:
                cut = undecided.bit_length() - 1
                undecided ^= 1 << cut
                causes, doubtful = territory ^ 1 << cut, parents[cut] & territory
                while doubtful:  # Drop the variables whose every path to the reward ran through the cut.
                    latest = doubtful.bit_length() - 1
                    doubtful ^= 1 << latest
                    if not children[latest] & causes:
                        causes ^= 1 << latest
                        doubtful |= parents[latest] & territory
                smaller = closure(spread, reward, causes)
                if kept & ~smaller:
                    yield None
                else:
                    stack.append((smaller, kept, touching))
                kept |= 1 << cut
                touching |= parents[cut]
