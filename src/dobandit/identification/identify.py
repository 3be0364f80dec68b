"""What sources can say about an effect."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from dobandit.diagrams.diagram import Diagram
from dobandit.errors import NotIdentifiable, ProblemError, TooLarge, quote
from dobandit.identification.derivation import Derivation, derivations
from dobandit.identification.districts import WHOLE_LOG
from dobandit.identification.expressions import Product
from dobandit.identification.formula import Formula, effect_text
from dobandit.identification.sources import Source

MAX_SOURCES = WHOLE_LOG.bit_length() - 1


def identify(
    diagram: Diagram | str,
    outcome: Iterable[str],
    do: Iterable[str] = (),
    given: Iterable[str] = (),
    sources: Iterable[Source] | None = None,
) -> Formula:
    """A formula for P(outcome | do, given) in the present population, or `NotIdentifiable` with the obstruction.

    Without `given`, and with sources that record the same variables, a failure proves that there is no formula.
    """
    derivation, formula = _derive(diagram, outcome, do, given, sources)
    return formula(derivation.simplest())


def estimators(
    diagram: Diagram | str,
    outcome: Iterable[str],
    do: Iterable[str] = (),
    given: Iterable[str] = (),
    sources: Iterable[Source] | None = None,
) -> Iterator[Formula]:
    """The different formulas for one effect, lazily: each district's factor from each source that gives it."""
    derivation, formula = _derive(diagram, outcome, do, given, sources)
    return map(formula, _distinct(derivation.every()))


def _distinct(expressions: Iterable[Product]) -> Iterator[Product]:
    seen: set[Product] = set()
    for expression in expressions:
        if expression not in seen:
            seen.add(expression)
            yield expression


def _derive(
    diagram: Diagram | str,
    outcome: Iterable[str],
    do: Iterable[str],
    given: Iterable[str],
    sources: Iterable[Source] | None,
) -> tuple[Derivation, Callable[[Product], Formula]]:
    diagram = diagram if isinstance(diagram, Diagram) else Diagram.parse(diagram)
    roles = diagram.known(outcome, "outcome"), diagram.known(do, "do"), diagram.known(given, "given")
    named = [name for role in roles for name in role]
    if repeated := [name for name in named if named.count(name) > 1]:
        raise ProblemError(f"{quote(repeated[0])} may be in only one of outcome, do and given.")
    if not roles[0]:
        raise ProblemError("outcome must name at least one variable.")
    listed = (
        (Source(),) if sources is None else tuple(sources) if isinstance(sources, Iterable) else (sources,)
    )
    if len(listed) > MAX_SOURCES:
        raise TooLarge(f"There may be at most {MAX_SOURCES:,} sources. Leave out those far from the outcome.")
    failures = []
    for derivation in derivations(diagram, listed, *map(diagram.graph.bits, roles)):
        if (failure := derivation.obstruction()) is None:
            return derivation, partial(Formula, diagram, *roles, listed)
        failures.append(failure)
    effect = effect_text(*roles)
    proven = not roles[2] and all(source.recorded is None and not source.chosen_on for source in listed)
    verdict = f"{effect} is not identifiable." if proven else f"No formula was found for {effect}."
    raise NotIdentifiable(f"{verdict} {failures[0]}", failures[0].district)
