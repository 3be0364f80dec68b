"""A tree of our own records, as JSON and raw arrays. It only saves replaying, so any doubt about one discards it."""

import json
import math
import zlib
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from dobandit.compiler.marks import is_ours
from dobandit.compiler.source import source_digest

_HOMES = (
    "dobandit.data.rows",
    "dobandit.data.space",
    "dobandit.problems.ranges",
    "dobandit.live.",
    "dobandit.models.",
    "dobandit.policies.",
)


class Foreign(Exception):
    """The tree holds something that only pickle could save, such as a user's estimator."""


def dumps(tree: object) -> bytes:
    buffers: list[bytes] = []
    places: dict[int, int] = {}  # An array or a dataclass that stands in two places stays one.
    parts: list[Any] = []

    def described(part: Any) -> Any:
        if part is None or isinstance(part, bool | int | float | str):
            return part
        if isinstance(part, np.generic):
            return part.item()
        # A context with unmatched labels is a list, and models need only its numbers.
        if isinstance(part, list):
            return {"list": [described(item) for item in part]}
        if type(part) in (tuple, dict):
            return {
                type(part).__name__: [
                    described(item) for item in (part.items() if type(part) is dict else part)
                ]
            }
        if id(part) not in places:
            parts.append(_array(part, buffers) if isinstance(part, np.ndarray) else record(part))
            places[id(part)] = len(parts) - 1
        return {"part": places[id(part)]}

    def record(part: Any) -> Any:
        if not is_ours(type(part)) or not (is_dataclass(part) or isinstance(part, tuple)):
            raise Foreign
        values = part if isinstance(part, tuple) else [getattr(part, own.name) for own in fields(part)]
        return {"class": [type(part).__module__, type(part).__name__], "fields": list(map(described, values))}

    about = json.dumps({"tree": described(tree), "parts": parts}).encode()
    return source_digest().encode() + zlib.compress(b"".join([about, b"\n", *buffers]), 1)


def loads(content: bytes) -> Any | None:
    """`None` if it is damaged, or if other code made it. It can name only our own records' classes."""
    if not content.startswith(digest := source_digest().encode()):
        return None
    parts: list[Any] = []

    def built(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        ((kind, inner),) = part.items()
        return (
            parts[inner]
            if kind == "part"
            else {"list": list, "tuple": tuple, "dict": dict}[kind](map(built, inner))
        )

    try:
        text, _, buffer = zlib.decompress(content[len(digest) :]).partition(b"\n")
        about, offset = json.loads(text), 0
        for part in about["parts"]:
            if "class" in part:
                parts.append(_class(*part["class"])(*map(built, part["fields"])))
                continue
            stated = part["type"]
            kind = np.dtype(stated if isinstance(stated, str) else list(map(tuple, stated)), align=True)
            parts.append(
                np.frombuffer(buffer, kind, math.prod(part["shape"]), offset).reshape(part["shape"]).copy()
            )
            offset += parts[-1].nbytes
        return built(about["tree"])
    except (AttributeError, ImportError, LookupError, TypeError, ValueError, zlib.error):
        return None


def _array(array: Any, buffers: list[bytes]) -> Any:
    buffers.append(array.tobytes())
    kind = (
        [(name, array.dtype[name].str) for name in array.dtype.names]
        if array.dtype.names
        else array.dtype.str
    )
    return {"type": kind, "shape": array.shape}


def _class(module: str, name: str) -> Any:
    kind = getattr(import_module(module), name) if module.startswith(_HOMES) else None
    if not (
        isinstance(kind, type)
        and kind.__module__ == module
        and (is_dataclass(kind) or issubclass(kind, tuple))
    ):
        raise LookupError(name)
    return kind
