"""The default: the best policy that we have for the kind of problem."""

from dataclasses import dataclass

from dobandit.data.setup import Setup
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.rule import Rule, Searcher


@dataclass(frozen=True)
class Auto(RuledPolicy):
    name = "auto"
    samples = True

    def rule(self, setup: Setup) -> Rule:
        if setup.problem.has_proxy:
            from dobandit.policies.transport import ProxyTransport

            return ProxyTransport().rule(setup)
        from dobandit.policies.posterior import CausalPosterior

        return CausalPosterior().rule(setup)

    def searcher(self, setup: Setup) -> Searcher | None:
        from dobandit.policies.posterior import CausalPosterior

        return CausalPosterior().searcher(setup)
