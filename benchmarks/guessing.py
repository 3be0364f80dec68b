"""Labelled tables as bandits: the context is a shuffled row, the arms are the classes, and a right guess earns 1."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

import dobandit as db
from benchmarks.measure import data


class Table(NamedTuple):
    features: pl.DataFrame
    classes: np.ndarray

    def problem(self) -> db.Problem:
        levels = {
            own.name: float if own.dtype.is_numeric() else sorted(own.unique()) for own in self.features
        }
        return db.Problem(
            f"{{guess {' '.join(levels)}}} -> right",
            "right",
            context=list(levels),
            levels=levels | {"guess": [f"class {number}" for number in range(self.classes.max() + 1)]},
        )

    def shuffled(self, seed: int, rounds: int) -> "Table":
        order = np.random.default_rng(seed).permutation(len(self.classes))[:rounds]
        return Table(self.features[order], self.classes[order])


def read(name: str) -> Table:
    if name == "digits":
        from sklearn.datasets import load_digits

        features, classes = load_digits(return_X_y=True)
        frame = pl.DataFrame(features)
    else:
        path = next(data("tables").glob(f"{name}*"))
        wine = name.startswith("wine")
        frame = pl.read_csv(path, has_header=wine, separator="\t" if wine else ",", infer_schema_length=None)
        frame = frame.select(pl.all().cast(pl.String).str.strip_chars())
        classes = frame.drop_in_place(frame.columns[0 if name == "mushroom" else -1])
        frame = frame if name == "mushroom" else frame.cast(pl.Float64)
        classes = classes.cast(int).clip(4, 8) if wine else classes
    frame.columns = [f"x{index}" for index in range(frame.width)]
    return Table(frame, np.unique(classes, return_inverse=True)[1])


def mistakes(name: str, rounds: int, seed: int, policy: Any = "auto") -> int:
    whole = read(name)
    agent, table, wrong = db.Agent(whole.problem(), policy=policy, seed=seed), whole.shuffled(seed, rounds), 0
    for context, truth in zip(table.features.iter_rows(named=True), table.classes, strict=True):
        decision = agent.choose(context)
        right = decision.action["guess"] == f"class {truth}"
        agent.update(decision, {"right": int(right)})
        wrong += not right
    return wrong
