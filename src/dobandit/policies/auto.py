"""The default: the best policy that we have for the kind of problem."""

from dataclasses import dataclass

from dobandit.policies.policy import Policy, Setup, State


@dataclass(frozen=True)
class Auto(Policy):
    name = "auto"

    def start(self, setup: Setup) -> State:
        if setup.problem.has_proxy:
            from dobandit.policies.transport import ProxyTransport

            return ProxyTransport().start(setup)
        from dobandit.policies.posterior import CausalPosterior

        return CausalPosterior().start(setup)
