"""Ask a run for its verdict now and then, as a study's owner would ask an agent."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from dobandit.analysis.findings import Findings
from dobandit.analysis.question import Question
from dobandit.analysis.trial import Trial
from dobandit.analysis.verdict import needs_model
from dobandit.arrays import Floats, Ints
from dobandit.data.setup import Setup
from dobandit.experiments.endings import Ending
from dobandit.experiments.judge import Judge
from dobandit.experiments.recorder import Recorder
from dobandit.problems.problem import label

_FIRST = 10  # rounds
_GROWTH = 1.1  # from one look to the next, since a look analyses all the rows


class Looks:
    """They come at the ends of blocks, when the rule has learned every row, and stop at the first verdict."""

    def __init__(self, setup: Setup, judge: Judge, check: Callable[[], None]) -> None:
        self._setup, self._judge, self._check = setup, judge, check
        self._due = float(_FIRST)
        self._settled_at: int | None = None
        self._is_wrong = False

    def look_if_due(self, recorder: Recorder) -> None:
        played = recorder.played
        if self._settled_at is not None or not self._due <= played < self._judge.rounds:
            return
        while self._due <= played:
            self._due *= _GROWTH
        self._check()
        if self._may_settle(trial := recorder.trial()):
            self._look(self._findings(recorder), trial)

    def ending(self, recorder: Recorder, rng: Generator) -> Ending:
        """The last look."""
        findings = self._findings(recorder)
        if not self._setup.problem.context:
            shortfall = self._judge.shortfall(self._look(findings, recorder.trial()))
        else:
            if self._settled_at is None:
                self._look(findings, recorder.trial())
            shortfall = self._judge.shortfall_of_rule(partial(self._shipped, findings), rng)
        return Ending(shortfall=shortfall, rounds_to_verdict=self._settled_at, wrong=self._is_wrong)

    def _look(self, findings: Findings, trial: Trial) -> int:
        """The recommended arm. Notes a first verdict."""
        found = findings.recommend(trial, Question(), self._judge.tolerance)
        arm, played = self._setup.position(found.action), len(trial.rows.order)
        if found.settled and self._settled_at is None:
            self._settled_at, self._is_wrong = played, self._judge.is_wrong(arm, played)
        return arm

    def _may_settle(self, trial: Trial) -> bool:
        """Where only the randomisation of all rows can settle, asking it first spares most of the analyses."""
        tolerance = self._judge.tolerance
        return self._judge.drifts or needs_model(trial, tolerance) or trial.settled(tolerance) is not None

    def _findings(self, recorder: Recorder) -> Findings:
        belief = recorder.belief() if self._setup.problem.has_proxy and not recorder.is_own else None
        return Findings(self._setup, recorder.rows, recorder.rows.contexts[:0], belief)

    def _shipped(self, findings: Findings, contexts: Floats) -> Ints:
        positions = {label(arm): position for position, arm in enumerate(self._setup.arms)}
        return np.array([positions[name] for name in findings.rule(contexts, None)["arm"]])
