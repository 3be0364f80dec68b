"""A study at one moment, as reports need it. Working on one holds up no decision."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dobandit.analysis.attrition import lacking_results
from dobandit.analysis.findings import Findings
from dobandit.analysis.question import Asked, labelled_alike, question
from dobandit.analysis.recommendation import Recommendation
from dobandit.analysis.searched import Curve, Searched
from dobandit.analysis.table import as_rows
from dobandit.analysis.trial import Chances, Trial, chances_of
from dobandit.arrays import Floats
from dobandit.data.forks import check_tables_work
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import DataError
from dobandit.live import health
from dobandit.live.health import Check
from dobandit.live.ledger import Ledger
from dobandit.live.records import Entry, rows_of
from dobandit.policies.catalogue import is_deterministic
from dobandit.policies.rules.rule import Belief
from dobandit.problems.numbers import non_negative
from dobandit.problems.problem import Arm, label

if TYPE_CHECKING:
    from dobandit.models.proxy.transfer import Transfer

_PENDING_SHOWN = 20
_NOTHING = Asked()


class Reading:
    def __init__(self, setup: Setup, ledger: Ledger, settings: dict[str, Any]) -> None:
        self.setup, self._ledger, self.settings, self._moment = setup, ledger, settings, ledger.moment
        self.progress = self._moment.progress
        self._verdicts: dict[tuple[Any, ...], Recommendation] = {}

    @property
    def transfer(self) -> "Transfer | None":
        return self._belief and self._belief.transfer

    def summary(
        self,
        context: Mapping[str, Any] | None = None,
        baseline: Mapping[str, Any] | None = None,
        by: str | None = None,
        of: str | None = None,
        all_counts: bool = False,
    ) -> pl.DataFrame:
        asked = question(self.setup, context, baseline, by)._replace(all_counts=all_counts)
        return self._findings.summary(asked, of)

    def recommend(
        self,
        context: Mapping[str, Any] | None = None,
        baseline: Mapping[str, Any] | None = None,
        tolerance: float = 0,
    ) -> Recommendation:
        """Each answer is kept, since a status and its page ask for the same one."""
        non_negative(tolerance, "tolerance")
        findings, asked = self._findings, question(self.setup, context, baseline, None)
        key = None if asked.context is None else asked.context.tobytes(), repr(asked.baseline), tolerance
        if key not in self._verdicts:
            self._verdicts[key] = (
                findings.recommend(asked, float(tolerance))
                if isinstance(findings, Searched)
                else findings.recommend(self._trial, asked, float(tolerance), self._lacking, self._is_random)
            )
        return self._verdicts[key]

    def curves(self, context: Mapping[str, Any] | None = None) -> list[Curve]:
        """The mean along each lever. There are none where the arms are listed."""
        findings = self._findings
        return (
            findings.curves(question(self.setup, context, None, None))
            if isinstance(findings, Searched)
            else []
        )

    def recommend_many(
        self, contexts: Sequence[Any], baseline: Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """Columns that are not of the context, such as the customers' names, are passed over."""
        if not contexts:
            raise DataError("There are no contexts to recommend for.")
        encoding, names = self.setup.encoding, self.setup.problem.context
        rows = [
            encoding.context(
                {name: own[name] for name in names if name in own} if isinstance(own, Mapping) else own
            )
            for own in contexts
        ]
        return self._findings.rule(
            np.array(rows, dtype=np.float64), question(self.setup, None, baseline, None).baseline
        )

    def contradictions(self) -> list[str]:
        return self._findings.contradictions()

    def status(self, asked: Asked = _NOTHING) -> dict[str, Any]:
        """The verdict, counts, arms and warnings, for the terminal and the service alike."""
        context, baseline, by, of, tolerance = asked
        self.check_labels(context)
        table = self.summary(context, baseline, by, of, all_counts=bool(context))
        return {
            **self.settings,
            **self.progress._asdict(),
            "pending": self.progress.pending,
            "unmatched": {name: texts.total() for name, texts in self._unmatched.items()},
            "verdict": None if by or of else str(self.recommend(context, baseline, tolerance)),
            "arms": as_rows(table.drop("drift", "plays_since_change", strict=False)),
            "warnings": [check.text for check in self.health(table) if check.is_warning],
            "latest_pending": [{"decision": own.id, "arm": label(own.action)} for own in self.latest_pending],
        }

    def check_labels(self, context: Mapping[str, Any] | None) -> None:
        """Refuse a label that fits no level. Taken as not known, as in a decision, it would ask about everyone."""
        for name, value in context.items() if isinstance(context, Mapping) else ():
            if name in self.setup.problem.codes:
                self.setup.encoding.encode(name, value)

    def health(self, summary: pl.DataFrame) -> list[Check]:
        return [
            *health.of_rows(summary, self.contradictions(), not self.setup.problem.has_proxy),
            *health.of_logs(None if self._answered else self._findings.unidentified()),
            *health.of_rewards(self.setup, self._results),
            *health.pending(self.progress, next(iter(self._waiting), None), self._ledger.terms.expiry),
            *health.attrition(self._lacking),
            *(health.labels(self._unmatched) if self.setup.problem.context else ()),
        ]

    def decisions(self, context: Mapping[str, Any] | None) -> pl.DataFrame:
        """Those with this context's labels: each one's `id`, time (`at`), `arm` and any `reward`.

        An arm is a position among those on offer followed by the retired ones, or else `NOT_OFFERED`.
        """
        setup, entries, results = self.setup, self._entries, self._results
        known = setup if setup.searched else setup.listing([*setup.arms, *(arm for arm, _ in self.retired)])
        rewards = np.full(len(entries), np.nan)
        rewards[results.order - 1] = setup.encoding.sign * results.observations[:, -1]
        table = pl.DataFrame(
            {
                "id": np.arange(1, len(entries) + 1),
                "at": pl.Series([entry.decided_at for entry in entries], dtype=pl.Float64),
                "arm": pl.Series([known.position(entry.action) for entry in entries], dtype=pl.Int64),
                "reward": rewards,
            },
            nan_to_null=True,
        )
        is_alike = labelled_alike(
            setup, question(setup, context, None, None).context, self._contexts(entries)
        )
        return table.filter(is_alike).with_columns(at=pl.from_epoch(pl.col("at").cast(pl.Int64)))

    def settings_tried(self, lever: str, ids: Iterable[int]) -> pl.Series:
        """What these decisions set a numeric lever to, or null where they left it alone."""
        return pl.Series(lever, [self._entries[number - 1].action.get(lever) for number in ids], pl.Float64)

    @cached_property
    def retired(self) -> list[tuple[Arm, int]]:
        """The arms that were once on offer and no longer are, each with its number of results."""
        former = (arm for offer in self._moment.offers[:-1] for arm in offer.arms)
        gone = dict.fromkeys(tuple(arm.items()) for arm in former if not self.setup.offers(arm))
        counts = Counter(tuple(entry.action.items()) for entry in self._answered if gone)
        return [(dict(items), counts[items]) for items in gone]

    @property
    def change(self) -> int:
        """The first decision after a change that makes earlier rows obsolete, or 0 if none was found."""
        return self._findings.present.since

    @property
    def latest_pending(self) -> list[Entry]:
        return self._waiting[-_PENDING_SHOWN:]

    @cached_property
    def has_rows(self) -> bool:
        return bool(self._answered) or any(map(len, self.setup.logs))

    @property
    def recorded(self) -> set[str]:
        """The variables that some result or log holds."""
        return {
            self.setup.problem.diagram.nodes[slot] for log in self.with_results.logs for slot in log.slots
        }

    def _contexts(self, entries: Sequence[Entry]) -> Floats:
        shape = len(entries), len(self.setup.encoding.context_names)
        return np.array([entry.context for entry in entries], dtype=np.float64).reshape(shape)

    @cached_property
    def _unmatched(self) -> dict[str, Counter[str]]:
        return health.unmatched_labels(self._entries)

    @cached_property
    def _waiting(self) -> list[Entry]:
        return [entry for entry in self._entries if not entry.observation]

    @cached_property
    def _belief(self) -> Belief | None:
        return self._moment.belief()

    @cached_property
    def _entries(self) -> list[Entry]:
        return self._ledger.history()

    @cached_property
    def _answered(self) -> list[Entry]:
        return [entry for entry in self._entries if entry.observation]

    @cached_property
    def _results(self) -> Rows:
        return rows_of(self.setup, self._answered, np.ones(len(self._answered)))

    @cached_property
    def _trial(self) -> Trial:
        return Trial(self.setup, self._results, self._chances(self._answered))

    def _chances(self, entries: Sequence[Entry]) -> Chances:
        setup, offers = self.setup, self._moment.offers
        places = [np.array(list(map(setup.position, offer.arms)), dtype=np.int64) for offer in offers]
        offered = np.searchsorted([offer.first for offer in offers], [own.id for own in entries], "right") - 1
        return chances_of([entry.rivals for entry in entries], offered, places, len(setup.arms))

    @property
    def _is_random(self) -> bool:
        terms = self._ledger.terms
        return bool(terms.floor) or not is_deterministic(terms.policy)

    @cached_property
    def _lacking(self) -> Arm | None:
        """An arm whose results go missing more than the others'. The latest ones are still coming in."""
        if self.setup.searched or not (self._waiting and self._answered):
            return None
        waiting = [entry for entry in self._waiting if entry.id <= self._findings.present.ripe]
        arms = np.array([self.setup.position(entry.action) for entry in waiting], dtype=np.int64)
        found = lacking_results(arms, self._chances(waiting), self._trial.plays)
        return None if found is None else self.setup.arms[found]

    @cached_property
    def _findings(self) -> Findings | Searched:
        check_tables_work()
        undecided = self._contexts(self._waiting)
        if self.setup.searched:
            return Searched(self.setup, self._results, undecided, self._moment.corrected())
        return Findings(self.setup, self._results, undecided, self._belief, self._moment.corrected())

    @property
    def with_results(self) -> Setup:
        """All the rows that count, as logs."""
        return self._findings.present.with_results
