"""The default policy under wrong assumptions

200 runs of 10,000 rounds, over Thompson sampling on the same arms (all or the MISs for a wrong diagram), without
the log.
"""

from collections.abc import Iterator

import dobandit as db
from benchmarks.measure import Figure
from benchmarks.model_families import wrongly_believed
from benchmarks.ratios import described, one_run_each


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
