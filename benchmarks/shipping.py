"""How often the worth of a rule is right

Seeded studies under default settings. `recommend_many` is given 2,000 new contexts, and its rule is then played out
against the truth. The figure is the lower coverage of two 95% intervals: of its `value`, and of its `lead` over the
single arm that it names.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np

import dobandit as db
from benchmarks.measure import Figure
from benchmarks.studies import run, sigmoid, wide_worlds
from dobandit.problems.problem import label


def _judged(
    agent: db.Agent, contexts: Any, mean: Callable[[dict[str, np.ndarray]], np.ndarray]
) -> list[float]:
    rule = agent.recommend_many(contexts)
    told, actions = rule.row(0, named=True), rule["action"].struct.unnest().to_dict()
    single = next(arm for arm in agent.arms if label(arm) == told["single_arm"])
    value = mean({name: own.to_numpy() for name, own in actions.items()}).mean()
    lead = value - mean({name: np.full(rule.height, level) for name, level in single.items()}).mean()
    covered = (
        told[f"{name}_low"] - 1e-9 <= true <= told[f"{name}_high"] + 1e-9
        for name, true in (("value", value), ("lead", lead))
    )
    return [*covered, told["lead"], lead]


def five_contexts(seed: int, interaction: float) -> list[float]:
    rng, names = np.random.default_rng(seed), [f"c{index}" for index in range(5)]
    slopes = 0.3 * rng.normal(size=5) + interaction * rng.normal(size=(3, 5))
    levels = dict.fromkeys(names, float) | {"x": range(3)}
    agent = db.Agent(
        db.Problem(f"{{x {' '.join(names)}}} -> y", "y", context=names, levels=levels), seed=seed
    )

    def drawn(count: int) -> dict[str, np.ndarray]:
        return {name: rng.normal(size=count) for name in names}

    def mean(contexts: Any, actions: Any) -> np.ndarray:
        return sigmoid(
            0.05 * actions["x"] - 1 + (slopes[actions["x"]] * np.array([*contexts.values()]).T).sum(axis=1)
        )

    run(
        agent,
        3_000,
        lambda contexts, actions: {"y": 1 * (rng.random(100) < mean(contexts, actions))},
        drawn,
        100,
    )
    return _judged(agent, contexts := drawn(2_000), partial(mean, contexts))


def campaign(seed: int) -> list[float]:
    world, rng = wide_worlds().Campaign(seed), np.random.default_rng(seed)
    agent = db.Agent(db.Problem(**world.problem), seed=seed)
    wide_worlds().play(world, agent, 10_000, 100, rng)
    return _judged(agent, contexts := world.contexts(rng, 2_000), partial(world.mean, contexts))


def figures() -> Iterator[Figure]:
    for work, study, count in (
        (
            "Three arms and five numbers, on which the best arm does not depend; 3,000 rounds",
            partial(five_contexts, interaction=0.0),
            100,
        ),
        ("The same where it does", partial(five_contexts, interaction=0.25), 100),
        ("`Campaign`, 10,000 rounds", campaign, 20),
    ):
        value, lead, told, true = np.mean(
            joblib.Parallel(2)(map(joblib.delayed(study), range(count))), axis=0
        )
        detail = (
            f"value {value:.0%}, lead {lead:.0%}; the mean lead is given as {told:.3f}, and is {true:.3f}"
        )
        yield Figure(
            f"{work} ({count} studies)", detail, 100 * min(value, lead), 88, 93, higher=True, unit="%"
        )
