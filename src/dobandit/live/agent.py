"""The agent: decisions now, results whenever they come."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dobandit.data.forks import check_tables_work
from dobandit.data.logs.log import Log, read_logs, with_proxy_kinds
from dobandit.data.setup import Setup, goal_of
from dobandit.errors import DataError, ProblemError, whole_number
from dobandit.live.expiry import expiry_of
from dobandit.live.ledger import Ledger
from dobandit.live.memory import Memory
from dobandit.live.records import Decision, Entry, Progress, Report
from dobandit.live.terms import Terms
from dobandit.policies.catalogue import resolve
from dobandit.policies.policy import Policy
from dobandit.problems.levels import share
from dobandit.problems.problem import Arm, Problem, each_log

if TYPE_CHECKING:
    import polars as pl

    from dobandit.analysis.recommendation import Recommendation
    from dobandit.live.reading import Reading
    from dobandit.models.proxy.transfer import Transfer

MAX_BATCH = 1_000_000


class Agent:
    """Chooses among a problem's arms, and learns from the results. Threads may share one, and processes a store.

    Parameters
    ----------
    problem
        The diagram, the reward and what may be set.
    logs
        Old rows to start from.
    policy
        The name of a built-in policy, or a `Policy`.
    arms
        `"pomis"`, `"mis"` or `"all"`. By default, the smallest family that is known to hold the best arm.
    seed
        The same seed and results give the same decisions. Without one, it is drawn and kept as `agent.seed`.
    floor
        The share of decisions that is uniform over the arms, so that no propensity is below it over their number.
    goal
        `"reward"` earns most while the study runs. `"best"` reaches a verdict soonest.
    store
        A new SQLite file, or a `postgresql://` URL, in which the study is kept.
    expire_after, default_reward
        A decision that has no result after this long counts as having got this reward, until its result comes.

    Examples
    --------
    >>> agent = Agent(Problem("price -> sale", "sale"), floor=0.1, seed=0)
    >>> decision = agent.choose()
    >>> decision.propensity >= 0.05
    True
    >>> agent.update(decision, {"sale": 1})
    """

    def __init__(
        self,
        problem: Problem,
        logs: Log | Iterable[Log] = (),
        *,
        policy: str | Policy = "auto",
        arms: str | None = None,
        seed: int | None = None,
        floor: float = 0.0,
        goal: str = "reward",
        store: str | PathLike[str] | None = None,
        expire_after: Any = None,
        default_reward: Any = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise ProblemError(f"An agent needs a db.Problem, not {type(problem).__name__}.")
        logs, chosen, floor = each_log(logs), resolve(policy), share(floor, "floor")
        if logs:
            check_tables_work()
        problem = with_proxy_kinds(problem, logs)
        seed = (
            int(np.random.SeedSequence().generate_state(1)[0]) if seed is None else whole_number(seed, "seed")
        )
        setup = replace(Setup.of(problem, arms), logs=read_logs(logs, problem), seed=seed, goal=goal_of(goal))
        terms = Terms(setup, chosen, floor, expiry_of(expire_after, default_reward, setup.encoding))
        if store is None:
            self._begin(terms, Memory(terms))
        else:
            from dobandit.live.store.study import Study

            self._begin(terms, Study.create(store, terms))

    @classmethod
    def open(cls, store: str | PathLike[str], *, policy: Policy | str | None = None) -> Self:
        """Resume a study. A policy or estimator of your own must be given again."""
        from dobandit.live.store.study import Study

        agent, study = cls.__new__(cls), Study.open(store, policy)
        agent._begin(study.terms, study)
        return agent

    def _begin(self, terms: Terms, ledger: Ledger) -> None:
        self.setup, self.policy, self.floor, self._ledger = terms.setup, terms.policy, terms.floor, ledger
        self.problem, self.seed = terms.setup.problem, terms.setup.seed

    @property
    def arms(self) -> list[Arm]:
        return [dict(arm) for arm in self.setup.arms]

    def choose(self, context: Mapping[str, Any] | None = None) -> Decision:
        """The next decision. A problem with a context needs a value, or `None`, for each of its variables."""
        row = self.setup.encoding.context(context) if context is not None or self.problem.context else ()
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
        return self._ledger.decide(rows, key)

    def update(self, decision: Decision | int, result: Mapping[str, Any]) -> None:
        """Learn a decision's result. Repeating it changes nothing, and a different one is refused."""
        self._ledger.record(((decision, result),))

    def update_many(self, results: Iterable[Report] | Mapping[int, Mapping[str, Any]]) -> int:
        """Learn pairs of a decision and its result, all or none. Returns how many were new."""
        reports: list[Any] = list(results.items() if isinstance(results, Mapping) else results)
        if not all(isinstance(report, tuple | list) and len(report) == 2 for report in reports):
            raise DataError("update_many takes pairs of a decision and its result.")
        return self._ledger.record(reports)

    def summary(
        self,
        *,
        context: Mapping[str, Any] | None = None,
        baseline: Mapping[str, Any] | None = None,
        by: str | None = None,
        of: str | None = None,
    ) -> pl.DataFrame:
        """For each arm: the results counted, its mean with a 95% interval, and its chance of being best.

        Parameters
        ----------
        context
            The context within which the means hold. Without one, they are averages over all the contexts seen.
        baseline
            An arm from which each arm's difference is added.
        by
            A context variable. Each of its levels, or each quarter of its values, gets a row for every arm.
        of
            Another recorded variable, whose means take the place of the reward's.

        Returns
        -------
        A table. If the data contradict an assumption, a last column says which.

        Examples
        --------
        >>> agent = Agent(Problem("{price member} -> sale", "sale", context=["member"]))
        >>> agent.summary(by="member")["member", "arm"].row(1)
        (0, 'do(price=1)')
        """
        import polars as pl

        reading = self.reading()
        table, found = reading.summary(context, baseline, by, of), reading.contradictions()
        return table.with_columns(contradicted=pl.lit(" ".join(found))) if found else table

    def recommend(
        self,
        context: Mapping[str, Any] | None = None,
        baseline: Mapping[str, Any] | None = None,
        tolerance: float = 0,
    ) -> Recommendation:
        """The arm to ship, and whether the study has settled that.

        Parameters
        ----------
        context
            The context to recommend for. Without one, it is the best single arm over the contexts seen.
        baseline
            An arm over which the lead is added.
        tolerance
            A shortfall, in the reward's units, that does not matter. With one, a tie can be settled too.

        Returns
        -------
        The `action`, its `mean` from `low` to `high`, and `settled`: at 95%, however often one looks, no other arm
        beats it by more than the tolerance. As text it is one sentence.

        Examples
        --------
        >>> agent = Agent(Problem("price -> sale", "sale"), goal="best", seed=0)
        >>> for decision in agent.choose_many(400):
        ...     agent.update(decision, {"sale": decision.id % 2 * decision.action["price"]})
        >>> found = agent.recommend()
        >>> found.action, found.settled
        ({'price': 1}, True)
        """
        return self.reading().recommend(context, baseline, tolerance)

    def recommend_many(self, contexts: Any, baseline: Mapping[str, Any] | None = None) -> pl.DataFrame:
        """The rule to ship: for each row of a table or list of contexts, the best `action` and its `mean`.

        Every row also has the rule's `value` over these contexts and its `lead` over the best single arm, and with a
        baseline its `difference` from that arm, each with a 95% interval.
        """
        from dobandit.data.tables import records

        return self.reading().recommend_many(records(contexts, MAX_BATCH), baseline)

    def contradictions(self) -> list[str]:
        """The assumptions that the logs and results speak against, in words."""
        return self.reading().contradictions()

    def transfer(self) -> Transfer | None:
        """For the default policy with a proxy: the inferred population, and how far the log is trusted."""
        return self.reading().transfer

    def reading(self) -> Reading:
        from dobandit.live.reading import Reading

        return Reading(self.setup, self._ledger, {"policy": self.policy.name, "floor": self.floor})

    def progress(self) -> Progress:
        """How many decisions there are, and how many have a result, have expired or are pending."""
        return self._ledger.progress()

    def history(self) -> list[Entry]:
        """Every decision, with its context and result as policies see them."""
        return self._ledger.entries(1, self.progress().decisions)

    def export(self, path: str | PathLike[str] | None = None) -> pl.DataFrame:
        """The decisions that have results, as a table that `Log` reads. A path also gets it as CSV or Parquet."""
        from dobandit.live import sheets

        answered = [entry for entry in self.history() if entry.observation]
        table = sheets.exported(self.setup, answered, self._ledger.keeps_times)
        if path is not None:
            check_tables_work()
            sheets.write(table, path)
        return table

    def close(self) -> None:
        """Release the store. Everything is saved already."""
        self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Agent: {self.policy.name} on {len(self.setup.arms):,} arms>"
