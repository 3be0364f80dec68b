"""How often a summary is right

200 seeded studies for each row unless it says otherwise (`benchmarks/studies.py`), under default settings. The figure
is the lower of two coverages: of the arms' 95% intervals, and of those of their differences from the first arm. *Width*
is the median, over the studies, of the leading arm's interval over one from its own rows with the true variance.
*Sure and wrong* is the share of summaries that give a worse arm a `chance_best` above 0.95. Every diagram is right.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np

from benchmarks import studies
from benchmarks.measure import Figure
from benchmarks.verdict_studies import drifted, steady

FAMILIES: dict[str, tuple[Callable[[int], studies.Study], int]] = {
    "Two arms; 0.5% and 1% buy a basket near 50; 4,000 rounds": (
        partial(studies.baskets, rates=[0.005, 0.01], sizes=[50, 50], rounds=4_000),
        200,
    ),
    "The same, played by plain Thompson sampling": (
        partial(studies.baskets, rates=[0.005, 0.01], sizes=[50, 50], rounds=4_000, policy="thompson"),
        200,
    ),
    "Three arms; 5% buy; means 1, 1.2 and 1.5; 1,000 rounds": (
        partial(studies.baskets, rates=[0.05] * 3, sizes=[20, 24, 30], rounds=1_000),
        200,
    ),
    "Two arms and six binary contexts; 3,000 rounds": (studies.six_contexts, 200),
    "Two regions that prefer opposite discounts; within each; 1,500 rounds": (studies.regions, 200),
    "`Campaign`, five single customers after 10,000 rounds (20 studies)": (studies.customers, 20),
    **{
        f"A log of 5,000 rows; numeric confounders: {count}, {'curved' if curved else 'linear'}": (
            partial(studies.confounded_log, count=count, curved=curved),
            200,
        )
        for count in (1, 4, 6)
        for curved in (False, True)
    },
    "Two arms at .30; 3,000 rounds": (partial(drifted, means=steady(0.3, 0.3), rounds=3_000), 200),
    "The papers' tasks; 1,000 rounds": (studies.papers, 200),
    "The papers' tasks, played by plain Thompson sampling": (partial(studies.papers, policy="thompson"), 200),
    "Random models; 1,000 rounds": (studies.random_models, 200),
    "`Clinic`, 600 rounds (20 studies)": (partial(studies.clinic, logged=0, rounds=600), 20),
    "`Clinic`, its log alone (20 studies)": (partial(studies.clinic, logged=5_000, rounds=0), 20),
    "`Clinic`, its log and 1,000 rounds (20 studies)": (
        partial(studies.clinic, logged=5_000, rounds=1_000),
        20,
    ),
    "One lever with 100 levels; 3,000 rounds": (studies.many_levels, 200),
    "A reward with 10 binary parents; 2,000 rounds": (studies.many_parents, 200),
    "A log with a district of 30 coins (100 studies)": (studies.many_coins, 100),
}


def judged(work: str, found: list[studies.Study]) -> Iterator[Figure]:
    means, gaps, widths, misled = [], [], [], []
    for table, truth, own_width in (case for study in found for case in study.cases):
        means += _covered(table["low"], table["high"], truth)
        gaps += _covered(table["difference_low"], table["difference_high"], truth - truth[0])[1:]
        leader = table["chance_best"].arg_max()
        misled.append(table["chance_best"][leader] > 0.95 and truth[leader] < truth.max() - 1e-9)
        if own_width:
            widths.append((table["high"][leader] - table["low"][leader]) / own_width)
    detail = f"means {np.mean(means):.1%}, differences {np.mean(gaps):.1%}"
    yield Figure(
        f"**{work}**", detail, 100 * min(np.mean(means), np.mean(gaps)), 88, 93, higher=True, unit="%"
    )
    if widths:
        yield Figure("Width", "", float(np.median(widths)), 1.5, unit="×")
    yield Figure("Sure and wrong", "", 100 * np.mean(misled), 5, unit="%")
    yield Figure(
        "Called contradicted", "", 100 * np.mean([own.contradicted for own in found]), 5, 1, unit="%"
    )


def _covered(low: Any, high: Any, truth: np.ndarray) -> list[bool]:
    return ((low.to_numpy() <= truth + 1e-9) & (truth - 1e-9 <= high.to_numpy())).tolist()


def figures() -> Iterator[Figure]:
    for work, (study, count) in FAMILIES.items():
        yield from judged(work, joblib.Parallel(2)(map(joblib.delayed(study), range(count))))
