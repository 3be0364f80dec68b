"""Compile a function for the states that it is given, with a disk cache that cannot go stale.

Numba invalidates its cache only when the file of the outermost function changes. Here each driver is named
by a hash of its states' classes and of every source file that it can reach.
"""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import isclass, isfunction
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.errors import TypingError

from dobandit.compiler.kernels import OPTIONS, classes_in
from dobandit.errors import ProblemError

PACKAGE = __name__.partition(".")[0]


def driver(function: Callable[..., Any], *states: Any, allocates: bool = False) -> Callable[..., Any]:
    """`function`, compiled on its first call. It releases the GIL, so threads run it in parallel."""
    return _driver(function, tuple(dict.fromkeys(classes_in(states))), allocates)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except TypingError as error:
        raise ProblemError(
            f"Numba cannot compile this state; without @compiled it runs as it is.\n{error}"
        ) from error


def compile_for(dispatcher: Any, *arguments: Any) -> Callable[..., Any]:
    """The machine code for exactly these types of arguments. Calling it skips Numba's dispatch."""
    with explained():
        entry: Callable[..., Any] = dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))
    return entry


def fingerprint(roots: Iterable[Any]) -> str:
    """A hash of these functions' and classes' names, and of the sources and constants that they use."""
    facts: set[str] = set()
    modules: set[str] = set()
    seen: set[Any] = set()
    waiting = list(roots)
    digest = hashlib.sha256(repr([(root.__module__, root.__qualname__) for root in waiting]).encode())
    while waiting:
        if (item := waiting.pop()) in seen or not _is_ours(item):
            continue
        seen.add(item)
        modules.add(item.__module__)
        if isclass(item):
            waiting += filter(isfunction, vars(item).values())
            continue
        for name in item.__code__.co_names:
            value = item.__globals__.get(name)
            if isfunction(value) or isclass(value):
                waiting.append(value)
            elif isinstance(value, int | float):
                facts.add(f"{item.__module__}.{name}={value!r}")
    digest.update(repr(sorted(facts)).encode())
    for module in sorted(modules | {__name__, classes_in.__module__}):
        digest.update(Path(str(sys.modules[module].__file__)).read_bytes())
    return digest.hexdigest()[:16]


def are_ours(*states: Any) -> bool:
    return all(map(_is_ours, classes_in(states)))


def _is_ours(item: Any) -> bool:
    return bool(item.__module__.partition(".")[0] == PACKAGE)


@cache
def _driver(function: Any, classes: tuple[type, ...], allocates: bool) -> Callable[..., Any]:
    ours = all(map(_is_ours, classes))  # What outside code depends on is unknown, so it is never cached.
    named = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    if ours:
        named.__qualname__ = f"{function.__name__}_{fingerprint([function, *classes])}"
    compiled: Callable[..., Any] = numba.njit(cache=ours, nogil=True, _nrt=allocates or not ours, **OPTIONS)(
        named
    )
    return compiled
