"""Random mechanisms for a world with numbers: effects that add up, bend, and now and then interact."""

from collections.abc import Callable, Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtri, softmax

from dobandit.errors import ProblemError, quote
from dobandit.problems.problem import Problem
from dobandit.problems.ranges import Range
from dobandit.worlds.formulas import Formula, Formulas

_PILOT_ROWS = 2_000  # They show each variable's mean and spread, by which its effects are scaled.
_INTERACTING = 2  # pairs, for each parent, that interact on average
_TYPICAL_AMOUNT = 50.0

Effect = Callable[..., Any]


def random_formulas(problem: Problem, rng: Generator, amounts: Collection[str]) -> Formulas:
    """Each bidirected edge gets a normal hidden cause. `amounts` are numbers that are mostly zero."""
    diagram, formulas, pilot = problem.diagram, dict[str, Formula](), dict[str, Any]()
    for name in diagram.known(amounts, "amounts"):
        if name in problem.codes:
            raise ProblemError(f"The amount {quote(name)} must be numeric: give it the levels float.")

    def add_noise(name: str, function: Effect) -> str:
        while name in formulas or name in diagram.nodes:
            name += "'"
        formulas[name], pilot[name] = Formula((), function, is_noise=True), function(rng.random(_PILOT_ROWS))
        return name

    hidden = {edge: add_noise(" <-> ".join(edge), ndtri) for edge in diagram.bidirected}
    for position, name in enumerate(diagram.nodes):
        parents = [
            *diagram.graph.named(diagram.graph.parents[position]),
            *(hidden[e] for e in hidden if name in e),
        ]

        def predictor(parents: Sequence[str] = parents) -> Effect:
            return _predictor(
                rng, [problem.levels.get(own, float) for own in parents], [pilot[own] for own in parents]
            )

        if name in problem.codes:
            worth = problem.reward_values if name == problem.reward else None
            function, expected = _label(
                problem.codes[name].levels, [predictor() for _ in problem.codes[name]], worth
            )
        elif isinstance(ends := problem.levels[name], Range):
            function, expected = _within(ends, predictor()), None
        else:
            function, expected = (
                _amount(predictor(), predictor()) if name in amounts else _number(predictor())
            )
        parents.append(add_noise(f"the noise of {name}", lambda shares: shares))
        formulas[name] = Formula(tuple(parents), function, expected=expected)
        pilot[name] = function(*map(pilot.__getitem__, parents))
    return formulas


def _predictor(rng: Generator, domains: Sequence[Any], pilots: Sequence[Any]) -> Effect:
    """A function of the parents, with a standard deviation of about 1."""

    def effect(index: int) -> Effect:
        if isinstance(domains[index], tuple):
            levels, effects = np.sort(domains[index]), rng.normal(size=len(domains[index]))
            return lambda values: effects[levels.searchsorted(values)]
        mean, spread = pilots[index].mean(), pilots[index].std() or 1.0
        slope, bend, phase = rng.normal(size=3)

        def curve(values: Any) -> Any:
            standardised = (values - mean) / spread
            return 0.8 * (slope * standardised + bend * np.sin(standardised + 3 * phase))

        return curve

    count = len(domains)
    pairs = [pair for pair in combinations(range(count), 2) if rng.random() * count < _INTERACTING]
    terms = [(1.0, [(index, effect(index))]) for index in range(count)]
    terms += [(0.5, [(index, effect(index)) for index in pair]) for pair in pairs]
    constant = rng.normal() / 2

    def predict(*values: Any) -> Any:
        total = 0.0
        for weight, parts in terms:
            product = weight / count**0.5
            for index, own in parts:
                product = product * own(values[index])
            total = total + product
        return np.asarray(constant + total)

    return predict


def _number(mean: Effect) -> tuple[Effect, Effect]:
    return lambda *inputs: mean(*inputs[:-1]) + ndtri(inputs[-1]), mean


def _within(ends: Range, mean: Effect) -> Effect:
    return lambda *inputs: ends.low + (ends.high - ends.low) * expit(mean(*inputs[:-1]) + ndtri(inputs[-1]))


def _amount(logit: Effect, log_size: Effect) -> tuple[Effect, Effect]:
    """About one row in seven has a lognormal size."""

    def parts(*values: Any) -> tuple[Any, Any]:
        return expit(logit(*values) - 2), _TYPICAL_AMOUNT * np.exp(np.tanh(log_size(*values) / 3))

    def function(*inputs: Any) -> Any:
        chance, size = parts(*inputs[:-1])
        within = (inputs[-1] / chance).clip(1e-12, 1 - 1e-12)
        scatter = np.exp(0.8 * ndtri(within) - 0.32)  # Less half the variance, so that its mean is 1.
        return np.where(inputs[-1] < chance, size * scatter, 0.0)

    return function, lambda *values: np.multiply(*parts(*values))


def _label(levels: Sequence[Any], logits: Sequence[Effect], worth: Any) -> tuple[Effect, Effect | None]:
    def chances(*values: Any) -> Any:
        return softmax(
            np.stack(np.broadcast_arrays(*(0.8 * own(*values) for own in logits)), axis=-1), axis=-1
        )

    def function(*inputs: Any) -> Any:
        return np.array(levels)[
            (chances(*inputs[:-1]).cumsum(axis=-1)[..., :-1] < inputs[-1][..., None]).sum(axis=-1)
        ]

    return function, None if worth is None else lambda *values: chances(*values) @ list(worth.values())
