"""What a study's rows say where its arms cannot be listed. A search finds a few, which are then reported like any."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dobandit.analysis.findings import Findings
from dobandit.analysis.leading import Leading, distinct_arms, nearest
from dobandit.analysis.population import Population
from dobandit.analysis.present import Present
from dobandit.analysis.question import Question, labelled_alike
from dobandit.analysis.recommendation import Recommendation
from dobandit.analysis.verdict import Verdict
from dobandit.arrays import Floats
from dobandit.data.logs.counts import columns_of
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError
from dobandit.models.hashing import distinct, hashed_floats
from dobandit.problems.problem import Arm, label

_ROWS_FOR_LEVER = 10  # With fewer, a model may be sure of a shape that it has only guessed.
_MOST_RUNS = 400  # of each log, that a curve shows


class Curve(NamedTuple):
    """The mean reward along one lever, with the others at their best."""

    lever: str
    best: Arm
    """The recommended setting."""
    means: pl.DataFrame  # setting, mean, low and high
    runs: pl.DataFrame  # setting, reward, and whether the run is the study's own


class Searched:
    """The arguments are as for `Findings`."""

    def __init__(self, setup: Setup, results: Rows, undecided: Floats, corrected: Sequence[int] = ()) -> None:
        self._setup, self._results, self._undecided, self._corrected = setup, results, undecided, corrected
        self._listed: dict[str, Findings] = {}

    @cached_property
    def present(self) -> Present:
        return Present(self._setup, self._results, self._undecided, self._corrected)

    def contradictions(self) -> list[str]:
        return self._listing([], None).contradictions()

    def unidentified(self) -> str | None:
        return self._few(Question()).unidentified()

    def summary(self, question: Question, of: str | None) -> pl.DataFrame:
        return self._few(question).summary(question, of)

    def recommend(self, question: Question, tolerance: float) -> Recommendation:
        """Only the model can speak of settings that were never tried."""
        present, doubts = self.present, list[str]()
        (group,), rows = present.analysis.groups(question), sum(map(len, present.with_results.logs))
        if not tolerance and self._setup.problem.numeric_levers:
            doubts.append("among settings that are numbers, a verdict needs a tolerance")
        if rows < (needed := _ROWS_FOR_LEVER * (1 + max(map(len, self._setup.searched)))):
            doubts.append(f"a verdict needs at least {needed:,} results")
        is_barred = doubts or self.contradictions() or present.probation(0) or present.analysis.is_constant
        is_settled = not is_barred and self._leading.is_within(group.population, tolerance)
        if not (is_barred or is_settled):
            doubts.append("a setting that has been tried too little may still be better")
        return self._few(question).announced(
            Verdict(0, is_settled, by_model=is_settled), question, tolerance, doubts
        )

    def rule(self, contexts: Floats, baseline: Arm | None) -> pl.DataFrame:
        firsts, same = distinct(hashed_floats(contexts))
        arms = self._leading.rule(Population(contexts[firsts], np.bincount(same).astype(np.float64)))
        return self._listing(arms, baseline).rule(contexts, baseline)

    def curves(self, question: Question) -> list[Curve]:
        question = Question(question.context)
        (group,) = self.present.analysis.groups(question)
        along = self._leading.curves(group.population)
        listed = self._listing([arm for arms in along.values() for arm in arms], None)
        table = listed.summary(question, None)
        found = []
        for lever, arms in along.items():
            rows = table[list(map(listed.setup.position, arms))]
            means = rows.select("mean", "low", "high", setting=pl.col("action").struct.field(lever))
            found.append(
                Curve(lever, self._leading.best(group.population), means, self._runs(lever, question))
            )
        return found

    @cached_property
    def _leading(self) -> Leading:
        return Leading(self.present.analysis, self._setup.space)

    def _few(self, question: Question) -> Findings:
        """The first arm is the best for the first group."""
        first, *others = (group.population for group in self.present.analysis.groups(question))
        arms = [*map(self._leading.best, (first, *others))] if others else self._leading.few(first)
        return self._listing(arms, question.baseline)

    def _listing(self, arms: list[Arm], baseline: Arm | None) -> Findings:
        if baseline is not None and tuple(baseline) not in self._setup.by_set:
            raise ProblemError(
                f"The baseline {label(baseline)} does not set the same variables as any arm. "
                'arms="all" holds every feasible set.'
            )
        arms = distinct_arms([*arms, *([] if baseline is None else [baseline])])
        if (key := repr(arms)) not in self._listed:
            setup, space, actions = self._setup.listing(arms), self._setup.space, self._results.actions
            near = nearest(space, space.positions(setup.actions.values), space.positions(actions.values))
            results = self._results._replace(actions=actions._replace(arms=near))
            self._listed[key] = Findings(setup, results, self._undecided, None, self._corrected)
            self._listed[key].present = self.present.listing(arms)
        return self._listed[key]

    def _runs(self, lever: str, question: Question) -> pl.DataFrame:
        """Those with the labels of the context."""
        encoding, logs = self._setup.encoding, self.present.with_results.logs
        slots, rows = (
            [encoding.slots[name] for name in (lever, self._setup.problem.reward)],
            list[dict[str, Any]](),
        )
        for log in logs:
            table = log.table.gather_every(log.table.height // _MOST_RUNS + 1)
            contexts = columns_of(table, [encoding.slots[name] for name in self._setup.problem.context]).T
            values, rewards = columns_of(table, slots)[
                :, labelled_alike(self._setup, question.context, contexts)
            ]
            worths = encoding.sign * encoding.score(rewards)
            rows += (
                {"setting": encoding.decode(lever, value), "reward": worth, "is_own": log.is_study}
                for value, worth in zip(values.tolist(), worths.tolist(), strict=True)
                if not np.isnan(value + worth)
            )
        return pl.DataFrame(rows, ["setting", "reward", "is_own"], strict=False, infer_schema_length=None)
