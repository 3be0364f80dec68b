"""Hand marked code to Numba, through its extension API."""

from collections.abc import Callable
from functools import cache
from inspect import isfunction, signature
from threading import Lock
from types import FunctionType
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, overload_method, register_model, typeof_impl

from dobandit.compiler.marks import MARKED, borrowed, is_ours, methods_of
from dobandit.compiler.source import source_digest

TypingError = numba.TypingError

# Only in inlined code can Numba leave out counting the references to a state's arrays, which costs more than a round.
_OPTIONS = {"error_model": "numpy", "forceinline": True}

_LOCK = Lock()
_TAUGHT: set[object] = set()


class State(numba.types.NamedTuple):  # type: ignore[misc]
    """The Numba type of our own marked classes. Each outside class gets a type of its own, so no names clash."""

    def __init__(self, fields: list[Any], kind: type) -> None:
        super().__init__(fields, kind)
        self.kind = kind


register_model(State)(models.TupleModel)


@intrinsic  # type: ignore[untyped-decorator]
def _without_owners(_: Any, kind: Any) -> Any:
    def stripped(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.Array | numba.types.NumPyRandomGeneratorType):
            array = cgutils.create_struct_proxy(kind)(context, builder, value=value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        if isinstance(kind, numba.types.BaseTuple):
            for index, part in enumerate(kind):
                value = builder.insert_value(
                    value, stripped(context, builder, part, builder.extract_value(value, index)), index
                )
        return value

    return kind(kind), lambda context, builder, _, values: stripped(context, builder, kind, values[0])


overload(borrowed, jit_options=_OPTIONS)(lambda state: lambda state: _without_owners(state))


def dispatcher(function: Callable[..., Any], outside: tuple[type, ...]) -> Callable[..., Any]:
    """`function`, compiled on its first call, for states that hold these outside classes."""
    with _LOCK:
        for target, code in list(MARKED.items()):
            if target not in _TAUGHT:
                _TAUGHT.add(target)
                if isfunction(target):
                    overload(target, jit_options=_OPTIONS)(_resolver(code, lambda _, code=code: code))
                else:
                    _teach(target)
        return _dispatcher(function, outside)


@cache
def _dispatcher(function: Any, outside: tuple[type, ...]) -> Any:
    """Numba renews its cache only when the outermost function's file changes, so the name holds every file's hash."""
    named = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    named.__qualname__ = f"{function.__name__}_{source_digest()}"
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=not outside, **options)(named)  # What outside code depends on is unknown.
    except RuntimeError:  # No folder for a cache can be written.
        return numba.njit(**options)(named)


def _teach(kind: type) -> None:
    """Make `state.verb(...)` call the method of the state's own class."""
    if is_ours(kind):
        numba_type = State
    else:
        numba_type = type("Outside", (numba.types.NamedTuple,), {"kind": kind})  # type: ignore[assignment]
        register_model(numba_type)(models.TupleModel)
    typeof_impl.register(kind)(lambda state, c: numba_type([typeof_impl(part, c) for part in state], kind))
    for verb, method in methods_of(kind).items():
        if (numba_type, verb) not in _TAUGHT:
            _TAUGHT.add((numba_type, verb))
            resolve = _resolver(method, lambda types, verb=verb: getattr(types[0].kind, verb, None))
            overload_method(numba_type, verb, strict=False, jit_options=_OPTIONS)(resolve)


def _resolver(example: Callable[..., Any], find: Callable[..., Any]) -> Callable[..., Any]:
    """Numba reads a call's parameters from the function that finds its code."""

    def resolve(*types: Any, **_: Any) -> Any:
        return find(types)

    resolve.__signature__ = signature(example)  # type: ignore[attr-defined]
    return resolve
