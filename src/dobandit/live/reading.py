"""A study at one moment, as reports need it. Working on one holds up no decision."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dobandit.analysis.analysis import Analysis
from dobandit.analysis.contradictions import sentences
from dobandit.analysis.means import means
from dobandit.analysis.proxy import default_model, proxy_means
from dobandit.analysis.question import measuring, question
from dobandit.analysis.study import with_results
from dobandit.analysis.summary import summarise
from dobandit.analysis.table import as_rows
from dobandit.arrays import Floats
from dobandit.data.forks import check_tables_work
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError, listing, quote
from dobandit.live.ledger import Ledger
from dobandit.live.records import Entry, rows_of
from dobandit.policies.rules.rule import Belief
from dobandit.problems.encoding import unmatched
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
        check_tables_work()
        setup, results = self._setup, self._results
        asked, ranked = question(setup, context, baseline, by), of in (None, setup.problem.reward)
        if not setup.problem.has_proxy:
            analysis = (
                self._analysis if ranked else Analysis(measuring(self.with_results, of), self._undecided)
            )
            return summarise(setup, asked, means(analysis, asked), results, ranked, not analysis.is_constant)
        if not ranked:
            raise ProblemError("A proxy problem has means only of its reward.")
        model = self._belief.model if self._belief and self.transfer else default_model(setup, results)
        found = proxy_means(setup, model, asked, np.concatenate([results.contexts, self._undecided]))
        return summarise(setup, asked, found, results, ranked, bounded=True)

    def contradictions(self) -> list[str]:
        """The diagram of a proxy problem is our own, and claims nothing."""
        check_tables_work()
        if self._setup.problem.has_proxy:
            return list(self._belief.doubts) if self._belief else []
        return sentences(self._setup.problem, self._analysis.setup.logs, self._analysis.mends)

    def status(self, **asked: Any) -> dict[str, Any]:
        """The counts, arms and warnings, for the terminal, the report and the service alike."""
        progress, arms, warnings = (
            self._moment.progress,
            as_rows(self.summary(**asked)),
            self.contradictions(),
        )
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
        return {
            **self._settings,
            **progress._asdict(),
            "pending": progress.pending,
            "unmatched": {name: texts.total() for name, texts in strays.items()},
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
    def _results(self) -> Rows:
        answered = [entry for entry in self._entries if entry.observation]
        return rows_of(self._setup, answered, np.ones(len(answered)))

    @cached_property
    def _undecided(self) -> Floats:
        waiting = [entry.context for entry in self._entries if not entry.observation]
        return np.array(waiting, dtype=np.float64).reshape(
            len(waiting), len(self._setup.encoding.context_names)
        )

    @cached_property
    def with_results(self) -> Setup:
        """All the rows that the agent has learned, as logs."""
        actions = [entry.action for entry in self._entries if entry.observation]
        return with_results(self._setup, actions, self._results.observations)

    @cached_property
    def _analysis(self) -> Analysis:
        return Analysis(self.with_results, self._undecided)
