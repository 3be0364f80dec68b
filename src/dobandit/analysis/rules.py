"""A rule as the arm that it picks in each context."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from dobandit.analysis.adjustment.units import without_fold
from dobandit.analysis.analysis import Analysis
from dobandit.analysis.means import leader, means
from dobandit.analysis.question import Question
from dobandit.arrays import Floats, Ints
from dobandit.data.logs.counts import Counts
from dobandit.data.progress import tracked
from dobandit.data.setup import Setup
from dobandit.errors import InputError, ProblemError, listing, quote
from dobandit.models.crossfit.learner import FOLDS
from dobandit.models.hashing import distinct, hashed_floats
from dobandit.models.weighting import weighted
from dobandit.problems.problem import Arm

OVERSTATED = "If the agent has learned from any of these rows, its value is overstated."


class _Reading(Protocol):
    @property
    def with_results(self) -> Setup: ...


@runtime_checkable
class Learning(Protocol):
    """What `evaluate` asks of a `db.Agent`."""

    def reading(self) -> _Reading: ...


Rule = Mapping[str, Any] | Callable[[dict[str, Any]], Mapping[str, Any]] | Learning


class Choices:
    """What some rules pick in the contexts of the setup's logs. `arms` are those that any of them picks."""

    def __init__(self, setup: Setup, rules: Sequence[Rule]) -> None:
        self.setup, self.arms, self._places = setup, list[Arm](), dict[Any, int]()
        self.notes: list[str] = []
        unknown = np.full((1, len(setup.problem.context)), np.nan)
        chunks = (chunk.contexts for log in setup.logs for chunk in log.chunks(setup.encoding))
        is_constant = all(isinstance(rule, Mapping) for rule in rules)
        contexts = unknown if is_constant or not unknown.size else np.concatenate([*map(_distinct, chunks)])
        self._contexts = _distinct(contexts)
        self._keys = hashed_floats(self._contexts)
        shape = FOLDS, len(self._keys)
        self._picks = np.array([np.broadcast_to(self._picked(rule), shape) for rule in rules])

    @property
    def constant(self) -> list[int] | None:
        """Each rule's one arm, if none has more."""
        return self._picks[:, 0, 0].tolist() if (self._picks == self._picks[:, :1, :1]).all() else None

    def picks(self, contexts: Floats, folds: Ints | int) -> Ints:
        """[rule, row], for [row, context]"""
        spots = self._keys.searchsorted(hashed_floats(contexts)).clip(max=len(self._keys) - 1)
        return self._picks[:, folds, spots]

    def _picked(self, rule: Rule) -> Ints:
        """Something that broadcasts to [fold, context]."""
        if isinstance(rule, Mapping):
            return np.array(self._place(rule))
        if isinstance(rule, Learning):
            return self._recommended(rule.reading().with_results)
        if not callable(rule):
            raise ProblemError(
                f'A rule is an arm such as {{"price": 10}}, a function from a context to an arm, or an agent, '
                f"not {quote(rule)}."
            )
        contexts = map(self.setup.encoding.context_values, self._contexts)
        return np.array(
            [
                self._place(_Context(own).given_to(rule))
                for own in tracked(contexts, "Asking the rule", len(self._keys))
            ]
        )

    def _place(self, stated: Any) -> int:
        if not isinstance(stated, Mapping):
            raise ProblemError(
                f'A rule must give an arm, such as {{"price": 10}} or {{}}, not {quote(stated)}.'
            )
        if (key := repr(stated)) not in self._places:
            arm = self.setup.problem.arm(stated)
            self._places[key] = self._places.setdefault(tuple(arm.items()), len(self.arms))
            if self._places[key] == len(self.arms):
                self.arms.append(arm)
        return self._places[key]

    def _recommended(self, agent: Setup) -> Ints:
        """A rule looks too good on the rows that it was learned from. So each fold gets one learned without it."""
        ours, theirs = self.setup.problem, agent.problem
        if absent := [
            name
            for name in theirs.context
            if ours.levels.get(name) != theirs.levels[name] or name not in ours.context
        ]:
            raise ProblemError(
                f"The agent's context has {listing(absent)}, which this problem's must have too, with the same levels."
            )
        if agent.searched:
            raise ProblemError(
                "An agent whose arms are searched cannot be evaluated. Use the value that its recommend_many gives."
            )
        if theirs.has_proxy:
            raise ProblemError(
                "An agent with a proxy cannot be evaluated, since its rule depends on the present population."
            )
        contexts = self._contexts[:, [ours.context.index(name) for name in theirs.context]]
        is_alike = theirs.diagram.nodes == ours.diagram.nodes and theirs.levels == ours.levels
        prints = [_fingerprint(self.setup, log) for log in self.setup.logs] if is_alike else []
        learned = [_fingerprint(agent, log) for log in agent.logs]
        others = [log for log, own in zip(agent.logs, learned, strict=True) if own not in prints]
        if len(others) == len(agent.logs):
            if others:
                self.notes.append(OVERSTATED)
            return self._best(agent, contexts)
        self.notes.append(
            "The agent has learned from these rows, so each fifth of them judges a rule that was learned without it."
        )
        fair = weighted(replace(self.setup, arms=agent.arms, _plans={}))
        rests = (
            [log for log, own in zip(without_fold(fair, fold), prints, strict=True) if own in learned]
            for fold in range(FOLDS)
        )
        return np.array(
            [
                self._best(replace(agent, logs=[*rest, *others]), contexts)
                for rest in tracked(rests, "Learning the rule again", FOLDS)
            ]
        )

    def _best(self, agent: Setup, contexts: Floats) -> Ints:
        analysis = Analysis(replace(agent, seed=0))
        if agent.problem.context:
            best = analysis.deciding.best(contexts)
        else:
            best = np.full(len(contexts), leader(analysis, means(analysis, Question())[0]))
        used, same = np.unique(best, return_inverse=True)
        return np.array([self._place(agent.arms[arm]) for arm in used])[same]


class _Context(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise ProblemError(f"The rule asks for {quote(name)}, but the problem's context is {listing(self)}.")

    def given_to(self, rule: Callable[[dict[str, Any]], Any]) -> Any:
        try:
            return rule(self)
        except TypeError as error:
            if not (unknown := [name for name in self if self[name] is None]):
                raise
            raise InputError(
                f"The rule fails where {listing(unknown)} is not recorded, and so is None: {error}."
            ) from error


def _distinct(contexts: Floats) -> Floats:
    return contexts[distinct(hashed_floats(contexts))[0]]


def _fingerprint(setup: Setup, log: Counts) -> int:
    """The same for the same rows, in any order."""
    sums = (
        hashed_floats(own.observations[:, :-1]) @ np.ceil(own.counts).astype(np.int64)
        for own in log.chunks(setup.encoding)
    )
    return sum(map(int, sums)) % 2**64
