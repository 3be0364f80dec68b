"""What the regressions leave out that the rows say matters: an edge, a hidden cause, or a shift in a log.

Each test is of the covariance between a regression's residuals and a candidate's, both given its terms (Shah and
Peters 2020). Its variance is the larger of the model's and the observed one, so rare and large values raise no alarm.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from dobandit.arrays import Floats
from dobandit.models.evidence import Evidence
from dobandit.models.regressions import bases
from dobandit.models.regressions.assumed import Assumed, Mend
from dobandit.models.regressions.network import Care, Network, fitted
from dobandit.models.regressions.regression import Regression, Sample
from dobandit.models.regressions.structure import Column

FALSE_ALARMS = 0.003
"""The chance that a right diagram fails one family of tests, which Bonferroni's bound splits among its members."""

_MOST_MENDS = 4  # Each one costs a fit.
_FEATURES = 5  # of a candidate that are tried
_FEWEST_ROWS = 30  # beyond a regression's own terms, for its residuals to be nearly normal on average
# A partial correlation below this may come from curves that the terms follow only roughly, however many the rows.
_FAINT = 0.025


class _Candidate(NamedTuple):
    kind: Literal["edge", "hidden cause", "shift"]
    other: int
    features: Any  # [feature, row]


def mended(
    assumed: Assumed, rows: Evidence, care: Care, earlier: Network | None
) -> tuple[Network, list[Mend]]:
    """A fit whose assumptions were changed, the worst first, until the rows no longer speak against them."""
    network, mends = fitted(assumed, rows, care, earlier), list[Mend]()
    while len(mends) < _MOST_MENDS and (mend := _worst(network, rows)):
        network = fitted(network.assumed.mended(mend), rows, care, network)
        mends.append(mend)
    return network, mends


def _worst(network: Network, rows: Evidence) -> Mend | None:
    found, tests = [], 0
    for place, sample in network.samples(rows):
        column, mechanism = network.columns[place], network.mechanisms[place]
        if not (candidates := list(_candidates(network.assumed, column, rows, sample))):
            continue
        features = np.concatenate([own.features for own in candidates])
        owners = [own for own in candidates for _ in own.features]
        for regression, own in zip(mechanism.regressions, mechanism.samples(sample), strict=False):
            if own.weights.sum() > _FEWEST_ROWS and (
                regression.link == "logit" or regression.freedom > _FEWEST_ROWS
            ):
                surprises = -np.log(2) - log_ndtr(-_deviates(regression, own, features))
                kind, other, _ = owners[int(surprises.round(3).argmax())]  # A tie goes to the first.
                found.append(Mend(kind, column.slot, other, float(surprises.max())))
                tests += len(features)
    worst = max(found, key=lambda mend: mend.strength, default=None)
    if worst is None or (strength := worst.strength - np.log(tests / FALSE_ALARMS)) < 0:
        return None
    return worst._replace(strength=float(strength))


def _candidates(assumed: Assumed, column: Column, rows: Evidence, sample: Sample) -> Iterator[_Candidate]:
    """A shift comes first, since leaving a log out is right whichever of these is the matter."""
    if len(sources := np.unique(rows.sources[sample.rows]).tolist()) > 1:
        for log in range(len(assumed.shifted)):
            if log in sources:
                yield _Candidate("shift", log, 1.0 * (rows.sources == log)[None])
    for slot in column.unmoved:
        yield _Candidate("hidden cause", slot, 1.0 * rows.was_set[None, :, slot])
    for slot in column.unrelated:
        basis = assumed.levels[slot] or bases.number(rows.values[:, slot])
        if bands := basis.features(rows.values[:, slot], set(basis.widths()) - {bases.FINE}):
            yield _Candidate(
                "edge", slot, np.concatenate([bands[band] for band in sorted(bands)])[:_FEATURES]
            )


def _deviates(regression: Regression, sample: Sample, features: Floats) -> Floats:
    """For each feature, the size of its covariance with the residuals, in standard errors."""
    parts = [(block.sample, regression.linearised(block)) for block in regression.blocks(sample)]
    crossed = sum(rows.design @ (features[:, own.rows] * rows.weights).T for own, rows in parts)
    root = regression.root.astype(np.float64)
    slopes = (root.T @ (root @ crossed) / regression.dispersion).T
    sums = np.zeros((3, len(features)))
    for own, rows in parts:
        left = features[:, own.rows] - slopes @ rows.design
        observed = rows.scores**2 / own.weights
        sums += [left @ rows.scores, left**2 @ rows.weights * regression.dispersion, left**2 @ observed]
    deviates = np.abs(sums[0]) / np.sqrt(sums[1:].max(axis=0) + 1e-9)
    return np.where(deviates > _FAINT * sample.weights.sum() ** 0.5, deviates, 0.0)
