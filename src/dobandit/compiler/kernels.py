"""Mark code that runs as plain Python, and also compiles when a compiled loop reaches it."""

from collections.abc import Callable, Iterator
from inspect import isfunction, signature
from typing import Any, TypeVar

from numba import types
from numba.extending import overload_method, register_jitable

from dobandit.compiler.deferred import Deferred
from dobandit.errors import ProblemError

Marked = TypeVar("Marked", bound=Callable[..., Any])

OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

INNER = OPTIONS | {"pipeline_class": Deferred}

_CLASSES: set[type] = set()
_VERBS: set[str] = set()


def kernel(function: Marked) -> Marked:
    """A function for the inner loop. It may neither allocate nor return an array.

    Numba counts references to every array of a state at every call, which costs more than a round of
    Thompson sampling. Kernels leave that out.
    """
    register_jitable(_nrt=False, **INNER)(function)
    return function


def inlined(function: Marked) -> Marked:
    """A kernel so short that passing it a state would cost more than running it."""
    register_jitable(_nrt=False, forceinline=True, **INNER)(function)
    return function


def compiled(target: Marked) -> Marked:
    """Compile a state's methods with Numba, or a function that they call.

    The state must be a `NamedTuple` of arrays, numbers and other such states.
    """
    if isfunction(target):
        register_jitable(**INNER)(target)
        return target
    if not (isinstance(target, type) and issubclass(target, tuple) and hasattr(target, "_fields")):
        raise ProblemError("Only a NamedTuple class or a function can be compiled.")
    _CLASSES.add(target)
    for verb, method in vars(target).items():
        if isfunction(method) and not verb.startswith("_") and verb not in _VERBS:
            _teach(verb, method)
    return target


def classes_in(value: Any) -> Iterator[type]:
    if isinstance(value, tuple):
        if hasattr(value, "_fields"):
            yield type(value)
        for part in value:
            yield from classes_in(part)


def is_compiled(state: Any) -> bool:
    return type(state) in _CLASSES and _CLASSES.issuperset(classes_in(state))


def _teach(verb: str, example: Callable[..., Any]) -> None:
    """Make `state.verb(...)` resolve to the method of the state's own class."""

    def resolve(state: Any, *_: Any) -> Any:
        return getattr(state.instance_class, verb, None)

    resolve.__signature__ = signature(example)  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, verb, strict=False, jit_options=INNER)(resolve)
    _VERBS.add(verb)
