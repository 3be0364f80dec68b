"""What the diagram says to adjust for, and which rows may then count as plays of the arms that set some variables."""

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import polars as pl

from dobandit.data.logs.counts import Counts
from dobandit.data.origins import Origin, origins
from dobandit.data.setup import Setup
from dobandit.diagrams.graph import members
from dobandit.identification.derivation import identifying
from dobandit.identification.sources import source_bits
from dobandit.models.regressions.assumed import Mend
from dobandit.models.regressions.bases import MOST_CONTRASTS

# Each arm needs a fit of its chance, and many gain more from a model that they share, unless weights must be used.
_MOST_ARMS, _MOST_WEIGHED = 64, 256
_USED = 0.9  # The share of the rows that scores must use. A model learns from all.


class Plan(NamedTuple):
    """Sets of variables are bits."""

    levers: int
    covariates: int
    required: int
    """The covariates without which a row is of no use."""
    mediators: int
    """Variables that carry the levers' whole effect, if there are any."""
    plays: list[Origin]
    population: list[Origin]
    adjusts: bool
    """Whether the means are adjustments. Otherwise a model gives them, and only the overlap is measured."""
    by_design: bool
    """Whether a study's own propensities are used too."""


def are_mostly_logs(logs: Sequence[Counts]) -> bool:
    """Whether most rows are neither a study's nor those of a blind experiment."""
    fair = sum(
        _units(log, index)
        for log in logs
        for index, names in enumerate(log.sets)
        if log.is_study or (names and not (log.chosen_on or log.chosen_on_more or log.shifted))
    )
    return 2 * fair < sum(_units(log, index) for log in logs for index in range(len(log.sets)))


def plan(
    setup: Setup, names: tuple[str, ...], mends: Sequence[Mend], moved: int, by_design: bool
) -> Plan | None:
    """`None` if a model can do as well alone. With `by_design`, scores are used wherever they are valid.

    The rows have shown the `moved` variables to be effects of the levers.
    """
    problem, graph = setup.problem, setup.problem.diagram.graph
    found = origins(problem, setup.logs, numeric=True)
    levers, reward = graph.bits(names), graph.bits([problem.reward])
    is_weighed = by_design or any(log.chosen_on_more for log in setup.logs)
    if not found or len(setup.by_set[names]) > (_MOST_WEIGHED if is_weighed else _MOST_ARMS):
        return None
    is_plain = not any(log.chosen_on or log.chosen_on_more or log.shifted for log in setup.logs)
    if levers and is_plain and not by_design and not graph.cut(out_of=levers).blanket(reward, levers):
        return None
    if (scored := _adjustment(setup, found, levers, mends, moved, by_design)) is not None:
        return scored
    if not identifying(problem.diagram, [origin.source for origin in found], problem.reward, names):
        return None
    recorded = reduce(and_, (source_bits(problem.diagram, origin.source)[2] for origin in found))
    causes = graph.ancestors(reward | levers) & recorded & ~reward & ~levers
    present = [own for own in found if not graph.bits(own.source.shifted) & graph.ancestors(causes)]
    return Plan(levers, causes, 0, 0, found, present, adjusts=False, by_design=False) if present else None


def _adjustment(
    setup: Setup, found: list[Origin], levers: int, mends: Sequence[Mend], moved: int, by_design: bool
) -> Plan | None:
    """If any recorded set closes the back doors, the reward's and the levers' earlier causes do (Tian et al. 1998).

    Of those, only the ones that say something about the reward are kept, since the others only add noise.
    """
    problem, logs, graph = setup.problem, setup.logs, setup.problem.diagram.graph
    if any(mend.kind != "edge" for mend in mends):
        return None
    reward, context = graph.bits([problem.reward]), graph.bits(problem.context)
    rewarded = [_units(logs[own.log], own.set_index, reward.bit_length() - 1) for own in found]
    recorded = source_bits(problem.diagram, found[rewarded.index(max(rewarded))].source)[2]
    doubted = sum({1 << slot for mend in mends for slot in (mend.variable, mend.other)})
    seen = context | graph.bits(name for log in logs for name in log.chosen_on)
    causes = graph.ancestors(reward | levers | seen | doubted) & recorded & ~graph.descendants(reward)
    was_set = graph.bits(name for origin in found for name in origin.source.do)
    earlier = causes & ~graph.descendants(levers | was_set | moved)
    plays, covariates, required, near = [], earlier & (-1 if mends else context), 0, 0
    for origin in found:
        do, shifted, _, chosen_on = source_bits(problem.diagram, origin.source)
        back_doors = graph.cut(into=do, out_of=levers)
        closing = back_doors.blanket(reward, earlier | levers)
        # A propensity is that of the whole action.
        others = (
            do ^ levers
            if logs[origin.log].chosen_on_more
            else do & ~levers & graph.ancestors(reward, ~levers)
        )
        if not (shifted or others or closing & levers or chosen_on & ~earlier):
            plays.append(origin)
            covariates |= closing | chosen_on
            required |= back_doors.blanket(levers, closing | reward) | chosen_on & ~context
            near |= graph.cut(into=do).blanket(reward, causes | levers)
    population, mediators = [origin for origin in found if not origin.source.shifted], 0
    if plays == population and not levers:
        covariates = 0  # Observing all rows needs no model.
    elif (
        plays == population
        and not (near & levers or mends)
        and all(_shows(logs[own.log], near) for own in plays)
    ):
        mediators, covariates = near & ~earlier, covariates | near & earlier
    used, required = sum(rewarded[found.index(own)] for own in plays), required & covariates
    # Rows are too few for each of so many levels, so both fits would shrink its effect, and leave it confounding.
    crowded = any(len(problem.codes.get(name, ())) > MOST_CONTRASTS for name in graph.named(required))
    if not used or crowded or (used < _USED * sum(rewarded) and not by_design):
        return None
    return Plan(levers, covariates, required, mediators, plays, population, adjusts=True, by_design=by_design)


def _shows(log: Counts, variables: int) -> bool:
    """Whether every row shows how the reward depends on these."""
    slots = set(members(variables))
    return slots <= set(log.slots) and not log.has_gaps(slots) and not log.chosen_on_more


def _units(log: Counts, index: int, slot: int | None = None) -> float:
    """In the rows of one set, or in those of them that hold a variable."""
    if slot is not None and str(slot) not in log.table:
        return 0.0
    held = (pl.col("set") == index) & (slot is None or pl.col(str(slot)).is_not_null())
    return float(
        log.table.select(pl.col("units" if "units" in log.table else "count").filter(held).sum()).item()
    )
