"""Mark code that Numba may compile. Marking loads nothing, and marked code still runs as plain Python."""

from collections.abc import Callable, Iterator
from inspect import isfunction
from typing import Any, TypeVar

import numpy as np

from dobandit.errors import ProblemError

Marked = TypeVar("Marked", bound=Callable[..., Any])
Held = TypeVar("Held")

MARKED: dict[Any, Any] = {}
"""Each marked function or class, and the code that is compiled in its place."""


def compiled(target: Marked) -> Marked:
    """Mark a policy's state, or a function that it calls, so that simulations may compile it with Numba.

    Use it as a decorator. Marked code still runs as plain Python. Compiled code does not check its indexing.

    Parameters
    ----------
    target
        A function, or a `NamedTuple` class whose fields hold arrays, numbers and other such states.

    Returns
    -------
    The same function or class.
    """
    if not isfunction(target) and not _is_record(target):
        raise ProblemError("Only a NamedTuple class or a function can be compiled.")
    MARKED[target] = target
    return target


def borrowed(state: Held) -> Held:
    """The same state, whose arrays compiled code no longer counts references to. The caller must keep it alive.

    Counting them at every call costs five times as much as a round of Thompson sampling.
    """
    return state


def methods_of(record: type) -> dict[str, Callable[..., Any]]:
    return {
        name: part for name, part in vars(record).items() if isfunction(part) and not name.startswith("_")
    }


def can_compile(value: object) -> bool:
    """Whether a value holds only arrays, numbers, and records whose methods are marked."""
    if not isinstance(value, tuple):
        return isinstance(value, np.ndarray | np.generic | int | float | str | None)
    marked = type(value) in MARKED or not _is_record(type(value)) or not methods_of(type(value))
    return marked and all(map(can_compile, value))


def classes_in(value: object) -> Iterator[type]:
    if isinstance(value, tuple):
        if _is_record(type(value)):
            yield type(value)
        for part in value:
            yield from classes_in(part)


def is_ours(item: Any) -> bool:
    return bool(item.__module__.partition(".")[0] == __name__.partition(".")[0])


def _is_record(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and "_fields" in dir(kind)
