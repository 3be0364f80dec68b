"""The causal diagram: a frozen value, checked when it is built."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

from dobandit.diagrams.formats import reading, writing
from dobandit.diagrams.formats.sketch import Edge, Outline, Sketch, check_size
from dobandit.diagrams.graph import Graph, members
from dobandit.errors import DiagramError, InputError, quote, suggestion, whole_number


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Diagram:
    """A causal diagram: variables, edges from causes to effects, and edges for hidden common causes.

    It is frozen, and may have no cycle. Two diagrams are equal if their variables, edges and hidden variables are.
    Most are written as text, for `Diagram.parse`.

    Parameters
    ----------
    directed
        Pairs of a cause and its direct effect.
    bidirected
        Pairs of variables that share an unnamed hidden cause.
    nodes
        Names of variables. Only those without an edge need to be given.
    hidden
        The variables that are never seen.
    outcome
        The variable that a `Problem` takes as its reward, unless it names another.
    levels
        The values of some variables, which a `Problem` uses unless it states others.

    Attributes
    ----------
    nodes, observed, hidden
        The names of all the variables, of those that are seen, and of the rest, with causes before their effects.
    directed, bidirected, outcome, levels
        As above.

    Methods
    -------
    parse, read, from_networkx, random, parents, ancestors, districts, hide, project
    to_dagitty, to_dot, to_networkx, to_svg

    Examples
    --------
    >>> import dobandit as db
    >>> diagram = db.Diagram(directed=[("X", "Y")], bidirected=[("X", "Y")])
    >>> diagram == db.Diagram.parse("X -> Y; X <-> Y")
    True
    """

    nodes: tuple[str, ...]
    directed: tuple[Edge, ...]
    bidirected: tuple[Edge, ...]
    hidden: tuple[str, ...]
    outcome: str | None
    levels: Mapping[str, tuple[str, ...]]

    def __init__(
        self,
        directed: Iterable[Sequence[str]] = (),
        bidirected: Iterable[Sequence[str]] = (),
        nodes: Iterable[str] = (),
        hidden: Iterable[str] = (),
        *,
        outcome: str | None = None,
        levels: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        arrows, arcs = _edges(directed, "->"), _edges(bidirected, "<->")
        mentioned = [*names_in(nodes, "nodes"), *(name for edge in arrows + arcs for name in edge)]
        order = _causes_first(list(dict.fromkeys(mentioned)), arrows)
        rank = {name: position for position, name in enumerate(order)}

        def ranks(edge: Edge) -> tuple[int, int]:
            return rank[edge[0]], rank[edge[1]]

        vars(self).update(
            nodes=order,
            directed=tuple(sorted(set(arrows), key=ranks)),
            bidirected=tuple(sorted({min(arc, arc[::-1], key=ranks) for arc in arcs}, key=ranks)),
            outcome=outcome,
            levels={name: tuple(values) for name, values in (levels or {}).items()},
        )
        vars(self)["hidden"] = self.known(hidden, "hidden")
        self.known([] if outcome is None else [outcome], "outcome")

    @classmethod
    def parse(cls, text: str) -> Diagram:
        """Read a diagram from text.

        Parameters
        ----------
        text
            Arrow text such as `"X -> Y; X <-> Y"`, or DAGitty, DOT, GML, Tetrad or BIF. The format is recognised
            from the content. See `docs/diagrams.md` for each one.
        """
        return cls.from_sketch(reading.parse(text))

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Diagram:
        """Read the UTF-8 file at `path`, in any format that `Diagram.parse` knows. Its suffix does not matter."""
        with reading.text_of(path) as text:
            return cls.parse(text)

    @classmethod
    def from_networkx(cls, graph: Any) -> Diagram:
        """Convert a directed NetworkX `graph`, which may have the attributes that `Diagram.to_networkx` writes."""
        return cls.from_sketch(reading.from_networkx(graph))

    @classmethod
    def from_sketch(cls, sketch: Sketch) -> Diagram:
        outcome = sketch.outcomes[0] if len(set(sketch.outcomes)) == 1 else None
        return cls(
            sketch.directed,
            sketch.bidirected,
            sketch.nodes,
            sketch.hidden,
            outcome=outcome,
            levels=sketch.levels,
        )

    @classmethod
    def random(
        cls, size: int, *, seed: int = 0, directed: int | None = None, bidirected: int | None = None
    ) -> Diagram:
        """Make a random diagram, in which every variable is an ancestor of the outcome.

        Parameters
        ----------
        size
            The number of variables. They are named `V0`, `V1` and so on, and the last is the outcome.
        seed
            The same seed gives the same diagram.
        directed, bidirected
            The number of edges of each kind, as far as they fit. By default there are 1.5 directed and 0.5
            bidirected edges for each variable. It takes at least `size - 1` directed ones.
        """
        from random import Random

        size = whole_number(size, "The number of variables", 1)
        directed = whole_number(3 * size // 2 if directed is None else directed, "directed", size - 1)
        bidirected = whole_number(size // 2 if bidirected is None else bidirected, "bidirected")
        check_size(size, directed + bidirected)
        rng = Random(whole_number(seed, "seed"))
        names = [f"V{position}" for position in range(size)]

        def grown(edges: set[tuple[int, ...]], count: int) -> list[list[str]]:
            while len(edges) < min(count, size * (size - 1) // 2):
                edges.add(tuple(sorted(rng.sample(range(size), 2))))
            return [[names[end] for end in edge] for edge in edges]

        tree: set[tuple[int, ...]] = {(cause, rng.randrange(cause + 1, size)) for cause in range(size - 1)}
        return cls(grown(tree, directed), grown(set(), bidirected), names, outcome=names[-1])

    @cached_property
    def graph(self) -> Graph:
        """The same edges as bit sets, with hidden variables treated like any other."""
        position = {name: index for index, name in enumerate(self.nodes)}
        parents, siblings = [0] * len(position), [0] * len(position)
        for cause, effect in self.directed:
            parents[position[effect]] |= 1 << position[cause]
        for one, other in self.bidirected:
            siblings[position[one]] |= 1 << position[other]
            siblings[position[other]] |= 1 << position[one]
        return Graph(self.nodes, parents, siblings)

    @cached_property
    def observed(self) -> tuple[str, ...]:
        return self.graph.named(self.graph.everything & ~self.graph.bits(self.hidden))

    @property
    def outline(self) -> Outline:
        return Outline(self.nodes, self.directed, self.bidirected, self.hidden, self.outcome)

    def known(self, names: Iterable[str], what: str) -> tuple[str, ...]:
        """These names in the diagram's order, once each. `what` says where an unknown one came from."""
        names = names_in(names, what)
        for name in names:
            if name not in self.graph.position:
                raise DiagramError(
                    f"{what}: the diagram has no {quote(name)} {suggestion(name, self.nodes)}."
                )
        return self.graph.named(self.graph.bits(names))

    def parents(self, names: Iterable[str]) -> frozenset[str]:
        """Return the set of direct causes of the variables in the list `names`."""
        graph = self.graph
        children = self.known(names, "parents")
        return frozenset(
            name for child in children for name in graph.named(graph.parents[graph.position[child]])
        )

    def ancestors(self, names: Iterable[str]) -> frozenset[str]:
        """Return the set of the variables in the list `names` and all their causes, direct or not."""
        return frozenset(
            self.graph.named(self.graph.ancestors(self.graph.bits(self.known(names, "ancestors"))))
        )

    def districts(self) -> list[frozenset[str]]:
        """Split the observed variables into the sets that hidden causes join, also called c-components."""
        graph = self.project().graph
        return [frozenset(graph.named(district)) for district in graph.districts(graph.everything)]

    def hide(self, names: Iterable[str]) -> Diagram:
        """Return a copy in which the variables in the list `names` are hidden as well."""
        hidden = (*self.hidden, *names_in(names, "hidden"))
        return Diagram(
            self.directed, self.bidirected, self.nodes, hidden, outcome=self.outcome, levels=self.levels
        )

    def project(self, remove: Iterable[str] = ()) -> Diagram:
        """Return the latent projection: the diagram without its hidden variables, but with what they imply.

        A path through removed variables becomes a directed edge, and a removed common cause a bidirected one.

        Parameters
        ----------
        remove
            Observed variables to remove as well.

        Examples
        --------
        >>> import dobandit as db
        >>> db.Diagram.parse("Gene [latent]; Gene -> {Diet Health}").project().bidirected
        (('Diet', 'Health'),)
        """
        removed = self.graph.bits((*self.hidden, *self.known(remove, "remove")))
        graph = self.graph.project(removed)
        kept = graph.named(graph.everything & ~removed)

        def edges(links: Sequence[int]) -> list[Edge]:
            return [(self.nodes[end], name) for name in kept for end in members(links[graph.position[name]])]

        return Diagram(
            edges(graph.parents),
            edges(graph.siblings),
            kept,
            outcome=self.outcome if self.outcome in kept else None,
            levels={name: self.levels[name] for name in kept if name in self.levels},
        )

    def to_dagitty(self) -> str:
        """Return the diagram as DAGitty text."""
        return writing.dagitty(self.outline)

    def to_dot(self) -> str:
        """Return the diagram as DOT text, for Graphviz."""
        return writing.dot(self.outline)

    def to_networkx(self) -> Any:
        """Return a `MultiDiGraph` whose nodes carry `hidden` and `outcome`, and whose edges carry `bidirected`."""
        return writing.networkx(self.outline)

    def to_svg(self) -> str:
        """Draw the diagram as SVG text. A notebook shows this drawing."""
        from dobandit.diagrams.drawing import draw

        return draw(self.outline, self.outcome, ())

    _repr_svg_ = to_svg

    def _identity(self) -> tuple[frozenset[object], ...]:
        arcs = frozenset(map(frozenset, self.bidirected))
        return frozenset(self.nodes), frozenset(self.directed), arcs, frozenset(self.hidden)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Diagram) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"Diagram.parse({'; '.join(writing.dagitty_statements(self.outline))!r})"


