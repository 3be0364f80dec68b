"""What a study's rows say: its table of arms, its verdict, and the rule to ship."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import polars as pl

from dobandit.analysis.contradictions import sentences
from dobandit.analysis.means import Means, leader, within_reach
from dobandit.analysis.present import Present
from dobandit.analysis.proxy import default_model, proxy_means, proxy_surface
from dobandit.analysis.question import Question, measuring
from dobandit.analysis.recommendation import Recommendation, recommendation
from dobandit.analysis.shipping import DRAWS, Surface, rule_table
from dobandit.analysis.summary import baseline_of, summarise
from dobandit.analysis.trial import Trial
from dobandit.analysis.verdict import needs_model, verdict
from dobandit.arrays import Floats
from dobandit.data.rows import Actions, Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import ProblemError
from dobandit.models.model import Model
from dobandit.policies.rules.rule import Belief
from dobandit.problems.problem import Arm


class Findings:
    """`results` are in the order of their decisions, and `undecided` has the contexts of those without a result.

    Only a proxy problem uses the policy's `belief`.
    """

    def __init__(self, setup: Setup, results: Rows, undecided: Floats, belief: Belief | None) -> None:
        self._setup, self._results, self._undecided, self._belief = setup, results, undecided, belief
        self._found: dict[tuple[bytes | None, str | None], list[Means]] = {}

    @cached_property
    def present(self) -> Present:
        return Present(self._setup, self._results, self._undecided)

    def contradictions(self) -> list[str]:
        """The diagram of a proxy problem is our own, and claims nothing."""
        if self._setup.problem.has_proxy:
            return list(self._belief.doubts) if self._belief else []
        return sentences(self._setup.problem, self.present.analysis.setup.logs, self.present.analysis.mends)

    def summary(self, question: Question, of: str | None) -> pl.DataFrame:
        if ranked := of in (None, self._setup.problem.reward):
            present, found = self.present, self._means(question)
        elif self._setup.problem.has_proxy:
            raise ProblemError("A proxy problem has means only of its reward.")
        else:
            setup, (values, arms) = measuring(self._setup, of), self._results.actions
            is_lever = np.not_equal(np.array(self._setup.problem.manipulable, dtype=object), of)
            present = Present(
                setup, self._results._replace(actions=Actions(values[:, is_lever], arms)), self._undecided
            )
            found = present.means(question)
        table = summarise(self._setup, question, found, self._results, ranked, self._is_bounded(present))
        return table.with_columns(*(pl.lit(told).alias("drift") for told in _told(present)))

    def recommend(self, trial: Trial, question: Question, tolerance: float) -> Recommendation:
        """A model may settle only what the trial cannot, and only while the rows do not contradict it."""
        setup, present, (found,) = self._setup, self.present, self._means(question)
        kept, share = (trial.rows.order >= present.since) & (trial.rows.order <= present.ripe), 1.0
        is_point = False
        if (context := question.context) is not None:
            fixed = ~np.isnan(context)
            alike = (trial.rows.contexts[:, fixed] == context[fixed]).all(axis=1)
            kept, share = kept & alike, (alike.sum() + 1) / (len(alike) + 1)
            is_point = not all(np.array(setup.encoding.context_sizes)[fixed])
        trial = trial.only(kept)
        trusts_model = needs_model(trial, tolerance, is_point) and not self.contradictions()
        spread = present.analysis.reward_spread if any(map(len, present.with_results.logs)) else 0.0
        spread *= not present.analysis.is_constant
        own = verdict(trial, found, leader(present.analysis, found), tolerance, spread, trusts_model)
        if own.rounds_left is not None:
            own = own._replace(rounds_left=None if is_point else own.rounds_left / share)
        return recommendation(
            present.with_results,
            found,
            own,
            question.baseline,
            tolerance,
            self._is_bounded(present),
            present.drift,
        )

    def rule(self, contexts: Floats, baseline: Arm | None) -> pl.DataFrame:
        setup, present = self._setup, self.present
        finished: Callable[[Means], Means] = partial(within_reach, present.analysis)
        merits: Callable[[Floats], Floats]
        if setup.problem.has_proxy:
            surface = proxy_surface(setup, self._proxy_model, DRAWS)
            merits = surface.central
        elif setup.problem.context:
            regressed = present.analysis.regressed(by_context=True)
            surface, merits = (
                Surface(regressed.central, regressed.drawn(DRAWS)),
                present.analysis.deciding.central,
            )
            finished = partial(present.moved, of_arms=False)
        else:
            (found,) = self._means(Question())
            draws = np.resize(found.draws, (1, DRAWS, len(setup.arms)))
            surface, best = (
                Surface(lambda _: found.centres[None], lambda _: draws),
                leader(present.analysis, found),
            )
            merits = partial(_only, setup, best)
        reference, rng = baseline_of(setup, baseline), generator(setup.seed, Purpose.SUMMARY)
        table = rule_table(
            setup, surface, merits, contexts, reference, finished, self._is_bounded(present), rng
        )
        notes = [*self.contradictions(), *_told(present)]
        notes += ["There are no results yet."] * (not any(map(len, present.with_results.logs)))
        return table.with_columns(note=pl.lit(" ".join(notes) or None, pl.String))

    def _means(self, question: Question) -> list[Means]:
        """A status asks twice, for its table and its verdict."""
        if (
            key := (None if question.context is None else question.context.tobytes(), question.by)
        ) not in self._found:
            self._found[key] = self._worked_out(question)
        return self._found[key]

    def _worked_out(self, question: Question) -> list[Means]:
        if not self._setup.problem.has_proxy:
            return self.present.means(question)
        contexts = np.concatenate([self._results.contexts, self._undecided])
        return list(proxy_means(self._setup, self._proxy_model, question, contexts))

    def _is_bounded(self, present: Present) -> bool:
        return self._setup.problem.has_proxy or not present.analysis.is_constant

    @cached_property
    def _proxy_model(self) -> Model:
        belief = self._belief
        return belief.model if belief and belief.transfer else default_model(self._setup, self._results)


def _only(setup: Setup, arm: int, contexts: Floats) -> Floats:
    return setup.encoding.sign * (setup.costs + (np.arange(len(setup.arms)) == arm))[None]


def _told(present: Present) -> list[str]:
    return [f"There is drift: {present.drift}."] if present.drift else []
