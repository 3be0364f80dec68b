"""What an agent hands out, and what it keeps of each decision."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.data.rivals import Rivals
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import Conflict, DataError, InputError, quote
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import Arm, label

Row = Sequence[float]


class Decision(NamedTuple):
    """What to do with one unit.

    Attributes
    ----------
    id
        Its number in the study, counted from 1.
    action
        The value of each variable to set. `{}` means "only observe".
    propensity
        The chance with which this action was drawn. It is `None` for a policy's own `choose`, and for a decision
        that was stored in format 1.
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

    def answered(self, observation: Row | None) -> "Entry":
        return tuple.__new__(
            Entry,
            (self.id, self.action, self.propensity, self.context, observation, self.decided_at, self.rivals),
        )

    def decision(self) -> Decision:
        """`tuple.__new__` skips a NamedTuple's constructor, which costs as much as a round of Thompson sampling."""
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
    numbers, actions, propensities, contexts, observations, *_ = (
        zip(*entries, strict=True) if entries else [()] * 6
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


def number_of(decision: Decision | int, made: int) -> int:
    number = decision.id if isinstance(decision, Decision) else decision
    if (type(number) is not int and not isinstance(number, np.integer)) or not 0 < number <= made:
        raise DataError(f"There is no decision {quote(number)}: {made:,} have been made.")
    return int(number)


def checked(encoding: Encoding, report: Report, entry: Entry, among_many: bool) -> Entry | None:
    """The entry with this result, or `None` if it already has that very one."""
    decision, result = report
    if isinstance(decision, Decision) and decision.action != entry.action:
        raise DataError(
            f"This agent's decision {entry.id} was {label(entry.action)}, not {label(decision.action)}."
        )
    try:
        observation = encoding.observation(entry.action, entry.context, result)
    except InputError as error:
        raise (type(error)(f"Decision {entry.id}: {error}") if among_many else error) from None
    if entry.observation is None:
        return entry.answered(observation)
    if not np.array_equal(entry.observation, observation, equal_nan=True):
        raise Conflict(f"Decision {entry.id} already has a different result, which stands.")
    return None
