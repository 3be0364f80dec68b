"""The parts of a formula. Variables are bit sets over the diagram, and sources bit sets over their list."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from dobandit.diagrams.graph import members

MAX_SOURCES = 4096

WHOLE_LOG = 1 << MAX_SOURCES
"""Multiplies a term's sources if it needs all rows of their logs, whichever arms they got.

That makes them other sources to the algebra, which so never merges such a term with an ordinary one.
"""


@dataclass(frozen=True, slots=True)
class Term:
    """P(of | given), from the rows of these sources together. `given` includes the set variables that matter."""

    sources: int
    of: int
    given: int

    @property
    def scope(self) -> int:
        return self.of | self.given

    @property
    def needs_whole_log(self) -> bool:
        return self.sources >= WHOLE_LOG

    @property
    def source_numbers(self) -> list[int]:
        return list(members(self.sources // WHOLE_LOG if self.needs_whole_log else self.sources))


@dataclass(frozen=True, slots=True)
class Product:
    factors: tuple[Expression, ...]
    divisors: tuple[Expression, ...] = ()
    scope: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "scope", scope_of(self.factors + self.divisors))


@dataclass(frozen=True, slots=True)
class Sum:
    over: int
    body: Product

    @property
    def scope(self) -> int:
        return self.body.scope & ~self.over


@dataclass(frozen=True, slots=True)
class Mean:
    """An average over variables on which the body's true value does not depend, weighted as they were logged."""

    weights: Term
    body: Product

    @property
    def scope(self) -> int:
        return self.body.scope & ~self.weights.of


Expression = Term | Product | Sum | Mean


def scope_of(parts: Iterable[Expression]) -> int:
    return reduce(or_, [part.scope for part in parts], 0)


def product(factors: Iterable[Expression], divisors: Iterable[Expression] = ()) -> Product:
    """A flat product, in which equal factors and divisors have cancelled."""
    powers: Counter[Expression] = Counter()
    for sign, parts in ((1, factors), (-1, divisors)):
        for part in parts:
            for factor in part.factors if isinstance(part, Product) else (part,):
                powers[factor] += sign
            for divisor in part.divisors if isinstance(part, Product) else ():
                powers[divisor] -= sign
    return Product(tuple((+powers).elements()), tuple((-powers).elements()))


def parts_of(expression: Expression) -> Iterator[Expression]:
    """The expression and all that it holds."""
    yield expression
    if isinstance(expression, Product):
        for part in expression.factors + expression.divisors:
            yield from parts_of(part)
    elif not isinstance(expression, Term):
        yield from parts_of(expression.body)


def with_sources(expression: Product, sources: dict[int, int]) -> Product:
    """The same expression, with its terms read from other sources."""

    def moved(part: Expression) -> Expression:
        match part:
            case Term():
                return Term(sources[part.sources], part.of, part.given)
            case Sum():
                return Sum(part.over, with_sources(part.body, sources))
            case Mean(weights=Term(own, of, given)):
                return Mean(Term(sources[own], of, given), with_sources(part.body, sources))
        assert isinstance(part, Product)
        return with_sources(part, sources)

    return Product(tuple(map(moved, expression.factors)), tuple(map(moved, expression.divisors)))
