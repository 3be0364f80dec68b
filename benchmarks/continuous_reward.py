"""Continuous levers with the default goal

The studies of the section `continuous`, with `goal="reward"`. That goal keeps its runs closer to the leader, so it may
learn less about where the peak is. The figure is the last recommendation's shortfall.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.continuous import PUBLISHED, SEEDS, endings, ours, shown
from benchmarks.measure import Figure
from benchmarks.processes import PROCESSES


def figures() -> Iterator[Figure]:
    covered = []
    for name in (*PUBLISHED, *PROCESSES):
        own = endings(ours, name, SEEDS, "reward")
        covered += list(own.covered)
        detail = f"{shown(own.shortfall)}; covered {own.covered.mean():.0%}; warned {own.warned.mean():.0%}"
        yield Figure(f"`{name}`", detail, own.shortfall.mean())
    share = 100 * float(np.mean(covered))
    yield Figure(
        "Their intervals hold the truth", f"{len(covered)} studies", share, 88, 93, higher=True, unit="%"
    )
