"""Algorithm 2 of Deng, Kyrki and Baumann 2025, and their two VAE baselines."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.errors import DataError, ProblemError, quote, whole_number
from dobandit.models.neural.loading import neural
from dobandit.models.proxy.source import source_rows
from dobandit.policies.policy import Policy, Setup, State, generator
from dobandit.problems.levels import non_negative

_REPLAY, _BATCH = 1_000, 32


@dataclass(frozen=True)
class VAETransport(Policy):
    """`keep` is what comes from the log: the `"decoders"` (the paper's method), `"all"` of a VAE, or `"nothing"`.

    There is a gradient step `every` so many rounds. As in the authors' program it acts on a sampled z and sampled
    rewards, unless `act_on="means"`. `epochs` and `width` default to what two cores can fit; for images the
    paper has 500 and 64. Kept decoders learn at `decoder_pace` times the paper's rate. By default, on a table,
    that is a tenth and the fresh encoder's is threefold, so that its first guesses do not undo them.
    """

    keep: Literal["decoders", "all", "nothing"] = "decoders"
    every: int = 5
    beta: float = 0.1
    act_on: Literal["samples", "means"] = "samples"
    epochs: int | None = None
    width: int = 8
    decoder_pace: float | None = None
    name = "vae-transport"

    def __post_init__(self) -> None:
        for setting, choices in {
            "keep": ("decoders", "all", "nothing"),
            "act_on": ("samples", "means"),
        }.items():
            if getattr(self, setting) not in choices:
                raise ProblemError(
                    f"{setting} must be one of {', '.join(choices)}, not {quote(getattr(self, setting))}."
                )
        non_negative(self.beta, "beta")
        if self.decoder_pace is not None:
            non_negative(self.decoder_pace, "decoder_pace")
        for setting, most in {"every": None, "width": 512, "epochs": 100_000}.items():
            if getattr(self, setting) is not None:
                whole_number(getattr(self, setting), setting, 1, most)

    def start(self, setup: Setup) -> State:
        return VAEState(self, setup)


class VAEState:
    def __init__(self, policy: VAETransport, setup: Setup) -> None:
        rows, vae = setup.encoding, neural()
        source = source_rows(rows, setup.settings, setup.logs, policy.name)
        if policy.keep != "nothing" and not len(source.counts):
            raise DataError(
                'vae-transport needs a log to fit its decoders on. keep="nothing" starts without one.'
            )
        columns = [
            np.eye(len(codes))[values.astype(int)]
            if len(codes := setup.problem.codes.get(name, ())) > 2
            else values[:, None]
            for name, values in zip(setup.problem.diagram.hidden, source.hidden.T, strict=True)
        ]
        hidden, arms = np.hstack(columns).astype(np.float32), len(setup.arms)
        image = (
            next(iter(rows.arrays.values())).shape if len(setup.problem.context) == 1 and rows.arrays else ()
        )
        shape, self.scaling = vae.describe(
            source.contexts, rows.context_sizes, image, hidden.shape[1], arms, policy.width
        )
        scores = np.where(source.arms >= 0, source.scores, np.nan)
        self.spread = float(np.nanstd(scores)) or 1.0 if np.isfinite(scores).any() else 1.0
        self.policy, self.costs, self.trainer = policy, setup.costs, vae.trainer(shape)
        self.rng, self.rate = generator(setup.seed, 2), 0.001 if shape.image else 0.005
        self.flat = self.trainer.fresh(self._seed())
        if policy.keep != "nothing":
            table = (
                hidden if policy.keep == "decoders" else None,
                self.scaling(source.contexts),
                source.arms.clip(0),
                scores / self.spread,
            )
            epochs = policy.epochs or (30 if shape.image else 200)
            steps = epochs * min(-(-int(source.counts.sum()) // 100), 100)
            rates = np.array([5e-3, 5e-4] if shape.image else [2e-3, 2e-4])
            self.flat = self.trainer.fit(
                self.flat, self._seed(), table, source.counts, policy.beta, rates, steps=steps
            )
        if policy.keep == "decoders":
            paces = (1.0, 1.0) if shape.image else (3.0, 0.1)
            encoder, decoders = paces if policy.decoder_pace is None else (1.0, policy.decoder_pace)
            self.rate = self.rate * (encoder * self.trainer.in_encoder + decoders * ~self.trainer.in_encoder)
        self.moments = self.trainer.moments(self.flat)
        self.replay = np.zeros((_REPLAY, len(rows.context_names) + 2), dtype=np.float32)
        self.rounds = 0

    def choose(self, rng: Generator, context: Floats) -> int:
        sampled = self.policy.act_on == "samples"
        means, deviations, _ = self._draw(rng, context, sampled)
        return int(np.argmax(means + sampled * deviations * rng.standard_normal(len(means)) - self.costs))

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        self.replay[self.rounds % _REPLAY] = np.r_[arm, observation[-1] / self.spread, self.scaling(context)]
        self.rounds += 1
        if self.rounds % self.policy.every == 0:
            rows = self.replay[self.rng.integers(min(self.rounds, _REPLAY), size=_BATCH)]
            batch = None, rows[:, 2:], rows[:, 0].astype(np.int32), rows[:, 1]
            self.flat, self.moments = self.trainer.step(
                self.flat, self.moments, self._seed(), batch, self.policy.beta, self.rate
            )

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return self._draw(rng, context, True)[0]

    def sample_hidden(self, rng: Generator, context: Floats) -> Floats:
        """A draw from the encoder's q(z | w)."""
        return self._draw(rng, context, True)[2]

    def _draw(self, rng: Generator, context: Floats, sampled: bool) -> tuple[Any, Any, Any]:
        noise = rng.standard_normal(self.trainer.shape.latent, dtype=np.float32) * np.float32(sampled)
        drawn, arms = (
            np.asarray(self.trainer.draw(self.flat, self.scaling(context), noise), dtype=np.float64),
            len(self.costs),
        )
        return drawn[:arms] * self.spread, drawn[arms : 2 * arms] * self.spread, drawn[2 * arms :]

    def _seed(self) -> int:
        return int(self.rng.integers(2**31 - 1))
