"""The agent: decisions now, results whenever they come."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from numbers import Integral
from struct import Struct
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dobandit.compiler.handle import Handle
from dobandit.errors import DataError, ProblemError, quote, whole_number
from dobandit.policies.catalogue import bad_choice, resolve, started
from dobandit.policies.policy import Policy, Setup, generator
from dobandit.problems.logs.discovery import with_proxy_kinds
from dobandit.problems.logs.log import Log, each_log, read_logs
from dobandit.problems.problem import Arm, Problem, label

if TYPE_CHECKING:
    import polars as pl

    from dobandit.policies.transfer_view import Transfer

MAX_BATCH = 1_000_000


class Decision(NamedTuple):
    id: int
    action: Arm


class Agent:
    """Chooses among a problem's arms, and learns from the results. Threads may share one."""

    def __init__(
        self,
        problem: Problem,
        *,
        logs: Log | Iterable[Log] = (),
        policy: str | Policy = "auto",
        arms: str | None = None,
        seed: int | None = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise ProblemError(f"An agent needs a db.Problem, not {type(problem).__name__}.")
        logs = each_log(logs)
        problem = self.problem = with_proxy_kinds(problem, logs)
        self.policy = resolve(policy)
        self.seed = (
            int(np.random.SeedSequence().generate_state(1)[0]) if seed is None else whole_number(seed, "seed")
        )
        self._setup = replace(Setup.of(problem, arms), logs=read_logs(logs, problem), seed=self.seed)
        self._arms, self._rows = self._setup.arms, self._setup.rows
        state = started(self.policy, self._setup)
        self._handle = Handle(state, generator(self.seed), len(self._rows.context_sizes), self._rows.width)
        self._observation = self._handle.observation.data.cast("B")
        self._pack = Struct(f"{self._rows.width}d").pack
        self._known: dict[int, list[float]] = {}
        self._lock = Lock()
        self._chosen: list[int] = []
        self._contexts: list[list[float]] = []
        self._results: dict[int, bytes] = {}
        self._plays = [0] * len(self._arms)

    @property
    def arms(self) -> list[Arm]:
        return [dict(arm) for arm in self._arms]

    def choose(self, context: Mapping[str, Any] | None = None) -> Decision:
        row = self._rows.context(context) if context is not None or self.problem.context else None
        with self._lock:
            return self._decide(row)

    def choose_many(self, batch: Any) -> list[Decision]:
        """Several decisions before any result: give their number, or a table or list of contexts."""
        if isinstance(batch, Integral):
            rows = [self._rows.context(None)] * whole_number(batch, "The number of decisions", most=MAX_BATCH)
        else:
            from dobandit.problems.tables import records

            rows = [self._rows.context(context) for context in records(batch, MAX_BATCH)]
        with self._lock:
            return [self._decide(row) for row in rows]

    def update(self, decision: Decision | int, result: Mapping[str, Any]) -> None:
        """Learn a decision's result. Repeating it changes nothing, and a different one is refused."""
        number = decision.id if isinstance(decision, Decision) else decision
        if (type(number) is not int and not isinstance(number, np.integer)) or not 0 < number <= len(
            self._chosen
        ):
            raise DataError(f"There is no decision {quote(number)}: {len(self._chosen):,} have been made.")
        arm = self._chosen[number - 1]
        action = self._arms[arm]
        if isinstance(decision, Decision) and decision.action != action:
            raise DataError(
                f"This agent's decision {number} was {label(action)}, not {label(decision.action)}."
            )
        if self._contexts:
            known = self._rows.known(action, self._contexts[number - 1])
        else:
            known = self._known.get(arm) or self._known.setdefault(arm, self._rows.known(action))
        packed = self._pack(*self._rows.observation(known, action, result))
        with self._lock:
            if (earlier := self._results.get(number)) is None:
                self._observation[:] = packed
                if self._contexts:
                    self._handle.context[:] = self._contexts[number - 1]
                self._handle.update(arm)
                self._results[number] = packed
                self._plays[arm] += 1
            elif earlier != packed:
                raise DataError(f"Decision {number} already has a different result, which stands.")

    def summary(
        self, *, context: Mapping[str, Any] | None = None, baseline: Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """For each arm: the results counted, its mean with a 95% interval, and its chance of being best.

        Without a context, means are averages over the contexts so far. If the data contradict an assumption,
        a last column says which.
        """
        import polars as pl

        from dobandit.live.summary import CONTEXTS, snapshot, summarise

        with self._lock:
            state, plays = snapshot(self._handle.state), self._plays.copy()
            contexts = self._contexts[:: len(self._contexts) // CONTEXTS + 1] or [
                self._handle.context * np.nan
            ]
        rows = np.array(contexts if context is None else [self._rows.context(context)], dtype=np.float64)
        table = summarise(self._setup, state, plays, rows, baseline)
        found = self.contradictions()
        return table.with_columns(contradicted=pl.lit(" ".join(found))) if found else table

    def contradictions(self) -> list[str]:
        """The assumptions that the logs and results speak against, in words."""
        from dobandit.policies.assumptions import RECENT, contradicted

        with self._lock:
            recent = list(islice(reversed(self._results.items()), RECENT))
        arms = np.array([self._chosen[number - 1] for number, _ in recent], dtype=np.int64)
        observations = np.frombuffer(b"".join(packed for _, packed in recent)).reshape(-1, self._rows.width)
        return contradicted(self._setup, self._handle.state, arms, observations)

    def transfer(self) -> Transfer | None:
        """For the default policy with a proxy: the inferred population, and how far the log is trusted."""
        from dobandit.policies.transfer_view import transfer_of

        with self._lock:
            return transfer_of(self.problem, self._handle.state)

    def __repr__(self) -> str:
        return (
            f"<Agent: {self.policy.name} on {len(self._arms):,} arms; "
            f"{len(self._chosen):,} decisions, {len(self._results):,} results>"
        )

    def _decide(self, context: list[float] | None) -> Decision:
        if context:
            self._handle.context[:] = context
        arm = self._handle.choose()
        if (type(arm) is not int and not isinstance(arm, np.integer)) or not 0 <= arm < len(self._arms):
            raise bad_choice(self.policy, arm, len(self._arms))
        if context:
            self._contexts.append(context)
        self._chosen.append(arm)
        return tuple.__new__(Decision, (len(self._chosen), self._arms[arm].copy()))
