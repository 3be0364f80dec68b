"""The fits that say what rows mean for the arms. Logs and a study's results are read alike, whoever chose them.

Each is made when it is first needed. `means.py` chooses among them.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from dobandit.analysis.adjustment.plan import are_mostly_logs, plan
from dobandit.analysis.adjustment.scores import Scores
from dobandit.analysis.bootstrap import Bootstrap
from dobandit.analysis.consequences import moved, shows_idle_lever, undirected, untested
from dobandit.analysis.contradictions import once_each
from dobandit.analysis.plug_in import Estimate, PlugIn
from dobandit.analysis.population import Group, Population, covariates, groups, population
from dobandit.analysis.question import Question
from dobandit.analysis.regressed import Fit, Regressed, tested
from dobandit.analysis.strata import strata_mends
from dobandit.arrays import Floats, parts
from dobandit.data.logs.counts import Counts, Lack, recorded_values
from dobandit.data.origins import origins
from dobandit.data.rows import NOT_OFFERED, Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.diagrams.graph import members
from dobandit.errors import TooLarge
from dobandit.models.regressions.assumed import Mend
from dobandit.models.regressions.bases import TINY
from dobandit.models.regressions.model import DECIDING
from dobandit.models.tables.start import start
from dobandit.models.tables.structure import suits_tables, table_sizes
from dobandit.models.weighting import weighted
from dobandit.problems.problem import Arm

MAX_ROWS = 1_000_000
"""Arms times groups in one table."""

_MOST_SOURCES = 32  # The number of formulas grows quickly with that of the different experiments.
_KEPT_BYTES = 100_000_000  # of rows whose scores' fits are kept, since a page asks several questions of them
_CHAINS, _SWEEPS = 128, 50  # The tables' draws come in so many parts, and the chains move on between them.
_STUDY_ROWS = 10_000  # The chains still cross what the rows leave open when they count as so many.


class Analysis:
    """`undecided` has the contexts of a study's decisions that have no result yet.

    With `by_design`, scores answer wherever they are valid, however much narrower a model's interval would be.
    """

    def __init__(self, setup: Setup, undecided: Floats | None = None, by_design: bool = False) -> None:
        self._as_read, self.problem, self.setup = setup, setup.problem, (setup := weighted(setup))
        self.by_design, self._is_logged = (
            by_design,
            not setup.searched and (by_design or are_mostly_logs(setup.logs)),
        )
        self._undecided = np.empty((0, len(self.problem.context))) if undecided is None else undecided
        self.rng = generator(setup.seed, Purpose.SUMMARY)
        self._populations: dict[bool, Population] = {}
        self._fits: dict[str, Fit] = {}
        self._views: dict[str, Regressed] = {}
        self._scores: dict[tuple[str, ...], Scores] = {}
        recorded = {self.problem.diagram.nodes[slot] for log in setup.logs for slot in log.slots}
        chosen_on = [name for log in setup.logs for name in log.chosen_on]
        self.has_tables = not setup.searched and suits_tables(self.problem, recorded, chosen_on)
        sizes = table_sizes(self.problem, recorded, chosen_on)
        # An arm that was chosen by context has few rows in the contexts where it lost, and unlucky ones.
        self._suits_formulas = (
            not setup.searched
            and sizes.small_causes
            and (sizes.small_reward or sizes.confounded)
            and not (self.problem.context and chosen_on)
            and len(origins(self.problem, setup.logs)) <= _MOST_SOURCES
        )

    def listing(self, arms: Sequence[Arm]) -> "Analysis":
        """Of some of the searched arms. It shares this one's fits."""
        # Worked out before the copy, so that each listing does not test the rows again.
        self.mends  # noqa: B018
        other = copy(self)
        other.setup, other._as_read, other._views = self.setup.listing(arms), self._as_read.listing(arms), {}
        other.rng = generator(self.setup.seed, Purpose.SUMMARY)
        for name in ("apart", "unadjusted"):
            vars(other).pop(name, None)
        return other

    @cached_property
    def mends(self) -> list[Mend]:
        """What the rows say against the assumptions, the strongest first."""
        return once_each(self._faults)

    @cached_property
    def has_formulas(self) -> bool:
        """They leave out a lever without a path to the reward, so they are void if the rows show it to matter."""
        return self._suits_formulas and not shows_idle_lever(self.setup, self._stratum_faults)

    @cached_property
    def unadjusted(self) -> "Analysis | None":
        """Without the variables that may as well be effects of a lever as its confounders, if there are any."""
        if not self._is_logged or not (slots := undirected(self.setup, self._faults)):
            return None
        logs = [
            replace(log, table=log.table.drop(map(str, members(slots)), strict=False))
            for log in self._as_read.logs
        ]
        return Analysis(replace(self._as_read, logs=logs), self._undecided, self.by_design)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        logs = self._mended.logs
        return Bootstrap(self.problem, logs, origins(self.problem, logs), self.rng)

    @cached_property
    def is_constant(self) -> bool:
        """Whether the reward is a number that has never varied, which says nothing about how it could."""
        return self.problem.reward_values is None and self.reward_range[1] - self.reward_range[0] < TINY

    @property
    def prefers_scores(self) -> bool:
        """To formulas, which cannot use logged propensities, and may rest on an independence that the rows deny."""
        return self.by_design or any(log.chosen_on_more for log in self.setup.logs) or bool(self._strata)

    @property
    def lacks(self) -> list[tuple[Lack, float]]:
        """Each with its log's part of all the rows."""
        sizes = list(map(len, self._as_read.logs))
        return [
            (lack, size / sum(sizes))
            for log, size in zip(self.setup.logs, sizes, strict=True)
            for lack in log.lacks
        ]

    @cached_property
    def apart(self) -> list["Analysis"]:
        """Of the old logs, and of the studies and blind experiments, if there are both."""
        old, fair = list[Counts](), list[Counts]()
        for read, log in zip(self._as_read.logs, self.setup.logs, strict=True):
            if len(read):
                (old if log.lacks or are_mostly_logs([log]) else fair).append(read)
        return [
            Analysis(replace(self._as_read, logs=own), self._undecided, self.by_design)
            for own in (old, fair)
            if old and fair
        ]

    def population(self, by_context: bool) -> Population:
        if by_context not in self._populations:
            others = [] if by_context else self._covariates
            slots = [self.setup.encoding.slots[name] for name in (*self.problem.context, *others)]
            # Fitted weights are noisy, so they show the population only where the rows as read do not.
            logs = [
                log if read.has_gaps(slots) or "weight" in read.table else read
                for read, log in zip(self._as_read.logs, self.setup.logs, strict=True)
            ]
            self._populations[by_context] = population(
                replace(self.setup, logs=logs), others, self._undecided, self.rng
            )
        return self._populations[by_context]

    def groups(self, question: Question) -> list[Group]:
        found = list(groups(self.setup, question, self.population(by_context=question.context is not None)))
        if len(found) * len(self.setup.arms) > MAX_ROWS:
            raise TooLarge(
                f"{len(found):,} groups of {len(self.setup.arms):,} arms pass the limit of {MAX_ROWS:,} rows. "
                "Ask for one context at a time."
            )
        return found

    def given(self, question: Question, group: Group) -> dict[str, float]:
        """The context variables that a group's means are conditional on. NaN stands for a range of numbers."""
        names, units = self.problem.context, group.population.units
        fixed = np.zeros(len(names), dtype=bool) if question.context is None else ~np.isnan(question.context)
        return {
            name: float(units[0, entry]) if name in self.problem.codes else np.nan
            for entry, name in enumerate(names)
            if fixed[entry] or name == question.by
        }

    def scores(self, names: tuple[str, ...]) -> Scores | None:
        """For the arms that set these variables, if their rows need adjusting, or their overlap measuring."""
        if names in self._scores:
            return self._scores[names]
        if not self._is_logged:
            return None
        found = plan(self.setup, names, self.mends, moved(self.setup, self._faults), self.by_design)
        if found is None or (self.has_tables and not found.adjusts):
            return None
        scores = Scores(self.setup, found, [self.setup.arms[place] for place in self.setup.by_set[names]])
        if not scores.sample.is_play.any():
            return None
        if sum(part.nbytes for own in (scores, *self._scores.values()) for part in own.sample) <= _KEPT_BYTES:
            self._scores[names] = scores
        return scores

    def plug_in_estimates(self, given: dict[str, float]) -> list[Estimate | None]:
        if not self.has_formulas or np.isnan(list(given.values())).any():
            return [None] * len(self.setup.arms)
        found: list[Estimate | None] = []
        for names, arms in groupby(self.setup.arms, key=tuple):
            plug_in = PlugIn(self.bootstrap, names, given)
            found += (plug_in.point(arm, doubted=bool(self._strata)) for arm in arms)
        return found

    def modelled(self, question: Question, own: Population, count: int, share: float) -> Floats:
        setup, rng = self.setup, self.rng
        rows = sum(map(len, setup.logs))
        if (
            self.has_tables
            and not self._strata
            and (tables := start(setup, _CHAINS, rng, min(rows, _STUDY_ROWS)))
        ):
            drawn = []
            for _ in range(_SWEEPS):
                tables.refresh(rng)
                drawn.append(tables.draw(rng, setup.actions, np.empty((1, 0)), -(-count // _SWEEPS))[0])
            return setup.encoding.sign * np.concatenate(drawn)[:count]
        return self.regressed(by_context=question.context is not None).draws(own, count, share)

    def forecasts(self, rows: Rows) -> Floats:
        """The score that the regressions expect of each of a study's rows, or NaN for a retired arm's."""
        units = rows.observations[:, [self.setup.encoding.slots[name] for name in self._given]]
        if self.setup.searched:
            return self.setup.encoding.sign * self._regressions.fit.at(units, rows.actions.values)
        arms, found = rows.actions.arms, np.empty(len(units))
        for part in parts(len(units), len(self.setup.arms)):
            found[part] = np.take_along_axis(
                self._regressions.central(units[part]), arms[part, None], axis=1
            )[:, 0]
        return np.where(arms == NOT_OFFERED, np.nan, self.setup.encoding.sign * found)

    @property
    def deciding(self) -> Regressed:
        """By context, and with the priors of a policy. The wide ones of intervals would favour little-known arms."""
        if self.problem.numeric_levers:  # A Gaussian process's prior serves both.
            return self.regressed(by_context=True)
        return self._view("deciding", lambda: Fit(self._mended, self.problem.context, self.mends, DECIDING))

    def regressed(self, by_context: bool) -> Regressed:
        """Unless they are `by_context`, its units hold the other covariates too."""
        if by_context and self._covariates:
            return self._view("by context", lambda: Fit(self._mended, self.problem.context, self.mends))
        return self._regressions

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        values = recorded_values(self.setup.logs, self.setup.encoding.slots[self.problem.reward])
        return float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))

    @cached_property
    def reward_spread(self) -> float:
        columns = [log.column(self.setup.encoding.slots[self.problem.reward]) for log in self.setup.logs]
        scores = self.setup.encoding.score(np.concatenate(columns))
        counts = np.concatenate([log.table["count"].to_numpy() for log in self.setup.logs])[~np.isnan(scores)]
        return float(np.cov(scores[~np.isnan(scores)], aweights=counts, ddof=0)) ** 0.5

    @cached_property
    def _faults(self) -> list[Mend]:
        """One wrong assumption may show in several."""
        if self.has_tables:
            return self._stratum_faults
        found = (
            tested(self.setup, self._given, self._strata) if self._is_logged else self._regressions.fit.mends
        )
        return [*self._stratum_faults, *found]

    @cached_property
    def _strata(self) -> list[Mend]:
        return once_each(self._stratum_faults)

    @cached_property
    def _stratum_faults(self) -> list[Mend]:
        """Without tables, means are averaged over the given variables' own rows, however these depend on each other."""
        free = (
            []
            if self.has_tables or self._suits_formulas
            else [*self.problem.context, *covariates(self.setup)]
        )
        # Weighting for gaps ties the complete variables a little.
        if any(not lack.of_chances for lack, _ in self.lacks):
            slots = self.setup.encoding.slots
            free = [
                *free,
                *(
                    name
                    for name in slots
                    if not any(log.has_gaps([slots[name]]) for log in self._as_read.logs)
                ),
            ]
        return strata_mends(self.problem, self.setup.logs, free)

    @cached_property
    def _mended(self) -> Setup:
        """Where an old log differs from a study's rows, those speak for the present. Any other log may differ too."""
        shifted = [self.problem.diagram.nodes[mend.variable] for mend in self._strata if mend.kind == "shift"]
        if not (shifted and self.setup.logs[-1].is_study):
            return self.setup
        *old, last = self.setup.logs
        return replace(
            self.setup,
            logs=[
                *(replace(log, shifted=tuple(dict.fromkeys([*log.shifted, *shifted]))) for log in old),
                last,
            ],
        )

    @cached_property
    def _given(self) -> list[str]:
        return [*self.problem.context, *self._covariates]

    @cached_property
    def _covariates(self) -> list[str]:
        return covariates(self.setup, moved(self.setup, self._stratum_faults) | untested(self.setup))

    @property
    def _regressions(self) -> Regressed:
        return self._view(
            "whole", lambda: Fit(self._mended, self._given, self.mends if self._is_logged else self._strata)
        )

    def _view(self, name: str, fit: Callable[[], Fit]) -> Regressed:
        if name not in self._fits:
            self._fits[name] = fit()
        return self._views.setdefault(name, Regressed(self.setup, self._fits[name]))
