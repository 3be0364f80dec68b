"""What rows say about each arm. Logs and a study's results are read alike, whichever policy chose them.

Where tables are small, an arm's mean comes from its formulas, which assume nothing beyond the diagram. Other arms, and
all larger problems, get doubly robust scores where a log has to be adjusted for its confounders. The rest get draws
from a model that is fitted afresh: the tables, or a regression for each variable.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dobandit.analysis.adjustment.adjusted import Adjusted, adjusted, at_context
from dobandit.analysis.adjustment.plan import are_mostly_logs, plan
from dobandit.analysis.adjustment.scores import Scores
from dobandit.analysis.answers import Answer, Answers
from dobandit.analysis.bootstrap import REPLICATES, Bootstrap
from dobandit.analysis.contradictions import once_each
from dobandit.analysis.population import Group, Population, covariates, groups, population
from dobandit.analysis.question import Question
from dobandit.analysis.regressed import Regressed, tested
from dobandit.analysis.strata import strata_mends
from dobandit.arrays import Bools, Floats
from dobandit.data.logs.counts import recorded_values
from dobandit.data.origins import origins
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import TooLarge
from dobandit.models.regressions.assumed import Mend
from dobandit.models.regressions.bases import TINY
from dobandit.models.tables.start import start
from dobandit.models.tables.structure import suits_tables, table_sizes
from dobandit.models.weighting import weighted

MAX_ROWS = 1_000_000
"""Arms times groups in one table."""

_MOST_SOURCES = 32  # The number of formulas grows quickly with that of the different experiments.
_CHAINS, _SWEEPS = 128, 50  # The tables' draws come in so many parts, and the chains move on between them.
_STUDY_ROWS = 10_000  # The chains still cross what the rows leave open when they count as so many.
_VALUES = 5_000_000  # With very many arms, fewer draws keep memory bounded.
_FEW_ARMS, _MORE_DRAWS = 8, 4_000  # So few arms can afford more draws, which steady the ends of an interval.
_MOST_SCORED = 2_000  # groups times arms. Past it they hold too few rows each.
_FEWEST_ROWS, _FEWEST_IN_CONTEXT = (
    8,
    50,
)  # Below them a model answers, which borrows from other arms and contexts.
_SCORED = "Doubly robust: each row's predicted reward, corrected by weighting."


class Means(NamedTuple):
    """The arms' mean rewards in one group."""

    group: Group
    centres: Floats
    draws: Floats  # [draw, arm]
    formulas: list[str | None]
    """For each arm, the formula that was evaluated on the tables, if any was."""
    methods: list[str | None]
    """How each mean was found, or `None` for a model's."""
    caveats: list[str]


