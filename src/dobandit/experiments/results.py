"""What a simulation found."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dobandit.arrays import Floats
from dobandit.errors import InputError
from dobandit.experiments.contest import Contest, Findings
from dobandit.experiments.loop import Record
from dobandit.problems.problem import Problem, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Outcome:
    """One policy's runs in one world, folded into running means so that memory does not grow with them."""

    def __init__(self, world: str, policy: str, kind: str, contest: Contest, traces: bool) -> None:
        self.key = {"world": world, "policy": policy, "arms": kind}
        self.contest, self.arms, self.ends = contest, contest.setup.arms, contest.ends
        self.mean, self.squares, self.best = np.zeros((3, len(self.ends)))
        self.finals = array("d")
        self.traces: list[Record] | None = [] if traces else None

    def add(self, record: Record) -> None:
        self.finals.append(float(record.regret[-1]))
        surprise = record.regret - self.mean
        self.mean += surprise / len(self.finals)
        self.squares += surprise * (record.regret - self.mean)
        self.best += (record.best - self.best) / len(self.finals)
        if self.traces is not None:
            self.traces.append(record)

    @property
    def standard_error(self) -> Floats:
        runs = len(self.finals)
        return np.sqrt(self.squares / (runs * (runs - 1))) if runs > 1 else np.full_like(self.mean, np.nan)

    def table(self, **columns: Any) -> pl.DataFrame:
        keys = [pl.lit(value).alias(name) for name, value in self.key.items()]
        return pl.DataFrame(columns).select(*keys, pl.all()).fill_nan(None)


class Results:
    def __init__(self, outcomes: Sequence[Outcome], problems: Mapping[str, Problem], seed: int) -> None:
        self._outcomes, self._problems, self._seed = outcomes, problems, seed

    def summary(self) -> pl.DataFrame:
        """Mean final regret, its standard error, the worst run's, and how often the last rounds played a best arm."""
        return pl.concat(
            outcome.table(
                n_arms=[len(outcome.arms)],
                rounds=[int(outcome.ends[-1])],
                runs=[len(outcome.finals)],
                regret=outcome.mean[-1:],
                se=outcome.standard_error[-1:],
                worst=[max(outcome.finals)],
                best_rate=[outcome.best[-max(1, len(outcome.ends) // 20) :].mean()],
            )
            for outcome in self._outcomes
        )

    def curves(self) -> pl.DataFrame:
        """Mean cumulative regret, and the rate of playing a best arm, at up to 200 rounds."""
        return pl.concat(
            outcome.table(
                round=outcome.ends, regret=outcome.mean, se=outcome.standard_error, best_rate=outcome.best
            )
            for outcome in self._outcomes
        )

    def runs(self) -> pl.DataFrame:
        """Each run's final regret."""
        return pl.concat(
            outcome.table(run=np.arange(len(outcome.finals)), regret=np.array(outcome.finals))
            for outcome in self._outcomes
        )

    def traces(self) -> pl.DataFrame:
        """Every round's arm and cumulative regret."""
        tables = []
        for outcome in self._outcomes:
            if outcome.traces is None:
                raise InputError("Traces were not kept. Simulate with traces=True.")
            labels = pl.Series([label(arm) for arm in outcome.arms])
            tables += [
                outcome.table(
                    run=run, round=record.ends, arm=labels.gather(record.arms), regret=record.regret
                )
                for run, record in enumerate(outcome.traces)
            ]
        return pl.concat(tables)

    def contradictions(self) -> dict[str, list[str]]:
        """For each world, the assumptions that the first policy's first run spoke against."""
        return {world: self._findings(world).contradictions for world in self._problems}

    def _findings(self, world: str) -> Findings:
        return next(outcome for outcome in self._outcomes if outcome.key["world"] == world).contest.findings()

    def plot(self) -> Figure:
        """For each world, regret with 95% bands beside the chance of playing a best arm."""
        from dobandit.reports.plots import learning_curves

        return learning_curves(self.curves())

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML page."""
        from dobandit.reports.pages import simulation_page, write

        return write(
            path,
            simulation_page(self._problems, self.summary(), self.curves(), self._findings, self._seed),
        )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        return repr(self.summary())
