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
    """Thompson sampling on independent arms, without a causal model. Its name is `"thompson"`.

    A two-valued reward has Beta posteriors, and any other has Student ones. Each context is learned apart or, if
    contexts are numeric or too many for that, by a linear model. It can follow `goal="best"`.

    Parameters
    ----------
    warm
        Which rows of the logs count as plays. `"matching"` takes those that are fair plays of an arm in the
        present population. `"naive"` takes any row that has the arm's values, and `"cold"` takes none.
    """

    name = "thompson"
    samples = True

    def rule(self, setup: Setup) -> Rule:
        return sampling(setup, self.warmed(plain_model(setup), setup))


def plain_model(setup: Setup) -> PlainModel:
    return independent(setup) if keeps_apart(setup) else linear(setup.encoding.context_sizes, len(setup.arms))
