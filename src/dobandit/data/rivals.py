"""The chances that all the arms had in a decision, in a bounded space. A verdict compares arms through them."""

from collections.abc import Sequence

MOST_RIVALS = 16
"""Arms whose own chance is kept. Each of the others is only known to have had the least one."""

_SCALE = 1e6  # Six decimals are kept.

Rivals = tuple[float, ...]
"""The least chance of any arm on offer. Then, for the likeliest of the others, each one's position and chance."""


def rivals_of(chances: Sequence[float]) -> Rivals:
    """Most decisions have few arms, for which plain loops are several times as fast as NumPy."""
    lowest, above = min(chances), []
    least = round(lowest * _SCALE)
    for arm, chance in enumerate(chances):
        if chance > lowest and (own := round(chance * _SCALE)) > least:
            above.append((-own, arm))
    above.sort()
    rivals = [least / _SCALE]
    for negated, arm in above[:MOST_RIVALS]:
        rivals += arm, -negated / _SCALE
    return tuple(rivals)
