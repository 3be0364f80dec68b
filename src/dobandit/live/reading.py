"""A study at one moment, as reports need it. Working on one holds up no decision."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis import assumptions, summary
from dobandit.data.forks import check_tables_work
from dobandit.data.setup import Setup
from dobandit.live.ledger import Ledger
from dobandit.live.records import Entry
from dobandit.policies.rules.rule import Belief
from dobandit.problems.problem import label

_PENDING_SHOWN, _PENDING_SOUGHT = 20, 2_000  # among so many of the latest decisions
_FEW_PENDING = 9  # So many never call for a warning.


class Reading:
    def __init__(self, setup: Setup, ledger: Ledger, settings: dict[str, Any]) -> None:
        self._setup, self._ledger, self._settings, self._moment = setup, ledger, settings, ledger.moment()

    @cached_property
    def belief(self) -> Belief:
        return self._moment.belief()

    def summary(self, context: Mapping[str, Any] | None, baseline: Mapping[str, Any] | None) -> pl.DataFrame:
        check_tables_work()
        setup = self._setup
        if context is None:
            recent = self._latest[-summary.RECENT :] if setup.problem.context else []
            contexts, weights = summary.typical_contexts(setup, [entry.context for entry in recent])
        else:
            contexts, weights = np.array([setup.encoding.context(context)], dtype=np.float64), np.ones(1)
        plays = [self._moment.plays[arm] for arm in range(len(setup.arms))]
        return summary.summarise(setup, self.belief.model, plays, contexts, weights, baseline)

    def contradictions(self) -> list[str]:
        check_tables_work()
        answered = [entry for entry in self._latest if entry.observation]
        observations = np.array([entry.observation for entry in answered], dtype=np.float64)
        observations = observations.reshape(-1, self._setup.encoding.width)
        return assumptions.contradicted(
            self._setup, self.belief, [entry.action for entry in answered], observations
        )

    def status(self, context: Mapping[str, Any] | None, baseline: Mapping[str, Any] | None) -> dict[str, Any]:
        """The counts, arms and warnings, for the terminal, the report and the service alike."""
        progress = self._moment.progress
        arms = self.summary(context, baseline)
        warnings = self.contradictions()
        if progress.pending > max(progress.decisions / 2, _FEW_PENDING):
            warnings.append(
                f"Most results are missing: {progress.pending:,} of {progress.decisions:,} decisions have none. That "
                "is usual just after a batch. But if only successes are reported, the means are far too high; start "
                "the study with an expiry and a default reward."
            )
        waiting = [entry for entry in self._latest[-_PENDING_SOUGHT:] if entry.observation is None]
        return {
            **self._settings,
            **progress._asdict(),
            "pending": progress.pending,
            "arms": arms.to_dicts(),
            "warnings": warnings,
            "latest_pending": [
                {"decision": own.id, "arm": label(own.action)} for own in waiting[-_PENDING_SHOWN:]
            ],
        }

    @cached_property
    def _latest(self) -> list[Entry]:
        last = self._moment.progress.decisions
        return self._ledger.entries(
            max(last - max(assumptions.rows_wanted(self._setup), summary.RECENT), 0) + 1, last
        )
