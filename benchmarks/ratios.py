"""Regret over many worlds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

import dobandit as db


def one_run_each(worlds: Sequence[db.World], policy: Any, rounds: int, arms: str | None = None) -> np.ndarray:
    """[world, regret halfway | at the end]"""

    def play(seed: int) -> list[float]:
        curves = db.simulate(
            worlds[seed], policy, arms=arms, rounds=rounds, runs=1, seed=seed, progress=False
        ).curves()
        return curves.filter(pl.col("round").is_in([rounds // 2, rounds]))["regret"].to_list()

    with ThreadPoolExecutor(2) as pool:
        return np.array(list(pool.map(play, range(len(worlds)))))


def described(regrets: np.ndarray) -> str:
    return f"{regrets.mean():.1f} ± {regrets.std(ddof=1) / len(regrets) ** 0.5:.1f} (worst run {regrets.max():.0f})"


def geometric_mean(ratios: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(ratios))))
