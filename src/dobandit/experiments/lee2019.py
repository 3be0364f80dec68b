"""The experiments of Lee and Bareinboim 2019."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dobandit.experiments.simulation import simulate
from dobandit.worlds.world import World

TASKS = ["front-door", "four-variable", "six-variable"]
ALGORITHMS = ["thompson", "kl-ucb"]
STRATEGIES = {
    "POMIS+": ("z2-", "pomis"),
    "POMIS": ("", "pomis"),
    "MIS": ("", "mis"),
    "brute force": ("", "all"),
}

# Regret at 1,000, 5,000 and 10,000 rounds, read from the authors' plots.
_SIX_VARIABLE: dict[str, list[tuple[float, ...]]] = {
    "thompson": [(63, 104, 121.5), (70, 132, 161.5), (84, 174, 212), (102, 250, 313)],
    "kl-ucb": [(89, 198, 247), (99, 268, 359), (109, 336, 469), (119, 438, 657)],
}
# At 10,000 rounds, from the repository iasonsky/SCMMAB-NIPS2018.
_SECOND_HAND = {
    ("front-door", "POMIS"): (43, 99),
    ("four-variable", "POMIS"): (91, 191),
    ("four-variable", "brute force"): (180, 329),
}
_KEYS = ["world", "algorithm", "strategy", "round"]
PUBLISHED = pl.DataFrame(
    [
        ("six-variable", algorithm, strategy, at, regret)
        for algorithm, table in _SIX_VARIABLE.items()
        for strategy, regrets in zip(STRATEGIES, table, strict=True)
        for at, regret in zip((1_000, 5_000, 10_000), regrets, strict=True)
    ]
    + [
        (task, algorithm, strategy, 10_000, regret)
        for (task, strategy), regrets in _SECOND_HAND.items()
        for algorithm, regret in zip(ALGORITHMS, regrets, strict=True)
    ],
    schema=dict(zip(_KEYS, [str, str, str, int], strict=True)) | {"published": float},
    orient="row",
)


class Reproduction(NamedTuple):
    summary: pl.DataFrame
    curves: pl.DataFrame
    runs: int

    def report(self, path: str | PathLike[str]) -> Path:
        from dobandit.reports import pages, plots

        sections = [
            {
                "name": task,
                "problem": World.named(task).problem,
                "table": self.summary.filter(world=task).drop("world"),
                "figure": plots.panels(
                    self.curves.filter(world=task).rename({"strategy": "policy"}), "algorithm"
                ),
            }
            for task in TASKS
        ]
        introduction = (
            f"Mean regret over {self.runs:,} runs, with 95% bands. Circles are published figures: read from the "
            "authors' plots for six-variable, and from the repository iasonsky/SCMMAB-NIPS2018 for the other tasks."
        )
        return pages.write(path, pages.sections_page("Lee and Bareinboim 2019", introduction, sections))


def reproduce(runs: int = 1_000, rounds: int = 10_000, seed: int = 0) -> Reproduction:
    tables = []
    for task in TASKS:
        for algorithm in ALGORITHMS:
            for strategy, (prefix, arms) in STRATEGIES.items():
                results = simulate(task, prefix + algorithm, arms=arms, rounds=rounds, runs=runs, seed=seed)
                labels = {"algorithm": pl.lit(algorithm), "strategy": pl.lit(strategy)}
                tables.append(results.curves().with_columns(**labels).select(*_KEYS, "regret", "se"))
    curves = pl.concat(tables).join(PUBLISHED, on=_KEYS, how="left", maintain_order="left")
    return Reproduction(curves.filter(round=rounds).drop("round"), curves, runs)
