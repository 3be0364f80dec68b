"""A VAE that goes on learning in the present population (Deng, Kyrki and Baumann 2025, Algorithm 2)."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, no_ints
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.data.setup import Setup
from dobandit.models.neural.loading import neural
from dobandit.models.proxy.source import SourceRows

_REPLAY, _BATCH = 1_000, 32  # the authors'
_FIT_BATCH, _MOST_BATCHES = 100, 100  # An epoch has at most so many batches, however large the log.


class _Training(NamedTuple):
    epochs: int
    first_rates: tuple[float, float]
    """At the start and the end of the fit to the log."""
    rate: float
    encoder_pace: float
    decoder_pace: float
    """What multiplies that rate when the decoders are kept."""


_ON_TABLES = _Training(epochs=200, first_rates=(2e-3, 2e-4), rate=0.005, encoder_pace=3.0, decoder_pace=0.1)
_ON_IMAGES = _Training(epochs=30, first_rates=(5e-3, 5e-4), rate=0.001, encoder_pace=1.0, decoder_pace=1.0)


class Settings(NamedTuple):
    """As `VAETransport` describes them."""

    keep: Literal["decoders", "all", "nothing"]
    every: int
    beta: float
    epochs: int | None
    width: int
    decoder_pace: float | None


class Decoded(NamedTuple):
    """Each is [draw, ...]."""

    means: Floats
    deviations: Floats
    hidden: Floats


class Autoencoded:
    def __init__(self, setup: Setup, source: SourceRows, settings: Settings, rng: Generator) -> None:
        encoding, arms = setup.encoding, len(setup.arms)
        columns = [
            np.eye(len(codes))[values.astype(int)]
            if len(codes := setup.problem.codes.get(name, ())) > 2
            else values[:, None]
            for name, values in zip(setup.problem.diagram.hidden, source.hidden.T, strict=True)
        ]
        hidden = np.hstack(columns).astype(np.float32)
        image = (
            next(iter(encoding.arrays.values())).shape
            if len(setup.problem.context) == 1 and encoding.arrays
            else ()
        )
        self.shape, self.scaling = neural().describe(
            source.contexts, encoding.context_sizes, image, hidden.shape[1], arms, settings.width
        )
        scores = np.where(source.arms >= 0, source.scores, np.nan)
        self.spread = float(np.nanstd(scores)) or 1.0 if np.isfinite(scores).any() else 1.0
        training, trainer = _ON_IMAGES if self.shape.image else _ON_TABLES, self._trainer
        self.settings, self.rate, self.flat = settings, training.rate, trainer.fresh(_seed(rng))
        if settings.keep != "nothing":
            known = hidden if settings.keep == "decoders" else None
            table = known, self.scaling(source.contexts), source.arms.clip(0), scores / self.spread
            steps = (settings.epochs or training.epochs) * min(
                -(-int(source.counts.sum()) // _FIT_BATCH), _MOST_BATCHES
            )
            self.flat = trainer.fit(
                self.flat, _seed(rng), table, source.counts, settings.beta, training.first_rates, steps
            )
        if settings.keep == "decoders":
            ours = settings.decoder_pace is None
            paces = (training.encoder_pace, training.decoder_pace) if ours else (1.0, settings.decoder_pace)
            self.rate = self.rate * (paces[0] * trainer.in_encoder + paces[1] * ~trainer.in_encoder)
        self.moments = trainer.moments(self.flat)
        fields = [("order", np.int64), ("arm", np.int32), ("score", np.float32)]
        self.replay = np.zeros(_REPLAY, [*fields, ("proxy", np.float32, (len(encoding.context_names),))])
        self.rounds = self.steps = 0

    def learn(self, rows: Rows) -> None:
        """A decision's later result takes the place of its earlier one in the replay buffer."""
        for row in np.flatnonzero((rows.weights > 0) & (rows.actions.arms != NOT_OFFERED)):
            earlier = (
                np.flatnonzero(self.replay["order"] == rows.order[row]) if rows.order[row] else no_ints()
            )
            score, proxy = rows.observations[row, -1] / self.spread, self.scaling(rows.contexts[row])
            self.replay[earlier[0] if len(earlier) else self.rounds % _REPLAY] = (
                rows.order[row],
                rows.actions.arms[row],
                score,
                proxy,
            )
            self.rounds += 0 if len(earlier) else 1

    def refresh(self, rng: Generator) -> None:
        while self.steps < self.rounds // self.settings.every:
            rows = self.replay[rng.integers(min(self.rounds, _REPLAY), size=_BATCH)]
            batch = None, *(rows[field].copy() for field in ("proxy", "arm", "score"))
            self.flat, self.moments = self._trainer.step(
                self.flat, self.moments, _seed(rng), batch, self.settings.beta, self.rate
            )
            self.steps += 1

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        noise = rng.standard_normal((len(contexts), draws, self.shape.latent))
        return np.array(
            [self.decoded(*pair).means[:, actions.arms] for pair in zip(contexts, noise, strict=True)]
        )

    def decoded(self, context: Floats, noise: Floats) -> Decoded:
        """At the z that lie so many standard deviations from the mean of q(z | w)."""
        drawn = np.asarray(
            self._trainer.draw(self.flat, self.scaling(context), noise.astype(np.float32)), dtype=np.float64
        )
        arms = self.shape.arms
        return Decoded(
            drawn[:, :arms] * self.spread, drawn[:, arms : 2 * arms] * self.spread, drawn[:, 2 * arms :]
        )

    @property
    def _trainer(self) -> Any:
        """It is looked up each time, since compiled JAX functions cannot be copied."""
        return neural().trainer(self.shape)


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**31 - 1))
