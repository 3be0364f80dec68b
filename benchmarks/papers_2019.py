"""Lee and Bareinboim 2019, reproduced

1,000 runs of 10,000 rounds. The published figures are read from the authors' plots.
"""

from collections.abc import Iterator

import dobandit as db
from benchmarks.measure import Figure, regret

PUBLISHED = {
    "thompson": {"pomis": 161.5, "mis": 212, "all": 313},
    "kl-ucb": {"pomis": 359, "mis": 469, "all": 657},
}


def figures() -> Iterator[Figure]:
    results = db.simulate("six-variable", list(PUBLISHED), arms=["pomis", "mis", "all"], runs=1_000)
    for row in results.summary().to_dicts():
        published = PUBLISHED[row["policy"]][row["arms"]]
        work = f"`six-variable`, {row['policy']} on {row['arms']}"
        yield Figure(
            work,
            f"{regret(row)}; published {published}",
            abs(row["regret"] / published - 1) * 100,
            5,
            unit="% off",
        )
