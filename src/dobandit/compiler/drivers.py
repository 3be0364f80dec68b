"""When to compile: at once for a whole simulation, and otherwise only after plain Python has proved slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from time import perf_counter
from typing import Any, ParamSpec, TypeVar

import numpy as np

from dobandit.compiler.marks import MARKED, classes_in, is_ours
from dobandit.errors import ProblemError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PATIENCE = 0.4  # Seconds of plain Python: about what it takes to load Numba and cached code.
_LEAST_SHARE = 0.05  # A function that has taken less of that time is not the one to wait for.
_MANY_VALUES = 100_000  # One call on arrays of this size would take that long.

_spent: dict[object, float] = {}  # The seconds that each tiered function has taken as plain Python.
_hot: set[object] = set()


def driver(function: Callable[Arguments, Result], *states: object) -> Callable[Arguments, Result]:
    """`function`, compiled for such states on its first call. It releases the GIL."""
    from dobandit.compiler.bridge import dispatcher

    return dispatcher(
        function, tuple(kind for kind in dict.fromkeys(classes_in(states)) if not is_ours(kind))
    )


def tiered(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function that Python calls too. It is interpreted until compiling pays, and gives the same either way."""
    dispatcher = cache(lambda: driver(function))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if _is_worth_compiling(function, arguments):
            return dispatcher()(*arguments)  # type: ignore[call-arg]
        start = perf_counter()
        result = function(*arguments)  # type: ignore[call-arg]
        _spent[function] += perf_counter() - start
        return result

    _spent[function] = 0.0
    MARKED[call] = function
    return call  # type: ignore[return-value]


@contextmanager
def explained() -> Iterator[None]:
    """Around a call that compiles a user's state."""
    try:
        yield
    except Exception as error:
        from dobandit.compiler.bridge import TypingError

        if not isinstance(error, TypingError):
            raise
        raise ProblemError(
            f"Numba cannot compile this state; without @compiled it runs as it is.\n{error}"
        ) from error


def _is_worth_compiling(function: object, arguments: tuple[object, ...]) -> bool:
    if function in _hot:
        return True
    slow = _spent[function] > _LEAST_SHARE * _PATIENCE and sum(list(_spent.values())) > _PATIENCE
    if slow or _size(arguments) > _MANY_VALUES:
        _hot.add(function)
    return function in _hot


def _size(value: object) -> int:
    if isinstance(value, tuple):
        return sum(map(_size, value))
    return value.size if isinstance(value, np.ndarray) else 0
