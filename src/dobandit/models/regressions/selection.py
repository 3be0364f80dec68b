"""A regression that starts from each input's line, and adds the curves, steps and pairs that its residuals call for.

With dozens of inputs this is many times as fast as shrinking every term. But it takes a faint effect for none, so
it serves only where something else allows for that.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dobandit.arrays import Floats
from dobandit.models.regressions.bases import BROAD, CURVED, EXTRA, FINE, Number
from dobandit.models.regressions.jumps import jumps
from dobandit.models.regressions.regression import Link, Regression
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.start import regression
from dobandit.models.regressions.terms import Group, Input, Part, Terms, alone, choose_terms, width

_ROUNDS = 5  # A strong effect hides weaker ones until it is fitted.
_MOST_ADDED = 150  # terms in a round
_MOST_STEPS = 3  # thresholds in a round
_MOST_ROWS = 20_000  # that are looked at. What they cannot show is too faint to matter.
_MOST_PAIRED = 400  # features of the inputs' lines, each of which is tried with all others
_PAIR_SCALE = 0.2  # typical standard deviation of one pair's effect
_LEAST_SCALE, _TOLERANCE = 0.3, 0.5


def selected(inputs: Sequence[Input], link: Link, sample: Sample) -> Regression:
    plain, inputs = choose_terms(inputs, 0, interactions=False), list(inputs)
    groups = [
        own for own in plain.groups if all(inputs[i].basis.size or band != CURVED for i, band in own.parts)
    ]
    few = sample.only(np.arange(0, len(sample.targets), len(sample.targets) // _MOST_ROWS + 1))
    candidates, found = _Candidates(inputs, few.values), None
    for turn in range(_ROUNDS + 1):
        found = regression(Terms(tuple(inputs), tuple(groups), plain.cells), link, _LEAST_SCALE, found)
        found.fit(few, _TOLERANCE)
        if turn == _ROUNDS or not len(few.targets):
            break
        rows = [found.linearised(block)[2:4] for block in found.blocks(few)]
        weights, scores = (np.concatenate(own)[few.owners] * few.shares for own in zip(*rows, strict=True))
        # A curve that is not fitted yet would pass for many steps.
        steps = (
            sorted(jumps(found, few.values, scores, weights * found.dispersion), reverse=True) if turn else []
        )
        thresholds = {index: threshold for _, index, threshold in steps[:_MOST_STEPS][::-1]}
        for index, threshold in thresholds.items():
            candidates.add_step(index, threshold)
        observed = scores**2 / (few.weights[few.owners] * few.shares).clip(1e-9)
        added = _wanted(candidates, groups, scores, (weights * found.dispersion + observed) / 2)
        if not (added or thresholds):
            break
        groups += added
    assert found is not None
    if len(few.targets) < len(sample.targets):
        found.fit(sample, _TOLERANCE)
    return found


class _Candidates:
    def __init__(self, inputs: list[Input], values: Floats) -> None:
        self.lines: dict[Part, Any] = {}
        self.curves: dict[Part, Any] = {}
        for index, (basis, _, _, confused) in enumerate(inputs):
            if BROAD not in basis.widths() or confused:
                continue
            features = basis.features(values[index], {BROAD} if basis.size else {BROAD, CURVED})
            if sum(map(len, self.lines.values())) + len(line := features[BROAD]) <= _MOST_PAIRED:
                self.lines[index, BROAD] = line
            if isinstance(basis, Number):  # Only what the line does not explain.
                curves = features[CURVED][1:] if not basis.least else features[CURVED]
                self.curves[index, CURVED] = (
                    curves - (curves @ line.T / max(np.square(line).sum(), 1e-9)) * line
                )
        self.inputs, self.values = inputs, values

    def add_step(self, index: int, threshold: float) -> None:
        """It changes the input, and can then be paired like a line."""
        basis = self.inputs[index].basis
        assert isinstance(basis, Number)
        basis = basis._replace(jumps=(*basis.jumps, threshold))
        self.inputs[index] = self.inputs[index]._replace(basis=basis)
        self.lines[index, EXTRA] = basis.features(self.values[index], {EXTRA})[EXTRA]

    def deviates(
        self, scores: Floats, variances: Floats, present: set[Any]
    ) -> Iterator[tuple[float, tuple[Part, ...]]]:
        """For each group, how far the score of its plainest term exceeds what chance would give in its family."""
        fine = {
            (index, FINE): self.inputs[index].basis.features(self.values[index], {FINE})[FINE]
            for index, band in self.curves
            if ((index, band),) in present
        }
        ones: dict[Any, Any] = {None: np.ones((1, len(scores)), dtype=np.float32)}
        levers = {part: own for part, own in self.lines.items() if not self.inputs[part[0]].given}
        for left, right in (
            (ones, self.curves | fine),
            (levers, self.lines | self.curves),
            (self.lines, self.lines),
        ):
            if not left or not right:
                continue
            one, other = np.concatenate([*left.values()]), np.concatenate([*right.values()])
            found = np.abs((one * scores.astype(np.float32)) @ other.T)
            found /= np.sqrt((one**2 * variances.astype(np.float32)) @ np.square(other).T) + 1e-9
            found -= np.sqrt(2 * np.log(4 * found.size))
            for axis, side in enumerate((left, right)):
                found = np.maximum.reduceat(found, np.cumsum([0, *map(len, side.values())])[:-1], axis=axis)
            for row, column in np.argwhere(found > 0).tolist():
                parts = tuple(sorted(part for part in ([*left][row], [*right][column]) if part))
                if len({index for index, _ in parts}) == len(parts):
                    yield float(found[row, column]), parts


def _wanted(candidates: _Candidates, groups: list[Group], scores: Floats, variances: Floats) -> list[Group]:
    """New steps, and the groups that pass a score test."""
    present, added, room = {group.parts for group in groups}, list[Group](), _MOST_ADDED
    steps = [(np.inf, (part,)) for part in candidates.lines if part[1] == EXTRA]
    for _, parts in sorted([*steps, *candidates.deviates(scores, variances, present)], reverse=True):
        if parts not in present and (terms := width(candidates.inputs, parts)) <= room:
            is_smooth_pair = len(parts) > 1 and all(band != EXTRA for _, band in parts)
            added.append(
                Group(
                    parts,
                    _PAIR_SCALE if is_smooth_pair else max(alone(candidates.inputs, *own) for own in parts),
                )
            )
            present.add(parts)
            room -= terms
    return added
