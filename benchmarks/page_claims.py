"""How often the status page's remarks are right

100 studies for each row, of two adverts and 2,000 rounds, with `goal="best"`. The contexts are four regions and an age.
In the first kind nothing matters: both adverts sell 30%, 5% unsubscribe, and half of one region's results are lost. In
the second, the new advert sells 40% but only 10% in one region, and 12% unsubscribe. In the third both sell 30%, but
half of the new advert's failures are never reported.
"""

from collections.abc import Iterator

import numpy as np

import dobandit as db
from benchmarks.measure import Figure
from benchmarks.wide_regret import each
from dobandit.analysis.question import Asked
from dobandit.reports.status import status_page

REMARKS = {
    "Another choice is better somewhere": "plainly better where",
    "Another variable changes": "also changes",
    "One arm lacks more results": "More results are missing",
}
TRUE = {"nothing matters": (), "the adverts differ": (0, 1), "failures go unreported": (2,)}


def remarks(kind: str, seed: int) -> list[bool]:
    levels = {"region": range(4), "age": float}
    problem = db.Problem(
        "{advert region age} -> {sale left}",
        "sale",
        manipulable=["advert"],
        context=list(levels),
        levels=levels,
    )
    agent, rng = db.Agent(problem, goal="best", seed=seed), np.random.default_rng(seed)
    for _ in range(5):
        regions = rng.integers(4, size=400)
        for own, region in zip(
            agent.choose_many({"region": regions, "age": rng.normal(size=400)}), regions, strict=True
        ):
            is_new = own.action["advert"] and kind == "the adverts differ"
            sale = rng.random() < ((0.4 if region else 0.1) if is_new else 0.3)
            may_be_lost = {
                "nothing matters": region == 0,
                "failures go unreported": own.action["advert"] and not sale,
            }
            if not (may_be_lost.get(kind) and rng.random() < 0.5):
                agent.update(own, {"sale": sale, "left": rng.random() < (0.12 if is_new else 0.05)})
    page = status_page(agent.reading(), Asked())
    return [words in page for words in REMARKS.values()]


def names_a_result(tails: str, has_slip: bool, seed: int) -> bool:
    rng, problem = np.random.default_rng(seed), db.Problem("x -> y", "y", levels={"y": float})
    rewards = rng.normal(50, 10, 30) if tails == "normal" else rng.lognormal(size=30)
    rewards[0] *= 10 if has_slip else 1
    agent = db.Agent(problem, policy="random", seed=seed)
    agent.update_many((own, {"y": y}) for own, y in zip(agent.choose_many(30), rewards, strict=True))
    return "that is a slip" in str(agent.recommend())


def figures() -> Iterator[Figure]:
    for tails, has_slip in ("normal", False), ("lognormal", False), ("normal", True):
        share = 100 * each(names_a_result, ((tails, has_slip, seed) for seed in range(200))).mean()
        slip = ", one with a zero too many" if has_slip else ""
        work = f"Among 30 {tails} rewards{slip}: “A result may be a slip” (200 studies)"
        yield Figure(work, "true" if has_slip else "false", share, None if has_slip else 5, unit="%")
    for kind, true in TRUE.items():
        shares = 100 * each(remarks, ((kind, seed) for seed in range(100))).mean(axis=0)
        for place, (remark, share) in enumerate(zip(REMARKS, shares, strict=True)):
            is_true = place in true
            yield Figure(
                f"Where {kind}: “{remark}”",
                "true" if is_true else "false",
                share,
                None if is_true else 5,
                unit="%",
            )
