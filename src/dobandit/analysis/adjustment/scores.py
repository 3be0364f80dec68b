"""Each row's doubly robust score for each arm (Robins, Rotnitzky and Zhao 1994).

A score is the predicted reward, plus the row's residual over its propensity if it played the arm. Its mean is right
if either the prediction or the propensity is, and its error is the product of theirs.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dobandit.analysis.adjustment.plan import Plan
from dobandit.analysis.adjustment.units import CHUNK, Units, units
from dobandit.arrays import Floats, parts
from dobandit.data.progress import tracked
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.models.crossfit.cases import inputs_of
from dobandit.models.crossfit.chances import Chances
from dobandit.models.crossfit.learner import Learner
from dobandit.models.regressions.bases import Levels
from dobandit.models.regressions.terms import Input
from dobandit.problems.problem import Arm

# Rows that the learners are fitted to, shared among the arms. Every row is scored, so more would gain next to nothing.
_MOST_FITTED, _FEWEST_FITTED = 400_000, 50_000
_VALUES = 1_000_000  # rows times arms that are scored at one time


class Parts(NamedTuple):
    """Each is [arm, row]. A score is `predicted` plus `corrections`."""

    predicted: Floats
    weights: Floats
    corrections: Floats
    smoothed: Floats
    """The corrections if the mediators carry the whole effect, which have less noise."""
    uncovered: Floats


class Scores:
    """For arms that all set the same variables."""

    def __init__(self, setup: Setup, plan: Plan, arms: Sequence[Arm]) -> None:
        self.setup, self.plan, self.problem = setup, plan, setup.problem
        codes = [[self.problem.codes[name][level] for name, level in arm.items()] for arm in arms]
        self.settings = np.array(codes, dtype=np.int64).reshape(len(arms), -1)
        share = max(_MOST_FITTED / max(len(arms), 2), _FEWEST_FITTED) / sum(
            log.table.height for log in setup.logs
        )
        rng = generator(1)
        parts = [own.only(rng.random(len(own.counts)) < share) for own in units(setup, plan, self.settings)]
        self.sample = Units._make(np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
        self._plays = self.sample.only(self.sample.is_play)
        self._is_mixed = len(set(np.isnan(self.sample.propensities).tolist())) > 1

    def parts(self) -> Iterator[tuple[Units, Parts]]:
        """Of the population's rows."""
        fits = [
            "chances",
            *["_rewards"] * self.plan.adjusts,
            *["_mediated_chances"] * bool(self.plan.mediators),
        ]
        for name in tracked(fits, "Fitting the rewards and the propensities", len(fits)):
            getattr(self, name)
        total = sum(-(-log.table.height // CHUNK) for log in self.setup.logs)
        for own in tracked(units(self.setup, self.plan, self.settings), "Scoring the rows", total):
            present = np.flatnonzero(own.is_present)
            for rows in parts(len(present), len(self.settings), _VALUES):
                yield (part := own.only(present[rows])), self._parts(part)

    @cached_property
    def chances(self) -> Chances:
        return self._chances(self.sample, 0)

    def chances_at(self, own: Units) -> Floats:
        return self.chances.predict(self._features(own, 0), own.folds)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the rewards."""
        own = self._plays
        return float(np.cov(own.rewards, aweights=own.counts * own.weights, ddof=0)) ** 0.5

    @cached_property
    def surprises(self) -> tuple[float, float]:
        """The lowest and the highest residual."""
        misses = self._plays.rewards - (self._mediated if self.plan.mediators else self._rewards).fitted
        return float(misses.min()), float(misses.max())

    def _parts(self, own: Units) -> Parts:
        chances = self.chances_at(own)
        uncovered, floored = self.chances.uncovered(chances), np.maximum(chances, self.chances.least)
        weights = (own.arms == np.arange(len(chances))[:, None]) / np.where(
            np.isnan(own.propensities), floored, own.propensities
        )
        if not self.plan.adjusts:
            return Parts(0 * weights, weights, 0 * weights, 0 * weights, uncovered)
        predicted = np.array(
            [
                self._rewards.predict(
                    np.vstack([own.covariates, arm[:, None].repeat(len(own.folds), axis=1)]), own.folds
                )
                for arm in self.settings
            ]
        )
        rewards = np.nan_to_num(own.rewards)
        corrections = smoothed = weights * (rewards - predicted)
        if self.plan.mediators:
            # The efficient score of Rotnitzky and Smucler (2020): every row's residual informs every arm.
            through = self._mediated.predict(np.vstack([own.covariates, own.mediators]), own.folds)
            ratios = (
                self._mediated_chances.predict(self._features(own, self.plan.mediators), own.folds) / floored
            )
            smoothed = weights * (through - predicted) + ratios * own.is_play * (rewards - through)
        return Parts(predicted, weights, corrections, smoothed, uncovered)

    @cached_property
    def _rewards(self) -> Learner:
        own = self._plays
        return self._learner(
            self.plan.levers, own.levers, self._mediated.fitted if self.plan.mediators else own.rewards
        )

    @cached_property
    def _mediated(self) -> Learner:
        return self._learner(self.plan.mediators, self._plays.mediators, self._plays.rewards)

    @cached_property
    def _mediated_chances(self) -> Chances:
        return self._chances(self.sample, self.plan.mediators)

    def _learner(self, later: int, values: Floats, targets: Floats) -> Learner:
        own, values = self._plays, np.vstack([self._plays.covariates, values])
        return Learner(self._inputs(later, values), values, targets, own.counts, own.folds)

    def _chances(self, own: Units, later: int) -> Chances:
        values = self._features(own, later)
        inputs = self._inputs(later, values[: len(values) - self._is_mixed])
        inputs += [Input(Levels(2, ordered=False), given=True, absent=False)] * self._is_mixed
        return Chances(inputs, values, own.arms, len(self.settings), own.counts * _relative(own), own.folds)

    def _features(self, own: Units, later: int) -> Floats:
        """Rows whose propensities were logged may have had others than the rest."""
        return np.vstack(
            [own.covariates, *[own.mediators] * bool(later), *[np.isnan(own.propensities)] * self._is_mixed]
        )

    def _inputs(self, later: int, values: Floats) -> list[Input]:
        named = self.problem.diagram.graph.named
        return inputs_of(self.problem, [*named(self.plan.covariates), *named(later)], values, named(later))


def _relative(own: Units) -> Floats:
    return own.weights * (own.counts @ own.weights) / (own.counts @ own.weights**2)
