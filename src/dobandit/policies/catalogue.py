"""Policies by name, and the checks that stand between a user's policy and compiled code."""

from collections.abc import Callable
from typing import Any

from dobandit.errors import ProblemError, quote, suggestion
from dobandit.policies.kl_ucb import KLUCB
from dobandit.policies.linear import LinUCB
from dobandit.policies.policy import Policy, Setup, State
from dobandit.policies.posterior import CausalPosterior
from dobandit.policies.thompson import Thompson
from dobandit.policies.ucb import UCB
from dobandit.policies.z2 import Z2KLUCB, Z2Thompson

POLICIES: dict[str, Callable[[], Policy]] = {
    "auto": CausalPosterior,
    "thompson": Thompson,
    "kl-ucb": KLUCB,
    "ucb": UCB,
    "linucb": LinUCB,
    "z2-thompson": Z2Thompson,
    "z2-kl-ucb": Z2KLUCB,
}


def resolve(policy: str | Policy) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, str):
        raise ProblemError(f"A policy must be a name or an instance of db.Policy, not {policy!r}.")
    if policy.lower() not in POLICIES:
        raise ProblemError(f"There is no policy {quote(policy)} {suggestion(policy, POLICIES)}.")
    return POLICIES[policy.lower()]()


def started(policy: Policy, setup: Setup) -> State:
    state = policy.start(setup)
    for verb in ("choose", "update"):
        if not callable(getattr(state, verb, None)):
            raise ProblemError(f"The state that {policy.name} starts has no method {verb}.")
    return state


def bad_choice(policy: Policy, choice: Any, arms: int) -> ProblemError:
    return ProblemError(
        f"{policy.name} chose {choice!r}, but a choice is an arm's position, from 0 to {arms - 1}."
    )
