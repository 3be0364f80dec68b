"""Graph operations on bit sets: bit i stands for the i-th variable of a topological order."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property


def members(bits: int) -> Iterator[int]:
    """The positions in a set, causes before their effects."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def neighbours(links: Sequence[int], bits: int) -> int:
    """Everything one link away from a set."""
    found = 0
    while bits:
        position = bits.bit_length() - 1
        found |= links[position]
        bits ^= 1 << position
    return found


def closure(links: Sequence[int], start: int, within: int) -> int:
    """`start` and all that its links lead to, without ever leaving `within`."""
    unseen = within & ~start
    waiting = start
    while waiting and unseen:
        position = waiting.bit_length() - 1
        new = links[position] & unseen
        unseen ^= new
        waiting ^= new | 1 << position
    return start | within ^ unseen


class Graph:
    """An acyclic graph with directed and bidirected edges. Siblings share a bidirected edge."""

    def __init__(self, names: Sequence[str], parents: Sequence[int], siblings: Sequence[int]) -> None:
        self.names = tuple(names)
        self.parents = tuple(parents)
        self.siblings = tuple(siblings)
        self.position = {name: position for position, name in enumerate(names)}
        self.everything = (1 << len(names)) - 1

    @cached_property
    def children(self) -> tuple[int, ...]:
        children = [0] * len(self.names)
        for child, parents in enumerate(self.parents):
            for parent in members(parents):
                children[parent] |= 1 << child
        return tuple(children)

    @cached_property
    def _ancestry(self) -> list[int]:
        ancestry: list[int] = []
        for position, parents in enumerate(self.parents):
            ancestry.append(1 << position | neighbours(ancestry, parents))
        return ancestry

    def bits(self, names: Iterable[str]) -> int:
        return sum({1 << self.position[name] for name in names})

    def named(self, bits: int) -> tuple[str, ...]:
        found = []
        while bits:
            found.append(self.names[position := bits.bit_length() - 1])
            bits ^= 1 << position
        return tuple(found[::-1])

    def ancestors(self, bits: int, within: int = -1) -> int:
        """The set itself, and whatever has a directed path to it inside `within`."""
        return closure(self.parents, bits, within)

    def descendants(self, bits: int, within: int = -1) -> int:
        return closure(self.children, bits, within)

    def district(self, bits: int, within: int = -1) -> int:
        """The set itself, and whatever bidirected edges inside `within` join to it."""
        return closure(self.siblings, bits, within)

    def districts(self, within: int) -> Iterator[int]:
        while within:
            district = self.district(within & -within, within)
            yield district
            within ^= district

    def cut(self, into: int = 0, out_of: int = 0) -> "Graph":
        """The graph without the arrowheads at `into`, and without the edges that leave `out_of`."""
        kept = [0 if into >> position & 1 else -1 for position in range(len(self.names))]
        parents = [bits & ~out_of & keep for bits, keep in zip(self.parents, kept, strict=True)]
        siblings = [bits & ~into & keep for bits, keep in zip(self.siblings, kept, strict=True)]
        return Graph(self.names, parents, siblings)

    def blanket(self, bits: int, given: int) -> int:
        """The part of `given` that separates a set from the rest of `given`.

        It is what the set reaches in the moral graph of their ancestors (Richardson 2003).
        """
        within, uncovered = 0, bits | given
        while uncovered:
            within |= self._ancestry[uncovered.bit_length() - 1]
            uncovered &= ~within
        reached, fresh, families = 0, bits, 0
        while fresh:
            touched = (fresh | neighbours(self.children, fresh)) & within & ~families
            new = self.district(touched, within & ~families)
            families |= new
            found = new | neighbours(self.parents, new)
            fresh = found & ~reached & ~given & ~fresh
            reached |= found
        return reached & given

    def project(self, removed: int) -> "Graph":
        """The latent projection: what the others still show once `removed` is hidden.

        A directed path through hidden variables becomes an edge, and a path that has arrowheads at both
        ends and only hidden non-colliders between becomes a bidirected edge (Verma and Pearl 1990).
        Positions are kept, so the removed variables stay behind without edges.
        """
        kept = self.everything & ~removed
        parents, siblings = [0] * len(self.names), [0] * len(self.names)
        for position in members(kept):
            behind = self.ancestors(1 << position, removed)
            parents[position] = neighbours(self.parents, behind) & kept
            confounded = neighbours(self.siblings, behind) | behind & removed
            carriers = self.descendants(confounded & removed, removed)
            siblings[position] = (confounded | neighbours(self.children, carriers)) & kept & ~(1 << position)
        return Graph(self.names, parents, siblings)
