"""What rows say about each arm. Logs and a study's results are read alike, whichever policy chose them.

Where tables are small, an arm's mean comes from its formulas, which assume nothing beyond the diagram. Other arms, and
all larger problems, get draws from a model that is fitted afresh: the tables, or a regression for each variable.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dobandit.analysis.answers import Answer, Answers
from dobandit.analysis.bootstrap import REPLICATES, Bootstrap
from dobandit.analysis.contradictions import once_each
from dobandit.analysis.population import Group, Population, covariates, groups, population
from dobandit.analysis.question import Question
from dobandit.analysis.regressed import Regressed
from dobandit.analysis.strata import strata_mends
from dobandit.arrays import Floats
from dobandit.data.logs.counts import recorded_values
from dobandit.data.origins import origins
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import TooLarge
from dobandit.models.regressions.assumed import Mend
from dobandit.models.regressions.bases import TINY
from dobandit.models.tables.start import start
from dobandit.models.tables.structure import suits_tables, table_sizes

MAX_ROWS = 1_000_000
"""Arms times groups in one table."""

_MOST_SOURCES = 32  # The number of formulas grows quickly with that of the different experiments.
_CHAINS, _SWEEPS = 128, 50  # The tables' draws come in so many parts, and the chains move on between them.
_STUDY_ROWS = 10_000  # The chains still cross what the rows leave open when they count as so many.
_VALUES = 5_000_000  # With very many arms, fewer draws keep memory bounded.
_FEW_ARMS, _MORE_DRAWS = 8, 4_000  # So few arms can afford more draws, which steady the ends of an interval.


class Means(NamedTuple):
    """The arms' mean rewards in one group."""

    group: Group
    centres: Floats
    draws: Floats  # [draw, arm]
    answers: list[Answer | None]
    """For each arm, what its formulas gave, if that was used."""


class Analysis:
    """`undecided` has the contexts of a study's decisions that have no result yet."""

    def __init__(self, setup: Setup, undecided: Floats | None = None) -> None:
        self.setup, self.problem = setup, setup.problem
        self._undecided = np.empty((0, len(self.problem.context))) if undecided is None else undecided
        self._rng = generator(setup.seed, Purpose.SUMMARY)
        recorded = {
            self.problem.diagram.nodes[int(slot)]
            for log in setup.logs
            for slot in log.table.columns
            if slot.isdigit()
        }
        chosen_on = [name for log in setup.logs for name in log.chosen_on]
        self._has_tables = suits_tables(self.problem, recorded, chosen_on)
        sizes = table_sizes(self.problem, recorded, chosen_on)
        # An arm that was chosen by context has few rows in the contexts where it lost, and unlucky ones.
        self.has_formulas = (
            sizes.small_causes
            and (sizes.small_reward or sizes.confounded)
            and not (self.problem.context and chosen_on)
            and len(origins(self.problem, setup.logs)) <= _MOST_SOURCES
        )

    @cached_property
    def mends(self) -> list[Mend]:
        """What the rows say against the assumptions, the strongest first."""
        return self._strata if self._has_tables else once_each([*self._strata, *self._regressions.mends])

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.problem, self.setup.logs, origins(self.problem, self.setup.logs), self._rng)

    @cached_property
    def is_constant(self) -> bool:
        """Whether the reward is a number that has never varied, which says nothing about how it could."""
        return self.problem.reward_values is None and self._reward_range[1] - self._reward_range[0] < TINY

    def groups(self, question: Question) -> list[Group]:
        others = self._covariates if question.context is None else []
        found = list(groups(self.setup, question, population(self.setup, others, self._undecided, self._rng)))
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

    def means(self, question: Question, wanted: Sequence[bool] | None = None) -> Iterator[Means]:
        """`wanted` says which arms a model should answer for, where their formulas cannot. By default, all."""
        listed, arms = self.groups(question), self.setup.arms
        count = min(REPLICATES - 1, max(_VALUES // len(arms), 100))
        count = _MORE_DRAWS if len(arms) * len(listed) <= _FEW_ARMS and not self.has_formulas else count
        for group in listed:
            answers = self._answers(self.given(question, group))
            if any(answer is None and (wanted is None or wanted[arm]) for arm, answer in enumerate(answers)):
                draws = self._modelled(question, group.population, count, 1 / len(listed))
            else:
                draws = np.full((count, len(arms)), np.nan)
            centres = draws.mean(axis=0)
            if self.is_constant and np.isfinite(self._reward_range[0]):
                centres[:] = self._reward_range[0]
            for arm, answer in enumerate(answers):
                if answer is not None:
                    centres[arm], draws[:, arm] = answer.replicates[0], answer.replicates[1 : count + 1]
            yield Means(group, centres, draws, answers)

    def _answers(self, given: dict[str, float]) -> list[Answer | None]:
        if not self.has_formulas or np.isnan(list(given.values())).any():
            return [None] * len(self.setup.arms)
        found: list[Answer | None] = []
        for names, arms in groupby(self.setup.arms, key=tuple):
            answers = Answers(self.bootstrap, names, given)
            found += (answers.point(arm, doubted=bool(self._strata)) for arm in arms)
        return found

    def _modelled(self, question: Question, own: Population, count: int, share: float) -> Floats:
        setup, rng = self.setup, self._rng
        rows = sum(map(len, setup.logs))
        if (
            self._has_tables
            and not self._strata
            and (tables := start(setup, _CHAINS, rng, min(rows, _STUDY_ROWS)))
        ):
            parts = []
            for _ in range(_SWEEPS):
                tables.refresh(rng)
                parts.append(tables.draw(rng, setup.actions, np.empty((1, 0)), -(-count // _SWEEPS))[0])
            return setup.encoding.sign * np.concatenate(parts)[:count]
        model = (
            self._regressions if question.context is None or not self._covariates else self._by_context_alone
        )
        return model.draws(own, count, share)

    @cached_property
    def _reward_range(self) -> tuple[float, float]:
        values = recorded_values(self.setup.logs, self.setup.encoding.slots[self.problem.reward])
        return float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))

    @cached_property
    def _strata(self) -> list[Mend]:
        return once_each(strata_mends(self.problem, self.setup.logs))

    @cached_property
    def _covariates(self) -> list[str]:
        return covariates(self.setup)

    @cached_property
    def _regressions(self) -> Regressed:
        return Regressed(self.setup, [*self.problem.context, *self._covariates], self._strata)

    @cached_property
    def _by_context_alone(self) -> Regressed:
        return Regressed(self.setup, self.problem.context, self.mends)
