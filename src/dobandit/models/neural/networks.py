"""The encoder and the two decoders of Deng, Kyrki and Baumann 2025, for mixed tables and for images."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

_HIDDEN, _LAYERS = 30, 3


class Shape(NamedTuple):
    """`sizes` has, for each column of a table or for all of an image's pixels, its levels, or 0 for a number."""

    sizes: tuple[int, ...]
    image: tuple[int, ...]  # height, width and channels, or empty for a table
    latent: int
    arms: int
    width: int  # of the first convolution


def _dense(inputs: int, outputs: int, key: Array) -> eqx.nn.MLP:
    return eqx.nn.MLP(inputs, outputs, _HIDDEN, _LAYERS, jax.nn.elu, key=key)


class _Decoder(eqx.Module):
    """A dense network plus a line, so that beyond the log it carries on where the network alone would level off."""

    network: eqx.nn.MLP
    slopes: Array

    def __init__(self, latent: int, outputs: int, key: Array) -> None:
        self.network, self.slopes = _dense(latent, outputs, key), jnp.zeros((outputs, latent))

    def __call__(self, z: Array) -> Array:
        # Adam moves every weight alike, so the line's few need a gain to keep up with the network's many.
        return self.network(z) + 10 * self.slopes @ z


def _normal(value: Array, mean: Array, log_variance: Array) -> Array:
    log_variance = jnp.clip(log_variance, -7, 7)
    return -0.5 * ((value - mean) ** 2 * jnp.exp(-log_variance) + log_variance + math.log(2 * math.pi))


class Table(eqx.Module):
    """Each column gets as many outputs as the widest needs: a mean and a log variance, or logits."""

    encoder: eqx.nn.MLP
    decoder: _Decoder
    sizes: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, shape: Shape, key: Array) -> None:
        self.sizes = shape.sizes
        outputs, keys = len(self.sizes) * max(2, *self.sizes), jax.random.split(key)
        self.encoder = _dense(outputs, 2 * shape.latent, keys[0])
        self.decoder = _Decoder(shape.latent, outputs, keys[1])

    def encode(self, proxy: Array) -> Array:
        known, sizes, widest = ~jnp.isnan(proxy), jnp.array(self.sizes), max(2, *self.sizes)
        values = jnp.where(known, proxy, 0)
        inputs = jnp.where(
            sizes[:, None] > 0,
            jax.nn.one_hot(values.astype(int), widest),
            values[:, None] * jnp.eye(widest)[0],
        )
        return self.encoder((inputs * known[:, None]).ravel())

    def log_likelihood(self, proxy: Array, z: Array) -> Array:
        outputs, logits = self._outputs(z)
        values = jnp.nan_to_num(proxy)
        labelled = jnp.take_along_axis(
            jax.nn.log_softmax(logits), values.astype(int)[:, None], 1, mode="clip"
        )[:, 0]
        each = jnp.where(jnp.array(self.sizes) > 0, labelled, _normal(values, outputs[:, 0], outputs[:, 1]))
        return jnp.where(jnp.isnan(proxy), 0, each).sum()

    def sample(self, z: Array, key: Array) -> Array:
        outputs, logits = self._outputs(z)
        keys = jax.random.split(key)
        numbers = outputs[:, 0] + jnp.exp(jnp.clip(outputs[:, 1], -7, 7) / 2) * jax.random.normal(
            keys[0], (len(self.sizes),)
        )
        return jnp.where(jnp.array(self.sizes) > 0, jax.random.categorical(keys[1], logits), numbers)

    def _outputs(self, z: Array) -> tuple[Array, Array]:
        outputs = self.decoder(z).reshape(len(self.sizes), -1)
        return outputs, jnp.where(
            jnp.arange(outputs.shape[1]) < jnp.array(self.sizes)[:, None], outputs, -1e9
        )


