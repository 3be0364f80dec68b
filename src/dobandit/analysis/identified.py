"""Whether logs settle each arm's mean, and if not, what would."""

from collections.abc import Sequence
from itertools import combinations, groupby, islice
from typing import Any, NamedTuple

import numpy as np

from dobandit.analysis.analysis import Analysis
from dobandit.data.logs.counts import recorded_values
from dobandit.data.origins import origins
from dobandit.identification.derivation import identifying
from dobandit.identification.formula import Formula
from dobandit.identification.sources import Source
from dobandit.problems.levers import ends
from dobandit.problems.problem import Arm, Problem, label

_TRIALS = 50  # smaller experiments that are tried as a remedy
_BEYOND = 0.1  # The share of its range by which a curve is followed past the values seen.


class Identified(NamedTuple):
    formula: str | None
    lack: str | None
    """Why no model may stand in for the formula."""


def identified(analysis: Analysis, given: Sequence[str]) -> list[Identified]:
    problem, setup, found = analysis.problem, analysis.setup, list[Identified]()
    sources = list(dict.fromkeys(origin.source for origin in origins(problem, setup.logs, numeric=True)))
    seen = {
        name: np.unique(recorded_values(setup.logs, setup.encoding.slots[name]))
        for name in problem.manipulable
    }

    def is_seen(name: str, level: Any) -> bool:
        if name in problem.codes:
            return problem.codes[name][level] in seen[name]
        low, high = ends(problem.settable[name])
        margin = _BEYOND * (high - low)
        return bool(len(seen[name]) and seen[name][0] - margin <= level <= seen[name][-1] + margin)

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
            unseen = any(not is_seen(name, arm[name]) for name in names if name in matter)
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
