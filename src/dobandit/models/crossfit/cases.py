"""A problem's variables as a learner's inputs, and a set of cases in words."""

from collections.abc import Collection, Sequence

import numpy as np

from dobandit.arrays import Bools, Floats
from dobandit.errors import listing
from dobandit.models.regressions import bases
from dobandit.models.regressions.terms import Input
from dobandit.problems.problem import Problem

_MOST_CONDITIONS = 3
_WORTH = 0.25  # A further condition must explain this share of what the first did.


def inputs_of(
    problem: Problem, names: Sequence[str], values: Floats, levers: Collection[str] = ()
) -> list[Input]:
    """`values` is [variable, row]."""
    return [
        Input(
            basis=bases.levels(problem.codes[name].levels) if name in problem.codes else bases.number(own),
            given=name not in levers,
            absent=bool(np.isnan(own).any()),
        )
        for name, own in zip(names, values, strict=True)
    ]


def where(problem: Problem, names: Sequence[str], values: Floats, flags: Floats, weights: Floats) -> str:
    """A few conditions that single out the flagged rows, as in ", mostly where age > 70". Without any it is empty."""
    inside, conditions, first = np.ones(len(flags), dtype=bool), list[str](), 0.0
    while names and len(conditions) < _MOST_CONDITIONS:
        splits = (
            _split(problem, name, own, flags, weights * inside)
            for name, own in zip(names, values, strict=True)
        )
        gain, text, kept = max(splits, key=lambda split: split[0])
        first = first or gain
        if gain <= _WORTH * first or (weights * flags) @ (inside & kept) < weights @ flags / 4:
            break
        inside &= kept
        conditions.append(text)
    return f", mostly where {' and '.join(conditions)}" if conditions else ""


def _split(
    problem: Problem, name: str, values: Floats, flags: Floats, weights: Floats
) -> tuple[float, str, Bools]:
    """The cut that explains most of the flags' variance, and its flagged side."""
    known = ~np.isnan(values) & (weights > 0)
    points, same = np.unique(values[known], return_inverse=True)
    if len(points) < 2:
        return 0.0, "", known
    totals, sums = np.bincount(same, weights[known]), np.bincount(same, (weights * flags)[known])
    order = np.argsort(sums / totals) if name in problem.codes else np.arange(len(points))
    below = totals[order].cumsum()[:-1]
    excess = sums[order].cumsum()[:-1] - below * sums.sum() / totals.sum()
    gains = excess**2 * totals.sum() / np.maximum(below * (totals.sum() - below), 1e-300)
    cut = int(gains.argmax())
    side = points[order[: cut + 1] if excess[cut] > 0 else order[cut + 1 :]]
    if name in problem.codes:
        levels = [problem.codes[name].levels[int(code)] for code in sorted(side)]
        text = f"{name} is {'one of ' * (len(levels) > 1)}{listing(levels, 6)}"
    else:
        bound = np.format_float_positional((points[cut] + points[cut + 1]) / 2, 3, fractional=False, trim="-")
        text = f"{name} {'<' if excess[cut] > 0 else '>'} {bound}"
    return float(gains[cut]), text, np.isin(values, side)
