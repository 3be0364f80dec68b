"""What an agent hands out, and what it keeps of each decision."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.data.rivals import Rivals
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.problems.problem import Arm

Row = Sequence[float]


class Decision(NamedTuple):
    """What an agent has chosen to do in one case. It is a named tuple.

    Attributes
    ----------
    id
        Its number in the study, counted from 1.
    action
        The value of each variable to set. `{}` means "only observe".
    propensity
        The chance with which this action was drawn. It is `None` if your own policy's `choose` picked the action,
        if the arms are searched, or if release 0.2.0 stored the decision.
    """

    id: int
    action: Arm
    propensity: float | None = None


class Entry(NamedTuple):
    """A decision with its result, if it has one. Its action is shared, and must not be changed."""

    id: int
    action: Arm
    propensity: float | None
    context: Row
    observation: Row | None
    decided_at: float | None
    """In seconds since 1970, if the time was kept."""
    rivals: Rivals | None = None
    """By position among the arms that were then on offer. It is known wherever the propensity is."""
    unit: str | None = None

    def answered(self, observation: Row | None) -> "Entry":
        """`tuple.__new__` skips a NamedTuple's constructor, which costs as much as a round of Thompson sampling."""
        number, action, propensity, context, _, decided_at, rivals, unit = self
        return tuple.__new__(
            Entry, (number, action, propensity, context, observation, decided_at, rivals, unit)
        )

    def decision(self) -> Decision:
        return tuple.__new__(Decision, (self.id, self.action.copy(), self.propensity))


class Progress(NamedTuple):
    decisions: int
    results: int
    expired: int
    """Decisions that count with the default reward."""

    @property
    def pending(self) -> int:
        return self.decisions - self.results - self.expired


Report = tuple[Decision | int, Mapping[str, Any]]


def rows_of(setup: Setup, entries: Sequence[Entry], weights: Floats) -> Rows:
    """These entries, which have results, as models see them."""
    numbers, actions, propensities, contexts, observations = (
        list(map(itemgetter(field), entries)) for field in range(5)
    )
    return Rows(
        order=np.array(numbers, dtype=np.int64),
        actions=setup.actions_of(actions),
        contexts=np.array(contexts, dtype=np.float64).reshape(
            len(entries), len(setup.encoding.context_names)
        ),
        observations=np.array(observations, dtype=np.float64).reshape(len(entries), setup.encoding.width),
        weights=weights,
        propensities=np.array(propensities, dtype=np.float64),
    )
