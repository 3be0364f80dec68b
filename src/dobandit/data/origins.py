"""Logs as sources of an identification problem: one for each log and each set of variables set in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Ints
from dobandit.data.logs.counts import Counts
from dobandit.errors import DataError
from dobandit.identification.sources import Source
from dobandit.problems.problem import Problem


class Origin(NamedTuple):
    source: Source
    log: int
    set_index: int


def origins(problem: Problem, logs: Sequence[Counts], numeric: bool = False) -> list[Origin]:
    """Numeric variables other than the reward count as recorded only with `numeric`."""
    nodes = problem.diagram.nodes
    found = []
    for number, log in enumerate(logs):
        if problem.reward in problem.diagram.ancestors(log.chosen_on):
            raise DataError(f"{log.name}: arms cannot have been chosen on the reward or its effects.")
        table = log.table
        if not numeric and not set(log.chosen_on) <= problem.codes.keys():
            continue
        held = [nodes[slot] for slot in log.slots]
        recorded = [name for name in held if numeric or name in problem.codes or name == problem.reward]
        for index in table["set"].unique().sort():
            if problem.reward not in log.sets[index]:
                found.append(
                    Origin(Source(log.sets[index], log.shifted, recorded, log.chosen_on), number, index)
                )
    return found


def places_of(found: Sequence[Origin], number: int, log: Counts) -> Ints:
    """For each of a log's sets, its position among these origins, or -1."""
    places = {origin.set_index: place for place, origin in enumerate(found) if origin.log == number}
    return np.array([places.get(index, -1) for index in range(len(log.sets))])
