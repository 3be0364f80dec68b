"""Work an expression out factor by factor, with tables of numbers or of anything that can be contracted."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

from dobandit.diagrams.graph import members
from dobandit.identification.expressions import Expression, Mean, Product, Sum, Term
from dobandit.identification.factors import Factor

BATCH = "batch"
"""An axis that terms may carry through to the result, such as bootstrap replicates."""


class Tables(Protocol):
    def term(self, term: Term) -> Factor:
        """P(of | given). Axes are the variables' positions."""

    def contract(self, factors: Sequence[Factor], keep: Sequence[Hashable]) -> Any: ...

    def reciprocal(self, table: Any) -> Any: ...


class Evaluator:
    """Each part is worked out once, however many expressions share it."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._done: dict[Expression, Factor] = {}

    def table(self, expression: Expression, axes: Sequence[Hashable]) -> Any:
        """The value along these axes. One on which it does not depend has length 1."""
        return self.tables.contract([self._value(expression)], axes)

    def _value(self, expression: Expression) -> Factor:
        if (done := self._done.get(expression)) is not None:
            return done
        if isinstance(expression, Term):
            done = self.tables.term(expression)
        else:
            factors = self._factors(expression.body if isinstance(expression, Sum | Mean) else expression)
            if isinstance(expression, Mean):
                factors.append(self._value(expression.weights))
            axes: tuple[Hashable, ...] = tuple(members(expression.scope))
            if any(BATCH in factor.axes for factor in factors):
                axes += (BATCH,)
            done = Factor(axes, self.tables.contract(factors, axes))
        self._done[expression] = done
        return done

    def _factors(self, product: Product) -> list[Factor]:
        inverted = [
            Factor(axes, self.tables.reciprocal(table)) for axes, table in map(self._value, product.divisors)
        ]
        return [*map(self._value, product.factors), *inverted]
