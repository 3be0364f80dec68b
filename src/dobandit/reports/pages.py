"""Self-contained HTML pages. Everything but our own drawings is escaped."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import jinja2
import polars as pl
from markupsafe import Markup

from dobandit.errors import InputError
from dobandit.problems.problem import Problem
from dobandit.reports import plots
from dobandit.reports.cells import cell

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dobandit.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["cell"] = cell
_TEMPLATES.filters["drawing"] = lambda problem: Markup(problem.to_svg())
_TEMPLATES.filters["figure"] = lambda figure: Markup(plots.svg(figure))


def simulation_page(
    problems: Mapping[str, Problem], summary: pl.DataFrame, curves: pl.DataFrame, seed: int
) -> str:
    worlds = [
        {
            "name": name,
            "problem": problem,
            "table": summary.filter(world=name).drop("world", "rounds", "runs"),
            "figure": plots.learning_curves(curves.filter(world=name)),
        }
        for name, problem in list(problems.items())[: plots.MAX_PANELS]
    ]
    return _TEMPLATES.get_template("simulation.html").render(
        worlds=worlds,
        rest=summary.filter(~pl.col("world").is_in([world["name"] for world in worlds])),
        rounds=summary["rounds"][0],
        runs=summary["runs"][0],
        seed=seed,
    )


def write(path: str | PathLike[str], page: str) -> Path:
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return Path(path)
