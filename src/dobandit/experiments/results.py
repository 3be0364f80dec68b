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
from dobandit.experiments.contest import Contest, Diagnostics
from dobandit.experiments.endings import Ending, ending_summary, ending_table
from dobandit.experiments.loop import Record
from dobandit.problems.problem import Problem, label
from dobandit.reports.verdicts import durations

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dobandit.experiments.searched import Trace


class Outcome:
    """One policy's runs in one world, folded into running means so that memory does not grow with them."""

    def __init__(self, world: str, policy: str, kind: str, contest: Contest, traces: bool) -> None:
        self.key = {"world": world, "policy": policy, "arms": kind}
        self.contest, self.arms, self.ends = contest, contest.setup.arms, contest.ends
        self.mean, self.squares, self.best = np.zeros((3, len(self.ends)))
        self.finals = array("d")
        self.endings: list[Ending] = []
        self.traces: list[Record | Trace] | None = [] if traces else None

    def add(self, record: Record | Trace, ending: Ending | None) -> None:
        self.finals.append(float(record.regret[-1]))
        surprise = record.regret - self.mean
        self.mean += surprise / len(self.finals)
        self.squares += surprise * (record.regret - self.mean)
        self.best += (record.best - self.best) / len(self.finals)
        if ending is not None:
            self.endings.append(ending)
        if self.traces is not None:
            self.traces.append(record)

    @property
    def standard_error(self) -> Floats:
        runs = len(self.finals)
        return np.sqrt(self.squares / (runs * (runs - 1))) if runs > 1 else np.full_like(self.mean, np.nan)

    def ending_columns(self, summarised: bool) -> dict[str, pl.Series]:
        if not self.endings:
            return {}
        table = ending_table(self.endings)
        return (table.select(**ending_summary()) if summarised else table).to_dict()

    def table(self, **columns: Any) -> pl.DataFrame:
        keys = [pl.lit(value).alias(name) for name, value in self.key.items()]
        return pl.DataFrame(columns).select(*keys, pl.all()).fill_nan(None)


class Results:
    """What `simulate` found. It prints as its summary.

    Each table is a Polars frame whose first columns name the `world`, the `policy` and the kind of `arms`.

    Methods
    -------
    summary, curves, runs, traces, durations, contradictions, plot, report
    """

    def __init__(self, outcomes: Sequence[Outcome], problems: Mapping[str, Problem], seed: int) -> None:
        self._outcomes, self._problems, self._seed = outcomes, problems, seed

    def summary(self) -> pl.DataFrame:
        """Tabulate how each policy did in each world.

        Returns
        -------
        A table with the mean final `regret`, its standard error `se`, and the `worst` run's regret. `best_rate` is
        the share of the last 5% of rounds that played a best arm. With `goal="best"` it also has the last
        recommendation's mean `shortfall`, the share of runs that `settled`, and the share whose first verdict was
        `wrong`. `rounds_to_verdict` and `rounds_to_verdict_90` are the rounds by which half and 90% of all runs had
        settled, or null if fewer did.
        """
        return pl.concat(
            outcome.table(
                n_arms=pl.Series([len(outcome.arms) or None], dtype=pl.Int64),
                rounds=[int(outcome.ends[-1])],
                runs=[len(outcome.finals)],
                regret=outcome.mean[-1:],
                se=outcome.standard_error[-1:],
                worst=[max(outcome.finals)],
                best_rate=[outcome.best[-max(1, len(outcome.ends) // 20) :].mean()],
                **outcome.ending_columns(summarised=True),
            )
            for outcome in self._outcomes
        )

    def durations(self) -> list[str]:
        """Return a sentence for each row of the summary on how long a study would take. It needs `goal="best"`."""
        if not (sentences := durations(self.summary())):
            raise InputError('No verdicts were looked for. Simulate with goal="best".')
        return sentences

    def curves(self) -> pl.DataFrame:
        """Tabulate the mean cumulative `regret`, its standard error `se` and the `best_rate` by `round`.

        There are up to 200 evenly spaced rounds, or every round if traces were kept.
        """
        return pl.concat(
            outcome.table(
                round=outcome.ends, regret=outcome.mean, se=outcome.standard_error, best_rate=outcome.best
            )
            for outcome in self._outcomes
        )

    def runs(self) -> pl.DataFrame:
        """Tabulate each run's final `regret`, and with `goal="best"` its shortfall and first verdict."""
        return pl.concat(
            outcome.table(
                run=np.arange(len(outcome.finals)),
                regret=np.array(outcome.finals),
                **outcome.ending_columns(summarised=False),
            )
            for outcome in self._outcomes
        )

    def traces(self) -> pl.DataFrame:
        """Tabulate the `arm` and the cumulative `regret` of every `run` and `round`. It needs `traces=True`."""
        tables = []
        for outcome in self._outcomes:
            if outcome.traces is None:
                raise InputError("Traces were not kept. Simulate with traces=True.")
            labels = pl.Series([label(arm) for arm in outcome.arms])
            tables += [
                outcome.table(
                    run=run,
                    round=record.ends,
                    arm=labels.gather(record.arms) if isinstance(record, Record) else record.arms,
                    regret=record.regret,
                )
                for run, record in enumerate(outcome.traces)
            ]
        return pl.concat(tables)

    def contradictions(self) -> dict[str, list[str]]:
        """Return, for each world's name, the assumptions that the first policy's first run spoke against."""
        return {world: self._diagnostics(world).contradictions for world in self._problems}

    def _diagnostics(self, world: str) -> Diagnostics:
        return next(
            outcome for outcome in self._outcomes if outcome.key["world"] == world
        ).contest.diagnostics()

    def plot(self) -> Figure:
        """Return a Matplotlib figure of each world's regret, with 95% bands, and chance of playing a best arm."""
        from dobandit.reports.plots import learning_curves

        return learning_curves(self.curves())

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML page to `path`, and return that path."""
        from dobandit.reports.pages import simulation_page, write

        judge = self._outcomes[0].contest.judge
        tolerance = judge.tolerance if judge else 0.0
        return write(
            path,
            simulation_page(
                self._problems, self.summary(), self.curves(), self._diagnostics, self._seed, tolerance
            ),
        )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        return repr(self.summary())
