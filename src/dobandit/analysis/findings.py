"""What a study's rows say: its table of arms, its verdict, and the rule to ship."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis.contradictions import sentences
from dobandit.analysis.estimate import including
from dobandit.analysis.identified import identified
from dobandit.analysis.means import Means, leader, within_reach
from dobandit.analysis.outliers import wild_result
from dobandit.analysis.present import Present
from dobandit.analysis.proxy import default_model, proxy_means, proxy_surface, reported_surface
from dobandit.analysis.question import Question, measuring
from dobandit.analysis.recommendation import Recommendation, recommendation, usual_baseline
from dobandit.analysis.shipping import DRAWS, Surface, rule_table
from dobandit.analysis.summary import differences, summarise
from dobandit.analysis.trial import Trial
from dobandit.analysis.verdict import Verdict, needs_model, verdict
from dobandit.analysis.wording import as_sentence, doing
from dobandit.arrays import Floats
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import ProblemError, listing
from dobandit.models.model import Model
from dobandit.policies.rules.rule import Belief
from dobandit.problems.problem import Arm, label


class Findings:
    """`results` are in the order of their decisions, and `undecided` has the contexts of those without a result.

    Only a proxy problem uses the policy's `belief`.
    """

    def __init__(
        self,
        setup: Setup,
        results: Rows,
        undecided: Floats,
        belief: Belief | None,
        corrected: Sequence[int] = (),
        is_of_reward: bool = True,
    ) -> None:
        self.setup, self._results, self._undecided, self._belief = setup, results, undecided, belief
        self._corrected, self._is_of_reward = corrected, is_of_reward
        self._found: dict[tuple[bytes | None, str | None], list[Means]] = {}
        self._measured: dict[str | None, Findings] = {}

    @cached_property
    def present(self) -> Present:
        return Present(self.setup, self._results, self._undecided, self._corrected)

    def contradictions(self) -> list[str]:
        """The diagram of a proxy problem is our own, and claims nothing."""
        if self.setup.problem.has_proxy:
            return list(self._belief.doubts) if self._belief else []
        return sentences(self.setup.problem, self.present.analysis.setup.logs, self.present.analysis.mends)

    def summary(self, question: Question, of: str | None) -> pl.DataFrame:
        own = self if (ranked := of in (None, self.setup.problem.reward)) else self._measuring(of)
        found, leads = own._means(question), own._leads(question)
        table = summarise(
            self.setup, question, found, leads, self._results, self.present.since, ranked, own._is_bounded
        )
        return table.with_columns(*(pl.lit(told).alias("drift") for told in _told(own.present)))

    def recommend(
        self,
        trial: Trial,
        question: Question,
        tolerance: float,
        lacking: Arm | None = None,
        is_random: bool = True,
    ) -> Recommendation:
        """A model may settle only what the trial cannot, and only while the rows do not contradict it.

        Neither may while an arm is `lacking` more results than the others. A study that `is_random` draws its arms.
        """
        setup, present, (found,) = self.setup, self.present, self._means(question)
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
        spread = 0.0 if present.analysis.is_constant else spread
        own = verdict(trial, found, leader(present.analysis, found), tolerance, spread, trusts_model)
        if own.rounds_left is not None:
            own = own._replace(rounds_left=None if is_point else own.rounds_left / share)
        if lacking is not None:
            doubt = f"more results are missing where you {doing(lacking)}, which may bias the comparison"
            return self.announced(Verdict(own.arm, settled=False), question, tolerance, [doubt])
        if not (own.settled or is_random):
            doubt = "this policy draws nothing at random, so a verdict needs a floor"
            return self.announced(own._replace(rounds_left=None), question, tolerance, [doubt])
        return self.announced(own, question, tolerance, [])

    def unidentified(self) -> str | None:
        """Why the rows cannot tell some arm's mean however many they are, if they cannot."""
        analysis = self.present.analysis
        if self.setup.problem.has_proxy or not any(map(len, analysis.setup.logs)):
            return None
        return next((lack for formula, lack in identified(analysis, []) if formula is None), None)

    def announced(
        self, own: Verdict, question: Question, tolerance: float, doubts: list[str]
    ) -> Recommendation:
        present, (found,) = self.present, self._means(question)
        dropped = (
            "the rows contradict an assumption, which has been dropped" if self.contradictions() else None
        )
        doubts = [clause for clause in (dropped, *doubts, wild_result(self.setup, self._results)) if clause]
        if probation := present.probation(own.arm):
            own = Verdict(own.arm, settled=False, rounds_left=max(own.rounds_left or 0, probation))
            doubts.insert(0, "it is too soon to tell whether the change will last")
        baseline = usual_baseline(self.setup, own.arm) if question.baseline is None else question.baseline
        (leads,) = self._leads(question._replace(baseline=baseline))
        return recommendation(
            present.with_results,
            found,
            own,
            question,
            (baseline, leads),
            tolerance,
            self._is_bounded,
            present.drift,
            doubts,
        )

    def rule(self, contexts: Floats, baseline: Arm | None) -> pl.DataFrame:
        own, present = self._with(baseline), self.present
        table = rule_table(
            own.setup,
            own._surface(),
            self._merits,
            contexts,
            None if baseline is None else own.setup.position(baseline),
            partial(own.present.moved, of_arms=False)
            if self.setup.problem.context
            else partial(within_reach, own.present.analysis),
            self._is_bounded,
            generator(self.setup.seed, Purpose.SUMMARY),
        )
        notes = [*self.contradictions(), *_told(present)]
        if wild := wild_result(self.setup, self._results):
            notes.append(as_sentence(wild))
        if not any(map(len, present.with_results.logs)):
            notes.append("There are no results yet.")
        elif len(self._results.order) and not self.setup.searched:
            played = {label(self.setup.arms[arm]) for arm in set(self._results.actions.arms) - {NOT_OFFERED}}
            if unplayed := sorted(set(table["arm"].unique()) - played):
                notes.append(f"The study has no result yet of {listing(unplayed)}.")
        return table.with_columns(note=pl.lit(" ".join(notes) or None, pl.String))

    def _surface(self) -> Surface:
        setup = self.setup
        if setup.problem.has_proxy:
            return reported_surface(setup, self._proxy_model, self.present.rows, DRAWS)
        if setup.problem.context:
            regressed = self.present.analysis.regressed(by_context=True)
            return Surface(regressed.central, regressed.drawn(DRAWS))
        (found,) = self._means(Question())
        draws = np.resize(found.draws, (1, DRAWS, len(setup.arms)))
        return Surface(lambda _: found.centres[None], lambda _: draws)

    def _merits(self, contexts: Floats) -> Floats:
        setup, analysis = self.setup, self.present.analysis
        if not setup.problem.context:
            return np.eye(
                1, len(setup.arms), 0 if setup.searched else leader(analysis, *self._means(Question()))
            )
        deciding = (
            proxy_surface(setup, self._proxy_model, DRAWS) if setup.problem.has_proxy else analysis.deciding
        )
        return setup.net(deciding.central(contexts))

    def _leads(self, question: Question) -> list[dict[str, Floats]]:
        """For each group, the offered arms' differences from the baseline."""
        if question.baseline is None:
            return [{} for _ in self._means(question)]
        own, count = self._with(question.baseline), len(self.setup.arms)
        found = (
            differences(group, own.setup.position(question.baseline), own._is_bounded)
            for group in own._means(question)
        )
        return [{name: column[:count] for name, column in columns.items()} for columns in found]

    def _with(self, baseline: Arm | None) -> "Findings":
        """The same, but with a retired baseline as the last arm."""
        setup, (values, arms) = self.setup, self._results.actions
        if baseline is None or setup.position(baseline) != NOT_OFFERED:
            return self
        is_own = np.isclose(values, setup.actions_of([baseline]).values, equal_nan=True).all(axis=1)
        if (
            setup.problem.has_proxy
            or not is_own.any()
            or not baseline.keys() <= set(setup.problem.manipulable)
        ):
            raise ProblemError(
                f'The baseline {label(baseline)} is not among the arms. arms="all" holds every feasible one.'
            )
        wider = including(setup, [baseline])
        return self._of(wider, Actions(values, np.where(is_own, len(setup.arms), arms)), self._is_of_reward)

    def _measuring(self, of: str | None) -> "Findings":
        """Each is kept with its fits, since a status and its page ask for the same one."""
        if self.setup.problem.has_proxy:
            raise ProblemError("A proxy problem has means only of its reward.")
        setup, (values, arms) = measuring(self.setup, of), self._results.actions
        is_lever = np.array(
            [name != setup.problem.reward for name in self.setup.problem.manipulable], dtype=bool
        )
        return self._measured.setdefault(of, self._of(setup, Actions(values[:, is_lever], arms), False))

    def _of(self, setup: Setup, actions: Actions, is_of_reward: bool) -> "Findings":
        return Findings(
            setup,
            self._results._replace(actions=actions),
            self._undecided,
            None,
            self._corrected,
            is_of_reward,
        )

    def _means(self, question: Question) -> list[Means]:
        """A status asks twice, for its table and its verdict."""
        if (
            key := (None if question.context is None else question.context.tobytes(), question.by)
        ) not in self._found:
            self._found[key] = self._worked_out(question)
        return self._found[key]

    def _worked_out(self, question: Question) -> list[Means]:
        if self.setup.problem.has_proxy:
            return list(
                proxy_means(self.setup, self._proxy_model, question, self.present.rows, self._undecided)
            )
        found = self.present.means(question)
        if self._is_of_reward or self.contradictions():
            return found
        first = _first_equivalent(self.setup)
        return [
            own._replace(
                centres=own.centres[first],
                draws=own.draws[:, first],
                caveats=[own.caveats[place] for place in first],
            )
            for own in found
        ]

    @property
    def _is_bounded(self) -> bool:
        return self.setup.problem.has_proxy or not self.present.analysis.is_constant

    @cached_property
    def _proxy_model(self) -> Model:
        belief = self._belief
        return belief.model if belief and belief.transfer else default_model(self.setup, self._results)


def _first_equivalent(setup: Setup) -> list[int]:
    """For each arm, the first that differs from it only in levers without a path to the measured variable."""
    graph, firsts, found = setup.problem.diagram.graph, dict[tuple[Any, ...], int](), []
    for place, arm in enumerate(setup.arms):
        causes = graph.named(graph.cut(graph.bits(arm)).ancestors(graph.bits([setup.problem.reward])))
        found.append(firsts.setdefault(tuple(pair for pair in arm.items() if pair[0] in causes), place))
    return found


def _told(present: Present) -> list[str]:
    return [f"There is drift: {present.drift}."] if present.drift else []
