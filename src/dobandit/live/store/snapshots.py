"""A learner as a NumPy archive. It only saves replaying the events, so any doubt about one discards it."""

import json
import zlib
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from typing import Any
from zipfile import BadZipFile

import numpy as np

from dobandit import __version__
from dobandit.compiler.drivers import are_ours, fingerprint
from dobandit.compiler.kernels import classes_in, is_compiled
from dobandit.live.learner import Learner


def can_save(learner: Learner) -> bool:
    return is_compiled(learner.state) and are_ours(learner.state)


def save(learner: Learner, counters: dict[str, int]) -> bytes:
    rng: Any = learner.rng.bit_generator.state
    rng["state"]["state"] = rng["state"]["state"].tolist()
    about = {
        "code": _code(*classes_in(learner.state)),
        "rng": rng,
        "counters": counters,
        "plays": learner.plays,
    }
    np.savez_compressed(
        archive := BytesIO(),
        *_arrays(learner.state),
        about=np.frombuffer(json.dumps(about).encode(), np.uint8),
    )
    return archive.getvalue()


def restore(learner: Learner, content: bytes) -> dict[str, int] | None:
    """Load a snapshot into a fresh learner and return its counters, or change nothing and return `None`."""
    arrays = list(_arrays(learner.state))
    try:
        with np.load(BytesIO(content), allow_pickle=False) as archive:
            about = json.loads(archive["about"].tobytes())
            if about["code"] != _code(*classes_in(learner.state)):
                return None
            saved = [archive[f"arr_{index}"] for index in range(len(arrays))]
    except (BadZipFile, EOFError, LookupError, OSError, ValueError, zlib.error):
        return None
    if [(array.shape, array.dtype) for array in saved] != [(array.shape, array.dtype) for array in arrays]:
        return None
    for array, values in zip(arrays, saved, strict=True):
        array[...] = values
    about["rng"]["state"]["state"] = np.array(about["rng"]["state"]["state"], dtype=np.uint64)
    learner.rng.bit_generator.state, learner.plays = about["rng"], about["plays"]
    return about["counters"]


@cache
def _code(*classes: type) -> str:
    return f"{__version__} {fingerprint(classes)}"


def _arrays(state: Any) -> Iterator[Any]:
    for part in state:
        if isinstance(part, tuple):
            yield from _arrays(part)
        elif isinstance(part, np.ndarray):
            yield part
