"""One arm's mean from logs: its formulas with the counted frequencies plugged in, combined; or else bounds."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from dobandit.analysis.bootstrap import REPLICATES, Bootstrap, Replicates
from dobandit.arrays import Floats
from dobandit.errors import TooLarge
from dobandit.identification.derivation import derivations
from dobandit.identification.evaluation import BATCH, Evaluator
from dobandit.identification.expressions import Product, parts_of
from dobandit.identification.formula import Formula
from dobandit.identification.samples import divided
from dobandit.identification.sources import Source
from dobandit.models.weights import least_variance
from dobandit.problems.problem import Arm

_MOST_FORMULAS = 16
_MOST_LACKING = 0.05  # The share of the population whose cells may be empty in an arm that counts as settled.
_CONFLICT = 3.5  # standard errors


class Estimate(NamedTuple):
    replicates: Floats
    formula: str
    note: str | None


class PlugIn:
    """For the arms that set these variables. Tables are [*levels, side, replicate]."""

    def __init__(self, bootstrap: Bootstrap, names: tuple[str, ...], context: Mapping[str, float]) -> None:
        self.bootstrap, self.names, self.context = bootstrap, names, context
        problem = self.problem = bootstrap.problem
        self.graph = problem.diagram.graph
        self.sources = [origin.source for origin in bootstrap.origins]
        self.reward, self.do, self.given = map(self.graph.bits, ([problem.reward], names, context))
        self.exact = Evaluator(Replicates(bootstrap, self.do | self.given))

    def point(self, arm: Arm, doubted: bool) -> Estimate | None:
        """Where the diagram is doubted, or an arm's own rows contradict it, they alone count: they need none."""
        if (found := self._combined(self._formulas, arm)) is None:
            return None
        if len(self._formulas) > 1 and (own := self._combined(self._own, arm)) is not None:
            gaps = own.replicates - found.replicates
            if abs(gaps[0]) > _CONFLICT * max(gaps[1:].std(), own.replicates[1:].std() / 2):
                cause = "Check the diagram and the logs' shifts."
                return own._replace(
                    note=f"Other rows imply {found.replicates[0]:.3g}, which its own contradict. {cause}"
                )
            return own if doubted else found
        return found

    def bounds(self, arm: Arm) -> Floats:
        """[lower | upper, replicate]. They are NaN for a numeric reward, whose unseen cases could be anything."""
        if self.problem.reward_values is None:
            return np.full((2, REPLICATES), np.nan)
        has_numbers = (
            np.isnan(list(self.context.values())).any() or not arm.keys() <= self.problem.codes.keys()
        )
        tables = [] if has_numbers else self._bounds
        candidates = [self._at(table, arm) for table in tables]
        low, high = max(candidates, key=lambda value: value[:, 0].sum(), default=np.zeros((2, REPLICATES)))
        return self._scaled(np.array([high, np.maximum(1 - low, high)]))

    @cached_property
    def _formulas(self) -> list[tuple[Product, Floats]]:
        found = dict(
            self._tables(self.exact, self._expressions(self.sources, self.reward, self.do, self.given))
        )
        return list((found | dict(self._own)).items())

    @cached_property
    def _own(self) -> list[tuple[Product, Floats]]:
        own = [
            s if set(s.do) == set(self.names) and not s.shifted else Source(recorded=()) for s in self.sources
        ]
        return self._tables(self.exact, self._expressions(own, self.reward, self.do, self.given, within=0))

    @cached_property
    def _bounds(self) -> list[Floats]:
        """Lower bounds on the chances of each side of the reward's coin. A divisor would turn one upside down."""
        lower = Evaluator(Replicates(self.bootstrap, self.do | self.given, lower=True))

        def bounding(outcome: int, given: int) -> list[Floats]:
            found = self._expressions(self.sources, outcome, self.do, given, bounds=True)
            plain = [
                e
                for e in found
                if not any(isinstance(part, Product) and part.divisors for part in parts_of(e))
            ]
            return [table for _, table in self._tables(lower, plain)]

        if (bounds := bounding(self.reward, self.given)) or not self.given:
            return bounds
        contexts = self._tables(self.exact, self._expressions(self.sources, self.given, 0, 0)[:1])
        return [
            divided(joint, chance)
            for _, chance in contexts
            for joint in bounding(self.reward | self.given, 0)
        ]

    def _expressions(
        self,
        sources: Sequence[Source],
        outcome: int,
        do: int,
        given: int,
        bounds: bool = False,
        within: int = -1,
    ) -> list[Product]:
        ways = derivations(self.problem.diagram, sources, outcome, do, given, within)
        return list(
            dict.fromkeys(found for way in ways for found in islice(way.pooled(bounds), _MOST_FORMULAS))
        )

    def _tables(self, evaluator: Evaluator, expressions: list[Product]) -> list[tuple[Product, Floats]]:
        axes = [self.graph.position[name] for name in (*self.context, *self.names, self.problem.reward)]
        found = []
        for expression in expressions:
            with suppress(TooLarge):
                table = evaluator.table(expression, [*axes, BATCH])
                found.append((expression, _pick(table, map(int, self.context.values()))))
        return found

    def _combined(self, formulas: list[tuple[Product, Floats]], arm: Arm) -> Estimate | None:
        values = [self._at(table, arm) for _, table in formulas]
        lacking = [abs(1 - value[:, 0].sum()) for value in values]
        if min(lacking, default=1) > _MOST_LACKING:
            return None
        usable = [index for index, share in enumerate(lacking) if share <= min(lacking) + 0.01]
        means = np.array([divided(values[index][1], values[index].sum(axis=0)) for index in usable])
        weights = np.ones(len(means))
        if len(means) > 1:
            least_variance(np.cov(means[:, 1:]), len(means), weights)
        used, main = int((weights >= 0.005).sum()), usable[int(weights.argmax())]
        notes = [f"Weighs {used} formulas, this one most."] if used > 1 else []
        if lacking[main] >= 0.001:
            notes.append(
                f"The mean leaves out {lacking[main]:.1%} of cases, which the logs miss; the interval allows for them."
            )
        return Estimate(self._scaled(weights @ means), self._text(formulas[main][0]), " ".join(notes) or None)

    def _scaled(self, shares: Floats) -> Floats:
        return self.bootstrap.low + (self.bootstrap.high - self.bootstrap.low) * shares

    def _text(self, expression: Product) -> str:
        question = (self.problem.reward,), self.names, tuple(self.context), tuple(self.sources)
        return str(Formula(self.problem.diagram, *question, expression))

    def _at(self, table: Floats, arm: Arm) -> Floats:
        return _pick(table, (self.problem.codes[name][level] for name, level in arm.items()))


def _pick(table: Floats, codes: Iterable[int]) -> Floats:
    """An axis of length 1 holds the value for every level."""
    return table[tuple(min(code, size - 1) for code, size in zip(codes, table.shape, strict=False))]
