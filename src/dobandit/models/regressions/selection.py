"""A regression that starts from each input's line, and adds only the curves and pairs that its residuals call for.

With dozens of inputs this is many times as fast as shrinking every term. But it takes a faint effect for none, so
it serves only where something else allows for that.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dobandit.arrays import Floats
from dobandit.models.regressions.bases import BROAD, CURVED, FINE
from dobandit.models.regressions.regression import Link, Regression, regression
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.terms import Group, Input, Part, Terms, alone, choose_terms, width

_ROUNDS = 4  # A strong effect hides weaker ones until it is fitted.
_MOST_ADDED = 150  # terms in a round
_MOST_ROWS = 20_000  # that are looked at. What they cannot show is too faint to matter.
_MOST_PAIRED = 400  # features of the inputs' lines, each of which is tried with all others
_PAIR_SCALE = 0.2  # typical standard deviation of one pair's effect
_LEAST_SCALE, _TOLERANCE = 0.3, 0.5


def selected(inputs: Sequence[Input], link: Link, sample: Sample) -> Regression:
    plain = choose_terms(inputs, 0, interactions=False)
    groups = [
        own for own in plain.groups if all(inputs[i].basis.size or band != CURVED for i, band in own.parts)
    ]
    few = sample.only(np.arange(0, len(sample.targets), len(sample.targets) // _MOST_ROWS + 1))
    candidates, found = _Candidates(inputs, few.values), None
    for turn in range(_ROUNDS + 1):
        found = regression(Terms(plain.inputs, tuple(groups), plain.cells), link, _LEAST_SCALE, found)
        found.fit(few, _TOLERANCE)
        if turn == _ROUNDS or not len(few.targets) or not (added := _wanted(found, few, candidates)):
            break
        groups += added
    assert found is not None
    if len(few.targets) < len(sample.targets):
        found.fit(sample, _TOLERANCE)
    return found


class _Candidates:
    def __init__(self, inputs: Sequence[Input], values: Floats) -> None:
        self.lines: dict[Part, Any] = {}
        self.curves: dict[Part, Any] = {}
        for index, (basis, _, _, confused) in enumerate(inputs):
            if BROAD not in basis.widths() or confused:
                continue
            features = basis.features(values[index], {BROAD} if basis.size else {BROAD, CURVED})
            if sum(map(len, self.lines.values())) + len(line := features[BROAD]) <= _MOST_PAIRED:
                self.lines[index, BROAD] = line
            if not basis.size:  # Only what the line does not explain.
                curves = features[CURVED][1:] if not getattr(basis, "least", 0) else features[CURVED]
                self.curves[index, CURVED] = (
                    curves - (curves @ line.T / max(np.square(line).sum(), 1e-9)) * line
                )
        self.inputs, self.values = inputs, values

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


def _wanted(fit: Regression, sample: Sample, candidates: _Candidates) -> list[Group]:
    """Score tests, whose variance is halfway between the model's and the observed one."""
    rows = [fit.linearised(block)[2:4] for block in fit.blocks(sample)]
    weights, scores = (np.concatenate(own)[sample.owners] * sample.shares for own in zip(*rows, strict=True))
    variances = (
        weights * fit.dispersion + scores**2 / (sample.weights[sample.owners] * sample.shares).clip(1e-9)
    ) / 2
    present, added, room = {group.parts for group in fit.terms.groups}, list[Group](), _MOST_ADDED
    for _, parts in sorted(candidates.deviates(scores, variances, present), reverse=True):
        if parts not in present and (terms := width(fit.terms.inputs, parts)) <= room:
            added.append(Group(parts, alone(fit.terms.inputs, *parts[0]) if len(parts) == 1 else _PAIR_SCALE))
            present.add(parts)
            room -= terms
    return added
