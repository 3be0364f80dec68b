"""One arm's mean from logs: its formulas combined, or else bounds."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations, islice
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
from dobandit.problems.problem import Arm, label

_MOST_FORMULAS = 16
_MOST_LACKING = 0.05  # The share of the population whose cells may be empty in an arm that counts as settled.
_CONFLICT = 3.5  # standard errors


class Answer(NamedTuple):
    """Replicates of an arm's mean. They are bounds unless the arm is identified."""

    lower: Floats
    upper: Floats
    identified: bool
    formula: str | None
    note: str | None


class Answers:
    """For the arms that set these variables, using the variables `within`. Tables are [*levels, side, replicate]."""

    def __init__(
        self, bootstrap: Bootstrap, names: tuple[str, ...], context: Mapping[str, float], within: int = -1
    ) -> None:
        self.bootstrap, self.names, self.within = bootstrap, names, within
        problem = self.problem = bootstrap.problem
        self.graph, edges = problem.diagram.graph, bootstrap.edges
        self.sources = [origin.source for origin in bootstrap.origins]
        self.context = {
            name: int(np.searchsorted(edges[name], code) if name in edges else code)
            for name, code in context.items()
        }
        self.reward, self.do, self.given = map(self.graph.bits, ([problem.reward], names, context))
        self.exact = Evaluator(Replicates(bootstrap, self.do | self.given))
        self.too_large: TooLarge | None = None

    def point(self, arm: Arm) -> Answer | None:
        """Where the arm's own rows contradict the formulas, they alone count: they need no diagram."""
        if (found := self._combined(self._formulas, arm)) is None:
            return None
        if len(self._formulas) > 1 and (own := self._combined(self._own, arm)) is not None:
            spread = max((own.lower - found.lower)[1:].std(), own.lower[1:].std() / 2)
            if abs(own.lower[0] - found.lower[0]) > _CONFLICT * spread:
                cause = "Check the diagram and the logs' shifts."
                return own._replace(
                    note=f"Other rows imply {found.lower[0]:.3g}, which its own contradict. {cause}"
                )
        return found

    def bounds(self, arm: Arm) -> Answer:
        candidates = [self._at(table, arm) for table in self._bounds]
        low, high = max(candidates, key=lambda value: value[:, 0].sum(), default=np.zeros((2, REPLICATES)))
        if self._formulas:
            note = f"Data are lacking: the logs miss cases that the formula needs. Try {label(arm)}."
        elif self.too_large:
            note = f"The formula is too large to evaluate. {self.too_large}"
        else:
            note = f"Not identifiable from these logs. {self._remedy} would settle it."
        ends = self._scaled(high), self._scaled(np.maximum(1 - low, high))
        if self.problem.reward_values is None:  # Unseen cases of a numeric reward could be anything.
            ends = np.full(REPLICATES, -np.inf), np.full(REPLICATES, np.inf)
        return Answer(*ends, False, self._text(self._formulas[0][0]) if self._formulas else None, note)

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

    @cached_property
    def _remedy(self) -> str:
        """The smallest experiment, among those on the arm's own variables, that gives a formula."""
        trials = (names for size in range(len(self.names)) for names in combinations(self.names, size))
        recorded = [
            *self.problem.context,
            self.problem.reward,
            *(n for n in self.problem.variables if n in self.problem.codes),
        ]
        for names in [*islice(trials, 50), self.names]:
            sources = [*self.sources, Source(names, recorded=recorded)]
            if any(
                way.obstruction() is None
                for way in derivations(self.problem.diagram, sources, self.reward, self.do, self.given)
            ):
                break
        remedy = f"An experiment on {', '.join(names)}" if names else "Observing the present population"
        held = {name for source in self.sources for name in source.recorded or ()}
        lacking = [name for name in self.bootstrap.needed if name in recorded and name not in held]
        return f"{remedy}, with {', '.join(lacking)} recorded," if lacking and self.sources else remedy

    def _expressions(
        self,
        sources: Sequence[Source],
        outcome: int,
        do: int,
        given: int,
        bounds: bool = False,
        within: int = -1,
    ) -> list[Product]:
        ways = derivations(self.problem.diagram, sources, outcome, do, given, self.within & within)
        return list(
            dict.fromkeys(found for way in ways for found in islice(way.pooled(bounds), _MOST_FORMULAS))
        )

    def _tables(self, evaluator: Evaluator, expressions: list[Product]) -> list[tuple[Product, Floats]]:
        axes = [self.graph.position[name] for name in (*self.context, *self.names, self.problem.reward)]
        found = []
        for expression in expressions:
            try:
                table = evaluator.table(expression, [*axes, BATCH])
            except TooLarge as error:
                self.too_large = error
            else:
                found.append((expression, _pick(table, self.context.values())))
        return found

    def _combined(self, formulas: list[tuple[Product, Floats]], arm: Arm) -> Answer | None:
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
        mean = self._scaled(weights @ means)
        return Answer(mean, mean, True, self._text(formulas[main][0]), " ".join(notes) or None)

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
