"""Sums and quotients of conditional probabilities, simplified by the chain rule and each source's independences."""

from collections.abc import Iterable, Mapping, Sequence

from dobandit.diagrams.graph import members
from dobandit.identification.expressions import Expression, Product, Sum, Term, product, scope_of
from dobandit.identification.sources import View


class Algebra:
    """`views` holds the sources by their bits. Terms that pool several sources are never merged."""

    def __init__(self, views: Mapping[int, View]) -> None:
        self.views = views

    def summed(self, over: int, body: Product) -> Product:
        """The sum over some variables, with as many of them as possible summed away.

        Merging terms makes tables wider, and so emptier. That is accepted only when no sum is left.
        """
        parts, left, widened = self._eliminated(over, body, widen=True)
        if left and widened:
            parts, left, _ = self._eliminated(over, body, widen=False)
        outside = [part for part in parts if not part.scope & left]
        divisors = [part for part in body.divisors if not part.scope & left]
        for group in connected([part.scope & left for part in (*parts, *body.divisors)]):
            inside = Product(
                tuple(part for part in parts if part.scope & group),
                tuple(part for part in body.divisors if part.scope & group),
            )
            outside.append(Sum(group, inside))
        return product(outside, divisors)

    def conditioned(self, joint: Product, outcome: int, over: int) -> Product:
        """The sum over `over`, scaled so that it sums to 1 over the outcome."""
        total = self.summed(over | outcome, joint)
        factors, unused = list(joint.factors), []
        for divisor in total.factors:
            if not isinstance(divisor, Term) or not self._divide(factors, divisor):
                unused.append(divisor)
        numerator = self.summed(over, Product(tuple(factors), joint.divisors))
        return product([numerator, *total.divisors], unused)

    def _eliminated(self, over: int, body: Product, widen: bool) -> tuple[list[Expression], int, bool]:
        parts, widened = list(body.factors), False
        free, before = over & ~scope_of(body.divisors), -1
        while over != before:
            before = over
            for position in reversed(list(members(over & free))):
                bit = 1 << position
                holders = [part for part in parts if part.scope & bit]
                if (rest := self._without(bit, holders)) is None:
                    continue
                wider = rest.scope.bit_count() > max(holder.scope.bit_count() for holder in holders)
                if not rest.divisors and (widen or not wider):
                    parts = [part for part in parts if not part.scope & bit] + list(rest.factors)
                    over, widened = over ^ bit, widened or wider
        return parts, over, widened

    def _without(self, bit: int, holders: Sequence[Expression]) -> Product | None:
        """The sum of these factors over one variable, if it needs no summation sign of its own."""
        if len(holders) == 1 and isinstance(inner := holders[0], Sum):
            return self.summed(inner.over | bit, inner.body)
        if (joint := self._merged(holders)) is None or not joint.of & bit:
            return None
        if not (of := joint.of ^ bit):
            return Product(())
        view = self.views.get(joint.sources)
        return Product((Term(joint.sources, of, view.reduced(of, joint.given) if view else joint.given),))

    def _merged(self, parts: Sequence[Expression]) -> Term | None:
        """One term that equals the product of these, if the chain rule gives one."""
        terms = [part for part in parts if isinstance(part, Term)]
        if not terms or len(terms) < len(parts):
            return None
        if len(terms) == 1:
            return terms[0]
        if len({term.sources for term in terms}) > 1 or (view := self.views.get(terms[0].sources)) is None:
            return None
        of = scope_of(Term(0, term.of, 0) for term in terms)
        given = known = scope_of(terms) & ~of
        while terms:
            ready = (
                t
                for t in terms
                if not t.given & ~known and not t.of & known and view.reduced(t.of, known) == t.given
            )
            if (term := next(ready, None)) is None:
                return None
            terms.remove(term)
            known |= term.of
        return Term(view.bit, of, given)

    def _divide(self, factors: list[Expression], divisor: Term) -> bool:
        """Turn P(a, b) / P(b) into P(a | b), in place."""
        if divisor in factors:
            factors.remove(divisor)
            return True
        terms = [part for part in factors if isinstance(part, Term) and part.sources == divisor.sources]
        reach = scope_of(term for term in terms if term.of & divisor.of)
        joint = self._merged(near := [term for term in terms if term.of & reach])
        if joint is None or (view := self.views.get(joint.sources)) is None or divisor.of & ~joint.of:
            return False
        if view.reduced(divisor.of, joint.given) != divisor.given or not (of := joint.of ^ divisor.of):
            return False
        factors[:] = [part for part in factors if part not in near]
        factors.append(Term(view.bit, of, view.reduced(of, joint.given | divisor.of)))
        return True


def connected(scopes: Iterable[int]) -> list[int]:
    """The groups of variables that overlapping scopes join."""
    groups: list[int] = []
    for scope in filter(None, scopes):
        joined = scope | sum(group for group in groups if group & scope)
        groups = [group for group in groups if not group & scope] + [joined]
    return groups