class Analysis:
    """`undecided` has the contexts of a study's decisions that have no result yet.

    With `by_design`, scores answer wherever they are valid, however much narrower a model's interval would be.
    """

    def __init__(self, setup: Setup, undecided: Floats | None = None, by_design: bool = False) -> None:
        self.setup, self.problem = (setup := weighted(setup)), setup.problem
        self._by_design, self._is_logged = by_design, by_design or are_mostly_logs(setup.logs)
        self._undecided = np.empty((0, len(self.problem.context))) if undecided is None else undecided
        self._rng = generator(setup.seed, Purpose.SUMMARY)
        recorded = {self.problem.diagram.nodes[slot] for log in setup.logs for slot in log.slots}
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
        if self._has_tables:
            return self._strata
        found = tested(self.setup, self._given, self._strata) if self._is_logged else self._regressions.mends
        return once_each([*self._strata, *found])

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
        formulas = (
            [self._answers(self.given(question, group)) for group in listed] if self.has_formulas else []
        )
        weighs = self._by_design or any(log.chosen_on_more for log in self.setup.logs)
        needed = [
            (wanted is None or wanted[arm])
            and (weighs or not formulas or any(own[arm] is None for own in formulas))
            for arm in range(len(arms))
        ]
        for number, (group, scored) in enumerate(
            zip(listed, self._scored(question, listed, needed, count), strict=True)
        ):
            found = Means(
                group, scored.centres, scored.draws, [None] * len(arms), [None] * len(arms), scored.notes
            )
            fewest = _FEWEST_ROWS if question.context is None else _FEWEST_IN_CONTEXT
            for arm, answer in enumerate(formulas[number] if formulas else [None] * len(arms)):
                # Where tables show that cases are absent, their bounds assume less than a model would.
                if scored.rows[arm] >= fewest and (
                    weighs or not (answer or (formulas and scored.notes[arm]))
                ):
                    found.methods[arm] = _SCORED
                elif answer is not None:
                    found.centres[arm], found.draws[:, arm] = (
                        answer.replicates[0],
                        answer.replicates[1 : count + 1],
                    )
                    found.formulas[arm], found.methods[arm] = answer.formula, answer.note or ""
                    scored.allowances[:, arm] *= weighs
            modelled = np.array([method is None for method in found.methods])
            found.centres[modelled] = found.draws[:, modelled] = np.nan
            if (modelled & (True if wanted is None else np.array(wanted))).any():
                found.draws[:, modelled] = self._modelled(question, group.population, count, 1 / len(listed))[
                    :, modelled
                ]
                found.centres[modelled] = found.draws[:, modelled].mean(axis=0)
            yield self.finished(found, scored.allowances)

    def finished(self, found: Means, allowances: Floats) -> Means:
        """With the doubt about uncovered cases added, and within what the reward can be."""
        draws, centres, valued = found.draws + allowances, found.centres, self.problem.reward_values
        if share := max((log.lost[0] for log in self.setup.logs), default=0.0) * self._is_logged:
            draws += share * self._reward_spread * self._rng.standard_normal(draws.shape)
        if valued is not None:
            centres, draws = (
                own.clip(min(valued.values()), max(valued.values())) for own in (centres, draws)
            )
        elif self.is_constant and np.isfinite(self._reward_range[0]):
            centres[:] = self._reward_range[0]
        lost = [log.lost[1] for log in self.setup.logs]
        caveats = [" ".join(filter(None, [own, *lost])) for own in found.caveats]
        return found._replace(centres=centres, draws=draws, caveats=caveats)

    def scores(self, names: tuple[str, ...]) -> Scores | None:
        """For the arms that set these variables, if their rows need adjusting, or their overlap measuring."""
        found = plan(self.setup, names, self.mends, self._by_design) if self._is_logged else None
        if found is None or (self._has_tables and not found.adjusts):
            return None
        scores = Scores(self.setup, found, [arm for arm in self.setup.arms if tuple(arm) == names])
        return scores if scores.sample.is_play.any() else None

    def _scored(
        self, question: Question, listed: list[Group], needed: list[bool], count: int
    ) -> Iterator[Adjusted]:
        """For each group, with a column for every arm."""
        arms, parts = self.setup.arms, list[tuple[list[int], list[Adjusted]]]()
        # Observing comes last. It needs scores only so that its error is drawn together with the others'.
        for names in sorted(dict.fromkeys(map(tuple, arms)), key=lambda names: not names):
            places = [place for place, arm in enumerate(arms) if tuple(arm) == names]
            if len(listed) * len(places) > _MOST_SCORED or not any(needed[place] for place in places):
                continue
            if (names or parts or self._by_design) and (scores := self.scores(names)):
                parts.append((places, _in_groups(scores, question, listed, count)))
        for number in range(len(listed)):
            rows, shape = np.zeros(len(arms)), (count, len(arms))
            whole = Adjusted(rows.copy(), np.zeros(shape), rows, np.zeros(shape), [""] * len(arms))
            for places, found in parts:
                for column, own in zip(whole[:-1], found[number], strict=False):
                    column[..., places] = own
                for place, note in zip(places, found[number].notes, strict=True):
                    whole.notes[place] = note
            yield whole

    def _answers(self, given: dict[str, float]) -> list[Answer | None]:
        if np.isnan(list(given.values())).any():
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
    def _reward_spread(self) -> float:
        columns = [log.column(self.setup.encoding.slots[self.problem.reward]) for log in self.setup.logs]
        scores = self.setup.encoding.score(np.concatenate(columns))
        counts = np.concatenate([log.table["count"].to_numpy() for log in self.setup.logs])[~np.isnan(scores)]
        return float(np.cov(scores[~np.isnan(scores)], aweights=counts, ddof=0)) ** 0.5

    @cached_property
    def _strata(self) -> list[Mend]:
        """Without tables, means are averaged over the given variables' own rows, however these depend on each other."""
        free = [] if self._has_tables or self.has_formulas else self._given
        return once_each(strata_mends(self.problem, self.setup.logs, free))

    @cached_property
    def _given(self) -> list[str]:
        return [*self.problem.context, *self._covariates]

    @cached_property
    def _covariates(self) -> list[str]:
        return covariates(self.setup)

    @cached_property
    def _regressions(self) -> Regressed:
        return Regressed(self.setup, self._given, self.mends if self._is_logged else self._strata)

    @cached_property
    def _by_context_alone(self) -> Regressed:
        return Regressed(self.setup, self.problem.context, self.mends)


def _in_groups(scores: Scores, question: Question, listed: list[Group], count: int) -> list[Adjusted]:
    context = question.context
    if context is None:
        return adjusted(scores, [group.holds for group in listed], count)
    fixed = ~np.isnan(context)

    def is_alike(contexts: Floats) -> Bools:
        return (contexts[:, fixed] == context[fixed]).all(axis=1)

    if scores.sample.counts @ is_alike(scores.sample.contexts.T) < _FEWEST_IN_CONTEXT:
        return [at_context(scores, context, count)] * len(listed)
    return adjusted(
        scores, [lambda own, holds=group.holds: holds(own) & is_alike(own) for group in listed], count
    )
