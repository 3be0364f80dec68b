"""Figures, from plain tables."""

import warnings
from io import StringIO
from math import ceil
from typing import Any

import matplotlib as mpl
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dobandit.errors import TooLarge

MAX_PANELS = 40

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]  # Okabe and Ito's
_DASHES = ["-", "--", ":", "-."]
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Users' names stay text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "date.converter": "concise",
}


def learning_curves(curves: pl.DataFrame) -> Figure:
    worlds = curves.partition_by("world", as_dict=True)
    if len(worlds) > MAX_PANELS:
        raise TooLarge(f"A figure shows at most {MAX_PANELS} worlds. Plot from results.curves() instead.")
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(11, 3.8 * len(worlds)), layout="constrained")
        for (left, right), ((world,), table) in zip(
            figure.subplots(len(worlds), 2, squeeze=False), worlds.items(), strict=True
        ):
            lines(left, table, "regret", band="se")
            lines(right, table, "best_rate", legend=False)
            left.set(title=f"{world}: regret", xlabel="round", ylabel="cumulative regret", ylim=(0, None))
            right.set(title="Chance of playing a best arm", xlabel="round", ylim=(0, 1.02))
    return figure


def panels(curves: pl.DataFrame, by: str, x: str = "round", y: str = "regret", band: str = "se") -> Figure:
    """A panel for each value of the column `by`, two to a row."""
    tables = curves.partition_by(by, as_dict=True)
    rows = ceil(len(tables) / 2)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(11, 3.8 * rows), layout="constrained")
        for place, ((title,), table) in enumerate(tables.items(), start=1):
            axes = figure.add_subplot(rows, 2, place)
            lines(axes, table, y, x, band)
            axes.set(title=title, xlabel=x.replace("_", " "), ylabel=y.replace("_", " "), ylim=(0, None))
    return figure


def populations(shares: pl.DataFrame, by: str) -> Figure:
    """A panel for each value of `by`, comparing the shares that the columns after `value` give each value."""
    tables = shares.partition_by(by, as_dict=True)
    series = shares.columns[shares.columns.index("value") + 1 :]
    across = min(len(tables), 4)
    rows = ceil(len(tables) / across)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(11, 3 * rows), layout="constrained")
        for place, ((title,), table) in enumerate(tables.items(), start=1):
            axes, values = figure.add_subplot(rows, across, place), table["value"]
            for index, (name, colour) in enumerate(zip(series, COLOURS, strict=False)):
                if values.dtype.is_numeric():
                    axes.plot(values, table[name], color=colour, label=name)
                    axes.fill_between(values, table[name], color=colour, alpha=0.15)
                else:
                    width = 0.8 / len(series)
                    spots = [spot - 0.4 + width * (index + 0.5) for spot in range(len(values))]
                    axes.bar(spots, table[name], width, color=colour, label=name)
                    axes.set_xticks(range(len(values)), values.to_list())
            axes.set(title=title, ylabel="share", ylim=(0, None))
        figure.axes[0].legend(fontsize="small")
    return figure


def lines(
    axes: Axes, table: pl.DataFrame, y: str, x: str = "round", band: str = "", legend: bool = True
) -> None:
    """A line for each policy and kind of arms. The band reaches 1.96 times its column either way.

    A column `published` is drawn as circles.
    """
    keys = [
        key for key in ("policy", "arms") if key == "policy" or (key in table and table[key].n_unique() > 1)
    ]
    groups = table.partition_by(keys, as_dict=True)
    handles = []
    policies = table["policy"].unique(maintain_order=True).to_list()
    kinds = table[keys[-1]].unique(maintain_order=True).to_list()
    for key, group in groups.items():
        lap, hue = divmod(policies.index(key[0]), len(COLOURS))
        colour, dash = COLOURS[hue], _DASHES[(kinds.index(key[1]) if key[1:] else lap) % len(_DASHES)]
        marker = "x" if group.height == 1 else ""
        handles += axes.plot(group[x], group[y], color=colour, linestyle=dash, linewidth=1.6, marker=marker)
        if "published" in group:
            axes.plot(group[x], group["published"], "o", color=colour, fillstyle="none", clip_on=False)
        if band:
            reach = 1.96 * group[band].fill_null(0)
            axes.fill_between(
                group[x], group[y] - reach, group[y] + reach, color=colour, alpha=0.18, linewidth=0
            )
    axes.margins(x=0)
    if legend:
        axes.legend(
            handles,
            [", ".join(map(str, key)) for key in groups],
            fontsize="small",
            ncols=1 + len(groups) // 7,
        )


def svg(figure: Figure) -> str:
    """Markup to put in a page. The browser draws the text, so any script has its glyphs."""
    text = StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dobandit"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            text,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
        )
    return text.getvalue()[text.getvalue().index("<svg") :]
