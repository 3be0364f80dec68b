"""The default policy under wrong assumptions

200 runs of 10,000 rounds, over Thompson sampling on the same arms (all or the MISs for a wrong diagram), without
the log. *Named* is the share of the first 100 runs after which some contradiction is reported.
"""

from collections.abc import Iterator

import joblib
import numpy as np

import dobandit as db
from benchmarks.measure import Figure
from benchmarks.model_families import wrongly_believed
from benchmarks.ratios import described, one_run_each


def is_named(seed: int, world: db.World, arms: str | None) -> bool:
    results = db.simulate(world, arms=arms, rounds=10_000, runs=1, seed=seed, progress=False)
    return any(results.contradictions().values())


def figures() -> Iterator[Figure]:
    for work, worlds, arms in wrongly_believed(200):
        ours, theirs = (
            one_run_each(worlds, policy, 10_000, arms) for policy in ("auto", db.Thompson(warm="cold"))
        )
        detail = f"{described(ours[:, 1])}; Thompson {described(theirs[:, 1])}"
        yield Figure(work, detail, ours[:, 1].mean() / theirs[:, 1].mean(), 2.5, 1.2, unit="×")
        yield Figure(
            "Its regret over that at half the rounds",
            "",
            ours[:, 1].mean() / ours[:, 0].mean(),
            1.6,
            unit="×",
        )
        named = joblib.Parallel(2)(joblib.delayed(is_named)(*own, arms) for own in enumerate(worlds[:100]))
        yield Figure("Named", "", 100 * np.mean(named), None, 100, higher=True, unit="%")
