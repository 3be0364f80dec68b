"""What a transported model has inferred, for people to read."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dobandit.arrays import Floats
from dobandit.models.proxy.mixture import SHIFTED, TRUSTED
from dobandit.models.proxy.transport import Transport

_SETTLING = 30  # results before the inferred population is worth a remark
_DISTRUSTED, _UNCOVERED = 0.05, 0.8  # below which trust and coverage are remarked on
_BARS, _BARS_BESIDE_LABELS = 24, 12  # for a numeric variable


class Logged(NamedTuple):
    """What the logs showed of the hidden context."""

    levels: dict[str, list[str]]
    """For each hidden variable; none if it is numeric."""
    shares: Floats
    explained: float


class Transfer(NamedTuple):
    shares: pl.DataFrame
    """For each hidden variable and value, its share in the log and as inferred now."""
    explained: float
    """How much of the hidden context's variation the proxy explains."""
    covered: float
    """The share of the inferred population that lies within the log's range."""
    trust: float
    """The posterior chance that the log's rewards still hold, more or less."""


def transfer_of(model: Transport, logged: Logged) -> Transfer:
    population, tables, labelled = model.population, [], any(logged.levels.values())
    for (name, levels), values in zip(logged.levels.items(), population.values.T, strict=True):
        if levels:
            spots, shown = values.astype(int), levels
        else:
            edges = np.linspace(values.min(), values.max(), 1 + (_BARS_BESIDE_LABELS if labelled else _BARS))
            spots, centres = np.searchsorted(edges[1:-1], values), (edges[1:] + edges[:-1]) / 2
            shown = [f"{centre:.2g}" for centre in centres] if labelled else centres.tolist()
        masses = {"log": logged.shares, "inferred": population.shares}
        columns = {key: np.bincount(spots, mass, len(shown)) for key, mass in masses.items()}
        tables.append(pl.DataFrame({"variable": name, "value": shown, **columns}))
    return Transfer(
        shares=pl.concat(tables),
        explained=logged.explained,
        covered=float(1 - population.shares @ population.outside),
        trust=float(np.exp(model.mixture.log_weights[[TRUSTED, SHIFTED]]).sum()),
    )


def doubts_of(model: Transport, transfer: Transfer) -> tuple[str, ...]:
    if model.rounds[0] < _SETTLING or transfer.trust >= _DISTRUSTED:
        return ()
    if transfer.covered < _UNCOVERED:
        beyond = 1 - transfer.covered
        return (
            f"The log does not cover this population: {beyond:.0%} lies beyond it, so new results decide.",
        )
    return (
        "New results decide: the reward's mechanism has changed, or the log is too thin here to predict it.",
    )
