"""The problem: a diagram, a reward, and what may be set."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from itertools import combinations, product
from os import PathLike
from typing import Any, Protocol, TypeVar, runtime_checkable

from dobandit.diagrams.diagram import Diagram, names_in
from dobandit.errors import DataError, ProblemError, listing, quote, whole_number
from dobandit.problems import file
from dobandit.problems.discovery import Choice, Roles, Seen, choose, doubts
from dobandit.problems.explain import Explanation, explain
from dobandit.problems.levels import Array, Codes, Domain, Level, domain
from dobandit.problems.levers import Settable, costs_of, is_rounding, manipulable_of, settable_of, setting
from dobandit.problems.ranges import Range
from dobandit.problems.rewards import implied_levels, values_of
from dobandit.problems.sets import Limits, Search

Arm = dict[str, Level]


@runtime_checkable
class Recording(Protocol):
    """What a problem asks of a `db.Log`."""

    def seen(self, problem: Problem, names: Collection[str]) -> Seen: ...


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Problem:
    """A causal diagram, the reward to maximise, and what may be set.

    A variable that can be set is a *lever*. An *arm* gives a value to each of some levers, as a dict, and the arm
    `{}` only observes. A problem is frozen. See `docs/problems.md` for a guide.

    Parameters
    ----------
    diagram
        A `Diagram`, or text that `Diagram.parse` reads.
    reward
        The variable to maximise. By default it is the diagram's outcome.
    manipulable, non_manipulable
        The variables that can be set, or those that cannot. Give at most one of the two. By default, the levers
        are all observed variables that have levels or a range, apart from the reward and the context.
    levels
        For each variable, a list of its values, a `Range`, or `float` if it is any number. A variable that is left
        out has the diagram's levels, or else those that other keywords mention, or else 0 and 1.
    success, reward_values
        For a reward with labels: its one good level, or a number for each level. Give at most one of the two.
    minimize
        Whether lower rewards are better.
    context
        The variables that are seen before each choice. None may be an effect of a lever or of the reward.
    settable
        For a lever that cannot be set to all its values, the levels or the `Range` that it can be set to.
    max_set_size
        The most variables that one arm may set.
    costs
        What setting each lever costs, in the reward's units. An arm's costs add up, and count against it.
    allow_observe
        Whether setting nothing is an option.
    has_proxy
        Whether the context is a proxy for the hidden variables. Leave this to `Problem.with_proxy`.

    Attributes
    ----------
    diagram, reward, context, minimize, max_set_size, costs, allow_observe, has_proxy
        As above, with defaults filled in.
    variables
        The names of the observed variables, with causes before their effects.
    manipulable, non_manipulable
        The levers, and the other observed variables apart from the reward.
    levels, settable
        What every variable can be, and what every lever can be set to, whether that was stated or not.
    reward_values
        The number for each of the reward's levels, or `None` if the reward is numeric.

    Methods
    -------
    read, with_proxy, replace, with_levels_from, intervention_sets, arms, explain, to_svg

    Examples
    --------
    >>> import dobandit as db
    >>> problem = db.Problem(
    ...     "Diet -> Cholesterol -> Health; Diet <-> Health",
    ...     reward="Health",
    ...     non_manipulable=["Cholesterol"],
    ...     levels={"Diet": ["vegan", "poke"]},
    ... )
    >>> sorted(problem.arms(), key=len)
    [{}, {'Diet': 'vegan'}, {'Diet': 'poke'}]
    """

    diagram: Diagram
    reward: str
    manipulable: tuple[str, ...]
    context: tuple[str, ...]
    levels: Mapping[str, Domain]
    reward_values: Mapping[Level, float] | None
    minimize: bool
    settable: Mapping[str, Settable]
    max_set_size: int | None
    costs: Mapping[str, float]
    allow_observe: bool
    has_proxy: bool
    keywords: Mapping[str, Any]
    """What was stated, so that `Problem(**keywords)` is this problem."""

    def __init__(
        self,
        diagram: Diagram | str,
        reward: str | None = None,
        *,
        manipulable: Iterable[str] | None = None,
        non_manipulable: Iterable[str] | None = None,
        levels: Mapping[str, Iterable[Level] | Domain] | None = None,
        success: Level | None = None,
        reward_values: Mapping[Any, float] | None = None,
        minimize: bool = False,
        context: Iterable[str] = (),
        settable: Mapping[str, Iterable[Level] | Range] | None = None,
        max_set_size: int | None = None,
        costs: Mapping[str, float] | None = None,
        allow_observe: bool = True,
        has_proxy: bool = False,
    ) -> None:
        fields = vars(self)
        diagram = fields["diagram"] = diagram if isinstance(diagram, Diagram) else Diagram.parse(diagram)
        if (reward := diagram.outcome if reward is None else reward) is None:
            raise ProblemError(f"Say which variable is the reward (one of {listing(diagram.observed)}).")
        (fields["reward"],) = self._observed([reward], "reward")
        stated_levels = {
            name: domain(name, stated) for name, stated in self._by_name(levels, "levels").items()
        }
        limits = {name: domain(name, stated) for name, stated in self._by_name(settable, "settable").items()}
        implied = implied_levels(reward, success, reward_values, limits)
        fields["levels"] = (
            dict.fromkeys(diagram.nodes, (0, 1)) | implied | dict(diagram.levels) | stated_levels
        )
        fields["reward_values"] = values_of(reward, self.codes.get(reward), success, reward_values)
        fields["context"] = self._observed(context, "context")
        if non_manipulable is not None:
            non_manipulable = diagram.known(non_manipulable, "non_manipulable")
        allowed = None if manipulable is None else self._observed(manipulable, "manipulable")
        bounded = {*limits, *(name for name, own in self.levels.items() if isinstance(own, tuple | Range))}
        fields["manipulable"] = manipulable_of(
            diagram, reward, self.context, bounded, allowed, non_manipulable
        )
        for name, stated in stated_levels.items():
            if isinstance(stated, Array) and not (has_proxy and name in self.context):
                raise ProblemError(f"{quote(name)} cannot hold arrays: only a proxy can.")
        fields["settable"] = settable_of(self.manipulable, reward, self.levels, limits)
        if has_proxy and self.numeric_levers:
            raise ProblemError(
                f"A proxy problem needs levels for {quote(self.numeric_levers[0])}, not a range."
            )
        fields["costs"] = costs_of(self.settable, self._by_name(costs, "costs"))
        fields["max_set_size"] = None if max_set_size is None else whole_number(max_set_size, "max_set_size")
        flags = {"minimize": minimize, "allow_observe": allow_observe, "has_proxy": has_proxy}
        for name, flag in flags.items():
            if flag not in (True, False):
                raise ProblemError(f"{name} must be true or false, not {quote(flag)}.")
            fields[name] = bool(flag)
        if not allow_observe and (not self.manipulable or max_set_size == 0):
            raise ProblemError("There is no arm: nothing can be set, and allow_observe is false.")
        fields["keywords"] = {
            name: fields[name]
            for name in ("diagram", "reward", "context", "minimize", "max_set_size", "costs")
        } | {
            "manipulable": None if manipulable is None else self.manipulable,
            "non_manipulable": non_manipulable,
            "levels": stated_levels,
            "success": success,
            "reward_values": None if reward_values is None else self.reward_values,
            "settable": limits,
            "allow_observe": self.allow_observe,
            "has_proxy": self.has_proxy,
        }

    @classmethod
    def read(cls, path: str | PathLike[str], **keywords: Any) -> Problem:
        """Read a problem from a file.

        Parameters
        ----------
        path
            A `.toml` file of the keywords of `Problem`, or of `Problem.with_proxy`. Any other file is a diagram.
        **keywords
            More keywords, which override the file's. Here and in the file, `hidden` may list variables to hide.
        """
        with file.keywords_of(path, keywords, KEYS) as stated:
            return cls._of(stated)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Problem:
        """From a mapping in the shape of a TOML file. It holds its diagram itself, so no file is read."""
        return cls._of(file.keywords_in(settings, KEYS, lambda own: file.diagram_of(own, None)))

    @classmethod
    def _of(cls, stated: Mapping[str, Any]) -> Problem:
        return cls.with_proxy(**stated) if "proxy" in stated else cls(**stated)

    @classmethod
    def with_proxy(
        cls, action: str, reward: str, hidden: Iterable[str], proxy: Iterable[str], **keywords: Any
    ) -> Problem:
        """Build a problem whose context was recorded in old logs, and now shows only through a proxy.

        The diagram is built for you. See `docs/transfer.md` for a guide.

        Parameters
        ----------
        action
            The one lever. Its levels are the arms.
        reward
            The variable to maximise.
        hidden
            The variables that the logs recorded, and that are no longer seen.
        proxy
            The variables that are seen in their place. They are the context of each decision.
        **keywords
            `levels`, `success`, `reward_values`, `minimize` or `settable`, as for `Problem`. Where `levels` leaves
            out a proxy or a hidden variable, an agent takes its kind from the logs.
        """
        hidden, proxy = names_in(hidden, "hidden"), names_in(proxy, "proxy")
        names = [*hidden, *proxy, *names_in([action, reward], "action and reward")]
        if not hidden or not proxy or len(set(names)) < len(names):
            raise ProblemError(
                "A proxy problem needs a hidden variable and a proxy, and each name only once."
            )
        directed = [*product(hidden, [*proxy, action, reward]), (action, reward)]
        diagram = Diagram(directed, combinations(hidden, 2), names, hidden)
        return cls(
            diagram,
            reward,
            manipulable=[action],
            context=proxy,
            allow_observe=False,
            has_proxy=True,
            **keywords,
        )

    def replace(self, **changes: Any) -> Problem:
        """Return a copy with some keywords changed.

        Parameters
        ----------
        **changes
            Keywords of `Problem`. Each replaces the old one whole, so a new `levels` is not merged with the old.
        """
        return Problem(**file.overridden(self.keywords, changes))

    def with_levels_from(self, logs: Recording | Iterable[Recording], **changes: Any) -> Problem:
        """Return a copy in which the levels that were not stated are filled in from logs.

        Fractions and whole amounts, such as ages, become numeric. Text and codes become levels, and a lever gets
        levels or a range. One warning lists the choices that could have gone the other way. See `docs/tables.md`.

        Parameters
        ----------
        logs
            A `Log`, or several.
        **changes
            Keywords to change first, as for `Problem.replace`, except that `levels` adds to those already stated.

        Examples
        --------
        >>> import dobandit as db
        >>> log = db.Log({"advert": ["banner", "video", "video"], "sale": [0, 1, 0]})
        >>> db.Problem("advert -> sale", "sale").with_levels_from(log).levels["advert"]
        ('banner', 'video')
        """
        stated = {**self.keywords["levels"], **self._by_name(changes.pop("levels", None), "levels")}
        problem = self.replace(levels=stated, **changes)
        choices = problem.choices_in(logs, problem.diagram.nodes)
        if doubtful := doubts(choices):
            warnings.warn(
                f"From the logs, took {doubtful}. To choose otherwise, or to confirm this, state levels as "
                "{name: float} or {name: [1, 2, ...]}, and name the levers in manipulable.",
                stacklevel=2,
            )
        return problem.with_choices(choices)

    def with_choices(self, choices: Mapping[str, Choice]) -> Problem:
        return self.replace(
            levels={name: own.domain for name, own in choices.items()} | self.keywords["levels"]
        )

    def choices_in(self, logs: Recording | Iterable[Recording], names: Iterable[str]) -> dict[str, Choice]:
        """What the logs show of those of these variables whose levels were not stated."""
        unstated, stated = {name for name in names if not self.states_levels(name)}, self.keywords
        roles = Roles(
            reward=self.reward,
            named={*(stated["manipulable"] or ()), *stated["settable"], *self.costs},
            allowed=self.diagram.ancestors([self.reward]).intersection(self.manipulable),
            deliberate=stated["manipulable"] is not None or stated["non_manipulable"] is not None,
        )
        return choose([log.seen(self, unstated) for log in each_log(logs)], roles)

    def intervention_sets(self, kind: str | None = None) -> Iterator[frozenset[str]]:
        """List the sets of variables that are worth setting together.

        Parameters
        ----------
        kind
            `"all"` gives every set that the problem allows. `"mis"` gives the minimal sets, in which each member
            still affects the reward. `"pomis"` gives the possibly optimal ones, each of which is best under some
            mechanisms. The default is the smallest family that is known to hold the best allowed arm.

        Returns
        -------
        A lazy iterator over frozen sets of names.

        Examples
        --------
        >>> import dobandit as db
        >>> list(db.Problem("advert -> visit -> sale", "sale").intervention_sets())
        [frozenset({'visit'})]
        """
        named = self.diagram.graph.named
        return (frozenset(named(bits)) for bits in self.search.candidates(kind) if bits is not None)

    def arms(self, kind: str | None = None) -> Iterator[Arm]:
        """List the arms: every setting of every intervention set.

        Parameters
        ----------
        kind
            As for `Problem.intervention_sets`.

        Returns
        -------
        A lazy iterator over dicts. It raises `ProblemError` on reaching a lever with a range, which cannot be listed.
        """
        return (
            arm for bits in self.search.candidates(kind) if bits is not None for arm in self.settings(bits)
        )

    def settings(self, bits: int) -> Iterator[Arm]:
        names = self.diagram.graph.named(bits)
        if not self.listed.keys() >= set(names):
            raise ProblemError("The settings of a range cannot be listed. Use intervention_sets.")
        return (
            dict(zip(names, values, strict=True)) for values in product(*map(self.listed.__getitem__, names))
        )

    def explain(self, variables: Iterable[str]) -> str:
        """Say in words whether setting these `variables` is worth trying, or else why not.

        Examples
        --------
        >>> import dobandit as db
        >>> reason = db.Problem("advert -> visit -> sale", "sale").explain(["advert"])
        >>> reason.partition(":")[0]
        'Setting {advert} is dominated by {visit}'
        """
        return self.explanation(variables).reason

    def explanation(self, variables: Iterable[str]) -> Explanation:
        return explain(self.search, self.diagram.known(variables, "The set to explain"))

    def cost(self, variables: Iterable[str]) -> float:
        return sum(self.costs.get(name, 0.0) for name in variables)

    def states_levels(self, name: str) -> bool:
        """Whether the user or a file gave this variable's levels, which are otherwise 0 and 1."""
        return name in self.keywords["levels"] or name in self.diagram.levels

    def arm(self, stated: Mapping[str, Any]) -> Arm:
        """Check an intervention, and return it in the diagram's order and the problem's own levels."""
        stated = self._by_name(stated, "The arm")
        arm = {}
        for name in self._observed(stated, "The arm"):
            if name == self.reward or not (name in self.codes or name in self.settable):
                raise ProblemError(
                    f"The arm sets {quote(name)}, which is the reward or a number that is no lever."
                )
            codes = self.codes.get(name)
            arm[name] = (
                codes.levels[codes.of(stated[name], ProblemError)]
                if codes
                else setting(name, self.levels[name], stated[name])
            )
        return arm

    def stands_for(self, name: str, recorded: float, asked: float) -> bool:
        """Whether a lever that is a number was set as asked, give or take a rounding."""
        return name in self.numeric_levers and is_rounding(self.settable[name], recorded, asked)

    @cached_property
    def listed(self) -> dict[str, tuple[Level, ...]]:
        """`settable` without its ranges."""
        return {name: own for name, own in self.settable.items() if isinstance(own, tuple)}

    @cached_property
    def numeric_levers(self) -> tuple[str, ...]:
        return tuple(name for name in self.manipulable if name not in self.codes)

    @property
    def variables(self) -> tuple[str, ...]:
        """The observed variables, causes first."""
        return self.diagram.observed

    @property
    def non_manipulable(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name != self.reward and name not in self.settable)

    @cached_property
    def codes(self) -> dict[str, Codes]:
        """The positions of the levels, for each variable that has levels."""
        return {
            name: Codes(name, levels) for name, levels in self.levels.items() if isinstance(levels, tuple)
        }

    @cached_property
    def search(self) -> Search:
        graph = self.diagram.graph
        restricted = graph.bits(name for name, levels in self.settable.items() if levels != self.levels[name])
        limits = Limits(
            manipulable=graph.bits(self.manipulable),
            restricted=restricted,
            max_set_size=self.max_set_size,
            costs=self.costs,
            allow_observe=self.allow_observe,
            has_numeric_lever=bool(self.numeric_levers),
        )
        return Search(graph, graph.bits([self.reward]), graph.bits(self.context), limits)

    def to_svg(self) -> str:
        """Draw the diagram as SVG text, with the reward and the levers coloured. A notebook shows this drawing."""
        from dobandit.diagrams.drawing import draw

        return draw(
            self.diagram.outline, self.reward, self.settable, set(self.context) if self.has_proxy else ()
        )

    _repr_svg_ = to_svg

    def __repr__(self) -> str:
        return f"<Problem: reward {quote(self.reward)}; can set {listing(self.manipulable)}>"

    def _observed(self, names: Iterable[str], what: str) -> tuple[str, ...]:
        names = self.diagram.known(names, what)
        if hidden := set(names) & set(self.diagram.hidden):
            raise ProblemError(f"{what}: {quote(min(hidden))} is hidden, so it can be neither seen nor set.")
        return names

    def _by_name(self, stated: Mapping[str, Any] | None, what: str) -> Mapping[str, Any]:
        if stated is None:
            return {}
        if not isinstance(stated, Mapping):
            raise ProblemError(f"{what} must map variables' names to values, not be {quote(stated)}.")
        self.diagram.known(stated, what)
        return stated


KEYS = (*(key for key in signature(Problem).parameters if key != "has_proxy"), "hidden")
"""What a TOML file may state."""

AnyLog = TypeVar("AnyLog", bound=Recording)


def each_log(logs: AnyLog | Iterable[AnyLog]) -> list[AnyLog]:
    listed: list[Any] = list(logs) if isinstance(logs, Iterable) and not isinstance(logs, str) else [logs]
    if not all(isinstance(log, Recording) for log in listed):
        raise DataError("logs must be a list of db.Log, such as [db.Log(path_or_table)].")
    return listed


def label(arm: Mapping[str, Level]) -> str:
    """An arm as tables show it."""
    return f"do({', '.join(f'{name}={level}' for name, level in arm.items())})" if arm else "observe"
