"""How often the interval at a recommended setting is right

The tasks of the section `continuous`, with seeds 0 to 49. Their diagrams are right and nothing drifts, so every warning
is false.
"""

from collections.abc import Iterator

from benchmarks.continuous import PUBLISHED, endings, ours
from benchmarks.measure import Figure
from benchmarks.processes import PROCESSES

STUDIES = 50


def figures() -> Iterator[Figure]:
    for name in (*PUBLISHED, *PROCESSES):
        own = endings(ours, name, STUDIES)
        detail = f"{own.warned.mean():.0%} warned of drift or the diagram"
        yield Figure(f"`{name}`, covered", detail, 100 * own.covered.mean(), 88, 93, higher=True, unit="%")
