"""Self-contained HTML pages. Everything but our own drawings is escaped."""

import json
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from dobandit.analysis.wording import choice
from dobandit.errors import InputError, plural
from dobandit.problems.problem import Problem
from dobandit.reports import plots
from dobandit.reports.cells import cell
from dobandit.reports.verdicts import durations, split, winners

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dobandit.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    lstrip_blocks=True,
)
_TEMPLATES.filters["cell"] = cell
_TEMPLATES.filters["drawing"] = lambda problem: Markup(problem.to_svg())
_TEMPLATES.filters["figure"] = lambda figure: Markup(plots.svg(figure))
_TEMPLATES.filters["choice"] = choice
_TEMPLATES.filters["counted"] = plural
_TEMPLATES.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)


def rendered(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def simulation_page(
    problems: Mapping[str, Problem],
    summary: pl.DataFrame,
    curves: pl.DataFrame,
    findings: Callable[[str], Any],
    seed: int,
    tolerance: float,
) -> str:
    shown = list(problems)[: plots.MAX_PANELS]
    regrets, *verdicts = split(summary)
    worlds: list[dict[str, Any]] = [
        {
            "name": "How long a study takes",
            "paragraphs": durations(summary),
            "table": table if len(problems) > 1 else table.drop("world"),
            "note": _verdict_note(tolerance),
        }
        for table in verdicts
    ]
    for name in shown:
        contradictions, transfer = findings(name)
        section: dict[str, Any] = {
            "name": name,
            "problem": problems[name],
            "warnings": [f"In the first run: {text}" for text in contradictions],
            "table": regrets.filter(world=name).drop("world", "rounds", "runs"),
            "figure": plots.learning_curves(curves.filter(world=name)),
        }
        worlds += [section, *transfer_sections(transfer, "What the first run inferred")]
    if len(problems) > len(shown):
        worlds.append({"name": "Further worlds", "table": regrets.filter(~pl.col("world").is_in(shown))})
    introduction = (
        f"{summary['runs'][0]:,} runs of {summary['rounds'][0]:,} rounds, seed {seed}. Regret is the expected reward "
        "lost against always playing the best arm; se is its standard error, and worst the highest of any run. Best "
        "rate is the share of the last 5% of rounds that played a best arm. "
        "Bands reach about two standard errors either way."
    )
    return sections_page("Simulation", introduction, worlds, winners(summary))


def _verdict_note(tolerance: float) -> str:
    claim = (
        f"no arm beats the recommended one by more than {tolerance:g}"
        if tolerance
        else "one arm is strictly best"
    )
    return (
        f"A verdict claims that {claim}. Settled is the share of runs that reached one, and wrong the share whose "
        "first was untrue. The rounds are those by which half, and 90%, of all runs had settled; a dash means that "
        "fewer did. Shortfall is the expected reward lost in each decision by shipping the last round's recommendation."
    )


def transfer_sections(transfer: Any, name: str) -> list[dict[str, Any]]:
    if transfer is None:
        return []
    text = (
        f"On held-out rows of the log, the proxy explains {transfer.explained:.0%} of the hidden context's variation. "
        f"The log covers {transfer.covered:.0%} of the inferred population, and is trusted {transfer.trust:.0%}."
    )
    return [{"name": name, "text": text, "figure": plots.populations(transfer.shares, "variable")}]


def sections_page(
    title: str, introduction: str, sections: Sequence[Mapping[str, Any]], answers: Sequence[str] = ()
) -> str:
    """A section has a `name`, and any of `text`, `paragraphs`, `problem`, `warnings`, `table`, `note` and `figure`."""
    return rendered(
        "sections.html", title=title, introduction=introduction, sections=sections, answers=answers
    )


def write(path: str | PathLike[str], page: str) -> Path:
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return Path(path)
