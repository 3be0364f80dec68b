"""From last year's log to a recommendation: `python examples/mailing.py FOLDER`. The shop is made up."""

import sys
from pathlib import Path

import numpy as np

import dobandit as db

folder = Path(sys.argv[1])
folder.mkdir(parents=True)
shop, rng = db.World.named("mailing"), np.random.default_rng(0)
shop.table(rng, 2_000).write_csv(folder / "last_year.csv")


def advise(heading: str) -> None:
    print(heading)
    for customer in ("guest", "member"):
        print(" ", agent.recommend({"customer": customer}, baseline={"subject": "plain", "discount": 0}))


def result(customer: str, action: dict[str, str | float]) -> dict[str, str | float]:
    return next(row for row in iter(lambda: shop.sample(rng, action), None) if row["customer"] == customer)


log = db.Log(folder / "last_year.csv")
with db.Agent(shop.problem, log, goal="best", store=folder / "mailing.db", seed=0) as agent:
    advise("From last year's 2,000 e-mails alone:")
    for _ in range(10):
        customers = rng.choice(["guest", "member"], 800, p=[0.6, 0.4]).tolist()
        decisions = agent.choose_many({"customer": customers})
        agent.update_many(
            (own, result(who, own.action)) for own, who in zip(decisions, customers, strict=True)
        )
    advise("After ten mailings of 800, each chosen by the agent:")
