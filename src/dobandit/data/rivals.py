"""The chances that all the arms had in a decision, in a bounded space. A verdict compares arms through them."""

from collections.abc import Sequence

MOST_RIVALS = 16
"""Arms whose own chance is kept. Each of the others is only known to have had the least one."""

_SCALE = 1e6  # Six decimals are kept.

Rivals = tuple[float, ...]
"""The least chance of any arm on offer. Then, for the likeliest of the others, each one's position and chance."""


def rivals_of(chances: Sequence[float]) -> Rivals:
    """Most decisions have few arms, for which plain Python is several times as fast as NumPy."""
    least = round(min(chances) * _SCALE) / _SCALE
    rivals = [least]
    for arm in sorted(range(len(chances)), key=chances.__getitem__, reverse=True)[:MOST_RIVALS]:
        if (chance := round(chances[arm] * _SCALE) / _SCALE) == least:
            break
        rivals += arm, chance
    return tuple(rivals)
