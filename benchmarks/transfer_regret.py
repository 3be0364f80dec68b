"""Regret of the default policy with a proxy

1,000 rounds after a log of 1,000 rows. `binary-proxy`: 200 runs. Pools: each run has its own split; 30 runs on IHDP
and 16 on MNIST, while Thompson sampling that ignores the proxy gets 100; half as many with the reward negated.
Labelled tables: 8 splits and class orders; LinUCB has standardised features and the best of alpha = 0.25, 0.5, 1
and of a cold and a naively warm start (2 splits on MNIST).
"""

from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

import dobandit as db
from benchmarks.measure import Figure, data, regret
from benchmarks.ratios import described, geometric_mean, one_run_each
from dobandit.experiments.deng2025 import BINARY_SHIFTS, POOLS
from dobandit.worlds.catalogue import SHIFTS

TARGETS = {"ihdp": (15, 9), "mnist": (25, 8), "disjoint": (20, 6)}


def tables() -> Iterator[tuple[str, list[db.World], list[db.World]]]:
    """Each table's worlds, and the same with standardised features."""
    pen, mnist = (
        np.loadtxt(data(f"tables/{name}"), delimiter=",") for name in ("penbased.csv", "mnist_5k.csv.gz")
    )
    wine = np.loadtxt(data("tables/winequality-white.tsv"), skiprows=1)
    wine[:, -1] = wine[:, -1].clip(4, 8)
    digits = np.c_[load_digits(return_X_y=True)]
    for name, table in {"penbased": pen, "wine quality": wine, "MNIST 5k": mnist, "digits": digits}.items():
        raw, labels, seeds = table[:, :-1], table[:, -1].astype(int), range(2 if table is mnist else 8)
        yield (
            name,
            *([db.World.labelled(own, labels, seed=seed) for seed in seeds] for own in (raw, scale(raw))),
        )


def finals(worlds: list[db.World], policy: object) -> np.ndarray:
    return one_run_each(worlds, policy, 1_000)[:, 1]


def figures() -> Iterator[Figure]:
    for source, target in BINARY_SHIFTS:
        world = db.World.named("binary-proxy", source=source, target=target)
        ours, cold = db.simulate(world, ["auto", "thompson"], runs=200).summary().to_dicts()
        yield Figure(
            f"`{world.name}`",
            f"{regret(ours)}; cold Thompson {regret(cold)}",
            ours["regret"] / cold["regret"],
            1,
            0.25,
            unit="×",
        )
    for name, file in POOLS.items():
        pool = db.Pool.read(data(f"transfer/{file}"))
        for shift in SHIFTS:
            worlds = [pool.world(shift, seed=100 + seed, name=name) for seed in range(100)]
            few = worlds[: 30 if name == "ihdp" else 16]
            ours = finals(few, "auto")
            yield Figure(
                f"{name}, {shift}",
                described(ours),
                ours.mean(),
                *TARGETS["disjoint" if "positive" in shift else name],
            )
            ours = finals([world.negated() for world in few[::2]], "auto")
            blind = finals([world.negated().without_proxy() for world in worlds], "thompson").mean()
            detail = f"{described(ours)}; Thompson that ignores the proxy {blind:.1f}"
            yield Figure(
                "The same with the reward negated",
                detail,
                ours.mean(),
                round(1.25 * blind + 25, 1),
                round(blind / 2, 1),
            )
    ratios = []
    for name, worlds, standardised in tables():
        ours, blind = finals(worlds, "auto"), finals([world.without_proxy() for world in worlds], "thompson")
        rival = min(
            finals(standardised, db.LinUCB(alpha, standardize=False, warm=warm)).mean()
            for alpha in (0.25, 0.5, 1)
            for warm in ("cold", "naive")
        )
        ratios.append(ours.mean() / rival)
        detail = f"{described(ours)}; LinUCB {rival:.0f}; Thompson that ignores the proxy {blind.mean():.0f}"
        yield Figure(f"Labelled table: {name}", detail, ratios[-1], 1.1, unit="×")
    yield Figure("**Labelled tables**, geometric mean", "", geometric_mean(ratios), 0.45, 0.25, unit="×")
