"""A study's status page. It leads with the answer, and is written for someone who is no statistician."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from math import isfinite
from typing import Any

import polars as pl

from dobandit.analysis.question import Asked, measuring
from dobandit.analysis.table import arm_of
from dobandit.analysis.wording import Quantity, choice, where
from dobandit.errors import InputError, TooLarge
from dobandit.live.reading import Reading
from dobandit.problems.levels import Array
from dobandit.problems.problem import Arm, label
from dobandit.reports import study_plots
from dobandit.reports.choices import Choices, choices, leading, percent, ranked
from dobandit.reports.history import OTHERS, history
from dobandit.reports.pages import rendered, transfer_sections

_SHOWN, _MOST_LISTED = 10, 200  # arms in a table at first sight, and in all
_MOST_LEVERS = 12  # Each gets a table or a plot, and more would bury the rest of the page.
_MOST_FITS = 4  # Each split, and each other variable, takes as long as a summary. The rest can be asked for.
_RECOMMENDED = "the recommended"


def status_page(reading: Reading, asked: Asked, is_served: bool = False, refusal: str | None = None) -> str:
    """A page that `is_served` has a form, which may have been filled in with something that got a `refusal`."""
    page = _Page(reading, asked)
    return rendered(
        "status.html",
        page=page,
        reading=reading,
        is_served=is_served,
        refusal=refusal,
        now=datetime.now(UTC),
        shown=_SHOWN,
        transfer=transfer_sections(reading.transfer, "The population"),
    )


class _Page:
    """What the template shows. A part is worked out only if the template asks for it."""

    def __init__(self, reading: Reading, asked: Asked) -> None:
        self._reading, self._setup, self.asked = reading, reading.setup, asked
        self.problem = self._setup.problem
        reading.check_labels(asked.context)
        self.quantity = Quantity.of(self.problem)
        self.known = {name: value for name, value in (asked.context or {}).items() if value is not None}
        self.where = where(self.known) if self.known else ""
        self.found = reading.recommend(asked.context, asked.baseline, asked.tolerance)
        self.baseline = self.found.compared_with
        self._marked = {"recommended": self.found.action, "baseline": self.baseline}
        self._arms = ranked(self._summary(self.baseline), self.problem, self.found.action)
        self.checks = reading.health(self._arms)
        self.chance, self.arm_count = percent(self._arms["chance_best"][0]), self._arms.height
        self.against = None if self.baseline is None else choice(self.baseline)
        self.splits = [name for name in self.problem.context if self._can_split(name)]
        self.measures = list(self._measures())
        self.retired_baselines = [
            arm
            for arm, results in reading.retired
            if results and not (self.problem.has_proxy or self._setup.searched)
        ]
        self.can_rank = reading.has_rows and isfinite(self.found.high)
        self.is_likeliest = self._arms["chance_best"][0] == self._arms["chance_best"].max()
        # Among a few close settings, which is likeliest to be best says little.
        self._unshown = ["chance_best"] if self._setup.searched else []

    def arms(self) -> Choices:
        table = leading(self._arms, _MOST_LISTED, self.baseline)
        return choices(table.drop(self._unshown), self.quantity, self._marked)

    @cached_property
    def contexts(self) -> dict[str, Choices]:
        """For some variables of the context, the leader in each group, and what it gains over the recommended arm."""
        small = [name for name in self.splits if len(self.problem.codes.get(name, ())) <= _MOST_LISTED]
        found = {}
        for name in _first(self.asked.by, small):
            try:
                table = self._summary(self.found.action, by=name)
            except TooLarge:
                if name == self.asked.by:
                    raise
                continue
            key = table.columns[0]
            leaders = pl.concat(ranked(own, self.problem).head(1) for own in table.partition_by(key))
            leaders = leaders.head(_MOST_LISTED).drop(self._unshown)
            names = [
                ("not known" if value is None else str(value), choice(arm_of(action)))
                for value, action in leaders[key, "action"].rows()
            ]
            heading = f"Best choice by {name}"
            found[name] = choices(leaders.drop(key), self.quantity, {}, _RECOMMENDED, heading, names)
        return found

    def exceptions(self) -> list[str]:
        """The groups in which another arm is plainly better than the recommended one."""
        sign, cost = -1 if self.problem.minimize else 1, self.problem.cost(self.found.action)
        return [
            f"{name} is {line.name}"
            for name, own in self.contexts.items()
            for line in own.lines
            if sign * line.least_gap > max(line.cost - cost, 0)
        ]

    def side_effects(self) -> list[str]:
        return [
            f"the {own.quantity.name} by {line.gap[0]} ({line.gap[1]})"
            for own in self.others
            if (line := own.lines[0]).gap and line.least_gap
        ]

    def levers(self) -> list[Choices]:
        """The arms that differ from the recommended one in a single lever, where the arms are listed."""
        best, levers = self.found.action, self.problem.manipulable
        if self._setup.searched or len({name for names in self._setup.by_set for name in names}) < 2:
            return []
        table = ranked(self._summary(best).drop("chance_best").with_row_index("place"), self.problem, best)
        kept = table["action"][0]
        differs = {name: pl.col("action").struct.field(name).ne_missing(kept[name]) for name in levers}
        table, found = table.filter(pl.sum_horizontal(differs.values()) <= 1), []
        for name in levers:
            own = table.filter(differs[name] | (pl.col("arm") == label(best))).head(_SHOWN).sort("place")
            if own.height > 1:
                names = [(str(arm_of(action).get(name, "left alone")), "") for action in own["action"]]
                found.append(choices(own, self.quantity, {"recommended": best}, _RECOMMENDED, name, names))
        return found[:_MOST_LEVERS]

    def curves(self) -> list[Any]:
        curves = self._reading.curves(self.asked.context)[:_MOST_LEVERS]
        return [study_plots.lever_curve(self.problem, self.quantity, own) for own in curves]

    @cached_property
    def others(self) -> list[Choices]:
        """The leading arms' means of the other recorded variables. The recommended arm is first."""
        arms, found = leading(self._arms, _SHOWN // 2, self.baseline)["arm"].to_list(), []
        shown = self._reading.recorded - self._background()
        for of in _first(self.asked.of, [of for of, name in self.measures if name in shown]):
            table = (
                self._summary(self.baseline, of=of)
                .filter(pl.col("arm").is_in(arms))
                .drop("plays_since_change")
            )
            table = table.sort(pl.col("arm").replace_strict(arms, range(len(arms))))
            found.append(choices(table, Quantity.of(measuring(self._setup, of).problem), self._marked))
        return found

    def history(self) -> dict[str, Any] | None:
        if not (decisions := self._reading.decisions(self.asked.context)).height:
            return None
        found = history(decisions, self._reading.change)
        names = [
            *map(choice, self._setup.arms),
            *(f"{choice(arm)} (retired)" for arm, _ in self._reading.retired),
        ]
        arms = [] if self._setup.searched else found.traffic["arm"].unique(maintain_order=True).to_list()
        tried = (
            self._reading.settings_tried(lever, found.sample["id"]) for lever in self.problem.numeric_levers
        )
        return {
            "period": found.period,
            "has_change": found.change is not None,
            "sampled": found.sample.height if found.sample.height < decisions.height else None,
            # Without arms to tell apart, or times, the bars would only count the decisions' own numbers.
            "traffic": study_plots.traffic(found) if arms or not isinstance(found.width, int) else None,
            "legend": [
                ("other choices" if arm == OTHERS else names[arm], colour)
                for arm, colour in zip(arms, study_plots.colours(arms), strict=True)
            ],
            "rewards": study_plots.rewards(found, self.quantity) if found.rewards.height else None,
            "settings": {
                own.name: study_plots.settings(self.problem, found, own)
                for own in [own for own in tried if own.count()][:_MOST_LEVERS]
            },
        }

    def baselines(self) -> list[tuple[str, str, bool]]:
        """For a form: each leading arm as JSON and in words, and whether it was asked for."""
        arms = [arm_of(action) for action in leading(self._arms, _MOST_LISTED, self.baseline)["action"]]
        arms += self.retired_baselines[:_MOST_LISTED]
        return [
            (json.dumps(arm), choice(arm), self.asked.baseline is not None and arm == self.baseline)
            for arm in arms
        ]

    def _summary(self, baseline: Arm | None, by: str | None = None, of: str | None = None) -> pl.DataFrame:
        return self._reading.summary(self.asked.context, baseline, by, of, all_counts=True)

    def _background(self) -> set[str]:
        """The reward's causes that no lever reaches. If one did, the rows would contradict the diagram."""
        if self._reading.contradictions():
            return set()
        problem, graph = self.problem, self.problem.diagram.graph
        reached = graph.descendants(graph.bits(problem.manipulable))
        return set(graph.named(graph.ancestors(graph.bits([problem.reward])) & ~reached))

    def _can_split(self, name: str) -> bool:
        return name not in self.known and not isinstance(self.problem.levels[name], Array)

    def _measures(self) -> Iterator[tuple[str, str]]:
        """What `of` can be, each with its variable. The first of some labels is implied by the others."""
        for name in () if self.problem.has_proxy else self.problem.variables:
            levels = self.problem.codes[name].levels if name in self.problem.codes else ()
            is_labelled = any(isinstance(level, str) for level in levels)
            for of in [f"{name}={level}" for level in levels[1:_SHOWN]] if is_labelled else [name]:
                if name != self.problem.reward:
                    with suppress(InputError):
                        measuring(self._setup, of)
                        yield of, name


def _first(asked: str | None, others: list[str]) -> list[str]:
    return list(dict.fromkeys([asked, *others] if asked else others))[:_MOST_FITS]
