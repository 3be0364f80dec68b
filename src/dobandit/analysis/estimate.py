"""What logs already say about each arm."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from dobandit.analysis.answers import Answer, Answers
from dobandit.analysis.bootstrap import Bootstrap
from dobandit.analysis.levelling import levelled
from dobandit.arrays import Floats
from dobandit.data.logs.log import Log, read_logs
from dobandit.data.origins import origins
from dobandit.errors import ProblemError, whole_number
from dobandit.problems.counting import playable_arms
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import Arm, Problem, label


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
    if problem.has_proxy:
        raise ProblemError(
            "A proxy problem's means depend on the present population. Use an agent's summary."
        )
    listed = playable_arms(problem, arms)
    reference = None if baseline is None else problem.arm(baseline)
    rng = np.random.default_rng(whole_number(seed, "seed"))
    codes = [] if context is None else Encoding(problem).context(context)
    given = {name: code for name, code in zip(problem.context, codes, strict=False) if not np.isnan(code)}
    counts = read_logs(logs, problem)
    bootstrap = Bootstrap(problem, counts, origins(problem, counts), rng)
    base = None if reference is None else next(_answers(bootstrap, [reference], given, rng))
    constant = problem.reward_values is None and bootstrap.low == bootstrap.high

    def figures(lower: Floats, upper: Floats, identified: bool) -> list[float | None]:
        mean = lower[0] if identified else None
        if constant or np.isinf(lower[0]):  # Numbers that never varied say nothing about how they could.
            return [mean, -np.inf, np.inf]
        return [
            mean,
            min(np.quantile(lower[1:], 0.025), lower[0]),
            max(np.quantile(upper[1:], 0.975), upper[0]),
        ]

    rows = []
    for arm, (lower, upper, identified, *words) in zip(
        listed, _answers(bootstrap, listed, given, rng), strict=True
    ):
        row = [label(arm), *figures(lower, upper, identified), identified, *words]
        if base is not None:
            gaps = lower - base.upper, upper - base.lower, identified and base.identified
            row += [0.0] * 3 if arm == reference else figures(*gaps)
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


def _answers(
    bootstrap: Bootstrap, arms: Sequence[Arm], given: Mapping[str, float], rng: Generator
) -> Iterator[Answer]:
    """Adjusting for numeric variables is an approximation, and so the second resort."""
    for names, group in groupby(arms, key=tuple):
        plain, adjusted = Answers(bootstrap, names, given), None
        diagram = bootstrap.problem.diagram
        earlier = ~diagram.graph.descendants(diagram.graph.bits(names))
        edges = {name: own for name, own in bootstrap.edges.items() if diagram.graph.bits([name]) & earlier}
        for arm in group:
            if (answer := plain.point(arm)) is None and edges and bootstrap.logs:
                others = [
                    n
                    for n in bootstrap.needed
                    if n in bootstrap.problem.codes and diagram.graph.bits([n]) & earlier
                ]
                if adjusted is None:
                    others = [name for name in others if name != bootstrap.problem.reward]
                    problem, logs = levelled(bootstrap.problem, bootstrap.logs, edges, names, others)
                    adjusted = Answers(
                        Bootstrap(problem, logs, origins(problem, logs, numeric=True), rng),
                        names,
                        given,
                        earlier,
                    )
                if (answer := adjusted.point(arm)) is not None:
                    cuts = ", ".join(f"{name} is cut into {len(own) + 1} bins" for name, own in edges.items())
                    answer = answer._replace(
                        note=f"{answer.note or ''} {cuts}, with a line fitted in each.".strip()
                    )
            yield answer or plain.bounds(arm)