class Image(eqx.Module):
    """Four convolutions and one linear layer each way. Pixels are chances between 0 and 1."""

    encoder: eqx.nn.Sequential
    decoder: eqx.nn.Sequential
    image: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, shape: Shape, key: Array) -> None:
        self.image = shape.image
        keys, elu = iter(jax.random.split(key, 10)), eqx.nn.Lambda(jax.nn.elu)
        channels = [shape.image[2], shape.width, shape.width, 2 * shape.width, 2 * shape.width]
        core = (channels[-1], *(-(-side // 16) for side in shape.image[:2]))
        down: list[Any] = []
        up: list[Any] = [
            eqx.nn.Linear(shape.latent, math.prod(core), key=next(keys)),
            eqx.nn.Lambda(_Unflatten(core)),
        ]
        for step in range(4):
            down += [eqx.nn.Conv2d(channels[step], channels[step + 1], 4, 2, 1, key=next(keys)), elu]
            up += [elu, _Enlarge(channels[4 - step], channels[3 - step], next(keys))]
        flat: list[Any] = [
            eqx.nn.Lambda(jnp.ravel),
            eqx.nn.Linear(math.prod(core), 2 * shape.latent, key=next(keys)),
        ]
        self.encoder, self.decoder = eqx.nn.Sequential([*down, *flat]), eqx.nn.Sequential(up)

    def encode(self, proxy: Array) -> Array:
        pixels = jnp.nan_to_num(proxy).reshape(self.image).transpose(2, 0, 1)
        return self.encoder(jnp.pad(pixels, [(0, 0), *((0, -side % 16) for side in self.image[:2])]))

    def log_likelihood(self, proxy: Array, z: Array) -> Array:
        logits = self._logits(z)
        return jnp.where(jnp.isnan(proxy), 0, jnp.nan_to_num(proxy) * logits - jax.nn.softplus(logits)).sum()

    def sample(self, z: Array, key: Array) -> Array:
        return jax.random.bernoulli(key, jax.nn.sigmoid(self._logits(z))) * 1.0

    def _logits(self, z: Array) -> Array:
        return self.decoder(z)[:, : self.image[0], : self.image[1]].transpose(1, 2, 0).ravel()


class _Unflatten(eqx.Module):
    shape: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, values: Array) -> Array:
        return values.reshape(self.shape)


class _Enlarge(eqx.Module):
    """A sub-pixel convolution, which doubles each side. On a CPU it trains far faster than a transposed one."""

    convolution: eqx.nn.Conv2d

    def __init__(self, inputs: int, outputs: int, key: Array) -> None:
        self.convolution = eqx.nn.Conv2d(inputs, 4 * outputs, 3, padding=1, key=key)

    def __call__(self, values: Array, *, key: Array | None = None) -> Array:
        _, height, width = values.shape
        return (
            self.convolution(values)
            .reshape(-1, 2, 2, height, width)
            .transpose(0, 3, 1, 4, 2)
            .reshape(-1, 2 * height, 2 * width)
        )


class VAE(eqx.Module):
    proxy: Table | Image
    rewards: list[_Decoder]  # a head for each arm
    log_noise: Array

    def __init__(self, shape: Shape, key: Array) -> None:
        first, *keys = jax.random.split(key, 1 + shape.arms)
        self.proxy = (Image if shape.image else Table)(shape, first)
        self.rewards, self.log_noise = [_Decoder(shape.latent, 1, own) for own in keys], jnp.zeros(shape.arms)

    def posterior(self, proxy: Array) -> tuple[Array, Array]:
        """The mean and log variance of q(z | w)."""
        mean, log_variance = jnp.split(self.proxy.encode(proxy), 2)
        return mean, jnp.clip(log_variance, -12, 4)

    def means(self, z: Array) -> Array:
        return jnp.concatenate([head(z) for head in self.rewards])

    def log_likelihood(self, z: Array, proxy: Array, arm: Array, score: Array) -> Array:
        """log p(w | z) + log p(y | x, z). A score of NaN leaves the second out."""
        reward = (
            _normal(jnp.nan_to_num(score), self.means(z)[arm], self.log_noise[arm]) if self.rewards else 0
        )
        return self.proxy.log_likelihood(proxy, z) + jnp.where(jnp.isnan(score), 0, reward)

    def bound(self, key: Array, proxy: Array, arm: Array, score: Array, beta: float | Array) -> Array:
        """Equation 9, from one draw of z."""
        mean, log_variance = self.posterior(proxy)
        z = mean + jnp.exp(log_variance / 2) * jax.random.normal(key, mean.shape)
        divergence = 0.5 * (mean**2 + jnp.exp(log_variance) - log_variance - 1).sum()
        return self.log_likelihood(z, proxy, arm, score) - beta * divergence
