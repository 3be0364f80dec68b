"""The rule to ship: the best arm in each of many contexts, and what following it is worth."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from dobandit.analysis.means import Means
from dobandit.analysis.population import Group, Population
from dobandit.analysis.table import interval, labelled
from dobandit.arrays import Floats, parts
from dobandit.data.setup import Setup
from dobandit.models.hashing import distinct, hashed_floats

DRAWS = 400

_UNITS = 32, 256  # that the draws look at, as `_VALUES` allows
_VALUES = 10_000_000


class Surface(NamedTuple):
    """The arms' mean rewards in any contexts."""

    central: Callable[[Floats], Floats]
    """[context, arm]"""
    drawn: Callable[[Floats], Floats]
    """[context, draw, arm]: `DRAWS` of them, the same in every call."""


def rule_table(
    setup: Setup,
    surface: Surface,
    merits: Callable[[Floats], Floats],
    contexts: Floats,
    reference: int | None,
    finished: Callable[[Means], Means],
    bounded: bool,
    rng: Generator,
) -> pl.DataFrame:
    """`merits` gives the net scores [context, arm] to choose by, and lacks a last arm that is not on offer.

    `finished` takes means from the model to a report.
    """
    arms = len(setup.arms)
    firsts, same = distinct(hashed_floats(contexts))
    units, shares = contexts[firsts], np.bincount(same) / len(same)
    best, means = np.empty(len(units), dtype=np.int64), np.empty(len(units))
    overall, overall_merits = np.zeros(arms), list[Floats]()
    for part in parts(len(units), arms):
        central, net = surface.central(units[part]), merits(units[part])
        best[part] = net.argmax(axis=1)
        means[part] = central[np.arange(len(central)), best[part]]
        overall += shares[part] @ central
        overall_merits.append(shares[part] @ net)
    single = int(np.sum(overall_merits, axis=0).argmax())
    others = [single] if reference is None else [single, reference]
    centres = np.array([shares @ means, *overall[others]])

    count = min(max(_VALUES // (DRAWS * arms), _UNITS[0]), _UNITS[1])
    spots = shares.cumsum().searchsorted((np.arange(count) + rng.random()) / count).clip(max=len(units) - 1)
    picked, times = np.unique(spots, return_counts=True)
    deviations, luck = np.zeros((DRAWS, len(centres))), 0.0
    for part in parts(len(picked), DRAWS * arms):
        own, weights = picked[part], times[part] / count
        drawn = surface.drawn(units[own])
        errors = drawn - drawn.mean(axis=1, keepdims=True)
        columns = np.column_stack([best[own], np.tile(others, (len(own), 1))])
        deviations += np.tensordot(weights, np.take_along_axis(errors, columns[:, None], axis=2), 1)
        # A rule that is fitted to some errors profits from them. Those of a draw show by how much (Efron 1983).
        favoured = setup.net(drawn).argmax(axis=2)[..., None]
        luck += weights @ np.take_along_axis(errors, favoured, axis=2).mean(axis=(1, 2))
    # A prior of just the right width would have allowed for that already. So it counts half, give or take as much.
    # Only where the rule leaves the single arm has it taken any such chance.
    luck *= shares[best != single].sum()
    draws = centres + deviations
    centres[0], draws[:, 0] = centres[0] - luck / 2, draws[:, 0] - luck * rng.uniform(-0.5, 1.5, DRAWS)

    def reported(centres: Floats, draws: Floats) -> tuple[Floats, Floats]:
        everyone = Group(None, Population(units, shares), lambda own: np.ones(len(own), dtype=bool))
        return finished(Means(everyone, centres, draws, [], [""] * len(centres), [""] * len(centres)))[1:3]

    centres, draws = reported(centres, draws)
    totals: dict[str, Any] = interval("value", centres[:1], draws[:, :1], draws[:, :1], bounded)
    for place, name in enumerate(["lead", "difference"][: len(others)], 1):
        gaps = draws[:, :1] - draws[:, [place]]
        totals |= interval(name, centres[:1] - centres[place], gaps, gaps, bounded)
    table = labelled(setup.problem, setup.arms, None, [(None, pl.DataFrame({"mean": overall}))])
    return table[best[same]].with_columns(
        mean=reported(means, np.empty((0, len(means))))[0][same],
        single_arm=pl.lit(table["arm"][single]),
        **{name: pl.lit(float(column[0])) for name, column in totals.items()},
    )
