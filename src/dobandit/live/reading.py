"""A study at one moment, as reports need it. Working on one holds up no decision."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dobandit.analysis.findings import Findings
from dobandit.analysis.question import question
from dobandit.analysis.recommendation import Recommendation
from dobandit.analysis.searched import Curve, Searched
from dobandit.analysis.table import as_rows
from dobandit.analysis.trial import Trial, chances_of
from dobandit.data.forks import check_tables_work
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import DataError, listing, quote
from dobandit.live.ledger import Ledger
from dobandit.live.records import Entry, rows_of
from dobandit.policies.rules.rule import Belief
from dobandit.problems.encoding import unmatched
from dobandit.problems.numbers import non_negative
from dobandit.problems.problem import label

if TYPE_CHECKING:
    from dobandit.models.proxy.transfer import Transfer

_PENDING_SHOWN = 20
_NOTES_SHOWN = 10  # Each arm's row has its own note too.
_FEW_PENDING = 9  # So many never call for a warning.


class Reading:
    def __init__(self, setup: Setup, ledger: Ledger, settings: dict[str, Any]) -> None:
        self._setup, self._ledger, self._settings, self._moment = setup, ledger, settings, ledger.moment()

    @property
    def transfer(self) -> "Transfer | None":
        return self._belief and self._belief.transfer

    def summary(
        self,
        context: Mapping[str, Any] | None = None,
        baseline: Mapping[str, Any] | None = None,
        by: str | None = None,
        of: str | None = None,
    ) -> pl.DataFrame:
        return self._findings.summary(question(self._setup, context, baseline, by), of)

    def recommend(
        self,
        context: Mapping[str, Any] | None = None,
        baseline: Mapping[str, Any] | None = None,
        tolerance: float = 0,
    ) -> Recommendation:
        non_negative(tolerance, "tolerance")
        findings, asked = self._findings, question(self._setup, context, baseline, None)
        if isinstance(findings, Searched):
            return findings.recommend(asked, float(tolerance))
        return findings.recommend(self._trial, asked, float(tolerance))

    def curves(self, context: Mapping[str, Any] | None = None) -> list[Curve]:
        """None where the arms are listed."""
        findings = self._findings
        return (
            findings.curves(question(self._setup, context, None, None))
            if isinstance(findings, Searched)
            else []
        )

    def recommend_many(
        self, contexts: Sequence[Any], baseline: Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """Columns that are not of the context, such as the customers' names, are passed over."""
        if not contexts:
            raise DataError("There are no contexts to recommend for.")
        encoding, names = self._setup.encoding, self._setup.problem.context
        rows = [
            encoding.context(
                {name: own[name] for name in names if name in own} if isinstance(own, Mapping) else own
            )
            for own in contexts
        ]
        return self._findings.rule(
            np.array(rows, dtype=np.float64), question(self._setup, None, baseline, None).baseline
        )

    def contradictions(self) -> list[str]:
        return self._findings.contradictions()

    def status(self, tolerance: float = 0, **asked: Any) -> dict[str, Any]:
        """The counts, arms and warnings, for the terminal, the report and the service alike."""
        progress, arms, warnings = (
            self._moment.progress,
            as_rows(self.summary(**asked)),
            self.contradictions(),
        )
        warnings += {row.pop("drift") for row in arms if "drift" in row}
        noted = (f"{row['arm']}: {row['note']}" for row in arms if row.get("note"))
        warnings += islice(dict.fromkeys(noted), _NOTES_SHOWN)
        if progress.pending > max(progress.decisions / 2, _FEW_PENDING):
            warnings.append(
                f"Most results are missing: {progress.pending:,} of {progress.decisions:,} decisions have none. That "
                "is usual just after a batch. But if only successes are reported, the means are far too high; start "
                "the study with an expiry and a default reward."
            )
        strays: dict[str, Counter[str]] = {}
        for name, text in (pair for entry in self._entries for pair in unmatched(entry.context).items()):
            strays.setdefault(name, Counter())[text] += 1
        warnings += (
            f"In {texts.total():,} of the decisions {quote(name)} fitted none of its levels, and was taken as not "
            f"known: {listing(text for text, _ in texts.most_common())}."
            for name, texts in strays.items()
        )
        waiting = [entry for entry in self._entries if entry.observation is None]
        is_of_reward = asked.get("by") is None and asked.get("of") is None
        return {
            **self._settings,
            **progress._asdict(),
            "pending": progress.pending,
            "unmatched": {name: texts.total() for name, texts in strays.items()},
            "verdict": str(self.recommend(asked.get("context"), asked.get("baseline"), tolerance))
            if is_of_reward
            else None,
            "arms": arms,
            "warnings": warnings,
            "latest_pending": [
                {"decision": own.id, "arm": label(own.action)} for own in waiting[-_PENDING_SHOWN:]
            ],
        }

    @cached_property
    def _belief(self) -> Belief | None:
        return self._moment.belief()

    @cached_property
    def _entries(self) -> list[Entry]:
        return self._ledger.entries(1, self._moment.progress.decisions)

    @cached_property
    def _answered(self) -> list[Entry]:
        return [entry for entry in self._entries if entry.observation]

    @cached_property
    def _results(self) -> Rows:
        return rows_of(self._setup, self._answered, np.ones(len(self._answered)))

    @cached_property
    def _trial(self) -> Trial:
        setup, offers, order = self._setup, self._moment.offers, self._results.order
        places = [np.array(list(map(setup.position, offer.arms)), dtype=np.int64) for offer in offers]
        offered = np.searchsorted([offer.first for offer in offers], order, "right") - 1
        chances = chances_of([entry.rivals for entry in self._answered], offered, places, len(setup.arms))
        return Trial(setup, self._results, chances)

    @cached_property
    def _findings(self) -> Findings | Searched:
        check_tables_work()
        waiting = [entry.context for entry in self._entries if not entry.observation]
        shape = len(waiting), len(self._setup.encoding.context_names)
        undecided = np.array(waiting, dtype=np.float64).reshape(shape)
        if self._setup.searched:
            return Searched(self._setup, self._results, undecided, self._moment.corrected())
        return Findings(self._setup, self._results, undecided, self._belief, self._moment.corrected())

    @property
    def with_results(self) -> Setup:
        """All the rows that count, as logs."""
        return self._findings.present.with_results
