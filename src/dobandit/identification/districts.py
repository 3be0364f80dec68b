"""One district's factor from one source: Tian's procedure (Tian and Pearl 2002)."""

from itertools import pairwise
from typing import NamedTuple

from dobandit.diagrams.graph import members, neighbours
from dobandit.identification.algebra import Algebra
from dobandit.identification.expressions import WHOLE_LOG, Mean, Product, Term, parts_of, product
from dobandit.identification.sources import View


class Descent(NamedTuple):
    """The ever smaller districts through which a factor is reached. It ends in a hedge if it falls short."""

    view: View
    district: int
    within: int
    steps: list[tuple[int, int]]  # a district, and the ancestors of the goal within it

    @property
    def end(self) -> int:
        return self.steps[-1][0]


def descend(view: View, district: int) -> Descent:
    graph = view.graph
    inside = within = graph.ancestors(district | view.early, ~view.do)
    steps = []
    while True:
        outer = graph.district(district, inside)
        inside = graph.ancestors(district, outer)
        steps.append((outer, inside))
        if inside == outer:
            return Descent(view, district, within, steps)


def factor(descent: Descent, algebra: Algebra) -> Product:
    """P(district | do(its parents)) or, if the descent ends in a hedge, a lower bound on it.

    The bound counts only the cases in which the parents inside the hedge took those values by themselves.
    """
    view, district, within, steps = descent
    found = Product(tuple(_conditional(view, position, within) for position in members(steps[0][0])))
    for (outer, inside), (inner, _) in pairwise(steps):
        found = _component(algebra.summed(outer & ~inside, found), inside, inner, algebra)
    needed = district | neighbours(view.graph.parents, district)
    found = algebra.summed(descent.end & ~needed, found)
    if free := found.scope & ~needed:
        sources = min(part.sources for part in parts_of(found) if isinstance(part, Term))
        return Product((Mean(Term(sources, free, found.scope & needed & view.do), found),))
    return found


def _conditional(view: View, position: int, within: int) -> Term:
    bit = 1 << position
    if bit & view.early:
        return Term(view.bit * WHOLE_LOG, bit, view.graph.blanket(bit, view.early & bit - 1))
    if not view.graph.siblings[position]:
        return Term(view.bit, bit, view.graph.parents[position])
    return Term(view.bit, bit, view.reduced(bit, within & bit - 1))


def _component(whole: Product, variables: int, district: int, algebra: Algebra) -> Product:
    """One district's share of a factor: each of its variables' conditionals given those before it."""
    factors: list[Product] = []
    divisors: list[Product] = []
    for position in reversed(list(members(variables))):
        if not district & (2 << position) - 1:
            break
        before = algebra.summed(1 << position, whole) if variables & (1 << position) - 1 else Product(())
        if district >> position & 1:
            factors.append(whole)
            divisors.append(before)
        whole = before
    return product(factors, divisors)