def names_in(names: Iterable[str], what: str) -> tuple[str, ...]:
    """A list of names. A lone string is refused, since it would be taken letter by letter."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"{what} must be a list of names, such as [{quote(str(names))}].")
    names = tuple(names)
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(
                f"{what}: a variable's name must be text that is not blank, but one is {name!r}."
            )
    return names


def _edges(pairs: Iterable[Sequence[str]], arrow: str) -> list[Edge]:
    if isinstance(pairs, str) or not isinstance(pairs, Iterable):
        raise DiagramError("Edges must be a list of pairs of names. For text, use Diagram.parse.")
    edges = []
    for pair in pairs:
        if isinstance(pair, str) or not isinstance(pair, Collection) or len(pair) != 2:
            raise DiagramError(f'An edge must be a pair of names such as ("X", "Y"), not {pair!r}.')
        one, other = names_in(pair, "edges")
        if one == other:
            raise DiagramError(f"The diagram has a cycle: {one} {arrow} {other}. Remove that edge.")
        edges.append((one, other))
    return edges


def _causes_first(names: list[str], arrows: list[Edge]) -> tuple[str, ...]:
    """The topological order that stays closest to the order of mention."""
    from graphlib import CycleError, TopologicalSorter

    check_size(len(names), len(arrows))
    mention = {name: index for index, name in enumerate(names)}
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(names)), ()))
    for cause, effect in arrows:
        sorter.add(mention[effect], mention[cause])
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(names[index] for index in error.args[1])
        raise DiagramError(
            f"The diagram has a cycle: {cycle}. Remove one of these edges, or give each time step its own variable."
        ) from None
    order: list[str] = []
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        first = heapq.heappop(ready)
        sorter.done(first)
        order.append(names[first])
    return tuple(order)
