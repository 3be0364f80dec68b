"""Where rows come from, and which independences hold in them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dobandit.diagrams.diagram import Diagram, names_in
from dobandit.diagrams.graph import Graph
from dobandit.errors import ProblemError, quote


@dataclass(frozen=True, init=False)
class Source:
    """A kind of data that you have, for `identify`. By default it is observation of the present population.

    Parameters
    ----------
    do
        The variables that an experiment set, to all their levels.
    shifted
        The variables whose mechanisms may differ from those of the present population.
    recorded
        The variables that the data hold, which may include hidden ones. By default they are the observed ones.
        Those in `do` and `chosen_on` always count as recorded.
    chosen_on
        The variables that were looked at in choosing the experiment's arms.
    """

    do: tuple[str, ...]
    shifted: tuple[str, ...]
    recorded: tuple[str, ...] | None
    chosen_on: tuple[str, ...]

    def __init__(
        self,
        do: Iterable[str] = (),
        shifted: Iterable[str] = (),
        recorded: Iterable[str] | None = None,
        chosen_on: Iterable[str] = (),
    ) -> None:
        stated = {"do": do, "shifted": shifted, "recorded": recorded, "chosen_on": chosen_on}
        for keyword, names in stated.items():
            if names is None:
                vars(self)[keyword] = None if keyword == "recorded" else ()
            else:
                vars(self)[keyword] = tuple(sorted(set(names_in(names, keyword))))

    def __str__(self) -> str:
        text = f"the experiment do({', '.join(self.do)})" if self.do else "observation"
        return text + (f" with {', '.join(self.shifted)} shifted" if self.shifted else "")


class View:
    """A source as bit sets, with the graph of what it records among the variables `kept`."""

    def __init__(self, diagram: Diagram, source: Source, kept: int, number: int) -> None:
        self.source, self.bit, self._whole = source, 1 << number, diagram.graph
        self.do, self.shifted, self.recorded, chosen_on = source_bits(diagram, source)
        self.recorded &= kept | self.do | chosen_on
        self.early = chosen_on and self.graph.ancestors(chosen_on)
        """What was settled before the arms were chosen. Only the whole log shows its distribution."""
        self._reduced: dict[tuple[int, int], int] = {}

    @cached_property
    def graph(self) -> Graph:
        graph = self._whole.cut(self.do) if self.do else self._whole
        unrecorded = graph.everything & ~self.recorded
        return graph.project(unrecorded) if unrecorded else graph

    def reduced(self, of: int, given: int) -> int:
        """The conditions that matter in P(of | given), whatever was set and whatever that was chosen on."""
        if (found := self._reduced.get((of, given))) is None:
            always = self.do | self.early
            found, before = self.graph.blanket(of, given | always), given
            while found | always != before | always:
                found, before = self.graph.blanket(of, found | always), found
            self._reduced[of, given] = found
        return found


class SourceBits(NamedTuple):
    do: int
    shifted: int
    recorded: int
    chosen_on: int


def source_bits(diagram: Diagram, source: Source) -> SourceBits:
    if not isinstance(source, Source):
        raise ProblemError(f"sources must be a list of db.Source, but holds {source!r}.")
    graph = diagram.graph
    do, shifted, chosen_on = (
        graph.bits(diagram.known(getattr(source, keyword), f"A source's {keyword}"))
        for keyword in ("do", "shifted", "chosen_on")
    )
    if late := graph.ancestors(chosen_on) & do:
        raise ProblemError(
            f"A source sets {quote(graph.named(late)[0])}, so chosen_on cannot hold it or its effects."
        )
    recorded = graph.everything & ~graph.bits(diagram.hidden)
    if source.recorded is not None:
        recorded = graph.bits(diagram.known(source.recorded, "A source's recorded"))
    return SourceBits(do, shifted, recorded | do | chosen_on, chosen_on)
