"""Estimates from logs

Beside DoubleML's `DoubleMLIRM` with five folds, on the same rows (`benchmarks/observational.py` and `double_ml.py`).
A simulated row's figure is our root mean squared error in the effect, over that of the peer's best learner there.
Each learner gets the first six logs, and those within 1.5 times the best error get the rest. Times are over the
peer's boosted fit; ours includes reading the table, all arms and the tests of the diagram.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import joblib
import numpy as np
import polars as pl

import dobandit as db
from benchmarks import double_ml
from benchmarks.measure import Figure, data, side_by_side, within
from benchmarks.observational import Logged, confounded
from benchmarks.ratios import geometric_mean

SIZES = {(500, 5): 60, (500, 50): 60, (5_000, 20): 40, (50_000, 5): 20, (50_000, 50): 12}
"""For so many rows and confounders, the number of logs."""

PILOT = 6


def figures() -> Iterator[Figure]:
    yield from real_logs()
    for mediated in (False, True):
        ratios, covered = [], []
        for (rows, count), logs in SIZES.items():
            for curved in (False, True):
                errors, hits, peers = _errors((rows, count, curved, mediated), logs)
                best = min(peers, key=peers.__getitem__)
                ratios.append(_size(errors) / peers[best])
                covered += hits
                yield Figure(
                    f"{rows:,} rows, {count} {'curved' if curved else 'linear'} confounders{', a mediator' * mediated}",
                    f"{_size(errors):.3f}, covering {sum(hits)} of {logs}; {best} {peers[best]:.3f}",
                    ratios[-1],
                    *((1, 0.6) if mediated else (1.15, 0.8)),
                    unit="×",
                )
        kind = "with a mediator" if mediated else "without a mediator"
        yield Figure(
            f"**All {kind}**",
            "geometric mean",
            geometric_mean(ratios),
            *((1, 0.6) if mediated else (1.15, 0.8)),
            unit="×",
        )
        yield Figure(
            "Their coverage", f"{len(covered)} logs", 100 * np.mean(covered), 90, 93, higher=True, unit="%"
        )
    for rows, count, mediated in (*((*size, False) for size in SIZES), (500, 5, True), (5_000, 20, True)):
        own = confounded(0, rows, count, curved=True, mediated=mediated)
        ours, theirs = side_by_side(own.estimate, lambda own=own: _peer(own, "boosted"), repeats=2)
        work = f"Time, {rows:,} rows and {count} confounders{', a mediator' * mediated}"
        yield within(work, ours, "DoubleML", theirs, 1.5, 0.5)


def real_logs() -> Iterator[Figure]:
    nhefs = pl.read_csv(data("tables/nhefs.csv")).rename({"qsmk": "x", "wt82_71": "y"})
    labels = ["sex", "race", "education", "exercise", "active"]
    mean, error, peers = _real(nhefs, labels)
    yield Figure("NHEFS, kilograms gained by quitting", peers, mean, 3.9, unit=" kg")
    yield Figure("The same, from below", "", mean, 3.0, higher=True, unit=" kg")
    yield Figure("Its standard error", "", error, 0.6)
    ihdp = pl.read_csv(data("tables/ihdp_npci_1.csv"), has_header=False, infer_schema_length=None)
    ihdp = ihdp.select(pl.nth(0).alias("x"), pl.nth(1).alias("y"), pl.nth(range(5, 30)))
    mean, error, peers = _real(ihdp, ihdp.columns[8:])
    yield Figure(
        "IHDP, distance from the true 4.02",
        f"{mean:.2f}; {peers}",
        abs(mean - 4.02) / error,
        1.96,
        unit=" s.e.",
    )
    yield Figure("Its standard error", "", error, 0.2, 0.11)


def _real(table: pl.DataFrame, labels: Sequence[str]) -> tuple[float, float, str]:
    """A standard error is the interval's width over 3.92."""
    names = table.drop("x", "y").columns
    levels = {name: sorted(table[name].unique()) if name in labels else float for name in [*names, "y"]}
    problem = db.Problem(f"{{{' '.join(names)}}} -> {{x y}}; x -> y", "y", manipulable=["x"], levels=levels)
    row = db.estimate(problem, db.Log(table), baseline={"x": 0}).row(-1, named=True)
    arrays = table.select(names).to_dummies(labels, drop_first=True), table["x"], table["y"]
    peers = {name: double_ml.effect(*(own.to_numpy() for own in arrays), name) for name in double_ml.LEARNERS}
    shown = ", ".join(f"{name} {mean:.2f} ± {error:.2f}" for name, (mean, error) in peers.items())
    return row["difference"], (row["difference_high"] - row["difference_low"]) / 3.92, shown


def _errors(setting: tuple[Any, ...], logs: int) -> tuple[list[float], list[bool], dict[str, float]]:
    def run(seeds: range, learners: Sequence[str]) -> list[Any]:
        return joblib.Parallel(2)(joblib.delayed(_trial)(seed, setting, learners) for seed in seeds)

    found = run(range(PILOT), double_ml.LEARNERS)
    sizes = {name: _size([peers[name] for *_, peers in found]) for name in double_ml.LEARNERS}
    rivals = [name for name in sizes if sizes[name] <= 1.5 * min(sizes.values())]
    errors, hits, peers = zip(*found, *run(range(PILOT, logs), rivals), strict=True)
    return list(errors), list(hits), {name: _size([own[name] for own in peers]) for name in rivals}


def _trial(
    seed: int, setting: tuple[Any, ...], learners: Sequence[str]
) -> tuple[float, bool, dict[str, float]]:
    own = confounded(seed, *setting)
    row, truth = own.estimate().row(1, named=True), own.truth[1] - own.truth[0]
    peers = {name: _peer(own, name) - truth for name in learners}
    return row["difference"] - truth, row["difference_low"] <= truth <= row["difference_high"], peers


def _peer(own: Logged, learner: str) -> float:
    covariates = np.array([column for name, column in own.columns.items() if name.startswith("z")]).T
    return double_ml.effect(covariates, own.columns["x"], own.columns["y"], learner)[0]


def _size(errors: Sequence[float]) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
