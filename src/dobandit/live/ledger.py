"""A study's record of decisions and results, and what an agent needs of whoever keeps it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from dobandit.live.records import Decision, Entry, Progress, Report
from dobandit.live.terms import Terms
from dobandit.policies.rules.rule import Belief
from dobandit.problems.problem import Arm


class Offer(NamedTuple):
    """The arms that were on offer from this decision until the next offer's."""

    first: int
    arms: Sequence[Arm]


def with_offer(offers: Sequence[Offer], latest: Offer) -> list[Offer]:
    """Only the last offer may have had no decision yet, and no two in a row have the same arms."""
    kept = [offer for offer in offers if offer.first < latest.first]
    return kept if kept and kept[-1].arms == latest.arms else [*kept, latest]


class Moment(NamedTuple):
    progress: Progress
    belief: Callable[[], Belief | None]
    offers: Sequence[Offer]
    """The last has today's arms. An earlier one may name a level that was never used, and has been removed."""
    corrected: Callable[[], Sequence[int]]
    """The decisions whose results have been replaced."""


class Ledger:
    """A study as it stood, which later events do not change. Its entries are encoded under its terms."""

    def __init__(self, terms: Terms, moment: Moment, read: Callable[[Sequence[int]], list[Entry]]) -> None:
        self.terms, self.moment, self._read = terms, moment, read

    def history(self, limit: int | None = None) -> list[Entry]:
        """Every decision, or the first `limit`."""
        return self._read(range(1, self.moment.progress.decisions + 1)[:limit])

    def entries_of(self, decisions: Sequence[Decision]) -> list[Entry]:
        return self._read([decision.id for decision in decisions])


class Keeper(Protocol):
    """Threads may share one. No call that only reads keeps the others waiting for long.

    It encodes contexts and results itself, since only while it holds its lock are the terms sure to be the latest.
    """

    @property
    def keeps_times(self) -> bool: ...

    @property
    def name(self) -> str:
        """For whoever reads a page. It does not say where a store is."""

    def terms(self) -> Terms:
        """As last amended, by anyone."""

    def decide(
        self,
        contexts: Sequence[Mapping[str, Any] | None],
        units: Sequence[str | None] | None = None,
        key: str | None = None,
    ) -> list[Decision]: ...

    def record(self, reports: Sequence[Report], correcting: bool = False) -> int:
        """All or none. Returns how many changed anything."""

    def amend(self, change: Callable[[Terms], Terms]) -> tuple[Terms, Terms]:
        """Returns the terms before and after. A change that hands the same terms back does nothing."""

    def progress(self) -> Progress: ...

    def ledger(self) -> Ledger: ...

    def close(self) -> None: ...
