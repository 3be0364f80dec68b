"""The arguments and flags that commands share, and how they become a problem or a world."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from dobandit.errors import InputError, quote, suggestion
from dobandit.worlds.catalogue import TASKS

if TYPE_CHECKING:
    from dobandit.policies.policy import Policy
    from dobandit.problems.problem import Problem
    from dobandit.worlds.world import World

Flags = dict[str, Any]

ProblemArgument = Annotated[
    str,
    Argument(metavar="PROBLEM", help="A TOML file, a diagram file with flags, or a built-in world's name."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _names(text: str) -> Any:
    return Annotated[list[str] | None, Option(metavar="NAMES", help=f"{text} Separate by commas, or repeat.")]


_FLAGS = {
    "reward": Annotated[str | None, Option(metavar="NAME", help="The variable to maximise.")],
    "success": Annotated[str | None, Option(metavar="LEVEL", help="The reward's good level.")],
    "minimize": Annotated[bool | None, Option("--minimize", help="Lower rewards are better.")],
    "manipulable": _names("The only variables that can be set."),
    "non_manipulable": _names("Variables that cannot be set."),
    "hidden": _names("Variables that are never seen."),
    "max_set_size": Annotated[int | None, Option(metavar="N", help="Set at most N variables at once.")],
}


def with_problem_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the flags that describe a problem, and hand those given to the command as `flags`."""

    @wraps(command)
    def run(**options: Any) -> None:
        given = {name: value for name in _FLAGS if (value := options.pop(name)) is not None}
        command(flags={name: split(v) if isinstance(v, list) else v for name, v in given.items()}, **options)

    own = [parameter for parameter in signature(command).parameters.values() if parameter.name != "flags"]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _FLAGS.items()
    ]
    run.__signature__ = signature(command).replace(parameters=own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run


def split(values: Collection[str] | None) -> list[str]:
    """Comma-separated items. One that holds a comma goes in double quotes."""
    import csv

    rows = csv.reader((value.replace("\n", " ") for value in values or ()), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def load_problem(source: str, flags: Flags) -> Problem:
    from dobandit.diagrams.formats.reading import text_of
    from dobandit.problems.file import is_toml, parse_toml
    from dobandit.problems.problem import Problem

    if is_toml(source):
        with text_of(source) as text:
            is_world = "equations" in parse_toml(text)
    else:
        is_world = not Path(source).suffix and not Path(source).exists()
    return load_world(source, flags).problem if is_world else Problem.read(source, **flags)


def load_world(source: str, flags: Flags) -> World:
    from dobandit.worlds.world import World

    if Path(source).is_file() or Path(source).suffix:
        return World.read(source, **flags)
    if source not in TASKS:
        raise InputError(
            f"{quote(source)} is neither a file nor a built-in world {suggestion(source, TASKS)}."
        )
    return World.named(source, **flags)


def load_policy(stated: str) -> Policy | str:
    """A built-in name, or `module:name` for a policy or its class, looked for in this folder too."""
    import pkgutil
    import sys

    if ":" not in stated:
        return stated
    sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(stated)
        policy: Policy = found() if isinstance(found, type) else found
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot load the policy {quote(stated)}: {error}.") from None
    return policy


def check_writable(path: Path | None) -> None:
    """Refuse before a long computation, not after it."""
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
