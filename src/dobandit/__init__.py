"""Causal bandits: find the interventions worth trying, and learn the best one.

Names load on first use, so that a question about a diagram never waits for a compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dobandit.compiler.kernels import compiled as compiled
    from dobandit.diagrams.diagram import Diagram as Diagram
    from dobandit.errors import Conflict as Conflict
    from dobandit.errors import DataError as DataError
    from dobandit.errors import DiagramError as DiagramError
    from dobandit.errors import InputError as InputError
    from dobandit.errors import NotIdentifiable as NotIdentifiable
    from dobandit.errors import ProblemError as ProblemError
    from dobandit.errors import StoreError as StoreError
    from dobandit.errors import TooLarge as TooLarge
    from dobandit.experiments.results import Results as Results
    from dobandit.experiments.simulation import simulate as simulate
    from dobandit.identification.formula import Formula as Formula
    from dobandit.identification.identify import estimators as estimators
    from dobandit.identification.identify import identify as identify
    from dobandit.identification.sources import Source as Source
    from dobandit.inference.estimate import estimate as estimate
    from dobandit.live.agent import Agent as Agent
    from dobandit.live.ledger import Decision as Decision
    from dobandit.policies.binary_transport import BinaryTransport as BinaryTransport
    from dobandit.policies.kl_ucb import KLUCB as KLUCB
    from dobandit.policies.linear import LinUCB as LinUCB
    from dobandit.policies.policy import Policy as Policy
    from dobandit.policies.policy import Setup as Setup
    from dobandit.policies.posterior import CausalPosterior as CausalPosterior
    from dobandit.policies.thompson import Thompson as Thompson
    from dobandit.policies.transport import ProxyTransport as ProxyTransport
    from dobandit.policies.ucb import UCB as UCB
    from dobandit.policies.vae_transport import VAETransport as VAETransport
    from dobandit.policies.z2 import Z2KLUCB as Z2KLUCB
    from dobandit.policies.z2 import Z2Thompson as Z2Thompson
    from dobandit.problems.levels import Array as Array
    from dobandit.problems.logs.log import Log as Log
    from dobandit.problems.problem import Problem as Problem
    from dobandit.worlds.pools import Pool as Pool
    from dobandit.worlds.world import World as World

_EXPORTS = {
    "compiler.kernels": ["compiled"],
    "diagrams.diagram": ["Diagram"],
    "errors": [
        "Conflict",
        "StoreError",
        "DataError",
        "DiagramError",
        "InputError",
        "NotIdentifiable",
        "ProblemError",
        "TooLarge",
    ],
    "experiments.results": ["Results"],
    "experiments.simulation": ["simulate"],
    "identification.formula": ["Formula"],
    "identification.identify": ["estimators", "identify"],
    "identification.sources": ["Source"],
    "inference.estimate": ["estimate"],
    "live.agent": ["Agent"],
    "live.ledger": ["Decision"],
    "policies.kl_ucb": ["KLUCB"],
    "policies.linear": ["LinUCB"],
    "policies.posterior": ["CausalPosterior"],
    "policies.policy": ["Policy", "Setup"],
    "policies.thompson": ["Thompson"],
    "policies.ucb": ["UCB"],
    "policies.z2": ["Z2KLUCB", "Z2Thompson"],
    "problems.logs.log": ["Log"],
    "problems.problem": ["Problem"],
    "policies.binary_transport": ["BinaryTransport"],
    "policies.transport": ["ProxyTransport"],
    "policies.vae_transport": ["VAETransport"],
    "problems.levels": ["Array"],
    "worlds.pools": ["Pool"],
    "worlds.world": ["World"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__version__ = "0.1.0"


def __dir__() -> list[str]:
    return sorted(_HOMES)


if not TYPE_CHECKING:
    __all__ = __dir__()

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dobandit' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"dobandit.{_HOMES[name]}"), name)
        return value
