"""Worlds from structural equations. With discrete noise they are tabulated once."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import signature
from itertools import product
from typing import Any

import numpy as np

from dobandit.diagrams.diagram import Diagram, names_in
from dobandit.errors import ProblemError, prefixed, quote, suggestion
from dobandit.problems.levels import Codes, Domain, Level, domain
from dobandit.problems.numbers import number
from dobandit.problems.problem import Problem
from dobandit.problems.ranges import Range
from dobandit.worlds.causal import CausalWorld
from dobandit.worlds.expressions import Expression
from dobandit.worlds.formulas import Formula, Formulas, continuous_noise, discrete_noise, evaluate
from dobandit.worlds.model import Mechanism, check_cells
from dobandit.worlds.numeric import POINTS, NumericWorld
from dobandit.worlds.rehearsal import Rehearsal

_MOST_LEVELS = 20  # of a variable that is a number, unless they are stated


def from_equations(
    equations: Mapping[str, str | Callable[..., Any]],
    noise: Mapping[str, Any],
    *,
    hidden: Iterable[str] = (),
    levels: Mapping[str, Any] | None = None,
    name: str = "equations",
    **keywords: Any,
) -> Rehearsal:
    """Noise that two equations share is a bidirected edge. Noise that more share is a hidden variable."""
    if not all(isinstance(table, Mapping) for table in (equations, noise, levels or {})):
        raise ProblemError("equations, noise and levels must each map names to values.")
    if both := equations.keys() & noise.keys():
        raise ProblemError(f"{quote(min(both))} is both noise and the subject of an equation.")
    known = [*names_in(equations, "equations"), *names_in(noise, "noise")]
    functions = {variable: _function(variable, equations[variable], known) for variable in equations}
    uses = Counter(source for _, inputs in functions.values() for source in inputs)
    edges = [(source, variable) for variable, (_, inputs) in functions.items() for source in inputs]
    common = [source for source in noise if uses[source] > 2]
    diagram = Diagram(
        directed=[edge for edge in edges if edge[0] in equations or edge[0] in common],
        bidirected=[
            [end for start, end in edges if start == source] for source in noise if uses[source] == 2
        ],
        nodes=equations,
        hidden=[*common, *names_in(hidden, "hidden")],
    )
    stated = {variable: domain(variable, levels[variable]) for variable in levels} if levels else {}
    limits = keywords.get("settable")
    limits = {name: domain(name, own) for name, own in limits.items()} if isinstance(limits, Mapping) else {}
    ranges = {name: own for name, own in (stated | limits).items() if isinstance(own, Range)}
    if ranges or any(isinstance(own, str) for own in noise.values()):
        stated = dict.fromkeys(ranges, float) | stated
        ordered = {variable: functions[variable] for variable in diagram.nodes if variable in equations}
        formulas, domains = _formulas(ordered, noise, stated, ranges)
        levels = {variable: domains[variable] for variable in diagram.nodes} | stated
        return NumericWorld(formulas, Problem(diagram, levels=levels, **keywords), name)
    model = {source: _noise(source, noise[source]) for source in noise}
    private = {source for source in noise if uses[source] < 2}
    cells = 0
    for variable in filter(equations.__contains__, diagram.nodes):
        function, inputs = functions[variable]
        sources = {source: model[source] for source in inputs}
        cells = check_cells(variable, [len(source.levels) for source in sources.values()], cells)
        model[variable] = _tabulate(variable, function, sources, private, stated.get(variable))
    found = {variable: model[variable].levels for variable in diagram.nodes}
    return CausalWorld(model, Problem(diagram, levels=found | stated, **keywords), name)


def _formulas(
    functions: Mapping[str, tuple[Callable[..., Any], list[str]]],
    noise: Mapping[str, Any],
    stated: Mapping[str, Domain],
    ranges: Mapping[str, Range],
) -> tuple[Formulas, dict[str, Domain]]:
    """A variable is numeric if trial rows show many values. In half of them, labels and ranges are set at random."""
    formulas = {name: _noise_formula(name, own) for name, own in noise.items()}
    formulas |= {name: Formula(tuple(inputs), function) for name, (function, inputs) in functions.items()}
    rng, trial, domains = np.random.default_rng(0), dict[str, Any](), dict[str, Domain]()
    for name, (parents, function, is_noise, _) in formulas.items():
        inputs = [rng.random(POINTS)] if is_noise else map(trial.__getitem__, parents)
        trial[name] = np.broadcast_to(evaluate(name, function, *inputs), POINTS).copy()
        found = np.unique(trial[name]).tolist()
        numeric = len(found) > _MOST_LEVELS and not isinstance(found[0], str)
        levels = (0, 1) if set(found) <= {0, 1} else tuple(found)
        domains[name] = own = stated.get(name, float if numeric else levels)
        if isinstance(own, tuple):
            trial[name] = np.where(rng.random(POINTS) < 0.5, rng.choice(np.array(own), POINTS), trial[name])
        elif name in ranges:
            settings = rng.uniform(ranges[name].low, ranges[name].high, POINTS)
            trial[name] = np.where(rng.random(POINTS) < 0.5, settings, trial[name])
    return formulas, domains


def _function(variable: str, equation: Any, known: list[str]) -> tuple[Callable[..., Any], list[str]]:
    with prefixed(f"The equation of {quote(variable)}"):
        function = equation if callable(equation) else Expression(str(equation))
    inputs = function.inputs if isinstance(function, Expression) else list(signature(function).parameters)
    for source in inputs:
        if source not in known:
            raise ProblemError(
                f"The equation of {quote(variable)} uses {quote(source)} {suggestion(source, known)}."
            )
    return function, inputs


def _noise_formula(name: str, stated: Any) -> Formula:
    if isinstance(stated, str):
        return continuous_noise(name, stated)
    noise = _noise(name, stated)
    return discrete_noise(noise.levels, noise.table)


def _noise(name: str, stated: Any) -> Mechanism:
    what = f"A chance of the noise {quote(name)}"
    if isinstance(stated, Mapping):
        values, chances = domain(name, stated.keys()), [number(chance, what) for chance in stated.values()]
    elif isinstance(stated, Iterable) and not isinstance(stated, str):
        chances = [number(chance, what) for chance in stated]
        values = domain(name, range(len(chances)))
    else:
        values, chances = (0, 1), [1 - number(stated, what), number(stated, what)]
    if min(chances) < 0 or not math.isclose(sum(chances), 1, abs_tol=1e-6):
        raise ProblemError(f"The chances of the noise {quote(name)} must lie between 0 and 1, and sum to 1.")
    assert isinstance(values, tuple)
    return Mechanism(values, (), np.array(chances) / sum(chances))


def _tabulate(
    variable: str,
    function: Callable[..., Any],
    sources: Mapping[str, Mechanism],
    private: set[str],
    stated: Any,
) -> Mechanism:
    outcomes = [
        _outcome(variable, function, list(sources), values)
        for values in product(*(source.levels for source in sources.values()))
    ]
    levels = stated
    if not isinstance(levels, tuple):
        found = {0, 1} if set(outcomes) <= {0, 1} else set(outcomes)
        levels = domain(variable, sorted(found, key=lambda level: (isinstance(level, str), level)))
    codes = Codes(variable, levels)
    parents = tuple(name for name in sources if name not in private)
    shape = [len(sources[parent].levels) for parent in parents]
    check_cells(variable, [*shape, len(levels)])
    grid = dict(zip(sources, np.indices([len(source.levels) for source in sources.values()]), strict=True))
    chances = np.ones(len(outcomes))
    for name in filter(private.__contains__, sources):
        chances *= sources[name].table[grid[name].ravel()]
    table = np.zeros([*shape, len(levels)])
    spots = [
        *(grid[parent].ravel() for parent in parents),
        [codes.of(value, ProblemError) for value in outcomes],
    ]
    np.add.at(table, tuple(spots), chances)
    return Mechanism(levels, parents, table)


def _outcome(
    variable: str, function: Callable[..., Any], inputs: list[str], values: Sequence[Level]
) -> Level:
    try:
        value = function(*values)
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, Level):
            raise TypeError(f"it gives {value!r}, which is neither a number nor text")
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        where = ", ".join(f"{name}={quote(level)}" for name, level in zip(inputs, values, strict=True))
        raise ProblemError(f"The equation of {quote(variable)} fails at ({where}): {error}.") from error
    return int(value) if isinstance(value, bool) else value
