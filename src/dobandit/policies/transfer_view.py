"""What a transport policy has inferred, for people to read."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dobandit.models.proxy.accounts import SHIFTED, TRUSTED
from dobandit.policies.binary_transport import BinaryState, restored
from dobandit.policies.guard import has_fallen_back
from dobandit.policies.proxied import Proxied, Translated
from dobandit.problems.problem import Problem

_SETTLING = 30  # results before the inferred population is worth a remark


class Transfer(NamedTuple):
    shares: pl.DataFrame
    """For each hidden variable and value, its share in the log and as inferred now."""
    explained: float
    """How much of the hidden context's variation the proxy explains."""
    covered: float
    """The share of the inferred population that lies within the log's range."""
    trust: float
    """The posterior chance that the log's rewards still hold, more or less."""


def transfer_of(problem: Problem, state: Any) -> Transfer | None:
    if not isinstance(state := _unwrapped(state), Proxied):
        return None
    population, tables = state.inner.model.population, []
    labelled = any(name in problem.codes for name in problem.diagram.hidden)
    for name, values in zip(problem.diagram.hidden, population.values.T, strict=True):
        if name in problem.codes:
            spots, shown = values.astype(int), [str(level) for level in problem.codes[name].levels]
        else:
            edges = np.linspace(values.min(), values.max(), 13 if labelled else 25)
            spots, centres = np.searchsorted(edges[1:-1], values), (edges[1:] + edges[:-1]) / 2
            shown = [f"{centre:.2g}" for centre in centres] if labelled else centres.tolist()
        masses = {"log": state.logged, "inferred": population.shares}
        columns = {key: np.bincount(spots, mass, len(shown)) for key, mass in masses.items()}
        tables.append(pl.DataFrame({"variable": name, "value": shown, **columns}))
    return Transfer(pl.concat(tables), max(state.explained, 0.0), _covered(state), _trust(state))


def transfer_doubts(state: Any) -> list[str]:
    if isinstance(state, BinaryState) and state.seen.any():
        share = restored(state, state.seen[1] / state.seen.sum())
        return (
            [] if 0 <= share <= 1 else [f"Equation 6 gives P*(z) = {share:.2f}, which is clipped to [0, 1]."]
        )
    if (
        not isinstance(state := _unwrapped(state), Proxied)
        or state.inner.model.rounds[0] < _SETTLING
        or _trust(state) >= 0.05
    ):
        return []
    if (covered := _covered(state)) < 0.8:
        return [
            f"The log does not cover this population: {1 - covered:.0%} lies beyond it, so new results decide."
        ]
    return [
        "New results decide: the reward's mechanism has changed, or the log is too thin here to predict it."
    ]


def _unwrapped(state: Any) -> Any:
    return state.state if isinstance(state, Translated) else state


def _covered(state: Proxied) -> float:
    population = state.inner.model.population
    return float(1 - population.shares @ population.outside)


def _trust(state: Proxied) -> float:
    return (
        0.0
        if has_fallen_back(state.inner)
        else float(np.exp(state.inner.model.accounts.trust[[TRUSTED, SHIFTED]]).sum())
    )
