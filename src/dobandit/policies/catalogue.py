"""Policies by name, and the rule that each one starts."""

import pkgutil
from dataclasses import fields
from typing import Any

from dobandit.data.setup import Setup
from dobandit.errors import ProblemError, quote, suggestion
from dobandit.policies.policy import Policy
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.own import Own
from dobandit.policies.rules.rule import Lag, Rule, Searcher
from dobandit.policies.rules.top_two import top_two
from dobandit.problems.counting import unlisted
from dobandit.problems.file import check_keys

POLICIES = {
    "auto": "auto:Auto",
    "thompson": "thompson:Thompson",
    "kl-ucb": "kl_ucb:KLUCB",
    "ucb": "ucb:UCB",
    "linucb": "linucb:LinUCB",
    "random": "uniform:Uniform",
    "z2-thompson": "z2:Z2Thompson",
    "z2-kl-ucb": "z2:Z2KLUCB",
    "posterior": "posterior:CausalPosterior",
    "transport": "transport:ProxyTransport",
    "binary-transport": "binary_transport:BinaryTransport",
    "vae-transport": "vae_transport:VAETransport",
}


def built_in(name: str) -> Any:
    """The class behind a name. Only its own module is loaded."""
    if name.lower() not in POLICIES:
        raise ProblemError(f"There is no policy {quote(name)} {suggestion(name, POLICIES)}.")
    return pkgutil.resolve_name(f"dobandit.policies.{POLICIES[name.lower()]}")


def configured(name: str, settings: dict[str, Any]) -> Policy:
    kind = built_in(name)
    check_keys(settings, [field.name for field in fields(kind)])
    return kind(**settings)


def resolve(policy: str | Policy) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, str):
        raise ProblemError(f"A policy must be a name or an instance of db.Policy, not {policy!r}.")
    return configured(policy, {})


def follows_goal(policy: Policy) -> bool:
    return (ours := _ruled(policy)) is not None and ours.samples


def is_deterministic(policy: Policy) -> bool:
    return (ours := _ruled(policy)) is not None and ours.is_deterministic


def searcher_of(policy: Policy, setup: Setup) -> Searcher:
    if (ours := _ruled(policy)) is None or (found := ours.searcher(setup)) is None:
        raise unlisted(setup.problem, setup.searched, f"The policy {quote(policy.name)}")
    _check_goal(policy, setup)
    return found


def rule_of(policy: Policy, setup: Setup) -> Rule | Own:
    _check_goal(policy, setup)
    if (ours := _ruled(policy)) is not None:
        return top_two(setup, ours.rule(setup)) if setup.goal == "best" else ours.rule(setup)
    state = policy.start(setup)
    for verb in ("choose", "update"):
        if not callable(getattr(state, verb, None)):
            raise ProblemError(f"The state that {policy.name} starts has no method {verb}.")
    return Own(state, len(setup.arms), Lag())


def _check_goal(policy: Policy, setup: Setup) -> None:
    if setup.goal == "best" and not follows_goal(policy):
        raise ProblemError(
            f'{quote(policy.name)} cannot follow goal="best". Use policy="auto" or "thompson".'
        )


def _ruled(policy: Policy) -> RuledPolicy | None:
    """A policy that has its own `start` is a user's, even if it inherits from one of ours."""
    return policy if isinstance(policy, RuledPolicy) and type(policy).start is RuledPolicy.start else None
