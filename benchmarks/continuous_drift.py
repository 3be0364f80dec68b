"""A range under drift

A shop sets a price for 480 rounds in batches of 20, with the default goal; 50 studies for each row. The figure is how
often the interval of the recommended price's difference from a price of 5 holds the truth. *Sure and wrong* is the
share of summaries that give a `chance_best` above 0.95 to a setting that is worse than another one shown.
"""

from collections.abc import Callable, Iterator

import numpy as np

import dobandit as db
from benchmarks.continuous import STUDIES
from benchmarks.continuous_answers import holds
from benchmarks.measure import Figure
from benchmarks.wide_regret import each

SEASONS: dict[str, Callable[[int], float]] = {
    "a steady level": lambda day: 0.0,
    "a rising level": lambda day: day / 8,
    "a weekly cycle": lambda day: float(np.sin(2 * np.pi * day / 7)),
}


def shop(season: str, seed: int) -> tuple[bool, bool, bool]:
    """Whether the difference's interval holds, drift is reported, and a summary is sure and wrong."""
    rng = np.random.default_rng(seed)
    peak, levels = rng.uniform(8, 16), {"price": db.Range(2, 20), "profit": float}
    agent = db.Agent(db.Problem("price -> profit", "profit", levels=levels), seed=seed)

    def profit(price: float) -> float:
        return float(5 * price / peak * np.exp(1 - price / peak))

    for day in range(24):
        level = SEASONS[season](day)
        agent.update_many(
            (own, {"profit": level + profit(own.action["price"]) + rng.normal()})
            for own in agent.choose_many(20)
        )
    found, shown = agent.recommend(baseline={"price": 5}), agent.summary()
    truths = np.array([profit(action["price"]) for action in shown["action"]])
    return (
        found.difference_low <= profit(found.action["price"]) - profit(5) <= found.difference_high,
        found.drift is not None,
        bool((shown["chance_best"].to_numpy()[truths < truths.max()] > 0.95).any()),
    )


def figures() -> Iterator[Figure]:
    for season in SEASONS:
        covered, drifts, wrong = each(shop, ((season, seed) for seed in range(STUDIES))).T
        yield holds(
            f"The shop's difference, with {season}", covered, f"drift reported in {drifts.mean():.0%}"
        )
        yield Figure("Sure and wrong", "", 100 * wrong.mean(), 5, unit="%")
