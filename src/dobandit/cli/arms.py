"""`dobandit arms`."""

from itertools import islice
from math import inf, prod
from typing import Any

import click

from dobandit.cli.inputs import Flags, as_json, load_problem, problem_flags, split
from dobandit.cli.output import say, show_json, show_table

_FAMILIES = {"all": "feasible", "mis": "minimal (MIS)", "pomis": "possibly optimal (POMIS)"}
_EXAMINED = 1_000  # sets that are searched for ones that are left out
_EXPLAINED = 8  # the most of those that are shown
_LONG = 10**15  # From here on a count is written with an exponent.


@click.command()
@click.argument("source", metavar="PROBLEM")
@click.option(
    "--arms", "kind", metavar="KIND", help="List pomis, mis or all, and not just those worth trying."
)
@click.option(
    "--explain", metavar="NAMES", multiple=True, help='Why this set is worth trying or not; "" is observing.'
)
@click.option(
    "--limit", type=click.IntRange(0, 1_000_000), default=50, show_default=True, help="Sets to list."
)
@problem_flags
@as_json
def arms(
    source: str, flags: Flags, kind: str | None, explain: tuple[str, ...], limit: int, json: bool
) -> None:
    """Which interventions are worth trying, and why the others are not.

    PROBLEM is a TOML file, a diagram file with flags, or the name of a built-in world.
    """
    from dobandit.problems.counting import count, settings_of, small_first
    from dobandit.problems.explain import described

    problem = load_problem(source, flags, needs_values=False)
    search = problem.search
    if explain:
        asked = [problem.explanation(split([names])) for names in explain]
        if json:
            return show_json([explanation._asdict() for explanation in asked])
        return say("\n".join(explanation.reason for explanation in asked))

    def first(family: str | None, most: int) -> list[tuple[str, ...]]:
        examined = islice(search.candidates(family), most + search.patience // 4)
        found = islice((bits for bits in examined if bits is not None), most)
        return [search.graph.named(bits) for bits in sorted(found, key=small_first)]

    kind = kind.lower() if kind else "pomis" if search.pomis_is_safe else None
    counts = {family: count(problem, family) for family in dict.fromkeys([*_FAMILIES, kind])}
    listed: list[dict[str, Any]] = [
        {"set": names, "arms": prod(settings_of(problem, name) for name in names)}
        for names in first(kind, limit)
    ]
    others = (problem.explanation(names) for names in first("all", _EXAMINED))
    dropped = list(islice((other for other in others if other.instead is not None), min(limit, _EXPLAINED)))
    if json:
        return show_json(
            {
                "reward": problem.reward,
                "kind": kind or "default",
                "counts": {family or "default": found._asdict() for family, found in counts.items()},
                "sets": listed,
                "dropped": [explanation._asdict() for explanation in dropped],
            }
        )

    names: dict[Any, str] = _FAMILIES | {None: "safe under this problem's limits"}
    say(f"Reward: {problem.reward}. Can be set: {', '.join(problem.manipulable) or 'nothing'}.\n")
    show_table(
        [
            {
                "family": names[family],
                "sets": _amount(found.sets, found.exact),
                "arms": _amount(found.arms, found.exact),
            }
            for family, found in counts.items()
        ]
    )
    chosen, everything = counts[kind], counts["all"].arms
    if everything == inf:
        say(f"\nListing the sets that are {names[kind]}. A range has endless arms, so an agent searches it.")
    elif chosen.exact:
        saved = everything - chosen.arms
        say(
            f"\nListing the sets that are {names[kind]}. This saves {_amount(saved)} of {_amount(everything)} arms."
        )
    if kind == "pomis" and not search.pomis_is_safe:
        say("Under this problem's limits these sets may miss the best arm.")
    say()
    show_table([{"set": described(row["set"]), "arms": _amount(row["arms"])} for row in listed])
    if len(listed) < chosen.sets or not chosen.exact:
        say("... and more; --limit lists further sets.")
    if dropped:
        say("\nWhy others are left out (--explain asks about any set):")
        say("\n".join(f"- {explanation.reason}" for explanation in dropped))
    return None


def _amount(number: float, exact: bool = True) -> float | str:
    from decimal import Decimal

    if number == inf:
        return "endless"
    if exact and number < _LONG:
        return number
    text = f"{number:,}" if number < _LONG else f"{Decimal(number):.2e}"
    return text if exact else f"at least {text}"
