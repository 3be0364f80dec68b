"""What logs already say about each arm."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, groupby, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dobandit.errors import ProblemError, TooLarge
from dobandit.identification.derivation import derivations
from dobandit.identification.evaluation import BATCH, Evaluator
from dobandit.identification.expressions import Product, Term, parts_of
from dobandit.identification.factors import Floats
from dobandit.identification.formula import Formula
from dobandit.identification.samples import divided
from dobandit.identification.sources import Source
from dobandit.inference.bootstrap import REPLICATES, Bootstrap, Replicates
from dobandit.inference.evidence import origins
from dobandit.inference.weights import least_variance
from dobandit.problems.counting import playable_arms
from dobandit.problems.logs.log import Log, read_logs
from dobandit.problems.problem import Arm, Problem, label
from dobandit.problems.rows import Rows

_MOST_FORMULAS = 16
_MOST_LACKING = 0.05  # The share of the population whose cells may be empty in an arm that counts as settled.
_TAILS = 0.025, 0.975


class Answer(NamedTuple):
    """Replicates of an arm's mean on the scale [0, 1]. They are bounds unless the arm is identified."""

    lower: Floats
    upper: Floats
    identified: bool
    formula: str | None
    note: str | None


def estimate(
    problem: Problem,
    logs: Log | Iterable[Log],
    *,
    arms: str | None = None,
    context: Mapping[str, Any] | None = None,
    baseline: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Each arm's mean reward with a 95% interval and its formula, or bounds and what would settle it."""
    if not isinstance(problem, Problem):
        raise ProblemError(f"An estimate needs a db.Problem, not {type(problem).__name__}.")
    listed = playable_arms(problem, arms)
    reference = None if baseline is None else problem.arm(baseline)
    reader = _Reader(problem, logs, context, seed)
    low, span = reader.bootstrap.low, reader.bootstrap.high - reader.bootstrap.low
    base = None if reference is None else _Set(reader, tuple(reference)).answer(reference)

    def figures(lower: Floats, upper: Floats, identified: bool, origin: float) -> list[float | None]:
        if (
            not identified and problem.reward_values is None
        ):  # Unseen cases of a numeric reward could be anything.
            return [None, -np.inf, np.inf]
        ends = np.quantile(lower[1:], _TAILS[0]), np.quantile(upper[1:], _TAILS[1])
        mean = origin + span * lower[0] if identified else None
        return [mean, origin + span * min(ends[0], lower[0]), origin + span * max(ends[1], upper[0])]

    rows = []
    for names, group in groupby(listed, key=tuple):
        answers = _Set(reader, names)
        for arm in group:
            lower, upper, identified, formula, note = answers.answer(arm)
            row: list[Any] = [label(arm), *figures(lower, upper, identified, low), identified, formula, note]
            if base is not None:
                gaps = lower - base.upper, upper - base.lower, identified and base.identified
                row += [0.0] * 3 if arm == reference else figures(*gaps, 0.0)
            rows.append(row)
    schema = {
        "arm": str,
        "mean": float,
        "low": float,
        "high": float,
        "identified": bool,
        "formula": str,
        "note": str,
    }
    if base is not None:
        schema |= dict.fromkeys(["difference", "difference_low", "difference_high"], float)
    return pl.DataFrame(rows, schema=schema, orient="row")


class _Reader:
    """The logs, and the context that is asked about."""

    def __init__(
        self, problem: Problem, logs: Log | Iterable[Log], context: Mapping[str, Any] | None, seed: int
    ) -> None:
        self.problem, self.graph = problem, problem.diagram.graph
        row = [] if context is None else Rows(problem).context(context)
        counts = read_logs(logs, problem)
        found = origins(problem, counts)
        self.bootstrap = Bootstrap(problem, counts, found, np.random.default_rng(seed))
        self.sources = [origin.source for origin in found]
        self.binned_sources = [origin.source for origin in origins(problem, counts, numeric=True)]
        edges = self.bootstrap.edges
        self.given = {
            name: int(np.searchsorted(edges[name], code) if name in edges else code)
            for name, code in zip(problem.context, row, strict=False)
            if not np.isnan(code)
        }
        if self.given.keys() & edges.keys():
            self.sources = self.binned_sources


class _Set:
    """The formulas and bounds for the arms that set these variables. Each table is [*levels, reward, replicate]."""

    def __init__(self, reader: _Reader, names: tuple[str, ...]) -> None:
        self.reader, self.names, self.problem = reader, names, reader.problem
        self.reward, self.do, self.given = map(
            reader.graph.bits, ([reader.problem.reward], names, reader.given)
        )
        self.exact = Evaluator(Replicates(reader.bootstrap, self.do | self.given))
        self.lower = Evaluator(Replicates(reader.bootstrap, self.do | self.given, lower=True))
        self.too_large: TooLarge | None = None

    def answer(self, arm: Arm) -> Answer:
        for formulas in self._ways():
            values = [_at(table, self.problem, arm) for _, table in formulas]
            lacking = [abs(1 - value[:, 0].sum()) for value in values]
            if formulas and min(lacking) <= _MOST_LACKING:
                usable = [index for index, share in enumerate(lacking) if share <= min(lacking) + 0.01]
                return self._combined(
                    [formulas[index][0] for index in usable], [values[index] for index in usable]
                )
        candidates = [_at(table, self.problem, arm) for table in self._bounds]
        low, high = max(candidates, key=lambda value: value[:, 0].sum(), default=np.zeros((2, REPLICATES)))
        known = [formula for formulas in self._ways() for formula, _ in formulas]
        if known:
            note = f"Data are lacking: the logs miss cases that the formula needs. Try {label(arm)}."
        elif self.too_large:
            note = f"The formula is too large to evaluate. {self.too_large}"
        else:
            note = f"Not identifiable from these logs. {self._remedy} would settle it."
        return Answer(high, np.maximum(1 - low, high), False, str(known[0]) if known else None, note)

    def _ways(self) -> Iterator[list[tuple[Formula, Floats]]]:
        """Bins are an approximation, so they are the second resort."""
        yield self._plain
        if self.reader.binned_sources != self.reader.sources:
            yield self._binned

    @cached_property
    def _plain(self) -> list[tuple[Formula, Floats]]:
        return self._formulas(self.reader.sources)

    @cached_property
    def _binned(self) -> list[tuple[Formula, Floats]]:
        return self._formulas(self.reader.binned_sources)

    def _formulas(self, sources: Sequence[Source]) -> list[tuple[Formula, Floats]]:
        question = (
            self.problem.diagram,
            (self.problem.reward,),
            self.names,
            tuple(self.reader.given),
            tuple(sources),
        )
        found = self._tables(self.exact, self._expressions(sources, self.reward, self.do, self.given))
        return [(Formula(*question, expression), table) for expression, table in found]

    @cached_property
    def _bounds(self) -> list[Floats]:
        """Lower bounds on the chances of each side of the reward's coin. A divisor would turn one upside down."""
        sources = self.reader.sources

        def bounding(outcome: int, given: int) -> list[Floats]:
            found = self._expressions(sources, outcome, self.do, given, bounds=True)
            plain = [
                e
                for e in found
                if not any(isinstance(part, Product) and part.divisors for part in parts_of(e))
            ]
            return [table for _, table in self._tables(self.lower, plain)]

        if (bounds := bounding(self.reward, self.given)) or not self.given:
            return bounds
        contexts = self._tables(self.exact, self._expressions(sources, self.given, 0, 0)[:1])
        return [
            divided(joint, chance)
            for _, chance in contexts
            for joint in bounding(self.reward | self.given, 0)
        ]

    @cached_property
    def _remedy(self) -> str:
        """The smallest experiment, among those on the arm's own variables, that gives a formula."""
        trials = (names for size in range(len(self.names)) for names in combinations(self.names, size))
        for names in [*islice(trials, 50), self.names]:
            tried = derivations(
                self.problem.diagram, [*self.reader.sources, Source(names)], self.reward, self.do, self.given
            )
            if any(derivation.obstruction() is None for derivation in tried):
                break
        return f"An experiment on {', '.join(names)}" if names else "Observing the present population"

    def _expressions(
        self, sources: Sequence[Source], outcome: int, do: int, given: int, bounds: bool = False
    ) -> list[Product]:
        tried = derivations(self.problem.diagram, sources, outcome, do, given)
        return list(
            dict.fromkeys(found for way in tried for found in islice(way.pooled(bounds), _MOST_FORMULAS))
        )

    def _tables(self, evaluator: Evaluator, expressions: list[Product]) -> list[tuple[Product, Floats]]:
        given = self.reader.given
        axes = [self.reader.graph.position[name] for name in (*given, *self.names, self.problem.reward)]
        found = []
        for expression in expressions:
            try:
                table = evaluator.table(expression, [*axes, BATCH])
            except TooLarge as error:
                self.too_large = error
            else:
                found.append((expression, table[_spot(table, given.values())]))
        return found

    def _combined(self, formulas: list[Formula], values: list[Floats]) -> Answer:
        means = np.array([divided(high, low + high) for low, high in values])
        weights = np.ones(len(means))
        if len(means) > 1:
            least_variance(np.cov(means[:, 1:]), len(means), weights)
        main, used = formulas[int(weights.argmax())], int((weights > 0).sum())
        notes = [f"Weighs {used} formulas; this one counts {weights.max():.0%}."] if used > 1 else []
        terms = [part for part in parts_of(main.expression) if isinstance(part, Term)]
        notes += [
            f"{name} is cut into {len(edges) + 1} bins."
            for name, edges in self.reader.bootstrap.edges.items()
            if any(term.scope & self.reader.graph.bits([name]) for term in terms)
        ]
        return Answer(weights @ means, weights @ means, True, str(main), " ".join(notes) or None)


def _spot(table: Floats, codes: Iterable[int]) -> tuple[int, ...]:
    """An axis of length 1 holds the value for every level."""
    return tuple(min(code, size - 1) for code, size in zip(codes, table.shape, strict=False))


def _at(table: Floats, problem: Problem, arm: Arm) -> Floats:
    value: Floats = table[_spot(table, (problem.codes[name][level] for name, level in arm.items()))]
    return value
