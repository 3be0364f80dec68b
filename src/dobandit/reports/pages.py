"""Self-contained HTML pages. Everything but our own drawings is escaped."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from dobandit.analysis.searched import Curve
from dobandit.errors import InputError
from dobandit.problems.problem import Problem
from dobandit.reports import plots
from dobandit.reports.cells import cell
from dobandit.reports.verdicts import durations, split

_LEADING = "Plays are the runs close to a setting, and its chance of being best is among those shown."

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
        "rate is the share of the last 5% of rounds that played a best arm. Bands are 95% intervals for the mean."
    )
    return sections_page("Simulation", introduction, worlds)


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


def status_page(
    problem: Problem, status: Mapping[str, Any], transfer: Any, curves: Sequence[Curve] = ()
) -> str:
    arms = pl.DataFrame([row | {"action": None, "note": None} for row in status["arms"]]).drop(
        "action", "note"
    )
    arms = arms if curves else arms.sort("chance_best", descending=True, maintain_order=True)
    introduction = (
        "{decisions:,} decisions by the policy {policy}: {results:,} with results, {expired:,} expired and "
        "{pending:,} pending. Low and high are a 95% interval for an arm's mean reward."
    )
    sections: list[dict[str, Any]] = [
        {
            "name": "Arms",
            "warnings": status["warnings"],
            "table": arms.head(200),
            "figure": plots.intervals(arms.head(20)),
        },
        {"name": "Diagram", "problem": problem},
        *transfer_sections(transfer, "The population"),
    ]
    if curves:
        text = (
            f"The line is the mean {problem.reward} as one lever moves and the others stay at their best, with a 95% "
            "band. A dashed line marks the recommended setting. Dots are the runs so far, and hollow ones are from "
            "logs. They had other settings of the other levers, so they need not lie near the line."
        )
        figure = plots.lever_curves(problem, curves[: plots.MAX_PANELS])
        sections.insert(0, {"name": "Levers", "text": text, "figure": figure})
        sections[1] |= {"name": "Leading settings", "note": _LEADING}
    if verdict := status["verdict"]:
        sections.insert(0, {"name": "Verdict", "text": verdict})
    if status["latest_pending"]:
        sections.append({"name": "Latest pending decisions", "table": pl.DataFrame(status["latest_pending"])})
    return sections_page("Study", introduction.format(**status), sections)


def transfer_sections(transfer: Any, name: str) -> list[dict[str, Any]]:
    if transfer is None:
        return []
    text = (
        f"On held-out rows of the log, the proxy explains {transfer.explained:.0%} of the hidden context's variation. "
        f"The log covers {transfer.covered:.0%} of the inferred population, and is trusted {transfer.trust:.0%}."
    )
    return [{"name": name, "text": text, "figure": plots.populations(transfer.shares, "variable")}]


def sections_page(title: str, introduction: str, sections: Sequence[Mapping[str, Any]]) -> str:
    """A section has a `name`, and any of `text`, `paragraphs`, `problem`, `warnings`, `table`, `note` and `figure`."""
    return _TEMPLATES.get_template("sections.html").render(
        title=title, introduction=introduction, sections=sections
    )


def write(path: str | PathLike[str], page: str) -> Path:
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return Path(path)
