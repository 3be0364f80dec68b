"""How often an answer about a range is right

*Verdicts.* Tasks of the section `continuous`, in batches of ten with `goal="best"`, seeds 0 to 19. Each study is asked
for its verdict after every other batch, and stops at the first or after 120 runs. A verdict is wrong if the best true
mean beats the recommended one's by more than the tolerance. `dropwave` has a narrow peak among rings that are nearly as
high, and `toy` has several peaks under much noise.

*Intervals.* 50 studies for each row, with the default goal. A curve's figure is the share of all its points that hold
the truth. In the confounded log, older patients get higher doses and do worse.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

import dobandit as db
from benchmarks.continuous import SEEDS, STUDIES, logged, problem_of, result
from benchmarks.measure import Figure
from benchmarks.processes import mean, process
from benchmarks.studies import sigmoid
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


def random_curve(name: str, rows: int, seed: int) -> float:
    task, rng = process(name, seed), np.random.default_rng(seed)
    table = db.estimate(problem_of(task), db.Log(logged(task, rows, rng), do=list(task.ranges)))
    points = table.drop_nulls("mean")["action", "low", "high"].rows()
    return float(np.mean([low <= mean(task, action, 20_000) <= high for action, low, high in points]))


def confounded_curve(rows: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    age = rng.normal(size=rows)
    dose, half = 10 * sigmoid(0.8 * age + rng.normal(size=rows)), rng.uniform(1, 4)

    def benefit(dose: Any) -> Any:
        return 6 * dose / (dose + half) - 0.03 * dose**2

    relief = benefit(dose) - age - 0.5 * (age**2 - 1) + rng.normal(size=rows)
    levels = {"age": float, "dose": db.Range(0, 10), "relief": float}
    problem = db.Problem("age -> {dose relief}; dose -> relief", "relief", levels=levels)
    table = db.estimate(problem, db.Log({"age": age, "dose": dose, "relief": relief}))
    points = table.unnest("action").drop_nulls(["dose", "mean"])["dose", "low", "high"].rows()
    return float(np.mean([low <= benefit(dose) <= high for dose, low, high in points]))


def by_context(seed: int) -> tuple[bool, bool]:
    """Whether the intervals hold for one context of `chain`, and for the value of its rule, after 100 rounds."""
    task, rng = process("chain", seed), np.random.default_rng(seed)
    agent = db.Agent(problem_of(task), seed=seed)
    for _ in range(10):
        contexts = [{"x": x} for x in rng.normal(size=10)]
        made = zip(agent.choose_many(contexts), contexts, strict=True)
        agent.update_many((own, result(task, context | own.action, rng)) for own, context in made)

    def truth(x: float, action: dict[str, Any]) -> float:
        return (action.get("w") or 0) + 3 * x * (-x / 2 if action.get("z") is None else action["z"])

    xs = rng.normal(size=50)
    one, rule = agent.recommend({"x": xs[0]}), agent.recommend_many({"x": xs})
    value = np.mean(list(map(truth, xs, rule["action"])))
    return one.low <= truth(xs[0], one.action) <= one.high, rule["value_low"][0] <= value <= rule[
        "value_high"
    ][0]


def holds(work: str, covered: np.ndarray, detail: str = "") -> Figure:
    return Figure(work, detail, 100 * covered.mean(), 88, 93, higher=True, unit="%")


def intervals() -> Iterator[Figure]:
    seeds = range(STUDIES)
    for name, rows in (("coating", 30), ("reactor", 300)):
        covered = each(random_curve, ((name, rows, seed) for seed in seeds))
        yield holds(f"`estimate`'s curves from {rows} random runs of `{name}`", covered)
    for rows in (200, 2_000):
        covered = each(confounded_curve, ((rows, seed) for seed in seeds))
        yield holds(f"`estimate`'s curve from a confounded log of {rows:,} rows", covered)
    one, rule = each(by_context, ((seed,) for seed in seeds)).T
    yield holds("`chain`, the recommendation for one context", one)
    yield holds("`chain`, the value of the rule to ship", rule)


def figures() -> Iterator[Figure]:
    yield from intervals()
    for name, tolerance in TOLERANCES.items():
        runs, wrong = each(verdict, ((name, seed) for seed in range(SEEDS))).T
        settled = runs[~np.isnan(runs)]
        detail = f"{len(settled)} of {SEEDS} settled" + (
            f", after a median of {np.median(settled):.0f} runs" if len(settled) else ""
        )
        yield Figure(
            f"`{name}` within {tolerance:g}, wrongly settled", detail, 100 * wrong.mean(), 5, 2, unit="%"
        )
