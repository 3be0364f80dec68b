"""What sources can say about an effect."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from dobandit.diagrams.diagram import Diagram
from dobandit.errors import NotIdentifiable, ProblemError, TooLarge, quote
from dobandit.identification.derivation import Derivation, derivations
from dobandit.identification.expressions import MAX_SOURCES, Product
from dobandit.identification.formula import Formula, effect_text
from dobandit.identification.sources import Source


def identify(
    diagram: Diagram | str,
    outcome: Iterable[str],
    do: Iterable[str] = (),
    given: Iterable[str] = (),
    sources: Iterable[Source] | None = None,
) -> Formula:
    """Find a formula for the effect P(outcome | given, do) in the present population.

    Parameters
    ----------
    diagram
        A `Diagram`, or text that `Diagram.parse` reads.
    outcome
        The variables whose distribution is wanted.
    do
        The variables that are set.
    given
        The variables to condition on.
    sources
        A `Source` for each kind of data that you have. The default is observation of the present population.

    Returns
    -------
    A `Formula`.

    Raises
    ------
    NotIdentifiable
        No formula was found. This proves that there is none, unless you used `given`, or a source states
        `recorded` or `chosen_on`.

    Examples
    --------
    >>> import dobandit as db
    >>> db.identify("Z -> X -> Y; Z -> Y", outcome=["Y"], do=["X"])
    P(Y | do(X)) = sum_{Z} P(Y | Z, X) P(Z)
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
    """List different formulas for one effect, by taking each of its factors from each source that gives it.

    Parameters
    ----------
    diagram, outcome, do, given, sources
        As for `identify`.

    Returns
    -------
    A lazy iterator that gives each `Formula` once.

    Raises
    ------
    NotIdentifiable
        No formula was found.
    """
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
    outcomes, _, conditions = roles
    named = [name for role in roles for name in role]
    if repeated := [name for name in named if named.count(name) > 1]:
        raise ProblemError(f"{quote(repeated[0])} may be in only one of outcome, do and given.")
    if not outcomes:
        raise ProblemError("outcome must name at least one variable.")
    sources = [Source()] if sources is None else sources
    listed = tuple(sources) if isinstance(sources, Iterable) else (sources,)
    if len(listed) > MAX_SOURCES:
        raise TooLarge(f"There may be at most {MAX_SOURCES:,} sources. Leave out those far from the outcome.")
    failures = []
    for derivation in derivations(diagram, listed, *map(diagram.graph.bits, roles)):
        if (failure := derivation.obstruction()) is None:
            return derivation, partial(Formula, diagram, *roles, listed)
        failures.append(failure)
    effect = effect_text(*roles)
    proven = not conditions and all(source.recorded is None and not source.chosen_on for source in listed)
    verdict = f"{effect} is not identifiable." if proven else f"No formula was found for {effect}."
    raise NotIdentifiable(f"{verdict} {failures[0]}", failures[0].district)
