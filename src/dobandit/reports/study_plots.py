"""The figures of a status page. Each is small enough for a phone."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import matplotlib as mpl
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dobandit.analysis.searched import Curve
from dobandit.analysis.wording import Quantity
from dobandit.problems.problem import Problem
from dobandit.reports.history import OTHERS, History
from dobandit.reports.plots import COLOURS, STYLE

_SIZE = 4.8, 2.9  # inches
_GREY = "#9aa3ad"


def lever_curve(problem: Problem, quantity: Quantity, curve: Curve) -> Figure:
    lever, best, means, runs = curve
    colour, figure = COLOURS[0], _figure()
    with _axes(figure, quantity) as axes:
        spots: Any = means["setting"]
        if lever in problem.codes:
            spots = spots.cast(pl.String).to_list()
            axes.vlines(spots, means["low"], means["high"], color=colour, alpha=0.3, linewidth=12)
            axes.plot(spots, means["mean"], "_", color=colour, markersize=20, markeredgewidth=2)
            runs = runs.cast({"setting": pl.String}).filter(pl.col("setting").is_in(spots))
        else:
            axes.fill_between(spots, means["low"], means["high"], color=colour, alpha=0.18, linewidth=0)
            axes.plot(spots, means["mean"], color=colour, linewidth=1.8)
            if lever in best:
                axes.axvline(float(best[lever]), color=COLOURS[2], linestyle="--", linewidth=1)
            axes.set_xscale(_scale(problem, lever))
        for (is_own,), own in runs.partition_by("is_own", as_dict=True).items():
            style: Any = {"color": COLOURS[1], "alpha": 0.6, "fillstyle": "full" if is_own else "none"}
            axes.plot(own["setting"].to_list(), own["reward"], "o", markersize=4, **style)
        axes.set(xlabel=lever)
    return figure


def colours(arms: Iterable[int]) -> list[str]:
    return [_GREY if arm == OTHERS else colour for arm, colour in zip(arms, COLOURS, strict=False)]


def traffic(found: History) -> Figure:
    figure, groups = _figure(), found.traffic.with_columns(top=pl.col("decisions").cum_sum().over("middle"))
    parts = groups.partition_by("arm")
    with _axes(figure, None) as axes:
        for own, colour in zip(parts, colours(own["arm"][0] for own in parts), strict=True):
            width: Any = 0.85 * found.width
            axes.bar(
                own["middle"].to_list(), own["decisions"], width, own["top"] - own["decisions"], color=colour
            )
        axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.set(ylabel="decisions")
        _over_time(axes, found)
    return figure


def rewards(found: History, quantity: Quantity) -> Figure:
    figure, own = _figure(), found.rewards
    with _axes(figure, quantity) as axes:
        axes.plot(own["middle"].to_list(), own["reward"], "o-", color=COLOURS[0], markersize=4, linewidth=1)
        if (own["reward"] >= 0).all() and own["reward"].sum():  # Otherwise noise would fill the height.
            axes.set_ylim(0, 1.1 * own["reward"].to_numpy().max())
        _over_time(axes, found)
    return figure


def settings(problem: Problem, found: History, tried: pl.Series) -> Figure:
    """`tried` has one lever's setting in each decision of the history's sample."""
    figure = _figure()
    with _axes(figure, None) as axes:
        axes.plot(found.sample["spot"].to_list(), tried, "o", color=COLOURS[0], markersize=4, alpha=0.6)
        axes.set(ylabel=tried.name, yscale=_scale(problem, tried.name))
        _over_time(axes, found)
    return figure


def _over_time(axes: Axes, found: History) -> None:
    """Name the horizontal axis, and mark any change on it."""
    axes.set(xlabel="decision" if isinstance(found.width, int) else "time (UTC)")
    if found.change is not None:
        line = axes.axvline(cast(float, found.change), color="black", linestyle="--", linewidth=1.2)
        axes.annotate("change", (0.5, 1), xycoords=line, ha="center", va="bottom")


def _scale(problem: Problem, lever: str) -> str:
    return "log" if getattr(problem.settable[lever], "log", False) else "linear"


def _figure() -> Figure:
    return Figure(figsize=_SIZE, layout="constrained")


@contextmanager
def _axes(figure: Figure, quantity: Quantity | None) -> Iterator[Axes]:
    with mpl.rc_context(STYLE):
        axes = figure.add_subplot()
        if quantity is not None:
            axes.set(ylabel=quantity.name)
            if quantity.is_rate:
                axes.yaxis.set_major_formatter(PercentFormatter(1))
        yield axes
