"""Call a policy's compiled methods from Python in a fraction of a microsecond.

Passing a state and a generator to Numba costs about 10 µs a call. A handle holds them, and the buffers
for the context and the observation, on Numba's side.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import overload

from dobandit.compiler.drivers import are_ours, compile_for, driver
from dobandit.compiler.kernels import INNER, is_compiled, kernel

_CHOOSE = -1


@structref.register
class BoxType(types.StructRef):  # type: ignore[misc]
    pass


class Box(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.define_proxy(Box, BoxType, ["state", "rng", "context", "observation"])


def _box(state: Any, rng: Any, context: Any, observation: Any) -> Box:
    return Box(state, rng, context, observation)


def _run_owed_sweeps(state: Any, rng: Any) -> None:
    """Call the state's method of this name, if it has one."""


@overload(_run_owed_sweeps, strict=False, jit_options=INNER)  # type: ignore[untyped-decorator]
def _resolve_run_owed_sweeps(state: Any, rng: Any) -> Any:
    return getattr(state.instance_class, "run_owed_sweeps", lambda state, rng: None)


@kernel
def _act(state: Any, rng: Any, context: Any, observation: Any, arm: int) -> Any:
    """Both verbs are one function, so that what they share is assembled once."""
    if arm == _CHOOSE:
        return state.choose(rng, context)
    _run_owed_sweeps(state, rng)
    state.update(arm, context, observation)
    return arm


def _act_ours(box: Any, arm: int) -> Any:
    """Opening a box takes reference counting, which our own states then do without."""
    return _act(box.state, box.rng, box.context, box.observation, arm)


def _choose(box: Any) -> Any:
    return box.state.choose(box.rng, box.context)


def _update(box: Any, arm: int) -> None:
    box.state.update(arm, box.context, box.observation)


class Handle:
    """Write into `context` and `observation`, then call `choose()` or `update(arm)`."""

    choose: Callable[[], int]
    update: Callable[[int], Any]

    def __init__(
        self, state: Any, rng: np.random.Generator, context_width: int, observation_width: int
    ) -> None:
        self.state, self.rng = state, rng
        context = self.context = np.full(context_width, np.nan)
        observation = self.observation = np.full(observation_width, np.nan)
        if is_compiled(state):
            parts = state, rng, context, observation
            box = compile_for(driver(_box, state, allocates=True), *parts)(*parts)
            if are_ours(state):
                self.update = partial(compile_for(driver(_act_ours, state, allocates=True), box, 0), box)
                self.choose = partial(self.update, _CHOOSE)
            else:
                self.choose = partial(compile_for(driver(_choose, state, allocates=True), box), box)
                self.update = partial(compile_for(driver(_update, state, allocates=True), box, 0), box)
        else:  # Plain Python may keep what it is given, so it gets copies.
            self.choose = lambda: state.choose(rng, context.copy())
            self.update = lambda arm: state.update(arm, context.copy(), observation.copy())
