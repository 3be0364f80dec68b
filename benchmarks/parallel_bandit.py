"""The parallel bandit

Lattimore, Lattimore and Reid's (2016) task: 50 independent binary causes, all recorded, of which one at most is set. Of
these, m are 0 unless they are set, and the others are fair coins. One of the m raises the reward's chance from .5 to
.8. The figure is the mean shortfall of the recommendation after 400 rounds with `goal="best"`, over 30 runs.
"""

from collections.abc import Iterator

import joblib
import numpy as np

import dobandit as db
from benchmarks.measure import Figure

PUBLISHED = {10: 0.040, 20: 0.142, 40: 0.239}
RUNS = 30


def shortfall(seed: int, rare: int) -> float:
    rng, names = np.random.default_rng(seed), [f"x{index:02}" for index in range(50)]
    problem = db.Problem(f"{{{' '.join(rng.permutation(names))}}} -> y", "y", max_set_size=1)
    agent, names = db.Agent(problem, goal="best", seed=seed), rng.permutation(names).tolist()
    for _ in range(400):
        decision = agent.choose()
        causes = (
            dict(zip(names, [0] * rare + rng.integers(2, size=50 - rare).tolist(), strict=True))
            | decision.action
        )
        agent.update(decision, causes | {"y": int(rng.random() < 0.5 + 0.3 * causes[names[0]])})
    return 0.0 if agent.recommend().action == {names[0]: 1} else 0.3


def figures() -> Iterator[Figure]:
    for rare, theirs in PUBLISHED.items():
        found = np.array(joblib.Parallel(2)(joblib.delayed(shortfall)(seed, rare) for seed in range(RUNS)))
        detail = (
            f"{np.count_nonzero(found)} of {RUNS} runs wrong, ± {found.std() / RUNS**0.5:.3f}; "
            f"their algorithm {theirs:.3f}"
        )
        yield Figure(f"m = {rare}", detail, found.mean(), theirs / 2, round(theirs / 5, 4))
