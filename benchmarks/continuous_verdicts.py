"""How often a verdict on a range is right

Tasks of the section `continuous`, in batches of ten with `goal="best"`, seeds 0 to 19. Each study is asked for its
verdict after every other batch, and stops at the first or after 120 runs. A verdict is wrong if the best true mean
beats the recommended one's by more than the tolerance. `dropwave` has a narrow peak among rings that are nearly as
high, and `toy` has several peaks under much noise.
"""

from collections.abc import Iterator

import numpy as np

import dobandit as db
from benchmarks.continuous import SEEDS, problem_of, result
from benchmarks.measure import Figure
from benchmarks.processes import mean, process
from benchmarks.wide_regret import each

TOLERANCES = {"toy": 1.0, "dropwave": 0.2, "coating": 0.2, "culture": 0.5, "reactor": 3.0}


def verdict(name: str, seed: int) -> tuple[float, bool]:
    """The runs that it took, or NaN; and whether it was wrong."""
    task, rng = process(name, seed), np.random.default_rng(seed)
    agent = db.Agent(problem_of(task), goal="best", seed=seed)
    for batch in range(1, 13):
        agent.update_many((own, result(task, own.action, rng)) for own in agent.choose_many(10))
        if batch % 2 == 0 and (found := agent.recommend(tolerance=TOLERANCES[name])).settled:
            return 10 * batch, task.best - mean(task, found.action) > TOLERANCES[name]
    return np.nan, False


def figures() -> Iterator[Figure]:
    for name, tolerance in TOLERANCES.items():
        runs, wrong = each(verdict, ((name, seed) for seed in range(SEEDS))).T
        settled = runs[~np.isnan(runs)]
        detail = f"{len(settled)} of {SEEDS} settled" + (
            f", after a median of {np.median(settled):.0f} runs" if len(settled) else ""
        )
        yield Figure(
            f"`{name}` within {tolerance:g}, wrongly settled", detail, 100 * wrong.mean(), 5, 2, unit="%"
        )
