"""The agent: decisions now, results whenever they come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dobandit.data.forks import check_tables_work
from dobandit.data.logs.log import Log, read_logs, with_proxy_kinds
from dobandit.data.setup import Setup, goal_of
from dobandit.errors import DataError, ProblemError, whole_number
from dobandit.live.amendment import Amendment, amended
from dobandit.live.expiry import expiry_of
from dobandit.live.ledger import Keeper, Ledger
from dobandit.live.memory import Memory
from dobandit.live.records import Decision, Entry, Progress, Report
from dobandit.live.terms import Terms
from dobandit.live.units import unit_of, units_of
from dobandit.policies.catalogue import resolve
from dobandit.policies.policy import Policy
from dobandit.problems.numbers import share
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
        terms = Terms(setup, chosen, floor, expiry_of(expire_after, default_reward, setup.encoding), arms)
        if store is None:
            self._begin(Memory(terms))
        else:
            from dobandit.live.store.study import Study

            self._begin(Study.create(store, terms))

    @classmethod
    def open(cls, store: str | PathLike[str], *, policy: Policy | str | None = None) -> Self:
        """Resume a study. A policy or estimator of your own must be given again."""
        from dobandit.live.store.study import Study

        agent = cls.__new__(cls)
        agent._begin(Study.open(store, policy))
        return agent

    def _begin(self, keeper: Keeper) -> None:
        terms = keeper.terms()
        self.policy, self.seed, self._keeper = terms.policy, terms.setup.seed, keeper

    @property
    def setup(self) -> Setup:
        """As last amended, like all that follows from it. With a store, each look asks the store."""
        return self._keeper.terms().setup

    @property
    def problem(self) -> Problem:
        return self.setup.problem

    @property
    def arms(self) -> list[Arm]:
        """Empty where they are searched, since a lever is a number or they are too many to list."""
        return [dict(arm) for arm in self.setup.arms]

    @property
    def goal(self) -> str:
        return self.setup.goal

    @property
    def floor(self) -> float:
        return self._keeper.terms().floor

    def choose(self, context: Mapping[str, Any] | None = None, *, unit: str | int | None = None) -> Decision:
        """The next decision. A problem with a context needs a value, or `None`, for each of its variables.

        A `unit`, such as a customer's name, gets its earlier decision again, unless that arm has been retired.
        """
        return self._keeper.decide((context,), None if unit is None else (unit_of(unit),))[0]

    def choose_many(
        self, batch: Any, *, units: Iterable[str | int | None] | None = None, key: str | None = None
    ) -> list[Decision]:
        """Several decisions before any result: give their number, a list of contexts, or a table that holds them.

        `units` has each one's unit. With a store, repeating a call with the same `key` returns the same decisions.
        """
        contexts: Sequence[Any]
        if isinstance(batch, Integral):
            contexts = [None] * whole_number(batch, "The number of decisions", most=MAX_BATCH)
        else:
            from dobandit.data.tables import records

            contexts = records(batch, MAX_BATCH)
            if contexts is not batch and contexts and contexts[0].keys() > set(names := self.problem.context):
                contexts = [{name: row[name] for name in names} for row in contexts]
        return self._keeper.decide(contexts, None if units is None else units_of(units, len(contexts)), key)

    def update(self, decision: Decision | int, result: Mapping[str, Any]) -> None:
        """Learn a decision's result. Repeating it changes nothing, and a different one is refused."""
        self._keeper.record(((decision, result),))

    def update_many(self, results: Iterable[Report] | Mapping[int, Mapping[str, Any]]) -> int:
        """Learn pairs of a decision and its result, all or none. Returns how many were new."""
        return self._keeper.record(_pairs(results, "update_many"))

    def correct(self, decision: Decision | int, result: Mapping[str, Any]) -> None:
        """Make this the decision's whole result, in place of any that it has. A store keeps both."""
        self._keeper.record(((decision, result),), correcting=True)

    def correct_many(self, results: Iterable[Report] | Mapping[int, Mapping[str, Any]]) -> int:
        """Correct pairs of a decision and its result, all or none. Returns how many changed anything."""
        return self._keeper.record(_pairs(results, "correct_many"), correcting=True)

    def amend(
        self,
        problem: Problem | Callable[[Problem], Problem | None] | None = None,
        *,
        goal: str | None = None,
        floor: float | None = None,
    ) -> Amendment:
        """Change the study's terms. Its ids and rows carry on, and the policy learns them again.

        Parameters
        ----------
        problem
            The same diagram, reward and context, with new levels, `settable` or costs. A variable whose levels it
            does not state keeps those that it has. A function of the present problem undoes no other process's change.
        goal, floor
            As for a new agent.

        Returns
        -------
        The arms `added` and `retired`, and what else has `changed`.

        Examples
        --------
        >>> agent = Agent(Problem("price -> sale", "sale", levels={"price": [9, 12]}))
        >>> agent.amend(agent.problem.replace(levels={"price": [9, 10, 12]})).added
        [{'price': 10}]
        """
        goal, floor = (
            None if goal is None else goal_of(goal),
            None if floor is None else share(floor, "floor"),
        )

        def change(terms: Terms) -> Terms:
            new = problem(terms.setup.problem) if callable(problem) else problem
            if new is not None and not isinstance(new, Problem):
                raise ProblemError(f"amend takes a db.Problem, not {type(new).__name__}.")
            return amended(terms, new, goal, floor)

        return Amendment.between(*self._keeper.amend(change))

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

        ledger = self.ledger()
        setup, floor = ledger.terms.setup, ledger.terms.floor
        return Reading(setup, ledger, {"policy": self.policy.name, "floor": floor, "goal": setup.goal})

    def ledger(self) -> Ledger:
        return self._keeper.ledger()

    def progress(self) -> Progress:
        """How many decisions there are, and how many have a result, have expired or are pending."""
        return self._keeper.progress()

    def history(self, limit: int | None = None) -> list[Entry]:
        """Every decision, or the first `limit`, with its context and result as policies see them."""
        ledger = self.ledger()
        made = ledger.moment().progress.decisions
        return ledger.entries(1, made if limit is None else min(made, whole_number(limit, "limit")))

    def export(self, path: str | PathLike[str] | None = None) -> pl.DataFrame:
        """The decisions that have results, as a table that `Log` reads. A path also gets it as CSV or Parquet."""
        from dobandit.live import sheets

        ledger = self.ledger()
        answered = [entry for entry in ledger.history() if entry.observation]
        table = sheets.exported(ledger.terms.setup, answered, self._keeper.keeps_times)
        if path is not None:
            check_tables_work()
            sheets.write(table, path)
        return table

    def close(self) -> None:
        """Release the store. Everything is saved already."""
        self._keeper.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Agent: {self.policy.name} on {self.setup.in_words}>"


def _pairs(results: Iterable[Report] | Mapping[int, Mapping[str, Any]], caller: str) -> list[Report]:
    reports: list[Any] = list(results.items() if isinstance(results, Mapping) else results)
    if not all(isinstance(report, tuple | list) and len(report) == 2 for report in reports):
        raise DataError(f"{caller} takes pairs of a decision and its result.")
    return reports
