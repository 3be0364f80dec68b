"""What an agent needs of its record of decisions and results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from dobandit.live.records import Decision, Entry, Progress, Report, Row
from dobandit.policies.rules.rule import Belief
from dobandit.problems.problem import Arm


class Offer(NamedTuple):
    """The arms that were on offer from this decision until the next offer's."""

    first: int
    arms: Sequence[Arm]


class Moment(NamedTuple):
    """A study as it stood, which later events do not change."""

    progress: Progress
    belief: Callable[[], Belief | None]
    offers: Sequence[Offer]


class Ledger(Protocol):
    """Threads may share one. No call that only reads keeps the others waiting for long."""

    @property
    def keeps_times(self) -> bool: ...

    def decide(self, contexts: Sequence[Row], key: str | None = None) -> list[Decision]: ...

    def record(self, reports: Sequence[Report]) -> int:
        """All or none. Returns how many were new."""

    def progress(self) -> Progress: ...

    def moment(self) -> Moment: ...

    def entries(self, first: int, last: int) -> list[Entry]:
        """The decisions with these numbers, which must have been made, and those between."""

    def close(self) -> None: ...
