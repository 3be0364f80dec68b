"""Algorithm 2 of Deng, Kyrki and Baumann 2025, and their two VAE baselines."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import DataError, ProblemError, quote, whole_number
from dobandit.models.neural.model import Autoencoded, Settings
from dobandit.models.proxy.source import source_rows
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import DRAWS, Belief, Lag, Rule
from dobandit.problems.numbers import non_negative


@dataclass(frozen=True)
class VAETransport(RuledPolicy):
    """Algorithm 2 of Deng, Kyrki and Baumann 2025, which reads a proxy with a variational autoencoder (VAE).

    Its name is `"vae-transport"`, and it needs the extra `neural`. See `docs/transfer.md` for how it differs from
    the authors' program.

    Parameters
    ----------
    keep
        What is kept from a fit to the log: the `"decoders"`, which is the paper's method, or `"all"` of the VAE or
        `"nothing"`, which are its baselines.
    every
        There is one gradient step for every so many results.
    beta
        The weight of the Kullback-Leibler term in the loss.
    act_on
        `"samples"` chooses by a sampled hidden context and sampled rewards, as the authors do. `"means"` chooses
        by their means.
    epochs
        The length of the fit to the log. The default is 200 for a table, and 30 for images (the paper has 500).
    width
        For images, the number of channels in the first convolution. The paper has 64.
    decoder_pace
        Kept decoders learn at so many times the paper's rate. By default, on a table, that is a tenth and the
        fresh encoder's rate is tripled, so that its first guesses do not undo them. For images the default is 1.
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

    def rule(self, setup: Setup) -> Rule:
        source = source_rows(setup, self.name)
        if self.keep != "nothing" and not len(source.counts):
            raise DataError(
                'vae-transport needs a log to fit its decoders on. keep="nothing" starts without one.'
            )
        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        model = Autoencoded(setup, source, settings, generator(setup.seed, Purpose.START))
        sampled = self.act_on == "samples"
        return VAERule(
            model, setup.costs, sampled, draws=DRAWS if sampled and setup.propensities else 1, lag=Lag()
        )


class VAERule(NamedTuple):
    model: Autoencoded
    costs: Floats
    sampled: bool
    """Whether a draw is of z and of the rewards, or else holds their means."""
    draws: int
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)
        self.model.refresh(rng)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        normal = rng.standard_normal if self.sampled else np.zeros
        decoded = (
            self.model.decoded(context, normal((self.draws, self.model.shape.latent))) for context in contexts
        )
        return win_shares(
            np.array([means + spread * normal(means.shape) for means, spread, _ in decoded]), self.costs
        )

    def belief(self) -> Belief:
        return Belief(self.model)
