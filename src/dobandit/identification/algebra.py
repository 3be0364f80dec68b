"""Sums and quotients of conditional probabilities, simplified by the chain rule and each source's independences."""

from collections.abc import Iterable, Mapping, Sequence

from dobandit.identification.expressions import Expression, Product, Sum, Term, product, scope_of
from dobandit.identification.sources import View


class Algebra:
    """`views` holds the sources by their bits. Terms that pool several sources are never merged."""

    def __init__(self, views: Mapping[int, View]) -> None:
        self.views = views

    def summed(self, over: int, body: Product) -> Product:
        """The sum over some variables, with as many of them as possible summed away."""
        if not over:
            return body
        parts, left = self._eliminated(over, body)
        outside = [part for part in parts if not part.scope & left]
        for group in connected([part.scope & left for part in (*parts, *body.divisors)]):
            inside = Product(
                tuple(part for part in parts if part.scope & group),
                tuple(part for part in body.divisors if part.scope & group),
            )
            whole = (
                None if inside.divisors or len(inside.factors) < 2 else self._without(group, inside.factors)
            )
            outside.append(Sum(group, inside) if whole is None else whole)
        return product(outside, [part for part in body.divisors if not part.scope & left])

    def conditioned(self, joint: Product, outcome: int, over: int) -> Product:
        """The sum over `over`, scaled so that it sums to 1 over the outcome."""
        total = self.summed(over | outcome, joint)
        factors, unused = list(joint.factors), []
        for divisor in total.factors:
            if not isinstance(divisor, Term) or not self._divide(factors, divisor):
                unused.append(divisor)
        numerator = self.summed(over, Product(tuple(factors), joint.divisors))
        return product([numerator, *total.divisors], unused)

    def _eliminated(self, over: int, body: Product) -> tuple[list[Expression], int]:
        """Sum out one variable at a time, wherever that makes no table wider, as a wider one has more empty cells."""
        parts = list(body.factors)
        free = waiting = over & ~scope_of(body.divisors)
        while waiting:
            bit = 1 << waiting.bit_length() - 1
            waiting ^= bit
            holders = [part for part in parts if part.scope & bit]
            touched = scope_of(holders)
            if len(holders) > 1 and touched.bit_count() > 1 + max(
                holder.scope.bit_count() for holder in holders
            ):
                continue
            if (rest := self._without(bit, holders)) is not None and not rest.divisors:
                parts = [part for part in parts if not part.scope & bit] + list(rest.factors)
                over ^= bit
                waiting |= touched & over & free
        return parts, over

    def _without(self, bits: int, holders: Sequence[Expression]) -> Product | None:
        """The sum of these factors over some variables, if it needs no summation sign of its own."""
        if len(holders) == 1 and isinstance(inner := holders[0], Sum):
            return self.summed(inner.over | bits, inner.body)
        if (joint := self._merged(holders)) is None or bits & ~joint.of:
            return None
        if not (of := joint.of ^ bits):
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
