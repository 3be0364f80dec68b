"""How often a verdict is right, and how soon it comes

200 seeded studies for each goal (`benchmarks/verdict_studies.py`), in batches of 100. Each is asked for a
recommendation at 10 to 80 even looks, and ends at the first that is settled. That is *wrong* if another arm is better
by more than the tolerance, or tied when there is none. *Foreseen* is the median, over the studies, of the rounds that
the verdict took over those that the first look promised.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import joblib
import numpy as np

from benchmarks import verdict_studies as studies
from benchmarks.measure import Figure
from benchmarks.verdict_studies import arms, rising, segments, steady, weekly

EIGHT = 0.06, 0.07, 0.08, 0.08, 0.09, 0.09, 0.10, 0.12
TRAP = [(0.6, 0.2)] + [(0.3, 0.35)] * 3
TIED_TRAP = [(0.5, 0.2)] + [(0.3, 0.4)] * 3


class Family(NamedTuple):
    trial: Callable[..., studies.Trial]
    rounds: int
    looks: int
    tolerance: float = 0.0
    count: int = 200


TIES = {
    "Two arms at .10; 30 daily looks": Family(partial(arms, means=steady(0.1, 0.1)), 9_000, 30),
    "Two arms at .30; 50 looks": Family(partial(arms, means=steady(0.3, 0.3)), 5_000, 50),
    "Five arms, of which three tie at the top": Family(
        partial(arms, means=steady(0.3, 0.3, 0.3, 0.2, 0.1)), 6_000, 15
    ),
    "A tie, while the base rate rises from 5% to 20%": Family(
        partial(arms, means=rising(6_000, [0, 0])), 6_000, 15
    ),
    "A tie in a weekly cycle": Family(partial(arms, means=weekly(200, [0, 0])), 6_000, 15),
    "A tie in revenue; 1% buy a lognormal basket": Family(
        partial(arms, means=steady(0.01, 0.01), basket=50), 6_000, 15
    ),
    "Revenue of .25 and .50 a visit, with a tolerance of .2": Family(
        partial(arms, means=steady(0.005, 0.01), basket=50), 4_500, 15, 0.2
    ),
    "A is .6 against .2 in one context, and .30 against .35 in three": Family(
        partial(segments, means=TRAP), 6_000, 15
    ),
    "Contexts that prefer opposite arms, which tie overall": Family(
        partial(segments, means=TIED_TRAP), 6_000, 15
    ),
    "The same with a numeric context (100 studies)": Family(
        partial(segments, means=TIED_TRAP, blurred=True), 6_000, 15, count=100
    ),
    "A missing edge that cancels the lever's gain": Family(
        partial(studies.missing_edge, direct=0.12), 4_500, 15
    ),
    "A missing edge that reverses it": Family(partial(studies.missing_edge, direct=0.15), 4_500, 15),
    "By the model: a tie after a log of 2,000 rows": Family(
        partial(studies.logged, means=(0.3, 0.3), rows=2_000), 4_500, 15
    ),
    "By the model: twenty arms from .10 to .40, with a tolerance of .05 (100 studies)": Family(
        partial(arms, means=steady(*np.linspace(0.1, 0.4, 20))), 6_000, 10, 0.05, 100
    ),
}
RACES = {
    "Rates .10 and .12": (Family(partial(arms, means=steady(0.1, 0.12)), 40_000, 80), 10_000, 6_000),
    "Eight rates from .06 to .12 (100 studies)": (
        Family(partial(arms, means=steady(*EIGHT)), 60_000, 40, count=100),
        30_000,
        16_000,
    ),
    "Two arms at .10, with a tolerance of .02 (100 studies)": (
        Family(partial(arms, means=steady(0.1, 0.1)), 40_000, 40, 0.02, 100),
        None,
        None,
    ),
    "Rates .30 and .33 after a log of 8,000 rows (100 studies)": (
        Family(partial(studies.logged, means=(0.3, 0.33), rows=8_000), 20_000, 80, count=100),
        None,
        None,
    ),
}


def _ending(family: Family, goal: str, seed: int) -> studies.Ending:
    return studies.ending(family.trial(seed, goal=goal), family.rounds, family.looks, family.tolerance)


def _endings(family: Family, goal: str) -> list[studies.Ending]:
    return joblib.Parallel(2)(joblib.delayed(_ending)(family, goal, seed) for seed in range(family.count))


def figures() -> Iterator[Figure]:
    for work, family in TIES.items():
        both = [_endings(family, goal) for goal in ("reward", "best")]
        wrong = [np.mean([own.is_wrong for own in found]) for found in both]
        ended = np.mean([own.rounds < np.inf for own in both[1]])
        detail = (
            f'wrong: {wrong[0]:.1%} by default, {wrong[1]:.1%} with `goal="best"`, which ends {ended:.0%}'
        )
        yield Figure(work, detail, 100 * max(wrong), 5, 2, unit="%")
    for work, (family, must, goal) in RACES.items():
        found = _endings(family, "best")
        rounds, ratios = (
            [own.rounds for own in found],
            [own.rounds / own.foreseen for own in found if own.foreseen],
        )
        low, high = np.quantile(rounds, [0.25, 0.75], method="nearest")
        detail = f"quartiles {low:,.0f} and {high:,.0f}; wrong {np.mean([own.is_wrong for own in found]):.1%}"
        yield Figure(
            f'Median rounds with `goal="best"`: {work}',
            f"{detail}; foreseen {np.median(ratios):.2f}×",
            float(np.median(rounds)),
            must,
            goal,
        )
