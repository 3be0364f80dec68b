"""The arguments and flags that commands share, and how they become a problem or a world."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import wraps
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dobandit.errors import InputError, quote, suggestion
from dobandit.worlds.catalogue import NAMES

if TYPE_CHECKING:
    from dobandit.policies.policy import Policy
    from dobandit.problems.problem import Problem
    from dobandit.worlds.truth import Truth

Flags = dict[str, Any]

Command = Callable[..., Any]

as_json = click.option("--json", is_flag=True, help="Print JSON.")
floor_option = click.option(
    "--floor",
    type=float,
    default=0.0,
    metavar="SHARE",
    help="This share of decisions is uniform over the arms.  [default: 0]",
)
tolerance_option = click.option(
    "--tolerance",
    metavar="X",
    help="A shortfall that does not matter, in the reward's units, or as in 1% for a rate.  [default: 0]",
)
arms_option = click.option("--arms", metavar="KIND", help="pomis, mis or all.  [default: those worth trying]")
PATH = click.Path(path_type=Path)
GOALS = click.Choice(["reward", "best"])

_LONGEST_NAME = 240  # bytes. File systems allow 255, and a suffix may be added.


def with_options(command: Command, *options: Callable[[Command], Command]) -> Command:
    """The help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def names_option(flag: str, text: str, metavar: str = "NAMES") -> Callable[[Command], Command]:
    """An option that is repeated or separated by commas. The command gets a list, or `None` without it."""
    return click.option(
        flag,
        metavar=metavar,
        multiple=True,
        help=text,
        callback=lambda _, __, given: split(given) if given else None,
    )


def grouping_options(command: Callable[..., None]) -> Callable[..., None]:
    by = click.option("--by", metavar="NAME", help="A row for each arm and level of this context variable.")
    of = click.option(
        "--of",
        metavar="NAME",
        help="The means of this variable, or with NAME=LABEL that label's share, in place of the reward's.",
    )
    return by(of(command))


def assignments_option(flag: str, text: str) -> Callable[[Command], Command]:
    """The command gets the texts as they were typed, for `assignments`."""
    return click.option(flag, metavar="NAME=VALUE,...", multiple=True, help=text)


def assignments(texts: Sequence[str], problem: Problem) -> dict[str, Any] | None:
    """Values by name, from a repeated option whose texts are split at commas. It is `None` without the option.

    A text that is one name and one of its labels stays whole, whatever commas that label has.
    """
    from dobandit.problems.typed import typed

    def is_one_pair(text: str) -> bool:
        for name, codes in problem.codes.items():
            if "," in text and text.startswith(f"{name}="):
                level = typed(problem, name, text.removeprefix(f"{name}="))
                if isinstance(level, str) and level in codes:
                    return True
        return False

    items = [item for text in texts for item in ([text] if is_one_pair(text) else split([text]))]
    for earlier, item in pairwise(items):
        if "=" in earlier and "=" not in item:
            raise InputError(
                f"Expected name=value, but found {quote(item)}. If a label holds a comma, give its pair alone, "
                "and repeat the option for the others."
            )
    return named_values(items, problem) if texts else None


def named_values(items: Sequence[str], problem: Problem) -> dict[str, Any]:
    """From `name=value` items. Values may be spelt as in a log, and a blank one is unrecorded."""
    from dobandit.problems.typed import typed

    values = {}
    for item in items if list(items) != ["observe"] else ():
        fitting = [name for name in problem.diagram.nodes if item.startswith(name + "=")]
        name = max(fitting, key=len, default=item.partition("=")[0].strip())
        if "=" not in item or name in values:
            raise InputError(f"Expected name=value, once for each name, but found {quote(item)}.")
        values[name] = typed(problem, name, item.removeprefix(name).partition("=")[2])
    return values


def count_option(flag: str, default: int | None, text: str) -> Callable[[Command], Command]:
    return click.option(flag, type=int, default=default, show_default=True, metavar="N", help=text)


