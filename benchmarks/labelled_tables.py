"""Guessing the class in labelled tables

The context is a shuffled row, the arms are the classes and a right guess earns 1, through a live agent. There are ten
shuffles (two of MNIST), and LinUCB gets the best of four values of `alpha` on the same ones.
"""

from collections.abc import Iterator

import numpy as np

import dobandit as db
from benchmarks.guessing import mistakes
from benchmarks.measure import Figure
from benchmarks.ratios import described, geometric_mean
from benchmarks.wide_regret import each


def figures() -> Iterator[Figure]:
    for name, rounds, must, goal in [
        ("mushroom", 8_124, 45, 24),
        ("shuttle", 10_000, 130, 53),
        ("magic", 10_000, 1_650, 1_450),
    ]:
        ours = each(mistakes, ((name, rounds, seed) for seed in range(10)))
        yield Figure(f"Mistakes on {name} in {rounds:,} rounds", described(ours), ours.mean(), must, goal)
    ratios = []
    for name in ("penbased", "winequality", "digits", "mnist"):
        ours = each(mistakes, ((name, 4_000, seed) for seed in range(10 if name != "mnist" else 2)))
        theirs = min(
            (
                each(mistakes, ((name, 4_000, seed, db.LinUCB(alpha=alpha)) for seed in range(len(ours))))
                for alpha in (0.1, 0.3, 1, 2)
            ),
            key=np.mean,
        )
        ratios.append(ours.mean() / theirs.mean())
        yield Figure(
            f"{name}, up to 4,000 rounds, over LinUCB",
            f"{described(ours)}; LinUCB {described(theirs)}",
            ratios[-1],
            1.1,
            unit="×",
        )
    yield Figure("Those tables' geometric mean", "", geometric_mean(ratios), 0.7, 0.45, unit="×")
