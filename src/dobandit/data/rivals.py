"""The chances that all the arms had in a decision, in a bounded space. A verdict compares arms through them."""

from itertools import chain

import numpy as np

from dobandit.arrays import Floats

MOST_RIVALS = 16
"""Arms whose own chance is kept. Each of the others is only known to have had the least one."""

_PLACES = 6  # decimals

Rivals = tuple[float, ...]
"""The least chance of any arm on offer. Then, for the likeliest of the others, each one's position and chance."""


def rivals_of(chances: Floats) -> list[Rivals]:
    """For each row of [context, arm]."""
    rounded, found = chances.round(_PLACES), []
    likeliest = np.argsort(-rounded, axis=1, kind="stable")[:, :MOST_RIVALS]
    for least, arms, own in zip(
        rounded.min(axis=1).tolist(),
        likeliest.tolist(),
        np.take_along_axis(rounded, likeliest, axis=1).tolist(),
        strict=True,
    ):
        above = ((arm, chance) for arm, chance in zip(arms, own, strict=True) if chance > least)
        found.append((least, *chain.from_iterable(above)))
    return found
