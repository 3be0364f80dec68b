"""Arithmetic and logic in Python's syntax, run without `eval`: only the nodes listed here exist."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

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
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: Mapping[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs}
_ALLOWED = "+ - * / // % & | ^, comparisons, and, or, not, if-else, min, max and abs"


class Expression:
    """Call it with a value for each of `inputs`. A name with spaces or signs goes between backticks."""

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
                parts, combine = built(*node.values), all if isinstance(logic, ast.And) else any
                return lambda values: combine(part(values) for part in parts)
            case ast.Compare(ops=ops) if all(type(op) in _COMPARE for op in ops):
                sides, tests = built(node.left, *node.comparators), [_COMPARE[type(op)] for op in ops]
                return lambda values: all(
                    test(*pair)
                    for test, pair in zip(tests, pairwise(side(values) for side in sides), strict=True)
                )
            case ast.IfExp():
                condition, then, otherwise = built(node.test, node.body, node.orelse)
                return lambda values: then(values) if condition(values) else otherwise(values)
            case ast.Call(func=ast.Name(id=function), keywords=[]) if function in _FUNCTIONS:
                arguments = built(*node.args)
                return lambda values: _FUNCTIONS[function](*(argument(values) for argument in arguments))
        raise ProblemError(
            f"{quote(ast.unparse(node))} is not allowed in an expression. It may use {_ALLOWED}."
        )


def _arithmetic(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if isinstance(left, str) or isinstance(right, str):
        raise TypeError("labels can only be compared")
    result = operation(left, right)
    if isinstance(result, int) and abs(result) > MAX_WHOLE:
        raise OverflowError("the number is too large")
    return result
