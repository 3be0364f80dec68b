"""Actions and rows as models see them. `problems/encoding.py` says how a value becomes a number."""

from typing import NamedTuple

from dobandit.arrays import Floats, Ints

NOT_OFFERED = -1

MAX_BLOCK = 512
"""A study's rows are learned in blocks. However long it is, no result waits for more than so many others."""


class Actions(NamedTuple):
    values: Floats
    """[action, lever]: the value that each of `problem.manipulable` is set to, or NaN where it is left alone."""
    arms: Ints
    """Where each action stands among the arms on offer, or `NOT_OFFERED`. It only saves looking the values up."""


class Rows(NamedTuple):
    """Decisions with their results, or rows of a log that stand for some."""

    order: Ints
    """Each decision's number, or 0 for a row from before the study."""
    actions: Actions
    contexts: Floats
    """[row, feature]: a number for each of `problem.context`, or several for an array."""
    observations: Floats
    """[row, variable]: a number for each of `problem.diagram.nodes`, or NaN if it is unrecorded, and last the score."""
    weights: Floats
    """How many units each row stands for. A negative weight takes back a row, just after the one that replaces it."""
    propensities: Floats
    """The chance with which each action was drawn, or NaN if that is not known."""


def part_of(whole: Rows, rows: slice | Ints) -> Rows:
    return Rows(
        order=whole.order[rows],
        actions=Actions(whole.actions.values[rows], whole.actions.arms[rows]),
        contexts=whole.contexts[rows],
        observations=whole.observations[rows],
        weights=whole.weights[rows],
        propensities=whole.propensities[rows],
    )
