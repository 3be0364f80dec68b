"""Deng, Kyrki and Baumann 2025 on MNIST

Two runs with 200 gradient steps. The networks are 8 channels wide and fitted for 30 epochs (the paper's: 64 and 500).
"""

from collections.abc import Iterator

from benchmarks.measure import Figure
from benchmarks.papers_2025 import beside_published


def figures() -> Iterator[Figure]:
    return (figure for *_, figure in beside_published("mnist", runs=2))
