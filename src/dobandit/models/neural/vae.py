"""Compiled training and acting. JAX uses a GPU if there is one.

Parameters travel as one flat vector, since passing JAX a whole tree costs more than a small network's forward pass.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from numpy.typing import NDArray

from dobandit.models.neural.networks import VAE, Shape

_FIT_BATCH = 100


class Scaling(NamedTuple):
    """How a proxy's values become the networks' inputs."""

    centres: NDArray[np.float64]
    scales: NDArray[np.float64]

    def __call__(self, values: NDArray[np.float64]) -> NDArray[np.float32]:
        return ((values - self.centres) / self.scales).astype(np.float32)


def describe(
    values: NDArray[np.float64], sizes: list[int], shape: tuple[int, ...], latent: int, arms: int, width: int
) -> tuple[Shape, Scaling]:
    """Arrays of two or three dimensions are images. In a table, a few consecutive whole numbers are levels."""
    if len(shape) in (2, 3):
        low, high = (np.nanmin(values), np.nanmax(values)) if len(values) else (0, 1)
        return Shape((), (*shape, 1)[:3], latent, arms, width), Scaling(
            np.array(low), np.array(high - low or 1)
        )
    found = []
    for column, size in zip(values.T, sizes, strict=True):
        seen = np.unique(column[~np.isnan(column)])
        if size or (1 < len(seen) <= 8 and (np.diff(seen) == 1).all()):
            found.append((size or len(seen), 0 if size else seen[0], 1))
        else:
            found.append((0, np.nanmean(column), np.nanstd(column) or 1) if len(seen) else (0, 0, 1))
    kinds, centres, scales = zip(*found, strict=True)
    return Shape(tuple(kinds), (), latent, arms, width), Scaling(np.array(centres), np.array(scales))


_OPTIMISER = optax.chain(optax.clip(1.0), optax.adam(1.0))  # Steps are scaled afterwards.


class Trainer:
    """The compiled functions for one shape of network."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        # Only the shapes are needed here, and compiling the initialisation takes seconds.
        shapes, static = eqx.partition(
            eqx.filter_eval_shape(VAE, shape, jax.random.key(0)),
            lambda own: isinstance(own, jax.ShapeDtypeStruct),
        )
        blank = jax.tree.map(lambda own: np.zeros(own.shape, own.dtype), shapes)
        unravel = ravel_pytree(blank)[1]
        self.model: Callable[[Array], VAE] = lambda flat: eqx.combine(unravel(flat), static)
        self.fresh = jax.jit(
            lambda seed: ravel_pytree(eqx.filter(VAE(shape, jax.random.key(seed)), eqx.is_inexact_array))[0]
        )
        marked = eqx.tree_at(
            lambda model: model.proxy.encoder, blank, replace_fn=lambda part: jax.tree.map(np.ones_like, part)
        )
        self.in_encoder = np.concatenate([own.ravel() for own in jax.tree.leaves(marked)]) == 1
        self._scan = jax.jit(self._all_steps)
        self.step = jax.jit(self._step)
        self.draw = jax.jit(jax.vmap(self._draw, in_axes=(None, None, 0)))

    def moments(self, flat: Array) -> Any:
        return _OPTIMISER.init(flat)

    def fit(
        self, flat: Array, seed: int, rows: Any, weights: Any, beta: float, rates: Any, steps: int
    ) -> Array:
        """With z among the rows, fit the decoders to it. With `None` in its place, fit the whole autoencoder."""
        rng = np.random.default_rng(seed)
        schedule = (
            rng.choice(len(weights), (steps, _FIT_BATCH), p=weights / weights.sum()),
            rng.integers(2**31, size=steps),
            np.geomspace(rates[0], rates[1], steps),
        )
        carry = flat, self.moments(flat)
        if not self.shape.image:
            return self._scan(carry, rows, beta, schedule)[0]
        # Inside a compiled loop, convolutions crawl on a CPU.
        for chosen, own_seed, rate in zip(*schedule, strict=True):
            batch = [None if part is None else part[chosen] for part in rows]
            carry = self.step(*carry, int(own_seed), tuple(batch), beta, float(rate))
        return carry[0]

    def _all_steps(self, carry: Any, rows: Any, beta: float, schedule: Any) -> Any:
        def step(carry: Any, plan: Any) -> tuple[Any, None]:
            chosen, seed, rate = plan
            return self._step(*carry, seed, jax.tree.map(lambda part: part[chosen], rows), beta, rate), None  # type: ignore[call-arg]

        return jax.lax.scan(step, carry, schedule)[0]

    def _step(self, flat: Array, moments: Any, seed: int, batch: Any, beta: float, rate: Any) -> Any:
        z, *rest = batch

        def loss(flat: Array) -> Array:
            model = self.model(flat)
            if z is not None:
                return -jax.vmap(model.log_likelihood)(z, *rest).mean()
            keys = jax.random.split(jax.random.key(seed), len(rest[0]))
            return -jax.vmap(partial(model.bound, beta=beta))(keys, *rest).mean()

        changes, moments = _OPTIMISER.update(jnp.nan_to_num(jax.grad(loss)(flat)), moments)
        return flat + rate * changes, moments

    def _draw(self, flat: Array, proxy: Array, noise: Array) -> Array:
        """Each arm's mean at a z drawn from q(z | w), then each arm's standard deviation, then that z."""
        model = self.model(flat)
        mean, log_variance = model.posterior(proxy)
        z = mean + jnp.exp(log_variance / 2) * noise
        return jnp.concatenate([model.means(z), jnp.exp(model.log_noise / 2), z])


@cache
def trainer(shape: Shape) -> Trainer:
    return Trainer(shape)


def generate(data: NDArray[np.float64], latent: int, rows: int, epochs: int, seed: int) -> tuple[Any, Any]:
    """Fit a VAE to the data, then draw standard normal z and a proxy for each."""
    flat_data = data.reshape(len(data), -1)
    shape, scaling = describe(flat_data, [0] * flat_data.shape[1], data.shape[1:], latent, 0, 16)
    own, count = trainer(shape), len(data)
    table = (
        None,
        scaling(flat_data),
        np.zeros(count, dtype=np.int32),
        np.full(count, np.nan, dtype=np.float32),
    )
    steps = epochs * -(-count // _FIT_BATCH)
    model = own.model(
        own.fit(own.fresh(seed), seed, table, np.ones(count), 1.0, np.array([3e-3, 5e-4]), steps=steps)
    )
    z = np.random.default_rng(seed).standard_normal((rows, latent), dtype=np.float32)
    keys = jax.random.split(jax.random.key(seed + 1), rows)
    sample = jax.jit(partial(jax.lax.map, lambda pair: model.proxy.sample(*pair), batch_size=500))
    drawn = np.asarray(sample((z, keys)))
    return z, (drawn * scaling.scales + scaling.centres).astype(np.float32).reshape(rows, *data.shape[1:])
