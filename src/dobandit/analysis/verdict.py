"""Which arm to recommend, whether that is settled, and otherwise how long it may take."""

from typing import NamedTuple

import numpy as np

from dobandit.analysis.means import Means
from dobandit.analysis.trial import ERROR, Trial, boundary
from dobandit.arrays import Bools, Floats
from dobandit.data.rivals import MOST_RIVALS

_INFORMATION = np.geomspace(1, 1e12, 400)
_DRAWS = 200  # behind the time to a verdict
_HALVINGS = 20


class Verdict(NamedTuple):
    arm: int
    settled: bool
    by_model: bool = False
    rounds_left: float | None = None
    """The median number of decisions like the trial's that goal="best" would still need."""


def needs_model(trial: Trial, tolerance: float, is_point: bool = False) -> bool:
    """Whether there is something that the randomisation cannot speak of, such as a point among numeric contexts.

    A proxy's model starts from the log's population, and may be sure of itself before it has seen the present one.
    """
    setup = trial.setup
    return not setup.problem.has_proxy and (
        is_point
        or any(map(len, setup.logs))
        or bool(np.isnan(trial.rows.propensities).any())
        or (tolerance > 0 and len(setup.arms) > MOST_RIVALS)
    )


def verdict(
    trial: Trial, found: Means, leader: int, tolerance: float, spread: float, trusts_model: bool
) -> Verdict:
    """`spread` is a reward's standard deviation. The randomisation has the first word, even against the model."""
    setup = trial.setup
    if (arm := trial.settled(tolerance, leader)) is not None:
        return Verdict(arm, settled=True)
    if not spread:
        return Verdict(leader, settled=False)
    net, leads = setup.net(found.draws) / spread, trial.leads(leader, tolerance)
    information = leads.information
    if trusts_model:
        ruled_out, modelled = _modelled(net, leader, tolerance / spread)
        if (leads.proven | ruled_out & (leads.deviates >= 0)).all():
            return Verdict(leader, settled=True, by_model=True)
        information = np.maximum(information, modelled)
    return Verdict(
        leader, False, rounds_left=_rounds_left(net[:_DRAWS], information, leader, tolerance / spread)
    )


def _modelled(net: Floats, leader: int, tolerance: float) -> tuple[Bools, Floats]:
    """The arms that the model's draws rule out, held against the same boundary, and the information on each."""
    gaps, arms = net[:, [leader]] - net + tolerance, net.shape[1]
    errors = gaps.std(axis=0).clip(1e-6)
    is_far = gaps.mean(axis=0) >= errors * boundary(errors**-2, arms)
    is_rare = (gaps <= 0).mean(axis=0) <= ERROR / arms  # Bounds have no normal tails.
    return is_far & is_rare, errors**-2


def _rounds_left(net: Floats, information: Floats, leader: int, tolerance: float) -> float:
    """For each draw, the fewest decisions in which each rival gets the plays that it lacks, and the best half."""
    best, draws = net.argmax(axis=1), np.arange(len(net))
    gaps = net.max(axis=1, keepdims=True) - net + tolerance
    provable = boundary(_INFORMATION, net.shape[1]) / np.sqrt(_INFORMATION)
    lacking = np.exp(np.interp(-np.log(gaps.clip(1e-12)), -np.log(provable), np.log(_INFORMATION)))
    had = np.tile(information, (len(net), 1))
    had[:, leader] = information[best]
    lacking = np.maximum(lacking - had, 0.1 * lacking)
    lacking[draws, best] = 0
    # A rival with a share w gains w / (1 + 2w) in each decision.
    low, high = np.maximum(4 * lacking.max(axis=1), 2 * lacking.sum(axis=1)), 4 * lacking.sum(axis=1)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_enough = (lacking / (middle[:, None] - 2 * lacking)).sum(axis=1) <= 0.5
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return float(np.median(high))
