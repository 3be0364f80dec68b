"""A generalised linear model with a normal approximation to its posterior.

Rows are linearised at the present posterior, and then kept only as a precision and a shift. Large tables of cells
are independent of the other terms in the posterior, and are fitted in turn with them.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints, Singles
from dobandit.models.regressions import scales
from dobandit.models.regressions.roots import inverse_root
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.terms import Terms

Link = Literal["identity", "log", "logit", "share"]
"""`"logit"` is for 0 or 1, `"share"` for anything between them, and `"log"` for a gamma-like amount."""

_PRIOR_ROWS = 4.0  # A dispersion of 1 counts as so many rows.
_PRIOR_SQUARES = {"identity": 0.5, "log": _PRIOR_ROWS, "share": _PRIOR_ROWS}
_MOST_PASSES = 25
_SWEEPS = 2  # of the scales, after each pass over the rows
_VALUES = 2_000_000  # of a design that are worked on at one time
# With more, or with a close fit, single precision would lose what the rows leave open.
_SINGLE_ROWS = 100_000
_LOG_SPREADS = -5.0, 7.0  # No row may outweigh all others because its variance was put too low.
# Newton's method runs away where rows are far from their forecasts, unless its steps are cut.
_MOST_STEP = 3.0
# Linearising a few coins for each cell understates how much the cells differ (Breslow and Lin 1995).
_LOGIT_WIDENING = 1.25
_MOST_LOGIT = 30.0


class Block(NamedTuple):
    sample: Sample
    design: Singles
    slots: list[tuple[Ints, Floats | float]]
    spreads: Floats | float
    """Each completion's multiple of the dispersion."""


class Linearised(NamedTuple):
    """Rows as a weighted least-squares problem in the change of the coefficients."""

    design: Singles | Floats  # [term, row]
    predictors: Floats
    weights: Floats
    scores: Floats
    """The log likelihood's slope in each row's linear predictor."""
    squares: Floats
    """Pearson's residuals, squared and weighted."""
    parts: Floats
    """Each completion's part of its row's slope."""


@dataclass
class Table:
    """The posterior of one `Cells`."""

    precisions: Floats
    shifts: Floats
    means: Floats
    variances: Floats
    multiple: float = 1.0


