"""New terms for a running study: what may change, what may not, and what has."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from dobandit.data.forks import check_tables_work
from dobandit.data.setup import Setup
from dobandit.diagrams.diagram import Diagram
from dobandit.errors import ProblemError, listing, quote
from dobandit.live.recoding import RecodedLogs
from dobandit.live.records import Entry
from dobandit.live.terms import Terms
from dobandit.problems.levels import Array, Domain, Level
from dobandit.problems.problem import Arm, Problem, label
from dobandit.problems.ranges import Range

_ARMS_SHOWN = 12
_START_ANEW = "To change that, export the study and start another."


@dataclass(frozen=True)
class Amendment:
    """What `Agent.amend` changed. It is false if nothing did, and as text it has a line for each change.

    Attributes
    ----------
    added, retired
        The arms that are newly on offer, and those that no longer are.
    changed
        For each other change, such as `"floor"` or `"cost of advert"`, the value before and after.
    """

    added: list[Arm]
    retired: list[Arm]
    changed: dict[str, tuple[Any, Any]]

    @classmethod
    def between(cls, old: Terms, new: Terms) -> "Amendment":
        before, after = _amendable(old), _amendable(new)
        return cls(
            added=[dict(arm) for arm in new.setup.arms if not old.setup.offers(arm)],
            retired=[dict(arm) for arm in old.setup.arms if not new.setup.offers(arm)],
            changed={
                name: (before[name], after[name])
                for name in before
                if name in after and before[name] != after[name]
            },
        )

    def __bool__(self) -> bool:
        return bool(self.added or self.retired or self.changed)

    def __str__(self) -> str:
        lines = [
            f"{verb} {', '.join(map(label, arms[:_ARMS_SHOWN]))}"
            + (f" and {len(arms) - _ARMS_SHOWN:,} more." if len(arms) > _ARMS_SHOWN else ".")
            for verb, arms in (("Added", self.added), ("Retired", self.retired))
            if arms
        ]
        lines += (
            f"Changed the {name} from {_shown(before)} to {_shown(after)}."
            for name, (before, after) in self.changed.items()
        )
        return "\n".join(lines) or "The study already has these terms, so nothing changed."


def amended(terms: Terms, problem: Problem | None, goal: str | None, floor: float | None) -> Terms:
    """The very same terms, if nothing differs."""
    offer = (
        terms.setup if problem is None else Setup.of(_as_successor(terms.setup.problem, problem), terms.kind)
    )
    new = succeeded(
        terms, replace(offer, goal=goal or terms.setup.goal), terms.floor if floor is None else floor
    )
    return new if Amendment.between(terms, new) else terms


def succeeded(terms: Terms, offer: Setup, floor: float) -> Terms:
    """The study keeps its logs and its seed."""
    logs = RecodedLogs(terms.setup, offer.problem)
    return terms._replace(setup=replace(offer, logs=logs, seed=terms.setup.seed), floor=floor)


def check_nothing_is_lost(old: Terms, new: Problem, entries: Iterable[Entry]) -> None:
    """Refuse a problem under which a row could not be read. The entries are only read if something was removed."""
    problem, encoding = old.setup.problem, old.setup.encoding
    levers = [name for name in problem.manipulable if name not in new.manipulable]
    removed = {
        name: gone
        for name, codes in problem.codes.items()
        if (gone := {code: level for level, code in codes.items() if level not in new.codes[name]})
    }
    narrowed = {
        name: own.reach()
        for name, own in new.levels.items()
        if isinstance(own, Range) and own != problem.levels[name]
    }

    def check_reach(name: str, values: Iterable[float], user: str) -> None:
        low, high = narrowed[name]
        if (beyond := next((value for value in values if value < low or value > high), None)) is not None:
            raise ProblemError(
                f"{user} has {name}={beyond:g}, so that must stay within its range. To set less, use settable."
            )

    if old.expiry and old.expiry.reward in removed.get(problem.reward, {}).values():
        raise _in_use(problem, problem.reward, old.expiry.reward, "The expiry")
    for entry in entries if levers or removed or narrowed else ():
        for name in levers:
            if name in entry.action:
                raise ProblemError(
                    f"Decision {entry.id} set {quote(name)}, so that must stay manipulable. {_START_ANEW}"
                )
        for row in filter(None, (encoding.known(entry.action, entry.context), entry.observation)):
            for name, gone in removed.items():
                if (code := row[encoding.slots[name]]) in gone:
                    raise _in_use(problem, name, gone[int(code)], f"Decision {entry.id}")
            for name in narrowed:
                check_reach(name, [row[encoding.slots[name]]], f"Decision {entry.id}")
    for log in old.setup.logs if removed or narrowed else ():
        check_tables_work()
        for name in narrowed:
            check_reach(name, log.column(encoding.slots[name]).tolist(), f"The log {log.name}")
        for name, gone in removed.items():
            if used := gone.keys() & set(log.column(encoding.slots[name]).tolist()):
                raise _in_use(problem, name, gone[int(min(used))], f"The log {log.name}")


def _in_use(problem: Problem, name: str, level: Level, user: str) -> ProblemError:
    advice = " To retire it, leave it out of settable instead." if name in problem.manipulable else ""
    return ProblemError(
        f"{user} uses the level {quote(level)} of {quote(name)}, so that must stay in levels.{advice}"
    )


def _as_successor(old: Problem, new: Problem) -> Problem:
    """The new problem, with its variables in the study's order, and the study's levels where it states none."""
    before, after = _parts(old.diagram), _parts(new.diagram)
    for part in before:
        if differing := sorted(before[part] ^ after[part]):
            raise ProblemError(
                f"A study keeps its diagram, and this one differs in its {part}: {listing(differing)}. {_START_ANEW}"
            )
    if new.reward != old.reward:
        raise ProblemError(
            f"The study's reward is {quote(old.reward)}, not {quote(new.reward)}. {_START_ANEW}"
        )
    if set(new.context) != set(old.context):
        raise ProblemError(
            f"The study's context is {listing(old.context)}, not {listing(new.context)}. {_START_ANEW}"
        )
    diagram = Diagram(
        old.diagram.directed,
        old.diagram.bidirected,
        old.diagram.nodes,
        old.diagram.hidden,
        outcome=new.diagram.outcome,
        levels=new.diagram.levels,
    )
    unstated = {
        name: kind
        for name, kind in old.levels.items()
        if old.states_levels(name) and not new.states_levels(name)
    }
    new = new.replace(diagram=diagram, levels=unstated | new.keywords["levels"])
    _check_same_meaning(old, new)
    return new


def _check_same_meaning(old: Problem, new: Problem) -> None:
    for name, kind in old.levels.items():
        if (before := _kind(kind)) != (after := _kind(new.levels[name])):
            raise ProblemError(f"In this study {quote(name)} has {before}, not {after}. {_START_ANEW}")
    for name in ("minimize", "has_proxy"):
        if getattr(old, name) != getattr(new, name):
            raise ProblemError(f"This study has {name}={getattr(old, name)}. {_START_ANEW}")
    for level, value in (old.reward_values or {}).items():
        if (now := (new.reward_values or {}).get(level, value)) != value:
            raise ProblemError(
                f"In this study the reward {quote(level)} is worth {value:g}, not {now:g}. {_START_ANEW}"
            )


def _parts(diagram: Diagram) -> dict[str, set[str]]:
    edges = [*map(" -> ".join, diagram.directed), *(" <-> ".join(sorted(arc)) for arc in diagram.bidirected)]
    return {"variables": set(diagram.nodes), "edges": set(edges), "hidden variables": set(diagram.hidden)}


def _kind(domain: Domain) -> str:
    if isinstance(domain, Array):
        return f"arrays of shape {domain.shape}"
    return "levels" if isinstance(domain, tuple) else "numbers"


def _amendable(terms: Terms) -> dict[str, Any]:
    """All that an amendment may change, by the names under which it is reported."""
    problem = terms.setup.problem
    return {
        **{f"levels of {name}": codes.levels for name, codes in problem.codes.items()},
        **{
            f"range of {name}": own if isinstance(own, Range) else None
            for name, own in problem.levels.items()
            if name not in problem.codes
        },
        "manipulable variables": problem.manipulable,
        **{
            f"settable levels of {name}": None if levels == problem.levels[name] else levels
            for name, levels in problem.settable.items()
        },
        **{f"cost of {name}": problem.cost([name]) for name in problem.variables},
        "max_set_size": problem.max_set_size,
        "allow_observe": problem.allow_observe,
        "goal": terms.setup.goal,
        "floor": terms.floor,
    }


def _shown(value: Any) -> str:
    if value is None:
        return "no limit"
    if isinstance(value, Range):
        return f"[{value}]"
    if isinstance(value, tuple):
        return f"[{listing(value)}]"
    return f"{value:g}" if isinstance(value, float) else quote(value)
