"""What the regressions leave out that the rows say matters: an edge, a hidden cause, or a shift in a log.

Each test is of the covariance between a regression's residuals and a candidate's, both given its terms (Shah and
Peters 2020). Its variance is the larger of the model's and the observed one, so rare and large values raise no alarm.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from dobandit.arrays import Floats
from dobandit.diagrams.graph import closure
from dobandit.models.evidence import Evidence
from dobandit.models.regressions import bases
from dobandit.models.regressions.assumed import Assumed, Mend
from dobandit.models.regressions.jumps import jumps
from dobandit.models.regressions.network import Care, Network, fitted
from dobandit.models.regressions.regression import Linearised, Regression
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.structure import Column

FALSE_ALARMS = 0.003
"""The chance that a right diagram fails one family of tests, which Bonferroni's bound splits among its members."""

_MOST_MENDS, _MOST_JUMPS = 4, 6  # Each one costs a fit.
_FEATURES = 5  # of a candidate that are tried
_FEWEST_ROWS = 30  # beyond a regression's own terms, for its residuals to be nearly normal on average
# The terms follow a curved effect only roughly, however many the rows. So an effect that is left out counts only as far
# as it exceeds this share of the predictor's standard deviation, taken to be at most 1.
_ROUGHNESS = 0.1


class _Candidate(NamedTuple):
    kind: Literal["edge", "hidden cause", "shift"]
    other: int
    features: Any  # [feature, row]


def mended(
    assumed: Assumed, rows: Evidence, care: Care, earlier: Network | None
) -> tuple[Network, list[Mend]]:
    """A fit whose assumptions were changed, the worst first, until the rows no longer speak against them."""
    network, mends = fitted(assumed, rows, care, earlier), list[Mend]()
    while True:
        jump, mend = _worst(network, rows)
        # A blurred threshold can look like a fault of the diagram.
        if jump and len(assumed.jumps) < _MOST_JUMPS:
            assumed = assumed._replace(jumps=(*assumed.jumps, jump))
        elif mend and len(mends) < _MOST_MENDS:
            assumed = assumed.mended(mend)
            mends.append(mend)
        else:
            return network, mends
        network = fitted(assumed, rows, care, network)


def _worst(network: Network, rows: Evidence) -> tuple[tuple[int, float] | None, Mend | None]:
    """The plainest threshold, as a slot and a value, and the plainest fault."""
    found, thresholds, tests = list[Mend](), list[tuple[float, int, float]](), 0
    assumed = network.assumed

    @cache
    def features(slot: int, curved: bool) -> list[Any]:
        basis = assumed.levels[slot] or bases.number(rows.values[:, slot])
        wanted = {bases.BROAD, bases.CURVED} if curved else {bases.BROAD}
        found = basis.features(rows.values[:, slot], wanted & basis.widths().keys())
        return [feature for band in sorted(found) for feature in found[band]][:_FEATURES]

    for place, sample in network.samples(rows):
        column, mechanism = network.columns[place], network.mechanisms[place]
        slots = [network.columns[index].slot for index in column.inputs]
        candidates = list(_candidates(assumed, column, slots, rows, sample, features))
        owners = [own for own in candidates for _ in own.features]
        for regression, own in zip(mechanism.regressions, mechanism.samples(sample), strict=True):
            if own.weights.sum() <= _FEWEST_ROWS or (
                regression.link != "logit" and regression.freedom <= _FEWEST_ROWS
            ):
                continue
            parts = [(block.sample, regression.linearised(block)) for block in regression.blocks(own)]
            scores, weights = map(
                np.concatenate, zip(*((own.scores, own.weights) for _, own in parts), strict=True)
            )
            whole = np.bincount(own.owners) == 1
            values, variances = own.values[:, whole[own.owners]], weights[whole] * regression.dispersion
            thresholds += (
                (deviate, slots[index], at)
                for deviate, index, at in jumps(regression, values, scores[whole], variances)
            )
            if candidates:
                tried = np.concatenate([own.features for own in candidates])
                surprises = -np.log(2) - log_ndtr(-_deviates(regression, parts, tried))
                kind, other, _ = owners[int(surprises.round(3).argmax())]  # A tie goes to the first.
                found.append(Mend(kind, column.slot, other, float(surprises.max())))
                tests += len(tried)
    jump = max(thresholds)[1:] if thresholds else None
    worst = max(found, key=lambda mend: mend.strength, default=None)
    if worst is None or (strength := worst.strength - np.log(tests / FALSE_ALARMS)) < 0:
        return jump, None
    return jump, worst._replace(strength=float(strength))


def _candidates(
    assumed: Assumed,
    column: Column,
    inputs: list[int],
    rows: Evidence,
    sample: Sample,
    features: Callable[[int, bool], list[Any]],
) -> Iterator[_Candidate]:
    """A shift comes first, since leaving a log out is right whichever of these is the matter."""

    *others, last = sources = np.unique(rows.sources[sample.rows]).tolist() or [0]
    # If a study differs from all the logs, it is they that are left out, one after another.
    logs = {log: others[0] if log == last >= assumed.latest else log for log in sources if others}
    if logs or column.unmoved:
        # The level may be alike while the causes' effects differ, those of the levers above all.
        causes = sorted(set(inputs), key=lambda slot: (slot not in assumed.levers, slot in assumed.given))
        effects = [feature for slot in causes[:_FEATURES] for feature in features(slot, False)]
        factors = np.array([np.ones(len(rows.weights)), *effects[: 2 * _FEATURES]])
        yield from (_Candidate("shift", logs[log], factors * (rows.sources == log)) for log in logs)
        yield from (
            _Candidate("hidden cause", slot, factors * rows.was_set[:, slot]) for slot in column.unmoved
        )
    for slot in column.unrelated:
        if not (_is_background(assumed, column.slot) and _is_background(assumed, slot)) and (
            found := features(slot, True)
        ):
            yield _Candidate("edge", slot, np.array(found))


def _is_background(assumed: Assumed, slot: int) -> bool:
    """Whether no lever or context affects it. How such causes go together hardly matters to a choice."""
    moving = assumed.offered | sum(1 << own for own in assumed.given)
    return slot != assumed.reward and not closure(assumed.parents, 1 << slot, -1) & moving


def _deviates(regression: Regression, parts: list[tuple[Sample, Linearised]], features: Floats) -> Floats:
    """For each feature, by how many standard errors its covariance with the residuals exceeds what is allowed."""
    crossed = sum(rows.design @ (features[:, own.rows] * rows.weights).T for own, rows in parts)
    root = regression.root.astype(np.float64)
    slopes = (root.T @ (root @ crossed) / regression.dispersion).T
    sums = np.zeros((3, len(features)))
    for own, rows in parts:
        left = features[:, own.rows] - slopes @ rows.design
        observed = rows.scores**2 / own.weights
        sums += [left @ rows.scores, left**2 @ rows.weights, left**2 @ observed]
    covariances, informations, variances = sums
    predictors, counts = (
        np.concatenate(own)
        for own in zip(*((rows.predictors, own.weights) for own, rows in parts), strict=True)
    )
    allowed = _ROUGHNESS * min(float(np.cov(predictors, aweights=counts, ddof=0)) ** 0.5, 1.0) * informations
    return (np.abs(covariances) - allowed).clip(0) / np.sqrt(
        np.maximum(informations * regression.dispersion, variances) + 1e-9
    )
