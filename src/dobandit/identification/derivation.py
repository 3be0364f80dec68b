"""Split an effect into district factors, and find the sources that give each.

This is gID (Lee, Correa and Bareinboim 2019) with transport (Bareinboim and Pearl 2014), of which ID and
z²ID are special cases: a factor may come from any source that neither sets nor shifts its variables.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import product as combinations
from operator import and_, or_

from dobandit.diagrams.diagram import Diagram
from dobandit.diagrams.graph import members, neighbours
from dobandit.errors import NotIdentifiable, braces
from dobandit.identification.algebra import Algebra, connected
from dobandit.identification.districts import Descent, descend, factor
from dobandit.identification.expressions import WHOLE_LOG, Product, product, with_sources
from dobandit.identification.sources import Source, View, source_bits


class Derivation:
    """P(outcome | do, given), in the projection of the diagram on the variables `kept`."""

    def __init__(
        self, diagram: Diagram, sources: Sequence[Source], kept: int, outcome: int, do: int, given: int
    ) -> None:
        self.diagram, self.sources, self.kept, self.outcome = diagram, sources, kept, outcome
        self._removed = diagram.graph.everything & ~kept
        graph = self.graph = diagram.graph.project(self._removed) if self._removed else diagram.graph
        # Rule 2: where seeing equals setting, set.
        for bit in (1 << position for position in members(given)):
            if not graph.cut(do, out_of=bit).blanket(outcome, given | do) & bit:
                do, given = do | bit, given ^ bit
        self.do, self.given = do, given
        causes = graph.ancestors(outcome | given, ~do)
        scopes = {
            district: district | neighbours(graph.parents, district) for district in graph.districts(causes)
        }
        joined = connected(scope & causes & ~given for scope in scopes.values())
        relevant = sum(group for group in joined if group & outcome)  # The rest cancels in the conditional.
        self.districts = [district for district, scope in scopes.items() if scope & relevant]
        self._scopes, self._summed = scopes, relevant & ~outcome
        self._descents: dict[tuple[int, int], Descent | str] = {}

    @cached_property
    def views(self) -> list[View]:
        """The sources, the present population first and then by how closely they set what is asked."""
        views = [View(self.diagram, source, self.kept, number) for number, source in enumerate(self.sources)]
        return sorted(views, key=lambda view: (bool(view.shifted), view.do != self.do, view.do.bit_count()))

    @cached_property
    def algebra(self) -> Algebra:
        return Algebra({view.bit: view for view in self.views})

    def obstruction(self) -> NotIdentifiable | None:
        for district in self.districts:
            if next(self._routes(district), None) is None:
                names = self.graph.named(district)
                reasons = "".join(
                    f"\n- {view.source}: {self._why_not(view, district)}" for view in self.views[:12]
                )
                return NotIdentifiable(f"No source gives the mechanism of {braces(names)}.{reasons}", names)
        return None

    def simplest(self) -> Product:
        """A formula from a single source if there is one, since its terms can merge."""
        for view in self.views:
            if all(self._serves(view, district) for district in self.districts):
                return self._assembled(
                    factor(descend(view, district), self.algebra) for district in self.districts
                )
        return self._assembled(
            factor(next(self._routes(district)), self.algebra) for district in self.districts
        )

    def every(self) -> Iterator[Product]:
        """A formula for each way to give the districts their sources."""
        options = [
            [factor(route, self.algebra) for route in self._routes(district)] for district in self.districts
        ]
        return map(self._assembled, combinations(*options))

    def pooled(self, bounds: bool = False) -> Iterator[Product]:
        """As `every`, but sources that give a factor by the same terms count as one.

        With `bounds`, a factor that no source gives is replaced by lower bounds, and so is the result.
        """
        options = []
        for district in self.districts:
            routes = list(self._routes(district))
            if bounds and not routes and not self.given:
                routes = list(self._attempts(district))
            options.append(self._pool(routes))
        return map(self._assembled, combinations(*options))

    def _pool(self, routes: Sequence[Descent]) -> list[Product]:
        """Terms have equal values in sources that share the mechanisms of the district they start from."""
        alike: dict[tuple[Product, int, int], int] = defaultdict(int)
        for route in routes:
            view = route.view
            shape = with_sources(factor(route, self.algebra), {view.bit: 1, view.bit * WHOLE_LOG: WHOLE_LOG})
            mechanisms = self.diagram.graph.ancestors(route.steps[0][0], ~view.recorded)
            alike[shape, mechanisms, view.bit if mechanisms & view.shifted else 0] |= view.bit
        ranked = sorted(alike.items(), key=lambda item: -item[1].bit_count())
        return [with_sources(shape, {1: bits, WHOLE_LOG: bits * WHOLE_LOG}) for (shape, _, _), bits in ranked]

    def _assembled(self, factors: Iterable[Product]) -> Product:
        joint = product(factors)
        if self.given:
            return self.algebra.conditioned(joint, self.outcome, self._summed)
        return self.algebra.summed(self._summed, joint)

    def _disturbed(self, view: View) -> int:
        """The variables that the source sets or shifts, directly or through removed ones."""
        whole, changed = self.diagram.graph, view.do | view.shifted
        carriers = whole.descendants(changed & self._removed, self._removed)
        return changed | neighbours(whole.children, carriers)

    def _descent(self, view: View, district: int) -> Descent | str:
        """Or else why the source is of no use for this district."""
        key = view.bit, district
        if key not in self._descents:
            if disturbed := self._disturbed(view) & district:
                verb = "sets" if disturbed & view.do else "may shift"
                self._descents[key] = (
                    f"it {verb} {braces(self.graph.named(disturbed & view.do or disturbed))}"
                )
            elif absent := self._scopes[district] & ~view.recorded:
                self._descents[key] = f"it does not record {braces(self.graph.named(absent))}"
            else:
                self._descents[key] = descend(view, district)
        return self._descents[key]

    def _serves(self, view: View, district: int) -> bool:
        return isinstance(descent := self._descent(view, district), Descent) and descent.end == district

    def _attempts(self, district: int) -> Iterator[Descent]:
        """From each source that records the district and leaves it undisturbed. Some may end in a hedge."""
        tried = (self._descent(view, district) for view in self.views)
        return (descent for descent in tried if isinstance(descent, Descent))

    def _routes(self, district: int) -> Iterator[Descent]:
        return (descent for descent in self._attempts(district) if descent.end == district)

    def _why_not(self, view: View, district: int) -> str:
        if isinstance(descent := self._descent(view, district), str):
            return descent
        return f"hidden causes tie it to its own causes {braces(self.graph.named(descent.end & ~district))} (a hedge)"


def derivations(
    diagram: Diagram, sources: Sequence[Source], outcome: int, do: int, given: int, within: int = -1
) -> Iterator[Derivation]:
    """From the finest projection to the coarsest, using only variables `within`.

    A coarser one may succeed when sources record different variables, and needs fewer cells to be filled.
    """
    stated = [source_bits(diagram, source) for source in sources]
    recorded = [bits.recorded for bits in stated] or [0]
    needed = reduce(or_, [bits.chosen_on for bits in stated], outcome | do | given)
    choices = [reduce(or_, recorded), *recorded, reduce(and_, recorded), 0]
    for kept in dict.fromkeys(choice & within | needed for choice in choices):
        yield Derivation(diagram, sources, kept, outcome, do, given)


def identifying(
    diagram: Diagram, sources: Sequence[Source], outcome: str, do: Iterable[str], given: Iterable[str] = ()
) -> Derivation | None:
    """The first derivation that succeeds."""
    question = map(diagram.graph.bits, ([outcome], do, given))
    return next((way for way in derivations(diagram, sources, *question) if way.obstruction() is None), None)
