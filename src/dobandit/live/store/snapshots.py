"""A learner as a NumPy archive. It only saves starting and replaying, so any doubt about one discards it."""

import json
import zlib
from functools import cache
from importlib import import_module
from io import BytesIO
from typing import Any
from zipfile import BadZipFile

import numpy as np

from dobandit import __version__
from dobandit.compiler.drivers import are_ours, fingerprint
from dobandit.compiler.kernels import classes_in, is_compiled
from dobandit.live.learner import Learner
from dobandit.policies.policy import Policy, Setup, generator

_HOMES = ("dobandit.policies.", "dobandit.models.")


def can_save(learner: Learner) -> bool:
    return is_compiled(learner.state) and are_ours(learner.state)


def save(learner: Learner, counters: dict[str, int]) -> bytes:
    arrays: list[Any] = []

    def described(part: Any) -> Any:
        if isinstance(part, tuple):
            return [type(part).__module__, type(part).__name__, *map(described, part)]
        if isinstance(part, np.ndarray):
            arrays.append(np.trim_zeros(part.ravel(), "b"))  # Most of a state is room to grow.
            return {"key": f"arr_{len(arrays) - 1}", "shape": part.shape}
        return np.asarray(part).item()

    rng: Any = learner.rng.bit_generator.state
    rng["state"]["state"] = rng["state"]["state"].tolist()
    about = {
        "code": _code(*classes_in(learner.state)),
        "state": described(learner.state),
        "rng": rng,
        "counters": counters,
        "plays": learner.plays,
    }
    np.savez_compressed(
        archive := BytesIO(), *arrays, about=np.frombuffer(json.dumps(about).encode(), np.uint8)
    )
    return archive.getvalue()


def restore(policy: Policy, setup: Setup, content: bytes) -> tuple[Learner, dict[str, int]] | None:
    """The learner and its counters. Only our own states' classes can be named in an archive."""

    def built(part: Any) -> Any:
        if isinstance(part, dict):
            values = archive[part["key"]]
            array = np.zeros(part["shape"], values.dtype)
            array.ravel()[: len(values)] = values
            return array
        if not isinstance(part, list):
            return part
        module, name, *fields = part
        if not module.startswith(_HOMES):
            raise LookupError(module)
        return getattr(import_module(module), name)._make(map(built, fields))

    try:
        with np.load(BytesIO(content), allow_pickle=False) as archive:
            about = json.loads(archive["about"].tobytes())
            state = built(about["state"])
    except (
        AttributeError,
        BadZipFile,
        EOFError,
        ImportError,
        LookupError,
        OSError,
        TypeError,
        ValueError,
        zlib.error,
    ):
        return None
    if about["code"] != _code(*classes_in(state)):
        return None
    learner = Learner(policy, setup, generator(setup.seed), state)
    about["rng"]["state"]["state"] = np.array(about["rng"]["state"]["state"], dtype=np.uint64)
    learner.rng.bit_generator.state, learner.plays = about["rng"], about["plays"]
    return learner, about["counters"]


@cache
def _code(*classes: type) -> str:
    return f"{__version__} {fingerprint(classes)}"
