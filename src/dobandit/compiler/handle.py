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

from dobandit.compiler.drivers import are_ours, compile_for, driver
from dobandit.compiler.kernels import is_compiled, kernel


@structref.register
class BoxType(types.StructRef):  # type: ignore[misc]
    pass


class Box(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.define_proxy(Box, BoxType, ["state", "rng", "context", "observation"])


def _box(state: Any, rng: Any, context: Any, observation: Any) -> Box:
    return Box(state, rng, context, observation)


def _choose(box: Any) -> Any:
    return box.state.choose(box.rng, box.context)


def _update(box: Any, arm: int) -> None:
    box.state.update(arm, box.context, box.observation)


@kernel
def _choose_uncounted(state: Any, rng: Any, context: Any) -> Any:
    return state.choose(rng, context)


@kernel
def _update_uncounted(state: Any, arm: int, context: Any, observation: Any) -> None:
    state.update(arm, context, observation)


# Opening a box takes reference counting, which our own states then do without.
def _choose_ours(box: Any) -> Any:
    return _choose_uncounted(box.state, box.rng, box.context)


def _update_ours(box: Any, arm: int) -> None:
    _update_uncounted(box.state, arm, box.context, box.observation)


class Handle:
    """Write into `context` and `observation`, then call `choose()` or `update(arm)`."""

    choose: Callable[[], int]
    update: Callable[[int], None]

    def __init__(
        self, state: Any, rng: np.random.Generator, context_width: int, observation_width: int
    ) -> None:
        self.state, self.rng = state, rng
        context = self.context = np.full(context_width, np.nan)
        observation = self.observation = np.full(observation_width, np.nan)
        if is_compiled(state):
            parts = state, rng, context, observation
            box = compile_for(driver(_box, state, allocates=True), *parts)(*parts)
            choose, update = (_choose_ours, _update_ours) if are_ours(state) else (_choose, _update)
            self.choose = partial(compile_for(driver(choose, state, allocates=True), box), box)
            self.update = partial(compile_for(driver(update, state, allocates=True), box, 0), box)
        else:  # Plain Python may keep what it is given, so it gets copies.
            self.choose = lambda: state.choose(rng, context.copy())
            self.update = lambda arm: state.update(arm, context.copy(), observation.copy())
