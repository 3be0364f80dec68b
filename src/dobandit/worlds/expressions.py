"""Arithmetic and logic in Python's syntax, run without `eval`: only the nodes listed here exist."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from dobandit.errors import ProblemError, TooLarge, quote

MAX_LENGTH = 5_000
MAX_DEPTH = 100
MAX_WHOLE = 2**63

Evaluate = Callable[[Sequence[Any]], Any]

_BINARY = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: (1.0 * base) ** power if _has_arrays(base, power) else math.pow(base, power),
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_COMPARE = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_UNARY: Mapping[type, Callable[[Any], Any]] = {
    ast.Not: lambda value: 1 - _truth(value),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: Mapping[str, Any] = {
    "min": lambda *values: reduce(np.minimum, values) if _has_arrays(*values) else min(*values),
    "max": lambda *values: reduce(np.maximum, values) if _has_arrays(*values) else max(*values),
    "abs": abs,
    "round": lambda value: np.rint(value).astype(np.int64) if _has_arrays(value) else round(value),
    "sigmoid": lambda value: (1 + _FUNCTIONS["tanh"](value / 2)) / 2,
    **{
        name: lambda value, name=name: getattr(np if _has_arrays(value) else math, name)(value)
        for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")
    },
}
_ALLOWED = f"+ - * / // % ** & | ^, comparisons, and, or, not, if-else, {', '.join(_FUNCTIONS)}"


class Expression:
    """Call it with a value, or an array, for each of `inputs`. A name with spaces or signs goes between backticks."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise TooLarge(f"An expression may have at most {MAX_LENGTH:,} characters. Split it into steps.")
        self.inputs: list[str] = []
        self._aliases: dict[str, str] = {}
        source = re.sub(r""""[^"]*"|'[^']*'|`([^`]+)`|(\w*[^\W\x00-\x7f]\w*)""", self._alias, text)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source.replace("\n", " ").strip(), mode="eval")
        except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
            raise ProblemError(
                f"{quote(text)} is not an expression: {getattr(error, 'msg', error)}."
            ) from None
        self._evaluate = self._build(tree.body, 0)

    def __call__(self, *values: Any) -> Any:
        return self._evaluate(values)

    def _alias(self, match: re.Match[str]) -> str:
        """Keep names from Python's parser where it would refuse or normalise them."""
        if (name := match[1] or match[2]) is None:
            return match[0]
        alias = f"__name{len(self._aliases)}"
        self._aliases[alias] = name
        return f" {alias} "

    def _build(self, node: ast.expr, depth: int) -> Evaluate:
        if depth > MAX_DEPTH:
            raise TooLarge(f"An expression may be nested at most {MAX_DEPTH} deep. Split it into steps.")

        def built(*nodes: ast.expr) -> list[Evaluate]:
            return [self._build(part, depth + 1) for part in nodes]

        match node:
            case ast.Constant(value=int() | float() | str() as constant):
                return lambda values: constant
            case ast.Name(id=name):
                if (name := self._aliases.get(name, name)) not in self.inputs:
                    self.inputs.append(name)
                return operator.itemgetter(self.inputs.index(name))
            case ast.BinOp(op=op) if type(op) in _BINARY:
                left, right = built(node.left, node.right)
                return lambda values: _arithmetic(_BINARY[type(op)], left(values), right(values))
            case ast.UnaryOp(op=unary) if type(unary) in _UNARY:
                (operand,) = built(node.operand)
                return lambda values: _UNARY[type(unary)](operand(values))
            case ast.BoolOp(op=logic):
                parts = built(*node.values)
                return lambda values: _joined(isinstance(logic, ast.And), (part(values) for part in parts))
            case ast.Compare(ops=ops) if all(type(op) in _COMPARE for op in ops):
                sides, tests = built(node.left, *node.comparators), [_COMPARE[type(op)] for op in ops]
                return lambda values: _joined(
                    True,
                    (
                        test(*pair)
                        for test, pair in zip(tests, pairwise(side(values) for side in sides), strict=True)
                    ),
                )
            case ast.IfExp():
                condition, then, otherwise = built(node.test, node.body, node.orelse)
                return lambda values: (
                    np.where(_truth(test), then(values), otherwise(values))
                    if _has_arrays(test := condition(values))
                    else (then if test else otherwise)(values)
                )
            case ast.Call(func=ast.Name(id=function), keywords=[]) if function in _FUNCTIONS:
                arguments = built(*node.args)
                return lambda values: _FUNCTIONS[function](*(argument(values) for argument in arguments))
        raise ProblemError(
            f"{quote(ast.unparse(node))} is not allowed in an expression. It may use {_ALLOWED}."
        )


def _has_arrays(*values: Any) -> bool:
    return any(isinstance(value, np.ndarray) for value in values)


def _truth(value: Any) -> Any:
    """1 or 0, since NumPy's booleans do not add up as numbers."""
    return value.astype(bool).astype(np.int64) if _has_arrays(value) else int(bool(value))


def _joined(needs_all: bool, parts: Iterable[Any]) -> Any:
    """`and` or `or`. As in Python, the rest is not worked out once a single value settles it."""
    found: Any = int(needs_all)
    for part in map(_truth, parts):
        found = found & part if needs_all else found | part
        if not _has_arrays(found) and found != needs_all:
            break
    return found


def _arithmetic(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if isinstance(left, str) or isinstance(right, str):
        raise TypeError("labels can only be compared")
    result = operation(left, right)
    if isinstance(result, int) and abs(result) > MAX_WHOLE:
        raise OverflowError("the number is too large")
    return result
