"""The default policy on a diagram: Thompson sampling from one posterior over the whole causal model."""

import warnings
from dataclasses import dataclass

from dobandit.data.origins import Origin, origins
from dobandit.errors import ProblemError
from dobandit.models.moments import PLAYS, SQUARES
from dobandit.models.tables.layout import Layout, lay_out
from dobandit.models.tables.start import start
from dobandit.policies.audit import audit
from dobandit.policies.guard import Guarded, guarded
from dobandit.policies.policy import Policy, Setup, State, generator
from dobandit.policies.thompson import Thompson


@dataclass(frozen=True)
class CausalPosterior(Policy):
    """Without `guard` it trusts the diagram and the logs whatever happens."""

    guard: bool = True
    name = "posterior"

    def start(self, setup: Setup) -> State:
        if setup.encoding.arrays:
            raise ProblemError('The posterior cannot model arrays. Use policy="auto".')
        found = tuple(origins(setup.problem, setup.logs, numeric=True))
        if (layout := setup.once(_layout, found)) is None:
            return Thompson().start(setup)
        model = start(layout, setup.encoding, setup.logs, found, generator(setup.seed, 2))
        fallback = Thompson(warm="cold").start(setup) if self.guard else None
        # Finding out that a context matters costs the model some predictions, which is no sign of a wrong diagram.
        most_trust, logged = 15.0 if setup.problem.context else 5.0, model.bins.moments
        spread = float(logged[SQUARES] / max(logged[PLAYS], 1)) ** 0.5
        state = guarded(setup, model, fallback, most_trust=most_trust, logged_spread=spread)
        if isinstance(state, Guarded):
            audit(setup, state, generator(setup.seed, 3))
        return state


def _layout(setup: Setup, found: tuple[Origin, ...]) -> Layout | None:
    layout = lay_out(setup.problem, setup.arms, [origin.source for origin in found])
    if layout is None:
        warnings.warn(
            "This problem is too large for a causal model, so plain Thompson sampling decides.", stacklevel=6
        )
    return layout
