"""Thompson sampling without a causal model."""

from dataclasses import dataclass

from dobandit.data.setup import Setup
from dobandit.models.independent import independent, keeps_apart
from dobandit.models.linear import linear
from dobandit.models.model import PlainModel
from dobandit.policies.baseline import Baseline
from dobandit.policies.rules.rule import Rule
from dobandit.policies.rules.sampling import sampling


@dataclass(frozen=True)
class Thompson(Baseline):
    """Independent arms: Beta posteriors for a two-valued reward, Student ones for any other.

    Each context is learned apart or, if contexts are numeric or too many for that, by a linear model.
    """

    name = "thompson"
    samples = True

    def rule(self, setup: Setup) -> Rule:
        return sampling(setup, self.warmed(plain_model(setup), setup))


def plain_model(setup: Setup) -> PlainModel:
    return independent(setup) if keeps_apart(setup) else linear(setup.encoding.context_sizes, len(setup.arms))
