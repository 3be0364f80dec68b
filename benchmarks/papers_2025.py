"""Deng, Kyrki and Baumann 2025, reproduced

The agents of `dobandit reproduce deng2025`: 100 runs on the synthetic tasks, and on IHDP 20 runs with 200
gradient steps.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import dobandit as db
from benchmarks.measure import Figure, data, regret
from dobandit.experiments.deng2025 import POOLS, reproduce
from dobandit.worlds.catalogue import SHIFTS

RUNS = 20
RIVALS = {
    "cold VAE": db.VAETransport("nothing", beta=1),
    "source's encoder": db.VAETransport("all", beta=1),
    "on means": db.VAETransport(act_on="means"),
    **{f"{warm} LinUCB": db.LinUCB(0.5, standardize=False, warm=warm) for warm in ("cold", "naive")},
}


def beside_published(name: str, runs: int) -> Iterator[tuple[db.World, float, Figure]]:
    """For each shift of a pool: its world, vae-transport's regret, and that beside the published one."""
    published = pl.read_csv(data("transfer/published_regret.csv")).filter(gradient_steps=200, task=name)
    pool = db.Pool.read(data(f"transfer/{POOLS[name]}"))
    for shift in SHIFTS:
        world, theirs = pool.world(shift), published.filter(shift=shift)["causal"].item()
        (ours,) = db.simulate(world, "vae-transport", runs=runs, workers=1).summary().to_dicts()
        excess, detail = (ours["regret"] / theirs - 1) * 100, f"{regret(ours)}; published {theirs}"
        yield (
            world,
            ours["regret"],
            Figure(f"{name}, {shift}: vae-transport", detail, excess, 25, unit="% above"),
        )


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        found = reproduce(None, Path(folder))
    for (world,), table in found.summary.partition_by("world", as_dict=True).items():
        regrets = dict(table["policy", "regret"].rows())
        naive = [name for name in regrets if name.endswith("naive")]
        detail = "; ".join(
            f"{name} {value:.1f} ± {se:.1f}" for name, value, se in table["policy", "regret", "se"].rows()
        )
        ratio = min(regrets[name] / regrets[name.replace("naive", "cold")] for name in naive)
        yield Figure(f"`{world}`: naive transfer over a cold start", detail, ratio, 1, higher=True, unit="×")
        if "binary-transport" in regrets:
            ratio = regrets["binary-transport"] / min(map(regrets.get, naive))
            yield Figure("binary-transport over naive transfer", "", ratio, 1, unit="×")
            last = dict(found.traces.filter(world=world, round=1_000)["policy", "chance"].rows())
            yield Figure(
                "Its mean error in P*(z) at the end", "", abs(last["estimate"] - last["target"]), 0.02
            )

    for world, ours, figure in beside_published("ihdp", RUNS):
        yield figure
        rivals = db.simulate(world, list(RIVALS.values()), runs=RUNS, workers=1).summary()["regret"]
        detail = "; ".join(f"{label} {value:.0f}" for label, value in zip(RIVALS, rivals, strict=True))
        yield Figure("The same over the better VAE baseline", detail, ours / rivals[:2].min(), 1, unit="×")
