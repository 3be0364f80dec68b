"""Drift

200 seeded studies for each row of intervals (`benchmarks/verdict_studies.py`), under default settings. The figure is
how often the 95% interval of a difference holds the truth; the means are those of the last round. *Width* is the
median of the leading arm's interval over one from its own rows in the last of 28 periods. Regrets are over 100 runs.
"""

from collections.abc import Iterator, Sequence

import joblib
import numpy as np

import dobandit as db
from benchmarks.measure import Figure, regret
from benchmarks.true_answers import judged
from benchmarks.verdict_studies import LEAD, doubling, drifted, flipping, rising, steady, weekly

FIVE = [0.3, 0.2, 0.2, 0.2, 0.2]
STUDIES = {
    "B is 1 point better, while the base rate rises from 5% to 20%; 20,000 rounds": (
        rising(20_000, [0, 0.01]),
        20_000,
    ),
    "The same in 4,000 rounds": (rising(4_000, [0, 0.01]), 4_000),
    "B is 1 point better in a weekly cycle from 7% to 20%; four weeks of 500 a day": (
        weekly(500, [0, 0.01]),
        14_000,
    ),
    "The best of five arms changes halfway through 10,000 rounds": (
        flipping(5_000, FIVE, FIVE[::-1]),
        10_000,
    ),
    "Nothing moves; .10, .11 and .12; 6,000 rounds": (steady(0.1, 0.11, 0.12), 6_000),
}


def _world(means: Sequence[float]) -> db.World:
    table = np.round(100 * np.array(means)).tolist()
    return db.World.from_equations(
        {"x": "0", "y": " + ".join(f"(x == {arm}) * (u < {mean})" for arm, mean in enumerate(table))},
        {"u": [0.01] * 100},
        reward="y",
        levels={"x": list(range(len(means)))},
    )


def _holds_the_lead(seed: int, grows: bool) -> bool:
    low, high = doubling(seed, grows).summary(baseline={"x": 0})["difference_low", "difference_high"].row(1)
    return bool(low <= LEAD <= high)


def figures() -> Iterator[Figure]:
    for work, (means, rounds) in STUDIES.items():
        found = joblib.Parallel(2)(joblib.delayed(drifted)(seed, means, rounds) for seed in range(200))
        yield from judged(work, found)
        tables = [study.cases[0].table for study in found]
        told = [table["drift"][0] if "drift" in table.columns else "" for table in tables]
        low, middle, high = np.quantile([table["difference"][-1] for table in tables], [0.1, 0.5, 0.9])
        baseline, change = (np.mean([word in own for own in told]) for word in ("level", "changed"))
        detail = (
            f"a baseline {baseline:.1%}, a change {change:.1%}. "
            f"The last arm's difference: {middle:.3f}, deciles {low:.3f} and {high:.3f}"
        )
        yield Figure("Drift reported", detail, 100 * np.mean(list(map(bool, told))), unit="%")
    for grows in (False, True):
        held = joblib.Parallel(2)(joblib.delayed(_holds_the_lead)(seed, grows) for seed in range(100))
        work = f"Spending doubles in 3,000 rounds, while B's lead {'doubles too' if grows else 'stays'}"
        yield Figure(f"**{work}** (100 studies)", "", 100 * np.mean(held), 88, 93, higher=True, unit="%")
    for work, before, must, goal in (
        ("Five arms at .20 but for one at .30", FIVE, 4, 2),
        ("Arms at .12 and .08", [0.12, 0.08], None, None),
    ):
        world = db.World.drifting(_world(before), _world(before[::-1]), "round > 10000")
        ours = db.simulate(world, rounds=20_000, runs=100, progress=False).summary().row(0, named=True)
        halves = db.simulate(_world(before), "thompson", rounds=10_000, runs=1_000, progress=False).summary()[
            "regret"
        ][0]
        detail = (
            f"{regret(ours)}; Thompson sampling restarted at the change {2 * halves:.1f}. "
            f"The best arm's late share: {ours['best_rate']:.0%}"
        )
        yield Figure(
            f"Regret when the best changes halfway through 20,000 rounds: {work}",
            detail,
            ours["regret"] / (2 * halves),
            must,
            goal,
            unit="×",
        )
