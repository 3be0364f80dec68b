"""Regret over many worlds."""

from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np
import polars as pl

import dobandit as db


def one_run_each(worlds: Sequence[db.World], policy: Any, rounds: int, arms: str | None = None) -> np.ndarray:
    """[world, regret halfway | at the end]"""
    return np.array(
        joblib.Parallel(2)(joblib.delayed(_play)(*own, policy, rounds, arms) for own in enumerate(worlds))
    )


def _play(seed: int, world: db.World, policy: Any, rounds: int, arms: str | None) -> list[float]:
    curves = db.simulate(world, policy, arms=arms, rounds=rounds, runs=1, seed=seed, progress=False).curves()
    return curves.filter(pl.col("round").is_in([rounds // 2, rounds]))["regret"].to_list()


def described(regrets: np.ndarray) -> str:
    return f"{regrets.mean():.1f} ± {regrets.std(ddof=1) / len(regrets) ** 0.5:.1f} (worst run {regrets.max():.0f})"


def geometric_mean(ratios: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(ratios))))
