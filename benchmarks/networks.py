"""Real networks

`alarm` and `child` with the hidden and manipulable variables of `benchmarks/real_networks.py`; 5,000 rounds.
"""

from collections.abc import Iterator

import dobandit as db
from benchmarks.measure import Figure, regret
from benchmarks.real_networks import network


def figures() -> Iterator[Figure]:
    for name, (reference, goal) in {"alarm": (437, 0.04), "child": (172, 0.1)}.items():
        (row,) = db.simulate(network(name), "thompson", rounds=5_000, runs=400).summary().to_dicts()
        detail = f"{regret(row)}; reference {reference}"
        (ours,) = db.simulate(network(name), rounds=5_000, runs=100).summary().to_dicts()
        yield Figure(
            f"`{name}`, the default", regret(ours), ours["regret"] / row["regret"], 0.25, goal, unit="×"
        )
        yield Figure(
            f"`{name}`, Thompson on {row['n_arms']} arms",
            detail,
            abs(row["regret"] / reference - 1) * 100,
            5,
            unit="% off",
        )
