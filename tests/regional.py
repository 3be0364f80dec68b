"""A stored study whose truth is known: each region has another best advert."""

import numpy as np

import dobandit as db

PROBLEM = db.Problem(
    "region -> sale <- advert",
    "sale",
    context=["region"],
    levels={"advert": ["banner", "=video"], "region": ["north", "south"]},
    allow_observe=False,
)
MEANS = {"north": {"banner": 0.8, "=video": 0.2}, "south": {"banner": 0.3, "=video": 0.7}}


def run_study(store):
    rng, regions = np.random.default_rng(0), ["north", "south"] * 600
    with db.Agent(PROBLEM, store=store, policy="random", seed=0) as agent:
        decisions = agent.choose_many([{"region": region} for region in regions])
        agent.update_many(
            (decision, {"sale": int(rng.random() < MEANS[region][decision.action["advert"]])})
            for decision, region in zip(decisions, regions, strict=True)
        )
    return store
