"""Variable elimination for every arm, planned once and run on many draws of the tables."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Ints
from dobandit.identification.factors import Factor
from dobandit.models.tape import Stage, Tape
from dobandit.problems.problem import Arm, Problem

_MOST_STEPS = 2_000_000  # Each is run for every draw.


class Program(NamedTuple):
    stages: tuple[Stage, ...]
    registers: int
    inputs: dict[int, Ints]
    """For each variable that matters, the registers of its table."""
    scores: Ints
    """The registers of the score of each of the reward's levels."""
    arms: Ints
    """The register of each arm's mean."""


def program(
    problem: Problem,
    arms: Sequence[Arm],
    number: Mapping[str, int],
    sizes: Sequence[int],
    parents: Sequence[Sequence[int]],
) -> Program:
    """`number` gives the named variables' positions."""
    tape, used = Tape(_MOST_STEPS), set()
    tables = {}
    for variable, own in enumerate(parents):
        axes = (*own, variable)
        tables[variable] = Factor(axes, tape.allocate([sizes[axis] for axis in axes]))
    reward = number[problem.reward]
    scores = Factor((reward,), tape.allocate([sizes[reward]]))

    def factors(needed: set[int], do: dict[int, list[int]]) -> list[Factor]:
        found = []
        for variable in reversed(tables):
            if variable in needed and variable not in do:
                needed.update(parents[variable])
                used.add(variable)
                found.append(tables[variable].restricted(do))
        return found

    results = {}
    for names in dict.fromkeys(map(tuple, arms)):
        do = {
            number[name]: [problem.codes[name][level] for level in problem.listed[name]]
            for name in names
            if name in number
        }
        varied = [name for name in names if len(do.get(number.get(name, -1), ())) > 1]
        table = tape.contract([scores, *factors({reward}, do)], [number[name] for name in varied])
        spots = [{level: spot for spot, level in enumerate(problem.listed[name])} for name in varied]
        results[names] = varied, spots, np.broadcast_to(table, list(map(len, spots)))
    found = []
    for arm in arms:
        varied, spots, table = results[tuple(arm)]
        found.append(table[tuple(spot[arm[name]] for name, spot in zip(varied, spots, strict=True))])
    return Program(
        stages=tape.stages(),
        registers=tape.registers,
        inputs={variable: tables[variable].table.ravel().astype(np.int64) for variable in sorted(used)},
        scores=scores.table.astype(np.int64),
        arms=np.array(found, dtype=np.int64),
    )
