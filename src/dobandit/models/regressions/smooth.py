"""A regression with a Gaussian process among its terms, for problems whose levers are numbers.

While the rows are few, the process stands in for the ordinary terms, and its scales are fitted to all the rows. Later
they are fitted to a part of them, and the ordinary terms join in, since those can learn their scales from any number.
"""

from collections.abc import Sequence

import numpy as np

from dobandit.arrays import Floats
from dobandit.models.regressions.bases import MOST_CONTRASTS
from dobandit.models.regressions.kernel import Points, Scales, likeliest, rougher
from dobandit.models.regressions.regression import Link, Regression
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.start import regression
from dobandit.models.regressions.terms import Terms
from dobandit.models.regressions.waves import Extent, axis, owners_of, waves

FEW_ROWS = 250
"""Fitting the scales takes time in the cube of the rows."""

_MOST_INPUTS = 12  # Beyond so many, the process leaves out the context.


def smooth(
    terms: Terms,
    extents: Sequence[Extent | None],
    link: Link,
    sample: Sample,
    least_scale: float,
    variant: tuple[int, float],
    earlier: Regression | None,
) -> Regression:
    """Not yet fitted. `terms` are the ordinary ones, and `extents` are of their first inputs.

    `variant` is the draw of the scales, and by how much the lengths are shortened.
    """
    usable = [
        index
        for index, own in enumerate(terms.inputs)
        if not own.confused and own.basis.size <= MOST_CONTRASTS
    ]
    taken = [index for index in usable if len(usable) <= _MOST_INPUTS or not terms.inputs[index].given]
    if all(terms.inputs[index].basis.size for index in taken):
        return regression(terms, link, least_scale, earlier)
    axes = [
        axis(
            index,
            own.basis,
            own.absent,
            sample.values[index],
            extents[index] if index < len(extents) else None,
        )
        for index, own in enumerate(terms.inputs)
        if index in taken
    ]
    fixed = Terms(terms.inputs, tuple(group for group in terms.groups if group.unidentified), ())
    rows = len(sample.targets)
    few = sample.only(np.linspace(0, rows - 1, FEW_ROWS).astype(np.int64)) if rows > FEW_ROWS else sample
    design = few.averaged(fixed.design(few.values) * fixed.scales.repeat(fixed.sizes)[:, None])
    targets, variances = _linearised(link, few)
    points = Points(
        coordinates=few.averaged(
            np.array([part for own in axes for part in own.coordinates(few.values[own.input])], float)
        ),
        owners=owners_of(axes),
        numbers=np.flatnonzero([not own.labels for own in axes]),
        targets=targets,
        variances=variances / few.weights,
        known=link == "logit",
        others=design.T @ design,
    )
    before = None if earlier is None or earlier.terms.waves is None else earlier.terms.waves.logs
    draw, roughness = variant
    logs = rougher(likeliest(points, before, draw), roughness)
    is_alone = rows <= FEW_ROWS and taken == usable
    whole = Terms(
        terms.inputs, (fixed if is_alone else terms).groups, terms.cells, waves(axes, logs, lines=is_alone)
    )
    found = regression(whole, link, least_scale, None)
    if link == "identity":
        found.dispersion = found.guess = Scales.of(logs).noise ** 2
    return found


def _linearised(link: Link, sample: Sample) -> tuple[Floats, Floats]:
    """The targets on the predictor's scale, and their variances up to the dispersion."""
    targets, ones = sample.targets, np.ones(len(sample.targets))
    if link in ("identity", "log"):
        return targets if link == "identity" else np.log(targets), ones
    mean = (sample.weights @ targets + 0.5) / (sample.weights.sum() + 1)
    slope = mean * (1 - mean)
    return np.log(mean / (1 - mean)) + (targets - mean) / slope, ones / slope
