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
    """Chooses among a problem's arms, and learns from the results.

    An arm is a dict of the variables to set and their values. Threads may share an agent, and processes may
    share its store. As a context manager, it closes the store on exit.

    Parameters
    ----------
    problem
        The diagram, the reward and what may be set.
    logs
        A `Log` of old rows to start from, or several.
    policy
        How arms are chosen: a `Policy`, or the name of a built-in one. `"auto"` is `CausalPosterior`, or
        `ProxyTransport` if the problem has a proxy. `"random"` chooses uniformly.
    arms
        The kind of arms on offer, as for `Problem.intervention_sets`.
    seed
        The same seed and results give the same decisions. Without one, a seed is drawn at random.
    floor
        The share of decisions, from 0 to 1, that is spread evenly over the arms. No propensity is then below
        `floor / len(agent.arms)`.
    goal
        `"reward"` earns most while the study runs, and `"best"` finds the best arm soonest.
    store
        A new SQLite file, or a `postgresql://` URL, in which to keep the study. Without one, it is in memory.
    expire_after, default_reward
        A decision that has no result after this long counts as having got this reward, until its result comes.
        The time is text such as `"2 days"`, a `timedelta` or a number of seconds. Give both or neither.

    Attributes
    ----------
    problem, goal, floor
        The study's terms, as last amended.
    arms
        The arms on offer. The list is empty if they are searched instead, because a lever is a number or the
        arms are too many to list.
    policy
        The `Policy` that chooses.
    seed
        The seed that was given or drawn.

    Methods
    -------
    open, choose, choose_many, update, update_many, correct, correct_many, amend
    summary, recommend, recommend_many, contradictions, transfer, progress, export, close

    Examples
    --------
    >>> import dobandit as db
    >>> agent = db.Agent(db.Problem("price -> sale", "sale", levels={"price": [9, 12]}), seed=0)
    >>> decision = agent.choose()
    >>> decision.action in agent.arms
    True
    >>> agent.update(decision, {"sale": 1})
    >>> agent.progress()
    Progress(decisions=1, results=1, expired=0)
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
        """Resume a study from its store.

        Parameters
        ----------
        store
            The SQLite file or `postgresql://` URL with which the study was started.
        policy
            A store holds no code, so give the policy again if it is your own or has an estimator of yours.

        Returns
        -------
        An agent that carries on where the study stands.
        """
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
        """Make the next decision.

        Parameters
        ----------
        context
            If the problem has a context, the value of each of its variables, with `None` for one that is not known.
        unit
            Whom the decision is for, such as a customer's name or number. A unit that returns gets its earlier
            decision again, unless that arm has been retired.

        Returns
        -------
        A `Decision`. Carry out its `action`, and give the result to `Agent.update`.
        """
        return self._keeper.decide((context,), None if unit is None else (unit_of(unit),))[0]

    def choose_many(
        self, batch: Any, *, units: Iterable[str | int | None] | None = None, key: str | None = None
    ) -> list[Decision]:
        """Make up to a million decisions at once, before any of their results.

        Parameters
        ----------
        batch
            The number of decisions, a list of their contexts, or a table with a context in each row. A table's
            other columns are ignored.
        units
            Each decision's unit, as for `Agent.choose`, or `None` where it has none.
        key
            A name for this request, which makes it safe to retry: the same key returns the same decisions. It
            needs a store.

        Returns
        -------
        A list with a `Decision` for each member of the batch, in order.
        """
        contexts: Sequence[Any]
        if isinstance(batch, Integral):
            contexts = [None] * whole_number(batch, "The number of decisions", most=MAX_BATCH)
        else:
            from dobandit.data.tables import records

            contexts = records(batch, MAX_BATCH)
            if contexts and contexts is not batch:  # It was a table, which may have other columns too.
                names = self.problem.context
                if contexts[0].keys() > set(names):
                    contexts = [{name: row[name] for name in names} for row in contexts]
        return self._keeper.decide(contexts, None if units is None else units_of(units, len(contexts)), key)

    def update(self, decision: Decision | int, result: Mapping[str, Any]) -> None:
        """Learn a decision's result. Results may come late, and in any order.

        Parameters
        ----------
        decision
            A `Decision`, or its id.
        result
            The value of the reward, and of any other variables that were recorded, by name. Sending the same
            result again changes nothing.

        Raises
        ------
        Conflict
            The decision already has a different result. Use `Agent.correct` to replace it.
        DataError
            The result lacks the reward, does not fit the problem, or contradicts the decision's action.
        """
        self._keeper.record(((decision, result),))

    def update_many(self, results: Iterable[Report] | Mapping[int, Mapping[str, Any]]) -> int:
        """Learn several results. If one is refused, none is recorded.

        Parameters
        ----------
        results
            Pairs of a decision and its result, as for `Agent.update`, or a dict of results by id.

        Returns
        -------
        The number of results that were new.
        """
        return self._keeper.record(_pairs(results, "update_many"))

    def correct(self, decision: Decision | int, result: Mapping[str, Any]) -> None:
        """Replace a decision's result, or record its first. A store keeps every version.

        Parameters
        ----------
        decision
            A `Decision`, or its id.
        result
            The whole new result. Nothing carries over from the old one, so it needs the reward too.
        """
        self._keeper.record(((decision, result),), correcting=True)

    def correct_many(self, results: Iterable[Report] | Mapping[int, Mapping[str, Any]]) -> int:
        """Replace several results. If one is refused, none is replaced.

        Parameters
        ----------
        results
            Pairs of a decision and its result, as for `Agent.correct`, or a dict of results by id.

        Returns
        -------
        The number of results that were new or different.
        """
        return self._keeper.record(_pairs(results, "correct_many"), correcting=True)

    def amend(
        self,
        problem: Problem | Callable[[Problem], Problem | None] | None = None,
        *,
        goal: str | None = None,
        floor: float | None = None,
    ) -> Amendment:
        """Change the arms, costs, goal or floor of a running study.

        Its ids and results carry on, and the policy learns them again. See `docs/changes.md` for what may change.

        Parameters
        ----------
        problem
            A problem with the same diagram, reward and context. A variable whose levels it does not state keeps
            those that it has. If several processes amend, give a function from the present problem to the new
            one, so that none undoes another's change.
        goal, floor
            As for `Agent`. By default they stay as they are.

        Returns
        -------
        An `Amendment`, which lists what changed.

        Examples
        --------
        >>> import dobandit as db
        >>> agent = db.Agent(db.Problem("price -> sale", "sale", levels={"price": [9, 12]}))
        >>> agent.amend(agent.problem.replace(levels={"price": [9, 10, 12]})).added
        [{'price': 10}]
        """
        goal = None if goal is None else goal_of(goal)
        floor = None if floor is None else share(floor, "floor")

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
        """Tabulate what the logs and results so far say about each arm.

        The intervals hold for one look. To know when to stop, use `Agent.recommend`.

        Parameters
        ----------
        context
            The context within which the means hold. Without one, they are averages over all the contexts seen.
        baseline
            An arm to compare with. The table then has each arm's `difference` from it, with an interval.
        by
            A context variable. Each of its levels, or each quarter of its values, gets a row for every arm.
        of
            Another recorded variable, whose means take the place of the reward's.

        Returns
        -------
        A Polars frame with a row for each `arm`: its `plays`, its `mean` reward before costs with a 95% interval
        from `low` to `high`, and its `chance_best` after costs. If the rows contradict an assumption, the column
        `contradicted` says which. See `docs/summaries.md` for every column.

        Examples
        --------
        >>> import dobandit as db
        >>> agent = db.Agent(db.Problem("price -> sale", "sale"), seed=0)
        >>> agent.update_many((decision, {"sale": 0}) for decision in agent.choose_many(10))
        10
        >>> table = agent.summary()
        >>> table["arm"].to_list(), table["plays"].sum()
        (['do(price=0)', 'do(price=1)'], 10)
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
        """Name the arm to ship, and say whether the study has settled that.

        You may ask as often as you like, and stop once it is settled. See `docs/verdicts.md` for what that rests on.

        Parameters
        ----------
        context
            The context to recommend for. Without one, the answer is the best single arm over the contexts seen.
        baseline
            An arm to compare with. The answer then has the `difference` from it.
        tolerance
            A shortfall, in the reward's units, that does not matter to you. Without one, a tie is never settled.

        Returns
        -------
        A `Recommendation`.

        Examples
        --------
        >>> import dobandit as db
        >>> agent = db.Agent(db.Problem("coupon -> sale", "sale"), goal="best", seed=0)
        >>> for decision in agent.choose_many(400):
        ...     buys = decision.action["coupon"] == 1 and decision.id % 2 == 1
        ...     agent.update(decision, {"sale": buys})
        >>> found = agent.recommend()
        >>> found.action, found.settled
        ({'coupon': 1}, True)
        """
        return self.reading().recommend(context, baseline, tolerance)

    def recommend_many(self, contexts: Any, baseline: Mapping[str, Any] | None = None) -> pl.DataFrame:
        """Name the best arm for each of many contexts, and say what following that rule is worth.

        Parameters
        ----------
        contexts
            A list of contexts, or a table with one in each row. Other columns are ignored.
        baseline
            An arm to compare with. The table then has the rule's `difference` from it.

        Returns
        -------
        A Polars frame with a row for each context: its best `action` after costs, and that arm's `mean` reward.
        Every row also has the rule's `value` over all these contexts and its `lead` over the best `single_arm`.
        `value`, `lead` and `difference` have 95% intervals, as in `lead_low` and `lead_high`.
        """
        from dobandit.data.tables import records

        return self.reading().recommend_many(records(contexts, MAX_BATCH), baseline)

    def contradictions(self) -> list[str]:
        """Return a sentence for each assumption that the logs and results speak against, such as a missing edge."""
        return self.reading().contradictions()

    def transfer(self) -> Transfer | None:
        """Report what `ProxyTransport` has inferred about the present population.

        Returns
        -------
        A named tuple, or `None` under another policy or without a usable log. `shares` is a table of each hidden
        value's share in the log and as inferred now. `explained` is how much of the hidden context's variation the
        proxy explains. `covered` is the share of the population that lies within the log's range, and `trust` is
        the chance that the log's rewards still roughly hold.
        """
        return self.reading().transfer

    def reading(self) -> Reading:
        from dobandit.live.reading import Reading

        ledger = self.ledger()
        setup, floor = ledger.terms.setup, ledger.terms.floor
        settings = {
            "study": self._keeper.name,
            "policy": self.policy.name,
            "floor": floor,
            "goal": setup.goal,
        }
        return Reading(setup, ledger, settings)

    def ledger(self) -> Ledger:
        return self._keeper.ledger()

    def progress(self) -> Progress:
        """Count the study's decisions.

        Returns
        -------
        A named tuple with the number of `decisions`, of `results`, and of decisions that have `expired` and count
        with the default reward. Its property `pending` is the number that remain.
        """
        return self._keeper.progress()

    def history(self, limit: int | None = None) -> list[Entry]:
        """Every decision, or the first `limit`, with its context and result as policies see them."""
        return self.ledger().history(None if limit is None else whole_number(limit, "limit"))

    def export(self, path: str | PathLike[str] | None = None) -> pl.DataFrame:
        """Tabulate the decisions that have results, as a log for another study.

        Parameters
        ----------
        path
            A new CSV, TSV or Parquet file to write the table to as well. An existing file is never overwritten.

        Returns
        -------
        A Polars frame with a row for each result, in the order of the ids. It says what was set, on what that was
        chosen and with which propensity, so `Log` reads it with no keywords.
        """
        from dobandit.live import sheets

        ledger = self.ledger()
        answered = [entry for entry in ledger.history() if entry.observation]
        table = sheets.exported(ledger.terms.setup, answered, self._keeper.keeps_times)
        if path is not None:
            check_tables_work()
            sheets.write(table, path)
        return table

    def close(self) -> None:
        """Release the store, if there is one. Everything in it is saved already."""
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
