"""Lee and Bareinboim 2019, reproduced

`dobandit reproduce lee2019`: 1,000 runs of 10,000 rounds. The published figures are read from the authors' plots.
The last rows compare the default refresh of the z² estimates with the paper's, on 100 runs of 2,000 rounds.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import hypot

import dobandit as db
from benchmarks.measure import Figure, regret
from dobandit.experiments.lee2019 import reproduce


def figures() -> Iterator[Figure]:
    summary = reproduce().summary
    for row in summary.filter(world="six-variable").to_dicts():
        excess = (row["regret"] / row["published"] - 1) * 100
        value, unit = (excess, "% above") if row["strategy"] == "POMIS+" else (abs(excess), "% off")
        detail = f"{row['regret']:.1f} ± {row['se']:.1f}; published {row['published']:g}"
        yield Figure(f"`six-variable`, {row['algorithm']}, {row['strategy']}", detail, value, 5, unit=unit)
    for (task, algorithm), table in summary.partition_by("world", "algorithm", as_dict=True).items():
        rows = table.to_dicts()
        shown = [f"{row['regret']:.1f} ± {row['se']:.1f}" for row in rows]
        work = f"`{task}`, {algorithm}"
        yield Figure(
            f"{work}: POMIS+ over POMIS",
            " over ".join(shown[:2]),
            rows[0]["regret"] / rows[1]["regret"],
            1,
            unit="×",
        )
        worst = max((a["regret"] - b["regret"]) / hypot(a["se"], b["se"]) for a, b in pairwise(rows[1:]))
        yield Figure(
            f"{work}: POMIS ≤ MIS ≤ brute force", ", ".join(shown[1:]), worst, 2, unit=" se out of order"
        )
    for task in ("four-variable", "six-variable"):
        for policy in (db.Z2Thompson, db.Z2KLUCB):
            lazy, eager = db.simulate(task, [policy(), policy(refresh=0)], rounds=2_000).summary().to_dicts()
            excess = (lazy["regret"] - eager["regret"]) / hypot(lazy["se"], eager["se"])
            detail = f"{regret(lazy)}; every round {regret(eager)}"
            yield Figure(f"`{task}`, {policy.name}, default refresh", detail, excess, 2, unit=" se above")