@dataclass
class Regression:
    terms: Terms
    link: Link
    least: Floats
    """The smallest multiple of its typical scale that each group, and then each table, may get."""
    multiples: Floats
    precision: Floats
    shift: Floats
    mean: Floats
    root: Singles
    """Its transpose times itself is the posterior's covariance."""
    tables: list[Table] = field(default_factory=list)
    dispersion: float = 1.0
    freedom: float = _PRIOR_ROWS
    """The degrees of freedom of the dispersion."""
    spread: "Regression | None" = None
    """Of the squared residuals, if the dispersion differs between rows."""
    guess: float | None = None
    """The dispersion's prior, if the rows have already been asked about it."""

    def fit(self, sample: Sample, tolerance: float) -> None:
        """Newton's method, until a step is within so many standard deviations."""
        blocks = self.blocks(sample)
        if (
            self.guess is not None
            and self.terms.is_process
            and not self.tables
            and len(sample.owners) == len(sample.targets)
        ):
            self._fit_at_once(blocks, float(sample.weights.sum()))
            return
        for _ in range(_MOST_PASSES if blocks else 0):
            before, dispersion, cells = self.mean, self.dispersion, [table.means for table in self.tables]
            squares = self._pass(blocks)
            for _ in range(0 if self.terms.is_process else _SWEEPS):
                used = self._solve(rescale=True)
            settled = self._solve()
            used = settled if self.terms.is_process else used
            if self.link != "logit":
                self.freedom = _PRIOR_ROWS + max(float(sample.weights.sum()) - used, 0.0)
                prior = _PRIOR_SQUARES[self.link]
                guessed = prior if self.guess is None else 2 * prior * self.guess
                self.dispersion = max((squares + guessed) / (self.freedom - _PRIOR_ROWS + 2 * prior), 1e-12)
            step = self.mean - before
            if (reach := max(self._reach(block, step) for block in blocks)) > _MOST_STEP:
                self.mean = before + step * _MOST_STEP / reach
                continue
            moves = (
                np.square(own.means - old) @ own.precisions
                for own, old in zip(self.tables, cells, strict=True)
            )
            distance = (step @ self.precision @ step + sum(moves)) / self.dispersion / max(used, 1.0)
            if distance < tolerance**2 and abs(np.log(self.dispersion / dispersion)) < tolerance / 2:
                if self.dispersion != dispersion:
                    self._solve()
                return

    def _fit_at_once(self, blocks: list[Block], rows: float) -> None:
        """With the identity link and no scales to learn, one step is exact."""
        self._pass(blocks)
        self.freedom = _PRIOR_ROWS + max(rows - self._solve(), 0.0)

    def squared_residuals(self, sample: Sample) -> Floats:
        """Pearson's, with a mean of about 1. Each includes its fit's own doubt, since a few rows always fit well."""
        found = [np.empty(0)]
        for block in self.blocks(sample):
            rows, variances = self.linearised(block), block.sample.averaged(self._predictor_variances(block))
            found.append((rows.squares + rows.weights * variances) / block.sample.weights)
        return np.concatenate(found) / self.dispersion

    def add(self, sample: Sample) -> None:
        """Learn more rows, linearised where the posterior is now. `refresh` then counts them."""
        for block in self.blocks(sample):
            found = self.linearised(block)
            self._count(found)
            for table, (slots, slopes) in zip(self.tables, block.slots, strict=True):
                self._count_cells(table, block, found, slots, slopes)

    def refresh(self) -> None:
        self._solve()
        self.refresh_tables()

    def refresh_tables(self) -> None:
        for table, cells in zip(self.tables, self.terms.cells, strict=True):
            self._solve_cells(table, cells.scale)

    def central(self, values: Floats) -> Floats:
        """The linear predictor at the posterior's centre, for [input, row]."""
        rows = values.shape[1]
        sample = Sample(
            values, np.arange(rows), np.ones(rows), np.zeros(rows), np.ones(rows), np.arange(rows)
        )
        return np.concatenate([np.empty(0), *map(self._predictor, self.blocks(sample))])

    def blocks(self, sample: Sample) -> list[Block]:
        if not len(sample.targets):
            return []
        count = min(-(-len(sample.owners) * len(self.mean) // _VALUES), len(sample.targets))
        parts = map(sample.only, np.array_split(np.arange(len(sample.targets)), count))
        return [
            Block(
                own,
                self.terms.design(own.values),
                [self.terms.slots(c, list(own.values)) for c in self.terms.cells],
                1.0 if self.spread is None else spread_of(self.spread.central(own.values)),
            )
            for own in (parts if count > 1 else [sample])
        ]

    def linearised(self, block: Block) -> Linearised:
        """Gauss-Newton on each row's mean, which is the average over its completions."""
        sample, predictor = block.sample, self._predictor(block)
        variances = np.zeros(1)
        if self.link == "identity":
            means, slopes = predictor, np.ones(len(predictor))
            within = slopes
        elif self.link == "log":
            means = slopes = np.exp(predictor.clip(-_MOST_LOGIT, _MOST_LOGIT))
            within, variances = means**2, self._predictor_variances(block)
        else:
            # Averaged over the predictor's own doubt, so that the draws of a rare event have the right mean.
            variances = self._predictor_variances(block)
            points = expit((predictor + np.sqrt(variances) * [[-1], [1]]).clip(-_MOST_LOGIT, _MOST_LOGIT))
            means = points.mean(axis=0)
            within = slopes = (points * (1 - points)).mean(axis=0)
        mean, slope, variance = map(sample.averaged, (means, slopes, within * block.spreads))
        design, parts = block.design, np.ones(len(means))
        if len(means) > len(mean):
            variance = variance + sample.averaged(np.square(means - mean[sample.owners])) / self.dispersion
            parts = slopes / slope[sample.owners]
            design, parts = sample.averaged(design * parts), parts * sample.shares
        misses = sample.targets - mean
        weights, scores = slope**2 / variance, slope * misses / variance
        if self.link != "identity":  # Newton's step overshoots for a surprise that few other rows hold back.
            variances = sample.averaged(variances)
            weights = np.maximum(weights, np.abs(scores) * variances / (1 + variances) / 3)
        counts = sample.weights
        return Linearised(
            design,
            sample.averaged(predictor),
            counts * weights,
            counts * scores,
            counts * misses**2 / variance,
            parts,
        )

    def _predictor(self, block: Block) -> Floats:
        found = (self.mean.astype(np.float32) @ block.design).astype(np.float64)
        for table, (slots, slopes) in zip(self.tables, block.slots, strict=True):
            found += table.means[slots] * slopes
        return found

    def _reach(self, block: Block, step: Floats) -> float:
        """How far the step just taken has moved any row's predictor. A logit counts only on its target's wrong side."""
        if self.link == "identity":
            return 0.0
        moves = np.abs(step.astype(np.float32) @ block.design)
        if self.link != "log":
            targets, predictor = block.sample.targets[block.sample.owners], self._predictor(block)
            moves = np.minimum(moves, np.maximum(predictor * (targets < 1), -predictor * (targets > 0)))
        return float(moves.max())

    def _predictor_variances(self, block: Block) -> Floats:
        """The posterior variance of each linear predictor."""
        whitened = self.root @ block.design
        found = np.einsum("tr,tr->r", whitened, whitened).astype(np.float64)
        for table, (slots, slopes) in zip(self.tables, block.slots, strict=True):
            found += table.variances[slots] * np.square(slopes)
        return found

    def _pass(self, blocks: list[Block]) -> float:
        """Linearise all rows anew, and return their squared residuals."""
        for index, (table, cells) in enumerate(zip(self.tables, self.terms.cells, strict=True)):
            table.precisions[:] = table.shifts[:] = 0
            for block in blocks:
                self._count_cells(table, block, self.linearised(block), *block.slots[index])
            self._solve_cells(table, cells.scale, self.least[len(self.multiples) + index])
        self.precision[:] = self.shift[:] = 0
        return sum(self._count(self.linearised(block)) for block in blocks)

    def _count(self, rows: Linearised) -> float:
        is_close = self.link == "identity" or self.terms.waves is not None
        kind = np.float64 if is_close or rows.weights.sum() > _SINGLE_ROWS else np.float32
        rooted = rows.design * np.sqrt(np.abs(rows.weights)).astype(kind)
        added = rooted @ rooted.T
        if (back := rows.weights < 0).any():
            added -= 2 * rooted[:, back] @ rooted[:, back].T
        self.precision += added
        self.shift += added @ self.mean + rows.design @ rows.scores.astype(kind)
        return float(rows.squares.sum())

    def _count_cells(
        self, table: Table, block: Block, rows: Linearised, slots: Ints, slopes: Floats | float
    ) -> None:
        owners = block.sample.owners
        weights = rows.weights[owners] * rows.parts * np.square(slopes)
        np.add.at(table.precisions, slots, weights)
        np.add.at(
            table.shifts, slots, weights * table.means[slots] + rows.scores[owners] * rows.parts * slopes
        )

    def _solve_cells(self, table: Table, typical: float, least: float | None = None) -> None:
        def solve() -> None:
            table.variances = 1 / (
                table.precisions.clip(0) / self.dispersion + (table.multiple * typical) ** -2
            )
            table.means = table.variances * table.shifts / self.dispersion

        solve()
        if least is not None and (seen := table.precisions > 0).any():
            scale = table.multiple * typical
            whitened = table.variances[seen] / scale**2, table.means[seen] / scale
            (found,) = scales.matched(*whitened, np.array([seen.sum()]), np.array([table.multiple]))
            table.multiple = max(
                float(found) * (_LOGIT_WIDENING if self.link == "logit" else 1.0), float(least)
            )
            solve()

    def _solve(self, rescale: bool = False) -> float:
        """Returns the effective number of coefficients."""
        sizes = self.terms.sizes
        scale = (self.multiples * self.terms.scales).repeat(sizes)
        whitened = self.precision * np.outer(scale, scale / self.dispersion)
        root = inverse_root(whitened)
        mean = root.T @ (root @ (scale * self.shift / self.dispersion))
        self.mean, self.root = scale * mean, (root * scale).astype(np.float32)
        used = float(len(root) - np.vdot(root, root))
        if not rescale:
            return used
        variances, means = scales.rotated(root.T @ root, mean, sizes)
        found = np.maximum(scales.matched(variances, means, sizes, self.multiples), self.least[: len(sizes)])
        self.multiples = self.multiples**0.3 * found**0.7  # All groups move at once, which can overshoot.
        in_cells = sum(float(table.precisions @ table.variances) for table in self.tables) / self.dispersion
        return used + in_cells


def spread_of(predictors: Any) -> Any:
    return np.exp(predictors.clip(*_LOG_SPREADS))


def expit(logits: Any) -> Any:
    """Several times as fast as SciPy's on singles."""
    found = np.maximum(logits, -80)
    np.exp(np.negative(found, out=found), out=found)
    found += 1
    return np.reciprocal(found, out=found)
