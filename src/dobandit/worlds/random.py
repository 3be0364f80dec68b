"""Random causal models that fit a diagram."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.diagrams.diagram import Diagram
from dobandit.errors import ProblemError, quote, suggestion, whole_number
from dobandit.problems.problem import Problem
from dobandit.worlds.causal import CausalWorld
from dobandit.worlds.model import Mechanism, check_cells, random_table
from dobandit.worlds.rehearsal import Rehearsal


def random_world(
    diagram: Diagram | str,
    *,
    seed: int = 0,
    hidden_states: int = 2,
    mechanisms: str | None = None,
    amounts: Collection[str] = (),
    name: str | None = None,
    **keywords: Any,
) -> Rehearsal:
    """Each bidirected edge gets its own hidden cause with `hidden_states` states.

    `mechanisms` is `"tables"`, with every row drawn apart, `"parity"`, the noisy sum of the parents, or
    `"regressions"`, which is the default if a variable is numeric. With those, `amounts` are mostly zero.
    Other keywords go to `Problem`, whose `levels` also size the declared hidden variables.
    """
    problem = Problem(diagram, **keywords)
    diagram = problem.diagram
    rng = np.random.default_rng(whole_number(seed, "seed"))
    states = whole_number(hidden_states, "hidden_states", 2, 1_000)
    name = f"random-{seed}" if name is None else name
    has_numbers = amounts or problem.levels.keys() - problem.codes.keys()
    mechanisms = mechanisms or ("regressions" if has_numbers else "tables")
    if mechanisms == "regressions":
        from dobandit.worlds.numeric import NumericWorld
        from dobandit.worlds.regressions import random_formulas

        return NumericWorld(random_formulas(problem, rng, amounts), problem, name)
    if mechanisms not in _MECHANISMS:
        raise ProblemError(
            f"There are no {quote(mechanisms)} mechanisms {suggestion(mechanisms, [*_MECHANISMS, 'regressions'])}."
        )
    model: dict[str, Mechanism] = {}
    confounders: dict[str, list[str]] = {variable: [] for variable in diagram.nodes}
    for edge in diagram.bidirected:
        cause = " <-> ".join(edge)
        while cause in confounders or cause in model:
            cause += "'"
        model[cause] = Mechanism(
            tuple(range(states)), (), 0.4 / states + 0.6 * rng.dirichlet(np.ones(states))
        )
        for variable in edge:
            confounders[variable].append(cause)
    cells = 0
    for position, variable in enumerate(diagram.nodes):
        if not isinstance(levels := problem.levels[variable], tuple):
            raise ProblemError(f"Random {mechanisms} need levels for {quote(variable)}.")
        parents = (*diagram.graph.named(diagram.graph.parents[position]), *confounders[variable])
        shape = [len(model[parent].levels) for parent in parents]
        cells = check_cells(variable, [*shape, len(levels)], cells)
        model[variable] = Mechanism(levels, parents, _MECHANISMS[mechanisms](rng, shape, len(levels)))
    return CausalWorld(model, problem, name)


def _parity(rng: Generator, shape: list[int], size: int) -> Floats:
    """The parents' sum plus a constant, modulo the size, replaced by a uniform level 10% to 50% of the time."""
    level = (np.indices(shape).sum(axis=0, dtype=int) + rng.integers(size)) % size
    noise = rng.uniform(0.1, 0.5)
    table: Floats = noise / size + (1 - noise) * np.eye(size)[level]
    return table


_MECHANISMS = {"tables": random_table, "parity": _parity}
