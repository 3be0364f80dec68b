"""The agent: decisions now, results whenever they come."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dobandit.data.logs.log import Log, read_logs, with_proxy_kinds
from dobandit.errors import DataError, ProblemError, whole_number
from dobandit.live.expiry import expiry_of
from dobandit.live.learner import Learner
from dobandit.live.ledger import Decision, Entry, Ledger, Memory, Progress, Report
from dobandit.policies.catalogue import resolve
from dobandit.policies.policy import Policy, Setup, generator
from dobandit.problems.problem import Arm, Problem, each_log

if TYPE_CHECKING:
    import polars as pl

    from dobandit.policies.transfer_view import Transfer

MAX_BATCH = 1_000_000


class Agent:
    """Chooses among a problem's arms, and learns from the results. Threads may share one, and processes a store."""

    def __init__(
        self,
        problem: Problem,
        logs: Log | Iterable[Log] = (),
        *,
        policy: str | Policy = "auto",
        arms: str | None = None,
        seed: int | None = None,
        store: str | PathLike[str] | None = None,
        expire_after: Any = None,
        default_reward: Any = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise ProblemError(f"An agent needs a db.Problem, not {type(problem).__name__}.")
        logs, chosen = each_log(logs), resolve(policy)
        problem = with_proxy_kinds(problem, logs)
        seed = (
            int(np.random.SeedSequence().generate_state(1)[0]) if seed is None else whole_number(seed, "seed")
        )
        setup = replace(Setup.of(problem, arms), logs=read_logs(logs, problem), seed=seed)
        expiry = expiry_of(expire_after, default_reward, setup.encoding)
        if store is None and expiry is None:
            self._begin(setup, chosen, Memory(chosen, setup))
            return
        from dobandit.live.store import database, definition, study

        # This comes first, so that no store is made if the policy refuses the problem.
        learner = Learner(chosen, setup, generator(seed))
        connection = database.Database(database.IN_MEMORY if store is None else store, must_exist=False)
        with connection.closed_on_error():
            definition.create(connection, defined := definition.Definition(setup, chosen, expiry))
            self._begin(setup, chosen, study.Study(connection, defined, learner))

    @classmethod
    def open(cls, store: str | PathLike[str], *, policy: Policy | str | None = None) -> Self:
        """Resume a study. A policy or estimator of your own must be given again."""
        from dobandit.live.store import database, definition, study

        agent, connection = cls.__new__(cls), database.Database(store, must_exist=True)
        with connection.closed_on_error():
            defined = definition.load(connection, policy)
            agent._begin(defined.setup, defined.policy, study.Study(connection, defined))
        return agent

    def _begin(self, setup: Setup, policy: Policy, ledger: Ledger) -> None:
        self.setup, self.problem, self.seed, self.policy = setup, setup.problem, setup.seed, policy
        self._ledger, self._lock = ledger, Lock()

    @property
    def arms(self) -> list[Arm]:
        return [dict(arm) for arm in self.setup.arms]

    def choose(self, context: Mapping[str, Any] | None = None) -> Decision:
        row = self.setup.encoding.context(context) if context is not None or self.problem.context else ()
        with self._lock:
            return self._ledger.decide((row,))[0]

    def choose_many(self, batch: Any, *, key: str | None = None) -> list[Decision]:
        """Several decisions before any result: give their number, or a table or list of contexts.

        With a store, repeating a call with the same `key` returns the same decisions.
        """
        if isinstance(batch, Integral):
            rows = [self.setup.encoding.context(None)] * whole_number(
                batch, "The number of decisions", most=MAX_BATCH
            )
        else:
            from dobandit.data.tables import records

            rows = [self.setup.encoding.context(context) for context in records(batch, MAX_BATCH)]
        with self._lock:
            return self._ledger.decide(rows, key)

    def update(self, decision: Decision | int, result: Mapping[str, Any]) -> None:
        """Learn a decision's result. Repeating it changes nothing, and a different one is refused."""
        with self._lock:
            self._ledger.record(((decision, result),))

    def update_many(self, results: Iterable[Report] | Mapping[int, Mapping[str, Any]]) -> int:
        """Learn pairs of a decision and its result, all or none. Returns how many were new."""
        reports: list[Any] = list(results.items() if isinstance(results, Mapping) else results)
        if not all(isinstance(report, tuple | list) and len(report) == 2 for report in reports):
            raise DataError("update_many takes pairs of a decision and its result.")
        with self._lock:
            return self._ledger.record(reports)

    def summary(
        self, *, context: Mapping[str, Any] | None = None, baseline: Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """For each arm: the results counted, its mean with a 95% interval, and its chance of being best.

        Without a context, means are averages over the contexts seen. If the data contradict an assumption, a last
        column says which.
        """
        import polars as pl

        from dobandit.analysis.summary import RECENT, snapshot, summarise, typical_contexts

        asked = None if context is None else [self.setup.encoding.context(context)]
        with self._lock:
            learner, _ = self._ledger.current()
            state, plays = snapshot(learner.state), learner.plays.copy()
            recent = [entry.context for entry in self._ledger.latest(RECENT if self.problem.context else 0)]
        contexts, weights = (
            typical_contexts(self.setup, recent)
            if asked is None
            else (np.array(asked, dtype=float), np.ones(1))
        )
        table, found = summarise(self.setup, state, plays, contexts, weights, baseline), self.contradictions()
        return table.with_columns(contradicted=pl.lit(" ".join(found))) if found else table

    def contradictions(self) -> list[str]:
        """The assumptions that the logs and results speak against, in words."""
        from dobandit.policies.assumptions import RECENT, contradicted

        with self._lock:
            state = self._ledger.current()[0].state
        answered = (
            [] if self.problem.has_proxy else [entry for entry in self.history(RECENT) if entry.observation]
        )
        observations = np.array([entry.observation for entry in answered], dtype=np.float64).reshape(
            -1, self.setup.encoding.width
        )
        return contradicted(
            self.setup, state, np.array([entry.arm for entry in answered], dtype=np.int64), observations
        )

    def transfer(self) -> Transfer | None:
        """For the default policy with a proxy: the inferred population, and how far the log is trusted."""
        if not self.problem.has_proxy:
            return None
        from dobandit.policies.transfer_view import transfer_of

        with self._lock:
            return transfer_of(self.problem, self._ledger.current()[0].state)

    def progress(self) -> Progress:
        """How many decisions there are, and how many have a result, have expired or are pending."""
        with self._lock:
            return self._ledger.current()[1]

    def history(self, most: int = sys.maxsize) -> list[Entry]:
        """The last decisions as policies see them, oldest first."""
        with self._lock:
            return self._ledger.latest(most)

    def export(self, path: str | PathLike[str] | None = None) -> pl.DataFrame:
        """The decisions that have results, as a table that `Log` reads. A path also gets it as CSV or Parquet."""
        from dobandit.live import sheets

        table = sheets.exported(self.setup, [entry for entry in self.history() if entry.observation])
        if path is not None:
            sheets.write(table, path)
        return table

    def close(self) -> None:
        """Release the store. Everything is saved already."""
        with self._lock:
            self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Agent: {self.policy.name} on {len(self.setup.arms):,} arms>"
