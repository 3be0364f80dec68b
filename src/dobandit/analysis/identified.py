"""Whether logs settle each arm's mean, and if not, what would."""

from collections.abc import Sequence
from itertools import combinations, groupby, islice
from typing import NamedTuple

from dobandit.analysis.analysis import Analysis
from dobandit.data.origins import origins
from dobandit.identification.derivation import identifying
from dobandit.identification.formula import Formula
from dobandit.identification.sources import Source
from dobandit.problems.problem import Arm, Problem, label

_TRIALS = 50  # smaller experiments that are tried as a remedy


class Identified(NamedTuple):
    formula: str | None
    lack: str | None
    """Why no model may stand in for the formula."""


def identified(analysis: Analysis, given: Sequence[str]) -> list[Identified]:
    problem, setup, found = analysis.problem, analysis.setup, list[Identified]()
    sources = list(dict.fromkeys(origin.source for origin in origins(problem, setup.logs, numeric=True)))
    columns = {name: str(setup.encoding.slots[name]) for name in problem.manipulable}
    seen = {
        name: {level for log in setup.logs if column in log.table for level in log.table[column].unique()}
        for name, column in columns.items()
    }
    for names, arms in groupby(setup.arms, key=tuple):
        if (way := identifying(problem.diagram, sources, problem.reward, names, given)) is None:
            lack = f"Not identifiable from these logs. {_remedy(problem, sources, names, given)} would settle it."
            found += (Identified(None, lack) for _ in arms)
            continue
        formula = str(
            Formula(problem.diagram, (problem.reward,), names, tuple(given), tuple(sources), way.simplest())
        )
        matter = problem.diagram.graph.named(problem.diagram.graph.cut(way.do).ancestors(way.outcome))
        for arm in arms:
            unseen = any(problem.codes[name][arm[name]] not in seen[name] for name in names if name in matter)
            found.append(Identified(formula, lacking(arm) if unseen else None))
    return found


def lacking(arm: Arm) -> str:
    return f"Data are lacking: the logs miss cases that the formula needs. Try {label(arm)}."


def _remedy(problem: Problem, sources: Sequence[Source], arm: tuple[str, ...], given: Sequence[str]) -> str:
    """The smallest experiment, among those on the arm's own variables, that gives a formula."""
    trials = (names for size in range(len(arm)) for names in combinations(arm, size))
    names = next(
        (
            own
            for own in islice(trials, _TRIALS)
            if identifying(problem.diagram, [*sources, Source(own)], problem.reward, arm, given)
        ),
        arm,
    )
    remedy = f"An experiment on {', '.join(names)}" if names else "Observing the present population"
    held = {name for source in sources for name in source.recorded or ()}
    needed = problem.diagram.ancestors([problem.reward, *problem.context])
    absent = [name for name in problem.variables if name in needed and name not in held]
    return f"{remedy}, with {', '.join(absent)} recorded," if absent and sources else remedy
