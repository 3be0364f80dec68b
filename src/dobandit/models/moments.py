"""A running count, mean and sum of squared deviations."""

from dobandit.arrays import Floats
from dobandit.compiler.kernels import inlined

PLAYS, MEAN, SQUARES = 0, 1, 2


@inlined
def accumulate(moments: Floats, value: float, count: float) -> None:
    """Welford's update, which stays exact when the mean dwarfs the spread."""
    moments[PLAYS] += count
    surprise = value - moments[MEAN]
    moments[MEAN] += count * surprise / moments[PLAYS]
    moments[SQUARES] += count * surprise * (value - moments[MEAN])