_FLAGS = {
    "reward": click.option("--reward", metavar="NAME", help="The variable to maximise."),
    "success": click.option("--success", metavar="LEVEL", help="The reward's good level."),
    "minimize": click.option("--minimize", is_flag=True, default=None, help="Lower rewards are better."),
    "manipulable": names_option("--manipulable", "The only variables that can be set, separated by commas."),
    "non_manipulable": names_option("--non-manipulable", "Variables that cannot be set."),
    "hidden": names_option("--hidden", "Variables that are never seen."),
    "max_set_size": count_option("--max-set-size", None, "Set at most N variables at once."),
}


def problem_flags(command: Command) -> Command:
    """Offer the flags that describe a problem, and hand those given to the command as `flags`."""

    @wraps(command)
    def run(**options: Any) -> None:
        flags = {name: value for name in _FLAGS if (value := options.pop(name)) is not None}
        command(flags=flags, **options)

    return with_options(run, *_FLAGS.values())


def split(values: Collection[str] | None) -> list[str]:
    """Comma-separated items. One that holds a comma goes in double quotes."""
    import csv

    rows = csv.reader((value.replace("\n", " ") for value in values or ()), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def load_problem(source: str, flags: Flags, needs_values: bool = True) -> Problem:
    """Without `needs_values`, a network's labelled reward needs no `--success`, since only the graph matters."""
    from dobandit.diagrams.diagram import Diagram
    from dobandit.diagrams.formats.reading import text_of
    from dobandit.problems.file import is_toml, parse_toml
    from dobandit.problems.problem import Problem

    if is_toml(source):
        with text_of(source) as text:
            is_world = not {"equations", "believed", "logs"}.isdisjoint(parse_toml(text))
    else:
        is_world = not Path(source).suffix and not Path(source).exists()
    unvalued = not needs_values and Path(source).suffix.lower() == ".bif" and "success" not in flags
    if unvalued and (levels := Diagram.read(source).levels.get(flags.get("reward", ""))):
        flags = flags | {"success": levels[0]}
    return load_world(source, flags).problem if is_world else Problem.read(source, **flags)


def with_roles_of(problem: Problem, source: str, flags: Flags) -> Flags:
    """The flags, and what earlier flags may have told this problem, unless the file says otherwise."""
    from dobandit.diagrams.formats.reading import text_of
    from dobandit.problems.file import is_toml, overridden, parse_toml

    if problem.has_proxy:
        return flags
    stated: Flags = {}
    if is_toml(source):
        with text_of(source) as text:
            stated = parse_toml(text)
    known = {**problem.keywords, "hidden": problem.diagram.hidden or None}
    earlier = {name: known[name] for name in _FLAGS if known[name] is not None}
    kept = overridden(earlier, stated | flags)
    return {name: value for name, value in kept.items() if name not in stated} | flags


def load_world(source: str, flags: Flags) -> Truth:
    from dobandit.worlds.world import World

    if Path(source).is_file() or Path(source).suffix:
        return World.read(source, **flags)
    if source not in NAMES:
        raise InputError(
            f"{quote(source)} is neither a file nor a built-in world {suggestion(source, NAMES)}."
        )
    return World.named(source, **flags)


def load_policy(stated: str) -> Policy | str:
    """A built-in name, or `module:name` for a policy or its class."""
    policy: Policy | str = load_named(stated, "policy") if ":" in stated else stated
    return policy


def load_named(stated: str, what: str) -> Any:
    """`module:name`, looked for in this folder too. A class is called."""
    import pkgutil
    import sys

    sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(stated)
        return found() if isinstance(found, type) else found
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot load the {what} {quote(stated)}: {error}.") from None


def check_writable(path: Path | None, new: bool = False) -> None:
    """Refuse before a long computation, not after it."""
    if path is None:
        return
    if len(path.name.encode()) > _LONGEST_NAME:
        raise InputError(f"Cannot write {quote(path.name)}: the name is too long.")
    if new and path.exists():
        raise InputError(f"{path} exists, and is never overwritten. Choose another name.")
    if path.is_file() and path.suffix.lower() not in (".html", ".htm", ".parquet"):
        raise InputError(f"{path} exists and is no earlier report, so it is not overwritten.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
