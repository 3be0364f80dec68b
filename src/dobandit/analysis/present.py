"""A study's rows, as they speak of the present.

After a change in the arms' differences only the later rows count. Under a moving baseline all rows are first brought
to one level, so that no arm gains by having been played in good times. The means then move on to the latest level.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from dobandit.analysis.analysis import Analysis
from dobandit.analysis.drift import Drift, period_count, refined
from dobandit.analysis.means import Means, means, within_reach
from dobandit.analysis.question import Question
from dobandit.analysis.regions import Regions
from dobandit.analysis.study import with_results
from dobandit.arrays import Floats, Ints
from dobandit.data.rows import NOT_OFFERED, Rows, part_of
from dobandit.data.setup import Setup
from dobandit.models.hashing import distinct, hashed_floats
from dobandit.models.regressions.smooth import FEW_ROWS
from dobandit.models.tilting import are_growing, halves, tilted, tilts
from dobandit.problems.problem import Arm, label

# With more contexts, or fewer rows for each, a regression allows for the contexts instead.
_FEW_CONTEXTS, _ROWS_FOR_CELL = 8, 100
# Standard deviations by which that regression may be off, wherever an arm is played for a time.
_ROUGHNESS = 0.05
_FEWEST_ROWS = 100
_FEWEST_PLAYS = 20
_THINNER = 4.0  # standard errors by which the latest decisions have fewer results
# The share of the study for which a change must have lasted, since a weekend or a promotion ends.
_LASTING = 0.2
# Rows within a third of the baseline's swing count as of one level. This is their standard deviation, as its share.
_LEFT_OVER = 1 / 3 / 12**0.5


class Present:
    """`results` are in the order of their decisions. `undecided` has the contexts of those without a result."""

    def __init__(self, setup: Setup, results: Rows, undecided: Floats, corrected: Sequence[int]) -> None:
        self._setup, self._undecided, self._corrected = setup, undecided, corrected
        self._reward = setup.encoding.slots[setup.problem.reward]
        observations = results.observations.copy()
        observations[:, -1] = setup.encoding.score(observations[:, self._reward])
        self.rows = results._replace(observations=observations)
        self.since, self._former = 0, NOT_OFFERED
        """The first decision that counts, if earlier ones do not, and the arm that led before it."""
        self.ripe = _ripe(results.order, len(results.order) + len(undecided))
        """The last decision before results are still coming in. The first to come may be the good ones."""
        self._baseline: Drift | None = None
        self._regions: Regions | None = None
        self._swing = 0.0
        self._is_maturing = False
        self._analyse(self.rows)
        while self._looked_back():
            self._analyse(self.rows)
        if self._baseline is not None:
            self._analyse(self._detrended(self._baseline))

    def listing(self, arms: Sequence[Arm]) -> "Present":
        """With some of the searched arms listed."""
        other = copy(self)
        other.with_results, other.analysis = self.with_results.listing(arms), self.analysis.listing(arms)
        return other

    def probation(self, arm: int) -> int:
        """The decisions that must still come before a change that put this arm ahead counts as lasting."""
        return 0 if arm == self._former else max(round(self.since / (1 - _LASTING)) - self.ripe, 0)

    def means(self, question: Question) -> list[Means]:
        return [self.moved(self._doubted(own)) for own in means(self.analysis, question)]

    def _doubted(self, found: Means) -> Means:
        """Searched settings follow the baseline's moves so closely that some of those stay in each region's mean."""
        if self._regions is None or not self._swing:
            return found
        errors = self.analysis.rng.normal(
            0, _LEFT_OVER * self._swing, (len(found.draws), len(self._regions.centres))
        )
        return found._replace(
            draws=found.draws + errors[:, self._regions.holding(self.analysis.setup.actions.values)]
        )

    def moved(self, found: Means, of_arms: bool = True) -> Means:
        """From the common level to the latest.

        A lead may stay as it is, or grow as a coin's variance or a positive amount does. Half of the draws allow
        for each.
        """
        if (own := self._baseline) is None:
            return within_reach(self.analysis, found)
        sign, rng, rows = self._setup.encoding.sign, self.analysis.rng, self._scored
        reference, draws = self._reference(own), len(found.draws)
        sizes = np.bincount(own.periods) / len(own.periods)
        now = sizes if self._is_maturing else np.arange(len(sizes)) == len(sizes) - 1
        level = own.levels @ now
        kinds = halves(rows.observations[:, -1], self._setup.encoding.scores is not None)
        growth = 1.0
        if kinds is not None:
            growth = float(kinds.variance(level) / kinds.variance(np.array(reference)))
        elif (sign * rows.observations[:, -1]).min() > 0:
            growth = float(level / reference)
        # An arm's mean is off by the error in the levels of the periods in which it was played.
        exposure = np.tile(sizes, (len(found.centres) if of_arms else 1, 1))
        if of_arms and self._regions is not None:
            arms, played = (self._regions.holding(own.actions.values) for own in (self.analysis.setup, rows))
            exposure = 1.0 * (arms[:, None] == played) @ np.eye(len(sizes))[own.periods]
        elif of_arms:
            held = found.group.holds(rows.contexts) & (rows.actions.arms != NOT_OFFERED)
            np.add.at(exposure, (rows.actions.arms[held], own.periods[held]), 1)
        errors = own.errors(rng, draws) * max(growth, 1.0) ** 0.5
        errors = errors @ (now - exposure / exposure.sum(axis=1, keepdims=True)).T
        leads = (found.draws - sign * reference) * np.where(rng.random((draws, 1)) < 0.5, growth, 1.0)
        return within_reach(
            self.analysis,
            found._replace(
                centres=found.centres + sign * (level - reference),
                draws=leads + sign * (level + errors),
            ),
        )

    @cached_property
    def drift(self) -> str | None:
        """What has moved, as part of a sentence."""
        if self._is_maturing:
            return "new results differ from old ones, as running totals do, so means are of all the totals so far"
        found = []
        if self.since and self._setup.searched:
            found.append(f"the rewards changed near decision {self.since:,}, so only later results count")
        elif self.since:
            found.append(
                f"the arms' differences changed near decision {self.since:,}, so only later results count"
                if self._former in (self._leader(self._scored, self._baseline), NOT_OFFERED)
                else f"the ranking changed near decision {self.since:,}, when {label(self._setup.arms[self._former])} "
                "lost its lead, so only later results count"
            )
        if self._baseline is not None:
            levels = self._setup.encoding.sign * self._baseline.levels
            found.append(
                f"the overall level has moved between {levels.min():.3g} and {levels.max():.3g}, and means are for its "
                f"present {levels[-1]:.3g}"
            )
        return ", and ".join(found) or None

    @property
    def _scored(self) -> Rows:
        return part_of(
            self.rows,
            np.flatnonzero(~np.isnan(self.rows.observations[:, -1]) & (self.rows.order <= self.ripe)),
        )

    def _looked_back(self) -> bool:
        """Notes the baseline, or else drops the rows before a change and says so."""
        if len((rows := self._scored).order) < _FEWEST_ROWS or self._setup.problem.has_proxy:
            return False
        scores, keys, roughness = rows.observations[:, -1], rows.actions.values, 0.0
        causes, few = rows.contexts, min(_FEW_CONTEXTS, len(scores) / _ROWS_FOR_CELL)
        if self._setup.searched:  # No setting comes twice, so regions stand in for arms.
            self._regions = Regions.of(self._setup.space, keys)
            causes, few = np.hstack([keys, causes]), 0
            keys = self._regions.holding(keys)[:, None].astype(np.float64)
        if len(distinct(hashed_floats(causes))[0]) <= few:
            keys = np.hstack([keys, rows.contexts])
        else:
            scores, roughness = self._unexplained(rows), _ROUGHNESS
        cells = distinct(hashed_floats(keys))[1]
        if (count := period_count(scores, cells)) < 2:
            return False
        found = Drift(scores, refined(scores, cells, causes, count) if roughness else cells, count)
        first = found.change(roughness)
        is_plain = found.has_moved and np.ptp(found.levels) > roughness * scores.std()
        if self._setup.searched and is_plain:
            # A curve fitted to all rows takes in part of the move, so it is fitted again to rows without it.
            self._analyse(self._detrended(Drift(rows.observations[:, -1], cells, count)))
            found = Drift(self._unexplained(rows), cells, count)
            first, self._swing = found.change(roughness), float(np.ptp(found.levels))
            if len(scores) > FEW_ROWS and not found.is_cycle and found.has_fallen:
                # Runs crowd at the peak, so a fall may be the peak moving away, unless it recurs.
                is_past = np.abs(found.levels - found.levels[-1]) > np.ptp(found.levels) / 3
                first = max(first, int(found.periods.searchsorted(np.flatnonzero(is_past)[-1] + 1)))
        if not first or self._are_totals(rows):
            self._baseline = found if is_plain else None
            self._is_maturing = bool(first or self._baseline) and self._are_totals(rows)
            return False
        self._former = self._leader(part_of(rows, slice(first)), None)
        self.since, self._setup = int(rows.order[first]), replace(self._setup, logs=())
        self.rows = part_of(self.rows, np.flatnonzero(self.rows.order >= self.since))
        return True

    def _unexplained(self, rows: Rows) -> Floats:
        """The scores, less what their contexts and settings explain."""
        forecasts = self.analysis.forecasts(rows)
        return rows.observations[:, -1] - np.nan_to_num(forecasts - np.nanmean(forecasts))

    def _are_totals(self, rows: Rows) -> bool:
        """Whether results are corrected all the time. A newer one is then also younger, so time explains nothing."""
        later = slice(len(rows.order) // 2, None)
        return are_growing(np.isin(rows.order[later], self._corrected).sum(), rows.observations[later, -1])

    def _leader(self, rows: Rows, own: Drift | None) -> int:
        """By a cautious reading of each arm's own rows. With contexts, those say nothing of its mean over all."""
        if self._setup.searched:
            return NOT_OFFERED
        arms, scores = rows.actions.arms, rows.observations[:, -1]
        if own is not None:
            scores = scores - own.levels[own.periods[: len(scores)]]
        plays, sums = (
            np.bincount(arms - NOT_OFFERED, part, len(self._setup.arms) + 1)[1:] for part in (None, scores)
        )
        lows = sums / plays.clip(1) - scores.std() / plays.clip(1) ** 0.5 - self._setup.costs
        is_known = plays.max() >= _FEWEST_PLAYS and not self._setup.problem.context
        return int(np.where(plays >= _FEWEST_PLAYS, lows, -np.inf).argmax()) if is_known else NOT_OFFERED

    def _reference(self, own: Drift) -> float:
        """The level at which the arms were compared, so that their differences need no moving to get there."""
        return float(np.average(own.levels, weights=own.overlap + 1e-9))

    def _detrended(self, own: Drift) -> Rows:
        rows, encoding = self._scored, self._setup.encoding
        kinds = halves(rows.observations[:, -1], encoding.scores is not None)
        return tilted(
            rows, tilts(kinds, own.levels, self._reference(own))[own.periods], self._reward, encoding.sign
        )

    def _analyse(self, rows: Rows) -> None:
        self.with_results = with_results(self._setup, rows)
        """All the rows that count, as logs."""
        self.analysis = Analysis(self.with_results, self._undecided)


def _ripe(answered: Ints, decisions: int) -> int:
    """The split after which the share of decisions with a result most plainly drops, if it does."""
    if not 0 < len(answered) < decisions:
        return decisions
    share, splits = len(answered) / decisions, np.arange(1, decisions)
    surplus = answered.searchsorted(splits, "right") - share * splits
    deviates = surplus / np.sqrt(share * (1 - share) * splits * (1 - splits / decisions))
    return int(splits[deviates.argmax()]) if deviates.max() > _THINNER else decisions
