"""What an agent needs of its record of decisions and results, and the record that lives in memory."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from dobandit.errors import Conflict, DataError, InputError, quote
from dobandit.live.learner import Learner
from dobandit.policies.policy import Policy, Setup, generator
from dobandit.problems.problem import Arm, label

Row = Sequence[float]


class Decision(NamedTuple):
    id: int
    action: Arm


class Entry(NamedTuple):
    """A decision with its result, if it has one."""

    id: int
    arm: int
    context: Row
    observation: Row | None


class Progress(NamedTuple):
    decisions: int
    results: int
    expired: int
    """Decisions that count with the default reward."""

    @property
    def pending(self) -> int:
        return self.decisions - self.results - self.expired


Report = tuple[Decision | int, Mapping[str, Any]]


class Ledger(Protocol):
    """The agent holds a lock around every call."""

    def decide(self, contexts: Sequence[Row], key: str | None = None) -> list[Decision]: ...

    def record(self, reports: Sequence[Report]) -> int:
        """All or none. Returns how many were new."""

    def current(self) -> tuple[Learner, Progress]: ...

    def latest(self, most: int) -> list[Entry]:
        """The last decisions, oldest first."""

    def close(self) -> None: ...


def numbered(setup: Setup, number: int, arm: int) -> Decision:
    """`tuple.__new__` skips a NamedTuple's constructor, which costs as much as a round of Thompson sampling."""
    return tuple.__new__(Decision, (number, setup.arms[arm].copy()))


def number_of(decision: Decision | int, made: int) -> int:
    number = decision.id if isinstance(decision, Decision) else decision
    if (type(number) is not int and not isinstance(number, np.integer)) or not 0 < number <= made:
        raise DataError(f"There is no decision {quote(number)}: {made:,} have been made.")
    return int(number)


def checked(setup: Setup, report: Report, entry: Entry, among_many: bool) -> list[float] | None:
    """A result as an observation, or `None` if the decision already has that very result."""
    (decision, result), action, rows = report, setup.arms[entry.arm], setup.encoding
    if isinstance(decision, Decision) and decision.action != action:
        raise DataError(
            f"This agent's decision {entry.id} was {label(action)}, not {label(decision.action)}."
        )
    try:
        observation = rows.observation(action, entry.context, result)
    except InputError as error:
        raise (type(error)(f"Decision {entry.id}: {error}") if among_many else error) from None
    if entry.observation is None:
        return observation
    if not np.array_equal(entry.observation, observation, equal_nan=True):
        raise Conflict(f"Decision {entry.id} already has a different result, which stands.")
    return None


class Memory:
    def __init__(self, policy: Policy, setup: Setup) -> None:
        self._setup, self._learner = setup, Learner(policy, setup, generator(setup.seed))
        self._arms: list[int] = []
        self._contexts: list[Row] = []
        self._results: dict[int, Row] = {}

    def decide(self, contexts: Sequence[Row], key: str | None = None) -> list[Decision]:
        if key is not None:
            raise InputError("A key for safe retries needs an agent with a store.")
        made = []
        for context in contexts:
            self._arms.append(arm := self._learner.choose(context))
            self._contexts.append(context)
            made.append(numbered(self._setup, len(self._arms), arm))
        return made

    def record(self, reports: Sequence[Report]) -> int:
        new: dict[int, Row] = {}
        for report in reports:
            number = number_of(report[0], len(self._arms))
            known = (
                number,
                self._arms[number - 1],
                self._contexts[number - 1],
                self._results.get(number) or new.get(number),
            )
            if observation := checked(self._setup, report, tuple.__new__(Entry, known), len(reports) > 1):
                new[number] = observation
        for number, row in new.items():
            self._learner.learn(self._arms[number - 1], self._contexts[number - 1], row)
            self._results[number] = row
        return len(new)

    def current(self) -> tuple[Learner, Progress]:
        return self._learner, Progress(len(self._arms), len(self._results), 0)

    def latest(self, most: int) -> list[Entry]:
        numbers = reversed(list(islice(range(len(self._arms), 0, -1), most)))
        return [Entry(n, self._arms[n - 1], self._contexts[n - 1], self._results.get(n)) for n in numbers]

    def close(self) -> None:
        pass
